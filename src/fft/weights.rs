//! The weights of the irrational-base transform and the sizes of its words, laid out as the kernels read them.

use bytemuck::{Pod, Zeroable};

use super::Shape;
use super::fixed_point::{Fixed, power_of_two};

/// Forward and inverse.
pub type Weight = [f64; 2];

/// `Digits` of `kernels/digits.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Digits {
    fraction_of_one_word: u64,
    small_bits: u32,
    big_below: u32,
    fraction_of_point: [u32; 16],
}

pub struct Weights {
    pub digits: Digits,
    /// Of the first column of each of a row's first butterflies, then of each row's two words.
    pub table: Vec<Weight>,
    /// From the first point of such a butterfly to the others.
    pub of_points: [Weight; 16],
}

impl Weights {
    pub fn new(exponent: u32, shape: &Shape) -> Self {
        let n = u64::from(shape.words());
        let extra_bits = u64::from(exponent) % n;
        // A word's fraction, times n.
        let fraction = |word: u32| u64::from(word) * (n - extra_bits) % n;
        let near_one = |word: u32| {
            let power = fraction(word) as i64 - if 2 * fraction(word) > n { n as i64 } else { 0 };
            [power, -power].map(|power| power_of_two(power, n).less_one())
        };
        let of_column = |column: u32| {
            let power = fraction(2 * column * shape.height()) as i64;
            [power_of_two(power, n).to_f64(), power_of_two(-2 * power - 1, 2 * n).to_f64()]
        };
        let columns = shape.rows.stride(0);
        let word_of_point = |i: usize| 2 * i as u32 * columns * shape.height();
        Self {
            digits: Digits {
                fraction_of_one_word: ((u128::from(fraction(1)) << 64) / u128::from(n)) as u64,
                small_bits: exponent / shape.words(),
                big_below: ((extra_bits << 32) / n) as u32,
                fraction_of_point: std::array::from_fn(|i| ((fraction(word_of_point(i)) << 32) / n) as u32),
            },
            table: (0..columns).map(of_column).chain((0..2 * shape.height()).map(near_one)).collect(),
            of_points: std::array::from_fn(|i| near_one(word_of_point(i))),
        }
    }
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
