//! Left-to-right powering, in pieces: each piece squares a number and multiplies in the next bits of a power of a base.

use std::ops::Range;

use anyhow::Result;
use malachite::Natural;
use malachite::base::num::logic::traits::{BitAccess, SignificantBits};

use crate::engine::{Engine, Prepared, Reg, Step};
use crate::math::Residue;

/// The most bits of the power that one product of a long chain takes in. On average there is a product for five squarings.
const WIDE_WINDOW: u32 = 4;

/// The powers of a base that a powering multiplies by.
pub(super) enum Ladder {
    /// The base 3, which costs nothing, because a tripling is part of a squaring.
    Three,
    /// Any other base b, as b, b³, b⁵ and so on.
    OddPowers(Vec<Prepared>),
}

impl Ladder {
    /// A ladder of one operand, which suits a short powering. The base is 3 unless one is given.
    pub fn new(engine: &mut dyn Engine, base: Option<&Residue>) -> Result<Self> {
        let Some(base) = base else { return Ok(Self::Three) };
        let base = engine.load(base)?;
        Ok(Self::OddPowers(vec![engine.prepare(&base)?]))
    }

    /// A ladder of eight operands, which takes fewer products.
    pub fn for_long_chain(engine: &mut dyn Engine, base: Option<&Residue>) -> Result<Self> {
        let Some(base) = base else { return Ok(Self::Three) };
        let mut power = engine.load(base)?;
        let mut square = engine.copy(&power)?;
        engine.run(&mut square, &[Step::Square])?;
        let square = engine.prepare(&square)?;
        let mut odd_powers = vec![engine.prepare(&power)?];
        while odd_powers.len() < 1 << (WIDE_WINDOW - 1) {
            engine.run(&mut power, &[Step::Mul(&square)])?;
            odd_powers.push(engine.prepare(&power)?);
        }
        Ok(Self::OddPowers(odd_powers))
    }

    /// The steps that take x to x^(2^n) · b^d, where d is the number made of these n bits of `digits`.
    pub fn steps(&self, digits: &Natural, bits: Range<u64>) -> Vec<Step<'_>> {
        let Self::OddPowers(odd_powers) = self else {
            return bits.rev().map(|bit| if digits.get_bit(bit) { Step::SquareTimes3 } else { Step::Square }).collect();
        };
        let width = u64::from(odd_powers.len().ilog2() + 1);
        let (mut steps, mut end) = (Vec::new(), bits.end);
        while end > bits.start {
            // A window begins and ends with a one. A zero between two windows is a window of its own.
            let widest = end.saturating_sub(width).max(bits.start)..end;
            let start =
                widest.into_iter().find(|&bit| digits.get_bit(bit) && digits.get_bit(end - 1)).unwrap_or(end - 1);
            let window = (start..end).rev().fold(0, |window, bit| 2 * window + usize::from(digits.get_bit(bit)));
            steps.extend((start..end).map(|_| Step::Square));
            steps.extend((window > 0).then(|| Step::Mul(&odd_powers[window / 2])));
            end = start;
        }
        steps
    }

    /// Computes b^`power` · 2^(`shift` · d), where d is [`super::ops::degree_of_power`].
    pub fn power(&self, engine: &mut dyn Engine, power: &Natural, shift: u32) -> Result<Reg> {
        let mut x = engine.load(&Residue::new(engine.exponent(), 1u32).rotate_left(shift))?;
        engine.run(&mut x, &self.steps(power, 0..power.significant_bits()))?;
        Ok(x)
    }
}
