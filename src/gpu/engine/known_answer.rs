//! A quick test of every kind of step at full length, which catches a miscompiled kernel before real work.
//!
//! The operands are a tenth as long as the modulus, so the result is a plain product and can be checked modulo a small
//! prime. They are rotated, so that the product still wraps round the top.

use anyhow::{Context, Result, ensure};
use malachite::Natural;

use super::injector;
use super::kernels::RECORDED_STEPS;
use super::recordings::Kind;
use crate::engine::{Convolver, Engine, Health, Multiplier, Reg, Step};
use crate::gpu::compile::KernelKind;
use crate::gpu::{DriverFault, GpuEngine};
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
        if self.has(KernelKind::Convolve) {
            self.check_convolution(&x, &y)?;
        }
        for kind in self.recordings() {
            self.check_recording(kind, &x)?;
        }
        let verdict = self.verdict()?;
        ensure!(verdict.health == Health::Sound || verdict.has_high_roundoff(), "the sums of its steps do not hold");
        if let Ok(text) = std::env::var(injector::VARIABLE) {
            self.device.kernels.injector = Some(text.parse().context(injector::VARIABLE)?);
        }
        Ok(())
    }

    /// The filter (y, −y) makes y·(xy − x) of the window (x, xy), as the steps that have just been tested do.
    fn check_convolution(&mut self, x: &Reg, y: &Reg) -> Result<()> {
        let whole = |value: u32| Residue::new(self.exponent(), value);
        let minus_one = self.load(&whole(0).sub(&whole(1)))?;
        let (minus_one, first) = (self.prepare(&minus_one)?, self.prepare(x)?);
        let (mut filter, mut ring) = (self.ring(2)?, self.ring(2)?);
        let [mut term, mut found, mut factor, mut ratio] = [self.copy(x)?, self.copy(x)?, self.copy(y)?, self.copy(y)?];
        self.spread(&mut factor, Multiplier::Fixed(&minus_one), &mut filter, 0..2)?;
        self.spread(&mut ratio, Multiplier::Fixed(&minus_one), &mut ring, 2..3)?;
        self.spread(&mut term, Multiplier::NextEntry, &mut ring, 1..2)?;
        let second = self.prepare(&term)?;
        self.spread(&mut term, Multiplier::Fixed(&minus_one), &mut ring, 2..3)?;
        self.convolve(&mut ring, &filter, 1..3)?;
        let sum = self.take(&ring, 1)?;
        self.run(&mut found, &[Step::Mul(&sum)])?;
        self.run(&mut factor, &[Step::MulDiff(&second, &first), Step::Mul(&first)])?;
        ensure!(self.res64(&found)? == self.res64(&factor)?, "its convolution gave a wrong result");
        Ok(())
    }

    /// A chain long enough to be replayed twice from a recording must agree with chains that are too short for that.
    fn check_recording(&mut self, kind: Kind, x: &Reg) -> Result<()> {
        let step = |index: usize| {
            let bit = (index * 7919) as u32 % self.exponent();
            let step = if index.is_multiple_of(3) { Step::SquareTimes3 } else { Step::SquareMinus { bit } };
            if kind.can_do(&step) { step } else { Step::Square }
        };
        let steps: Vec<_> = (0..=2 * RECORDED_STEPS).map(step).collect();
        let mut in_chains_of = |length| -> Result<u64> {
            let mut x = self.copy(x)?;
            steps.chunks(length).try_for_each(|chain| self.run(&mut x, chain))?;
            self.res64(&x)
        };
        ensure!(in_chains_of(steps.len())? == in_chains_of(RECORDED_STEPS)?, "its recorded steps gave a wrong result");
        Ok(())
    }
}
