//! The text of `-status`: the workers, what is wrong, any new prime, the queue and the recent results.

use super::clock::clock_time;
use super::listing::{QueuedTask, RecentResult};
use super::new_primes;
use super::records::{State, Status};
use super::survey::Survey;

pub const HEADINGS: [&str; 12] =
    ["Worker", "Card", "Unique id", "State", "Task", "Progress", "us/it", "ETA", "Errors", "Temp", "Power", "Clock"];

pub fn text(surveys: &[Survey]) -> String {
    let workers = |survey: &Survey| survey.workers.iter().map(cells).collect();
    let mut text = table(surveys, HEADINGS, workers);
    for survey in surveys {
        let name = &survey.folder;
        text.extend(survey.troubles.iter().map(|trouble| format!("Trouble in {name}: {trouble}\n")));
        let messages = survey.new_primes.iter().map(|prime| new_primes::message(prime).join("\n  "));
        text.extend(messages.map(|message| format!("In {name}: {message}\n")));
    }
    if surveys.iter().any(|survey| !survey.queue.is_empty()) {
        let tasks = |survey: &Survey| survey.queue.iter().map(QueuedTask::cells).collect();
        text += &format!("\nQueue\n{}", table(surveys, QueuedTask::HEADINGS, tasks));
    }
    if surveys.iter().any(|survey| !survey.results.is_empty()) {
        let results =
            |survey: &Survey| survey.recent_results().into_iter().map(|result| first_seven(result.cells())).collect();
        text += &format!("\nRecent results\n{}", table(surveys, first_seven(RecentResult::HEADINGS), results));
    }
    text
}

fn first_seven<T: Clone>(columns: [T; 10]) -> [T; 7] {
    std::array::from_fn(|column| columns[column].clone())
}

/// Lines up the rows of all the folders, each after its folder's name.
fn table<const N: usize>(
    surveys: &[Survey],
    headings: [&str; N],
    rows_of: impl Fn(&Survey) -> Vec<[String; N]>,
) -> String {
    let mut rows = vec![["Folder"].iter().chain(&headings).map(ToString::to_string).collect::<Vec<_>>()];
    for survey in surveys {
        rows.extend(
            rows_of(survey).into_iter().map(|cells| [survey.folder.clone()].into_iter().chain(cells).collect()),
        );
    }
    let widths: Vec<_> =
        (0..=N).map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)).collect();
    let line = |row: &Vec<String>| {
        let padded: Vec<_> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        format!("{}\n", padded.join("  ").trim_end().replace(char::is_control, " "))
    };
    rows.iter().map(line).collect()
}

/// The cells of a worker's row. Readings that only hold while the worker runs are left out once it has gone.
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
