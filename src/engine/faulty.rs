//! An engine that goes wrong on purpose, repeatably, so that tests can show that recovery works.

use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result, bail};

use super::{
    Convolution, Convolver, Engine, EngineError, Memory, Multiplier, Prepared, Reg, Ring, Step, Transform, Verdict,
};
use crate::math::Residue;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One bit of a value changes.
    Flip,
    /// A value becomes zero.
    Zero,
    /// Either `Flip` or `Zero` strikes.
    Mixed,
    /// The next value that is read comes with one bit changed, while the engine's own stays right.
    BadRead,
    /// The same input always gives the same wrong output, as from a transform that is too short.
    Persistent,
    /// A bit changes, and the round-off shows it.
    Roundoff,
    /// A bit changes, and shows as an integer transform's overflow.
    Overflow,
    /// A step of a chain is left out.
    Skip,
    /// A step of a chain is done twice.
    Repeat,
    /// This call and all later ones fail.
    Device,
    /// This call and all later ones fail, in a way that only a new process recovers from.
    Fatal,
}

/// Which faults strike when. Time counts in operations: each step of a chain, load, copy and preparation, and each entry
/// that goes into a ring or comes out.
///
/// As text: `KIND[,seed=N][,after=N][,every=N][,count=N]`, where KIND is a [`Fault`] in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Faults<Kind = Fault> {
    pub kind: Kind,
    pub seed: u64,
    /// Operations that go well before any fault.
    pub after: u64,
    /// The mean number of operations from one fault to the next. With 1, the first comes exactly at `after`.
    pub every: u64,
    /// The most faults in the engine's life.
    pub count: u64,
}

impl Faults {
    pub fn new(kind: Fault) -> Self {
        Self { kind, seed: 0, after: 0, every: 1000, count: u64::MAX }
    }
}

impl<Kind> Faults<Kind> {
    /// Applies settings such as `after=100`.
    pub fn with_settings<'a>(mut self, parts: impl Iterator<Item = &'a str>) -> Result<Self> {
        for part in parts {
            let (field, value) = match part.split_once('=') {
                Some(("seed", value)) => (&mut self.seed, value),
                Some(("after", value)) => (&mut self.after, value),
                Some(("every", value)) => (&mut self.every, value),
                Some(("count", value)) => (&mut self.count, value),
                _ => bail!("'{part}' is no setting of faults; use seed=N, after=N, every=N or count=N"),
            };
            *field = value.parse().with_context(|| format!("'{part}' needs a whole number"))?;
        }
        Ok(self)
    }
}

impl FromStr for Faults {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(',');
        let faults = Self::new(match parts.next().unwrap_or_default() {
            "flip" => Fault::Flip,
            "zero" => Fault::Zero,
            "mixed" => Fault::Mixed,
            "badread" => Fault::BadRead,
            "persistent" => Fault::Persistent,
            "roundoff" => Fault::Roundoff,
            "overflow" => Fault::Overflow,
            "skip" => Fault::Skip,
            "repeat" => Fault::Repeat,
            "device" => Fault::Device,
            "fatal" => Fault::Fatal,
            other => {
                bail!(
                    "'{other}' is no fault; use flip, zero, mixed, badread, persistent, roundoff, overflow, skip, repeat, \
                     device or fatal"
                )
            }
        });
        faults.with_settings(parts)
    }
}

pub struct Faulty {
    inner: Box<dyn Engine>,
    faults: Faults,
    random: fastrand::Rng,
    /// The operations that will go well before the next fault.
    calm: u64,
    injected: u64,
    /// A fault that has struck and waits for the call that it shows in.
    pending: Option<Fault>,
    /// Whether the verdict is always sound, by which a test shows what the step check is needed for.
    #[cfg(test)]
    pub hides_faults: bool,
}

impl Faulty {
    pub fn new(inner: Box<dyn Engine>, faults: Faults) -> Self {
        let random = fastrand::Rng::with_seed(faults.seed);
        let mut faulty = Self {
            inner,
            faults,
            random,
            calm: 0,
            injected: 0,
            pending: None,
            #[cfg(test)]
            hides_faults: false,
        };
        faulty.calm = faulty.draw_gap().saturating_add(faults.after);
        faulty
    }

    #[cfg(test)]
    pub fn injected(&self) -> u64 {
        self.injected
    }

    fn draw_gap(&mut self) -> u64 {
        if self.injected >= self.faults.count {
            return u64::MAX;
        }
        if self.faults.kind == Fault::Persistent {
            return 0;
        }
        self.random.u64(..=self.faults.every.saturating_sub(1).saturating_mul(2))
    }

    /// Counts one operation, whose result is `x`.
    fn tick(&mut self, x: &mut Reg) -> Result<()> {
        self.ensure_alive()?;
        if self.calm > 0 {
            self.calm -= 1;
            return Ok(());
        }
        if self.faults.kind == Fault::Persistent {
            return self.strike_by_value(x);
        }
        self.injected += 1;
        self.calm = self.draw_gap();
        let kind = match self.faults.kind {
            Fault::Mixed if self.random.bool() => Fault::Zero,
            kind => kind,
        };
        if matches!(kind, Fault::BadRead | Fault::Roundoff | Fault::Overflow | Fault::Device | Fault::Fatal) {
            self.pending = Some(kind);
        }
        let bit = self.random.u32(..self.exponent());
        match kind {
            Fault::BadRead | Fault::Skip | Fault::Repeat | Fault::Device | Fault::Fatal => self.ensure_alive(),
            Fault::Zero => self.replace(x, |value| Residue::new(value.exponent(), 0u32)),
            _ => self.replace(x, |value| flip(&value, bit)),
        }
    }

    /// Runs the step in which a fault strikes. The engine is told of the right step, since a faulty device would be too.
    fn run_struck_step(&mut self, x: &mut Reg, step: Step) -> Result<()> {
        let times = match self.faults.kind {
            Fault::Skip => 0,
            Fault::Repeat => 2,
            _ => return self.inner.run(x, &[step]),
        };
        let mut wrong = self.inner.copy(x)?;
        self.inner.run(&mut wrong, &vec![step; times])?;
        self.inner.run(x, &[step])?;
        let wrong = self.inner.read(&wrong)?;
        self.inner.overwrite(x, &wrong)
    }

    /// Spoils about one value in `every`, chosen by the value alone.
    fn strike_by_value(&mut self, x: &mut Reg) -> Result<()> {
        let mut by_value = fastrand::Rng::with_seed(self.inner.res64(x)? ^ self.faults.seed);
        if self.injected < self.faults.count && by_value.u64(..self.faults.every.max(1)) == 0 {
            self.injected += 1;
            self.replace(x, |value| flip(&value, 0))?;
        }
        Ok(())
    }

    fn replace(&mut self, x: &mut Reg, spoil: impl FnOnce(Residue) -> Residue) -> Result<()> {
        let value = self.inner.read(x)?;
        self.inner.overwrite(x, &spoil(value))
    }

    fn ensure_alive(&self) -> Result<()> {
        match self.pending {
            Some(Fault::Device) => bail!(EngineError::Device("an injected fault".into())),
            Some(Fault::Fatal) => bail!(EngineError::NeedsNewProcess("an injected fault".into())),
            _ => Ok(()),
        }
    }

    fn shows(&mut self, fault: Fault) -> Result<bool> {
        self.ensure_alive()?;
        Ok(self.pending.take_if(|pending| *pending == fault).is_some())
    }
}

fn flip(value: &Residue, bit: u32) -> Residue {
    Residue::new(value.exponent(), value.value() ^ (malachite::Natural::from(1u32) << bit))
}

impl Engine for Faulty {
    fn exponent(&self) -> u32 {
        self.inner.exponent()
    }

    fn transform(&self) -> Option<Transform> {
        self.inner.transform()
    }

    fn load(&mut self, value: &Residue) -> Result<Reg> {
        let mut x = self.inner.load(value)?;
        self.tick(&mut x).map(|()| x)
    }

    fn read(&mut self, x: &Reg) -> Result<Residue> {
        if !self.shows(Fault::BadRead)? {
            return self.inner.read(x);
        }
        let (mut copy, bit) = (self.inner.copy(x)?, self.random.u32(..self.exponent()));
        self.replace(&mut copy, |value| flip(&value, bit))?;
        self.inner.read(&copy)
    }

    fn res64(&mut self, x: &Reg) -> Result<u64> {
        self.ensure_alive()?;
        self.inner.res64(x)
    }

    fn copy(&mut self, x: &Reg) -> Result<Reg> {
        let mut copy = self.inner.copy(x)?;
        self.tick(&mut copy).map(|()| copy)
    }

    fn prepare(&mut self, x: &Reg) -> Result<Prepared> {
        let copy = self.copy(x)?;
        self.inner.prepare(&copy)
    }

    fn run(&mut self, x: &mut Reg, mut steps: &[Step]) -> Result<()> {
        while let Some((&struck, later)) =
            steps.get(self.calm.try_into().unwrap_or(usize::MAX)..).and_then(<[_]>::split_first)
        {
            self.inner.run(x, &steps[..self.calm as usize])?;
            self.calm = 0;
            self.run_struck_step(x, struck)?;
            self.tick(x)?;
            steps = later;
        }
        self.ensure_alive()?;
        self.calm -= steps.len() as u64;
        self.inner.run(x, steps)
    }

    fn checks_every_step(&self) -> bool {
        self.inner.checks_every_step()
    }

    fn verdict(&mut self) -> Result<Verdict> {
        let mut verdict = self.inner.verdict()?;
        if self.shows(Fault::Roundoff)? {
            verdict = Verdict::of(0.5, false, true);
        } else if self.shows(Fault::Overflow)? {
            verdict = Verdict::of(0.5, true, true);
        }
        #[cfg(test)]
        if self.hides_faults {
            verdict = Verdict::of(0.0, true, true);
        }
        Ok(verdict)
    }

    fn overwrite(&mut self, x: &mut Reg, value: &Residue) -> Result<()> {
        self.inner.overwrite(x, value)
    }

    fn finish(&mut self) -> Result<()> {
        self.ensure_alive()?;
        self.inner.finish()
    }

    fn memory(&self) -> Memory {
        self.inner.memory()
    }
}

impl Convolver for Faulty {
    fn convolutions(&self) -> Vec<Convolution> {
        self.inner.convolutions()
    }

    fn ring(&mut self, count: u32) -> Result<Ring> {
        self.inner.ring(count)
    }

    fn spread(&mut self, x: &mut Reg, by: Multiplier, ring: &mut Ring, mut entries: Range<u64>) -> Result<()> {
        entries.try_for_each(|entry| self.inner.spread(x, by, ring, entry..entry + 1).and_then(|()| self.tick(x)))
    }

    fn convolve(&mut self, ring: &mut Ring, filter: &Ring, window: Range<u64>) -> Result<()> {
        self.ensure_alive()?;
        self.inner.convolve(ring, filter, window)
    }

    /// Only a number can be spoilt, so the sum is turned into one and prepared again.
    fn take(&mut self, ring: &Ring, entry: u64) -> Result<Prepared> {
        let (sum, mut x) = (self.inner.take(ring, entry)?, self.inner.load(&Residue::new(self.exponent(), 1u32))?);
        self.inner.run(&mut x, &[Step::Mul(&sum)])?;
        self.prepare(&x)
    }
}

#[cfg(test)]
mod tests;
