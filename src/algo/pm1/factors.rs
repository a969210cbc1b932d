//! Finds the new factors in the product of a stage.

use malachite::Natural;
use malachite::base::num::arithmetic::traits::{DivisibleBy, Gcd, ModMul, ModPow};
use malachite::base::num::basic::traits::One;
use num_bigint::BigUint;

use super::stage2::interval::Interval;
use crate::math::{Residue, biguint, primes};

/// The bases for splitting a composite factor. Base 2 is of no use: it has the same order modulo every factor of M.
const BASES: [u32; 3] = [3, 5, 7];

/// Whether a product can be right. Zero holds all factors of M at once, which without a fault happens only to a tiny M.
pub fn is_plausible(product: &Residue) -> bool {
    !product.is_zero() || product.exponent() <= 4096
}

#[derive(Clone)]
pub struct FactorFinder {
    /// The product of the known factors.
    pub known: Natural,
    pub b1: u64,
}

impl FactorFinder {
    /// The factors of M that divide `product`, which covers `stage2`. A composite one is split where that is cheap.
    pub fn factors(&self, product: &Residue, stage2: Interval) -> Vec<BigUint> {
        let modulus = Residue::modulus(product.exponent());
        let common = product.value().gcd(&modulus);
        let mut unsplit = vec![&common / (&common).gcd(&self.known)];
        let mut factors = Vec::new();
        while let Some(number) = unsplit.pop() {
            if number == 1u32 {
                continue;
            }
            if is_probable_prime(&number) {
                factors.push(number);
            } else if let Some(part) =
                BASES.iter().find_map(|&base| self.split(&number, base, product.exponent(), stage2))
            {
                unsplit.extend([number / &part, part]);
            } else if !product.is_zero() {
                // With a product of zero, this would be merely what is left of M.
                factors.push(number);
            }
        }
        factors.retain(|factor| *factor < modulus && (&modulus).divisible_by(factor));
        factors.sort();
        factors.iter().map(biguint).collect()
    }

    /// Repeats P-1 modulo `number` with a GCD after every prime, which finds its factors one at a time.
    fn split(&self, number: &Natural, base: u32, exponent: u32, stage2: Interval) -> Option<Natural> {
        let mut start = Natural::from(base) % number;
        while start > 1u32 {
            let (prime, common) = self.first_hit(number, &start, exponent, stage2)?;
            if common < *number {
                return Some(common);
            }
            // All factors showed at this same prime. With that prime applied first, they may show at different ones.
            start = start.mod_pow(Natural::from(prime), number);
        }
        None
    }

    /// The first prime at which a factor shows, and the GCD there.
    fn first_hit(&self, number: &Natural, start: &Natural, exponent: u32, stage2: Interval) -> Option<(u64, Natural)> {
        let hit =
            |prime, x: &Natural| Some((prime, (x + number - Natural::ONE).gcd(number))).filter(|hit| hit.1 > 1u32);
        let repeated = primes(1, self.b1).flat_map(|prime| std::iter::repeat_n(prime, self.b1.ilog(prime) as usize));
        let mut x = start.clone();
        let stage1 = [exponent.into(), 2].into_iter().chain(repeated).find_map(|prime| {
            x = (&x).mod_pow(Natural::from(prime), number);
            hit(prime, &x)
        });
        let (mut power, mut previous) = (Natural::ONE, 0);
        stage1.or_else(|| {
            primes(stage2.after, stage2.last).find_map(|prime| {
                power = (&x).mod_pow(Natural::from(prime - previous), number).mod_mul(&power, number);
                previous = prime;
                hit(prime, &power)
            })
        })
    }
}

/// Fermat's test. Mistaking a product for a prime would only leave it unsplit.
fn is_probable_prime(number: &Natural) -> bool {
    BASES.iter().map(|&base| Natural::from(base) % number).all(|base| (&base).mod_pow(number, number) == base)
}
