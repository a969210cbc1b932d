//! Stage 2: the product that either method builds, the checks on it, and its saves.
//!
//! A product of differences has no identity like Gerbicz's, so stage 2 relies on the engine's check of every step.

pub(super) mod interval;
pub(super) mod method;
mod pairing;
pub(super) mod planner;
pub(super) mod polynomial;

use anyhow::Result;

use super::factors::is_plausible;
use crate::algo::checked::{self, Computation, FailedCheck};
use crate::algo::ops::{default_block, read_if_sound, require_step_check};
use crate::algo::{Host, Phase};
use crate::checkpoint::{Checkpoint, Pm1State, Stage2State};
use crate::engine::{Engine, EngineError, Reg, Verdict};
use crate::math::Residue;
use interval::Interval;
use method::Method;
use planner::{MethodPlan, Planner};

/// Makes `state` cover `wanted` and saves it, unless memory is too short or `is_needless` comes true.
pub fn run(
    engine: &mut dyn Engine,
    host: &mut dyn Host,
    state: &mut Stage2State,
    wanted: Interval,
    mut planner: Planner,
    is_needless: &dyn Fn() -> bool,
) -> Result<()> {
    let b2 = wanted.last;
    if !wanted.continues(state) {
        // A state describes one interval, so that no result can claim the primes of a gap.
        log::info!("stage 2 starts at {}", wanted.after + 1);
        (state.covered_after, state.covered_to) = (wanted.after, wanted.after);
        state.product = Residue::new(engine.exponent(), 1u32);
    }
    if state.covered_to >= b2 {
        return Ok(());
    }
    require_step_check(engine)?;
    while let Some(plan) = planner.choose(wanted.left_by(state)) {
        if planner.forced.is_some_and(|kind| kind != plan.kind()) {
            log::warn!("a polynomial does not fit this memory or this engine, so stage 2 pairs primes");
        }
        log::info!("stage 2 to B2={b2} with {plan} ({} MiB)", (plan.operands() * engine.memory().per_prepared) >> 20);
        match Stage2::new(engine, state, b2, &plan, is_needless)
            .and_then(|mut work| checked::run(&mut work, engine, host))
        {
            Ok(()) => return host.save(Checkpoint::Pm1(Pm1State::Stage2(state.clone()))),
            Err(error) if matches!(error.downcast_ref(), Some(EngineError::OutOfMemory)) => {
                log::warn!("the device has less free memory than it reports, so stage 2 is planned again with less");
                planner = planner.with_room_for(plan.operands() * 2 / 3);
            }
            Err(error) => return Err(error),
        }
    }
    log::warn!("there is too little memory for stage 2, so P-1 ends at {}; see -maxAlloc", state.covered_to);
    Ok(())
}

struct Stage2<'a> {
    good: &'a mut Stage2State,
    end: u64,
    plan: &'a MethodPlan,
    is_needless: &'a dyn Fn() -> bool,
    /// The number of engine steps in one `advance`.
    block: u64,
    /// A rollback drops the method and its tables, and the next `set_up` builds them again.
    method: Option<Box<dyn Method>>,
    product: Reg,
}

impl<'a> Stage2<'a> {
    fn new(
        engine: &mut dyn Engine,
        good: &'a mut Stage2State,
        end: u64,
        plan: &'a MethodPlan,
        is_needless: &'a dyn Fn() -> bool,
    ) -> Result<Self> {
        let (product, block) = (engine.load(&good.product)?, default_block(engine).into());
        Ok(Self { good, end, plan, is_needless, block, method: None, product })
    }
}

impl Computation for Stage2<'_> {
    fn phase(&self) -> Phase {
        Phase::Stage2
    }

    fn position(&self) -> u64 {
        self.method.as_ref().map_or(self.good.covered_to, |method| method.covered_to())
    }

    fn end(&self) -> u64 {
        self.end
    }

    fn stride(&self) -> u64 {
        self.block * self.scale()
    }

    fn scale(&self) -> u64 {
        self.plan.bound_per_squaring()
    }

    /// The bound that is covered lags behind the work, above all at the start, so it cannot tell the pace.
    fn steps_left(&self) -> Option<u64> {
        let method = self.method.as_ref().filter(|method| method.covered_to() < self.end)?;
        Some(method.steps_left())
    }

    fn set_up(&mut self, engine: &mut dyn Engine, host: &mut dyn Host) -> Result<bool> {
        if self.method.is_some() || (self.is_needless)() {
            return Ok(false);
        }
        let left = Interval { after: self.good.covered_to, last: self.end };
        self.method = Some(self.plan.start(engine, host, &self.good.base, left)?);
        engine.finish().map(|()| true)
    }

    fn advance(&mut self, engine: &mut dyn Engine, _: &mut dyn Host, _: u64) -> Result<u64> {
        let Some(method) = self.method.as_mut().filter(|_| !(self.is_needless)()) else {
            self.end = self.position();
            return Ok(0);
        };
        let mut steps = 0;
        while steps < self.block && method.covered_to() < self.end {
            steps += method.multiply(engine, &mut self.product)?;
        }
        Ok(steps)
    }

    fn res64(&mut self, engine: &mut dyn Engine) -> Result<u64> {
        engine.res64(&self.product)
    }

    fn check(&mut self, engine: &mut dyn Engine, _: &mut dyn Host) -> Result<Option<FailedCheck>> {
        let Some(product) = read_if_sound(engine, &self.product)?.filter(is_plausible) else {
            self.good.errors = self.good.errors.saturating_add(1);
            return Ok(Some(FailedCheck { position: self.position(), fingerprint: 0 }));
        };
        (self.good.covered_to, self.good.product) = (self.position(), product);
        Ok(None)
    }

    fn roll_back(&mut self, engine: &mut dyn Engine) -> Result<()> {
        self.method = None;
        self.product = engine.load(&self.good.product)?;
        Ok(())
    }

    /// A fault in a table may leave the product right, so that says nothing of whether the fault repeats.
    fn fingerprint(&self, _res64: u64) -> u64 {
        0
    }

    fn count_fault(&mut self, _: Verdict) {
        self.good.errors = self.good.errors.saturating_add(1);
    }

    fn errors(&self) -> u32 {
        self.good.errors
    }

    fn checkpoint(&self) -> Option<Checkpoint> {
        Some(Checkpoint::Pm1(Pm1State::Stage2(self.good.clone())))
    }
}
