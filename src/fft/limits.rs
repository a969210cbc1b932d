//! Which exponents a transform can take. `docs/internals/engine.md` gives the reasoning.

use malachite::base::num::factorization::traits::IsPrime;

/// The weights need an exponent that shares no factor with the length, as a prime does.
pub fn prime_at_most(exponent: u32) -> u32 {
    (2..=exponent).rev().find(IsPrime::is_prime).unwrap_or(2)
}
