//! Which exponents a transform can take. `docs/engine.md` gives the reasoning.

use malachite::base::num::factorization::traits::IsPrime;

use super::{Arithmetic, field};

/// Standard deviations of a carry or a coefficient that must fit in its type: one overflow in 10^21 words.
const DEVIATIONS: f64 = 9.6;

/// The most bits to a word fall in a line with the binary logarithm of the length. `tools/limits.py` fitted it to 214
/// shapes on an H100; it is 0.024 bits lower here, which covers the knobs that compute more twiddles.
const MOST_BITS_AT_ONE_WORD: f64 = 24.76;
const BITS_LOST_BY_DOUBLING: f64 = 0.2819;
/// Takes a quarter off the round-off.
const UNCHECKED_MARGIN_BITS: f64 = 0.2;
/// The share of its modulus that an integer transform's coefficients may reach, as `Roundoff` trusts no more.
const TRUSTED_SHARE: f64 = 0.48;

fn bits_per_word(exponent: u32, words: u32) -> f64 {
    f64::from(exponent) / f64::from(words)
}

/// The weights need an exponent that shares no factor with the length, as a prime does.
pub fn prime_at_most(exponent: u32) -> u32 {
    (2..=exponent).rev().find(IsPrime::is_prime).unwrap_or(2)
}

/// With fewer bits to a word, a carry that stops in a border's second word would swell it from step to step.
pub fn smallest_exponent(words: u32) -> u32 {
    (f64::from(words) * (f64::from(words).log2() / 2.0 + 2.5)).ceil() as u32
}

/// Beyond these the kernels do not work at all. Round-off or overflow ends the range before.
pub fn conceivable_exponents(arithmetic: Arithmetic, words: u32) -> std::ops::Range<u32> {
    smallest_exponent(words)..words.saturating_mul(if arithmetic == Arithmetic::Ntt { 43 } else { 24 })
}

/// A word of a square is a sum of N products of two balanced words, each product twice. With the weights, its standard
/// deviation is at most this times 4^(bits per word).
fn relative_deviation(words: u32) -> f64 {
    (2.0 * f64::from(words) * 5.06).sqrt() / 12.0
}

/// Whether a square's carries may need more than 32 bits.
pub fn needs_wide_carry(exponent: u32, words: u32) -> bool {
    DEVIATIONS * bits_per_word(exponent, words).exp2() * relative_deviation(words) >= f64::from(i32::MAX)
}

/// At this exponent, under one test in a thousand meets a round-off that is too high. `unchecked` work, where that could
/// go unnoticed, gets a wider margin. The integer transform's limit is a bound that leaves room for both.
pub fn largest_exponent(arithmetic: Arithmetic, words: u32, unchecked: bool) -> u32 {
    let bits = match arithmetic {
        Arithmetic::Fp64 => {
            let margin = if unchecked { UNCHECKED_MARGIN_BITS } else { 0.0 };
            MOST_BITS_AT_ONE_WORD - BITS_LOST_BY_DOUBLING * f64::from(words).log2() - margin
        }
        Arithmetic::Ntt => {
            let room = TRUSTED_SHARE * f64::from(field::LARGE_BITS + field::SMALL_BITS).exp2();
            (room / (DEVIATIONS * relative_deviation(words))).log2() / 2.0
        }
    };
    (f64::from(words) * bits) as u32
}
