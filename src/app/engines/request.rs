//! What a job asks of its engine, and the ways in which asking can end without one.

use crate::engine::EngineError;
use crate::fft::Arithmetic;
use crate::stop::Stopped;

pub const MAX_EXPONENT: u32 = 1_000_000_000;

/// First-time tests, for a user who names no work.
pub const USUAL_EXPONENT: u32 = 147_000_011;

/// What a job needs of its engine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub exponent: u32,
    /// About how many squarings are left to do.
    pub steps: u64,
    /// The job has no check that catches every error, so it needs a wider round-off margin.
    pub unchecked: bool,
    /// The job is an LL test that may come to need `run_with_product`.
    pub may_check_fully: bool,
    /// The job is a stage 2 that has asked for this. It gets a usual engine if that cannot be had.
    pub convolution: Option<WantedConvolution>,
    pub avoid: Option<Avoid>,
    pub min_words: Option<u32>,
    /// How often the job has had to leave an engine that gave errors. Each step up gives a safer one.
    pub caution: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct WantedConvolution {
    pub arithmetic: Arithmetic,
    pub words: u32,
    pub length: u32,
}

/// The engine that a confirmation does without, if the card has another and the user has named none.
#[derive(Clone, Copy, Debug)]
pub enum Avoid {
    Arithmetic(Arithmetic),
    /// The one that a test would get.
    Usual,
}

impl Request {
    pub(super) fn whole_test(exponent: u32) -> Self {
        Self { exponent, steps: exponent.into(), ..Self::default() }
    }
}

/// The settings cannot be met for this job, or at all. The message names the remedy.
#[derive(Debug)]
pub struct Refusal(pub String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

pub fn needs_new_process(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(EngineError::NeedsNewProcess(_)))
}

/// Whether it makes no sense to try another plan after this error.
pub fn is_final(error: &anyhow::Error) -> bool {
    error.is::<Stopped>() || needs_new_process(error)
}
