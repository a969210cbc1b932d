//! `-throttle` and `-maxTemp`: an engine that rests between short spells of work.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::app::settings::SharingSettings;
use crate::engine::{
    Convolution, Convolver, Engine, Memory, Multiplier, Prepared, Reg, Ring, Step, Transform, Verdict,
};
use crate::math::Residue;
use crate::per_worker::Seat;

/// The length of a spell of work. It is short enough to keep the fans steady, and long beside the cost of starting it.
const SPELL: Duration = Duration::from_millis(40);
const FIRST_SPELL_STEPS: usize = 8;
/// The time between readings of the sensor, which has nothing new to say sooner.
const READING_GAP: Duration = Duration::from_secs(1);
/// The factor on the share at each reading above the limit.
const SLOWER: f64 = 0.8;
/// The factor on the share at each reading well below the limit.
const FASTER: f64 = 1.05;
/// The band below the limit in which the share stays as it is.
const STEADY_DEGREES: f64 = 2.0;
const LEAST_SHARE: f64 = 0.01;
const NOTE_GAP: Duration = Duration::from_secs(3600);
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Throttle {
    /// The most that the engine works, as a share of the time up to 1.
    pub share: f64,
    pub max_celsius: Option<f64>,
}

impl Throttle {
    pub const NONE: Self = Self { share: 1.0, max_celsius: None };

    pub fn of(settings: &SharingSettings, seat: Seat) -> Self {
        Self { share: settings.share_of(seat), max_celsius: settings.max_celsius.get(seat) }
    }

    /// The share of time to go on with, after a reading that lies `excess` degrees above the limit.
    fn next_share(&self, share: f64, excess: f64) -> f64 {
        match excess {
            _ if excess > 0.0 => (share * SLOWER).max(LEAST_SHARE.min(self.share)),
            _ if excess < -STEADY_DEGREES => (share * FASTER).min(self.share),
            _ => share,
        }
    }
}

pub struct Throttled {
    inner: Box<dyn Engine>,
    /// The throttle that the settings ask for at the moment.
    wanted: Box<dyn Fn() -> Throttle>,
    throttle: Throttle,
    celsius: Box<dyn Fn() -> Option<f64>>,
    /// Whether a stop or a pause is waiting for the next save, which leaves no time to rest.
    is_urgent: Box<dyn Fn() -> bool>,
    share: f64,
    spell_steps: usize,
    /// The seconds of rest that are still due. Sleeping is not exact, so the difference is carried on.
    rest_owed: f64,
    last_reading: Option<Instant>,
    last_note: Option<Instant>,
}

impl Throttled {
    pub fn new(
        inner: Box<dyn Engine>,
        wanted: impl Fn() -> Throttle + 'static,
        celsius: impl Fn() -> Option<f64> + 'static,
        is_urgent: impl Fn() -> bool + 'static,
    ) -> Self {
        let throttle = wanted();
        Self {
            inner,
            wanted: Box::new(wanted),
            throttle,
            celsius: Box::new(celsius),
            is_urgent: Box::new(is_urgent),
            share: throttle.share,
            spell_steps: FIRST_SPELL_STEPS,
            rest_owed: 0.0,
            last_reading: None,
            last_note: None,
        }
    }

    /// Divides the steps into spells, passes each to `work`, and rests after each spell.
    fn in_spells(
        &mut self,
        steps: usize,
        mut work: impl FnMut(&mut dyn Engine, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut done = 0;
        while done < steps {
            self.follow_settings();
            self.heed_temperature();
            if self.share >= 1.0 || (self.is_urgent)() {
                return work(&mut *self.inner, done..steps);
            }
            let (started, count) = (Instant::now(), self.spell_steps.min(steps - done));
            work(&mut *self.inner, done..done + count)?;
            self.inner.finish()?;
            self.rest_after(count, started.elapsed());
            done += count;
        }
        Ok(())
    }

    fn follow_settings(&mut self) {
        let wanted = (self.wanted)();
        if wanted != self.throttle {
            (self.throttle, self.share, self.rest_owed) = (wanted, wanted.share, 0.0);
        }
    }

    fn rest_after(&mut self, count: usize, busy: Duration) {
        if count == self.spell_steps || busy > SPELL {
            self.spell_steps = ((count as f64 * SPELL.div_duration_f64(busy).min(2.0)) as usize).max(1);
        }
        self.rest_owed += busy.as_secs_f64() * (1.0 / self.share - 1.0);
        while self.rest_owed > 0.0 && !(self.is_urgent)() {
            let started = Instant::now();
            thread::sleep(POLL.min(Duration::from_secs_f64(self.rest_owed)));
            self.rest_owed -= started.elapsed().as_secs_f64();
        }
        // A computer that has been suspended has not rested in advance.
        self.rest_owed = self.rest_owed.max(-SPELL.as_secs_f64());
    }

    /// Adapts the share to the temperature, and does no work at all while the card is above its limit.
    fn heed_temperature(&mut self) {
        let is_due = |last: Option<Instant>, gap| last.is_none_or(|last| last.elapsed() >= gap);
        let Some(limit) = self.throttle.max_celsius.filter(|_| is_due(self.last_reading, READING_GAP)) else { return };
        if let Some(celsius) = (self.celsius)() {
            self.share = self.throttle.next_share(self.share, celsius - limit);
            if celsius > limit && is_due(self.last_note, NOTE_GAP) {
                log::info!("the card is at {celsius:.0} C, above -maxTemp {limit}, so the work slows down");
                self.last_note = Some(Instant::now());
            }
        }
        let is_too_hot = || (self.celsius)().zip((self.wanted)().max_celsius).is_some_and(|(now, limit)| now > limit);
        while is_too_hot() && !(self.is_urgent)() {
            thread::sleep(POLL);
        }
        self.last_reading = Some(Instant::now());
    }
}

impl Engine for Throttled {
    fn run(&mut self, x: &mut Reg, steps: &[Step]) -> Result<()> {
        self.in_spells(steps.len(), |engine, spell| engine.run(x, &steps[spell]))
    }

    fn exponent(&self) -> u32 {
        self.inner.exponent()
    }

    fn transform(&self) -> Option<Transform> {
        self.inner.transform()
    }

    fn load(&mut self, value: &Residue) -> Result<Reg> {
        self.inner.load(value)
    }

    fn read(&mut self, x: &Reg) -> Result<Residue> {
        self.inner.read(x)
    }

    fn res64(&mut self, x: &Reg) -> Result<u64> {
        self.inner.res64(x)
    }

    fn copy(&mut self, x: &Reg) -> Result<Reg> {
        self.inner.copy(x)
    }

    fn prepare(&mut self, x: &Reg) -> Result<Prepared> {
        self.inner.prepare(x)
    }

    fn checks_every_step(&self) -> bool {
        self.inner.checks_every_step()
    }

    fn verdict(&mut self) -> Result<Verdict> {
        self.inner.verdict()
    }

    fn overwrite(&mut self, x: &mut Reg, value: &Residue) -> Result<()> {
        self.inner.overwrite(x, value)
    }

    fn finish(&mut self) -> Result<()> {
        self.inner.finish()
    }

    fn memory(&self) -> Memory {
        self.inner.memory()
    }
}

impl Convolver for Throttled {
    fn spread(&mut self, x: &mut Reg, by: Multiplier, ring: &mut Ring, entries: Range<u64>) -> Result<()> {
        let entry = |step: usize| entries.start + step as u64;
        let steps = (entries.end - entries.start) as usize;
        self.in_spells(steps, |engine, spell| engine.spread(x, by, ring, entry(spell.start)..entry(spell.end)))
    }

    fn convolve(&mut self, ring: &mut Ring, filter: &Ring, window: Range<u64>) -> Result<()> {
        self.in_spells(1, |engine, _| engine.convolve(ring, filter, window.clone()))
    }

    fn convolutions(&self) -> Vec<Convolution> {
        self.inner.convolutions()
    }

    fn ring(&mut self, count: u32) -> Result<Ring> {
        self.inner.ring(count)
    }

    /// This call needs no rest of its own: the product that follows waits for it, and rests for both.
    fn take(&mut self, ring: &Ring, entry: u64) -> Result<Prepared> {
        self.inner.take(ring, entry)
    }
}

#[test]
fn the_share_settles_where_the_card_is_at_its_limit() {
    // This card tends to 30 degrees at rest and to 90 at full load, so 66 allows a share of 0.6.
    let throttle = Throttle { share: 1.0, max_celsius: Some(66.0) };
    let (mut share, mut celsius) = (1.0, 30.0);
    for second in 0..600 {
        celsius += (30.0 + 60.0 * share - celsius) / 3.0;
        share = throttle.next_share(share, celsius - 66.0);
        assert!(second < 60 || (58.0..69.0).contains(&celsius), "{celsius} degrees after {second} s");
    }
    assert_eq!(Throttle { share: 0.5, ..throttle }.next_share(0.5, -20.0), 0.5);
}
