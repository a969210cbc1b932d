//! The status in Prometheus's text format.

use super::records::{Position, State, Status};
use super::survey::Survey;

type Reading = fn(&Status) -> Option<f64>;

/// Each metric's name after `prpll_`, its help, and its value for a worker. Units are the base ones, as is the custom.
const METRICS: [(&str, &str, Reading); 12] = [
    ("worker_up", "Whether the worker is running.", |status| Some(status.is_running().into())),
    ("worker_in_trouble", "Whether -check would fail for it.", |status| Some(status.is_in_trouble().into())),
    ("status_timestamp_seconds", "When it was last heard from.", |status| Some(status.updated_unix_seconds as f64)),
    ("task_exponent", "The exponent of its task.", |status| Some(status.task.as_ref()?.exponent.into())),
    ("task_progress_ratio", "How much of the stage is done.", |status| Some(status.task.as_ref()?.percent() / 100.0)),
    ("task_errors", "The task's failed checks.", |status| Some(status.task.as_ref()?.errors.into())),
    ("task_roundoff", "The worst recent round-off.", |status| Some(status.task.as_ref()?.roundoff.into())),
    ("task_step_seconds", "The time of one iteration.", |status| Some(at_work(status)?.microseconds_per_step? / 1e6)),
    ("task_remaining_seconds", "The time left in the stage.", |status| at_work(status)?.eta_seconds),
    ("device_temperature_celsius", "The card's temperature.", |status| running(status)?.celsius),
    ("device_power_watts", "The card's power.", |status| running(status)?.watts),
    ("device_clock_hertz", "The card's clock.", |status| Some(running(status)?.megahertz? * 1e6)),
];

pub fn text(surveys: &[Survey]) -> String {
    let workers = || surveys.iter().flat_map(|survey| survey.workers.iter().map(move |status| (survey, status)));
    let labels =
        |survey: &Survey, status: &Status| format!("folder={},worker=\"{}\"", quoted(&survey.folder), status.worker);

    let of_folders = surveys.iter().map(|it| (format!("folder={}", quoted(&it.folder)), it.troubles.len() as f64));
    let mut text = gauge("troubles", "How many things are wrong in the folder.", of_folders);
    let primes = surveys.iter().map(|it| (format!("folder={}", quoted(&it.folder)), it.new_primes.len() as f64));
    text += &gauge("new_primes", "How many numbers have tested prime in the folder and are not known primes.", primes);
    let descriptions = workers().map(|(survey, status)| {
        let stage = status.task.as_ref().map_or("", |task| &task.stage);
        let [device, state, stage] = [&status.device, &status.state_name(), stage].map(quoted);
        (format!("{},device={device},state={state},stage={stage}", labels(survey, status)), 1.0)
    });
    text += &gauge("worker_info", "The worker's card, state and stage.", descriptions);
    for (name, help, reading) in METRICS {
        text += &gauge(name, help, workers().filter_map(|(it, status)| Some((labels(it, status), reading(status)?))));
    }
    text
}

fn running(status: &Status) -> Option<&Status> {
    status.is_running().then_some(status)
}

fn at_work(status: &Status) -> Option<&Position> {
    running(status)?.task.as_ref().filter(|_| status.state == State::Working)
}

/// Writes one metric with its help, or nothing if it has no samples.
fn gauge(name: &str, help: &str, samples: impl Iterator<Item = (String, f64)>) -> String {
    let samples: String = samples.map(|(labels, value)| format!("prpll_{name}{{{labels}}} {value}\n")).collect();
    if samples.is_empty() {
        samples
    } else {
        format!("# HELP prpll_{name} {help}\n# TYPE prpll_{name} gauge\n{samples}")
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n"))
}
