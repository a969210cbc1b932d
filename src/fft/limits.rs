//! Which exponents a transform can take. `docs/internals/engine.md` gives the reasoning.

use malachite::base::num::factorization::traits::IsPrime;

use super::arithmetic::Arithmetic;
use super::capacity::{DEVIATIONS, relative_deviation};

/// The weights need an exponent that shares no factor with the length, as a prime does.
pub fn prime_at_most(exponent: u32) -> u32 {
    (2..=exponent).rev().find(IsPrime::is_prime).unwrap_or(2)
}

/// With fewer bits to a word, a carry that stops in a border's second word would swell it from step to step.
pub fn smallest_exponent(words: u32) -> u32 {
    (f64::from(words) * (f64::from(words).log2() / 2.0 + 2.5)).ceil() as u32
}

/// Work that is `unchecked`, so that an error could go unnoticed, may get a wider margin.
pub fn largest_exponent(arithmetic: Arithmetic, words: u32, unchecked: bool) -> u32 {
    (f64::from(words) * (arithmetic.most_bits)(words, unchecked)) as u32
}

/// Beyond these the kernels do not work at all. Round-off or overflow ends the range before.
pub fn conceivable_exponents(arithmetic: Arithmetic, words: u32) -> std::ops::Range<u32> {
    let has_a_range = largest_exponent(arithmetic, words, false) > 0;
    smallest_exponent(words)..words.saturating_mul(if has_a_range { arithmetic.conceivable_bits } else { 0 })
}

/// Whether a square needs the kernel with 64-bit carries. With words of 64 bits, every kernel has those.
pub fn needs_wide_carry(arithmetic: Arithmetic, exponent: u32, words: u32) -> bool {
    let deviation = (f64::from(exponent) / f64::from(words)).exp2() * relative_deviation(words);
    arithmetic.word_bytes < 8 && DEVIATIONS * deviation >= f64::from(i32::MAX)
}
