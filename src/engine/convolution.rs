//! Convolutions of sequences of numbers, which multiply polynomials whose coefficients are those numbers.

use std::ops::Range;

use anyhow::Result;

use super::{Held, Prepared, Reg, kind};
use crate::fft::Size;

/// A circular buffer of prepared numbers. Entry numbers grow without end, and entry n lies at n modulo the count.
pub type Ring = Held<kind::Ring>;

/// The part of an engine that works on rings. Every call but `convolutions` needs an engine that was built to convolve.
pub trait Convolver {
    /// The convolutions that this engine can do, or else those that other engines on its device could.
    fn convolutions(&self) -> Vec<Convolution>;
    /// Makes a ring of `count` zeros.
    fn ring(&mut self, count: u32) -> Result<Ring>;
    /// For each of the entries in turn, stores x in it and then multiplies x.
    fn spread(&mut self, x: &mut Reg, by: Multiplier, ring: &mut Ring, entries: Range<u64>) -> Result<()>;
    /// Sets entry j to Σ filter\[i\] · ring\[j + n − i\], where the filter's entries are 0 to n. It does so for all of
    /// `window` but the last n entries, which stay as they are. The sums are good for `take` alone.
    fn convolve(&mut self, ring: &mut Ring, filter: &Ring, window: Range<u64>) -> Result<()>;
    /// Returns one of the sums of `convolve` as a multiplier.
    fn take(&mut self, ring: &Ring, entry: u64) -> Result<Prepared>;
}

#[derive(Clone, Copy)]
pub enum Multiplier<'a> {
    Fixed(&'a Prepared),
    /// The ring's entry after the one that has just been stored.
    NextEntry,
}

/// The limits and costs of one way to convolve. Costs count in squarings of the engine that offers it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convolution {
    /// The most entries of a window.
    pub length: u32,
    /// The most entries of a filter. A sum of more products could be rounded wrongly.
    pub most_terms: u32,
    /// The most entries of a ring, which is one buffer.
    pub most_entries: u32,
    /// The bytes of an entry, which are those of a prepared number.
    pub entry_bytes: u64,
    /// The cost of one call of `convolve`.
    pub cost: f64,
    /// The engine that has to be made for this convolution, if the present one cannot do it.
    pub other_engine: Option<OtherEngine>,
}

/// An engine of the same arithmetic, whose words may have more bits to spare.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OtherEngine {
    pub size: Size,
    pub cost_of_squaring: f64,
}
