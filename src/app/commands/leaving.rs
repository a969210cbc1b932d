//! `-leave` and `leave.txt`: the verdict on whether the computer may be switched off for good.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::app::process::exit::Exit;
use crate::app::process::output::answer;
use crate::app::process::shutdown;
use crate::app::settings::Settings;
use crate::app::sharing::finish::LEAVE;
use crate::app::watch::{RecentResult, Status};
use crate::files::{self, BegunLines, Discovery, Folder, WorkFile, disk};
use crate::primenet::{Delivery, autoprimenet_serves};

/// Asks for the leave. Returns None if no prpll is running here, so that this process has to do the work.
pub fn ask(settings: &Settings) -> Result<Option<Exit>> {
    let dir = Path::new(".");
    disk::write_atomically(Path::new(LEAVE.0), b"Delete this file to take prpll -leave back.\n")?;
    if !Folder::is_in_use(dir) {
        return Ok(None);
    }
    log::info!(
        "the prpll that is running here now finishes what has begun; this waits for it, and Ctrl-C does not stop it"
    );
    // A process that starts anew after a driver's fault lets go of the folder for a moment.
    let is_running = || Folder::is_in_use(dir) || shutdown::sleep(Duration::from_secs(2)) && Folder::is_in_use(dir);
    while is_running() {
        shutdown::sleep(Duration::from_millis(250));
    }
    let (exit, verdict) = verdict(settings)?;
    answer(&format!("{verdict}\n")).map(|_| Some(exit))
}

/// Says whether all is done, once the workers have ended.
pub fn conclude(settings: &Settings) -> Result<Exit> {
    let (exit, verdict) = verdict(settings)?;
    // While the client has work left, the file stays, so that a service that starts again does not fetch new work.
    if exit == Exit::Finished || settings.primenet.is_none() {
        LEAVE.take();
    }
    log::log!(if exit == Exit::Finished { log::Level::Info } else { log::Level::Warn }, "{verdict}");
    Ok(exit)
}

fn verdict(settings: &Settings) -> Result<(Exit, String)> {
    let obstacles = obstacles(settings)?;
    Ok(if obstacles.is_empty() {
        (Exit::Finished, "All is done and sent. This machine may now be switched off or destroyed.".into())
    } else {
        (Exit::Unsent, format!("Do NOT destroy this machine yet:\n  {}", obstacles.join("\n  ")))
    })
}

/// What would be lost with the folder. This goes by the files, since another process or AutoPrimeNet may have done the work.
fn obstacles(settings: &Settings) -> Result<Vec<String>> {
    let (dir, mut found) = (Path::new("."), Vec::new());
    let begun = BegunLines::read(dir);
    for (_, entry) in files::queued_entries(dir, None)? {
        let (task, exponent) = (&entry.task, entry.task.exponent);
        if begun.has(&entry) {
            found.push(format!("the {task} has begun and is not finished; run -leave again, or -export {exponent}"));
        } else if entry.aid().is_some() {
            found.push(format!("the {task} is still reserved; give it back with -primenet, or on the web site"));
        }
    }
    if !WorkFile::all_with_unfinished_change(dir)?.is_empty() {
        found.push("a result has not been written yet; run -leave again".into());
    }
    let of_last_run = Status::read_all(dir)?.into_iter().find_map(|status| status.schedule.results);
    let results = RecentResult::all(dir, settings.queue.results.clone().or(of_last_run).as_deref());
    let remedy =
        if autoprimenet_serves(dir) { "let AutoPrimeNet send it" } else { "see prpll -status, or copy it away" };
    for RecentResult { kind, exponent, sent, proof, .. } in results {
        let owed =
            [("result", sent), ("proof", proof)].into_iter().filter(|(_, state)| state.is_some_and(Delivery::is_owed));
        found.extend(
            owed.map(|(what, _)| format!("the {kind} {what} of M{exponent} has not reached PrimeNet; {remedy}")),
        );
    }
    found.extend(
        Discovery::all(dir)
            .iter()
            .map(|prime| format!("M{} is a NEW PRIME; back up this whole folder", prime.exponent)),
    );
    Ok(found)
}
