//! The table of `-status`: one row for each worker, and below them what is wrong and any new prime.

use super::clock::clock_time;
use super::new_primes;
use super::records::{State, Status};
use super::survey::Survey;

pub const HEADINGS: [&str; 12] =
    ["Worker", "Card", "Unique id", "State", "Task", "Progress", "us/it", "ETA", "Errors", "Temp", "Power", "Clock"];

pub fn text(surveys: &[Survey]) -> String {
    let mut rows = vec![["Folder"].iter().chain(&HEADINGS).map(ToString::to_string).collect::<Vec<_>>()];
    let (mut trouble_lines, mut prime_lines) = (String::new(), String::new());
    for survey in surveys {
        let name = &survey.folder;
        trouble_lines.extend(survey.troubles.iter().map(|trouble| format!("Trouble in {name}: {trouble}\n")));
        let messages = survey.new_primes.iter().map(|prime| new_primes::message(prime).join("\n  "));
        prime_lines.extend(messages.map(|message| format!("In {name}: {message}\n")));
        rows.extend(survey.workers.iter().map(|status| [name.clone()].into_iter().chain(cells(status)).collect()));
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let padded: Vec<_> = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        format!("{}\n", padded.join("  ").trim_end())
    };
    rows.iter().map(line).chain([trouble_lines, prime_lines]).collect()
}

/// What stands under the headings. Readings that only hold while the worker runs are left out once it has gone.
pub fn cells(status: &Status) -> [String; HEADINGS.len()] {
    let running = status.is_running();
    let reading = |value: Option<f64>, unit: &str| value.filter(|_| running).map(|value| format!("{value:.0} {unit}"));
    let task = status.task.as_ref();
    [
        Some(status.worker.to_string()),
        Some(status.device.clone()),
        status.device_unique_id.clone(),
        Some(status.state_name()),
        task.map(|task| format!("{} M{}", task.stage, task.exponent)),
        task.map(|task| format!("{:.2}%", task.percent())),
        task.and_then(|task| task.microseconds_per_step).map(|speed| format!("{speed:.1}")),
        task.and_then(|task| task.eta_seconds).filter(|_| running && status.state == State::Working).map(clock_time),
        task.map(|task| task.errors.to_string()),
        reading(status.celsius, "C"),
        reading(status.watts, "W"),
        reading(status.megahertz, "MHz"),
    ]
    .map(|cell| cell.unwrap_or_else(|| "-".into()))
}
