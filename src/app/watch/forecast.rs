//! How far each queued line has come, and when it will end. `-status`, the report and PrimeNet all get this one forecast.

use std::path::Path;

use super::progress::stage_name;
use super::records::{Position, Status};
use crate::algo::Phase;
use crate::app::settings::hours::Hours;
use crate::files::{Entry, Saves, has_begun};
use crate::primenet::Forecast;
use crate::task::{Pm1Request, Task, Work};

/// The forecast for a worker's lines, in the order in which they will run. Without a status, their ends are unknown.
pub fn of_queue(dir: &Path, status: Option<&Status>, mut entries: Vec<Entry>) -> Vec<Forecast> {
    // Once the worker has ended, the names of a test's saves say how far it has come. Those of a P-1 do not.
    let position = status
        .and_then(|status| status.task.as_ref().filter(|task| status.is_running() || is_unfinished_pm1(dir, task)));
    let smallest_first = status.is_some_and(|status| status.schedule.smallest_first);
    entries.sort_by_cached_key(|Entry { task, .. }| {
        let is_running = position.is_some_and(|position| position.exponent == task.exponent);
        let is_cert = matches!(task.work, Work::Cert { .. });
        (!is_cert, !is_running, smallest_first.then(|| (!has_begun(dir, task), task.exponent)))
    });
    let hours: Option<Hours> = status.and_then(|status| status.schedule.hours.as_ref()?.parse().ok());
    let (mut end, mut position) = (Some(chrono::Utc::now().timestamp()), position);
    let forecast = |entry: Entry| {
        let position = position.take_if(|position| position.exponent == entry.task.exponent);
        let (stage, steps_left) = progress(dir, &entry, position);
        let seconds = status.and_then(|status| status.seconds_for(&entry.task, steps_left));
        end = end.zip(seconds).map(|(start, seconds)| match &hours {
            Some(hours) => hours.end_of_work(start, seconds),
            None => start.saturating_add(seconds.ceil() as i64),
        });
        Forecast { entry, stage, seconds, end_unix_seconds: end }
    };
    entries.into_iter().map(forecast).collect()
}

fn is_unfinished_pm1(dir: &Path, position: &Position) -> bool {
    position.stage.starts_with("P-1") && has_begun(dir, &Task::new(position.exponent, Work::Pm1(Pm1Request::default())))
}

/// The stage that a line is in, with the share of it that is done, and the squarings that the line has left.
fn progress(dir: &Path, entry: &Entry, now: Option<&Position>) -> (Option<(&'static str, f64)>, f64) {
    let share_in = |phase| now.filter(|now| now.stage == stage_name(phase)).map(|now| now.percent() / 100.0);
    let squarings = |name, phase| {
        let total = steps(entry.task.exponent, entry.task.work);
        let saved = || Saves::new(dir, &entry.task, 1).newest_position().map(|done| (f64::from(done) / total).min(1.0));
        let is_proving = share_in(Phase::Verify).or(share_in(Phase::Repair)).map(|_| 1.0);
        let share = share_in(phase).or(is_proving).or_else(saved);
        (share.map(|share| (name, share)), total * (1.0 - share.unwrap_or(0.0)))
    };
    let (test_stage, test_steps) = match entry.task.work {
        Work::Prp(_) => squarings("PRP", Phase::Prp),
        Work::Ll => squarings("LL", Phase::Ll),
        Work::Cert { .. } => squarings("CERT", Phase::Cert),
        Work::Pm1(_) => (None, 0.0),
    };
    let work @ Work::Pm1(_) = entry.next_task().work else { return (test_stage, test_steps) };
    let (stage, share_left) = match (share_in(Phase::Stage1), share_in(Phase::Stage2)) {
        (Some(share), _) => (Some(("S1", share)), 1.0 - share / 2.0),
        (_, Some(share)) => (Some(("S2", share)), (1.0 - share) / 2.0),
        _ => (test_stage, 1.0),
    };
    (stage, share_left * steps(entry.task.exponent, work) + test_steps)
}

/// About the number of squarings that a task costs.
fn steps(exponent: u32, work: Work) -> f64 {
    match work {
        Work::Prp(_) | Work::Ll => exponent.into(),
        Work::Cert { squarings } => squarings.into(),
        // Stage 1 has 1.44 squarings for each unit of B1, and stage 2 usually costs as much again.
        Work::Pm1(Pm1Request { b1: Some(b1), .. }) => 3.0 * b1 as f64,
        // Chosen bounds cost about half of what they are expected to save, a few percent of a test.
        Work::Pm1(_) => f64::from(exponent) / 50.0,
    }
}
