//! The status and history files. Other programs read them, so fields may be added but never changed.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::files::disk;

pub const VERSION: u32 = 1;
/// A running worker rewrites its status at least this often.
pub const HEARTBEAT: Duration = Duration::from_secs(10);
/// This holds about a month of samples. One older file of this size is kept too.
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
    /// What is wrong with the worker or the PrimeNet client. Version 0.1.0 did not write this field.
    #[serde(default)]
    pub troubles: Vec<String>,
    /// The exponents of the new primes that have been found in the folder. Version 0.1.0 did not write this field.
    #[serde(default)]
    pub new_primes: Vec<u32>,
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

/// How far a task has come. Steps are squarings, or products in stage 2 of P-1.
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
    /// Readers never see half a file. It is not synced, because nothing is lost with it.
    pub fn write(&self) -> io::Result<()> {
        let path = disk::follow_links(Path::new(&format!("status-{}.json", self.worker)));
        let draft = path.with_extension("new");
        fs::write(&draft, serde_json::to_string_pretty(self)? + "\n")?;
        disk::copy_access(&path, &draft);
        fs::rename(draft, path)
    }

    /// Reads the status of every worker that has run in the folder, in the order of their numbers.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let mut statuses = Vec::new();
        for entry in fs::read_dir(folder).with_context(|| format!("cannot read the folder {}", folder.display()))? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with("status-") && name.ends_with(".json") {
                match serde_json::from_slice::<Self>(&fs::read(&path)?) {
                    Ok(status) => statuses.push(status),
                    Err(error) => log::warn!("{} is damaged ({error}); the next run rewrites it", path.display()),
                }
            }
        }
        statuses.sort_by_key(|status| status.worker);
        Ok(statuses)
    }

    /// Whether the worker went away without a last word, as after a kill or a power cut.
    pub fn is_silent(&self) -> bool {
        let age = chrono::Utc::now().timestamp().saturating_sub(self.updated_unix_seconds);
        !self.state.is_final() && age > 3 * HEARTBEAT.as_secs() as i64
    }

    pub fn is_running(&self) -> bool {
        !self.state.is_final() && !self.is_silent()
    }

    pub fn is_in_trouble(&self) -> bool {
        self.is_silent() || self.state == State::Failed || !self.troubles.is_empty()
    }

    pub fn state_name(&self) -> String {
        if self.is_silent() { "silent".into() } else { format!("{:?}", self.state).to_lowercase() }
    }
}

impl Sample {
    /// The older file, then the current one.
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

    /// Passes over lines that a crash cut short.
    pub fn read_all(worker: usize) -> Vec<Self> {
        let bytes: Vec<u8> = Self::paths(worker).iter().flat_map(fs::read).flatten().collect();
        bytes.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect()
    }
}
