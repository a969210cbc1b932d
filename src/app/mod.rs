//! Runs what the settings ask for. This is the only layer that picks an engine.
//!
//! `docs/internals/architecture.md` says what each module does, and `tests/layers.rs` which may import which.

pub mod commands;
pub mod engines;
mod events;
mod failure;
mod job;
mod primenet;
pub mod process;
pub mod settings;
mod sharing;
mod watch;
mod workers;

use std::path::Path;

use anyhow::Result;

use crate::files::Folder;
use commands::{leaving, moving};
pub use process::exit::Exit;
use process::output::answer;
use process::{restart, shutdown};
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
        Command::Leave => leaving::ask(settings)?.map_or_else(|| workers::run(settings, None), Ok),
        Command::Export { exponent, file } => moving::export(settings, *exponent, file),
        Command::Import(file) => moving::import(settings, file),
        Command::TestEvent => events::test(&settings.live.get()),
        Command::Print(text) => answer(text),
    }
}

/// Shows in the status of a folder that has been in use that its settings keep the workers from starting.
pub fn record_bad_settings(error: &anyhow::Error) {
    let dir = Path::new(".");
    if watch::Status::read_all(dir).is_ok_and(|all| !all.is_empty()) && !Folder::is_in_use(dir) {
        watch::Status::record_failure_to_start(&format!("{error:#}"));
    }
}
