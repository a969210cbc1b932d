//! How many bits a word can have in each arithmetic, and how near a step came to that. The docs give the reasoning.

use super::field;

/// Standard deviations of a carry or a coefficient that must fit in its type: one overflow in 10^21 words.
pub const DEVIATIONS: f64 = 9.6;

/// The most bits to a word fall in a line with the binary logarithm of the length. `tools/limits.py` fitted it to 214
/// shapes on an H100; it is 0.024 bits lower here, which covers the knobs that compute more twiddles.
const MOST_BITS_AT_ONE_WORD: f64 = 24.76;
const BITS_LOST_BY_DOUBLING: f64 = 0.2819;
/// Takes a quarter off the round-off.
const UNCHECKED_MARGIN_BITS: f64 = 0.2;
/// The share of its modulus that an integer transform's coefficients may reach, as `Roundoff` trusts no more.
const TRUSTED_SHARE: f64 = 0.48;

/// A word of a square is a sum of N products of two balanced words, each product twice. With the weights, its standard
/// deviation is at most this times 4^(bits per word).
pub fn relative_deviation(words: u32) -> f64 {
    (2.0 * f64::from(words) * 5.06).sqrt() / 12.0
}

/// At this size, under one test in a thousand meets a round-off that is too high.
pub fn most_bits_of_doubles(words: u32, unchecked: bool) -> f64 {
    let margin = if unchecked { UNCHECKED_MARGIN_BITS } else { 0.0 };
    MOST_BITS_AT_ONE_WORD - BITS_LOST_BY_DOUBLING * f64::from(words).log2() - margin
}

/// This bound leaves room for unchecked work too. It is 0 for a length that has too few primes.
pub fn most_bits_of_integers(words: u32, _unchecked: bool) -> f64 {
    let Some(primes) = field::primes(words) else { return 0.0 };
    let room = TRUSTED_SHARE * primes.map(f64::from).iter().product::<f64>();
    (room / (DEVIATIONS * relative_deviation(words))).log2() / 2.0
}

/// The kernels gather the upper half of a double without its sign. Overflow shows as a huge error or as no number.
pub fn roundoff_of_doubles(_words: u32, gathered: u32) -> f64 {
    f64::from_bits(u64::from(gathered) << 31)
}

/// The kernels gather the coefficients' top digit, whose base is the last prime.
pub fn overflow_of_integers(words: u32, gathered: u32) -> f64 {
    field::primes(words).map_or(0.5, |[.., last]| f64::from(gathered) / f64::from(last))
}
