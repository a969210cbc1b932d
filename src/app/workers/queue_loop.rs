//! A worker's way through its queue: take a task, run it, have its result recorded, and go on.

use std::cell::Cell;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::recorder::Recorder;
use crate::app::exit::Exit;
use crate::app::failure::{Failure, Remedy, bad_input};
use crate::app::job::{Ending, Runner};
use crate::app::logger;
use crate::app::sharing::finish;
use crate::app::shutdown;
use crate::app::watch::State;
use crate::files::{Claim, Next, Queue, WorkerFiles};

const IDLE_POLL: Duration = Duration::from_millis(500);
/// The PrimeNet client gets this long to fetch work before a worker counts as idle.
const TIME_TO_FETCH: Duration = Duration::from_secs(10);
/// Each GCD takes a core, and memory for many residues.
const MAX_WAITING_GCDS: usize = 2;

/// Gives None once the queue is empty and `has_new_files` says that the worker is to change to another work file.
pub fn run(
    runner: &Runner,
    recorder: &Recorder,
    queue: &Queue,
    files: &WorkerFiles,
    has_new_files: &dyn Fn() -> bool,
) -> Result<Option<Exit>> {
    thread::scope(|scope| {
        let mut queue_loop = QueueLoop { runner, recorder, files, queue, scope, gcds: Vec::new(), waiting: None };
        let exit = queue_loop.until_empty(has_new_files);
        queue_loop.wait_for_gcds(0, Duration::MAX).and(exit)
    })
}

struct QueueLoop<'scope, 'env> {
    runner: &'env Runner<'env>,
    recorder: &'env Recorder,
    files: &'env WorkerFiles,
    queue: &'env Queue,
    scope: &'scope Scope<'scope, 'env>,
    /// Threads that wait for the last GCD of a P-1 and record its result, while the device does the next task.
    gcds: Vec<ScopedJoinHandle<'scope, Result<()>>>,
    waiting: Option<Waiting>,
}

/// A worker's wait for work.
struct Waiting {
    since: Instant,
    is_announced: bool,
}

impl QueueLoop<'_, '_> {
    fn until_empty(&mut self, has_new_files: &dyn Fn() -> bool) -> Result<Option<Exit>> {
        let (runner, mut has_worked) = (self.runner, false);
        loop {
            runner.wait_while_paused();
            if runner.must_stop() {
                return Ok(Some(Exit::Stopped));
            }
            match self.next()? {
                Next::Task(claim) => {
                    (has_worked, self.waiting) = (true, None);
                    let has_ended = logger::about(claim.task.exponent, || self.run_claim(claim))?;
                    if has_ended && finish::is_wanted() {
                        return Ok(Some(report_finish()));
                    }
                    self.wait_for_gcds(MAX_WAITING_GCDS, Duration::MAX)?;
                    continue;
                }
                Next::Empty if !runner.settings.queue.wait => return Ok(Some(self.report_empty_queue(has_worked))),
                Next::Busy | Next::Empty if finish::is_wanted() => return Ok(Some(report_finish())),
                Next::Busy => {}
                Next::Empty if has_new_files() => return Ok(None),
                Next::Empty => self.report_waiting(),
            }
            match self.gcds.len().checked_sub(1) {
                Some(one_fewer) => self.wait_for_gcds(one_fewer, IDLE_POLL)?,
                None => {
                    runner.monitor.set_state(State::Waiting);
                    shutdown::sleep(IDLE_POLL);
                }
            }
        }
    }

    fn next(&self) -> Result<Next> {
        let retry = &self.runner.retry;
        let next = retry.run(Duration::ZERO, || self.queue.next(&shutdown::is_requested));
        // If the disk works and yet the queue cannot be read, a file is too large or is damaged.
        next.map_err(|error| if Failure::of(&error) == Failure::Other { bad_input(error) } else { error })
    }

    /// Says whether the task has come to its end.
    fn run_claim(&mut self, claim: Claim) -> Result<bool> {
        let (runner, recorder, queue) = (self.runner, self.recorder, self.queue);
        let saw_cert = Cell::new(false);
        let cert_is_waiting = || {
            saw_cert.set(saw_cert.get() || !finish::is_wanted() && queue.cert_is_waiting());
            saw_cert.get()
        };
        let saw_other_bounds = Cell::new(false);
        let should_give_way = || {
            saw_other_bounds.set(saw_other_bounds.get() || queue.has_other_bounds(&claim));
            saw_other_bounds.get() || cert_is_waiting()
        };
        let ending = runner.run(&claim.task, &should_give_way);
        let has_ended = ending.is_ok();
        match ending {
            Ok(finished) if matches!(finished.ending, Ending::Known(_)) => recorder.record(queue, &claim, finished)?,
            Ok(finished) => {
                self.gcds.push(self.scope.spawn(logger::inherit(move || recorder.record(queue, &claim, finished))));
            }
            Err(error) => match Failure::of(&error) {
                Failure::Stopped if saw_cert.get() && !runner.must_stop() => log::info!("pausing for a Cert"),
                Failure::Stopped if saw_other_bounds.get() && !runner.must_stop() => {
                    log::info!("the line has other bounds now, so the P-1 goes on with those");
                }
                failure if failure.remedy() == Remedy::SkipTask => queue.skip(claim, &format!("{error:#}")),
                _ => return Err(error),
            },
        }
        Ok(has_ended)
    }

    /// Waits until no more than `allowed` are still at work, or the time is up.
    fn wait_for_gcds(&mut self, allowed: usize, timeout: Duration) -> Result<()> {
        let started = Instant::now();
        loop {
            for thread in self.gcds.extract_if(.., |thread| thread.is_finished()) {
                thread.join().map_err(|_| anyhow!("a thread that records a result has crashed"))??;
            }
            if self.gcds.len() <= allowed || started.elapsed() >= timeout {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn report_waiting(&mut self) {
        let message = format!("waiting for work in {}", self.files.work.display());
        let waiting = self.waiting.get_or_insert_with(|| {
            log::info!("{message}");
            Waiting { since: Instant::now(), is_announced: false }
        });
        let may_be_fetching = self.runner.settings.primenet.is_some() && waiting.since.elapsed() < TIME_TO_FETCH;
        if !waiting.is_announced && !may_be_fetching {
            self.recorder.events.idle(&message);
            waiting.is_announced = true;
        }
    }

    fn report_empty_queue(&self, has_worked: bool) -> Exit {
        let work = std::path::absolute(&self.files.work).unwrap_or_else(|_| self.files.work.clone());
        let (work, refused) = (work.display(), self.queue.refused());
        self.recorder.events.idle(&format!("no more work in {work}"));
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

fn report_finish() -> Exit {
    log::info!("taking no more work, as {} asks", finish::FILE);
    Exit::Finished
}
