//! One worker: which files it uses, and how its ending becomes an exit code and a state in its status.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::crew::Crew;
use super::queue_loop;
use super::recorder::Recorder;
use crate::algo::ll;
use crate::app::engines::MAX_EXPONENT;
use crate::app::failure::{self, Failure};
use crate::app::job::{Ending, Interruptions, Runner};
use crate::app::process::exit::Exit;
use crate::app::process::{logger, shutdown};
use crate::app::settings::work_folder;
use crate::app::watch::State;
use crate::files::{
    self, Cleanup, Discovery, Findings, Folder, Queue, QueueOptions, ResultRecord, Saves, WorkFile, WorkerFiles,
};
use crate::task::{Outcome, Pm1Request, Task};

/// What a worker is to do.
#[derive(Clone, Copy)]
pub enum Duty<'a> {
    Queue,
    /// A task from the command line.
    Single(&'a Task),
    /// The task from the command line was killed at its very end, and only its result is left to write.
    WriteResult,
}

pub struct Worker<'a> {
    pub index: usize,
    pub folder: &'a Arc<Folder>,
    pub crew: &'a Crew,
    pub runner: Runner<'a>,
    pub recorder: Recorder,
}

/// The others must not wait for a worker that has ended, even if it has crashed.
impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.runner.retry.troubles.set("worker", Some("the worker has crashed; please report that".into()));
            self.runner.monitor.set_state(State::Failed);
        }
        self.crew.set_ready_to_end(self.index, true);
    }
}

impl Worker<'_> {
    pub fn run(self, duty: Duty) -> Exit {
        let ending = match duty {
            Duty::Queue => self.run_queue(),
            Duty::Single(task) => self.run_single(task),
            Duty::WriteResult => self.write_result(),
        };
        if let Err(error) = &ending
            && Failure::of(error) != Failure::Stopped
        {
            self.runner.retry.troubles.set("worker", Some(format!("{error:#}")));
        }
        let (exit, state) = match ending.unwrap_or_else(|error| failure::report(&error)) {
            Exit::Stopped => {
                if !shutdown::is_only_for_restart() {
                    log::info!("stopped; start again to go on");
                }
                (if shutdown::is_requested() { Exit::Stopped } else { Exit::Finished }, State::Stopped)
            }
            exit @ (Exit::Finished | Exit::BadInput | Exit::BadVerdict) => (exit, State::Finished),
            exit => (exit, State::Failed),
        };
        self.runner.monitor.set_state(state);
        exit
    }

    /// The files that the worker would use if it started now.
    pub fn files(&self) -> WorkerFiles {
        self.files_of(self.index)
    }

    pub fn files_of_all(&self) -> Vec<WorkerFiles> {
        (0..self.runner.seat.workers).map(|index| self.files_of(index)).collect()
    }

    fn files_of(&self, index: usize) -> WorkerFiles {
        self.with_named_results(WorkerFiles::find(work_folder(), index as u32, self.runner.seat.workers as u32))
    }

    /// The files for a task from the command line: those of the worker that has a line for the same test, if any has.
    fn files_for(&self, task: &Task) -> WorkerFiles {
        let queued = files::queued_entries(work_folder(), None).unwrap_or_default();
        let line = queued.into_iter().find(|(_, entry)| task.is_same_test(&entry.task));
        line.map_or_else(|| self.files(), |(work, _)| self.with_named_results(WorkerFiles::of_work_file(&work)))
    }

    fn with_named_results(&self, files: WorkerFiles) -> WorkerFiles {
        WorkerFiles { results: self.runner.settings.queue.results.clone().unwrap_or(files.results), ..files }
    }

    pub fn waits_for_work(&self) -> bool {
        self.runner.settings.waits_for_work()
    }

    /// The duty for a task from the command line. Ask before anything else has had a chance to empty the journal.
    pub fn duty_for<'t>(&self, task: &'t Task) -> Duty<'t> {
        let settings = self.runner.settings;
        let has_same_settings = |result: &ResultRecord| match result.findings {
            // Only the record of a new prime tells the result of a confirmation from that of the test before it.
            Findings::Ll { shift_count, .. } if task.is_confirmation => Discovery::new(work_folder(), task.exponent)
                .confirmation()
                .is_some_and(|test| test.is_prime && test.shift == Some(shift_count)),
            Findings::Ll { shift_count, fully_checked, .. } => {
                settings.checks.shift.is_none_or(|shift| shift % task.exponent == shift_count)
                    && (fully_checked || settings.checks.ll_check == ll::Check::Jacobi)
            }
            Findings::Pm1 { b1, b2, .. } => {
                let bounds = |b1, b2| Pm1Request { b1, b2, ..Pm1Request::default() };
                result.has_factor() || !bounds(settings.pm1.b1, settings.pm1.b2).exceeds(&bounds(Some(b1), b2))
            }
            Findings::Prp { .. } | Findings::Cert { .. } => true,
        };
        let pending = WorkFile::new(self.files().work).pending_result();
        // A line for the same test is finished by this task, but a line for a P-1 is other work.
        let is_done = pending.is_some_and(|(result, has_line)| {
            (!has_line || task.work.is_test()) && result.is_for(task) && has_same_settings(&result)
        });
        if is_done { Duty::WriteResult } else { Duty::Single(task) }
    }

    fn write_result(&self) -> Result<Exit> {
        let files = self.files();
        self.open_queue(&files).recover(&shutdown::is_requested)?;
        log::info!("the last run had finished this task; its result is now in {}", files.results.display());
        Ok(Exit::Finished)
    }

    fn run_queue(&self) -> Result<Exit> {
        loop {
            let files = self.files();
            let queue = self.open_queue(&files);
            self.runner.retry.run(Duration::ZERO, || queue.check_locks())?;
            let ending = queue_loop::run(self, &queue, &files);
            queue.snapshot().discard();
            if let Some(exit) = ending? {
                return Ok(exit);
            }
        }
    }

    fn run_single(&self, task: &Task) -> Result<Exit> {
        let queue = self.open_queue(&self.files_for(task));
        queue.recover(&shutdown::is_requested)?;
        self.runner.retry.run(Duration::ZERO, || queue.check_locks())?;
        let claim = queue.claim_with_its_line(task)?.context("the exponent is being worked on")?;
        logger::about(task.exponent, || {
            if claim.has_line() {
                log::info!("a work line asks for the same test, so the result will finish that line");
            }
            let mut finished = self.runner.run(task, Interruptions::NONE)?;
            if !claim.has_line() && self.has_line_with_the_same_saves(task) {
                log::info!("the saves are kept, because a work line goes on from them");
                finished.cleanup = Cleanup::default();
            }
            let is_composite = matches!(finished.ending, Ending::Known(Outcome::Ll { prime: false, .. }));
            self.recorder.record(&queue, &claim, finished)?;
            Ok(Exit::for_verdict(!(task.is_confirmation && is_composite)))
        })
    }

    /// PRP tests of any residue type or cofactor share their saves, and so do all P-1 tasks of an exponent.
    fn has_line_with_the_same_saves(&self, task: &Task) -> bool {
        let folder = |task: &Task| Saves::new(work_folder(), task, 1).folder();
        let queued = files::queued_entries(work_folder(), None).unwrap_or_default();
        queued.iter().any(|(_, entry)| [folder(&entry.task), folder(&entry.next_task())].contains(&folder(task)))
    }

    /// Opens the queue, and sends this thread's messages to the log that goes with it.
    fn open_queue(&self, files: &WorkerFiles) -> Queue {
        logger::log_as_worker((self.runner.seat.workers > 1).then_some(self.index), files.log.clone());
        let settings = &self.runner.settings.queue;
        let (smallest_first, pool) = (settings.smallest_first, settings.pool.clone());
        let options = QueueOptions {
            smallest_first,
            max_exponent: MAX_EXPONENT,
            pool,
            troubles: self.runner.retry.troubles.clone(),
        };
        Queue::new(self.folder.clone(), files.clone(), options)
    }
}
