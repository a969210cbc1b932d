//! Chooses the method of stage 2 and its plan: the cheapest that fits the memory.

use anyhow::Result;

use super::interval::Interval;
use super::method::{Method, MethodKind};
use super::pairing::{Pairing, PairingPlan};
use super::polynomial::{Polynomial, PolynomialPlan, Span};
use crate::algo::Host;
use crate::engine::{Convolution, Engine, Memory};
use crate::math::Residue;

/// A method of stage 2, with the plan that it is to follow.
#[derive(Clone, Debug, PartialEq)]
pub enum MethodPlan {
    Pairing(PairingPlan),
    Polynomial(PolynomialPlan),
}

impl MethodPlan {
    pub fn kind(&self) -> MethodKind {
        match self {
            Self::Pairing(_) => MethodKind::Pairing,
            Self::Polynomial(_) => MethodKind::Polynomial,
        }
    }

    /// The estimated cost, in squarings.
    pub fn cost(&self, interval: Interval) -> f64 {
        match self {
            Self::Pairing(plan) => plan.cost(interval.after, interval.last),
            Self::Polynomial(plan) => plan.cost(interval),
        }
    }

    /// The distance that the covered bound moves in about the time of one squaring.
    pub fn bound_per_squaring(&self) -> u64 {
        match self {
            Self::Pairing(_) => 20,
            Self::Polynomial(plan) => plan.cost_of_a_number().recip().ceil() as u64,
        }
    }

    pub fn operands(&self) -> u64 {
        match self {
            Self::Pairing(plan) => (plan.table_length + plan.batch) as u64,
            Self::Polynomial(plan) => plan.operands().into(),
        }
    }

    pub fn start(
        &self,
        engine: &mut dyn Engine,
        host: &mut dyn Host,
        base: &Residue,
        interval: Interval,
    ) -> Result<Box<dyn Method>> {
        Ok(match self {
            Self::Pairing(plan) => Box::new(Pairing::new(engine, host, *plan, base, interval.after, interval.last)?),
            Self::Polynomial(plan) => Box::new(Polynomial::new(engine, host, plan, base, interval)?),
        })
    }
}

impl std::fmt::Display for MethodPlan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pairing(plan) => write!(f, "stride {}", plan.stride),
            Self::Polynomial(PolynomialPlan { span, block, .. }) => {
                write!(f, "a polynomial of degree {}, stride {}, {block} values at a time", span.degree(), span.stride)
            }
        }?;
        write!(f, " and {} operands", self.operands())
    }
}

#[derive(Clone)]
pub struct Planner {
    /// The method that the user has asked for.
    pub forced: Option<MethodKind>,
    /// The bytes that a plan's operands may take.
    room: u64,
    /// The size of one operand on this engine.
    operand_bytes: u64,
    convolutions: Vec<Convolution>,
    /// The cost of building another engine, in squarings. It is None if stage 2 has to stay on this one.
    cost_of_new_engine: Option<f64>,
    /// The plan that is best for a long interval, for each span on each transform.
    polynomials: Vec<PolynomialPlan>,
}

impl Planner {
    pub fn new(
        memory: Memory,
        max_memory: Option<u64>,
        convolutions: Vec<Convolution>,
        forced: Option<MethodKind>,
    ) -> Self {
        // A tenth of the memory is left to the driver and to other programs.
        let usable = (memory.available / 10 * 9).min(max_memory.unwrap_or(u64::MAX));
        let room = usable.saturating_sub(12 * memory.per_reg + 3 * memory.per_prepared);
        let (operand_bytes, polynomials) = (memory.per_prepared, Vec::new());
        Self { forced, room, operand_bytes, convolutions, cost_of_new_engine: None, polynomials }.with_polynomials()
    }

    fn with_polynomials(mut self) -> Self {
        let best_for = |span: &Span, alike: &[Convolution]| {
            let Convolution { entry_bytes, other_engine, .. } = alike[0];
            let cost_to_start = other_engine.map_or(Some(0.0), |_| self.cost_of_new_engine)?;
            // The working set and the buffers of a longer transform are larger too.
            let room = self.room.saturating_sub(16 * (entry_bytes - self.operand_bytes)) / entry_bytes;
            let room = room.try_into().unwrap_or(u32::MAX);
            let plans = alike.iter().filter_map(|&convolution| PolynomialPlan::new(span, convolution, room));
            let best = plans.min_by(|a, b| a.cost_of_a_number().total_cmp(&b.cost_of_a_number()))?;
            Some(PolynomialPlan { cost_to_start, ..best })
        };
        let spans: Vec<_> = Span::all().collect();
        let transforms = self.convolutions.chunk_by(|a, b| a.other_engine == b.other_engine);
        self.polynomials =
            transforms.flat_map(|alike| spans.iter().filter_map(move |span| best_for(span, alike))).collect();
        self
    }

    /// Lets plans use the convolutions of other engines too.
    pub fn with_other_engines(&self, cost_of_new_engine: f64) -> Self {
        Self { cost_of_new_engine: Some(cost_of_new_engine), ..self.clone() }.with_polynomials()
    }

    pub fn with_room_for(self, operands: u64) -> Self {
        Self { room: operands * self.operand_bytes, ..self }.with_polynomials()
    }

    /// The cheapest plan that fits. Pairing needs the least memory and no special engine, so it is also the fallback
    /// when a polynomial was asked for.
    pub fn choose(&self, interval: Interval) -> Option<MethodPlan> {
        let room = (self.room / self.operand_bytes) as usize;
        let pairing = || PairingPlan::choose(interval.after, interval.last, room).map(MethodPlan::Pairing);
        let polynomial = || {
            let usable = self.polynomials.iter().filter(|plan| plan.span.largest_prime <= interval.after);
            let cheapest = usable.map(|plan| (plan.cost(interval), plan)).min_by(|a, b| a.0.total_cmp(&b.0));
            cheapest.map(|(_, plan)| MethodPlan::Polynomial(plan.cut_to(interval)))
        };
        match self.forced {
            Some(MethodKind::Pairing) => pairing(),
            Some(MethodKind::Polynomial) => polynomial().or_else(pairing),
            None => {
                pairing().into_iter().chain(polynomial()).min_by(|a, b| a.cost(interval).total_cmp(&b.cost(interval)))
            }
        }
    }
}
