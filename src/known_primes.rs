//! The Mersenne primes that were known when this version was made. Any other is news.

use std::env;

/// For tests: exponents, with commas between them, whose primes are to count as new.
const HIDDEN_VARIABLE: &str = "PRPLL_HIDE_PRIMES";

/// The 52 exponents, up to that of October 2024.
const EXPONENTS: [u32; 52] = [
    2, 3, 5, 7, 13, 17, 19, 31, 61, 89, 107, 127, 521, 607, 1279, 2203, 2281, 3217, 4253, 4423, 9689, 9941, 11213,
    19937, 21701, 23209, 44497, 86243, 110503, 132049, 216091, 756839, 859433, 1257787, 1398269, 2976221, 3021377,
    6972593, 13466917, 20996011, 24036583, 25964951, 30402457, 32582657, 37156667, 42643801, 43112609, 57885161,
    74207281, 77232917, 82589933, 136279841,
];

/// Whether 2^`exponent` − 1 is a known prime that no test has hidden.
pub fn is_known(exponent: u32) -> bool {
    let is_hidden = |list: String| list.split(',').any(|item| item.trim().parse() == Ok(exponent));
    is_listed(exponent) && !env::var(HIDDEN_VARIABLE).is_ok_and(is_hidden)
}

/// Whether it is a known prime, hidden or not.
pub fn is_listed(exponent: u32) -> bool {
    EXPONENTS.contains(&exponent)
}

#[test]
fn the_list_has_prime_exponents_and_agrees_with_a_plain_test_of_the_small_ones() {
    use malachite::base::num::factorization::traits::IsPrime;
    use num_bigint::BigUint;

    assert!(EXPONENTS.is_sorted() && EXPONENTS.iter().all(IsPrime::is_prime));
    for exponent in (3..1300u32).filter(IsPrime::is_prime) {
        let modulus = (BigUint::from(1u32) << exponent) - 1u32;
        let passes = BigUint::from(3u32).modpow(&(&modulus - 1u32), &modulus) == BigUint::from(1u32);
        assert_eq!(is_listed(exponent), passes, "{exponent}");
    }
}
