//! All that an algorithm knows of the world outside its engine.

use std::time::Duration;

use anyhow::Result;

use crate::checkpoint::Checkpoint;
use crate::math::Residue;

/// The algorithm's caller, which shows progress and stores states. The device idles during these calls, so slow work
/// belongs on another thread.
pub trait Host {
    /// The present intervals, which may change during a run. The iteration limit counts from the start of a phase.
    fn pace(&self) -> Pace;
    fn report(&mut self, progress: &Progress);
    /// Takes the position and the speed, as in [`Progress`]. It is called several times a second between reports.
    fn advanced(&mut self, _position: u64, _step_time: Option<Duration>, _eta: Option<Duration>) {}
    /// Whether to save and stop. It is asked several times a second. Once the answer is true, it must stay true.
    fn stop_requested(&mut self) -> bool;
    /// Stores a checked state, after every residue kept before it. It replaces all earlier ones, even if they had
    /// come further. A state at iteration 0 serves only to carry an error count.
    fn save(&mut self, checkpoint: Checkpoint) -> Result<()>;
    /// Stores 3^(2^`iteration`) for the proof, replacing any earlier value. One that is lost is computed again.
    fn keep_residue(&mut self, iteration: u32, residue: Residue) -> Result<()>;
    /// Reads a kept residue back, or gives None if it is lost or damaged.
    fn residue(&mut self, iteration: u32) -> Option<Residue>;
    /// Learns that a PRP test has found M itself a probable prime. This comes before the proof, which may take long or fail.
    fn found_probable_prime(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The intervals at which an algorithm reports, checks and stops.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The number of iterations between reports.
    pub log_step: u32,
    /// The longest time between checked saves.
    pub save_interval: Duration,
    /// The number of iterations between extra checks and saves, for work that can be checked at any iteration.
    pub check_step: Option<u32>,
    /// The number of iterations after which the work stops, at the first state that can be checked.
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
    pub status: CheckStatus,
    /// The iteration, or in stage 2 of P-1 the bound reached.
    pub done: u64,
    /// The end of the phase. For a chain under the Gerbicz check it is rounded up to a whole block.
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

/// The verdict on the state that a report shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckStatus {
    /// The state that the phase starts or resumes from.
    Loaded,
    Unchecked,
    Passed,
    /// The work goes back to the last state that passed.
    Failed,
}

/// The reason why an algorithm gave up before its end. `app/failure.rs` decides what follows.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    /// The state to resume from is wrong or belongs to other work. An older one may do.
    #[error("{0}")]
    BadSave(&'static str),
    /// Trying again on this engine is of no use. A safer one can resume from the last save.
    #[error("{0}")]
    Unreliable(Symptom),
}

/// The sign that an engine cannot be trusted.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Symptom {
    #[error("the round-off of {0:.3} is too high")]
    Roundoff(f32),
    #[error("a check failed twice with the same residue")]
    SameFailureTwice,
    #[error("the checks keep failing")]
    TooManyFailures,
    /// Only work without a second try ends at its first failure.
    #[error("a step has failed its check")]
    FailedStep,
    /// A proof fails its verification although its residues have been checked.
    #[error("the proof keeps failing its verification")]
    InvalidProof,
}
