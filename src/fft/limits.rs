//! Which exponents a transform can take. `docs/internals/engine.md` gives the reasoning.

use malachite::base::num::factorization::traits::IsPrime;

use super::arithmetic::Arithmetic;
use super::size::Size;

/// The weights need an exponent that shares no factor with the length, as a prime does.
pub fn prime_at_most(exponent: u32) -> u32 {
    (2..=exponent).rev().find(IsPrime::is_prime).unwrap_or(2)
}

pub fn smallest_exponent(words: u32) -> u32 {
    Size::with_words(Arithmetic::Fp64, words).smallest_exponent()
}

pub fn largest_exponent(arithmetic: Arithmetic, words: u32, unchecked: bool) -> u32 {
    Size::with_words(arithmetic, words).largest_exponent(unchecked)
}

pub fn conceivable_exponents(arithmetic: Arithmetic, words: u32) -> std::ops::Range<u32> {
    Size::with_words(arithmetic, words).conceivable_exponents()
}
