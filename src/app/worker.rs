//! One worker on one processor: what its jobs share, and how their results are recorded.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::crew::here;
use super::engines::MAX_EXPONENT;
use super::exit::Exit;
use super::job::{self, Finished};
use super::settings::Settings;
use super::stop::Stop;
use super::supervisor::Supervisor;
use super::watch::{Monitor, State};
use super::{logger, progress, rounds};
use crate::files::{self, Claim, Folder, Queue, QueueOptions, Reporter, WorkerFiles};
use crate::task::Task;

/// A worker's position in its crew.
#[derive(Clone, Copy)]
pub struct Seat {
    pub number: usize,
    /// Workers in the process.
    pub count: usize,
    /// Workers on the same processor.
    pub sharing: usize,
}

pub struct Worker<'a> {
    pub settings: &'a Settings,
    pub seat: Seat,
    pub supervisor: Supervisor,
    pub monitor: Monitor,
    pub stop: &'a Stop,
    folder: &'a Arc<Folder>,
    steps_taken: AtomicU64,
    has_gone_back: AtomicBool,
}

impl<'a> Worker<'a> {
    pub fn new(
        settings: &'a Settings,
        seat: Seat,
        supervisor: Supervisor,
        folder: &'a Arc<Folder>,
        stop: &'a Stop,
    ) -> Self {
        let monitor = Monitor::start(seat.number, supervisor.processor.clone());
        Self { settings, seat, supervisor, monitor, stop, folder, steps_taken: 0.into(), has_gone_back: false.into() }
    }

    /// Works through the queue, or runs `single` alone.
    pub fn run(self, single: Option<&Task>) -> Exit {
        let ending = match single {
            Some(task) => self.run_single(task),
            None => rounds::run(&self),
        };
        let (exit, state) = match ending.unwrap_or_else(|error| Exit::report(&error)) {
            Exit::Stopped => {
                log::info!("stopped; start again to go on");
                (if self.stop.is_requested() { Exit::Stopped } else { Exit::Finished }, State::Stopped)
            }
            exit @ (Exit::Finished | Exit::BadInput) => (exit, State::Finished),
            exit => (exit, State::Failed),
        };
        self.monitor.finish(state);
        exit
    }

    fn run_single(&self, task: &Task) -> Result<Exit> {
        let queue = self.open_queue(&self.files());
        queue.recover(&|| self.stop.is_requested())?;
        let claim = self.folder.claim(task.clone()).context("the exponent is being worked on")?;
        logger::about(task.exponent, || self.record(&queue, &claim, job::run(self, task, &|| false)?))?;
        Ok(Exit::Finished)
    }

    /// The files that the worker would use if it started now.
    pub fn files(&self) -> WorkerFiles {
        let files = WorkerFiles::find(here(), self.seat.number as u32, self.seat.count as u32);
        WorkerFiles { results: self.settings.queue.results.clone().unwrap_or(files.results), ..files }
    }

    /// Also sends this thread's messages to the log that goes with the queue.
    pub fn open_queue(&self, files: &WorkerFiles) -> Queue {
        logger::speak_as_worker((self.seat.count > 1).then_some(self.seat.number), files.log.clone());
        let (smallest_first, pool) = (self.settings.queue.smallest_first, self.settings.queue.pool.clone());
        let options = QueueOptions { smallest_first, max_exponent: MAX_EXPONENT, pool };
        Queue::new(self.folder.clone(), files.clone(), options)
    }

    /// Waits for the outcome, writes the result and retires the task.
    pub fn record(&self, queue: &Queue, claim: &Claim, finished: Finished) -> Result<()> {
        const PATIENCE: Duration = Duration::from_secs(2);
        let Finished { ending, fft, leftovers } = finished;
        let outcome = ending.wait(self.stop)?;
        log::info!("{}", progress::verdict(&claim.task, &outcome));
        let result = files::result_json(&claim.task, &outcome, fft, &self.reporter());
        let finish = || queue.finish(claim, result.clone(), leftovers.clone(), &|| self.stop.is_requested());
        self.with_patience(PATIENCE, finish)
    }

    fn reporter(&self) -> Reporter {
        let folder_name = || Some(std::env::current_dir().ok()?.file_name()?.to_string_lossy().into_owned());
        let uid = self.supervisor.processor.unique_id().map(str::to_owned).or_else(folder_name);
        Reporter { user: self.settings.user.clone(), computer: self.settings.computer.clone(), uid }
    }

    /// Tries again while the disk is at fault: for `patience`, or under `-wait` until a stop.
    pub fn with_patience<T>(&self, patience: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let started = Instant::now();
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

    pub fn count_steps(&self, steps: u64) {
        self.steps_taken.fetch_add(steps, Ordering::Relaxed);
    }

    /// What is left of the limit that `-iters` sets.
    pub fn steps_left(&self) -> Option<u64> {
        self.settings.step_limit.map(|limit| limit.saturating_sub(self.steps_taken.load(Ordering::Relaxed)))
    }

    pub fn must_stop(&self) -> bool {
        self.stop.is_requested() || self.steps_left() == Some(0)
    }

    /// The iteration that `-from` names, for the first job that asks.
    pub fn take_from(&self) -> Option<u32> {
        self.settings.saves.from.filter(|_| !self.has_gone_back.swap(true, Ordering::Relaxed))
    }
}
