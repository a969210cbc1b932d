//! The fractions of the irrational base, from which the sizes of the words and their weights follow.

use bytemuck::{Pod, Zeroable};

/// The kernels' type `Digits`, from `kernels/lib/digits.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Digits {
    fraction_of_one_word: u64,
    small_bits: u32,
    half_threshold: u32,
}

impl Digits {
    pub fn new(exponent: u32, words: u32) -> Self {
        Self {
            fraction_of_one_word: ((u128::from(fraction(exponent, words, 1)) << 64) / u128::from(words)) as u64,
            small_bits: exponent / words,
            half_threshold: ((u64::from(exponent % words) << 31) / u64::from(words)) as u32,
        }
    }
}

/// The fraction of word j of n, which is ⌈jE/n⌉ − jE/n, in units of 1/n.
pub fn fraction(exponent: u32, n: u32, j: u32) -> u32 {
    (u64::from(j) * u64::from(n - exponent % n) % u64::from(n)) as u32
}

/// The growth of the fraction from one point of a row's first butterfly to the next, in units of 1/`radix`.
pub fn point_step(exponent: u32, radix: u32) -> u32 {
    fraction(exponent, radix, 1)
}
