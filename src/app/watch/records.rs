//! The status and history files. Other programs read them, and `docs/watching.md` lists their fields.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::files::disk;
use crate::task::Task;
use crate::troubles::without_ids;

pub const VERSION: u32 = 1;
/// The longest time between two writes of a running worker's status.
pub const HEARTBEAT: Duration = Duration::from_secs(10);
/// The size at which a history file is put aside, after about a month. One older file is kept.
const MAX_HISTORY_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    pub version: u32,
    pub worker: usize,
    pub pid: u32,
    pub updated_unix_seconds: i64,
    pub state: State,
    pub device: String,
    pub device_unique_id: Option<String>,
    pub celsius: Option<f64>,
    pub watts: Option<f64>,
    pub megahertz: Option<f64>,
    pub task: Option<Position>,
    /// What is wrong with the worker or the PrimeNet client.
    #[serde(default)]
    pub troubles: Vec<String>,
    /// The exponents of the new primes that have been found in the folder.
    #[serde(default)]
    pub new_primes: Vec<u32>,
    /// The last speed of each stage: the seconds of a step divided by the exponent, which is nearly the same for all.
    #[serde(default)]
    pub paces: BTreeMap<String, f64>,
    #[serde(default)]
    pub schedule: QueueFacts,
}

/// The settings that a reader of the status needs to list the worker's queue and results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueFacts {
    pub hours: Option<String>,
    pub smallest_first: bool,
    pub pool: Option<PathBuf>,
    pub results: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Working,
    Waiting,
    Paused,
    Finished,
    Stopped,
    Failed,
}

/// The progress of a task. Steps are squarings, or products in stage 2 of P-1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    pub exponent: u32,
    pub stage: String,
    pub steps_done: u64,
    pub steps_total: u64,
    pub microseconds_per_step: Option<f64>,
    pub eta_seconds: Option<f64>,
    pub roundoff: f32,
    pub errors: u32,
}

/// One line of the history. Round-off and errors are those since the line before.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    pub version: u32,
    pub unix_seconds: i64,
    pub exponent: u32,
    pub microseconds_per_step: Option<f64>,
    pub roundoff: f32,
    pub new_errors: u32,
    pub celsius: Option<f64>,
}

impl State {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Finished | Self::Stopped | Self::Failed)
    }
}

impl Position {
    pub fn percent(&self) -> f64 {
        100.0 * self.steps_done.min(self.steps_total) as f64 / self.steps_total.max(1) as f64
    }
}

impl Status {
    /// Replaces the file, so that readers never see half of it. It is not synced, because nothing is lost with it.
    pub fn write(&self) -> io::Result<()> {
        let path = disk::follow_links(Path::new(&format!("status-{}.json", self.worker)));
        let (draft, text) = (path.with_extension("new"), serde_json::to_string_pretty(self)? + "\n");
        let replaced = fs::write(&draft, &text).and_then(|()| {
            disk::copy_access(&path, &draft);
            fs::rename(&draft, &path)
        });
        // A full disk has no room for a new file, yet the status has to tell of it. The old file's blocks are still there.
        replaced.or_else(|error| {
            let mut file = OpenOptions::new().write(true).open(&path).map_err(|_| error)?;
            let length = file.metadata()?.len() as usize;
            file.write_all(format!("{text}{}", " ".repeat(length.saturating_sub(text.len()))).as_bytes())
        })
    }

    /// Marks the first worker as failed, for a cause that has kept all of them from starting.
    pub fn record_failure_to_start(cause: &str) {
        let last = Self::read_all(Path::new(".")).unwrap_or_default().into_iter().find(|status| status.worker == 0);
        let status = Self {
            version: VERSION,
            pid: std::process::id(),
            updated_unix_seconds: chrono::Utc::now().timestamp(),
            state: State::Failed,
            troubles: vec![without_ids(cause)],
            ..last.unwrap_or_default()
        };
        let _ = status.write();
    }

    /// Takes troubles that the user has dealt with out of the files of workers that are not running.
    pub fn forget_troubles(dealt_with: &[String]) -> Result<()> {
        for mut status in Self::read_all(Path::new("."))?.into_iter().filter(|status| !status.is_running()) {
            status.troubles.retain(|trouble| !dealt_with.contains(trouble));
            status.write()?;
        }
        Ok(())
    }

    /// Reads the status of every worker that has run in the folder, in the order of their numbers.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let mut statuses = Vec::new();
        for entry in fs::read_dir(folder).with_context(|| format!("cannot read the folder {}", folder.display()))? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with("status-") && name.ends_with(".json") {
                match serde_json::from_slice::<Self>(&fs::read(&path)?) {
                    Ok(status) => statuses
                        .push(Self { troubles: status.troubles.iter().map(|it| without_ids(it)).collect(), ..status }),
                    Err(error) => log::warn!("{} is damaged ({error}); the next run rewrites it", path.display()),
                }
            }
        }
        statuses.sort_by_key(|status| status.worker);
        Ok(statuses)
    }

    /// Whether the worker has stopped writing its status without having ended, as after a kill or a power cut.
    pub fn is_silent(&self) -> bool {
        let age = chrono::Utc::now().timestamp().saturating_sub(self.updated_unix_seconds);
        !self.state.is_final() && age > 3 * HEARTBEAT.as_secs() as i64
    }

    /// The seconds that the worker needs for this many squarings of a task. None until it has shown any speed.
    pub fn seconds_for(&self, task: &Task, steps: f64) -> Option<f64> {
        let pace = self.paces.get(task.work.name()).or_else(|| self.paces.values().min_by(|a, b| a.total_cmp(b)))?;
        Some(pace * f64::from(task.exponent) * steps)
    }

    pub fn is_running(&self) -> bool {
        !self.state.is_final() && !self.is_silent()
    }

    /// The troubles that the worker has written, and its silence or failure. `silence` is the likely cause of the former.
    pub fn all_troubles(&self, silence: &str) -> Vec<String> {
        let ending = match self.state {
            _ if self.is_silent() => Some(format!("has not been heard from; {silence}")),
            State::Failed if self.troubles.is_empty() => Some("has failed; its log says why".to_owned()),
            _ => None,
        };
        self.troubles.iter().cloned().chain(ending.map(|what| format!("worker {} {what}", self.worker))).collect()
    }

    pub fn is_in_trouble(&self) -> bool {
        !self.all_troubles("").is_empty()
    }

    pub fn state_name(&self) -> String {
        if self.is_silent() { "silent".into() } else { format!("{:?}", self.state).to_lowercase() }
    }
}

impl Sample {
    /// The paths of a worker's history: the older file, then the current one.
    fn paths(worker: usize) -> [PathBuf; 2] {
        [format!("history-{worker}.old.jsonl").into(), format!("history-{worker}.jsonl").into()]
    }

    pub fn append(&self, worker: usize) -> io::Result<()> {
        let [older, current] = Self::paths(worker).map(|path| disk::follow_links(&path));
        if fs::metadata(&current).is_ok_and(|file| file.len() > MAX_HISTORY_BYTES) {
            fs::rename(&current, older)?;
        }
        let line = serde_json::to_string(self)? + "\n";
        OpenOptions::new().create(true).append(true).open(current)?.write_all(line.as_bytes())
    }

    /// Reads a worker's history. Lines that a crash cut short are passed over.
    pub fn read_all(worker: usize) -> Vec<Self> {
        let bytes: Vec<u8> = Self::paths(worker).iter().flat_map(fs::read).flatten().collect();
        bytes.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect()
    }
}
