//! One queue of tasks on one place: takes a task, runs it, records its result, and goes on.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use anyhow::{Context, Result};

use super::crew::here;
use super::engines::MAX_EXPONENT;
use super::exit::Exit;
use super::job::{self, Finished};
use super::logger;
use super::settings::Settings;
use super::stop::Stop;
use super::supervisor::Supervisor;
use super::watch::{Monitor, State};
use crate::files::{self, Claim, Folder, Next, Queue, QueueOptions, Reporter, WorkerFiles};
use crate::task::{Outcome, Task};

const IDLE_POLL: Duration = Duration::from_millis(500);

/// A worker's position in its crew.
#[derive(Clone, Copy)]
pub struct Seat {
    pub number: usize,
    /// Workers in the process.
    pub count: usize,
    /// Workers on the same place.
    pub sharing: usize,
}

pub struct Worker<'a> {
    pub settings: &'a Settings,
    pub seat: Seat,
    pub supervisor: Supervisor,
    pub monitor: Monitor,
    pub stop: &'a Stop,
    /// Counted towards the limit that `-iters` sets.
    pub steps_taken: AtomicU64,
    folder: &'a Arc<Folder>,
}

impl<'a> Worker<'a> {
    pub fn run(
        settings: &'a Settings,
        seat: Seat,
        supervisor: Supervisor,
        folder: &'a Arc<Folder>,
        stop: &'a Stop,
        single: Option<&Task>,
    ) -> Exit {
        let files = seat.files(settings);
        logger::speak_as_worker(seat.label(), files.log.clone());
        let monitor = Monitor::start(seat.number, supervisor.place.clone());
        let worker = Self { settings, seat, supervisor, monitor, stop, steps_taken: AtomicU64::new(0), folder };
        let ending = match single {
            Some(task) => worker.run_single(&files, task),
            None => worker.run_queue(files),
        };
        let (exit, state) = match ending.unwrap_or_else(|error| Exit::report(&error)) {
            Exit::Stopped => {
                log::info!("stopped; start again to go on");
                (if stop.is_requested() { Exit::Stopped } else { Exit::Finished }, State::Stopped)
            }
            exit @ (Exit::Finished | Exit::BadInput) => (exit, State::Finished),
            exit => (exit, State::Failed),
        };
        worker.monitor.finish(state);
        exit
    }

    /// What is left of the limit that `-iters` sets.
    pub fn steps_left(&self) -> Option<u64> {
        let taken = self.steps_taken.load(std::sync::atomic::Ordering::Relaxed);
        self.settings.step_limit.map(|limit| limit.saturating_sub(taken))
    }

    fn must_stop(&self) -> bool {
        self.stop.is_requested() || self.steps_left() == Some(0)
    }

    fn run_single(&self, files: &WorkerFiles, task: &Task) -> Result<Exit> {
        let queue = self.queue(files);
        queue.recover(&|| self.stop.is_requested())?;
        let claim = self.folder.claim(task.clone()).context("the exponent is being worked on")?;
        logger::about(task.exponent, || self.record(&queue, &claim, job::run(self, task, &|| false)?))?;
        Ok(Exit::Finished)
    }

    fn run_queue(&self, mut files: WorkerFiles) -> Result<Exit> {
        loop {
            let queue = self.queue(&files);
            if let Some(exit) = self.drain(&queue, &files)? {
                return Ok(exit);
            }
            files = self.seat.files(self.settings);
            logger::speak_as_worker(self.seat.label(), files.log.clone());
        }
    }

    /// Runs the queue's tasks. None means that a work file of the other name has appeared while it was empty.
    fn drain(&self, queue: &Queue, files: &WorkerFiles) -> Result<Option<Exit>> {
        let (mut idle, mut has_worked) = (false, false);
        while !self.must_stop() {
            match self.with_patience(Duration::ZERO, || queue.next(&|| self.stop.is_requested())).map_err(unreadable)? {
                Next::Task(claim) => {
                    (idle, has_worked) = (false, true);
                    logger::about(claim.task.exponent, || self.run_claim(queue, claim))?;
                    continue;
                }
                Next::Empty if !self.settings.queue.wait => {
                    self.explain_no_work(files, has_worked);
                    return Ok(Some(if queue.refused() > 0 { Exit::BadInput } else { Exit::Finished }));
                }
                Next::Empty if self.seat.files(self.settings) != *files => return Ok(None),
                Next::Empty if !idle => log::info!("waiting for work in {}", files.work.display()),
                Next::Empty | Next::Busy => {}
            }
            if !std::mem::replace(&mut idle, true) {
                self.monitor.set_state(State::Waiting);
            }
            self.stop.sleep(IDLE_POLL);
        }
        Ok(Some(Exit::Stopped))
    }

    fn run_claim(&self, queue: &Queue, claim: Claim) -> Result<()> {
        let error = match job::run(self, &claim.task, &|| queue.cert_is_waiting()) {
            Ok(finished) => return self.record(queue, &claim, finished),
            Err(error) => error,
        };
        match Exit::for_error(&error) {
            Exit::Stopped if !self.must_stop() => log::info!("pausing for a Cert"),
            Exit::BadInput | Exit::Failed => queue.skip(claim, &format!("{error:#}")),
            _ => return Err(error),
        }
        Ok(())
    }

    fn record(&self, queue: &Queue, claim: &Claim, finished: Finished) -> Result<()> {
        let Finished { outcome, fft, leftovers } = finished;
        let result = files::result_json(&claim.task, &outcome, fft, &self.reporter());
        log::info!("{}", verdict(&claim.task, &outcome));
        log::debug!("{result}");
        let finish = || queue.finish(claim, result.clone(), leftovers.clone(), &|| self.stop.is_requested());
        self.with_patience(Duration::from_secs(2), finish)
    }

    /// Tries again while the disk is at fault: for `patience`, or under `-wait` until a stop.
    pub fn with_patience<T>(&self, patience: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let started = std::time::Instant::now();
        let mut has_warned = false;
        loop {
            let error = match attempt() {
                Err(error) if Exit::for_error(&error) == Exit::DiskFailed => error,
                done => return done,
            };
            let waited = started.elapsed();
            if waited >= patience && !self.settings.queue.wait {
                return Err(error);
            }
            if !std::mem::replace(&mut has_warned, true) {
                log::warn!("{error:#}; trying again");
            }
            if !self.stop.sleep((waited / 2).clamp(Duration::from_millis(200), Duration::from_secs(30))) {
                return attempt();
            }
        }
    }

    fn queue(&self, files: &WorkerFiles) -> Queue {
        let (smallest_first, pool) = (self.settings.queue.smallest_first, self.settings.queue.pool.clone());
        Queue::new(
            self.folder.clone(),
            files.clone(),
            QueueOptions { smallest_first, max_exponent: MAX_EXPONENT, pool },
        )
    }

    fn reporter(&self) -> Reporter {
        let folder_name = || Some(std::env::current_dir().ok()?.file_name()?.to_string_lossy().into_owned());
        let uid = self.supervisor.place.unique_id().map(str::to_owned).or_else(folder_name);
        Reporter { user: self.settings.user.clone(), computer: self.settings.computer.clone(), uid }
    }

    fn explain_no_work(&self, files: &WorkerFiles, has_worked: bool) {
        let work = std::path::absolute(&files.work).unwrap_or_else(|_| files.work.clone());
        if has_worked {
            log::info!("no more work in {}; results are in {}", work.display(), files.results.display());
        } else {
            log::info!("no work in {}; add a line such as PRP=1,2,86243,-1, or run prpll -prp 86243", work.display());
        }
    }
}

impl Seat {
    fn label(self) -> Option<usize> {
        (self.count > 1).then_some(self.number)
    }

    fn files(self, settings: &Settings) -> WorkerFiles {
        let files = WorkerFiles::find(here(), self.number as u32, self.count as u32);
        WorkerFiles { results: settings.queue.results.clone().unwrap_or(files.results), ..files }
    }
}

/// A queue that cannot be read, though the disk works, has a file that is too large or damaged.
fn unreadable(error: anyhow::Error) -> anyhow::Error {
    if Exit::for_error(&error) == Exit::Failed { super::exit::bad_input(error) } else { error }
}

fn verdict(task: &Task, outcome: &Outcome) -> String {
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
