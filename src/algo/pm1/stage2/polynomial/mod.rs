//! Stage 2 by the values of a polynomial. `docs/internals/p-1.md` explains the method.
//!
//! f(X) is the product of X − x^s over the n offsets s of a span, so f(x^(kD)) is a multiple of x^q − 1 for each
//! q = kD − s. With ρ = x^(D/2), the convolution of the terms ρ^(k²) with f's scaled coefficients is
//! ρ^(k² + n²)·f(x^(kD)), for many k at once. The power of ρ is a unit, and does not change the GCD.

mod build;
mod plan;
mod span;

use std::ops::Range;

use anyhow::Result;

use super::interval::Interval;
use super::method::Method;
use crate::algo::Host;
use crate::algo::ops::pow;
use crate::engine::{Engine, Multiplier, Prepared, Reg, Ring, Step};
use crate::math::Residue;
use build::Builder;
use plan::BATCH;
pub use plan::PolynomialPlan;
pub use span::Span;

/// The terms ρ^(k²), in a ring that has room for one window of them and one entry more.
struct Terms {
    ring: Ring,
    /// The k of the next term.
    next: u64,
    term: Reg,
    /// The factor that takes the next term to the one after it.
    ratio: Reg,
    ratio_of_ratios: Prepared,
}

impl Terms {
    fn new(engine: &mut dyn Engine, rho: &Reg, first: u64, window: u32) -> Result<Self> {
        let ratio_of_ratios = pow(engine, rho, 2)?;
        Ok(Self {
            ring: engine.ring(window + 1)?,
            next: first,
            term: pow(engine, rho, u128::from(first).pow(2))?,
            ratio: pow(engine, rho, 2 * u128::from(first) + 1)?,
            ratio_of_ratios: engine.prepare(&ratio_of_ratios)?,
        })
    }

    /// Each ratio waits in the entry of the term that it leads to, so that both walks are unbroken chains.
    fn extend_to(&mut self, engine: &mut dyn Engine, end: u64) -> Result<()> {
        let by = Multiplier::Fixed(&self.ratio_of_ratios);
        engine.spread(&mut self.ratio, by, &mut self.ring, self.next + 1..end + 1)?;
        engine.spread(&mut self.term, Multiplier::NextEntry, &mut self.ring, self.next..end)?;
        self.next = end;
        Ok(())
    }
}

pub struct Polynomial {
    plan: PolynomialPlan,
    interval: Interval,
    filter: Ring,
    terms: Terms,
    /// The values that are in the ring and still to be used. They have taken the place of the oldest terms.
    ready: Range<u64>,
}

impl Polynomial {
    pub fn new(
        engine: &mut dyn Engine,
        host: &mut dyn Host,
        plan: &PolynomialPlan,
        base: &Residue,
        interval: Interval,
    ) -> Result<Self> {
        let (span, x) = (&plan.span, engine.load(base)?);
        let rho = pow(engine, &x, (span.stride / 2).into())?;
        let filter = Builder::new(engine, host)?.filter(span, &x, &rho)?;
        let first = span.values(interval).start;
        let mut terms = Terms::new(engine, &rho, first, span.degree() + plan.block)?;
        terms.extend_to(engine, first + u64::from(span.degree()))?;
        Ok(Self { plan: plan.clone(), interval, filter, terms, ready: first..first })
    }

    fn end(&self) -> u64 {
        self.plan.span.values(self.interval).end
    }

    /// The engine steps that making these values takes: two products for each term, and the convolutions.
    fn steps_to_make(&self, values: u64) -> u64 {
        2 * values + values.div_ceil(self.plan.block.into()) * self.plan.convolution.cost as u64
    }

    fn make_block(&mut self, engine: &mut dyn Engine) -> Result<u64> {
        let block = self.ready.end..self.end().min(self.ready.end + u64::from(self.plan.block));
        let window = block.start..block.end + u64::from(self.plan.span.degree());
        self.terms.extend_to(engine, window.end)?;
        engine.convolve(&mut self.terms.ring, &self.filter, window)?;
        self.ready = block;
        Ok(self.steps_to_make(self.ready.end - self.ready.start))
    }
}

impl Method for Polynomial {
    fn covered_to(&self) -> u64 {
        self.plan.span.covered_to(self.interval, self.ready.start)
    }

    fn multiply(&mut self, engine: &mut dyn Engine, product: &mut Reg) -> Result<u64> {
        let steps = if self.ready.is_empty() { self.make_block(engine)? } else { 0 };
        let batch = self.ready.by_ref().take(BATCH as usize);
        let values = batch.map(|k| engine.take(&self.terms.ring, k)).collect::<Result<Vec<_>>>()?;
        engine.run(product, &values.iter().map(Step::Mul).collect::<Vec<_>>())?;
        Ok(steps + 2 * values.len() as u64)
    }

    fn steps_left(&self) -> u64 {
        self.steps_to_make(self.end() - self.ready.end) + 2 * (self.end() - self.ready.start)
    }
}
