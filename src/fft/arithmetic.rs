//! The two kinds of number that a transform can be made of.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arithmetic {
    /// Complex numbers of two doubles.
    Fp64,
    /// Complex numbers modulo 2^61 − 1 and modulo 2^31 − 1, side by side.
    Ntt,
}

impl Arithmetic {
    pub const ALL: [Self; 2] = [Self::Fp64, Self::Ntt];

    /// As `-engine` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp64 => "fp64",
            Self::Ntt => "ntt",
        }
    }

    /// For results, in PRPLL's spelling.
    pub fn fft_type(self) -> &'static str {
        match self {
            Self::Fp64 => "FP64",
            Self::Ntt => "M31+M61",
        }
    }

    /// Of a point of the transform, and of a root in a table.
    pub fn point_bytes(self) -> u32 {
        match self {
            Self::Fp64 => 16,
            Self::Ntt => 24,
        }
    }

    pub fn word_bytes(self) -> u32 {
        match self {
            Self::Fp64 => 4,
            Self::Ntt => 8,
        }
    }

    /// Both fields have roots of unity of these odd orders. Their others, from 11 up, cost more than a longer transform.
    pub fn has_length(self, words: u32) -> bool {
        self == Self::Fp64 || [1, 3, 7, 9].contains(&(words >> words.trailing_zeros()))
    }

    /// From what `takeWord` gathers in the kernels.
    pub fn roundoff(self, gathered: u32) -> f32 {
        match self {
            // Overflow shows as a huge error or as no number at all.
            Self::Fp64 => f64::from_bits(u64::from(gathered) << 31).min(0.5) as f32,
            Self::Ntt => (f64::from(gathered) / f64::from(i32::MAX)).min(0.5) as f32,
        }
    }
}
