//! What an arithmetic supplies to the kernels, beside its files in `kernels/arith/`.

use std::fmt::Debug;

use super::twiddles::Root;

/// The tables of one shape and one exponent. Those that are text depend on little of the exponent, since a kernel has
/// to be compiled for each text.
pub trait Tables {
    /// The roots as the kernels read them, one lane after the other.
    fn roots(&self, roots: &[Root]) -> Vec<u32>;
    fn weights(&self) -> Vec<u32>;
    /// The constants of butterflies whose first radix has these two factors.
    fn butterfly_constants(&self, factors: [u32; 2]) -> Vec<Constant>;
    /// The constants that the kernels on rows need to go between words and points.
    fn weight_constants(&self) -> Vec<Constant>;
    /// The scale of a convolution of so many points.
    fn reciprocal(&self, points: u32) -> Constant;
}

/// The name of a macro, and an initialiser in C.
pub type Constant = (&'static str, String);

/// Rust prints nested arrays exactly, and but for the brackets as C reads them.
pub fn constant(name: &'static str, entries: impl Debug) -> Constant {
    (name, format!("{entries:?}").replace('[', "{").replace(']', "}"))
}
