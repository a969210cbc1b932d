//! The engine on big integers: slow, exact, and in need of no device.
//!
//! Its step check needs no weights. A step forms a whole number P and reduces it to z = P − k·M. Each value carries its
//! remainder modulo a prime q, called its sum. The sums of the factors give that of P, which z + k·M must have too.

use std::ops::Range;

use anyhow::Result;
use malachite::Natural;
use malachite::base::num::arithmetic::traits::{ModAdd, ModMul, ModPow, ModPowerOf2, ModSub, Square};
use malachite::base::num::logic::traits::SignificantBits;

use super::{Convolution, Convolver, Engine, Memory, Multiplier, Prepared, Reg, Ring, Step, Transform, Verdict};
use crate::math::Residue;

/// The bytes of the host's memory that an algorithm may plan with.
const MEMORY_ALLOWANCE: u64 = 1 << 30;
/// The longest window. A longer one would gain nothing, since its sums are taken product by product.
const WINDOW: u32 = 64;
/// The prime of the step check, 2^64 − 59.
const Q: u64 = u64::MAX - 58;

pub struct Exact {
    exponent: u32,
    modulus: Natural,
    is_checked: bool,
    /// The sum of M.
    modulus_sum: u64,
    /// Whether all sums have held since the last verdict.
    sums_hold: bool,
}

/// A value with its sum, which is 0 on an engine that keeps none.
#[derive(Clone)]
struct Number {
    value: Residue,
    sum: u64,
}

impl Exact {
    /// An engine without the step check.
    #[cfg(test)]
    pub fn new(exponent: u32) -> Self {
        Self::with_check(exponent, false)
    }

    /// An engine with the step check.
    #[cfg(test)]
    pub fn checked(exponent: u32) -> Self {
        Self::with_check(exponent, true)
    }

    pub fn with_check(exponent: u32, is_checked: bool) -> Self {
        let modulus_sum = 2.mod_pow(exponent.into(), Q) - 1;
        Self { exponent, modulus: Residue::modulus(exponent), is_checked, modulus_sum, sums_hold: true }
    }

    fn sum_of(&self, number: &Natural) -> u64 {
        if self.is_checked { (number % Natural::from(Q)).limbs().next().unwrap_or(0) } else { 0 }
    }

    /// Reduces a whole number modulo M, and checks the result against the sum that the number should have.
    fn reduce(&mut self, mut whole: Natural, expected_sum: impl FnOnce() -> u64) -> Number {
        let (bits, mut quotient_sum) = (u64::from(self.exponent), 0);
        while whole.significant_bits() > bits {
            let high = &whole >> bits;
            quotient_sum = self.sum_of(&high).mod_add(quotient_sum, Q);
            whole = high + whole.mod_power_of_2(bits);
        }
        quotient_sum = quotient_sum.mod_add((whole == self.modulus).into(), Q);
        let value = Residue::new(self.exponent, whole);
        let sum = self.sum_of(value.value());
        self.sums_hold &=
            !self.is_checked || quotient_sum.mod_mul(self.modulus_sum, Q).mod_add(sum, Q) == expected_sum();
        Number { value, sum }
    }

    fn multiply(&mut self, x: &Number, a: &Number) -> Number {
        self.reduce(x.value.value() * a.value.value(), || x.sum.mod_mul(a.sum, Q))
    }

    /// A difference has M added, which keeps it from being negative.
    fn apply(&mut self, x: &Number, step: Step) -> Number {
        let (value, square_sum, modulus_sum) = (x.value.value(), || x.sum.mod_mul(x.sum, Q), self.modulus_sum);
        match step {
            Step::Square => self.reduce(value.square(), square_sum),
            Step::SquareTimes3 => self.reduce(value.square() * Natural::from(3u32), || square_sum().mod_mul(3, Q)),
            Step::SquareMinus { bit } => {
                let whole = value.square() + &self.modulus - (Natural::from(1u32) << bit);
                self.reduce(whole, || square_sum().mod_add(modulus_sum, Q).mod_sub(2.mod_pow(bit.into(), Q), Q))
            }
            Step::Mul(a) => self.multiply(x, a.get()),
            Step::MulDiff(a, b) => {
                let (a, b): (&Number, &Number) = (a.get(), b.get());
                let whole = (a.value.value() + &self.modulus - b.value.value()) * value;
                self.reduce(whole, || a.sum.mod_add(modulus_sum, Q).mod_sub(b.sum, Q).mod_mul(x.sum, Q))
            }
        }
    }
}

impl Engine for Exact {
    fn exponent(&self) -> u32 {
        self.exponent
    }

    fn transform(&self) -> Option<Transform> {
        None
    }

    fn load(&mut self, value: &Residue) -> Result<Reg> {
        Ok(Reg::new(Number { value: value.clone(), sum: self.sum_of(value.value()) }))
    }

    fn read(&mut self, x: &Reg) -> Result<Residue> {
        let Number { value, sum } = x.get::<Number>().clone();
        self.sums_hold &= self.sum_of(value.value()) == sum;
        Ok(value)
    }

    fn res64(&mut self, x: &Reg) -> Result<u64> {
        Ok(x.get::<Number>().value.res64())
    }

    fn copy(&mut self, x: &Reg) -> Result<Reg> {
        Ok(Reg::new(x.get::<Number>().clone()))
    }

    fn prepare(&mut self, x: &Reg) -> Result<Prepared> {
        Ok(Prepared::new(x.get::<Number>().clone()))
    }

    fn run(&mut self, x: &mut Reg, steps: &[Step]) -> Result<()> {
        let x: &mut Number = x.get_mut();
        steps.iter().for_each(|&step| *x = self.apply(x, step));
        Ok(())
    }

    fn checks_every_step(&self) -> bool {
        self.is_checked
    }

    fn verdict(&mut self) -> Result<Verdict> {
        Ok(Verdict::of(0.0, true, std::mem::replace(&mut self.sums_hold, true)))
    }

    fn overwrite(&mut self, x: &mut Reg, value: &Residue) -> Result<()> {
        x.get_mut::<Number>().value = value.clone();
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }

    fn memory(&self) -> Memory {
        let size = u64::from(self.exponent.div_ceil(8));
        Memory { available: MEMORY_ALLOWANCE, per_reg: size, per_prepared: size }
    }
}

fn entry(ring: &Ring, number: u64) -> &Number {
    let entries: &Vec<Number> = ring.get();
    &entries[(number % entries.len() as u64) as usize]
}

fn set_entry(ring: &mut Ring, number: u64, value: Number) {
    let entries: &mut Vec<Number> = ring.get_mut();
    let place = number % entries.len() as u64;
    entries[place as usize] = value;
}

impl Convolver for Exact {
    fn convolutions(&self) -> Vec<Convolution> {
        // A window has the most products when the filter is half as long.
        let (entry_bytes, cost) = (self.memory().per_prepared, f64::from(WINDOW / 2).powi(2));
        vec![Convolution {
            length: WINDOW,
            most_terms: WINDOW,
            most_entries: u32::MAX,
            entry_bytes,
            cost,
            other_engine: None,
        }]
    }

    fn ring(&mut self, count: u32) -> Result<Ring> {
        Ok(Ring::new(vec![Number { value: Residue::new(self.exponent, 0u32), sum: 0 }; count as usize]))
    }

    fn spread(&mut self, x: &mut Reg, by: Multiplier, ring: &mut Ring, entries: Range<u64>) -> Result<()> {
        let x: &mut Number = x.get_mut();
        for number in entries {
            set_entry(ring, number, x.clone());
            *x = self
                .multiply(x, if let Multiplier::Fixed(factor) = by { factor.get() } else { entry(ring, number + 1) });
        }
        Ok(())
    }

    fn convolve(&mut self, ring: &mut Ring, filter: &Ring, window: Range<u64>) -> Result<()> {
        let filter: &Vec<Number> = filter.get();
        for number in window.start..=window.end - filter.len() as u64 {
            let pairs = || filter.iter().rev().zip((number..).map(|at| entry(ring, at)));
            let whole = pairs().map(|(factor, term)| factor.value.value() * term.value.value()).sum();
            let expected_sum =
                || pairs().fold(0, |sum, (factor, term)| factor.sum.mod_mul(term.sum, Q).mod_add(sum, Q));
            let result = self.reduce(whole, expected_sum);
            set_entry(ring, number, result);
        }
        Ok(())
    }

    fn take(&mut self, ring: &Ring, number: u64) -> Result<Prepared> {
        Ok(Prepared::new(entry(ring, number).clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Health;

    #[test]
    fn any_flipped_bit_of_a_product_is_seen() {
        let mut engine = Exact::checked(127);
        let x = engine.load(&Residue::random(127, 1)).unwrap();
        let Number { value, sum } = x.get();
        for error in (0..256).map(|bit| Natural::from(1u32) << bit).chain([Natural::from(0u32)]) {
            engine.reduce(value.value().square() ^ &error, || sum.mod_mul(*sum, Q));
            assert_eq!(engine.verdict().unwrap().health == Health::Sound, error == 0u32, "{error}");
        }
    }
}
