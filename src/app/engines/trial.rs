//! Times plans, for `-tune` and `-measure`.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::engine::{Engine, Reg, Step};
use crate::gpu::{Compiler, GpuEngine, Options, Plan};
use crate::math::Residue;

/// Enough squarings of 3 to fill any number with random words, and some more.
const WARM_UP: usize = 64;

/// How many plans are worth compiling together. Each uses a few threads of its own.
pub fn batch_size() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2))
}

/// Errors are left for the building of the engine to report.
pub fn compile_ahead<'a>(compiler: &Compiler, plans: impl Iterator<Item = (&'a Plan, u32)> + Send, options: Options) {
    let waiting = Mutex::new(plans);
    let next = || waiting.lock().expect("no thread panics with the lock").next();
    std::thread::scope(|scope| {
        for _ in 0..batch_size() {
            scope.spawn(|| {
                while let Some((plan, exponent)) = next() {
                    let _ = GpuEngine::compile(compiler, plan, exponent, options);
                }
            });
        }
    });
}

/// A number that looks random, the same on every engine that is right.
pub fn warm_up(engine: &mut dyn Engine) -> Result<Reg> {
    let mut x = engine.load(&Residue::new(engine.exponent(), 3u32))?;
    engine.run(&mut x, &[Step::Square; WARM_UP])?;
    engine.finish()?;
    Ok(x)
}

/// Microseconds a step, over a chain that takes at least `at_least`.
pub fn time(engine: &mut dyn Engine, x: &mut Reg, step: Step, at_least: Duration) -> Result<f64> {
    let mut count = 32;
    loop {
        let start = Instant::now();
        engine.run(x, &vec![step; count])?;
        engine.finish()?;
        let took = start.elapsed();
        if took >= at_least {
            return Ok(took.as_secs_f64() * 1e6 / count as f64);
        }
        count = (count as f64 * (1.15 * at_least.div_duration_f64(took)).clamp(1.5, 100.0)) as usize;
    }
}
