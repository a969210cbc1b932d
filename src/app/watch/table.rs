//! `-status`: one row for each worker, and below them what is wrong.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::clock::clock_time;
use super::records::{State, Status};
use crate::app::failure::bad_input;

pub const HEADINGS: [&str; 12] =
    ["Worker", "Card", "Unique id", "State", "Task", "Progress", "us/it", "ETA", "Errors", "Temp", "Power", "Clock"];

pub fn status_table(folders: &[PathBuf]) -> Result<String> {
    let mut rows = vec![["Folder"].iter().chain(&HEADINGS).map(ToString::to_string).collect::<Vec<_>>()];
    let mut trouble_lines = String::new();
    for folder in folders {
        let name = folder.display().to_string();
        let statuses = Status::read_all(folder).map_err(bad_input)?;
        if statuses.is_empty() {
            log::warn!("no worker has run in {name}; name a work folder after -status");
        }
        trouble_lines.extend(troubles(&statuses).iter().map(|trouble| format!("Trouble in {name}: {trouble}\n")));
        rows.extend(statuses.iter().map(|status| [name.clone()].into_iter().chain(cells(status)).collect()));
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let padded: Vec<_> = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        format!("{}\n", padded.join("  ").trim_end())
    };
    Ok(rows.iter().map(line).chain([trouble_lines]).collect())
}

/// Each trouble once, although those of the PrimeNet client are in every worker's status.
pub fn troubles(statuses: &[Status]) -> BTreeSet<&str> {
    statuses.iter().flat_map(|status| &status.troubles).map(String::as_str).collect()
}

/// What stands under the headings. Readings that only hold while the worker runs are left out once it has gone.
pub fn cells(status: &Status) -> [String; HEADINGS.len()] {
    let state = if status.is_silent() { "silent".into() } else { format!("{:?}", status.state).to_lowercase() };
    let running = !status.is_silent() && matches!(status.state, State::Working | State::Waiting);
    let reading = |value: Option<f64>, unit: &str| value.filter(|_| running).map(|value| format!("{value:.0} {unit}"));
    let task = status.task.as_ref();
    [
        Some(status.worker.to_string()),
        Some(status.device.clone()),
        status.device_unique_id.clone(),
        Some(state),
        task.map(|task| format!("{} M{}", task.stage, task.exponent)),
        task.map(|task| format!("{:.2}%", task.percent())),
        task.and_then(|task| task.microseconds_per_step).map(|speed| format!("{speed:.1}")),
        task.and_then(|task| task.eta_seconds).filter(|_| running).map(clock_time),
        task.map(|task| task.errors.to_string()),
        reading(status.celsius, "C"),
        reading(status.watts, "W"),
        reading(status.megahertz, "MHz"),
    ]
    .map(|cell| cell.unwrap_or_else(|| "-".into()))
}
