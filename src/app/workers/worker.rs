//! One worker: which files it uses, and how its ending becomes an exit code and a state in its status.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::queue_loop;
use super::recorder::Recorder;
use crate::algo::ll;
use crate::app::engines::MAX_EXPONENT;
use crate::app::exit::Exit;
use crate::app::failure::{self, Failure};
use crate::app::job::{Ending, Runner};
use crate::app::logger;
use crate::app::settings::work_folder;
use crate::app::shutdown;
use crate::app::watch::State;
use crate::files::{Discovery, Findings, Folder, Queue, QueueOptions, ResultRecord, WorkFile, WorkerFiles};
use crate::task::{Outcome, Task};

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
    pub runner: Runner<'a>,
    pub recorder: Recorder,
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
        let files = WorkerFiles::find(work_folder(), self.index as u32, self.runner.workers.in_process as u32);
        WorkerFiles { results: self.runner.settings.queue.results.clone().unwrap_or(files.results), ..files }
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
                result.has_factor() || settings.pm1.b1 <= Some(b1) && settings.pm1.b2 <= b2.or(Some(b1))
            }
            Findings::Prp { .. } | Findings::Cert { .. } => true,
        };
        let pending = WorkFile::new(self.files().work).pending_result();
        let is_done =
            pending.is_some_and(|(result, has_line)| !has_line && result.is_for(task) && has_same_settings(&result));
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
            let has_new_files = || self.files() != files;
            let queue = self.open_queue(&files);
            if let Some(exit) = queue_loop::run(&self.runner, &self.recorder, &queue, &files, &has_new_files)? {
                return Ok(exit);
            }
        }
    }

    fn run_single(&self, task: &Task) -> Result<Exit> {
        let queue = self.open_queue(&self.files());
        queue.recover(&shutdown::is_requested)?;
        let claim = self.folder.claim(task.clone()).context("the exponent is being worked on")?;
        logger::about(task.exponent, || {
            let finished = self.runner.run(task, &|| false)?;
            let is_composite = matches!(finished.ending, Ending::Known(Outcome::Ll { prime: false, .. }));
            self.recorder.record(&queue, &claim, finished)?;
            Ok(Exit::for_verdict(!(task.is_confirmation && is_composite)))
        })
    }

    /// Opens the queue, and sends this thread's messages to the log that goes with it.
    fn open_queue(&self, files: &WorkerFiles) -> Queue {
        logger::log_as_worker((self.runner.workers.in_process > 1).then_some(self.index), files.log.clone());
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
