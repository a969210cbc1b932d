//! A chain of squarings under the Gerbicz check, in Li's form, which lets each squaring be followed by a tripling.
//!
//! Let y_i be the value after i blocks of B squarings, so that y_(i+1) = y_i^(2^B) · 3^(d_i), where d_i is the
//! number made of that block's tripling bits. Multiplying these equations for all i < n gives, with
//! C = y_0 · … · y_(n−1) and S = d_0 + … + d_(n−1),
//!
//! ```text
//! C · y_n = y_0 · C^(2^B) · 3^S
//! ```
//!
//! A fault anywhere since the start breaks the identity. It also yields y_n from C, so C alone is saved. Any other base
//! may take the place of 3, at the price of a product for every few squarings.

use anyhow::{Result, ensure};
use malachite::Natural;
use malachite::base::num::basic::traits::Zero;
use malachite::base::num::logic::traits::BitBlockAccess;

use super::checked::{self, Computation, FailedCheck};
use super::ladder::Ladder;
use super::ops::{degree_of_power, degree_of_squarings, is_sound, multiply, repeat_until_two_agree};
use super::{Halt, Host, Phase};
use crate::checkpoint::{Checkpoint, PrpState};
use crate::engine::{Engine, Reg, Step, Verdict};
use crate::math::Residue;
use crate::stop::Stopped;

/// The computation of `start`^(2^`length`) · `base`^`power`.
pub(super) struct Chain<'a> {
    pub phase: Phase,
    pub start: Residue,
    pub length: u32,
    /// The base, where None stands for 3.
    pub base: Option<&'a Residue>,
    pub power: Natural,
    /// The block size for a new chain. A chain that resumes keeps its own.
    pub block: u32,
    /// The iterations whose values the host is to keep, ascending.
    pub points: Vec<u32>,
    /// Makes a save of a checked state, or gives None for a chain that is never resumed.
    pub checkpoint: &'a dyn Fn(PrpState) -> Option<Checkpoint>,
}

pub(super) struct ChainEnd {
    pub value: Residue,
    pub errors: u32,
}

impl Chain<'_> {
    pub fn squarings(phase: Phase, start: Residue, length: u32, block: u32) -> Self {
        Self {
            phase,
            start,
            length,
            base: None,
            power: Natural::ZERO,
            block,
            points: Vec::new(),
            checkpoint: &|_| None,
        }
    }

    pub fn run(self, engine: &mut dyn Engine, host: &mut dyn Host, resume: Option<PrpState>) -> Result<ChainEnd> {
        let (good, good_value) = match resume {
            Some(state) => {
                let value = self.recover(engine, host, &state)?;
                (state, value)
            }
            None => {
                let product = Residue::new(engine.exponent(), 1u32);
                let state = PrpState { iteration: 0, block: self.block, product, res64: self.start.res64(), errors: 0 };
                (state, self.start.clone())
            }
        };
        let mut run = Running {
            iteration: good.iteration,
            x: engine.load(&good_value)?,
            product: engine.load(&good.product)?,
            ladder: Ladder::for_long_chain(engine, self.base)?,
            result: None,
            chain: self,
            good,
            good_value,
        };
        checked::run(&mut run, engine, host)?;
        Ok(ChainEnd { value: run.result.unwrap_or(run.good_value), errors: run.good.errors })
    }

    /// The bits that these iterations take in, as positions in `power`. Iterations past the end have none.
    fn bits(&self, iterations: std::ops::Range<u32>) -> std::ops::Range<u64> {
        u64::from(self.length.saturating_sub(iterations.end))..u64::from(self.length.saturating_sub(iterations.start))
    }

    /// The sum S of the identity above, after `iteration` iterations.
    fn digit_sum(&self, iteration: u32, block: u32) -> Natural {
        let digit = |first: u32| {
            let bits = self.bits(first..first + block);
            self.power.get_bits(bits.start, bits.end) << (u64::from(block) - (bits.end - bits.start))
        };
        let blocks = if self.power == 0u32 { 0 } else { iteration / block };
        (0..blocks).map(|index| digit(index * block)).sum()
    }

    /// Recovers the value of a saved state, as y_n = y_0 · C^(2^B − 1) · 3^S
    fn recover(&self, engine: &mut dyn Engine, host: &mut dyn Host, state: &PrpState) -> Result<Residue> {
        let fits = state.block > 0 && state.iteration.is_multiple_of(state.block) && state.iteration <= self.length;
        ensure!(fits && state.product.exponent() == engine.exponent(), Halt::BadSave("it belongs to other work"));
        ensure!(!state.product.is_zero(), Halt::BadSave("its residue is zero"));
        let digit_sum = self.digit_sum(state.iteration, state.block);
        let exponent = engine.exponent();
        let degree = degree_of_squarings(exponent, state.block.into()) + degree_of_power(exponent, &digit_sum);
        let value = repeat_until_two_agree(engine, degree, |engine, shift| {
            ensure!(!host.stop_requested(), Stopped);
            let product = engine.load(&state.product.rotate_left(shift))?;
            let mut value = pow_all_ones(engine, &product, state.block)?;
            let power = Ladder::new(engine, self.base)?.power(engine, &digit_sum, shift)?;
            for factor in [engine.load(&self.start.rotate_left(shift))?, power] {
                multiply(engine, &mut value, &factor)?;
            }
            Ok(value)
        })?;
        ensure!(value.res64() == state.res64, Halt::BadSave("its residue does not match its res64"));
        Ok(value)
    }
}

/// Computes x^(2^`ones` − 1) by doubling the run of ones, which takes few products.
fn pow_all_ones(engine: &mut dyn Engine, x: &Reg, ones: u32) -> Result<Reg> {
    let base = engine.prepare(x)?;
    let mut result = engine.copy(x)?;
    for bit in (0..ones.ilog2()).rev() {
        let half = engine.prepare(&result)?;
        let mut steps = vec![Step::Square; (ones >> (bit + 1)) as usize];
        steps.push(Step::Mul(&half));
        if ones >> bit & 1 == 1 {
            steps.extend([Step::Square, Step::Mul(&base)]);
        }
        engine.run(&mut result, &steps)?;
    }
    Ok(result)
}

struct Running<'a> {
    chain: Chain<'a>,
    iteration: u32,
    x: Reg,
    product: Reg,
    ladder: Ladder,
    /// The value at the chain's length, if that lies inside a block. The check comes at the end of the block.
    result: Option<Residue>,
    good: PrpState,
    good_value: Residue,
}

impl Running<'_> {
    /// Brings x to the host and goes on from that copy, so that the next check vouches for the copy too.
    fn through_host(engine: &mut dyn Engine, x: &mut Reg) -> Result<Residue> {
        let value = engine.read(x)?;
        *x = engine.load(&value)?;
        Ok(value)
    }

    /// The identity's right side, y_0 · C^(2^B) · 3^S. The B squarings of C take in the low B bits of S.
    fn expected(&self, engine: &mut dyn Engine, product: &Residue) -> Result<Residue> {
        let block = self.good.block;
        let digit_sum = self.chain.digit_sum(self.iteration, block);
        // A wrong base would satisfy the identity too, so the check loads its own.
        let ladder = Ladder::new(engine, self.chain.base)?;
        let mut expected = engine.load(product)?;
        let high = &digit_sum >> block;
        if high != 0u32 {
            let high = ladder.power(engine, &high, 0)?;
            multiply(engine, &mut expected, &high)?;
        }
        engine.run(&mut expected, &ladder.steps(&digit_sum, 0..block.into()))?;
        let start = engine.load(&self.chain.start)?;
        multiply(engine, &mut expected, &start)?;
        engine.read(&expected)
    }
}

impl Computation for Running<'_> {
    fn phase(&self) -> Phase {
        self.chain.phase
    }

    fn position(&self) -> u64 {
        self.iteration.into()
    }

    fn end(&self) -> u64 {
        u64::from(self.chain.length).next_multiple_of(self.stride())
    }

    fn stride(&self) -> u64 {
        self.good.block.into()
    }

    fn advance(&mut self, engine: &mut dyn Engine, host: &mut dyn Host, limit: u64) -> Result<u64> {
        let (from, block, chain) = (self.iteration, self.good.block, &self.chain);
        if self.can_check() {
            multiply(engine, &mut self.product, &self.x)?;
        }
        let point = chain.points.get(chain.points.partition_point(|&point| point <= from)).copied();
        let stops = [point, Some(chain.length).filter(|&length| length > from), u32::try_from(limit).ok()];
        let to = stops.into_iter().flatten().fold((from / block + 1) * block, u32::min);

        let mut steps = self.ladder.steps(&chain.power, chain.bits(from..to));
        steps.extend((from.max(chain.length)..to).map(|_| Step::Square));
        engine.run(&mut self.x, &steps)?;
        self.iteration = to;

        if point == Some(to) {
            host.keep_residue(to, Self::through_host(engine, &mut self.x)?)?;
        }
        if to == chain.length && !self.can_check() {
            self.result = Some(Self::through_host(engine, &mut self.x)?);
        }
        Ok((to - from).into())
    }

    fn res64(&mut self, engine: &mut dyn Engine) -> Result<u64> {
        engine.res64(&self.x)
    }

    fn can_check(&self) -> bool {
        self.iteration.is_multiple_of(self.good.block)
    }

    fn check(&mut self, engine: &mut dyn Engine, _: &mut dyn Host) -> Result<Option<FailedCheck>> {
        let value = Self::through_host(engine, &mut self.x)?;
        let product = engine.read(&self.product)?;
        let expected = self.expected(engine, &product)?;
        let mut found = engine.copy(&self.product)?;
        multiply(engine, &mut found, &self.x)?;
        let found = engine.read(&found)?;
        if !is_sound(engine)? || found != expected || found.is_zero() {
            self.good.errors = self.good.errors.saturating_add(1);
            let fingerprint = if found == expected { 0 } else { found.res64().wrapping_mul(expected.res64()) };
            return Ok(Some(FailedCheck { position: self.position(), fingerprint }));
        }
        self.good = PrpState { iteration: self.iteration, product, res64: value.res64(), ..self.good };
        self.good_value = value;
        Ok(None)
    }

    fn roll_back(&mut self, engine: &mut dyn Engine) -> Result<()> {
        self.iteration = self.good.iteration;
        self.x = engine.load(&self.good_value)?;
        self.product = engine.load(&self.good.product)?;
        // The fault may be in the ladder. Its operands are freed first, so that memory is not needed for two.
        self.ladder = Ladder::Three;
        self.ladder = Ladder::for_long_chain(engine, self.chain.base)?;
        Ok(())
    }

    fn count_fault(&mut self, _: Verdict) {
        self.good.errors = self.good.errors.saturating_add(1);
    }

    fn errors(&self) -> u32 {
        self.good.errors
    }

    fn checkpoint(&self) -> Option<Checkpoint> {
        (self.chain.checkpoint)(self.good.clone())
    }
}
