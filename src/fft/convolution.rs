//! The short transform across the entries of a ring: its lengths, its roots, and how long a sum it can take.

use super::shape::{Line, Shape};
use super::size::Size;
use super::twiddles::{self, ColumnPairs, Form, Root};

/// The radices of a line. A thread holds 8 points of the filter and 8 of the window, so the first radix is at most 8,
/// and the last is 4 for each of U and V.
const FIRST_RADICES: [u32; 4] = [5, 6, 7, 8];
const LATER_RADICES: [&[u32]; 6] = [&[4], &[2, 4], &[4, 4], &[8, 4], &[4, 4, 4], &[8, 4, 4]];

/// The lines that go with a size, from 20 points up to 1024.
pub fn lines(size: Size) -> impl Iterator<Item = Line> {
    let all = LATER_RADICES.into_iter().flat_map(|later| FIRST_RADICES.map(|first| Line([&[first], later].concat())));
    all.filter(move |line| (size.arithmetic.has_root)(size.words, line.points()))
}

/// How many products a sum may have before it is as near to a wrong rounding as a square at the length's limit.
///
/// A bit less to a word leaves a quarter of the error, and the error of a sum grows with the root of its terms. A square
/// has the error of two products. The short transform adds to the error as a longer transform would.
pub fn most_terms(size: Size, exponent: u32, length: u32) -> u32 {
    let spare_bits = size.most_bits(false) - f64::from(exponent) / f64::from(size.words);
    let [own, across] = [size.words, length].map(|points| f64::from(points).log2());
    (2.0 * 16f64.powf(spare_bits) * own / (own + across)) as u32
}

/// The table that `convolve.cl` describes.
pub fn roots(shape: &Shape, line: &Line) -> Vec<Root> {
    let (columns, last) = (&shape.columns, shape.columns.last_stage());
    let parts = columns.parts_before(last);
    let of_place = |place: u32| {
        let power = columns.frequency(last, place % parts) + place / parts * parts;
        Root { power, order: columns.points(), form: Form::Plain }
    };
    let mut roots = twiddles::of_columns(line);
    roots.extend((0..columns.points()).map(of_place));
    roots.push(Root { power: 0, order: 1, form: Form::ForMinusT });
    let of_pair = |&power: &u32| Root { power, order: shape.points(), form: Form::NearOne };
    roots.extend(ColumnPairs::new(shape).frequencies.iter().map(of_pair));
    roots
}
