//! Starts a worker thread for each queue, and gathers how they ended. One that fails does not stop the others.

use std::path::Path;
use std::thread;

use anyhow::Result;

use super::exit::Exit;
use super::settings::Settings;
use super::stop::Stop;
use super::supervisor::Supervisor;
use super::worker::{Seat, Worker};
use super::{engines, logger};
use crate::files::{Folder, PROGRAM_NAME, PROGRAM_VERSION, WorkerFiles};
use crate::task::Task;

/// The process has entered the work folder, and an empty path keeps the names in messages short.
pub fn here() -> &'static Path {
    Path::new("")
}

/// Works through the queues, or runs `single` alone on the first place.
pub fn run(settings: &Settings, single: Option<&Task>) -> Result<Exit> {
    let stop = Stop::on_signals()?;
    let folder = Folder::lock(Path::new("."))?;
    stop.watch_file();
    let places = engines::places(&settings.engine)?;
    let sharing = if single.is_some() { 1 } else { settings.queue.workers_per_place };
    let count = if single.is_some() { 1 } else { places.len() * sharing };
    let seats = (0..count).map(|number| Seat { number, count, sharing });

    logger::start_log(WorkerFiles::find(here(), 0, count as u32).log);
    log::info!("{PROGRAM_NAME} {PROGRAM_VERSION}");
    let supervisor =
        |seat: Seat| Ok((seat, Supervisor::new(seat.number, places[seat.number / sharing].clone(), &stop)?));
    let crew = seats.map(supervisor).collect::<Result<Vec<_>>>()?;
    Ok(thread::scope(|scope| {
        let (stop, folder) = (&stop, &folder);
        let start =
            |(seat, supervisor)| scope.spawn(move || Worker::run(settings, seat, supervisor, folder, stop, single));
        let threads: Vec<_> = crew.into_iter().map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or(Exit::Failed)).fold(Exit::Finished, Exit::worst)
    }))
}

/// The tasks that wait for the first worker, for commands that adapt to the work at hand.
pub fn queued_tasks(_settings: &Settings) -> Result<Vec<Task>> {
    Ok(Vec::new())
}
