//! The tables of the integer transform, as `kernels/arith/ntt.cl` and `ntt_weights.cl` declare them.

use malachite::Integer;
use malachite::base::num::arithmetic::traits::ModPowerOf2Inverse;
use malachite::base::num::conversion::traits::WrappingFrom;

use super::butterflies;
use super::field::{self, Field};
use super::shape::Shape;
use super::tables::{Constant, Tables, constant};
use super::twiddles::{Form, Root};
use super::weights::fraction;

/// The number that Montgomery's reduction divides by.
const MONTGOMERY: u64 = 1 << 32;

pub struct IntegerTables {
    shape: Shape,
    exponent: u32,
    fields: Vec<Field>,
}

impl IntegerTables {
    pub fn new(shape: &Shape, exponent: u32) -> Self {
        let primes = field::primes(shape.size()).expect("a shape has primes for its lanes");
        Self {
            shape: shape.clone(),
            exponent,
            fields: primes.into_iter().map(|prime| Field::new(prime, shape.words())).collect(),
        }
    }

    fn each_lane<T>(&self, entry: impl Fn(&Field) -> T) -> Vec<T> {
        self.fields.iter().map(entry).collect()
    }

    /// The product of the primes of some lanes, modulo the prime of the lane after them.
    fn primes_before(&self, lanes: std::ops::Range<usize>) -> u64 {
        let field = &self.fields[lanes.end];
        self.fields[lanes].iter().fold(1, |product, other| field.times(product, other.prime))
    }

    /// The product of the primes before a lane, in signed limbs from the lowest.
    fn place_value(&self, lane: usize) -> Vec<i32> {
        let mut rest: Integer = self.fields[..lane].iter().map(|field| Integer::from(field.prime)).product();
        let next_limb = |_| {
            let limb = i32::wrapping_from(&rest);
            rest = (&rest - Integer::from(limb)) >> 32u32;
            limb
        };
        (1..self.fields.len()).map(next_limb).collect()
    }

    /// One word's entry of the kernels' type `Weight`. Each lane's two weights are multiplied by its `forward` and its
    /// `inverse` factor.
    fn weight(&self, word: u32, forward: &[u64], inverse: &[u64]) -> Vec<u32> {
        let n = fraction(self.exponent, self.shape.words(), word);
        // Each `Factor` ends with the fraction, and is padded to a multiple of 16 bytes.
        let length = (self.fields.len() + 1).next_multiple_of(4);
        let mut entry = vec![((u64::from(n) << 32) / u64::from(self.shape.words())) as u32; 2 * length];
        for (lane, field) in self.fields.iter().enumerate() {
            entry[lane] = as_root(field, field.times(forward[lane], field.weight(n))) as u32;
            entry[length + lane] = as_root(field, field.over(inverse[lane], field.weight(n))) as u32;
        }
        entry
    }
}

/// 2^(32 `count`) in a field.
fn limbs_up(field: &Field, count: u32) -> u64 {
    (0..count).fold(1, |product, _| field.times(product, MONTGOMERY))
}

/// Puts a value into the form that a factor of a Montgomery product has.
fn as_root(field: &Field, value: u64) -> i32 {
    field.balanced(field.times(value, MONTGOMERY))
}

/// Puts a value into the form of the kernels' type `Scalar`, which has its quotient for Shoup's product beside it.
fn as_scalar(field: &Field, value: u64) -> [i32; 2] {
    let (value, prime) = (field.balanced(value), field.prime as i64);
    [value, ((i64::from(value) << 32) + prime / 2).div_euclid(prime) as i32]
}

fn cos_sin(field: &Field, power: u32, order: u32) -> (u64, u64) {
    let [cos, minus_sin] = field.root(power, order);
    (cos, field.minus(minus_sin))
}

/// The table of `dftOdd` for one factor. `butterflies::rotations` makes it for doubles.
fn rotations(field: &Field, radix: u32) -> [[[[i32; 2]; 2]; 6]; 6] {
    let mut table = [[[[0; 2]; 2]; 6]; 6];
    for (k, j) in butterflies::pairs(radix) {
        let (cos, sin) = cos_sin(field, (k * j) as u32, radix);
        let ratio = if j == 1 { sin } else { field.over(sin, cos_sin(field, k as u32, radix).1) };
        table[k as usize - 1][j as usize - 1] = [cos, ratio].map(|value| as_scalar(field, value));
    }
    table
}

impl Tables for IntegerTables {
    fn roots(&self, roots: &[Root]) -> Vec<u32> {
        let of_lane = |field: &Field| {
            // The kernels give an odd word the even word's weight, which leaves out this factor. A square has it twice.
            let left_out = field.over(field.weight(fraction(self.exponent, self.shape.words(), 1)), 2);
            let minus_quarter = field.minus(field.over(field.times(left_out, left_out), 4));
            let value = |root: &Root| match root.form {
                Form::Plain | Form::Scaled | Form::NearOne => field.root(root.power, root.order),
                Form::ForMinusT => [minus_quarter, 0],
            };
            roots.iter().flat_map(value).map(|part| as_root(field, part) as u32).collect::<Vec<_>>()
        };
        self.each_lane(of_lane).concat()
    }

    /// The table has the first column of each of a row's first butterflies, then each row. The columns' entries hold
    /// all the constant factors.
    fn weights(&self) -> Vec<u32> {
        let shape = &self.shape;
        // `reduceWord` divides a word of more than three lanes by all its limbs but one.
        let limbs_lost = if shape.lanes == 3 { 0 } else { shape.size().word_limbs() - 1 };
        // The kernels double a weight where its fractions do not wrap, in place of halving it where they do, so both
        // factors include a half. The inverse one also undoes the Montgomery factor of a product and the length of the
        // transform, and divides by the earlier primes for Garner's method.
        let forward = self.each_lane(|field| field.over(limbs_up(field, limbs_lost), 2));
        let inverse_of = |(lane, field): (usize, &Field)| {
            field.over(MONTGOMERY, field.times(shape.words().into(), self.primes_before(0..lane)))
        };
        let (inverse, ones) =
            (self.fields.iter().enumerate().map(inverse_of).collect::<Vec<_>>(), self.each_lane(|_| 1));
        let of_columns =
            (0..shape.rows.stride(0)).map(|column| self.weight(2 * column * shape.height(), &forward, &inverse));
        of_columns.chain((0..shape.height()).map(|row| self.weight(2 * row, &ones, &ones))).flatten().collect()
    }

    fn butterfly_constants(&self, factors: [u32; 2]) -> Vec<Constant> {
        let of_field = |field: &Field| {
            let minus_inverse = field.prime.mod_power_of_2_inverse(32).expect("a prime is odd").wrapping_neg() as i32;
            let reciprocal = ((1 << 40) + field.prime / 2) / field.prime;
            [
                field.prime as i32,
                -(field.prime as i32),
                minus_inverse,
                reciprocal as i32,
                as_root(field, field.minus(field.over(1, 4))),
            ]
        };
        let of_turns = |field: &Field| {
            let (cos, sin) = cos_sin(field, 1, 16);
            [cos_sin(field, 1, 8).0, cos, field.over(sin, cos)].map(|value| as_scalar(field, value))
        };
        vec![
            constant("FIELD_TABLE", self.each_lane(of_field)),
            constant("CONSTANT_TABLE", self.each_lane(of_turns)),
            constant("ROTATION_TABLE", self.each_lane(|field| factors.map(|radix| rotations(field, radix)))),
        ]
    }

    fn weight_constants(&self) -> Vec<Constant> {
        let radix = self.shape.rows.radices()[0];
        let of_point = |point| {
            self.each_lane(|field| {
                let weight = field.weight(fraction(self.exponent, radix, point) * (self.shape.words() / radix));
                [field.over(weight, 2), field.over(1, weight)].map(|value| as_scalar(field, value))
            })
        };
        let lanes = self.fields.len();
        let garner = |lane: usize| {
            let field = &self.fields[lane];
            let factor = |before| as_root(field, field.minus(field.over(1, self.primes_before(before..lane))));
            (0..lanes - 1).map(|before| if before < lane { factor(before) } else { 0 }).collect::<Vec<_>>()
        };
        let low_limbs = self.shape.size().word_limbs() - 2;
        let low_limb_values =
            |field: &Field| [0, 1].map(|k| field.over(limbs_up(field, k), limbs_up(field, low_limbs)));
        vec![
            constant("POINT_WEIGHT_TABLE", (0..radix).map(of_point).collect::<Vec<_>>()),
            constant("GARNER_TABLE", (0..lanes).map(garner).collect::<Vec<_>>()),
            constant("PLACE_VALUE_TABLE", (0..lanes).map(|lane| self.place_value(lane)).collect::<Vec<_>>()),
            constant("LOW_LIMB_TABLE", self.each_lane(low_limb_values)),
        ]
    }

    fn reciprocal(&self, points: u32) -> Constant {
        constant("RECIPROCAL_TABLE", self.each_lane(|field| as_scalar(field, field.over(1, points.into()))))
    }
}
