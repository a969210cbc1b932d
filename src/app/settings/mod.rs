//! What the user asked for, checked and with defaults filled in. Paths are relative to the work folder.

pub mod hours;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::algo::{Pace, ll, pm1, proof};
use crate::app::engines::EngineSettings;
use crate::files::disk;
use crate::live::Live;
use crate::per_worker::{PerWorker, Seat};
use crate::task::Task;
use hours::Hours;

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
    /// Finishes what has begun, and gives the rest back.
    Leave,
    /// Moves the tasks of an exponent out of the folder, into one file.
    Export {
        exponent: u32,
        file: PathBuf,
    },
    Import(PathBuf),
    /// Runs the hook once, and says how that went.
    TestEvent,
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
    pub live: Live<LiveSettings>,
    pub checks: CheckSettings,
    pub saves: SaveSettings,
    pub proof: ProofSettings,
    pub pm1: Pm1Settings,
    /// The number of steps after which each worker stops.
    pub step_limit: Option<u64>,
    pub show_bar: bool,
    pub source: Source,
}

impl Settings {
    pub fn pace(&self) -> Pace {
        let LiveSettings { log_every, save_every, .. } = self.live.get();
        Pace { log_step: log_every, save_interval: save_every, ..Pace::default() }
    }

    /// Whether a worker waits for more work instead of ending.
    pub fn waits_for_work(&self) -> bool {
        self.queue.wait || self.primenet.as_ref().is_some_and(|client| client.wishes.get().fetches_work())
    }

    /// Refuses a list whose length does not fit the workers.
    pub fn check_lists(&self, seat: Seat) -> Result<()> {
        let LiveSettings { sharing, stage2_bytes, .. } = self.live.get();
        sharing.share_of_time.check("-throttle", seat)?;
        sharing.max_celsius.check("-maxTemp", seat)?;
        stage2_bytes.check("-maxAlloc", seat)?;
        self.primenet.as_ref().map_or(Ok(()), |client| client.wishes.get().work_preference.check("-workPref", seat))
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

/// The settings that a saved `config.txt` changes while the workers run. [`LIVE_FLAGS`] names their flags.
#[derive(Clone, Debug, Default)]
pub struct LiveSettings {
    pub sharing: SharingSettings,
    /// The program that is told of events, and its arguments.
    pub on_event: Option<Vec<String>>,
    pub log_every: u32,
    pub save_every: Duration,
    /// The most device memory for a stage 2 that begins from now on. It is 0 for no limit.
    pub stage2_bytes: PerWorker<u64>,
}

/// The flags behind [`LiveSettings`] and the PrimeNet client's wishes. A change to any other needs a restart.
pub const LIVE_FLAGS: [&str; 16] = [
    "pauseWhile",
    "hours",
    "onBattery",
    "throttle",
    "maxTemp",
    "onEvent",
    "log",
    "saveEvery",
    "maxAlloc",
    "verbose",
    "workPref",
    "days",
    "minExp",
    "maxExp",
    "certWork",
    "uploadRate",
];

#[derive(Clone, Debug, Default)]
pub struct SharingSettings {
    pub pause_while: Vec<String>,
    pub hours: Option<Hours>,
    pub works_on_battery: bool,
    /// The most that a card is kept busy, up to 1.
    pub share_of_time: PerWorker<f64>,
    pub max_celsius: PerWorker<f64>,
}

impl SharingSettings {
    /// The share of the time for which one worker keeps its card busy. Without a throttle, the workers do not take turns.
    pub fn share_of(&self, seat: Seat) -> f64 {
        let share = self.share_of_time.get(seat).filter(|&share| share < 1.0);
        share.map_or(1.0, |share| share / self.share_of_time.sharers(seat) as f64)
    }
}

/// The flags that the settings were made from, and the way to read them again.
#[derive(Debug)]
pub struct Source {
    /// The name of each flag that was given, with its value as it was typed.
    pub flags: BTreeMap<String, String>,
    /// The `config.txt` files, whether or not they exist.
    files: Vec<PathBuf>,
    /// The bytes that the files had when the settings were made.
    pub first_contents: Vec<Option<Vec<u8>>>,
    pub read_again: fn() -> Result<Settings>,
}

impl Source {
    pub fn new(flags: BTreeMap<String, String>, files: Vec<PathBuf>, read_again: fn() -> Result<Settings>) -> Self {
        let source = Self { flags, files, first_contents: Vec::new(), read_again };
        Self { first_contents: source.contents(), ..source }
    }

    /// The bytes that the files have now. Their times would not do, since some file systems keep those only to two seconds.
    pub fn contents(&self) -> Vec<Option<Vec<u8>>> {
        const MAX_BYTES: u64 = 1 << 20;
        self.files.iter().map(|file| disk::read_start(file, MAX_BYTES).ok().flatten()).collect()
    }
}

#[derive(Debug)]
pub struct CheckSettings {
    pub block: Option<u32>,
    pub shift: Option<u32>,
    pub ll_check: ll::Check,
}

#[derive(Debug)]
pub struct SaveSettings {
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
    pub max_buffers: Option<u32>,
    pub method: Option<pm1::MethodKind>,
}
