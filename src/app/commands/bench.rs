//! `-bench`: one block of text about a card, which its owner can paste into a forum.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use anyhow::Result;
use sysinfo::System;

use super::say;
use super::selftest::{self, Tally};
use crate::app::engines::card::Card;
use crate::app::engines::plans::timing;
use crate::app::engines::{Refusal, Request, USUAL_EXPONENT, is_final};
use crate::engine::{Engine, Step};
use crate::fft::{Arithmetic, lengths, limits};
use crate::files::{PROGRAM_NAME, PROGRAM_VERSION};
use crate::stop::StopSignal;

/// The exponents of a double check and of a first-time test, near those that PrimeNet hands out.
const CURRENT_EXPONENTS: [u32; 2] = [82_589_933, USUAL_EXPONENT];
const TIMING: Duration = Duration::from_secs(1);
/// A power sensor gives the mean of about a second, so it needs a longer run.
const TIMING_WITH_POWER: Duration = Duration::from_secs(4);
const READING_GAP: Duration = Duration::from_millis(100);
/// Only the last readings count, which are those of a card that has come up to its load.
const READINGS: usize = 20;

struct Measurement {
    words: u32,
    shape: String,
    launcher: &'static str,
    res64: u64,
    microseconds: f64,
    watts: Option<f64>,
}

/// Says whether the self-test has passed, and every engine has run and agrees with the others.
pub fn run(card: &Card, exponents: &[u32], selftest_time: Option<Duration>, stop: StopSignal) -> Result<bool> {
    log::info!("testing and timing {}, which takes some minutes", card.device.name);
    let log_line = |line: &str| {
        log::info!("{line}");
        Ok(())
    };
    let tally = selftest::run(card, selftest_time, &log_line, stop)?;
    let (mut lines, mut good) = (heading(card, &tally), tally.failed == 0);

    let can_run = |arithmetic: &Arithmetic| card.device.capabilities.can_run(*arithmetic);
    for &exponent in if exponents.is_empty() { &CURRENT_EXPONENTS } else { exponents } {
        let (exponent, mut agreed) = (limits::prime_at_most(exponent), None);
        for arithmetic in card.settings.allowed_arithmetics().filter(can_run) {
            let cells = match measure(card, arithmetic, exponent, stop) {
                Ok(measured) if measured.res64 == *agreed.get_or_insert(measured.res64) => measured.cells(exponent),
                Ok(_) => {
                    good = false;
                    "WRONG: the engines disagree".into()
                }
                Err(error) if is_final(&error) => return Err(error),
                Err(error) => {
                    good &= error.is::<Refusal>();
                    format!("not run: {error:#}")
                }
            };
            lines.push(format!("{exponent:>10}  {:6}  {cells}", arithmetic.name()));
        }
    }
    say(&format!("{}\n", lines.join("\n")))?;
    Ok(good)
}

/// The lines above the table. They are for a forum, so nothing in them tells who or where the user is.
fn heading(card: &Card, tally: &Tally) -> Vec<String> {
    let (device, system) = (&card.device, System::long_os_version().unwrap_or_else(|_| env::consts::OS.into()));
    let gigabytes = device.capabilities.memory_bytes as f64 / f64::from(1 << 30);
    let verdict = if tally.failed == 0 { "PASSED" } else { "FAILED" };
    vec![
        format!("Version:   {PROGRAM_NAME} {PROGRAM_VERSION} on {system}"),
        format!("Card:      {}, {gigabytes:.1} GB", device.name),
        format!("Driver:    {}", device.driver),
        format!("Self-test: {verdict}, {} right and {} wrong", tally.passed, tally.failed),
        "  exponent  engine     us/it  joules/it  watts  days/test  transform".into(),
    ]
}

/// Times the engine that a whole test would get.
fn measure(card: &Card, arithmetic: Arithmetic, exponent: u32, stop: StopSignal) -> Result<Measurement> {
    let mut engine = card.engine_of(arithmetic, &Request::whole_test(exponent), stop)?;
    let mut x = timing::warm_up(&mut engine, stop)?;
    let res64 = engine.res64(&x)?;
    let at_least = if card.device.sensors().watts.is_some() { TIMING_WITH_POWER } else { TIMING };
    let (microseconds, watts) = with_power(card, || timing::of_step(&mut engine, &mut x, Step::Square, at_least));
    let (words, shape) = engine.transform().map(|transform| (transform.words, transform.spec)).unwrap_or_default();
    Ok(Measurement { words, shape, launcher: engine.launcher_name(), res64, microseconds: microseconds?, watts })
}

/// Runs `work`, and also gives the card's mean power towards its end.
fn with_power<T>(card: &Card, work: impl FnOnce() -> T) -> (T, Option<f64>) {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut readings = Vec::new();
            while let Some(watts) = card.device.sensors().watts.filter(|_| !is_done.load(Ordering::Relaxed)) {
                readings.push(watts);
                thread::sleep(READING_GAP);
            }
            let last = readings.rchunks(READINGS).next()?;
            Some(last.iter().sum::<f64>() / last.len() as f64)
        });
        let result = work();
        is_done.store(true, Ordering::Relaxed);
        (result, reader.join().ok().flatten())
    })
}

impl Measurement {
    fn cells(&self, exponent: u32) -> String {
        let Self { words, shape, launcher, microseconds, .. } = self;
        let joules = self.watts.map_or("-".into(), |watts| format!("{:.4}", watts * microseconds / 1e6));
        let watts = self.watts.map_or("-".into(), |watts| format!("{watts:.0}"));
        let (days, length) = (f64::from(exponent) * microseconds / 86_400e6, lengths::name(*words));
        format!("{microseconds:8.1}  {joules:>9}  {watts:>5}  {days:9.2}  {length} {shape}, {launcher}")
    }
}
