//! Short computations on an engine that several algorithms share.

use anyhow::{Result, bail};
use malachite::Natural;
use malachite::base::num::logic::traits::{BitAccess, SignificantBits};

use super::{Halt, Symptom};
use crate::engine::{Engine, Reg, Roundoff, Step};
use crate::math::Residue;

/// The block size for new work: the largest that lets a stop be checked and saved within seconds.
pub(super) fn default_block(engine: &dyn Engine) -> u32 {
    match engine.exponent() {
        _ if engine.transform().is_some() => 1000,
        // Without a transform it is the exact engine, which takes about 3 ms a squaring for each million bits.
        0..=2_000_000 => 200,
        2_000_001..=10_000_000 => 50,
        _ => 10,
    }
}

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

/// The steps that take x to x^(2^n) · 3^d, where d is the number made of these n bits of `digits`.
pub(super) fn ladder(digits: &Natural, bits: std::ops::Range<u64>) -> Vec<Step<'static>> {
    bits.rev().map(|bit| if digits.get_bit(bit) { Step::SquareTimes3 } else { Step::Square }).collect()
}

pub(super) fn power_of_3(engine: &mut dyn Engine, power: &Natural) -> Result<Reg> {
    let mut x = small(engine, 1)?;
    engine.run(&mut x, &ladder(power, 0..power.significant_bits()))?;
    Ok(x)
}

pub(super) fn ensure_low_roundoff(engine: &mut dyn Engine) -> Result<()> {
    ensure_low(engine.roundoff()?)
}

fn ensure_low(roundoff: Roundoff) -> Result<()> {
    if roundoff.is_too_high() {
        bail!(Halt::Unreliable(Symptom::Roundoff(roundoff.worst)));
    }
    Ok(())
}

/// Protects a computation that has no check of its own, by repeating it until two results agree.
pub(super) fn agreed(
    engine: &mut dyn Engine,
    mut compute: impl FnMut(&mut dyn Engine) -> Result<Reg>,
) -> Result<Residue> {
    const ATTEMPTS: usize = 10;
    let mut results = Vec::new();
    for _ in 0..ATTEMPTS {
        let result = compute(engine)?;
        let result = engine.read(&result)?;
        match engine.roundoff()? {
            roundoff if roundoff.has_overflowed() => continue,
            roundoff => ensure_low(roundoff)?,
        }
        // Unrelated faults agree on zero, so it takes every attempt to confirm that.
        if !result.is_zero() && results.contains(&result) {
            return Ok(result);
        }
        results.push(result);
    }
    if results.len() == ATTEMPTS && results.iter().all(Residue::is_zero) {
        return Ok(results.swap_remove(0));
    }
    bail!(Halt::Unreliable(Symptom::TooManyFailures))
}
