//! A quick test of every kind of step at full length, which catches a miscompiled kernel before real work.
//!
//! The operands are a tenth as long as the modulus, so the result is a plain product and can be checked modulo a small
//! prime. They are rotated, so that the product still wraps round the top.

use anyhow::{Result, ensure};
use malachite::Natural;

use super::kernels::RECORDED_SQUARES;
use super::{DriverFault, GpuEngine};
use crate::engine::{Engine, Reg, Step};
use crate::math::Residue;

const PRIME: u64 = u64::MAX - 58;

fn reduce(value: &Natural) -> u64 {
    u64::try_from(&(value % Natural::from(PRIME))).expect("a remainder is smaller than the divisor")
}

fn product(factors: &[u64]) -> u64 {
    factors.iter().fold(1, |product, &factor| (u128::from(product) * u128::from(factor) % u128::from(PRIME)) as u64)
}

impl GpuEngine {
    pub fn check_known_answer(&mut self) -> Result<()> {
        DriverFault::strike_test(&self.plan)?;
        let exponent = self.exponent();
        let mut random = fastrand::Rng::with_seed(exponent.into());
        let mut number = |limbs: u32| Natural::from_owned_limbs_asc((0..limbs).map(|_| random.u64(1..)).collect());
        let (a, b) = (number(exponent / 640), number(exponent / 640 - 1));
        let shift = |times: u64| (times * u64::from(exponent / 3 + 1234) % u64::from(exponent)) as u32;
        let mut load = |value: &Natural| self.load(&Residue::new(exponent, value << shift(1)));
        let (mut x, y) = (load(&a)?, load(&b)?);

        let (a_prepared, b_prepared) = (self.prepare(&x)?, self.prepare(&y)?);
        let steps = [
            Step::SquareMinus { bit: shift(2) },
            Step::SquareTimes3,
            Step::Square,
            Step::MulDiff(&a_prepared, &b_prepared),
            Step::Mul(&b_prepared),
        ];
        self.run(&mut x, &steps)?;
        let result = self.read(&x)?.rotate_left(exponent - shift(10));

        let (difference, above, below) =
            (reduce(&(&a - &b)), reduce(&(&a + Natural::from(1u32))), reduce(&(&a - Natural::from(1u32))));
        let first = product(&[above, below]);
        let expected = product(&[9, first, first, first, first, difference, reduce(&b)]);
        ensure!(reduce(result.value()) == expected, "its known-answer test gave a wrong result");
        self.check_recording(x)?;
        self.roundoff().map(drop)
    }

    /// A chain long enough to be replayed from a recording must agree with two that are too short for that.
    fn check_recording(&mut self, mut replayed: Reg) -> Result<()> {
        if self.has_recording() {
            let mut launched = self.copy(&replayed)?;
            self.run(&mut replayed, &[Step::Square; RECORDED_SQUARES + 1])?;
            self.run(&mut launched, &[Step::Square; RECORDED_SQUARES])?;
            self.run(&mut launched, &[Step::Square])?;
            ensure!(self.res64(&replayed)? == self.res64(&launched)?, "its recorded steps gave a wrong result");
        }
        Ok(())
    }
}
