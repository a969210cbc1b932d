//! Starts a worker thread for each queue, and gathers how they ended. One that fails does not stop the others.

mod crew;
mod idle;
mod queue_loop;
mod recorder;
mod reload;
mod startup;
mod worker;

use std::cell::Cell;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::Result;

use crate::app::commands::leaving;
use crate::app::engines::{self, Processor};
use crate::app::events::Events;
use crate::app::failure::{Failure, bad_input};
use crate::app::job::{DiskRetry, Runner, StepLimit, Supervisor};
use crate::app::primenet;
use crate::app::process::exit::Exit;
use crate::app::process::{logger, restart, shutdown};
use crate::app::settings::{Settings, work_folder};
use crate::app::sharing::{Pause, Throttle, finish};
use crate::app::watch::{Monitor, Status, new_primes};
use crate::files::{Folder, PROGRAM_NAME, PROGRAM_VERSION, Reporter, WorkerFiles};
use crate::per_worker::Seat;
use crate::primenet::{ClientTroubles, Service};
use crate::task::Task;
use crate::troubles;
use crew::Crew;
use recorder::Recorder;
use worker::{Duty, Worker};

/// Works through the queues, or runs `single` alone on the first processor.
pub fn run(settings: &Settings, single: Option<&Task>) -> Result<Exit> {
    shutdown::on_signals()?;
    let events = Events::start(&settings.live);
    let is_trouble = |error: &&anyhow::Error| Failure::of(error) != Failure::Stopped;
    let ending = Folder::lock(Path::new(".")).and_then(|folder| {
        events.send_those_of_earlier_runs();
        let ending = run_workers(settings, single, &folder, &events);
        if let Some(error) = ending.as_ref().err().filter(is_trouble) {
            Status::record_failure_to_start(&format!("{error:#}"));
        }
        ending
    });
    if let Some(error) = ending.as_ref().err().filter(is_trouble) {
        events.error(&format!("{error:#}"), None);
    }
    match ending {
        Ok(Exit::Stopped) => events.stop("prpll has saved and stopped", Exit::Stopped),
        Ok(exit) => events.stop(&format!("prpll has ended with exit code {}", exit as i32), exit),
        // It has never started.
        Err(_) => {}
    }
    events.finish();
    ending
}

fn run_workers(settings: &Settings, single: Option<&Task>, folder: &Arc<Folder>, events: &Events) -> Result<Exit> {
    shutdown::on_stop_file();
    let processors = engines::processors(&settings.engine)?;
    let on_card = settings.queue.workers_per_processor;
    let whole_crew = Seat { worker: 0, workers: processors.len() * on_card, on_card };
    settings.check_lists(whole_crew).map_err(bad_input)?;
    let on_processor = if single.is_some() { 1 } else { on_card };
    let in_process = if single.is_some() { 1 } else { processors.len() * on_processor };
    let of_workers: Vec<_> = (0..in_process).map(|index| processors[index / on_processor].clone()).collect();

    logger::start_log(WorkerFiles::find(work_folder(), 0, in_process as u32).log);
    log::info!("{PROGRAM_NAME} {PROGRAM_VERSION}");
    events.state("start", &format!("{PROGRAM_NAME} {PROGRAM_VERSION} has started"));
    startup::mend_copied_folder(settings)?;
    startup::announce_pending_results(events);
    new_primes::start_reminders(events);
    let (pause, crew) = (Pause::watch(&settings.live), Crew::new(in_process));
    warn_of_missing_sensors(settings, &processors);
    let supervisors = of_workers.iter().enumerate().map(|(index, processor)| Supervisor::new(index, processor.clone()));
    let supervisors = supervisors.collect::<Result<Vec<_>>>()?;
    let client_troubles = ClientTroubles::default();
    let shared = [troubles::OF_FOLDER.clone(), client_troubles.unsent.clone(), client_troubles.others.clone()];
    let monitors: Vec<_> = (0..in_process)
        .map(|index| Monitor::start(index, of_workers[index].clone(), settings, &shared, events.of_worker(index)))
        .collect();
    let new_worker = |(index, supervisor): (usize, Supervisor)| {
        let (monitor, pause) = (&monitors[index], pause.for_worker());
        let retry = DiskRetry { without_limit: settings.waits_for_work(), troubles: monitor.troubles.clone() };
        let reporter = reporter(settings, &of_workers[index]);
        let recorder = Recorder { reporter, retry: retry.clone(), events: events.of_worker(index) };
        let (seat, live) = (Seat { worker: index, workers: in_process, on_card: on_processor }, settings.live.clone());
        let runner = Runner {
            settings,
            seat,
            supervisor: supervisor.sharing(pause.clone(), move || Throttle::of(&live.get().sharing, seat)),
            monitor,
            events: events.of_worker(index),
            retry,
            pause,
            step_limit: StepLimit::new(settings.step_limit),
            // The process before a restart has gone back already.
            from: Cell::new(settings.saves.from.filter(|_| restart::count() == 0)),
        };
        Worker { index, folder, crew: &crew, runner, recorder }
    };
    let workers: Vec<_> = supervisors.into_iter().enumerate().map(new_worker).collect();
    let queues = workers[0].files_of_all();
    startup::complete_unserved_changes(&queues);
    startup::name_unused_files(settings, &queues, single);
    let duty = single.map_or(Duty::Queue, |task| workers[0].duty_for(task));
    let start_client = |client: &crate::primenet::Settings| {
        let view = primenet::Workers::new(settings, of_workers.clone(), pause.clone());
        Service::start(client.clone(), view.into_computer(settings, folder.clone(), queues), client_troubles.clone())
    };
    let ending = settings.primenet.as_ref().map(start_client).transpose().map_err(bad_input).map(|client| {
        let exit = run_side_by_side(settings, whole_crew, workers, duty);
        client.into_iter().for_each(|client| client.finish(&shutdown::is_requested));
        exit
    });
    monitors.into_iter().for_each(Monitor::finish);
    let exit = ending?;
    if shutdown::is_requested() { Ok(exit) } else { conclude(settings, single.is_none(), exit, &client_troubles) }
}

/// Runs the workers to their ends, and follows `config.txt` meanwhile.
fn run_side_by_side(settings: &Settings, seat: Seat, workers: Vec<Worker>, duty: Duty) -> Exit {
    thread::scope(|scope| {
        let (_running, end) = mpsc::channel();
        scope.spawn(move || reload::watch(settings, seat, &end));
        let threads: Vec<_> = workers.into_iter().map(|worker| scope.spawn(move || worker.run(duty))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or(Exit::Failed)).fold(Exit::Finished, Exit::worst)
    })
}

/// Says what has become of the work after the workers have ended by themselves, and gives the exit code.
fn conclude(settings: &Settings, ran_queues: bool, exit: Exit, client_troubles: &ClientTroubles) -> Result<Exit> {
    let unsent = primenet::exit_for_unsent_work(client_troubles);
    if unsent == Exit::Finished && settings.primenet.is_some() {
        log::info!("PrimeNet: all results and proofs have been sent");
    }
    if matches!(exit, Exit::Finished | Exit::BadInput) && settings.step_limit.is_none() {
        finish::FINISH.take();
    }
    let is_leaving = ran_queues && finish::LEAVE.exists() && settings.step_limit.is_none();
    let left = if is_leaving { leaving::conclude(settings)? } else { Exit::Finished };
    Ok(exit.worst(unsent).worst(left))
}

fn warn_of_missing_sensors(settings: &Settings, processors: &[Processor]) {
    let has_limit = !settings.live.get().sharing.max_celsius.0.is_empty();
    for processor in processors.iter().filter(|processor| has_limit && processor.sensors().celsius.is_none()) {
        log::warn!("-maxTemp has no effect on {}, whose temperature cannot be read; use -throttle", processor.name());
    }
}

fn reporter(settings: &Settings, processor: &Processor) -> Reporter {
    let uid = processor.unique_id().map(str::to_owned);
    Reporter { user: settings.user.clone(), computer: settings.computer.clone(), uid }
}
