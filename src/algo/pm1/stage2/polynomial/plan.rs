//! The plan of a polynomial stage 2, with its memory and its cost.

use super::span::Span;
use crate::algo::pm1::stage2::interval::Interval;
use crate::engine::Convolution;

/// The number of values that are held at once, whose products then make one chain.
pub const BATCH: u32 = 4;
/// The number of operands that are held beside the rings and the coefficients.
const SPARE_OPERANDS: u32 = 3;

// Costs in squarings, counted from the passes over memory that each takes.
/// A term of the sequence: two products that also store their number.
const TERM_COST: f64 = 3.2;
/// Taking a value out of the ring, and multiplying it into the product.
const VALUE_COST: f64 = 3.1;
/// Scaling a coefficient, putting it into a ring, and taking the sum out.
const COEFFICIENT_COST: f64 = 9.0;
/// The powering that scales a coefficient of the filter.
const FILTER_COST: f64 = 60.0;

#[derive(Clone, Debug, PartialEq)]
pub struct PolynomialPlan {
    pub span: Span,
    /// The number of values that one convolution gives.
    pub block: u32,
    pub convolution: Convolution,
    /// The cost of building the engine, if the plan needs another one.
    pub cost_to_start: f64,
}

impl PolynomialPlan {
    /// The plan with the largest block that needs at most `room` prepared operands, if there is one.
    pub fn new(span: &Span, convolution: Convolution, room: u32) -> Option<Self> {
        let degree = span.degree();
        // The ring of the terms holds one more than a window.
        let in_window = convolution.length.min(convolution.most_entries.checked_sub(1)?).checked_sub(degree)?;
        let block = in_window.min(room.checked_sub(2 * (degree + 1) + BATCH + SPARE_OPERANDS)?);
        let plan = Self { span: span.clone(), block, convolution, cost_to_start: 0.0 };
        let can_build = plan.factor_degree() < in_window && plan.operands() <= room;
        (block > 0 && can_build && degree < convolution.most_terms).then_some(plan)
    }

    /// The degree of the smaller polynomial whose scaled copies are multiplied to give f.
    fn factor_degree(&self) -> u32 {
        self.span.degree() / self.span.longest().count
    }

    /// Shrinks the block to the number of values that the interval needs.
    pub fn cut_to(&self, interval: Interval) -> Self {
        let values = self.span.values(interval);
        Self { block: u64::from(self.block).min(values.end - values.start).max(1) as u32, ..self.clone() }
    }

    /// The most operands that the plan holds at once, while it builds the polynomial or afterwards.
    pub fn operands(&self) -> u32 {
        2 * (self.span.degree() + 1) + (2 * self.factor_degree() + 1).max(self.block + BATCH) + SPARE_OPERANDS
    }

    /// The estimated cost, in squarings of the engine that offered the convolution.
    pub fn cost(&self, interval: Interval) -> f64 {
        let (values, degree) = (self.span.values(interval), f64::from(self.span.degree()));
        let values = values.end - values.start;
        let copies = f64::from(self.span.longest().count);
        let build = degree * ((copies + 1.0) / 2.0 * COEFFICIENT_COST + FILTER_COST + TERM_COST);
        let convolutions = values.div_ceil(self.block.into()) as f64 + copies;
        let steps = build + values as f64 * (TERM_COST + VALUE_COST);
        self.cost_to_start + steps * self.slowdown() + convolutions * self.convolution.cost
    }

    fn slowdown(&self) -> f64 {
        self.convolution.other_engine.map_or(1.0, |other| other.cost_of_squaring)
    }

    /// The cost of covering one more number of a very long interval.
    pub fn cost_of_a_number(&self) -> f64 {
        let of_value = (TERM_COST + VALUE_COST) * self.slowdown() + self.convolution.cost / f64::from(self.block);
        of_value / self.span.stride as f64
    }
}
