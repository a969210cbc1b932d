//! The choice of an exponent for timings and tests.

use malachite::base::num::factorization::traits::IsPrime;

/// The largest prime up to `exponent`. The weights need an exponent that shares no factor with the length.
pub fn prime_at_most(exponent: u32) -> u32 {
    (2..=exponent).rev().find(IsPrime::is_prime).unwrap_or(2)
}
