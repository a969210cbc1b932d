//! How a transform's length is factored into rows, columns and the stages of each.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use super::arithmetic::Arithmetic;
use super::size::{Size, split_prefix};

const MAX_RADIX: u32 = 16;
const MAX_STAGES: usize = 4;
/// The largest last radix of a column, where a thread holds a butterfly of U and one of V at once.
const MAX_LAST_COLUMN_RADIX: u32 = 8;

/// The radices of a line's stages: any from 2 to 16 first, then one to three powers of two.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line(pub(super) Vec<u32>);

impl Line {
    pub fn radices(&self) -> &[u32] {
        &self.0
    }

    pub fn last_stage(&self) -> usize {
        self.0.len() - 1
    }

    pub fn last_radix(&self) -> u32 {
        self.0[self.last_stage()]
    }

    pub fn points(&self) -> u32 {
        self.0.iter().product()
    }

    /// How many polynomials the line has been split into before `stage`.
    pub fn parts_before(&self, stage: usize) -> u32 {
        self.0[..stage].iter().product()
    }

    /// The distance between the inputs of a butterfly.
    pub fn stride(&self, stage: usize) -> u32 {
        self.0[stage + 1..].iter().product()
    }

    /// The frequency of the `part`-th polynomial before `stage`: its digits in reverse.
    pub fn frequency(&self, stage: usize, part: u32) -> u32 {
        let reverse = |(rest, frequency), radix: &u32| (rest / radix, frequency * radix + rest % radix);
        self.0[..stage].iter().rev().fold((part, 0), reverse).1
    }

    /// The lines of a length in which at most one later radix is below 8. Any other line has more stages than it needs.
    fn all(points: u32) -> Vec<Self> {
        let mut lines = Vec::new();
        let mut unfinished: Vec<Vec<u32>> = (2..=MAX_RADIX).map(|first| vec![first]).collect();
        while let Some(radices) = unfinished.pop() {
            let so_far: u32 = radices.iter().product();
            if so_far == points && radices.len() > 1 {
                lines.push(Self(radices));
            } else if points.is_multiple_of(so_far) && radices.len() < MAX_STAGES {
                let has_small = radices[1..].iter().any(|&radix| radix < 8);
                let next = [2, 4, 8, 16].into_iter().filter(|&radix| radix >= 8 || !has_small);
                unfinished.extend(next.map(|radix| [radices.as_slice(), &[radix]].concat()));
            }
        }
        lines
    }
}

/// A transform of `rows` × `middle` × `columns` complex points, two words to each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub arithmetic: Arithmetic,
    pub lanes: u32,
    pub rows: Line,
    /// The radix of a third pass that cuts the columns into bands, or 1 for none.
    pub middle: u32,
    pub columns: Line,
}

impl Shape {
    pub fn width(&self) -> u32 {
        self.rows.points()
    }

    pub fn height(&self) -> u32 {
        self.middle * self.columns.points()
    }

    pub fn points(&self) -> u32 {
        self.width() * self.height()
    }

    pub fn words(&self) -> u32 {
        2 * self.points()
    }

    pub fn size(&self) -> Size {
        Size { arithmetic: self.arithmetic, lanes: self.lanes, words: self.words() }
    }

    /// Gives the shape an arithmetic. If that is a new one, the shape gets its fewest lanes.
    pub fn with_arithmetic(self, arithmetic: Arithmetic) -> Result<Self> {
        let lanes = if arithmetic == self.arithmetic { self.lanes } else { *arithmetic.lanes.start() };
        let shape = Self { arithmetic, lanes, ..self };
        shape.check().map(|()| shape)
    }

    /// The number of pairs of opposite frequencies. Two frequencies are their own opposites.
    pub fn column_pairs(&self) -> u32 {
        self.width() * self.middle / 2 + 1
    }

    fn check(&self) -> Result<()> {
        for Line(radices) in [&self.rows, &self.columns] {
            ensure!((2..=MAX_STAGES).contains(&radices.len()), "a line has 2 to {MAX_STAGES} stages");
            ensure!(radices.iter().all(|radix| (2..=MAX_RADIX).contains(radix)), "a radix is from 2 to {MAX_RADIX}");
            ensure!(radices[1..].iter().all(|radix| radix.is_power_of_two()), "only a first radix has odd factors");
        }
        ensure!((1..=MAX_RADIX).contains(&self.middle), "the middle radix is from 1 to {MAX_RADIX}");
        ensure!(self.columns.last_radix() <= MAX_LAST_COLUMN_RADIX, "the columns' last radix is 2, 4 or 8");
        ensure!(
            self.rows.parts_before(self.rows.last_stage()).is_multiple_of(4),
            "the rows' radices before the last make a multiple of 4"
        );
        let points = u64::from(self.width()) * u64::from(self.height());
        ensure!(2 * points <= u64::from(self.arithmetic.longest_words), "it is longer than the longest transform");
        ensure!(self.size().exists(), "its length has too few primes for {} lanes", self.lanes);
        Ok(())
    }

    /// The shapes of a size, with or without a third pass.
    pub fn all(Size { arithmetic, lanes, words }: Size, third_pass: bool) -> Vec<Self> {
        let points = words / 2;
        let widths = (1..=MAX_RADIX).step_by(2).flat_map(|odd| (0..=14).map(move |power| odd << power));
        let (mut shapes, middles) = (Vec::new(), if third_pass { 2..=MAX_RADIX } else { 1..=1 });
        for width in widths.filter(|&width| points.is_multiple_of(width)) {
            let all_rows = Line::all(width);
            for middle in middles.clone().filter(|&middle| (points / width).is_multiple_of(middle)) {
                for columns in Line::all(points / width / middle) {
                    shapes.extend(all_rows.iter().map(|rows| Self {
                        arithmetic,
                        lanes,
                        rows: rows.clone(),
                        middle,
                        columns: columns.clone(),
                    }));
                }
            }
        }
        shapes.retain(|shape| shape.check().is_ok());
        shapes
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(u32::to_string).collect::<Vec<_>>().join("."))
    }
}

/// A shape is written `16.16.8x15.16.8`, or with a third pass `16.16.8x4x15.16.8`, after the prefix of its [`Size`].
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let middle = if self.middle > 1 { format!("{}x", self.middle) } else { String::new() };
        let prefix = self.size().prefix();
        f.pad(&format!("{prefix}{}x{middle}{}", self.rows, self.columns))
    }
}

impl FromStr for Shape {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let radix = |text: &str| text.parse::<u32>().with_context(|| format!("\"{text}\" is not a radix"));
        let line = |text: &str| text.split('.').map(radix).collect::<Result<_>>().map(Line);
        let text = text.to_lowercase();
        let (arithmetic, lanes, text) = split_prefix(&text)?;
        let shape = match text.split('x').collect::<Vec<_>>()[..] {
            [rows, columns] => Self { arithmetic, lanes, rows: line(rows)?, middle: 1, columns: line(columns)? },
            [rows, middle, columns] => {
                Self { arithmetic, lanes, rows: line(rows)?, middle: radix(middle)?, columns: line(columns)? }
            }
            _ => bail!("a shape looks like 16.16.8x15.16.8"),
        };
        shape.check()?;
        Ok(shape)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_of_a_length_has_that_length_and_reads_back() {
        use Arithmetic::*;
        for (arithmetic, words) in [(Fp64, 1024), (Fp64, 1792), (Fp64, 15 << 19), (Ntt, 1024), (Ntt, 7 << 19)] {
            let size = Size::with_words(arithmetic, words);
            let shapes = [Shape::all(size, false), Shape::all(size, true)].concat();
            assert!(!shapes.is_empty());
            for shape in shapes {
                assert_eq!(shape.words(), words);
                assert_eq!(shape.to_string().parse::<Shape>().unwrap(), shape);
            }
        }
    }

    #[test]
    fn impossible_shapes_are_refused() {
        for text in ["", "16.16", "16x16.8", "16.16x16.16", "16.3x8.8", "17.8x8.8", "8.8x0x8.8", "3.8x8.8", "8.8x8.-8"]
        {
            assert!(text.parse::<Shape>().is_err(), "{text}");
        }
        assert!("16.16.16.16x16x16.16.16.8".parse::<Shape>().is_err());
        assert!("ntt:8.8.8.8x7.8.8.4".parse::<Shape>().unwrap_err().to_string().contains("too few primes"));
    }
}
