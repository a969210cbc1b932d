//! The constants of the butterflies of doubles, and the error that their rounding leaves in a whole transform.

use super::fixed_point::{Fixed, cos_sin};
use super::shape::Shape;

/// Splits a radix into two coprime factors, the second of them odd.
pub fn factors(radix: u32) -> [u32; 2] {
    let first = if radix == 15 { 3 } else { 1 << radix.trailing_zeros() };
    [first, radix / first]
}

/// The pairs of an output k and an input j that need constants in an odd butterfly. Both count from 1.
pub fn pairs(radix: u32) -> impl Iterator<Item = (u64, u64)> {
    let count = if radix % 2 == 1 { u64::from(radix / 2) } else { 0 };
    (1..=count).flat_map(move |k| (1..=count).map(move |j| (k, j)))
}

/// The constants for output k and input j: the cosine of jk/`radix` turns, and the ratio of its sine to the sine at j =
/// 1. At j = 1 the second is that sine itself.
fn rotation(radix: u32, k: u64, j: u64) -> [Fixed; 2] {
    let (cos, sin) = cos_sin(k * j, radix.into());
    [cos, if j == 1 { sin } else { sin.over(cos_sin(k, radix.into()).1) }]
}

/// The table of `dftOdd` for one factor.
pub fn rotations(radix: u32) -> [[[f64; 2]; 6]; 6] {
    let mut table = [[[0.0; 2]; 6]; 6];
    for (k, j) in pairs(radix) {
        table[k as usize - 1][j as usize - 1] = rotation(radix, k, j).map(Fixed::to_f64);
    }
    table
}

/// The mean relative error in the size of a product. The same few rounded constants act in every butterfly, so their
/// errors add up where others cancel. Taking the sum out again saves up to an eighth of the round-off.
pub fn gain_error(shape: &Shape) -> f64 {
    const TRANSFORMS_IN_A_PRODUCT: f64 = 3.0;
    let radices = [shape.rows.radices(), shape.columns.radices(), &[shape.middle]].concat();
    TRANSFORMS_IN_A_PRODUCT * radices.into_iter().flat_map(factors).map(gain_error_of).sum::<f64>()
}

/// The mean, over all inputs and outputs of one butterfly, of the error in the size of the factor between them.
fn gain_error_of(radix: u32) -> f64 {
    let relative = |value: Fixed| value.rounding_error() / value.to_f64();
    let (sqrt_half, (cos, sin)) = (relative(cos_sin(1, 8).0), cos_sin(1, 16));
    let of_odd = |(k, j)| {
        let ([cos, ratio], [_, first_sin]) = (rotation(radix, k, j), rotation(radix, k, 1));
        let sin = cos_sin(k * j, radix.into()).1.to_f64();
        let of_ratio = if j == 1 { 0.0 } else { first_sin.to_f64() * ratio.rounding_error() };
        cos.to_f64() * cos.rounding_error() + sin * (sin * relative(first_sin) + of_ratio)
    };
    match radix {
        8 => sqrt_half / 4.0,
        16 => (sqrt_half + relative(cos) + sin.to_f64().powi(2) * relative(sin.over(cos))) / 4.0,
        _ => 4.0 * pairs(radix).map(of_odd).sum::<f64>() / f64::from(radix * radix),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_odd_radix_has_the_right_constants() {
        for radix in (3..=13).step_by(2) {
            for (k, j) in pairs(radix) {
                let row = rotations(radix)[k as usize - 1];
                let [cos, ratio] = row[j as usize - 1];
                let sin = if j == 1 { ratio } else { ratio * row[0][1] };
                let angle = std::f64::consts::TAU * (k * j) as f64 / f64::from(radix);
                assert!((cos - angle.cos()).abs() + (sin - angle.sin()).abs() < 1e-14, "{k} {j} of {radix}");
            }
            assert!(gain_error_of(radix).abs() < f64::EPSILON / 2.0);
        }
    }
}
