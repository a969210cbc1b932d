//! What the user has asked of the client, and what it is told about the workers.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::server::Server;
use crate::files::{Folder, WorkerFiles};
use crate::task::{Task, Work};
use crate::troubles::Troubles;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug)]
pub struct Settings {
    pub server: Server,
    pub user: String,
    pub computer: Option<String>,
    /// The kind of work. If this or `days_of_work` is None, the last choice stands, whether it was made here or on PrimeNet's web site.
    pub work_preference: Option<u32>,
    pub days_of_work: Option<f64>,
    /// The bounds on new assignments. The lower one does not hold for Certs, which are short at any exponent.
    pub min_exponent: Option<u32>,
    pub max_exponent: Option<u32>,
    /// The share of time for Cert work, in percent.
    pub cert_share: Option<u32>,
    pub check_in: Duration,
    pub timeout: Duration,
    pub keep_proofs: bool,
    pub errand: Option<Errand>,
}

impl Settings {
    pub fn fetches_work(&self) -> bool {
        self.days_of_work != Some(0.0)
    }

    pub fn allows(&self, task: &Task) -> bool {
        let least = self.min_exponent.filter(|_| !matches!(task.work, Work::Cert { .. }));
        (least.unwrap_or(0)..=self.max_exponent.unwrap_or(u32::MAX)).contains(&task.exponent)
    }
}

/// A single thing for the client to do, in place of any work.
#[derive(Clone, Copy, Debug)]
pub enum Errand {
    GiveBack(Selection),
    Resend(Selection),
}

/// The assignments or results that a command is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    All,
    Exponent(u32),
}

impl Selection {
    pub fn has(self, exponent: u32) -> bool {
        self == Self::All || self == Self::Exponent(exponent)
    }
}

/// The folder and the card that the client serves.
pub struct Computer {
    pub folder: Arc<Folder>,
    pub workers: Vec<WorkerFiles>,
    pub pool: Option<PathBuf>,
    pub device: String,
    pub max_exponent: u32,
    /// Whether this process runs under `PRPLL_FAULTS`.
    pub injects_faults: bool,
    pub view: Box<dyn WorkerView>,
}

/// What the client needs to know of the workers at the moment.
pub trait WorkerView: Send + Sync {
    fn progress(&self, worker: usize) -> Option<Progress>;

    /// Fails, with the cause, if the worker can never run the task.
    fn check_can_run(&self, worker: usize, task: &Task) -> Result<()>;

    /// The disk that each worker has for proof residues.
    fn proof_bytes(&self) -> Option<u64>;

    /// Whether the workers are to end after their tasks, and so need no more.
    fn is_finishing(&self) -> bool;

    fn is_paused(&self) -> bool;
}

/// Where the client says what is wrong at the moment.
#[derive(Clone, Default)]
pub struct ClientTroubles {
    /// The troubles that keep finished work from reaching the server.
    pub unsent: Troubles,
    pub others: Troubles,
}

pub struct Progress {
    pub exponent: u32,
    pub stage: Stage,
    pub steps_done: u64,
    pub steps_total: u64,
    pub seconds_per_step: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The squarings of a PRP test, an LL test or a Cert.
    Squarings,
    Pm1Stage1,
    Pm1Stage2,
    Proof,
}
