//! Pollard's P-1 method. Every factor of M = 2^p − 1 is f = 2kp + 1, and 3^(2kp) = 1 modulo f.
//!
//! Stage 1 computes x = 3^(2p·N), where N is the product of the prime powers up to B1. If k divides N, then f divides
//! x − 1. Stage 2 allows k one more prime q up to B2, for then f divides x^q − 1.

mod bounds;
mod factors;
mod method;
mod pairing;
mod plan;
mod stage2;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use malachite::Natural;
use malachite::base::num::logic::traits::SignificantBits;
use num_bigint::BigUint;

use super::gerbicz::Chain;
use super::ops::default_block;
use super::{Background, Halt, Host, Phase};
use crate::checkpoint::{Checkpoint, Pm1State, PrpState, Stage2State};
use crate::engine::{Engine, Step};
use crate::math::{Residue, natural, primes};
use crate::task::{ErrorCounts, Outcome, Pm1Request};
pub use bounds::check_bounds;
use bounds::{Bounds, Model};
use factors::{FactorFinder, is_plausible};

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
}

/// Does and saves the engine's part. The outcome follows when the last GCD is done, which needs no engine.
pub fn run(
    engine: &mut dyn Engine,
    host: &mut dyn Host,
    job: Job,
    resume: Option<Pm1State>,
) -> Result<Background<Outcome>> {
    check_bounds(job.request.b1, job.request.b2)?;
    let exponent = engine.exponent();
    let room = pairing::room(engine.memory(), job.max_memory);
    let model = Model::new(exponent, &job.request, room);
    let saved_b1 = resume.as_ref().map(|(Pm1State::Stage1 { b1, .. } | Pm1State::Stage2(Stage2State { b1, .. }))| *b1);
    ensure!(check_bounds(saved_b1.map(u64::from), None).is_ok(), Halt::BadSave("its B1 is out of range"));
    let bounds = model.choose(job.b2_ratio, saved_b1.map(u64::from));
    if exponent == 2 {
        // M2 is prime, and is the base itself.
        let errors = ErrorCounts::default();
        return Background::spawn(move || Outcome::Pm1 { factors: Vec::new(), b1: bounds.b1, b2: None, errors });
    }
    announce(engine, &model, bounds)?;

    let mut state = match resume {
        Some(Pm1State::Stage2(state)) => state,
        Some(Pm1State::Stage1 { b1, chain, .. }) => stage1(engine, host, b1, job.block, Some(chain))?,
        None => stage1(engine, host, bounds.b1 as u32, job.block, None)?,
    };
    let fits = state.base.exponent() == exponent && !state.base.is_zero() && state.covered_to >= bounds.b1;
    ensure!(fits, Halt::BadSave("it holds no result of stage 1"));
    let less_one = state.base.sub(&Residue::new(exponent, 1u32));
    ensure!(is_plausible(&less_one) && is_plausible(&state.product), Halt::BadSave("its residue has collapsed"));

    let finder = FactorFinder { known: job.known_factors.iter().map(natural).product(), b1: bounds.b1 };
    let found = Arc::new(AtomicBool::new(false));
    let found_all = less_one.is_zero();
    let first_gcd = Background::spawn({
        let (finder, found) = (finder.clone(), Arc::clone(&found));
        move || {
            let factors = finder.factors(&less_one, finder.b1);
            found.store(!factors.is_empty(), Ordering::Relaxed);
            factors
        }
    })?;
    if !found_all && state.covered_to < bounds.b2 {
        stage2::run(engine, host, &mut state, bounds.b2, room, &|| found.load(Ordering::Relaxed))?;
    }
    conclude(first_gcd, finder, state)
}

fn announce(engine: &mut dyn Engine, model: &Model, bounds: Bounds) -> Result<()> {
    let steps = vec![Step::Square; default_block(engine) as usize / 10];
    let mut x = engine.load(&Residue::random(engine.exponent(), 0))?;
    // The first round warms the engine up.
    let mut round = || {
        let start = Instant::now();
        engine.run(&mut x, &steps).and_then(|()| engine.finish()).map(|()| start.elapsed())
    };
    let squaring = round()?.min(round()?).as_secs_f64() / steps.len() as f64;
    let duration = Duration::from_secs((squaring * model.squarings(bounds)).ceil() as u64);
    log::info!(
        "P-1 with B1={}, B2={}: {:.2}% chance of a factor above 2^{:.0}, ETA {} from its start",
        bounds.b1,
        bounds.b2,
        100.0 * model.chance(bounds),
        model.factored_bits,
        humantime::format_duration(duration),
    );
    Ok(())
}

fn stage1_power(exponent: u32, b1: u64) -> Natural {
    let prime_powers = primes(1, b1).map(|prime| prime.pow(b1.ilog(prime)));
    prime_powers.chain([2 * u64::from(exponent)]).map(Natural::from).product()
}

fn stage1(
    engine: &mut dyn Engine,
    host: &mut dyn Host,
    b1: u32,
    block: Option<u32>,
    resume: Option<PrpState>,
) -> Result<Stage2State> {
    let exponent = engine.exponent();
    let one = Residue::new(exponent, 1u32);
    // For a large B1 this takes minutes, during which a stop must be answered.
    let power = Background::spawn(move || stage1_power(exponent, b1.into()))?.wait(host)?;
    let length = u32::try_from(power.significant_bits()).context("B1 is too large")?;
    let chain = Chain {
        triplings: power,
        checkpoint: &|chain| Some(Checkpoint::Pm1(Pm1State::Stage1 { b1, from: None, chain })),
        ..Chain::squarings(Phase::Stage1, one, length, block.unwrap_or_else(|| default_block(engine)))
    };
    let finished = chain.run(engine, host, resume)?;
    let state = Stage2State::new(b1, finished.value, finished.errors);
    host.save(Checkpoint::Pm1(Pm1State::Stage2(state.clone())))?;
    Ok(state)
}

/// A factor of stage 1 is reported as such, however far stage 2 came while the first GCD ran.
fn conclude(
    first_gcd: Background<Vec<BigUint>>,
    finder: FactorFinder,
    state: Stage2State,
) -> Result<Background<Outcome>> {
    let Stage2State { covered_to, product, errors, .. } = state;
    first_gcd.then(move |factors| {
        let b2 = (factors.is_empty() && covered_to > finder.b1).then_some(covered_to);
        let factors = b2.map_or(factors, |b2| finder.factors(&product, b2));
        Outcome::Pm1 { factors, b1: finder.b1, b2, errors: ErrorCounts { gerbicz: errors, ..ErrorCounts::default() } }
    })
}

#[cfg(test)]
mod tests;
