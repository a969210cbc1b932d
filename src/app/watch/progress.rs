//! Shows a task's progress: as log lines in PRPLL's columns, as a bar, and in the worker's status.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::clock::clock_time;
use super::monitor::Monitor;
use super::records::Position;
use crate::algo::{CheckStatus, Phase, Progress};
use crate::app::process::logger::BARS;
use crate::task::{Outcome, Task};

/// The time between updates of the bar and the status, when there is no log line.
const UPDATE_GAP: Duration = Duration::from_secs(1);

pub struct Display<'a> {
    exponent: u32,
    bar: ProgressBar,
    monitor: Option<&'a Monitor>,
    /// The position that the bar and the status show, and the time at which they got it.
    shown: Option<(Position, Instant)>,
}

impl<'a> Display<'a> {
    pub fn new(exponent: u32, show_bar: bool, monitor: Option<&'a Monitor>) -> Self {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {msg}").expect("the template is valid");
        let bar = if show_bar { BARS.add(ProgressBar::no_length().with_style(style)) } else { ProgressBar::hidden() };
        Self { exponent, bar, monitor, shown: None }
    }

    pub fn show(&mut self, progress: &Progress) {
        let position = Position {
            exponent: self.exponent,
            stage: stage_name(progress.phase).into(),
            steps_done: progress.done,
            steps_total: progress.total,
            microseconds_per_step: progress.step_time.map(|time| time.as_secs_f64() * 1e6),
            eta_seconds: progress.eta.as_ref().map(Duration::as_secs_f64),
            roundoff: progress.roundoff,
            errors: progress.errors,
        };
        log::info!("{}", line(progress, &position));
        self.update(position);
        if let (CheckStatus::Failed, Some(monitor)) = (progress.status, self.monitor) {
            monitor.count_error(format!("a check of M{} has failed at {}", self.exponent, progress.done));
        }
    }

    /// Moves the bar and the status with the clock, however far apart the log lines are.
    pub fn advance(&mut self, done: u64, step_time: Option<Duration>, eta: Option<Duration>) {
        let Some((last, _)) = self.shown.as_ref().filter(|(_, since)| since.elapsed() >= UPDATE_GAP) else { return };
        let position = Position {
            steps_done: done,
            microseconds_per_step: step_time.map(|time| time.as_secs_f64() * 1e6),
            eta_seconds: eta.as_ref().map(Duration::as_secs_f64),
            ..last.clone()
        };
        self.update(position);
    }

    fn update(&mut self, position: Position) {
        self.shown = Some((position.clone(), Instant::now()));
        let eta = position.eta_seconds.map(|eta| format!(" ETA {}", clock_time(eta))).unwrap_or_default();
        self.bar.set_prefix(format!("{} M{}", position.stage, self.exponent));
        self.bar.set_length(position.steps_total);
        self.bar.set_position(position.steps_done);
        self.bar.set_message(format!("{:.2}%{eta}", position.percent()));

        if let Some(monitor) = self.monitor {
            monitor.set_position(position);
        }
    }
}

impl Drop for Display<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        BARS.remove(&self.bar);
    }
}

pub fn stage_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Prp => "PRP",
        Phase::Ll => "LL",
        Phase::Cert => "Cert",
        Phase::Verify => "verify",
        Phase::Repair => "repair",
        Phase::Stage1 => "P-1 stage 1",
        Phase::Stage2 => "P-1 stage 2",
    }
}

fn line(progress: &Progress, position: &Position) -> String {
    let &Progress { done, res64, roundoff, errors, .. } = progress;
    let mark = match progress.status {
        CheckStatus::Loaded => return format!("OK {done:9} on-load: {}, {res64:016x}", position.stage),
        CheckStatus::Unchecked => "  ",
        CheckStatus::Passed => "OK",
        CheckStatus::Failed => "EE",
    };
    let speed = position.microseconds_per_step.unwrap_or(0.0);
    let eta = position.eta_seconds.map_or_else(|| "unknown".into(), clock_time);
    let errors = if errors > 0 { format!("; errors {errors}") } else { String::new() };
    // The speed comes again as a whole number with its unit, the only form that AutoPrimeNet reads from a log.
    let summary = format!("{} {:.2}% at {speed:.0} us/it", position.stage, position.percent());
    format!("{mark} {done:9} {res64:016x} {speed:6.1} ETA {eta}; roundoff {roundoff:.3}; {summary}{errors}")
}

pub fn verdict(task: &Task, outcome: &Outcome) -> String {
    let factors: String = task.known_factors.iter().map(|factor| format!("/{factor}")).collect();
    let number = format!("M{}{factors}", task.exponent);
    match outcome {
        Outcome::Prp { probable_prime: true, .. } => format!("{number} is a probable prime!"),
        Outcome::Prp { residue, .. } => format!("{number} is composite, res64 {:016x}", residue.res64()),
        Outcome::Ll { prime: true, .. } => format!("{number} is prime!"),
        Outcome::Ll { res64, .. } => format!("{number} is composite, res64 {res64:016x}"),
        Outcome::Cert { .. } => format!("the Cert of {number} is done"),
        Outcome::Pm1 { factors, .. } if factors.is_empty() => format!("P-1 found no factor of {number}"),
        Outcome::Pm1 { factors, .. } => {
            let factors: Vec<_> = factors.iter().map(ToString::to_string).collect();
            format!("{number} is divisible by {}", factors.join(" and by "))
        }
    }
}
