//! The rows for a folder's queued tasks and recent results, which the table, the JSON and the report all show.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::forecast;
use super::plot::local_time;
use super::records::Status;
use crate::files::{self, Entry, ResultLine, WorkerFiles};
use crate::known_primes;
use crate::primenet::{Deliveries, Delivery, Forecast};

#[derive(Serialize)]
pub struct QueuedTask {
    /// The worker that the file belongs to. A pool's file has none.
    pub worker: Option<usize>,
    pub file: String,
    pub exponent: u32,
    pub kind: String,
    /// The task in words.
    pub task: String,
    pub stage: Option<&'static str>,
    pub percent: f64,
    pub end_unix_seconds: Option<i64>,
}

/// A result of this or another program.
#[derive(Serialize)]
pub struct RecentResult {
    pub timestamp: String,
    pub exponent: u32,
    pub kind: String,
    pub outcome: &'static str,
    /// The res64 or the factors.
    pub value: String,
    /// The state of the result. That of another program's result is unknown.
    pub sent: Option<Delivery>,
    /// The state of its proof, if it has one.
    pub proof: Option<Delivery>,
    pub error_code: String,
    pub user: String,
    pub computer: String,
}

impl QueuedTask {
    pub const HEADINGS: [&str; 5] = ["Worker", "File", "Task", "Progress", "Should end"];

    /// The tasks in the folder's work files and in its pool. A file that cannot be read is its worker's trouble.
    pub fn all(dir: &Path, statuses: &[Status], pool: Option<&Path>) -> Vec<Self> {
        let queued = files::queued_entries(dir, pool).unwrap_or_default();
        let of_file = |lines: &[(PathBuf, Entry)]| {
            let path = &lines[0].0;
            let worker = (path.parent() == Some(dir)).then(|| WorkerFiles::worker_of(path));
            let status = statuses.iter().find(|status| Some(status.worker) == worker);
            let entries = lines.iter().map(|(_, entry)| entry.clone()).collect();
            let file = path.strip_prefix(dir).unwrap_or(path).display().to_string();
            forecast::of_queue(dir, status, entries).into_iter().map(move |it| Self::new(worker, file.clone(), &it))
        };
        queued.chunk_by(|one, next| one.0 == next.0).flat_map(of_file).collect()
    }

    fn new(worker: Option<usize>, file: String, Forecast { entry, stage, end_unix_seconds, .. }: &Forecast) -> Self {
        let first = if entry.pm1_first.is_some() { "P-1 and " } else { "" };
        Self {
            worker,
            file,
            exponent: entry.task.exponent,
            kind: format!("{first}{}", entry.task.work.name()),
            task: format!("{first}{}", entry.task),
            stage: stage.map(|(name, _)| name),
            percent: stage.map_or(0.0, |(_, share)| 100.0 * share),
            end_unix_seconds: *end_unix_seconds,
        }
    }

    pub fn cells(&self) -> [String; 5] {
        let of_stage = self.stage.and_then(|stage| stage.strip_prefix('S')).map(|number| format!(" of stage {number}"));
        [
            self.worker.map_or("-".into(), |worker| worker.to_string()),
            self.file.clone(),
            self.task.clone(),
            format!("{:.2}%{}", self.percent, of_stage.unwrap_or_default()),
            self.end_unix_seconds.map_or("unknown".into(), |end| local_time(end, "%Y-%m-%d %H:%M")),
        ]
    }
}

impl RecentResult {
    /// The headings of all the columns. The table of `-status` has room only for the first seven.
    pub const HEADINGS: [&str; 10] = [
        "Time (UTC)",
        "Exponent",
        "Work",
        "Outcome",
        "Res64 or factors",
        "Result",
        "Proof",
        "Error code",
        "User",
        "Computer",
    ];

    /// The folder's results, newest first. `named` is a results file that may have any name.
    pub fn all(dir: &Path, named: Option<&Path>) -> Vec<Self> {
        let (lines, deliveries) = (files::all_results(dir, named, |_| true).unwrap_or_default(), Deliveries::read(dir));
        let mut results: Vec<_> = lines.iter().rev().filter_map(|line| Self::new(line, &deliveries)).collect();
        results.sort_by(|one, other| other.timestamp.cmp(&one.timestamp));
        results
    }

    fn new(line: &ResultLine, deliveries: &Deliveries) -> Option<Self> {
        let json: Value = serde_json::from_str(&line.text).ok()?;
        let field = |name: &str| text(&json[name]);
        let exponent = field("exponent").parse().ok()?;
        let outcome = match field("status").as_str() {
            "P" if !json["known-factors"].is_null() => "cofactor is a probable prime",
            "P" if known_primes::is_known(exponent) => "known prime",
            "P" if field("worktype") == "LL" => "prime",
            "P" => "probable prime",
            "C" => "composite",
            "F" => "factor found",
            "NF" => "no factor",
            _ => "done",
        };
        Some(Self {
            timestamp: field("timestamp"),
            exponent,
            kind: field("worktype"),
            outcome,
            value: field("res64") + &field("factors"),
            sent: line.record().map(|result| deliveries.of_result(&line.text, result)),
            proof: line.record().and_then(|result| deliveries.of_proof(&line.text, result)),
            error_code: field("error-code"),
            user: field("user"),
            computer: field("computer"),
        })
    }

    pub fn cells(&self) -> [String; 10] {
        let [sent, proof] = [self.sent, self.proof].map(|state| state.map_or("-", Delivery::name));
        let Self { timestamp, exponent, kind, outcome, value, error_code, user, computer, .. } = self;
        [timestamp.as_str(), &*exponent.to_string(), kind, outcome, value, sent, proof, error_code, user, computer]
            .map(str::to_owned)
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(string) => string.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
