//! The tables of doubles. They are computed in fixed point, so that each entry is rounded once.

use super::butterflies;
use super::fixed_point::{Fixed, cos_sin, power_of_two};
use super::shape::Shape;
use super::tables::{Constant, Tables, constant};
use super::twiddles::{Form, Root};
use super::weights::fraction;

pub struct DoubleTables {
    pub shape: Shape,
    pub exponent: u32,
}

impl Tables for DoubleTables {
    fn roots(&self, roots: &[Root]) -> Vec<u32> {
        let scale = InverseScale::new(self.shape.words());
        as_words(roots.iter().map(|root| {
            let (cos, sin) = cos_sin(root.power.into(), root.order.into());
            match root.form {
                Form::Plain | Form::ForMinusT => [cos.to_f64(), (-sin).to_f64()],
                Form::Scaled => [scale.times(cos), scale.times(-sin)],
                Form::NearOne => [cos.less_one(), (-sin).to_f64()],
            }
        }))
    }

    /// The table has a forward and an inverse weight for the first column of each of a row's first butterflies, and
    /// then for the two words of each row.
    fn weights(&self) -> Vec<u32> {
        let Self { shape, exponent } = self;
        let (n, gain_error) = (shape.words(), butterflies::gain_error(shape));
        let of_column = |column: u32| {
            let power = i64::from(fraction(*exponent, n, 2 * column * shape.height()));
            [
                power_of_two(power, n.into()).to_f64(),
                power_of_two(-2 * power - 1, 2 * u64::from(n)).stretched(-gain_error).to_f64(),
            ]
        };
        let of_rows = (0..2 * shape.height()).map(|word| near_one(fraction(*exponent, n, word), n));
        as_words((0..shape.rows.stride(0)).map(of_column).chain(of_rows))
    }

    fn butterfly_constants(&self, factors: [u32; 2]) -> Vec<Constant> {
        let (cos, sin) = cos_sin(1, 16);
        vec![
            constant("CONSTANT_TABLE", [[cos_sin(1, 8).0, cos, sin.over(cos)].map(Fixed::to_f64)]),
            constant("ROTATION_TABLE", [factors.map(butterflies::rotations)]),
        ]
    }

    fn weight_constants(&self) -> Vec<Constant> {
        let radix = self.shape.rows.radices()[0];
        let of_point = |point| near_one(fraction(self.exponent, radix, point), radix);
        vec![constant("POINT_WEIGHT_TABLE", (0..radix).map(of_point).collect::<Vec<_>>())]
    }

    fn reciprocal(&self, points: u32) -> Constant {
        constant("RECIPROCAL_TABLE", [f64::from(points).recip()])
    }
}

fn as_words(pairs: impl Iterator<Item = [f64; 2]>) -> Vec<u32> {
    pairs.flat_map(bytemuck::cast::<[f64; 2], [u32; 4]>).collect()
}

/// The numbers nearest to 1 that have the mantissas of 2^(±`fraction` / `n`), less 1.
fn near_one(fraction: u32, n: u32) -> [f64; 2] {
    let power = i64::from(fraction) - if 2 * fraction > n { n.into() } else { 0 };
    [power, -power].map(|power| power_of_two(power, n.into()).less_one())
}

/// The factor that undoes the growth of an unscaled transform. It also undoes the 2^(−1/2N) that keeps every inverse
/// weight below 1.
struct InverseScale {
    mantissa: Fixed,
    power_of_two: f64,
}

impl InverseScale {
    fn new(words: u32) -> Self {
        let points = u64::from(words / 2);
        let round = 1 << points.ilog2();
        Self { mantissa: power_of_two(1, 4 * points).part(round, points), power_of_two: 1.0 / round as f64 }
    }

    fn times(&self, value: Fixed) -> f64 {
        self.mantissa.times(value).to_f64() * self.power_of_two
    }
}
