//! The states that algorithms hand over to be stored. None of them depends on a device or a transform.

use crate::math::Residue;

#[derive(Clone, Debug, PartialEq)]
pub enum Checkpoint {
    Prp(PrpState),
    Cert(PrpState),
    Ll(LlState),
    Pm1(Pm1State),
}

impl Checkpoint {
    /// The iteration that the work has reached. It is None for P-1, whose stages and bounds have no common measure.
    pub fn iteration(&self) -> Option<u32> {
        match self {
            Self::Prp(chain) | Self::Cert(chain) => Some(chain.iteration),
            Self::Ll(state) => Some(state.latest.iteration),
            Self::Pm1(_) => None,
        }
    }
}

/// A chain of squarings under the Gerbicz check, at a multiple of its block size.
#[derive(Clone, Debug, PartialEq)]
pub struct PrpState {
    pub iteration: u32,
    pub block: u32,
    /// The product of the values at all earlier multiples of the block. The current value follows from it.
    pub product: Residue,
    /// The low bits of the current value, which confirm that it was recovered correctly.
    pub res64: u64,
    /// The number of failed checks so far.
    pub errors: u32,
}

/// A Lucas-Lehmer test. A Jacobi check takes too long to wait for, so the state holds a term to fall back on.
#[derive(Clone, Debug, PartialEq)]
pub struct LlState {
    pub latest: LlTerm,
    /// The last term that passed the Jacobi check or the full one. Another program's save has none.
    pub verified: Option<LlTerm>,
    /// Whether every step up to `verified` has passed the full check.
    pub fully_checked: bool,
    /// The shift at iteration 0. It doubles modulo the exponent with each iteration.
    pub shift: u32,
    pub errors: LlErrors,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LlTerm {
    pub iteration: u32,
    /// The term itself, without the shift that the engine gives it.
    pub value: Residue,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LlErrors {
    /// Failed Jacobi checks, and residues found stuck.
    pub jacobi: u32,
    pub full_check: u32,
    pub roundoff: u32,
    /// The round-off errors that came again when their steps were repeated.
    pub repeatable: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pm1State {
    /// Stage 1 on its way to `b1`, from an earlier result or else from the beginning.
    Stage1 {
        b1: u32,
        from: Option<Stage1Result>,
        chain: PrpState,
    },
    Stage2(Stage2State),
}

impl Pm1State {
    /// The B1 that this state has reached or is on its way to.
    pub fn b1(&self) -> u32 {
        match self {
            Self::Stage1 { b1, .. } | Self::Stage2(Stage2State { b1, .. }) => *b1,
        }
    }
}

/// A finished stage 1, which a later one extends.
#[derive(Clone, Debug, PartialEq)]
pub struct Stage1Result {
    pub b1: u32,
    pub base: Residue,
    /// The number of failed checks on the way to it.
    pub errors: u32,
}

/// P-1 once stage 1 is complete. It suits either method of stage 2, and any B2.
#[derive(Clone, Debug, PartialEq)]
pub struct Stage2State {
    pub b1: u32,
    /// The result of stage 1.
    pub base: Residue,
    /// The bound above which stage 2 began. It is `b1`, unless the work line asked for a later start.
    pub covered_after: u64,
    /// The bound up to which the product covers every prime above `covered_after`.
    pub covered_to: u64,
    pub product: Residue,
    /// The number of failed checks in both stages.
    pub errors: u32,
}

impl Stage2State {
    /// The state before stage 2 starts.
    pub fn new(b1: u32, base: Residue, errors: u32) -> Self {
        let product = Residue::new(base.exponent(), 1u32);
        Self { b1, base, covered_after: b1.into(), covered_to: b1.into(), product, errors }
    }
}

/// The body of a PRP proof. Its power is the number of middles.
#[derive(Clone, Debug, PartialEq)]
pub struct Proof {
    /// The last value of the test, 3^(2^E).
    pub last: Residue,
    pub middles: Vec<Residue>,
}
