//! One worker: which files it uses, and how its ending becomes an exit code and a state in its status.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::queue_loop;
use super::recorder::Recorder;
use crate::app::engines::MAX_EXPONENT;
use crate::app::exit::Exit;
use crate::app::job::Runner;
use crate::app::settings::work_folder;
use crate::app::watch::State;
use crate::app::{failure, logger};
use crate::files::{Folder, Queue, QueueOptions, WorkerFiles};
use crate::task::Task;

pub struct Worker<'a> {
    pub index: usize,
    pub folder: &'a Arc<Folder>,
    pub runner: Runner<'a>,
    pub recorder: Recorder,
}

impl Worker<'_> {
    /// Works through the queue, or runs `single` alone.
    pub fn run(self, single: Option<&Task>) -> Exit {
        let ending = match single {
            Some(task) => self.run_single(task),
            None => self.run_queue(),
        };
        let (exit, state) = match ending.unwrap_or_else(|error| failure::report(&error)) {
            Exit::Stopped => {
                if !self.runner.retry.stop.is_only_for_restart() {
                    log::info!("stopped; start again to go on");
                }
                (if self.is_asked_to_stop() { Exit::Stopped } else { Exit::Finished }, State::Stopped)
            }
            exit @ (Exit::Finished | Exit::BadInput) => (exit, State::Finished),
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
        queue.recover(&|| self.is_asked_to_stop())?;
        let claim = self.folder.claim(task.clone()).context("the exponent is being worked on")?;
        logger::about(task.exponent, || self.recorder.record(&queue, &claim, self.runner.run(task, &|| false)?))?;
        Ok(Exit::Finished)
    }

    /// Also sends this thread's messages to the log that goes with the queue.
    fn open_queue(&self, files: &WorkerFiles) -> Queue {
        logger::log_as_worker((self.runner.workers.in_process > 1).then_some(self.index), files.log.clone());
        let settings = &self.runner.settings.queue;
        let (smallest_first, pool) = (settings.smallest_first, settings.pool.clone());
        let options = QueueOptions { smallest_first, max_exponent: MAX_EXPONENT, pool };
        Queue::new(self.folder.clone(), files.clone(), options)
    }

    fn is_asked_to_stop(&self) -> bool {
        self.runner.retry.stop.is_requested()
    }
}
