//! Pollard's P-1 method. Every factor of M = 2^p − 1 is f = 2kp + 1, and 3^(2kp) = 1 modulo f.
//!
//! Stage 1 computes x = 3^(2p·N), where N is the product of the prime powers up to B1. If k divides N, then f divides
//! x − 1. Stage 2 allows k one more prime q up to B2, for then f divides x^q − 1.
//!
//! A caller makes three calls in turn: [`run_stage1`], [`plan_stage2`] and [`run_stage2`].

mod bounds;
mod factors;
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
use crate::engine::{Engine, OtherEngine, Step};
use crate::math::{Residue, natural};
use crate::task::{ErrorCounts, MAX_B1, Outcome, Pm1Request};
use bounds::{Bounds, Model};
use factors::{FactorFinder, is_plausible};
use stage2::interval::Interval;
pub use stage2::method::MethodKind;
use stage2::planner::{MethodPlan, Planner};

/// The time to build another engine for stage 2, most of which goes to compiling kernels.
const TIME_FOR_NEW_ENGINE: Duration = Duration::from_secs(12);
/// An engine whose squarings take longer than this is timed by only a few, so that a stop is not held up.
const SLOW_SQUARING: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, Default)]
pub struct Params<'a> {
    pub request: Pm1Request,
    /// B2 as a multiple of B1, if the request leaves B2 open.
    pub b2_ratio: Option<f64>,
    pub known_factors: &'a [BigUint],
    /// The block size for a new stage 1. None takes the one that suits the engine.
    pub block: Option<u32>,
    /// The most bytes of the engine's memory to use.
    pub max_memory: Option<u64>,
    /// The method of stage 2. None takes the cheaper one.
    pub method: Option<MethodKind>,
}

/// A finished and saved stage 1.
pub struct AfterStage1 {
    state: Stage2State,
    /// The numbers that stage 2 is to cover, including those that `state` already has.
    wanted: Interval,
    planner: Planner,
}

/// The engine that stage 2 has to move to. Like every engine of stage 2, it checks each step.
#[derive(Clone, Copy, Debug)]
pub struct Stage2Engine {
    /// The transform and the length of its convolution, where a polynomial needs them.
    pub convolution: Option<(OtherEngine, u32)>,
}

/// Whether stage 1 needs an engine that checks every step. Gerbicz's check of a chain of one block only does the same
/// squarings again, so a fault that repeats would pass it.
pub fn has_short_stage1(exponent: u32, request: Pm1Request, saved: Option<&Pm1State>) -> bool {
    /// B1 has to rise by this much for a chain of two blocks of the largest size.
    const LEAST_RISE: u64 = 15_000;
    let is_short = |from: u32, to: u64| to.saturating_sub(from.into()) < LEAST_RISE;
    let (b1, b2) = (request.b1, request.b2.filter(|&b2| b2 != Pm1Request::CHOSEN_B2));
    match saved {
        None => is_short(0, b1.unwrap_or(bounds::least_b1(exponent).min(b2.unwrap_or(MAX_B1)))),
        Some(Pm1State::Stage1 { b1: begun, from, .. }) => {
            let (from, to) = (from.as_ref().map_or(0, |from| from.b1), u64::from(*begun));
            // A B1 that is left open is raised only to more than twice the saved one.
            let raised = b1.unwrap_or(2 * to);
            is_short(from, to) || raised > to && is_short(*begun, raised)
        }
        // If nothing is left of stage 1, stage 2 needs such an engine anyway.
        Some(Pm1State::Stage2(state)) => is_short(state.b1, b1.unwrap_or(0)),
    }
}

/// Chooses and announces the bounds, and takes the saved work, if there is any, to the end of stage 1.
pub fn run_stage1(
    engine: &mut dyn Engine,
    host: &mut dyn Host,
    params: Params,
    saved: Option<Pm1State>,
) -> Result<AfterStage1> {
    params.request.check()?;
    let saved_b1 = saved.as_ref().map(|state| u64::from(state.b1()));
    ensure!(saved_b1.is_none_or(|b1| (2..=MAX_B1).contains(&b1)), Halt::BadSave("its B1 is out of range"));
    let squaring = time_of_squaring(engine)?;
    let planner = planner_for(engine, params).with_other_engines(TIME_FOR_NEW_ENGINE.div_duration_f64(squaring));
    let model = Model::new(engine.exponent(), &params.request, &planner);
    let bounds = model.choose(params.b2_ratio, saved_b1);
    if engine.exponent() == 2 {
        // M2 is the base itself, whose powers are all 0. It is prime, so x = 1 stands in and finds nothing.
        let state = Stage2State::new(bounds.b1 as u32, Residue::new(2, 1u32), 0);
        return Ok(AfterStage1 { state, wanted: Interval::default(), planner });
    }
    announce(&model, bounds, saved.as_ref(), squaring);
    if let Some(start) = params.request.b2_start.filter(|&start| start > bounds.b2) {
        log::warn!("there is no stage 2, because its start {start} is above B2={}", bounds.b2);
    }

    let block = params.block.unwrap_or_else(|| default_block(engine));
    let state = stage1::reach(engine, host, bounds.b1 as u32, block, saved)?;
    let fits = (bounds.b1..=state.covered_to).contains(&state.covered_after);
    ensure!(fits, Halt::BadSave("its bounds do not fit together"));
    ensure!(is_plausible(&state.product), Halt::BadSave("its residue has collapsed"));
    let has_found_all_factors = *state.base.value() == 1u32;
    let wanted = if has_found_all_factors { Interval::default() } else { model.stage2_range(bounds) };
    Ok(AfterStage1 { state, wanted, planner })
}

/// Names the engine that stage 2 should move to, or gives None if it can stay on that of stage 1.
pub fn plan_stage2(engine: &dyn Engine, stage1: &AfterStage1) -> Option<Stage2Engine> {
    let left = Some(stage1.wanted.left_by(&stage1.state)).filter(|left| !left.is_empty())?;
    let convolution = match stage1.planner.choose(left) {
        Some(MethodPlan::Polynomial(plan)) => {
            plan.convolution.other_engine.map(|other| (other, plan.convolution.length))
        }
        _ => None,
    };
    (convolution.is_some() || !engine.checks_every_step()).then_some(Stage2Engine { convolution })
}

/// Runs stage 2 by the best method that this engine has, from `saved` if an earlier try of it has left a save. The
/// outcome follows when the last GCD is done, which needs no engine.
pub fn run_stage2(
    engine: &mut dyn Engine,
    host: &mut dyn Host,
    params: Params,
    stage1: &AfterStage1,
    saved: Option<Stage2State>,
) -> Result<Background<Outcome>> {
    let mut state = saved.unwrap_or_else(|| stage1.state.clone());
    let finder = FactorFinder { known: params.known_factors.iter().map(natural).product(), b1: state.b1.into() };
    let found = Arc::new(AtomicBool::new(false));
    let first_gcd = Background::spawn({
        let (finder, found) = (finder.clone(), Arc::clone(&found));
        let less_one = state.base.sub(&Residue::new(engine.exponent(), 1u32));
        move || {
            let factors = finder.factors(&less_one, Interval::default());
            found.store(!factors.is_empty(), Ordering::Relaxed);
            factors
        }
    })?;
    if !stage1.wanted.is_empty() {
        let (planner, is_needless) = (planner_for(engine, params), || found.load(Ordering::Relaxed));
        stage2::run(engine, host, &mut state, stage1.wanted, planner, &is_needless)?;
    }
    conclude(first_gcd, finder, state)
}

fn planner_for(engine: &dyn Engine, params: Params) -> Planner {
    Planner::new(engine.memory(), params.max_memory, engine.convolutions(), params.method)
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

/// Takes the last GCD. A factor of stage 1 is reported as such, however far stage 2 came while the first GCD ran.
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
