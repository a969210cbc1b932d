//! Starts a worker thread for each queue, and gathers how they ended. One that fails does not stop the others.

mod primenet;
mod queue_loop;
mod recorder;
mod worker;

use std::cell::Cell;
use std::path::Path;
use std::thread;

use anyhow::Result;

use super::engines::{self, Processor};
use super::exit::Exit;
use super::job::{DiskRetry, Runner, StepLimit, Supervisor, WorkerCounts};
use super::settings::{Settings, work_folder};
use super::stop::Stop;
use super::watch::Monitor;
use super::{logger, restart};
use crate::files::{self, Folder, PROGRAM_NAME, PROGRAM_VERSION, Reporter, WorkFile, WorkerFiles};
use crate::primenet::ClientTroubles;
use crate::task::Task;
pub use primenet::give_back;
use recorder::Recorder;
use worker::{Duty, Worker};

/// Works through the queues, or runs `single` alone on the first processor.
pub fn run(settings: &Settings, single: Option<&Task>) -> Result<Exit> {
    let stop = Stop::on_signals()?;
    let folder = Folder::lock(Path::new("."))?;
    stop.watch_file();
    let processors = engines::processors(&settings.engine)?;
    let on_processor = if single.is_some() { 1 } else { settings.queue.workers_per_processor };
    let in_process = if single.is_some() { 1 } else { processors.len() * on_processor };
    let processor_of = |index: usize| &processors[index / on_processor];

    logger::start_log(WorkerFiles::find(work_folder(), 0, in_process as u32).log);
    log::info!("{PROGRAM_NAME} {PROGRAM_VERSION}");
    let client_troubles = ClientTroubles::default();
    let of_client = [client_troubles.unsent.clone(), client_troubles.others.clone()];
    let monitors: Vec<_> =
        (0..in_process).map(|index| Monitor::start(index, processor_of(index).clone(), &of_client)).collect();
    let new_worker = |index: usize| {
        let monitor = &monitors[index];
        let retry =
            DiskRetry { without_limit: settings.queue.wait, stop: stop.clone(), troubles: monitor.troubles.clone() };
        let recorder = Recorder { reporter: reporter(settings, processor_of(index)), retry: retry.clone() };
        let runner = Runner {
            settings,
            workers: WorkerCounts { in_process, on_processor },
            supervisor: Supervisor::new(index, processor_of(index).clone(), &stop)?,
            monitor,
            retry,
            step_limit: StepLimit::new(settings.step_limit),
            // The process before a restart has gone back already.
            from: Cell::new(settings.saves.from.filter(|_| restart::count() == 0)),
        };
        Ok(Worker { index, folder: &folder, runner, recorder })
    };
    let workers = (0..in_process).map(new_worker).collect::<Result<Vec<_>>>()?;
    let queues: Vec<_> = workers.iter().map(Worker::files).collect();
    complete_unserved_changes(&queues);
    if single.is_none() {
        warn_of_unserved_work(&queues);
    }
    let duty = single.map_or(Duty::Queue, |task| workers[0].duty_for(task));
    let start_client = |settings| primenet::start(settings, &folder, queues, processors[0].name(), &client_troubles);
    let client = settings.primenet.as_ref().map(start_client).transpose()?;
    let exit = thread::scope(|scope| {
        let threads: Vec<_> = workers.into_iter().map(|worker| scope.spawn(move || worker.run(duty))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or(Exit::Failed)).fold(Exit::Finished, Exit::worst)
    });
    if let Some(client) = client {
        client.finish(&|| stop.is_requested());
    }
    monitors.into_iter().for_each(Monitor::finish);
    let unsent = client_troubles.unsent.list();
    if unsent.is_empty() || stop.is_requested() {
        return Ok(exit);
    }
    log::error!("not all work has reached PrimeNet; -status says why, and the next start with -primenet tries again");
    Ok(exit.worst(Exit::Unsent))
}

fn reporter(settings: &Settings, processor: &Processor) -> Reporter {
    let folder_name = || Some(std::env::current_dir().ok()?.file_name()?.to_string_lossy().into_owned());
    let uid = processor.unique_id().map(str::to_owned).or_else(folder_name);
    Reporter { user: settings.user.clone(), computer: settings.computer.clone(), uid }
}

/// A run with other workers may have been killed with a result in a journal that none of today's workers looks at.
fn complete_unserved_changes(served: &[WorkerFiles]) {
    for file in WorkFile::all_with_unfinished_change(work_folder()).unwrap_or_default() {
        if served.iter().all(|files| files.work != file.path())
            && let Err(error) = file.open(files::BRIEFLY)
        {
            log::warn!("the last change to {} is still unfinished: {error:#}", file.path().display());
        }
    }
}

fn warn_of_unserved_work(served: &[WorkerFiles]) {
    for work in files::files_of_all_workers(work_folder(), "worktodo").unwrap_or_default() {
        let has_tasks = || files::queued_tasks(&work).is_ok_and(|tasks| !tasks.is_empty());
        if served.iter().all(|files| files.work != work) && has_tasks() {
            let (work, first) = (work.display(), served[0].work.display());
            log::warn!("{work} has work, but no worker reads it; move its lines to {first}");
        }
    }
}
