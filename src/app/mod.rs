//! Runs what the settings ask for. This is the only layer that picks an engine.
//!
//! A `crew` has a `worker` thread for each queue. On its `rounds` a worker runs one `job` at a time, under a
//! `supervisor` that replaces engines that fail. The job's `host` shows its `progress` and hands saves to a `writer`.

mod commands;
mod crew;
pub mod engines;
mod exit;
mod host;
mod job;
pub mod logger;
mod online;
mod progress;
mod proof_room;
mod rounds;
pub mod settings;
mod stop;
mod supervisor;
mod watch;
mod worker;
mod writer;

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

pub use exit::Exit;
use settings::{Command, Settings};

pub fn run(settings: &Settings) -> Result<Exit> {
    if let Some(command) = &settings.engine.command {
        return commands::device_command(command, settings);
    }
    if let Some(primenet @ crate::primenet::Settings { give_back: Some(which), .. }) = &settings.primenet {
        return online::give_back(primenet, *which);
    }
    match &settings.command {
        Command::Worktodo => crew::run(settings, None),
        Command::Single(task) => crew::run(settings, Some(task)),
        Command::Residue { task, iterations } => commands::residue(settings, task, *iterations),
        Command::Verify(path) => commands::verify(settings, path),
        Command::TimeProof(exponent) => commands::time_proof(settings, *exponent),
        Command::Status(folders) => answer(&watch::status_table(folders)?),
        Command::Report(path) => watch::write_report(settings, path).map(|()| Exit::Finished),
        Command::Print(text) => answer(text),
    }
}

/// Prints a command's answer. A reader that has gone, as `head` does, is no error.
fn answer(text: &str) -> Result<Exit> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(Exit::Finished),
    }
}
