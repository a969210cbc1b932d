//! What a job asks of its engine, and the ways in which asking can end without one.

use crate::engine::EngineError;
use crate::fft::{Arithmetic, Size};
use crate::stop::Stopped;

pub const MAX_EXPONENT: u32 = 1_000_000_000;

/// An exponent of today's first-time tests. Commands use it when the user names no work.
pub const USUAL_EXPONENT: u32 = 147_000_011;

/// What a job needs of its engine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub exponent: u32,
    /// About how many squarings are left to do.
    pub steps: u64,
    /// The job has no check that catches every error, so it needs a wider round-off margin.
    pub unchecked: bool,
    /// The engine has to check every step.
    pub checked: bool,
    /// The convolution that a polynomial stage 2 wants. If the card cannot run it, the job gets a usual engine.
    pub convolution: Option<WantedConvolution>,
    pub avoid: Option<Avoid>,
    /// The least length that the work line asks for. It holds only for doubles.
    pub min_words: Option<u32>,
    /// How often the job has had to leave an engine that gave errors. Each level gives a safer plan.
    pub fallback_level: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct WantedConvolution {
    pub size: Size,
    pub length: u32,
}

/// The arithmetic that a confirmation does without, if the card has another and the user has named none.
#[derive(Clone, Copy, Debug)]
pub enum Avoid {
    Arithmetic(Arithmetic),
    /// The arithmetic that a test would get.
    Usual,
}

impl Request {
    pub fn whole_test(exponent: u32) -> Self {
        Self { exponent, steps: exponent.into(), ..Self::default() }
    }

    /// The steps times the bits, which is roughly in proportion to the job's time.
    pub fn work(&self) -> u64 {
        self.steps.saturating_mul(self.exponent.into())
    }
}

/// The settings cannot be met for this job, or at all. The message names the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

pub fn needs_new_process(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(EngineError::NeedsNewProcess(_)))
}

/// Whether it makes no sense to try another plan after this error.
pub fn is_final(error: &anyhow::Error) -> bool {
    error.is::<Stopped>() || needs_new_process(error)
}
