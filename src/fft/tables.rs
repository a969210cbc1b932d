//! What an arithmetic supplies to the kernels, beside its files in `kernels/arith/`.

use std::fmt::Debug;

use super::twiddles::Root;

/// The tables of one shape and one exponent. The constants go into the kernels' text, so they depend on as little of
/// the exponent as possible: each different text has to be compiled.
pub trait Tables {
    /// The roots as the kernels read them, one lane after the other.
    fn roots(&self, roots: &[Root]) -> Vec<u32>;
    fn weights(&self) -> Vec<u32>;
    /// The constants of butterflies whose first radix has these two factors.
    fn butterfly_constants(&self, factors: [u32; 2]) -> Vec<Constant>;
    /// The constants that the kernels on rows need to go between words and points.
    fn weight_constants(&self) -> Vec<Constant>;
    /// The constant 1/`points`, which scales a convolution.
    fn reciprocal(&self, points: u32) -> Constant;
}

/// The name of a macro, and an initialiser in C.
pub type Constant = (&'static str, String);

/// Writes nested arrays as an initialiser. Rust prints them exactly, and as C reads them but for the brackets.
pub fn constant(name: &'static str, entries: impl Debug) -> Constant {
    (name, format!("{entries:?}").replace('[', "{").replace(']', "}"))
}
