//! Stage 2 by prime pairing: carries out a [`PairingPlan`] on an engine.

mod plan;

use std::collections::VecDeque;

use anyhow::{Result, ensure};

use super::method::Method;
use crate::algo::Host;
use crate::algo::ops::pow;
use crate::engine::{Engine, Prepared, Reg, Step};
use crate::math::Residue;
use crate::stop::Stopped;
use plan::Centre;
pub use plan::PairingPlan;

/// The values x^(n²) for evenly spaced n, by finite differences of the exponent.
struct Squares {
    n: u64,
    spacing: u64,
    value: Reg,
    ratio: Reg,
    ratio_of_ratios: Prepared,
}

impl Squares {
    fn new(engine: &mut dyn Engine, x: &Reg, n: u64, spacing: u64) -> Result<Self> {
        let ratio_of_ratios = pow(engine, x, 2 * square(spacing))?;
        Ok(Self {
            n,
            spacing,
            ratio_of_ratios: engine.prepare(&ratio_of_ratios)?,
            value: pow(engine, x, square(n))?,
            ratio: pow(engine, x, square(n + spacing) - square(n))?,
        })
    }

    /// Gives the present value, and moves on to the next.
    fn next(&mut self, engine: &mut dyn Engine) -> Result<Prepared> {
        let prepared = engine.prepare(&self.value)?;
        self.value = engine.copy(&self.ratio)?;
        engine.run(&mut self.value, &[Step::Mul(&prepared)])?;
        engine.run(&mut self.ratio, &[Step::Mul(&self.ratio_of_ratios)])?;
        self.n += self.spacing;
        Ok(prepared)
    }
}

fn square(n: u64) -> u128 {
    u128::from(n).pow(2)
}

pub struct Pairing {
    plan: PairingPlan,
    table: Vec<Prepared>,
    /// The values x^(c²) for the centres c.
    giants: Squares,
    /// The centres that are left of the current segment.
    centres: VecDeque<Centre>,
    later_segments: Box<dyn Iterator<Item = Vec<Centre>>>,
    covered_to: u64,
    last: u64,
}

impl Pairing {
    pub fn new(
        engine: &mut dyn Engine,
        host: &mut dyn Host,
        plan: PairingPlan,
        base: &Residue,
        after: u64,
        last: u64,
    ) -> Result<Self> {
        let x = engine.load(base)?;
        let mut table = Vec::with_capacity(plan.table_length);
        for row in plan.table() {
            let mut odd_squares = Squares::new(engine, &x, row[0], 2)?;
            for j in row {
                ensure!(!host.stop_requested(), Stopped);
                while odd_squares.n < j {
                    odd_squares.next(engine)?;
                }
                table.push(odd_squares.next(engine)?);
            }
        }
        let giants = Squares::new(engine, &x, plan.nearest_centre(after + 1), plan.stride)?;
        let mut later_segments = Box::new(plan.segments(after, last));
        let centres = later_segments.next().unwrap_or_default().into();
        Ok(Self { plan, table, giants, centres, later_segments, covered_to: after, last })
    }
}

impl Method for Pairing {
    fn covered_to(&self) -> u64 {
        self.covered_to
    }

    fn multiply(&mut self, engine: &mut dyn Engine, product: &mut Reg) -> Result<u64> {
        if self.centres.is_empty() {
            self.centres = self.later_segments.next().unwrap_or_default().into();
        }
        let centres: Vec<Centre> = self.centres.drain(..self.plan.batch.min(self.centres.len())).collect();
        let giants = centres.iter().map(|_| self.giants.next(engine)).collect::<Result<Vec<_>>>()?;
        let mut steps = Vec::new();
        for (centre, giant) in centres.iter().zip(&giants) {
            steps.extend(centre.entries.iter().map(|&entry| Step::MulDiff(giant, &self.table[usize::from(entry)])));
            self.covered_to = centre.covered_to;
        }
        if !steps.is_empty() {
            engine.run(product, &steps)?;
        }
        Ok((steps.len() + 2 * giants.len()) as u64)
    }

    /// The current segment is counted, and the later ones are estimated.
    fn steps_left(&self) -> u64 {
        let planned_to = self.centres.back().map_or(self.covered_to, |centre| centre.covered_to);
        let planned: usize = self.centres.iter().map(|centre| centre.entries.len()).sum();
        let differences = planned as u64 + self.plan.pair_products(planned_to, self.last) as u64;
        let centres = self.centres.len() as u64 + (self.last - planned_to) / self.plan.stride;
        differences + 2 * centres
    }
}
