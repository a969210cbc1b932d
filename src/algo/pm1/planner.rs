//! Chooses the method of stage 2 and its plan: the cheapest that fits the memory.

use anyhow::Result;

use super::interval::Interval;
use super::method::{Method, MethodKind};
use super::pairing::{Pairing, Shape};
use super::polynomial::{self, Polynomial, Span};
use crate::algo::Host;
use crate::engine::{Convolution, Engine, Memory};
use crate::math::Residue;

#[derive(Clone, Debug, PartialEq)]
pub enum Plan {
    Pairing(Shape),
    Polynomial(polynomial::Plan),
}

impl Plan {
    pub fn kind(&self) -> MethodKind {
        match self {
            Self::Pairing(_) => MethodKind::Pairing,
            Self::Polynomial(_) => MethodKind::Polynomial,
        }
    }

    /// An estimate, in squarings.
    pub fn cost(&self, interval: Interval) -> f64 {
        match self {
            Self::Pairing(shape) => shape.cost(interval.after, interval.last),
            Self::Polynomial(plan) => plan.cost(interval),
        }
    }

    /// About how far the bound moves in the time of one squaring.
    pub fn bound_per_squaring(&self) -> u64 {
        match self {
            Self::Pairing(_) => 20,
            Self::Polynomial(plan) => plan.cost_of_a_number().recip().ceil() as u64,
        }
    }

    pub fn operands(&self) -> u64 {
        match self {
            Self::Pairing(shape) => (shape.table_length + shape.batch) as u64,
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
            Self::Pairing(shape) => Box::new(Pairing::new(engine, host, *shape, base, interval.after, interval.last)?),
            Self::Polynomial(plan) => Box::new(Polynomial::new(engine, host, plan, base, interval)?),
        })
    }
}

impl std::fmt::Display for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pairing(shape) => write!(f, "stride {}", shape.stride),
            Self::Polynomial(polynomial::Plan { span, block, .. }) => {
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
    /// The bytes for a plan's operands, and those of one on this engine.
    room: u64,
    operand_bytes: u64,
    convolutions: Vec<Convolution>,
    /// In squarings, or None if stage 2 has to stay on this engine.
    cost_of_new_engine: Option<f64>,
    /// For each span and each transform, the plan that is best for a long interval.
    polynomials: Vec<polynomial::Plan>,
}

impl Planner {
    pub fn new(
        memory: Memory,
        max_memory: Option<u64>,
        convolutions: Vec<Convolution>,
        forced: Option<MethodKind>,
    ) -> Self {
        // The driver and other programs need some, and how much is not known.
        let usable = (memory.available / 10 * 9).min(max_memory.unwrap_or(u64::MAX));
        let room = usable.saturating_sub(12 * memory.per_reg + 3 * memory.per_prepared);
        let (operand_bytes, polynomials) = (memory.per_prepared, Vec::new());
        Self { forced, room, operand_bytes, convolutions, cost_of_new_engine: None, polynomials }.planned()
    }

    fn planned(mut self) -> Self {
        let best_for = |span: &Span, alike: &[Convolution]| {
            let Convolution { entry_bytes, other_engine, .. } = alike[0];
            let cost_to_start = other_engine.map_or(Some(0.0), |_| self.cost_of_new_engine)?;
            // The working set and the buffers of a longer transform are larger too.
            let room = self.room.saturating_sub(16 * (entry_bytes - self.operand_bytes)) / entry_bytes;
            let room = room.try_into().unwrap_or(u32::MAX);
            let plans = alike.iter().filter_map(|&convolution| polynomial::Plan::new(span, convolution, room));
            let best = plans.min_by(|a, b| a.cost_of_a_number().total_cmp(&b.cost_of_a_number()))?;
            Some(polynomial::Plan { cost_to_start, ..best })
        };
        let spans: Vec<_> = Span::all().collect();
        let transforms = self.convolutions.chunk_by(|a, b| a.other_engine == b.other_engine);
        self.polynomials =
            transforms.flat_map(|alike| spans.iter().filter_map(move |span| best_for(span, alike))).collect();
        self
    }

    pub fn with_other_engines(&self, cost_of_new_engine: f64) -> Self {
        Self { cost_of_new_engine: Some(cost_of_new_engine), ..self.clone() }.planned()
    }

    pub fn with_room_for(self, operands: u64) -> Self {
        Self { room: operands * self.operand_bytes, ..self }.planned()
    }

    /// Pairing needs the least memory and no special engine, so it stands in for a polynomial that cannot be had.
    pub fn choose(&self, interval: Interval) -> Option<Plan> {
        let room = (self.room / self.operand_bytes) as usize;
        let pairing = || Shape::choose(interval.after, interval.last, room).map(Plan::Pairing);
        let polynomial = || {
            let usable = self.polynomials.iter().filter(|plan| plan.span.largest_prime <= interval.after);
            let cheapest = usable.map(|plan| (plan.cost(interval), plan)).min_by(|a, b| a.0.total_cmp(&b.0));
            cheapest.map(|(_, plan)| Plan::Polynomial(plan.cut_to(interval)))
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
