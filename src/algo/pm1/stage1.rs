//! Stage 1: x = 3^(2p·N), where N is the product of the prime powers up to B1.
//!
//! The N of a lower B1 divides that of a higher one, so an earlier x is extended by raising it to their quotient.

use anyhow::{Context, Result, ensure};
use malachite::Natural;
use malachite::base::num::logic::traits::SignificantBits;

use super::factors::is_plausible;
use crate::algo::gerbicz::Chain;
use crate::algo::{Background, Halt, Host, Phase};
use crate::checkpoint::{Checkpoint, Pm1State, PrpState, Stage1Result, Stage2State};
use crate::engine::Engine;
use crate::math::{Residue, primes};

/// Takes the saved work, if there is any, on to `b1`. Work that has a higher B1 keeps it.
pub fn reach(
    engine: &mut dyn Engine,
    host: &mut dyn Host,
    b1: u32,
    block: u32,
    saved: Option<Pm1State>,
) -> Result<Stage2State> {
    let state = match saved {
        None => run(engine, host, None, b1, block, None)?,
        // Only the end of a chain is a result that can be extended, so a chain that has begun is finished first.
        Some(Pm1State::Stage1 { b1, from, chain }) => run(engine, host, from, b1, block, Some(chain))?,
        Some(Pm1State::Stage2(state)) => state,
    };
    check_result(engine, &state.base)?;
    if state.b1 >= b1 {
        return Ok(state);
    }
    // What stage 2 has done holds for the old x alone.
    let Stage2State { b1: old_b1, base, errors, .. } = state;
    run(engine, host, Some(Stage1Result { b1: old_b1, base, errors }), b1, block, None)
}

fn check_result(engine: &dyn Engine, x: &Residue) -> Result<()> {
    ensure!(x.exponent() == engine.exponent() && !x.is_zero(), Halt::BadSave("it holds no result of stage 1"));
    ensure!(is_plausible(&x.sub(&Residue::new(x.exponent(), 1u32))), Halt::BadSave("its residue has collapsed"));
    Ok(())
}

/// The power that takes the x of `from_b1`, or else 3, to the x of `b1`.
pub fn power(exponent: u32, from_b1: Option<u64>, b1: u64) -> Natural {
    let missing = |prime: u64| prime.pow(b1.ilog(prime) - from_b1.map_or(0, |from_b1| from_b1.ilog(prime)));
    let twice_exponent = from_b1.is_none().then_some(2 * u64::from(exponent));
    primes(1, b1).map(missing).filter(|&factor| factor > 1).chain(twice_exponent).map(Natural::from).product()
}

fn run(
    engine: &mut dyn Engine,
    host: &mut dyn Host,
    from: Option<Stage1Result>,
    b1: u32,
    block: u32,
    resume: Option<PrpState>,
) -> Result<Stage2State> {
    if let Some(from) = &from {
        ensure!((2..b1).contains(&from.b1), Halt::BadSave("its bounds do not fit together"));
        check_result(engine, &from.base)?;
        log::info!("extending stage 1 from B1={} to B1={b1}", from.b1);
    }
    let (exponent, from_b1) = (engine.exponent(), from.as_ref().map(|from| from.b1.into()));
    // For a large B1 this takes minutes, during which a stop must be answered.
    let power = Background::spawn(move || power(exponent, from_b1, b1.into()))?.wait(host)?;
    let length = u32::try_from(power.significant_bits()).context("B1 is too large")?;
    let chain = Chain {
        base: from.as_ref().map(|from| &from.base),
        power,
        checkpoint: &|chain| Some(Checkpoint::Pm1(Pm1State::Stage1 { b1, from: from.clone(), chain })),
        ..Chain::squarings(Phase::Stage1, Residue::new(exponent, 1u32), length, block)
    };
    let finished = chain.run(engine, host, resume)?;
    let errors = finished.errors.saturating_add(from.map_or(0, |from| from.errors));
    let state = Stage2State::new(b1, finished.value, errors);
    host.save(Checkpoint::Pm1(Pm1State::Stage2(state.clone())))?;
    Ok(state)
}
