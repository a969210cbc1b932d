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
use super::events::Events;
use super::exit::Exit;
use super::failure::Failure;
use super::job::{DiskRetry, Runner, StepLimit, Supervisor, WorkerCounts};
use super::settings::{Settings, work_folder};
use super::sharing::{Pause, Throttle, finish};
use super::shutdown;
use super::watch::{Monitor, new_primes};
use super::{logger, restart, typed_names};
use crate::files::{self, Folder, PROGRAM_NAME, PROGRAM_VERSION, Reporter, WorkFile, WorkerFiles};
use crate::primenet::ClientTroubles;
use crate::task::Task;
pub use primenet::give_back;
use recorder::Recorder;
use worker::{Duty, Worker};

/// Works through the queues, or runs `single` alone on the first processor.
pub fn run(settings: &Settings, single: Option<&Task>) -> Result<Exit> {
    let events = Events::start(settings.on_event.as_deref());
    let ending = run_workers(settings, single, &events);
    if let Some(error) = ending.as_ref().err().filter(|error| Failure::of(error) != Failure::Stopped) {
        events.error(&format!("{error:#}"), None);
    }
    events.finish();
    ending
}

fn run_workers(settings: &Settings, single: Option<&Task>, events: &Events) -> Result<Exit> {
    shutdown::on_signals()?;
    let folder = Folder::lock(Path::new("."))?;
    shutdown::on_stop_file();
    let processors = engines::processors(&settings.engine)?;
    let on_processor = if single.is_some() { 1 } else { settings.queue.workers_per_processor };
    let in_process = if single.is_some() { 1 } else { processors.len() * on_processor };
    let processor_of = |index: usize| &processors[index / on_processor];

    logger::start_log(WorkerFiles::find(work_folder(), 0, in_process as u32).log);
    log::info!("{PROGRAM_NAME} {PROGRAM_VERSION}");
    typed_names::warn_of_doubled_endings(work_folder());
    announce_pending_results(events);
    new_primes::start_reminders(events);
    let pause = Pause::watch(&settings.sharing.pause_while);
    let throttle = throttle(settings, &processors, on_processor);
    let client_troubles = ClientTroubles::default();
    let of_client = [client_troubles.unsent.clone(), client_troubles.others.clone()];
    let monitors: Vec<_> = (0..in_process)
        .map(|index| Monitor::start(index, processor_of(index).clone(), &of_client, events.of_worker(index)))
        .collect();
    let new_worker = |index: usize| {
        let monitor = &monitors[index];
        let retry = DiskRetry { without_limit: settings.queue.wait, troubles: monitor.troubles.clone() };
        let recorder = Recorder {
            reporter: reporter(settings, processor_of(index)),
            retry: retry.clone(),
            events: events.of_worker(index),
        };
        let pause = pause.for_worker();
        let runner = Runner {
            settings,
            workers: WorkerCounts { in_process, on_processor },
            supervisor: Supervisor::new(index, processor_of(index).clone())?.sharing(pause.clone(), throttle),
            monitor,
            events: events.of_worker(index),
            retry,
            pause,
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
        client.finish(&shutdown::is_requested);
    }
    if matches!(exit, Exit::Finished | Exit::BadInput) && settings.step_limit.is_none() && !shutdown::is_requested() {
        finish::mark_done();
    }
    monitors.into_iter().for_each(Monitor::finish);
    let unsent = client_troubles.unsent.list();
    if unsent.is_empty() || shutdown::is_requested() {
        return Ok(exit);
    }
    log::error!("not all work has reached PrimeNet; -status says why, and the next start with -primenet tries again");
    Ok(exit.worst(Exit::Unsent))
}

/// The workers on a card divide its share of the time.
fn throttle(settings: &Settings, processors: &[Processor], on_processor: usize) -> Throttle {
    let (share, max_celsius) = (settings.sharing.share_of_time, settings.sharing.max_celsius);
    for processor in processors.iter().filter(|it| max_celsius.is_some() && it.sensors().celsius.is_none()) {
        log::warn!("-maxTemp has no effect on {}, whose temperature cannot be read; use -throttle", processor.name());
    }
    Throttle { share: if share < 1.0 { share / on_processor as f64 } else { share }, max_celsius }
}

/// A result is announced once it has left the journal, so one that is still there has not been.
fn announce_pending_results(events: &Events) {
    for file in WorkFile::all_with_unfinished_change(work_folder()).unwrap_or_default() {
        if let Some((result, _)) = file.pending_result() {
            events.result(&result, &format!("the last run has left a result for M{}", result.exponent));
        }
    }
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
