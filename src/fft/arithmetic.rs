//! The kinds of number that a transform can be made of, each with the one description that planning and sizes go by.

use super::{capacity, field};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arithmetic {
    /// Complex numbers of two doubles.
    Fp64,
    /// Complex numbers modulo three primes.
    Ntt,
}

/// An arithmetic reads as its description, as in `arithmetic.lanes`.
pub struct Description {
    name: &'static str,
    /// For results. Scripts and servers know the engines by the names of PRPLL's two counterparts.
    pub fft_type: &'static str,
    /// What its shapes are spelt with.
    pub shape_prefix: &'static str,
    pub needs_fp64: bool,
    /// A point is held so many times over, in lanes that are transformed one by one and meet in the carry.
    pub lanes: u32,
    /// Of a point in one lane, and of a root in a table.
    pub element_bytes: u32,
    pub word_bytes: u32,
    /// Whether its error is an overflow, which sets in sharply, and not a round-off.
    pub is_exact: bool,
    pub longest_words: u32,
    /// Past this the kernels do not work at all. Round-off or overflow ends the range before.
    pub conceivable_bits: u32,
    /// The most bits to a word, from the length and whether an error could go unnoticed.
    pub most_bits: fn(u32, bool) -> f64,
    /// The error as a share, where 0.5 is fatal, from the length and what `takeWord` gathers in the kernels.
    pub roundoff: fn(u32, u32) -> f64,
    /// Whether the numbers of a length have a root of unity of an order.
    pub has_root: fn(u32, u32) -> bool,
    /// A length with one of these odd factors is slower than the next one up, so tasks pass it over.
    pub slow_factors: &'static [u32],
}

const FP64: Description = Description {
    name: "fp64",
    fft_type: "FP64",
    shape_prefix: "",
    needs_fp64: true,
    lanes: 1,
    element_bytes: 16,
    word_bytes: 4,
    is_exact: false,
    longest_words: 60 << 20,
    conceivable_bits: 24,
    most_bits: capacity::most_bits_of_doubles,
    roundoff: capacity::roundoff_of_doubles,
    has_root: |_, _| true,
    // Two radices with a factor of 5, or one of 9 and one of 15, leave many threads idle.
    slow_factors: &[25, 135],
};

const NTT: Description = Description {
    name: "ntt",
    fft_type: "M31+M61",
    shape_prefix: "ntt:",
    needs_fp64: false,
    lanes: 3,
    element_bytes: 8,
    word_bytes: 8,
    is_exact: true,
    longest_words: 30 << 20,
    conceivable_bits: 40,
    most_bits: capacity::most_bits_of_integers,
    roundoff: capacity::overflow_of_integers,
    has_root: |words, order| field::order_for(words).is_multiple_of(order),
    // The products in their butterflies cost more than the shorter length saves.
    slow_factors: &[7, 11, 13, 15, 21, 25, 45, 75, 135],
};

impl Arithmetic {
    pub const ALL: [Self; 2] = [Self::Fp64, Self::Ntt];

    /// As `-engine` takes it.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Of a point in all its lanes.
    pub fn point_bytes(self) -> u32 {
        self.lanes * self.element_bytes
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
