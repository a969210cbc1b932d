//! Short computations on an engine that several algorithms share.

use anyhow::{Result, bail, ensure};
use malachite::Natural;
use malachite::base::num::arithmetic::traits::ModPow;
use malachite::base::num::logic::traits::SignificantBits;

use super::{Halt, Symptom};
use crate::engine::{Engine, Health, Reg, Step, Verdict};
use crate::math::Residue;

/// The block size for new work: the largest that lets a stop be checked and saved within seconds.
pub(super) fn default_block(engine: &dyn Engine) -> u32 {
    match engine.exponent() {
        _ if engine.transform().is_some() => 1000,
        // Without a transform it is the CPU's engine, which takes about 3 ms a squaring for each million bits.
        0..=2_000_000 => 200,
        2_000_001..=10_000_000 => 50,
        _ => 10,
    }
}

/// Loads a small number.
pub(super) fn small(engine: &mut dyn Engine, value: u32) -> Result<Reg> {
    engine.load(&Residue::new(engine.exponent(), value))
}

pub(super) fn multiply(engine: &mut dyn Engine, x: &mut Reg, by: &Reg) -> Result<()> {
    let by = engine.prepare(by)?;
    engine.run(x, &[Step::Mul(&by)])
}

pub(super) fn pow(engine: &mut dyn Engine, x: &Reg, power: u128) -> Result<Reg> {
    if power == 0 {
        return small(engine, 1);
    }
    let base = engine.prepare(x)?;
    let mut steps = Vec::new();
    for bit in (0..power.ilog2()).rev() {
        steps.push(Step::Square);
        if power >> bit & 1 == 1 {
            steps.push(Step::Mul(&base));
        }
    }
    let mut result = engine.copy(x)?;
    engine.run(&mut result, &steps)?;
    Ok(result)
}

/// The `degree` that [`repeat_until_two_agree`] needs for a powering, which squares once for each bit.
pub(super) fn degree_of_power(exponent: u32, power: &Natural) -> u64 {
    degree_of_squarings(exponent, power.significant_bits())
}

/// The number of tries that a short computation gets before its engine is given up.
pub(super) const MAX_TRIES: u64 = 10;

/// Refuses an engine without the step check, for work that has no other.
pub(super) fn require_step_check(engine: &dyn Engine) -> Result<()> {
    ensure!(engine.checks_every_step(), "this work needs an engine that checks every step");
    Ok(())
}

/// Asks for the engine's verdict, and says whether its work since the last one stands. A transform that seems too
/// short is given up, unless the step check makes another try safe.
pub(super) fn is_sound(engine: &mut dyn Engine) -> Result<bool> {
    let Verdict { health, roundoff } = engine.verdict()?;
    let may_go_on = health != Health::TooShort || engine.checks_every_step();
    ensure!(may_go_on, Halt::Unreliable(Symptom::Roundoff(roundoff)));
    Ok(health == Health::Sound)
}

/// Reads a value, or gives None if the engine has had a fault since its last verdict.
pub(super) fn read_if_sound(engine: &mut dyn Engine, x: &Reg) -> Result<Option<Residue>> {
    let value = engine.read(x)?;
    Ok(is_sound(engine)?.then_some(value))
}

/// Protects a short computation on a PRP test's engine, which has no step check, by repeating it until two results agree.
/// The result must not be 0.
///
/// An engine may make the same error whenever it sees the same data, so each attempt works on other data. `compute` is
/// given a shift t, and multiplies every input by 2^t. That multiplies its result by 2^(t·`degree`), which is undone here.
pub(super) fn repeat_until_two_agree(
    engine: &mut dyn Engine,
    degree: u64,
    mut compute: impl FnMut(&mut dyn Engine, u32) -> Result<Reg>,
) -> Result<Residue> {
    /// A prime above every exponent, so that its multiples are different shifts.
    const SHIFT_STEP: u64 = 2_654_435_761;
    let exponent = u64::from(engine.exponent());
    let mut results = Vec::new();
    for attempt in 0..MAX_TRIES {
        let shift = attempt * SHIFT_STEP % exponent;
        let result = compute(engine, shift as u32)?;
        let Some(result) = read_if_sound(engine, &result)? else { continue };
        let result = result.rotate_left((exponent - degree % exponent * shift % exponent) as u32);
        // Unrelated faults agree on zero.
        if !result.is_zero() && results.contains(&result) {
            return Ok(result);
        }
        results.push(result);
    }
    bail!(Halt::Unreliable(Symptom::TooManyFailures))
}

/// The `degree` that [`repeat_until_two_agree`] needs for a chain of squarings.
pub(super) fn degree_of_squarings(exponent: u32, squarings: u64) -> u64 {
    let exponent = u64::from(exponent);
    (2 % exponent).mod_pow(squarings, exponent)
}
