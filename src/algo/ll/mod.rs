//! The Lucas-Lehmer test: with s_0 = 4 and s_(k+1) = s_k² − 2, M = 2^E − 1 is prime exactly when s_(E−2) = 0.
//!
//! The engine holds s_k · 2^t, where the shift t doubles at each step, so that two tests of one exponent work on
//! different data.

mod jacobi;

use std::time::Duration;

use anyhow::{Result, ensure};
use malachite::base::num::arithmetic::traits::ModPow;

use super::checked::{self, Computation, FailedCheck};
use super::ops::{default_block, read_if_sound, require_step_check, small};
use super::{Halt, Host, Phase};
use crate::checkpoint::{Checkpoint, LlErrors, LlState, LlTerm};
use crate::engine::{Engine, Reg, Step, Verdict};
use crate::math::Residue;
use crate::task::{ErrorCounts, Outcome};
use jacobi::{Jacobi, is_stuck};

/// The way in which a test is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// The Jacobi symbol of some terms, which sees half of all faults.
    Jacobi,
    /// The engine's check of every step.
    Full,
}

/// Tests M. A new test takes `shift`, or else a random one; a resumed test keeps its own.
pub fn run(
    engine: &mut dyn Engine,
    host: &mut dyn Host,
    shift: Option<u32>,
    check: Check,
    resume: Option<LlState>,
) -> Result<Outcome> {
    let exponent = engine.exponent();
    if exponent == 2 {
        // The theorem holds for odd exponents only.
        return Ok(Outcome::Ll {
            prime: true,
            res64: 0,
            shift: 0,
            errors: ErrorCounts::default(),
            fully_checked: true,
        });
    }
    let state = resume.unwrap_or_else(|| {
        let first = LlTerm { iteration: 0, value: Residue::new(exponent, 4u32) };
        let shift = shift.map_or_else(|| fastrand::u32(1..exponent), |shift| shift % exponent);
        LlState {
            verified: Some(first.clone()),
            latest: first,
            shift,
            errors: LlErrors::default(),
            fully_checked: true,
        }
    });
    if shift.is_some_and(|shift| shift % exponent != state.shift) {
        log::info!("the test has begun with the shift {}, and keeps it", state.shift);
    }
    let mut test = Test::new(engine, host, state, check)?;
    checked::run(&mut test, engine, host)?;
    // The host takes the last step, because a buffer zeroed in it would pass for a prime.
    let last = test.latest.value.square().sub(&Residue::new(exponent, 2u32));
    let LlErrors { jacobi, full_check, roundoff, repeatable } = test.errors;
    let errors = ErrorCounts { gerbicz: full_check, jacobi, roundoff, repeatable };
    Ok(Outcome::Ll {
        prime: last.is_zero(),
        res64: last.res64(),
        shift: test.shift,
        errors,
        fully_checked: test.fully_checked,
    })
}

/// A running test.
struct Test {
    exponent: u32,
    stride: u32,
    shift: u32,
    iteration: u32,
    x: Reg,
    zero: Reg,
    latest: LlTerm,
    verified: LlTerm,
    fully_checked: bool,
    check: Check,
    jacobi: Jacobi,
    errors: LlErrors,
}

impl Test {
    fn new(engine: &mut dyn Engine, host: &mut dyn Host, state: LlState, check: Check) -> Result<Self> {
        let (exponent, LlState { latest, verified, shift, errors, fully_checked }) = (engine.exponent(), state);
        let fits = latest.value.exponent() == exponent && latest.iteration < exponent - 2;
        ensure!(fits, Halt::BadSave("it belongs to other work"));
        let verified = match verified {
            Some(verified) => verified,
            None => {
                log::info!("running the Jacobi check on iteration {}", latest.iteration);
                let (term, passed) = Jacobi::start(latest.clone())?.wait(host)?;
                ensure!(passed, Halt::BadSave("its residue fails the Jacobi check"));
                term
            }
        };
        let (x, zero) = (small(engine, 0)?, small(engine, 0)?);
        let (stride, iteration, jacobi) = (default_block(engine), latest.iteration, Jacobi::Idle);
        let mut test = Self {
            exponent,
            stride,
            shift,
            iteration,
            x,
            zero,
            latest,
            verified,
            fully_checked,
            check,
            jacobi,
            errors,
        };
        if check == Check::Full {
            require_step_check(engine)?;
            log::info!("every iteration from {} on is fully checked", test.verified.iteration);
            test.latest = test.verified.clone();
        }
        test.roll_back(engine)?;
        Ok(test)
    }

    fn current_shift(&self) -> u64 {
        let exponent = u64::from(self.exponent);
        u64::from(self.shift) * 2u64.mod_pow(self.iteration.into(), exponent) % exponent
    }

    /// The rotation that undoes the current shift.
    fn unshift(&self) -> u32 {
        (self.exponent - self.current_shift() as u32) % self.exponent
    }

    /// Makes the engine's present term the latest, unless it is stuck or the engine has had a fault.
    fn accept_term(&mut self, engine: &mut dyn Engine) -> Result<Option<FailedCheck>> {
        let failure = Some(FailedCheck { position: self.position(), fingerprint: 0 });
        let Some(value) = read_if_sound(engine, &self.x)? else {
            self.errors.full_check = self.errors.full_check.saturating_add(1);
            return Ok(failure);
        };
        let term = LlTerm { iteration: self.iteration, value: value.rotate_left(self.unshift()) };
        if is_stuck(&term.value) {
            self.errors.jacobi = self.errors.jacobi.saturating_add(1);
            return Ok(failure);
        }
        if self.check == Check::Full {
            self.verified = term.clone();
        }
        self.latest = term;
        Ok(None)
    }

    fn start_jacobi(&mut self) -> Result<()> {
        if matches!(self.jacobi, Jacobi::Idle) && self.verified.iteration < self.latest.iteration {
            self.jacobi = Jacobi::Running(Jacobi::start(self.latest.clone())?);
        }
        Ok(())
    }

    fn take_verdict(&mut self, (term, passed): (LlTerm, bool)) {
        log::info!("iteration {} {} the Jacobi check", term.iteration, if passed { "passed" } else { "failed" });
        if passed {
            (self.verified, self.fully_checked, self.jacobi) = (term, false, Jacobi::Idle);
        } else {
            self.jacobi =
                Jacobi::Failed(FailedCheck { position: term.iteration.into(), fingerprint: term.value.res64() });
            self.latest = self.verified.clone();
            self.errors.jacobi = self.errors.jacobi.saturating_add(1);
        }
    }
}

impl Computation for Test {
    fn phase(&self) -> Phase {
        Phase::Ll
    }

    fn position(&self) -> u64 {
        self.iteration.into()
    }

    fn end(&self) -> u64 {
        (self.exponent - 3).into()
    }

    fn stride(&self) -> u64 {
        self.stride.into()
    }

    fn advance(&mut self, engine: &mut dyn Engine, _: &mut dyn Host, limit: u64) -> Result<u64> {
        let count = limit.min(self.end()).min((self.position() / self.stride() + 1) * self.stride()) - self.position();
        let (exponent, mut shift) = (u64::from(self.exponent), self.current_shift());
        let step = |_| {
            shift = 2 * shift % exponent;
            Step::SquareMinus { bit: ((shift + 1) % exponent) as u32 }
        };
        let steps: Vec<_> = (0..count).map(step).collect();
        engine.run(&mut self.x, &steps)?;
        self.iteration += count as u32;
        if let Jacobi::Running(check) = &self.jacobi
            && let Some(verdict) = check.poll(Duration::ZERO)?
        {
            self.take_verdict(verdict);
        }
        Ok(count)
    }

    /// Undoes the shift on the engine, which spares reading the whole value. The steps give 2^(2b) · x as (0² − 2^b)² · x.
    fn res64(&mut self, engine: &mut dyn Engine) -> Result<u64> {
        let rotation = self.unshift();
        let bit = (rotation + rotation % 2 * self.exponent) / 2;
        let x = engine.prepare(&self.x)?;
        let mut unshifted = engine.copy(&self.zero)?;
        engine.run(&mut unshifted, &[Step::SquareMinus { bit }, Step::Square, Step::Mul(&x)])?;
        engine.res64(&unshifted)
    }

    fn wants_check(&mut self) -> bool {
        matches!(self.jacobi, Jacobi::Failed(_))
    }

    fn check(&mut self, engine: &mut dyn Engine, host: &mut dyn Host) -> Result<Option<FailedCheck>> {
        if !self.wants_check()
            && self.iteration > self.latest.iteration
            && let Some(failure) = self.accept_term(engine)?
        {
            return Ok(Some(failure));
        }
        self.start_jacobi()?;
        while self.position() == self.end()
            && let Jacobi::Running(check) = &self.jacobi
        {
            let verdict = check.wait(host)?;
            self.take_verdict(verdict);
            self.start_jacobi()?;
        }
        let Jacobi::Failed(failure) = self.jacobi else { return Ok(None) };
        self.jacobi = Jacobi::Idle;
        Ok(Some(failure))
    }

    fn roll_back(&mut self, engine: &mut dyn Engine) -> Result<()> {
        self.iteration = self.latest.iteration;
        self.x = engine.load(&self.latest.value.rotate_left(self.current_shift() as u32))?;
        Ok(())
    }

    fn count_roundoff_error(&mut self, is_repetition: bool) {
        let count = if is_repetition { &mut self.errors.repeatable } else { &mut self.errors.roundoff };
        *count = count.saturating_add(1);
    }

    fn reports_roundoff_errors(&self) -> bool {
        true
    }

    fn count_fault(&mut self, verdict: Verdict) {
        let count = if verdict.has_high_roundoff() { &mut self.errors.roundoff } else { &mut self.errors.full_check };
        *count = count.saturating_add(1);
    }

    fn errors(&self) -> u32 {
        self.errors.jacobi.saturating_add(self.errors.roundoff).saturating_add(self.errors.full_check)
    }

    fn checkpoint(&self) -> Option<Checkpoint> {
        let (latest, verified) = (self.latest.clone(), Some(self.verified.clone()));
        Some(Checkpoint::Ll(LlState {
            latest,
            verified,
            shift: self.shift,
            errors: self.errors,
            fully_checked: self.fully_checked,
        }))
    }
}

#[cfg(test)]
mod tests;
