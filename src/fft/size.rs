//! The size of a transform: its arithmetic, its lanes and its length. The size alone decides which exponents it can take.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};

use super::arithmetic::Arithmetic;
use super::capacity::{DEVIATIONS, relative_deviation};
use super::{field, lengths};

/// Extra lanes are offered only at lengths with these odd factors, whose butterflies are cheap.
const FACTORS_WITH_EXTRA_LANES: [u32; 2] = [1, 3];
/// Longer transforms with extra lanes need a third pass, and are no faster than three lanes.
const LONGEST_WITH_EXTRA_LANES: u32 = 12 << 20;

static ALL: LazyLock<Vec<Size>> = LazyLock::new(|| {
    let of_arithmetic = |arithmetic: Arithmetic| {
        let of_lanes = move |lanes| lengths::all().map(move |words| Size { arithmetic, lanes, words });
        arithmetic.lanes.clone().flat_map(of_lanes)
    };
    let suits_extra_lanes =
        |size: &Size| FACTORS_WITH_EXTRA_LANES.contains(&size.odd_factor()) && size.words <= LONGEST_WITH_EXTRA_LANES;
    let is_offered = |size: &Size| size.exists() && (!size.has_extra_lanes() || suits_extra_lanes(size));
    let mut all: Vec<_> = Arithmetic::ALL.into_iter().flat_map(of_arithmetic).filter(is_offered).collect();
    all.sort();
    all
});

/// Sizes are ordered by their arithmetic, and then by their expected cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Size {
    pub arithmetic: Arithmetic,
    /// How many times each point is held. The lanes are transformed one by one, and meet in the carry.
    pub lanes: u32,
    pub words: u32,
}

impl Size {
    /// The smallest exponent that any transform takes.
    pub const SMALLEST_EXPONENT: u32 = 7680;

    /// The size of this length that has the fewest lanes.
    #[cfg(test)]
    pub fn with_words(arithmetic: Arithmetic, words: u32) -> Self {
        Self { arithmetic, lanes: *arithmetic.lanes.start(), words }
    }

    /// The sizes on offer, from the cheapest.
    pub fn all(arithmetic: Arithmetic) -> impl Iterator<Item = Self> + Clone {
        ALL.iter().copied().filter(move |size| size.arithmetic == arithmetic)
    }

    /// The sizes that can take an exponent, from the cheapest.
    pub fn suiting(arithmetic: Arithmetic, exponent: u32, unchecked: bool) -> impl Iterator<Item = Self> + Clone {
        Self::all(arithmetic).filter(move |size| size.exponents(unchecked).contains(&exponent))
    }

    /// The sizes that reach further than every cheaper one, and so are the usual choice for some exponent.
    pub fn steps(arithmetic: Arithmetic) -> impl Iterator<Item = Self> {
        let mut reached = 0;
        Self::all(arithmetic).filter(move |size| {
            let before = reached;
            reached = reached.max(size.largest_exponent(false));
            reached > before
        })
    }

    /// Whether the kernels can be built for it. A long integer transform may find too few primes for its lanes.
    pub(super) fn exists(self) -> bool {
        self.arithmetic.lanes.contains(&self.lanes)
            && self.words <= self.arithmetic.longest_words
            && (!self.arithmetic.is_integer || field::primes(self).is_some())
    }

    fn has_extra_lanes(self) -> bool {
        self.lanes > *self.arithmetic.lanes.start()
    }

    pub(super) fn odd_factor(self) -> u32 {
        self.words >> self.words.trailing_zeros()
    }

    /// The expected time of a squaring. It is good only for comparing sizes of one arithmetic.
    pub fn cost(self) -> f64 {
        (self.arithmetic.cost)(self)
    }

    /// The bytes of a point in all its lanes.
    pub fn point_bytes(self) -> u32 {
        self.lanes * self.arithmetic.element_bytes
    }

    /// The bytes of the transform, which each pass reads and writes once.
    pub fn bytes(self) -> u32 {
        self.words / 2 * self.point_bytes()
    }

    /// The 32-bit limbs of a word: one for doubles, and for integers two, three or four.
    pub fn word_limbs(self) -> u32 {
        self.lanes.div_ceil(2)
    }

    /// The 32-bit limbs of a wide carry. With integers it holds whatever a coefficient that fits its lanes can leave.
    pub fn carry_limbs(self) -> u32 {
        self.lanes.max(2) / 2 + 1
    }

    pub fn carry_bytes(self) -> u32 {
        4 * self.carry_limbs()
    }

    /// The most bits to a word. Work that is `unchecked`, so that an error could go unnoticed, may get a wider margin.
    pub(super) fn most_bits(self, unchecked: bool) -> f64 {
        (self.arithmetic.most_bits)(self, unchecked)
    }

    /// The smallest exponent. With fewer bits to a word, a carry that stops in a border's second word would swell it
    /// from step to step. The kernels also count on a word to end within its top two limbs.
    pub fn smallest_exponent(self) -> u32 {
        let for_borders = f64::from(self.words).log2() / 2.0 + 2.5;
        let for_limbs = 32 * self.word_limbs().saturating_sub(2) + 1;
        (f64::from(self.words) * for_borders.max(for_limbs.into())).ceil() as u32
    }

    pub fn largest_exponent(self, unchecked: bool) -> u32 {
        (f64::from(self.words) * self.most_bits(unchecked)) as u32
    }

    pub fn exponents(self, unchecked: bool) -> RangeInclusive<u32> {
        self.smallest_exponent()..=self.largest_exponent(unchecked)
    }

    /// The exponents for which the kernels work at all. Round-off or overflow ends the useful range before.
    pub fn conceivable_exponents(self) -> Range<u32> {
        self.smallest_exponent()..self.words.saturating_mul((self.arithmetic.conceivable_bits)(self.lanes))
    }

    /// Whether it leaves an exponent more margin against round-off or overflow than `other` does.
    pub fn is_safer_than(self, other: Self) -> bool {
        self.largest_exponent(false) > other.largest_exponent(false)
    }

    /// Whether a plain square needs the kernel with wide carries. Only doubles have a narrow carry, of 32 bits.
    pub fn needs_wide_carry(self, exponent: u32) -> bool {
        let deviation = (f64::from(exponent) / f64::from(self.words)).exp2() * relative_deviation(self.words);
        !self.arithmetic.is_integer && DEVIATIONS * deviation >= f64::from(i32::MAX)
    }

    /// The text in front of a size or a shape: none for doubles, `ntt:` for three lanes, and `ntt6:` for six.
    pub(super) fn prefix(self) -> String {
        match self.arithmetic.name() {
            _ if !self.arithmetic.is_integer => String::new(),
            name if self.has_extra_lanes() => format!("{name}{}:", self.lanes),
            name => format!("{name}:"),
        }
    }
}

/// Reads what [`Size::prefix`] writes, in lower case. Returns the arithmetic, the lanes and the rest of the text.
pub(super) fn split_prefix(text: &str) -> Result<(Arithmetic, u32, &str)> {
    let Some((number, rest)) = text.strip_prefix(Arithmetic::Ntt.name()).and_then(|rest| rest.split_once(':')) else {
        return Ok((Arithmetic::Fp64, 1, text));
    };
    let range = &Arithmetic::Ntt.lanes;
    let lanes = if number.is_empty() { Some(*range.start()) } else { number.parse().ok() };
    let lanes = lanes.filter(|lanes| range.contains(lanes));
    let lanes =
        lanes.with_context(|| format!("an integer transform has {} to {} lanes", range.start(), range.end()))?;
    Ok((Arithmetic::Ntt, lanes, rest))
}

impl Ord for Size {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_cost = self.arithmetic.cmp(&other.arithmetic).then(self.cost().total_cmp(&other.cost()));
        by_cost.then((self.lanes, self.words).cmp(&(other.lanes, other.words)))
    }
}

impl PartialOrd for Size {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A size is written as in `7.50M`, `ntt:4.00M` or `ntt6:2.00M`.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&(self.prefix() + &lengths::name(self.words)))
    }
}

impl FromStr for Size {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_lowercase();
        let (arithmetic, lanes, length) = split_prefix(&text)?;
        let size = Self { arithmetic, lanes, words: lengths::parse(length)? };
        ensure!(size.exists(), "there is no transform {size}; -info lists those that there are");
        Ok(size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_reads_back() {
        assert!(ALL.iter().all(|size| size.to_string().parse::<Size>().unwrap() == *size));
        assert_eq!("NTT3:4m".parse::<Size>().unwrap(), Size::with_words(Arithmetic::Ntt, 4 << 20));
        for text in ["ntt:", "ntt2:4M", "ntt99:4M", "nttx:4M", "ntt:14M", "ntt:32M", "fp64:4M"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_steps_leave_no_exponent_out_and_none_is_steep() {
        for arithmetic in Arithmetic::ALL {
            let steps: Vec<_> = Size::steps(arithmetic).collect();
            assert_eq!(steps[0].smallest_exponent(), Size::SMALLEST_EXPONENT);
            assert!(steps[steps.len() - 1].largest_exponent(true) > 1_000_000_000);
            for (&lower, &upper) in steps.iter().zip(&steps[1..]) {
                assert_eq!(Size::suiting(arithmetic, lower.largest_exponent(false) + 1, false).next(), Some(upper));
                assert!(upper.is_safer_than(lower) && upper.cost() < 1.5 * lower.cost(), "{lower} {upper}");
            }
        }
    }
}
