//! The interface between stage 2 and the methods that can carry it out.

use anyhow::Result;

use crate::engine::{Engine, Reg};
use crate::math::Residue;

/// The cost of a product within a chain, in squarings. `docs/speed.md` has the measured steps.
pub const PRODUCT_COST: f64 = 1.4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MethodKind {
    Pairing,
    Polynomial,
}

/// A way to make multiples of x^q − 1 for all primes q of an interval, where x is the result of stage 1.
pub trait Method {
    /// The bound up to which all primes of the interval are covered.
    fn covered_to(&self) -> u64;
    /// Multiplies each of `products` by the same next few factors, and returns the engine steps taken.
    fn multiply(&mut self, engine: &mut dyn Engine, products: &mut [Reg]) -> Result<u64>;
    /// An estimate of the steps that `multiply` has yet to take, if each call is given this number of products.
    fn steps_left(&self, products: usize) -> u64;
    /// Whether the values that those factors were made of agree with an independent computation from x.
    fn is_sound(&mut self, engine: &mut dyn Engine, base: &Residue) -> Result<bool>;
}
