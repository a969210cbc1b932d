//! Tells the user why a worker has nothing to run.

use std::time::{Duration, Instant};

use super::worker::Worker;
use crate::app::process::exit::Exit;
use crate::app::settings::work_folder;
use crate::app::sharing::finish;
use crate::files::{self, Queue, WorkerFiles};

/// The time for which a worker may wait before that is worth telling. The PrimeNet client may be fetching work meanwhile.
const PATIENCE: Duration = Duration::from_secs(10);
const TOPIC: &str = "idle";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// The queue has no line that can be run.
    NoWork,
    /// The lines of the queue wait for exponents that are being worked on.
    Busy,
    /// The user has asked that no more work be taken.
    Finishing,
}

/// A spell in which a worker has nothing to run.
pub struct Idle<'a> {
    worker: &'a Worker<'a>,
    files: &'a WorkerFiles,
    pub reason: Reason,
    since: Instant,
    is_announced: bool,
}

impl<'a> Idle<'a> {
    pub fn begin(worker: &'a Worker<'a>, files: &'a WorkerFiles, reason: Reason) -> Self {
        match reason {
            Reason::NoWork if worker.waits_for_work() => log::info!("waiting for work in {}", files.work.display()),
            Reason::Finishing => log::info!("taking no more work, as {} asks", finish::asked_by().unwrap_or_default()),
            Reason::NoWork | Reason::Busy => {}
        }
        Self { worker, files, reason, since: Instant::now(), is_announced: false }
    }

    /// Keeps the status true, and sends the event once it is due.
    pub fn report(&mut self) {
        let (work, is_long) = (self.files.work.display(), self.since.elapsed() > PATIENCE);
        let trouble = match self.reason {
            Reason::NoWork => Some(files::unread_work(work_folder(), &self.worker.files_of_all()).join("; ")),
            Reason::Busy if is_long => Some(format!("the lines of {work} wait for exponents that another worker has")),
            Reason::Busy | Reason::Finishing => None,
        };
        self.worker.runner.retry.troubles.set(TOPIC, trouble.filter(|trouble| !trouble.is_empty()));
        let may_be_fetching =
            self.worker.waits_for_work() && self.worker.runner.settings.primenet.is_some() && !is_long;
        if self.reason == Reason::NoWork && !may_be_fetching && !std::mem::replace(&mut self.is_announced, true) {
            let message = if self.worker.waits_for_work() { "waiting for work" } else { "no more work" };
            self.worker.runner.events.state("idle", &format!("{message} in {work}"));
        }
    }

    /// Removes the trouble of the last spell, because there is work again.
    pub fn clear_trouble(worker: &Worker) {
        worker.runner.retry.troubles.set(TOPIC, None);
    }

    /// Says why the worker ends, and gives its exit code.
    pub fn exit(&self, queue: &Queue, has_worked: bool) -> Exit {
        let work = std::path::absolute(&self.files.work).unwrap_or_else(|_| self.files.work.clone());
        let work = work.display();
        match self.reason {
            Reason::Finishing | Reason::Busy => {}
            Reason::NoWork if queue.refused() > 0 => {
                log::warn!("no work in {work} but what was skipped, for the reasons above");
                return Exit::BadInput;
            }
            Reason::NoWork if has_worked => {
                log::info!("no more work in {work}; results are in {}", self.files.results.display());
            }
            Reason::NoWork => {
                log::info!("no work in {work}; add a line such as PRP=1,2,21701,-1, or run prpll -prp 21701")
            }
        }
        Exit::Finished
    }
}
