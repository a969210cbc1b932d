//! A worker's way through its queue: take a task, run it, have its result recorded, and go on.

use std::cell::Cell;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use super::idle::{Idle, Reason};
use super::worker::Worker;
use crate::app::failure::{Failure, Remedy, bad_input};
use crate::app::job::{Ending, Interruptions};
use crate::app::process::exit::Exit;
use crate::app::process::{logger, shutdown};
use crate::app::sharing::finish;
use crate::app::watch::State;
use crate::engine::EngineError;
use crate::files::{Claim, FollowingTest, Next, Queue, WorkerFiles};

const IDLE_POLL: Duration = Duration::from_millis(500);
/// The most GCDs that run beside the device's next task. Each takes a core, and memory for many residues.
const MAX_WAITING_GCDS: usize = 2;

/// Works through the queue. Returns None if the queue is empty and the worker is to change to another work file.
pub fn run(worker: &Worker, queue: &Queue, files: &WorkerFiles) -> Result<Option<Exit>> {
    thread::scope(|scope| {
        let mut queue_loop =
            QueueLoop { worker, files, queue, scope, gcds: Vec::new(), has_skipped_for_lack_of_gpu: false };
        let exit = queue_loop.until_empty();
        queue_loop.wait_for_gcds(0, Duration::MAX).and(exit)
    })
}

struct QueueLoop<'scope, 'env> {
    worker: &'env Worker<'env>,
    files: &'env WorkerFiles,
    queue: &'env Queue,
    scope: &'scope Scope<'scope, 'env>,
    gcds: Vec<Gcd<'scope>>,
    has_skipped_for_lack_of_gpu: bool,
}

/// A thread that waits for the last GCD of a P-1 and records its result, while the device does the next task.
struct Gcd<'scope> {
    thread: ScopedJoinHandle<'scope, Result<()>>,
    /// Whether a test of the same exponent waits for the result.
    holds_up_a_test: bool,
}

impl QueueLoop<'_, '_> {
    fn until_empty(&mut self) -> Result<Option<Exit>> {
        let Worker { runner, crew, index, .. } = self.worker;
        let (mut idle, mut has_worked, mut has_ended_a_task) = (None::<Idle>, false, false);
        loop {
            // A user who is leaving need not wait for the end of a pause, unless a task has begun and waits for it too.
            runner.wait_while_paused(&|| finish::LEAVE.exists());
            if runner.must_stop() {
                return Ok(Some(Exit::Stopped));
            }
            self.queue.take_only_begun_lines(finish::LEAVE.exists());
            // A task that has begun is finished first, so `finish.txt` counts only after one has ended or if there is none.
            let next = if has_ended_a_task && finish::FINISH.exists() { Next::Empty } else { self.next()? };
            let reason = match next {
                Next::Task(claim) => {
                    crew.set_ready_to_end(*index, false);
                    idle = None;
                    Idle::clear_trouble(self.worker);
                    has_worked = true;
                    has_ended_a_task = self.run_in_its_turn(claim)?;
                    continue;
                }
                Next::Busy if !finish::FINISH.exists() => Reason::Busy,
                Next::Busy | Next::Empty if finish::asked_by().is_some() => Reason::Finishing,
                Next::Busy => Reason::Busy,
                Next::Empty if self.worker.waits_for_work() && self.worker.files() != *self.files => return Ok(None),
                Next::Empty => Reason::NoWork,
            };
            if let Some(one_fewer) = self.gcds.len().checked_sub(1) {
                self.wait_for_gcds(one_fewer, IDLE_POLL)?;
                continue;
            }
            self.queue.snapshot().discard();
            idle.take_if(|idle| idle.reason != reason);
            let idle = idle.get_or_insert_with(|| Idle::begin(self.worker, self.files, reason));
            idle.report();
            // Drivers are found only when a process starts, so waiting would not help. A service starts again on this error.
            let waits_for_gpu =
                self.has_skipped_for_lack_of_gpu && runner.settings.queue.wait && self.queue.refused() > 0;
            ensure!(!waits_for_gpu, EngineError::Device("no GPU was found, and the work needs one".into()));
            let is_done = reason == Reason::Finishing || reason == Reason::NoWork && !self.worker.waits_for_work();
            if crew.set_ready_to_end(*index, is_done) {
                return Ok(Some(idle.exit(self.queue, has_worked)));
            }
            runner.monitor.set_state(State::Waiting);
            shutdown::sleep(IDLE_POLL);
        }
    }

    fn next(&self) -> Result<Next> {
        let next = self.worker.runner.retry.run(Duration::ZERO, || self.queue.next(&shutdown::is_requested));
        // If the disk works and yet the queue cannot be read, a file is too large or is damaged.
        next.map_err(|error| if Failure::of(&error) == Failure::Other { bad_input(error) } else { error })
    }

    /// Runs the task, unless it is a test that would overtake an earlier one. Returns whether the task has ended.
    fn run_in_its_turn(&mut self, claim: Claim) -> Result<bool> {
        if claim.task.work.is_test() && self.gcds.iter().any(|gcd| gcd.holds_up_a_test) {
            drop(claim);
            return self.wait_for_gcds(0, Duration::MAX).map(|()| false);
        }
        let has_ended = logger::about(claim.task.exponent, || self.run_claim(claim))?;
        self.wait_for_gcds(MAX_WAITING_GCDS, Duration::MAX).map(|()| has_ended)
    }

    fn run_claim(&mut self, claim: Claim) -> Result<bool> {
        let (runner, recorder, queue) = (&self.worker.runner, &self.worker.recorder, self.queue);
        let (saw_cert, watch) = (Cell::new(false), queue.watch_for_withdrawal(&claim));
        let cert_is_waiting = || {
            saw_cert.set(saw_cert.get() || finish::asked_by().is_none() && queue.cert_is_waiting());
            saw_cert.get()
        };
        let saw_other_bounds = Cell::new(false);
        let should_give_way = || {
            queue.note_save(&claim);
            saw_other_bounds.set(saw_other_bounds.get() || queue.has_other_bounds(&claim));
            saw_other_bounds.get() || cert_is_waiting()
        };
        let ending = runner.run(
            &claim.task,
            Interruptions { should_give_way: &should_give_way, is_withdrawn: &|| watch.is_withdrawn() },
        );
        let has_ended = ending.is_ok();
        match ending {
            Ok(finished) if matches!(finished.ending, Ending::Known(_)) => recorder.record(queue, &claim, finished)?,
            Ok(finished) => match queue.following_test(&claim) {
                // Nothing may overtake a test that has begun, not even another P-1.
                FollowingTest::Begun => recorder.record(queue, &claim, finished)?,
                following => {
                    let thread = self.scope.spawn(logger::inherit(move || recorder.record(queue, &claim, finished)));
                    self.gcds.push(Gcd { thread, holds_up_a_test: following == FollowingTest::Queued });
                }
            },
            Err(error) => match Failure::of(&error) {
                Failure::Stopped if watch.is_withdrawn() && !runner.must_stop() => {
                    log::info!("the {} is stopped, because its assignment has been given back", claim.task);
                }
                Failure::Stopped if saw_cert.get() && !runner.must_stop() => log::info!("pausing for a Cert"),
                Failure::Stopped if saw_other_bounds.get() && !runner.must_stop() => {
                    log::info!("the line has other bounds now, so the P-1 goes on with those");
                }
                failure if failure.remedy() == Remedy::SkipTask => {
                    self.has_skipped_for_lack_of_gpu |= runner.lacks_gpu_for(&claim.task);
                    queue.skip(claim, &format!("{error:#}"));
                }
                _ => return Err(error),
            },
        }
        Ok(has_ended)
    }

    /// Waits until no more than `allowed` GCDs are still at work, or the time is up.
    fn wait_for_gcds(&mut self, allowed: usize, timeout: Duration) -> Result<()> {
        let started = Instant::now();
        loop {
            for Gcd { thread, .. } in self.gcds.extract_if(.., |gcd| gcd.thread.is_finished()) {
                thread.join().map_err(|_| anyhow!("a thread that records a result has crashed"))??;
            }
            if self.gcds.len() <= allowed || started.elapsed() >= timeout {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}
