//! A worker's way through its queue: take a task, run it, have its result recorded, and go on.

use std::cell::Cell;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::exit::{Exit, bad_input};
use super::job::{self, Ending};
use super::logger;
use super::watch::State;
use super::worker::Worker;
use crate::files::{Claim, Next, Queue, WorkerFiles};

const IDLE_POLL: Duration = Duration::from_millis(500);
/// Each takes a core, and memory for many residues.
const MAX_WAITING_GCDS: usize = 2;

pub fn run(worker: &Worker) -> Result<Exit> {
    loop {
        let files = &worker.files();
        let queue = &worker.open_queue(files);
        let exit = thread::scope(|scope| {
            let mut rounds = Rounds { worker, files, queue, scope, recorders: Vec::new() };
            let exit = rounds.until_empty();
            rounds.wait_for_recorders(0, Duration::MAX).and(exit)
        })?;
        if let Some(exit) = exit {
            return Ok(exit);
        }
    }
}

struct Rounds<'scope, 'env> {
    worker: &'env Worker<'env>,
    files: &'env WorkerFiles,
    queue: &'env Queue,
    scope: &'scope Scope<'scope, 'env>,
    /// Threads that wait for the last GCD of a P-1 and record its result, while the device does the next task.
    recorders: Vec<ScopedJoinHandle<'scope, Result<()>>>,
}

impl Rounds<'_, '_> {
    /// None means that a work file of the worker's other name has appeared, so the queue is to be opened anew.
    fn until_empty(&mut self) -> Result<Option<Exit>> {
        let (worker, work) = (self.worker, self.files.work.display());
        let (mut has_worked, mut said_waiting) = (false, false);
        while !worker.must_stop() {
            match self.next()? {
                Next::Task(claim) => {
                    (has_worked, said_waiting) = (true, false);
                    logger::about(claim.task.exponent, || self.run_claim(claim))?;
                    self.wait_for_recorders(MAX_WAITING_GCDS, Duration::MAX)?;
                    continue;
                }
                Next::Busy => {}
                Next::Empty if !worker.settings.queue.wait => return Ok(Some(self.sign_off(has_worked))),
                Next::Empty if worker.files() != *self.files => return Ok(None),
                Next::Empty if said_waiting => {}
                Next::Empty => {
                    log::info!("waiting for work in {work}");
                    said_waiting = true;
                }
            }
            match self.recorders.len().checked_sub(1) {
                Some(one_fewer) => self.wait_for_recorders(one_fewer, IDLE_POLL)?,
                None => {
                    worker.monitor.set_state(State::Waiting);
                    worker.stop.sleep(IDLE_POLL);
                }
            }
        }
        Ok(Some(Exit::Stopped))
    }

    fn next(&self) -> Result<Next> {
        let next = self.worker.with_patience(Duration::ZERO, || self.queue.next(&|| self.worker.stop.is_requested()));
        // If the disk works and yet the queue cannot be read, a file is too large or is damaged.
        next.map_err(|error| if Exit::for_error(&error) == Exit::Failed { bad_input(error) } else { error })
    }

    fn run_claim(&mut self, claim: Claim) -> Result<()> {
        let (worker, queue) = (self.worker, self.queue);
        let saw_cert = Cell::new(false);
        let cert_is_waiting = || {
            saw_cert.set(saw_cert.get() || queue.cert_is_waiting());
            saw_cert.get()
        };
        match job::run(worker, &claim.task, &cert_is_waiting) {
            Ok(finished) if matches!(finished.ending, Ending::Known(_)) => worker.record(queue, &claim, finished)?,
            Ok(finished) => {
                self.recorders.push(self.scope.spawn(logger::inherit(move || worker.record(queue, &claim, finished))));
            }
            Err(error) => match Exit::for_error(&error) {
                Exit::Stopped if saw_cert.get() && !worker.must_stop() => log::info!("pausing for a Cert"),
                Exit::BadInput | Exit::Failed => queue.skip(claim, &format!("{error:#}")),
                _ => return Err(error),
            },
        }
        Ok(())
    }

    /// Waits until no more than `allowed` are still at work, or the time is up.
    fn wait_for_recorders(&mut self, allowed: usize, timeout: Duration) -> Result<()> {
        let started = Instant::now();
        loop {
            for recorder in self.recorders.extract_if(.., |recorder| recorder.is_finished()) {
                recorder.join().map_err(|_| anyhow!("a thread that records a result has crashed"))??;
            }
            if self.recorders.len() <= allowed || started.elapsed() >= timeout {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn sign_off(&self, has_worked: bool) -> Exit {
        let work = std::path::absolute(&self.files.work).unwrap_or_else(|_| self.files.work.clone());
        let (work, refused) = (work.display(), self.queue.refused());
        if refused > 0 {
            log::warn!("no work in {work} but what was skipped, for the reasons above");
            return Exit::BadInput;
        } else if has_worked {
            log::info!("no more work in {work}; results are in {}", self.files.results.display());
        } else {
            log::info!("no work in {work}; add a line such as PRP=1,2,21701,-1, or run prpll -prp 21701");
        }
        Exit::Finished
    }
}
