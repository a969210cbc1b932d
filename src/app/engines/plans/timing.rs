//! Times the steps of an engine.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::app::engines::card::Card;
use crate::app::engines::sandbox::{self, EngineSpec};
use crate::engine::{Engine, Reg, Step};
use crate::gpu::{GpuEngine, KernelKind};
use crate::math::Residue;
use crate::stop::{StopSignal, check_stop};

/// The squarings that turn 3 into a number whose words all look random, with some to spare.
const WARM_UP: usize = 64;
/// Chains begin this short and grow, so that a slow device still answers a request to stop within seconds.
const FIRST_CHAIN: usize = 4;
const LONGEST_WARM_UP_CHAIN: Duration = Duration::from_secs(1);

pub struct Timing {
    /// The residue after the warm-up, which is the same for every plan that is right.
    pub res64: u64,
    pub microseconds: f64,
    /// The bytes that a thread of each kernel spills from its registers, where the driver tells.
    pub spills: Vec<(KernelKind, u32)>,
}

/// Builds the engine, and times its squares for `at_least`.
pub fn of_squares(card: &Card, spec: &EngineSpec, at_least: Duration, stop: StopSignal) -> Result<Timing> {
    let time = |engine: &mut GpuEngine| {
        let mut x = warm_up(engine, stop)?;
        let res64 = engine.res64(&x)?;
        let microseconds = of_step(engine, &mut x, Step::Square, at_least)?;
        ensure!(!engine.verdict()?.has_high_roundoff(), "round-off too high");
        Ok(Timing { res64, microseconds, spills: engine.spills() })
    };
    Ok(sandbox::build_and_use(card, spec, stop, time)?.1)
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

/// The microseconds of one step, in a chain that lasts for `at_least`.
pub fn of_step(engine: &mut dyn Engine, x: &mut Reg, step: Step, at_least: Duration) -> Result<f64> {
    of_chains(engine, at_least, |engine, count| engine.run(x, &vec![step; count]))
}

/// The microseconds of one step of any chain. `run` queues a chain of the length that it is given.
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
