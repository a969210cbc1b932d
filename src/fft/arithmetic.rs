//! The kinds of number that a transform can be made of, each with the one description that planning and sizes go by.

use std::ops::RangeInclusive;

use super::size::Size;
use super::{capacity, cost, field};

/// The `fft-type` that stored results and records of primes may have for the integer transform.
const STORED_INTEGER_TYPE: &str = "M31+M61";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arithmetic {
    /// Complex numbers of two doubles.
    Fp64,
    /// Complex numbers modulo several primes, one in each lane.
    Ntt,
}

/// An [`Arithmetic`] dereferences to its description, as in `arithmetic.element_bytes`.
pub struct Description {
    name: &'static str,
    /// Its name in results.
    pub fft_type: &'static str,
    /// Whether it needs no doubles. Its error is then an overflow, which sets in sharply, and not a round-off.
    pub is_integer: bool,
    /// The numbers of lanes that a transform can have.
    pub lanes: RangeInclusive<u32>,
    /// The bytes of a point in one lane, and of a root in a table.
    pub element_bytes: u32,
    pub(super) longest_words: u32,
    /// The bits to a word, for a number of lanes, past which the kernels do not work at all.
    pub(super) conceivable_bits: fn(u32) -> u32,
    /// The most bits to a word, given whether an error could go unnoticed.
    pub(super) most_bits: fn(Size, bool) -> f64,
    pub(super) cost: fn(Size) -> f64,
    /// Turns what `takeWord` gathers in the kernels into an error, where 0.5 is fatal.
    pub roundoff: fn(Size, u32) -> f64,
    /// Whether the numbers of a length have a root of unity of an order.
    pub(super) has_root: fn(u32, u32) -> bool,
}

const FP64: Description = Description {
    name: "fp64",
    fft_type: "FP64",
    is_integer: false,
    lanes: 1..=1,
    element_bytes: 16,
    longest_words: 60 << 20,
    conceivable_bits: |_| 24,
    most_bits: capacity::most_bits_of_doubles,
    cost: cost::of_doubles,
    roundoff: capacity::roundoff_of_doubles,
    has_root: |_, _| true,
};

const NTT: Description = Description {
    name: "ntt",
    fft_type: "NTT",
    is_integer: true,
    lanes: 3..=7,
    element_bytes: 8,
    longest_words: 30 << 20,
    conceivable_bits: |lanes| 15 * lanes - 4,
    most_bits: capacity::most_bits_of_integers,
    cost: cost::of_integers,
    roundoff: capacity::overflow_of_integers,
    has_root: |words, order| field::order_for(words).is_multiple_of(order),
};

impl Arithmetic {
    pub const ALL: [Self; 2] = [Self::Fp64, Self::Ntt];

    /// The name that `-engine` takes.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The arithmetic that a result names.
    pub fn of_fft_type(text: &str) -> Option<Self> {
        let current = Self::ALL.into_iter().find(|arithmetic| arithmetic.fft_type == text);
        current.or((text == STORED_INTEGER_TYPE).then_some(Self::Ntt))
    }
}

impl std::ops::Deref for Arithmetic {
    type Target = Description;

    fn deref(&self) -> &Description {
        match self {
            Self::Fp64 => &FP64,
            Self::Ntt => &NTT,
        }
    }
}

#[test]
fn results_of_every_version_name_their_arithmetic() {
    let named = ["FP64", "NTT", "M31+M61", "FP32"].map(Arithmetic::of_fft_type);
    assert_eq!(named, [Some(Arithmetic::Fp64), Some(Arithmetic::Ntt), Some(Arithmetic::Ntt), None]);
}
