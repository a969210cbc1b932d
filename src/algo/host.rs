//! All that an algorithm knows of the world outside its engine.

use std::fmt;
use std::time::Duration;

use anyhow::Result;

use crate::checkpoint::Checkpoint;
use crate::math::Residue;

/// The device idles during these calls, so slow work belongs on another thread.
pub trait Host {
    fn pace(&self) -> Pace;
    fn report(&mut self, progress: &Progress);
    /// Between reports, this is told several times a second of the position and the pace, as in [`Progress`].
    fn advanced(&mut self, _position: u64, _step_time: Option<Duration>, _eta: Option<Duration>) {}
    /// The algorithm asks this several times a second. Once the answer is true, it must stay true.
    fn stop_requested(&mut self) -> bool;
    /// Stores a checked state, after every residue kept before it. It replaces all earlier ones, even if they had
    /// come further. A state at iteration 0 serves only to carry an error count.
    fn save(&mut self, checkpoint: Checkpoint) -> Result<()>;
    /// Stores 3^(2^`iteration`) for the proof, replacing any earlier value. One that is lost is computed again.
    fn keep_residue(&mut self, iteration: u32, residue: Residue) -> Result<()>;
    /// Reads a kept residue back, or gives None if it is lost or damaged.
    fn residue(&mut self, iteration: u32) -> Option<Residue>;
    /// A PRP test has found M itself a probable prime. This comes before the proof, which may take long or fail.
    fn found_probable_prime(&mut self) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// Iterations between reports.
    pub log_step: u32,
    /// The longest time between checked saves.
    pub save_interval: Duration,
    /// There is also a check and a save at every multiple of this iteration, for work that can be checked anywhere.
    pub check_step: Option<u32>,
    /// Stop at the first state that can be checked after this many iterations.
    pub iteration_limit: Option<u64>,
}

impl Default for Pace {
    fn default() -> Self {
        Self { log_step: 20_000, save_interval: Duration::from_secs(600), check_step: None, iteration_limit: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub phase: Phase,
    pub status: Status,
    /// The iteration, or in stage 2 of P-1 the bound reached.
    pub done: u64,
    /// Where the phase ends, which for a chain under the Gerbicz check is rounded up to a whole block.
    pub total: u64,
    /// The low 64 bits of the value at `done`.
    pub res64: u64,
    /// The mean time of a squaring or product since the last report, or None if there was none.
    pub step_time: Option<Duration>,
    pub eta: Option<Duration>,
    /// The worst round-off since the last report.
    pub roundoff: f32,
    pub errors: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Prp,
    Ll,
    Cert,
    /// The long last step of verifying a proof.
    Verify,
    /// Computing a proof residue again, or checking that the kept ones follow from one another.
    Repair,
    Stage1,
    Stage2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The state that the phase starts or resumes from.
    Loaded,
    Unchecked,
    Passed,
    /// The work goes back to the last state that passed.
    Failed,
}

/// Why an algorithm gave up before its end. `app/failure.rs` decides what follows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halt {
    /// The state to resume from is wrong or belongs to other work. An older one may do.
    BadSave(&'static str),
    /// Trying again on this engine is of no use. A safer one can resume from the last save.
    Unreliable(Symptom),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symptom {
    Roundoff(f32),
    SameFailureTwice,
    TooManyFailures,
    /// A proof fails its verification although its residues have been checked.
    InvalidProof,
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadSave(cause) => write!(f, "{cause}"),
            Self::Unreliable(Symptom::Roundoff(worst)) => write!(f, "the round-off of {worst:.3} is too high"),
            Self::Unreliable(Symptom::SameFailureTwice) => write!(f, "a check failed twice with the same residue"),
            Self::Unreliable(Symptom::TooManyFailures) => write!(f, "the checks keep failing"),
            Self::Unreliable(Symptom::InvalidProof) => write!(f, "the proof keeps failing its verification"),
        }
    }
}

impl std::error::Error for Halt {}
