//! Times the steps of an engine.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::card::Card;
use super::screening;
use super::variant::Variant;
use crate::engine::{Engine, Reg, Step};
use crate::gpu::{GpuEngine, KernelKind};
use crate::math::Residue;
use crate::stop::{StopSignal, check_stop};

/// Enough squarings of 3 to fill any number with random words, and some more.
const WARM_UP: usize = 64;
/// Chains begin this short and grow, so that a slow device still answers a request to stop within seconds.
const FIRST_CHAIN: usize = 4;
const LONGEST_WARM_UP_CHAIN: Duration = Duration::from_secs(1);

pub struct Timing {
    /// After the warm-up. It is the same for every plan that is right.
    pub res64: u64,
    pub microseconds: f64,
    pub spills: Vec<(KernelKind, u32)>,
}

/// Builds the variant, and times its squares for `at_least`.
pub fn of_squares(card: &Card, variant: &Variant, at_least: Duration, stop: StopSignal) -> Result<Timing> {
    let time = |engine: &mut GpuEngine| {
        let mut x = warm_up(engine, stop)?;
        let res64 = engine.res64(&x)?;
        let microseconds = of_step(engine, &mut x, Step::Square, at_least)?;
        ensure!(!engine.roundoff()?.is_too_high(), "round-off too high");
        Ok(Timing { res64, microseconds, spills: engine.spills() })
    };
    Ok(screening::build_and_use(card, variant, stop, time)?.1)
}

/// A number that looks random, the same on every engine that is right.
pub fn warm_up(engine: &mut dyn Engine, stop: StopSignal) -> Result<Reg> {
    let mut x = engine.load(&Residue::new(engine.exponent(), 3u32))?;
    let (mut left, mut count) = (WARM_UP, FIRST_CHAIN);
    while left > 0 {
        check_stop(stop)?;
        let took = time_of(engine, |engine| engine.run(&mut x, &vec![Step::Square; count]))?;
        left -= count;
        count = ((count as f64 * LONGEST_WARM_UP_CHAIN.div_duration_f64(took)) as usize).max(FIRST_CHAIN).min(left);
    }
    Ok(x)
}

/// Microseconds a step, over a chain that takes at least `at_least`.
pub fn of_step(engine: &mut dyn Engine, x: &mut Reg, step: Step, at_least: Duration) -> Result<f64> {
    of_chains(engine, at_least, |engine, count| engine.run(x, &vec![step; count]))
}

/// The same for any chain, which `run` queues with so many steps.
pub fn of_chains(
    engine: &mut dyn Engine,
    at_least: Duration,
    mut run: impl FnMut(&mut dyn Engine, usize) -> Result<()>,
) -> Result<f64> {
    let mut count = 2 * FIRST_CHAIN;
    loop {
        let took = time_of(engine, |engine| run(engine, count))?;
        if took >= at_least {
            return Ok(took.as_secs_f64() * 1e6 / count as f64);
        }
        count = (count as f64 * (1.15 * at_least.div_duration_f64(took)).clamp(1.5, 100.0)) as usize;
    }
}

pub fn time_of(engine: &mut dyn Engine, run: impl FnOnce(&mut dyn Engine) -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    run(engine)?;
    engine.finish()?;
    Ok(start.elapsed())
}
