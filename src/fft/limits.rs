//! Which exponents a transform can take. `docs/engine.md` gives the reasoning.

use malachite::base::num::factorization::traits::IsPrime;

/// Standard deviations of a carry that must fit in its type: one overflow in 10^21 words.
const CARRY_DEVIATIONS: f64 = 9.6;

/// The most bits to a word fall in a line with the binary logarithm of the length. `tools/limits.py` fitted it to 214
/// shapes on an H100; it is 0.024 bits lower here, which covers the knobs that compute more twiddles.
const MOST_BITS_AT_ONE_WORD: f64 = 24.76;
const BITS_LOST_BY_DOUBLING: f64 = 0.2819;
/// Takes a quarter off the round-off.
const UNCHECKED_MARGIN_BITS: f64 = 0.2;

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

/// Beyond these the kernels do not work at all. Round-off ends the range well before.
pub fn conceivable_exponents(words: u32) -> std::ops::Range<u32> {
    smallest_exponent(words)..24 * words
}

/// Whether a square's carries may need more than 32 bits.
///
/// A word of the square is a sum of N products of two balanced words, each product twice. With the weights, a carry's
/// standard deviation is at most 2^(bits per word) · √(2N · 5.06) / 12.
pub fn needs_wide_carry(exponent: u32, words: u32) -> bool {
    let deviation = bits_per_word(exponent, words).exp2() * (2.0 * f64::from(words) * 5.06).sqrt() / 12.0;
    CARRY_DEVIATIONS * deviation >= f64::from(i32::MAX)
}

/// At this exponent, under one test in a thousand meets a round-off that is too high. `unchecked` work, where that could
/// go unnoticed, gets a wider margin.
pub fn largest_exponent(words: u32, unchecked: bool) -> u32 {
    let bits = MOST_BITS_AT_ONE_WORD - BITS_LOST_BY_DOUBLING * f64::from(words).log2();
    (f64::from(words) * (bits - if unchecked { UNCHECKED_MARGIN_BITS } else { 0.0 })) as u32
}
