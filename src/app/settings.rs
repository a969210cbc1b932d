//! What the user asked for, checked and with defaults filled in. Paths are relative to the work folder.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::engines::EngineSettings;
use crate::algo::{Pace, ll, pm1, proof};
use crate::task::Task;

/// The work folder. The process has entered it, and an empty path keeps the names in messages short.
pub fn work_folder() -> &'static Path {
    Path::new("")
}

#[derive(Debug)]
pub enum Command {
    Worktodo,
    /// A task named on the command line.
    Single(Task),
    Residue {
        task: Task,
        iterations: u32,
    },
    Verify(PathBuf),
    TimeProof(u32),
    Status {
        folders: Vec<PathBuf>,
        format: StatusFormat,
        /// Whether trouble is to show in the exit code.
        check: bool,
    },
    /// Lists the lines that have been drawn from the pool, or gives back those of an exponent or a computer.
    Reclaim {
        pool: PathBuf,
        which: Option<String>,
    },
    Report(PathBuf),
    /// Gives up on results that PrimeNet has not accepted.
    Dismiss(crate::primenet::Selection),
    Print(String),
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum StatusFormat {
    #[default]
    Table,
    Json,
    Prometheus,
}

#[derive(Debug)]
pub struct Settings {
    pub command: Command,
    pub engine: EngineSettings,
    pub queue: QueueSettings,
    pub user: Option<String>,
    pub computer: Option<String>,
    pub primenet: Option<crate::primenet::Settings>,
    pub sharing: SharingSettings,
    pub checks: CheckSettings,
    pub saves: SaveSettings,
    pub proof: ProofSettings,
    pub pm1: Pm1Settings,
    /// The number of steps after which each worker stops.
    pub step_limit: Option<u64>,
    pub log_every: u32,
    pub show_bar: bool,
    /// The program that is told of events, and its arguments.
    pub on_event: Option<Vec<String>>,
}

impl Settings {
    pub fn pace(&self) -> Pace {
        Pace { log_step: self.log_every, save_interval: self.saves.every, ..Pace::default() }
    }
}

#[derive(Debug)]
pub struct QueueSettings {
    pub workers_per_processor: usize,
    pub results: Option<PathBuf>,
    pub pool: Option<PathBuf>,
    pub smallest_first: bool,
    pub wait: bool,
}

#[derive(Debug)]
pub struct SharingSettings {
    pub pause_while: Vec<String>,
    /// The most that a card is kept busy, up to 1.
    pub share_of_time: f64,
    pub max_celsius: Option<f64>,
}

#[derive(Debug)]
pub struct CheckSettings {
    pub block: Option<u32>,
    pub shift: Option<u32>,
    pub ll_check: ll::Check,
}

#[derive(Debug)]
pub struct SaveSettings {
    pub every: Duration,
    pub generations: usize,
    pub keep_finished: bool,
    /// Whether a finished P-1 keeps its last save, and writes the result of stage 1 for GMP-ECM.
    pub keep_stage1: bool,
    /// The iteration beyond which saves are passed over.
    pub from: Option<u32>,
}

#[derive(Debug)]
pub struct ProofSettings {
    /// The power. It is 0 for no proof, and None for the best that fits.
    pub power: Option<u32>,
    pub tmp_dir: Option<PathBuf>,
    /// The most disk that the residues of all workers take together.
    pub max_bytes: Option<u64>,
    pub keep_residues: bool,
}

impl ProofSettings {
    /// The power for this exponent, disk space permitting.
    pub fn wanted_power(&self, exponent: u32) -> u32 {
        proof::possible_power(exponent, self.power.unwrap_or(proof::best_power(exponent)))
    }
}

#[derive(Debug)]
pub struct Pm1Settings {
    pub b1: Option<u64>,
    pub b2: Option<u64>,
    pub b2_ratio: Option<u32>,
    pub max_bytes: Option<u64>,
    pub max_buffers: Option<u32>,
    pub method: Option<pm1::MethodKind>,
}
