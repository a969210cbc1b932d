//! The weights of the step check, modulo its prime, and the weighted sum h of a number's words.
//! `docs/internals/step-check.md` has the identity that they serve.

use malachite::base::num::arithmetic::traits::{ModInverse, ModPow};

use super::shape::Shape;
use super::tables::{Constant, constant};
use super::weights::{fraction, point_step};

/// `CHECK_PRIME` of `step_check.cl`. The order of 2 divides (q − 1)/2, which has no small factor, so 2 has a root of every length's degree.
pub const PRIME: u64 = (1 << 30) - 41;
/// The host sums this many words at a time, with weights from a table.
const BLOCK: u32 = 1024;

pub fn times(a: u64, b: u64) -> u64 {
    a * b % PRIME
}

pub fn minus(a: u64, b: u64) -> u64 {
    (a + PRIME - b) % PRIME
}

/// The number that stands for 2^(`numerator` / `denominator`).
fn power_of_two(numerator: u32, denominator: u32) -> u64 {
    let order = PRIME / 2;
    let inverse = u64::from(denominator).mod_inverse(order).expect("a length shares no factor with the order of 2");
    2.mod_pow(u64::from(numerator) * inverse % order, PRIME)
}

fn balanced(value: u64) -> i32 {
    (value as i64 - if value > PRIME / 2 { PRIME as i64 } else { 0 }) as i32
}

fn with_double(value: u64) -> [i32; 2] {
    [value, times(value, 2)].map(balanced)
}

/// The kernels' factors for the points of a first butterfly.
pub fn point_table(radix: u32, exponent: u32) -> Constant {
    let entry = |point| with_double(power_of_two(point * point_step(exponent, radix) % radix, radix));
    constant("CHECK_POINT_TABLE", (0..radix).map(entry).collect::<Vec<_>>())
}

/// The table of the kernels' type `Sums`.
pub fn table(shape: &Shape, exponent: u32) -> Vec<[i32; 2]> {
    let (n, height) = (shape.words(), shape.height());
    let of_column = |column| {
        let part = fraction(exponent, n, 2 * column * height);
        [balanced(power_of_two(part, n)), ((u64::from(part) << 32) / u64::from(n)) as i32]
    };
    let of_rows = (0..2 * height).map(|word| with_double(power_of_two(fraction(exponent, n, word), n)));
    (0..shape.rows.stride(0)).map(of_column).chain(of_rows).collect()
}

pub struct CheckWeights {
    exponent: u32,
    words: u32,
    /// The fraction of each of the first words, and its weight.
    first: Vec<(u32, i64)>,
    /// The factor r^E − 1 of the carries' sum.
    of_carries: u64,
}

impl CheckWeights {
    pub fn new(exponent: u32, words: u32) -> Self {
        let fractions = (0..BLOCK).map(|word| fraction(exponent, words, word));
        let first = fractions.map(|part| (part, power_of_two(part, words) as i64)).collect();
        Self { exponent, words, first, of_carries: minus(power_of_two(exponent, words), 1) }
    }

    /// h of the number that is 2^`bit` in one word, and 0 in all others.
    pub fn of_bit(&self, word: u32, bit: u32) -> u64 {
        times(power_of_two(fraction(self.exponent, self.words, word), self.words), 2.mod_pow(u64::from(bit), PRIME))
    }

    /// h of all the words of a number, as `Words` lays out their limbs.
    pub fn of_words(&self, limbs: &[u32]) -> u64 {
        let count = limbs.len() / self.words as usize;
        let of_block = |(block, start): (&[u32], u32)| {
            let room = self.words - fraction(self.exponent, self.words, start);
            let of_limb = |sum: u64, k: usize| {
                // A weight is halved where the fractions add up past 1. Here the others are doubled instead.
                let term = |(word, &(part, weight)): (&[u32], &(u32, i64))| {
                    let limb = if k == count - 1 { i64::from(word[k] as i32) } else { word[k].into() };
                    i128::from(limb * (weight << u32::from(part < room)))
                };
                let terms: i128 = block.chunks_exact(count).zip(&self.first).map(term).sum();
                (times(sum, (1 << 32) % PRIME) + terms.rem_euclid(PRIME.into()) as u64) % PRIME
            };
            times((0..count).rfold(0, of_limb), self.of_bit(start, 0))
        };
        let doubled: u64 = limbs.chunks(BLOCK as usize * count).zip((0..).step_by(BLOCK as usize)).map(of_block).sum();
        times(doubled % PRIME, PRIME.div_ceil(2))
    }

    /// Reads the sums that the kernels have left for a step. Returns h of its new words, and h of its coefficients.
    pub fn of_step(&self, [words_low, words_high, carries_low, carries_high]: [i32; 4]) -> (u64, u64) {
        // The kernels double twice, and divide by 2^32 four times.
        const SCALE: u64 = ((1u128 << 126) % PRIME as u128) as u64;
        let whole = |low: i32, high: i32| {
            times((i64::from(low) + (i64::from(high) << 16)).rem_euclid(PRIME as i64) as u64, SCALE)
        };
        let words = whole(words_low, words_high);
        (words, (words + times(self.of_carries, whole(carries_low, carries_high))) % PRIME)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sum_of_words_is_that_of_their_bits() {
        let mut random = fastrand::Rng::with_seed(1);
        for (words, count) in [(128, 4), (1280, 3), (2048, 2), (3072, 1)] {
            let weights = CheckWeights::new(100_003, words);
            let limbs: Vec<u32> = (0..words * count).map(|_| random.u32(..)).collect();
            let term = |(&limb, i): (&u32, u32)| {
                let limb = if i % count == count - 1 { i64::from(limb as i32) } else { limb.into() };
                times(limb.rem_euclid(PRIME as i64) as u64, weights.of_bit(i / count, 32 * (i % count)))
            };
            assert_eq!(weights.of_words(&limbs), limbs.iter().zip(0..).map(term).sum::<u64>() % PRIME);
        }
    }

    /// A folded number is 30 unsigned bits and a signed rest, and the reduction of the terms has to fit an `int`.
    #[test]
    fn the_terms_of_a_butterfly_cannot_overflow() {
        for radix in 2..=16 {
            for sign in [1, -1] {
                let term = |weight: i32| (i64::from(sign * weight).max(0) << 30) + i64::from(weight.abs()) * (41 << 23);
                let largest = |part| with_double(power_of_two(part, radix)).map(term).into_iter().max();
                assert!((0..radix).filter_map(largest).map(i128::from).sum::<i128>() < 3 << 61, "{radix}");
            }
        }
    }
}
