//! How many bits a word can have in each arithmetic, and how near a step came to that. The docs give the reasoning.

use super::field;
use super::size::Size;

/// The standard deviations of a carry or a coefficient that must fit in its type, for one overflow in 10^21 words.
pub const DEVIATIONS: f64 = 9.6;

/// The most bits to a word of doubles fall in a line with the binary logarithm of the length. `tools/limits.py` fits
/// that line, and `docs/internals/engine.md` has the measurement and the margin.
const MOST_BITS_AT_ONE_WORD: f64 = 24.76;
const BITS_LOST_BY_DOUBLING: f64 = 0.2819;
/// The margin for work without a full check. It takes a quarter off the round-off.
const UNCHECKED_MARGIN_BITS: f64 = 0.2;
/// The largest round-off that is trusted, and the largest share of its modulus that an integer coefficient may reach.
/// An error that has passed 0.5 reads as its distance from the next integer, so values near 0.5 prove nothing.
pub const TRUSTED_ERROR: f64 = 0.48;

/// The standard deviation of a coefficient of a square is at most this times 4^(bits to a word). A coefficient is a sum
/// of N products of two weighted, balanced words, and has each product twice.
pub fn relative_deviation(words: u32) -> f64 {
    (2.0 * f64::from(words) * 5.06).sqrt() / 12.0
}

/// The bits to a word at which under one test in a thousand meets a round-off that is too high.
pub fn most_bits_of_doubles(size: Size, unchecked: bool) -> f64 {
    let margin = if unchecked { UNCHECKED_MARGIN_BITS } else { 0.0 };
    MOST_BITS_AT_ONE_WORD - BITS_LOST_BY_DOUBLING * f64::from(size.words).log2() - margin
}

/// The bits to a word at which a coefficient still fits its lanes. The margin is wide enough for unchecked work too.
/// The result is 0 for a size that has too few primes.
pub fn most_bits_of_integers(size: Size, _unchecked: bool) -> f64 {
    let Some(primes) = field::primes(size) else { return 0.0 };
    let room = TRUSTED_ERROR * primes.into_iter().map(f64::from).product::<f64>();
    (room / (DEVIATIONS * relative_deviation(size.words))).log2() / 2.0
}

/// The kernels gather the upper half of a double without its sign. Overflow shows as a huge error or as no number.
pub fn roundoff_of_doubles(_size: Size, gathered: u32) -> f64 {
    f64::from_bits(u64::from(gathered) << 31)
}

/// The kernels gather the coefficients' top digit, whose base is the last prime.
pub fn overflow_of_integers(size: Size, gathered: u32) -> f64 {
    field::primes(size).and_then(|mut primes| primes.pop()).map_or(0.5, |last| f64::from(gathered) / f64::from(last))
}
