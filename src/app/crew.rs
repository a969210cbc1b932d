//! Starts a worker thread for each queue, and gathers how they ended. One that fails does not stop the others.

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Result;

use super::exit::Exit;
use super::settings::Settings;
use super::stop::Stop;
use super::supervisor::Supervisor;
use super::worker::{Seat, Worker};
use super::{engines, logger, online};
use crate::files::{self, Folder, PROGRAM_NAME, PROGRAM_VERSION, WorkerFiles};
use crate::task::Task;

/// The process has entered the work folder, and an empty path keeps the names in messages short.
pub fn here() -> &'static Path {
    Path::new("")
}

/// Works through the queues, or runs `single` alone on the first processor.
pub fn run(settings: &Settings, single: Option<&Task>) -> Result<Exit> {
    let stop = Stop::on_signals()?;
    let folder = Folder::lock(Path::new("."))?;
    stop.watch_file();
    let processors = engines::processors(&settings.engine)?;
    let sharing = if single.is_some() { 1 } else { settings.queue.workers_per_place };
    let count = if single.is_some() { 1 } else { processors.len() * sharing };
    let seats = (0..count).map(|number| Seat { number, count, sharing });

    logger::start_log(WorkerFiles::find(here(), 0, count as u32).log);
    log::info!("{PROGRAM_NAME} {PROGRAM_VERSION}");
    let hire = |seat: Seat| {
        let supervisor = Supervisor::new(seat.number, processors[seat.number / sharing].clone(), &stop)?;
        Ok(Worker::new(settings, seat, supervisor, &folder, &stop))
    };
    let crew = seats.map(hire).collect::<Result<Vec<_>>>()?;
    let queues: Vec<_> = crew.iter().map(Worker::files).collect();
    if single.is_none() {
        warn_of_unserved_work(&queues);
    }
    let primenet =
        settings.primenet.as_ref().map(|primenet| online::start(primenet, &folder, queues, processors[0].name()));
    let primenet = primenet.transpose()?;
    let exit = thread::scope(|scope| {
        let threads: Vec<_> = crew.into_iter().map(|worker| scope.spawn(move || worker.run(single))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or(Exit::Failed)).fold(Exit::Finished, Exit::worst)
    });
    if let Some(primenet) = primenet {
        primenet.finish(&|| stop.is_requested());
    }
    Ok(exit)
}

fn warn_of_unserved_work(served: &[WorkerFiles]) {
    for work in files::files_of_all_workers(here(), "worktodo").unwrap_or_default() {
        let has_tasks = || files::queued_tasks(&work).is_ok_and(|tasks| !tasks.is_empty());
        if served.iter().all(|files| files.work != work) && has_tasks() {
            let (work, first) = (work.display(), served[0].work.display());
            log::warn!("{work} has work, but no worker reads it; move its lines to {first}");
        }
    }
}

/// The tasks in the folder's work files and then in the pool, each with its file.
pub fn queued_tasks(settings: &Settings) -> Result<Vec<(PathBuf, Task)>> {
    let pool = settings.queue.pool.as_deref().map(files::pool_work_file);
    let mut queued = Vec::new();
    for path in files::files_of_all_workers(here(), "worktodo")?.into_iter().chain(pool) {
        queued.extend(files::queued_tasks(&path)?.into_iter().map(|task| (path.clone(), task)));
    }
    Ok(queued)
}
