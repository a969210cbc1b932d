//! What the user has asked of the client, and what it is told about the workers.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::server::Server;
use crate::files::{Entry, Folder, WorkerFiles};
use crate::live::Live;
use crate::per_worker::{PerWorker, Seat};
use crate::task::{Task, Work};
use crate::troubles::Troubles;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug)]
pub struct Settings {
    pub server: Server,
    pub user: String,
    pub computer: Option<String>,
    pub wishes: Live<Wishes>,
    pub check_in: Duration,
    pub timeout: Duration,
    pub keep_proofs: bool,
    pub errand: Option<Errand>,
}

/// The settings that may change while the client runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wishes {
    /// The kind of work. Without it, or without `days_of_work`, the last choice stands, be it made here or on the web site.
    pub work_preference: PerWorker<u32>,
    pub days_of_work: Option<f64>,
    /// The bounds on new assignments. The lower one does not hold for Certs, which are short at any exponent.
    pub min_exponent: Option<u32>,
    pub max_exponent: Option<u32>,
    /// The share of time for Cert work, in percent.
    pub cert_share: Option<u32>,
    /// The most bytes of a proof that are sent in a second.
    pub upload_rate: Option<u64>,
}

impl Wishes {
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
    pub workers_on_card: usize,
    pub pool: Option<PathBuf>,
    pub device: String,
    pub max_exponent: u32,
    /// Whether this process runs under `PRPLL_FAULTS`.
    pub injects_faults: bool,
    pub view: Box<dyn WorkerView>,
}

impl Computer {
    pub fn seat(&self, worker: usize) -> Seat {
        Seat { worker, workers: self.workers.len(), on_card: self.workers_on_card }
    }
}

/// What the client needs to know of the workers at the moment.
pub trait WorkerView: Send + Sync {
    /// The forecast for a worker's lines, in the order in which they will run.
    fn forecast(&self, worker: usize, entries: Vec<Entry>) -> Vec<Forecast>;

    /// The mean time in a day for which the cards work, given the hours and the throttle.
    fn hours_per_day(&self) -> f64;

    /// Fails, with the cause, if the worker can never run the task.
    fn check_can_run(&self, worker: usize, task: &Task) -> Result<()>;

    /// The disk that each worker has for proof residues.
    fn proof_bytes(&self) -> Option<u64>;

    /// Whether the workers are to end after their tasks, and so need no more.
    fn is_finishing(&self) -> bool;

    /// Whether the user is leaving, and wants the lines that have not begun given back.
    fn is_leaving(&self) -> bool;

    fn is_paused(&self) -> bool;
}

/// The places where the client says what is wrong at the moment.
#[derive(Clone, Default)]
pub struct ClientTroubles {
    /// The troubles that keep finished work from reaching the server.
    pub unsent: Troubles,
    pub others: Troubles,
}

/// How far a line has come, and when it will end.
pub struct Forecast {
    pub entry: Entry,
    /// The stage that has begun, by PrimeNet's name, and the share of it that is done.
    pub stage: Option<(&'static str, f64)>,
    /// The seconds of work that the line has left. This and its end are None while the worker's speed is unknown.
    pub seconds: Option<f64>,
    pub end_unix_seconds: Option<i64>,
}

impl Forecast {
    /// The time until the line ends, which includes the lines ahead of it and the hours without work.
    pub fn seconds_to_end(&self) -> Option<i64> {
        Some((self.end_unix_seconds? - chrono::Utc::now().timestamp()).max(0))
    }
}
