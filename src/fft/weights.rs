//! The weights of the irrational-base transform and the sizes of its words, laid out as the kernels read them.

use bytemuck::{Pod, Zeroable};

use super::fixed_point::{Fixed, power_of_two};
use super::{Arithmetic, Shape};

/// Forward and inverse.
pub type Weight = [f64; 2];

/// `Digits` of `kernels/digits.cl`.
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

/// ⌈jE/n⌉ − jE/n, times n.
fn fraction(exponent: u32, n: u32, j: u32) -> u32 {
    (u64::from(j) * u64::from(n - exponent % n) % u64::from(n)) as u32
}

/// The numbers nearest to 1 that have the mantissas of 2^(±`fraction` / `n`), less 1.
fn near_one(fraction: u32, n: u32) -> Weight {
    let power = i64::from(fraction) - if 2 * fraction > n { n.into() } else { 0 };
    [power, -power].map(|power| power_of_two(power, n.into()).less_one())
}

/// Of the first column of each of a row's first butterflies, then of each row's two words.
pub fn table(exponent: u32, shape: &Shape) -> Vec<Weight> {
    if shape.arithmetic == Arithmetic::Ntt {
        // Its kernels compute their weights, but a buffer cannot be empty.
        return vec![Weight::default()];
    }
    let (n, gain_error) = (shape.words(), super::butterflies::gain_error(shape));
    let of_column = |column: u32| {
        let power = i64::from(fraction(exponent, n, 2 * column * shape.height()));
        [
            power_of_two(power, n.into()).to_f64(),
            power_of_two(-2 * power - 1, 2 * u64::from(n)).stretched(-gain_error).to_f64(),
        ]
    };
    let of_rows = (0..2 * shape.height()).map(|word| near_one(fraction(exponent, n, word), n));
    (0..shape.rows.stride(0)).map(of_column).chain(of_rows).collect()
}

/// From one point of a row's first butterfly to the next, the fraction grows by this over the radix.
pub fn point_step(exponent: u32, radix: u32) -> u32 {
    fraction(exponent, radix, 1)
}

/// From the first point of that butterfly to each.
pub fn of_points(exponent: u32, radix: u32) -> Vec<Weight> {
    (0..radix).map(|point| near_one(fraction(exponent, radix, point), radix)).collect()
}

/// Undoes the growth of an unscaled transform, and the factor 2^(−1/2N) that keeps every inverse weight below 1.
pub struct InverseScale {
    mantissa: Fixed,
    power_of_two: f64,
}

impl InverseScale {
    pub fn new(words: u32) -> Self {
        let points = u64::from(words / 2);
        let round = 1 << points.ilog2();
        Self { mantissa: power_of_two(1, 4 * points).part(round, points), power_of_two: 1.0 / round as f64 }
    }

    pub fn times(&self, value: Fixed) -> f64 {
        self.mantissa.times(value).to_f64() * self.power_of_two
    }
}
