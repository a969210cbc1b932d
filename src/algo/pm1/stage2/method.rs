//! The interface between stage 2 and the methods that can carry it out.

use anyhow::Result;

use crate::engine::{Engine, Reg};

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
    /// Multiplies `product` by the next few factors, and returns the engine steps taken.
    fn multiply(&mut self, engine: &mut dyn Engine, product: &mut Reg) -> Result<u64>;
    /// An estimate of the steps that `multiply` has yet to take.
    fn steps_left(&self) -> u64;
}
