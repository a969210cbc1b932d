//! What the user has asked of the client, and what it is told about the workers.

use std::sync::Arc;
use std::time::Duration;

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
    /// If this or `days_of_work` is None, the last choice stands, whether it was made here or on PrimeNet's web site.
    pub work_preference: Option<u32>,
    pub days_of_work: Option<f64>,
    /// New assignments lie within these. The lower one does not hold for Certs, which are short at any exponent.
    pub min_exponent: Option<u32>,
    pub max_exponent: Option<u32>,
    /// The share of time for Cert work, in percent.
    pub cert_share: Option<u32>,
    pub check_in: Duration,
    pub timeout: Duration,
    pub keep_proofs: bool,
    /// What to do in place of any work.
    pub give_back: Option<GiveBack>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GiveBack {
    All,
    Exponent(u32),
}

/// What the client needs to know of the workers.
pub struct Computer {
    pub folder: Arc<Folder>,
    pub workers: Vec<WorkerFiles>,
    pub device: String,
    pub max_exponent: u32,
    /// What a worker is doing now.
    pub progress: fn(worker: usize) -> Option<Progress>,
    /// Whether the workers are to end after their tasks, and so need no more.
    pub is_finishing: fn() -> bool,
}

/// Where the client says what is wrong at the moment.
#[derive(Clone, Default)]
pub struct ClientTroubles {
    /// These keep finished work from reaching the server.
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
