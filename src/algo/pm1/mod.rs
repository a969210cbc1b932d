//! Pollard's P-1 method. Every factor of M = 2^p − 1 is f = 2kp + 1, and 3^(2kp) = 1 modulo f.
//!
//! Stage 1 computes x = 3^(2p·N), where N is the product of the prime powers up to B1. If k divides N, then f divides
//! x − 1. Stage 2 allows k one more prime q up to B2, for then f divides x^q − 1.

mod bounds;
mod factors;
mod interval;
mod method;
mod pairing;
mod planner;
mod polynomial;
mod stage1;
mod stage2;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use num_bigint::BigUint;

use super::ops::default_block;
use super::{Background, Halt, Host};
use crate::checkpoint::{Pm1State, Stage2State};
use crate::engine::{Engine, Step};
use crate::math::{Residue, natural};
use crate::task::{ErrorCounts, MAX_B1, Outcome, Pm1Request};
use bounds::{Bounds, Model};
use factors::{FactorFinder, is_plausible};
use interval::Interval;
pub use method::MethodKind;
use planner::{Plan, Planner};

/// Most of it goes to compiling kernels.
const TIME_FOR_NEW_ENGINE: Duration = Duration::from_secs(12);
/// Timing a long chain of slower ones would hold up a stop.
const SLOW_SQUARING: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, Default)]
pub struct Job<'a> {
    pub request: Pm1Request,
    /// B2 as a multiple of B1, if the request leaves B2 open.
    pub b2_ratio: Option<f64>,
    pub known_factors: &'a [BigUint],
    /// The block size for a new stage 1. None takes the one that suits the engine.
    pub block: Option<u32>,
    /// The most bytes of the engine's memory to use.
    pub max_memory: Option<u64>,
    /// For stage 2. None takes the cheaper one.
    pub method: Option<MethodKind>,
    /// Whether the caller can follow [`Ending::NeedsEngine`].
    pub may_change_engine: bool,
}

pub enum Ending {
    /// The engine's part is done and saved. The outcome follows when the last GCD is done, which needs no engine.
    AfterGcd(Background<Outcome>),
    /// Stage 1 is done and saved. The job is to be resumed on an engine of so many words that has a convolution
    /// of this length.
    NeedsEngine { words: u32, length: u32 },
}

pub fn run(engine: &mut dyn Engine, host: &mut dyn Host, job: Job, resume: Option<Pm1State>) -> Result<Ending> {
    job.request.check()?;
    let exponent = engine.exponent();
    let squaring = time_of_squaring(engine)?;
    let on_this_engine = Planner::new(engine.memory(), job.max_memory, engine.convolutions(), job.method);
    let planner = match job.may_change_engine {
        true => on_this_engine.with_other_engines(TIME_FOR_NEW_ENGINE.div_duration_f64(squaring)),
        false => on_this_engine.clone(),
    };
    let model = Model::new(exponent, &job.request, &planner);
    let saved_b1 = resume.as_ref().map(|(Pm1State::Stage1 { b1, .. } | Pm1State::Stage2(Stage2State { b1, .. }))| *b1);
    ensure!(saved_b1.is_none_or(|b1| (2..=MAX_B1).contains(&u64::from(b1))), Halt::BadSave("its B1 is out of range"));
    let bounds = model.choose(job.b2_ratio, saved_b1.map(u64::from));
    if exponent == 2 {
        // M2 is prime, and is the base itself.
        let (factors, errors) = (Vec::new(), ErrorCounts::default());
        let outcome = Outcome::Pm1 { factors, b1: bounds.b1, b2: None, b2_start: None, errors };
        return Background::spawn(move || outcome).map(Ending::AfterGcd);
    }
    announce(&model, bounds, resume.as_ref(), squaring);

    let block = job.block.unwrap_or_else(|| default_block(engine));
    let mut state = stage1::reach(engine, host, bounds.b1 as u32, block, resume)?;
    let fits = (bounds.b1..=state.covered_to).contains(&state.covered_after);
    ensure!(fits, Halt::BadSave("its bounds do not fit together"));
    ensure!(is_plausible(&state.product), Halt::BadSave("its residue has collapsed"));
    let less_one = state.base.sub(&Residue::new(exponent, 1u32));
    let (found_all, wanted) = (less_one.is_zero(), model.stage2_range(bounds));
    let left = Some(wanted.left_by(&state)).filter(|left| !found_all && !left.is_empty());
    if let Some(Plan::Polynomial(plan)) = left.and_then(|left| planner.choose(left))
        && let Some(other) = plan.convolution.other_engine
    {
        return Ok(Ending::NeedsEngine { words: other.size.words, length: plan.convolution.length });
    }

    let finder = FactorFinder { known: job.known_factors.iter().map(natural).product(), b1: bounds.b1 };
    let found = Arc::new(AtomicBool::new(false));
    let first_gcd = Background::spawn({
        let (finder, found) = (finder.clone(), Arc::clone(&found));
        move || {
            let factors = finder.factors(&less_one, Interval::default());
            found.store(!factors.is_empty(), Ordering::Relaxed);
            factors
        }
    })?;
    if let Some(start) = job.request.b2_start.filter(|&start| start > bounds.b2) {
        log::warn!("there is no stage 2, because its start {start} is above B2={}", bounds.b2);
    }
    if !found_all && !wanted.is_empty() {
        let is_needless = || found.load(Ordering::Relaxed);
        stage2::run(engine, host, &mut state, wanted, on_this_engine, &is_needless)?;
    }
    conclude(first_gcd, finder, state).map(Ending::AfterGcd)
}

fn time_of_squaring(engine: &mut dyn Engine) -> Result<Duration> {
    let (long_chain, mut x) = (default_block(engine) / 10, engine.load(&Residue::random(engine.exponent(), 0))?);
    let mut time_in_chain_of = |count: u32| -> Result<Duration> {
        let mut round = || {
            let start = Instant::now();
            engine.run(&mut x, &vec![Step::Square; count as usize])?;
            engine.finish().map(|()| start.elapsed())
        };
        // The first round warms the engine up.
        Ok((round()?.min(round()?) / count).max(Duration::from_nanos(1)))
    };
    let rough = time_in_chain_of(2)?;
    if rough > SLOW_SQUARING { Ok(rough) } else { time_in_chain_of(long_chain) }
}

fn announce(model: &Model, bounds: Bounds, saved: Option<&Pm1State>, squaring: Duration) {
    let duration = Duration::from_secs((squaring.as_secs_f64() * model.squarings_left(bounds, saved)).ceil() as u64);
    log::info!(
        "P-1 with B1={}, B2={}: {:.2}% chance of a factor above 2^{:.0}, ETA {} from {}",
        bounds.b1,
        bounds.b2,
        100.0 * model.chance(bounds),
        model.factored_bits,
        humantime::format_duration(duration),
        if saved.is_some() { "here" } else { "its start" },
    );
}

/// A factor of stage 1 is reported as such, however far stage 2 came while the first GCD ran.
fn conclude(
    first_gcd: Background<Vec<BigUint>>,
    finder: FactorFinder,
    state: Stage2State,
) -> Result<Background<Outcome>> {
    let Stage2State { covered_after, covered_to, product, errors, .. } = state;
    first_gcd.then(move |factors| {
        let b2 = (factors.is_empty() && covered_to > covered_after).then_some(covered_to);
        let b2_start = (b2.is_some() && covered_after > finder.b1).then_some(covered_after + 1);
        let factors = b2.map_or(factors, |b2| finder.factors(&product, Interval { after: covered_after, last: b2 }));
        let errors = ErrorCounts { gerbicz: errors, ..ErrorCounts::default() };
        Outcome::Pm1 { factors, b1: finder.b1, b2, b2_start, errors }
    })
}

#[cfg(test)]
mod tests;
