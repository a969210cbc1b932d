//! Runs what the settings ask for. This is the only layer that picks an engine.
//!
//! Each module imports only those that come later in this list:
//!
//! - `workers` has a thread for each queue, and `commands` has what needs no queue.
//! - `job` takes one task from its newest save to its outcome.
//! - `watch` shows the progress, in the log, the status files and the report.
//! - `events` tells a program of the user's what happens, and `sharing` pauses or slows the work for the user.
//! - `failure` decides what an error means.
//! - `settings` holds what the user asked for, and `engines` chooses the devices and builds engines on them.
//! - `shutdown`, `desktop`, `restart`, `exit`, `logger` and `output` deal with the process as a whole.
//! - `typed_names` finds the files that a user makes by hand.

pub mod commands;
pub mod desktop;
pub mod engines;
mod events;
mod exit;
mod failure;
mod job;
pub mod logger;
mod output;
mod primenet;
pub mod restart;
pub mod settings;
mod sharing;
mod shutdown;
mod typed_names;
mod watch;
mod workers;

use anyhow::Result;

pub use exit::Exit;
use output::answer;
use settings::{Command, Settings};

pub fn run(settings: &Settings) -> Exit {
    let exit = run_command(settings).unwrap_or_else(|error| failure::report(&error));
    if !shutdown::is_only_for_restart() {
        return exit;
    }
    // On Windows this process waits for the new one, and must not leave before that one has saved.
    let _hold = shutdown::hold();
    restart::start_anew().unwrap_or_else(|error| {
        log::error!("{error:#}");
        Exit::DeviceFailed
    })
}

fn run_command(settings: &Settings) -> Result<Exit> {
    if let Some(command) = &settings.engine.command {
        return commands::device_command(command, settings);
    }
    if let Some(primenet @ crate::primenet::Settings { errand: Some(errand), .. }) = &settings.primenet {
        return primenet::run_errand(settings, primenet, *errand);
    }
    match &settings.command {
        Command::Worktodo => workers::run(settings, None),
        Command::Single(task) => workers::run(settings, Some(task)),
        Command::Residue { task, iterations } => commands::residue(settings, task, *iterations),
        Command::Verify(path) => commands::verify(settings, path),
        Command::TimeProof(exponent) => commands::time_proof(settings, *exponent),
        Command::Status { folders, format, check } => watch::show_status(folders, *format, *check),
        Command::Reclaim { pool, which } => commands::reclaim::run(pool, which.as_deref()),
        Command::Report(path) => watch::write_report(&settings.queue, path).map(|()| Exit::Finished),
        Command::Dismiss(which) => primenet::dismiss(*which),
        Command::Print(text) => answer(text),
    }
}
