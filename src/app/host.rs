//! The world as the algorithms see it: for a job, and for a computation that stores nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::progress::Display;
use super::settings::Settings;
use super::stop::Stop;
use super::worker::Worker;
use super::writer::Writer;
use crate::algo::{Host, Pace, Phase, Progress, Status};
use crate::checkpoint::Checkpoint;
use crate::files::Saved;
use crate::math::Residue;

fn pace(settings: &Settings, iteration_limit: Option<u64>) -> Pace {
    Pace { log_step: settings.log_every, save_interval: settings.saves.every, iteration_limit }
}

pub struct JobHost<'a> {
    worker: &'a Worker<'a>,
    display: Display<'a>,
    pub writer: Writer,
    /// Asked after each save: whether more urgent work is waiting.
    should_give_way: &'a dyn Fn() -> bool,
    gives_way: bool,
    /// What the job goes on from, if it loses its engine.
    pub latest: Option<Arc<Checkpoint>>,
    has_saved: bool,
    started: Instant,
    /// The time of earlier runs. None until it has been estimated, for a file that does not record it.
    earlier_seconds: Option<f64>,
    /// The last position that passed a check.
    checked: u64,
    is_proving: bool,
}

impl<'a> JobHost<'a> {
    pub fn new(worker: &'a Worker, exponent: u32, writer: Writer, should_give_way: &'a dyn Fn() -> bool) -> Self {
        Self {
            worker,
            display: Display::new(exponent, worker.settings.show_bar, Some(&worker.monitor)),
            writer,
            should_give_way,
            gives_way: false,
            latest: None,
            has_saved: false,
            started: Instant::now(),
            earlier_seconds: Some(0.0),
            checked: 0,
            is_proving: false,
        }
    }

    pub fn resume_from(&mut self, saved: Option<Saved>) {
        self.earlier_seconds = saved.as_ref().map_or(Some(0.0), |saved| saved.seconds);
        self.latest = saved.map(|saved| Arc::new(saved.state));
    }

    /// Makes sure of the last save, waiting for the disk as long as it would take to do the unsaved work again.
    pub fn flush(&self) -> Result<()> {
        let patience = self.writer.time_since_save();
        self.worker.with_patience(patience, || self.writer.flush())
    }
}

impl Host for JobHost<'_> {
    fn pace(&self) -> Pace {
        // Verifying a proof is not saved, so a limit on it could keep a test from ever ending.
        pace(self.worker.settings, self.worker.steps_left().filter(|_| !self.is_proving))
    }

    fn report(&mut self, progress: &Progress) {
        self.display.show(progress);
        if let (None, Some(step_time)) = (self.earlier_seconds, progress.step_time) {
            self.earlier_seconds = Some(step_time.as_secs_f64() * self.checked as f64);
        }
        if progress.status == Status::Passed && !matches!(progress.phase, Phase::Verify | Phase::Stage2) {
            self.worker.count_steps(progress.done.saturating_sub(self.checked));
        }
        if matches!(progress.status, Status::Loaded | Status::Passed) {
            self.checked = progress.done;
            self.is_proving = progress.phase == Phase::Prp && progress.done == progress.total;
        }
    }

    fn stop_requested(&mut self) -> bool {
        self.gives_way || self.worker.stop.is_requested()
    }

    fn save(&mut self, checkpoint: Checkpoint) -> Result<()> {
        let checkpoint = Arc::new(checkpoint);
        self.latest = Some(checkpoint.clone());
        self.writer.hold(checkpoint, self.earlier_seconds.unwrap_or(0.0) + self.started.elapsed().as_secs_f64());
        if std::mem::replace(&mut self.has_saved, true) {
            self.writer.write_soon();
        } else {
            // The first save comes within moments. If even that one fails, the user is best told now.
            self.worker.with_patience(Duration::ZERO, || self.writer.flush())?;
        }
        self.gives_way |= (self.should_give_way)();
        Ok(())
    }

    fn keep_residue(&mut self, iteration: u32, residue: Residue) {
        self.writer.keep_residue(iteration, residue);
    }

    fn has_residue(&mut self, iteration: u32) -> bool {
        self.writer.has_residue(iteration)
    }

    fn residue(&mut self, iteration: u32) -> Option<Residue> {
        self.writer.residue(iteration)
    }
}

/// Shows progress and passes on a stop, and keeps nothing.
pub struct Onlooker<'a> {
    pace: Pace,
    display: Display<'a>,
    stop: &'a Stop,
}

impl<'a> Onlooker<'a> {
    pub fn new(settings: &Settings, exponent: u32, stop: &'a Stop) -> Self {
        Self { pace: pace(settings, None), display: Display::new(exponent, settings.show_bar, None), stop }
    }
}

impl Host for Onlooker<'_> {
    fn pace(&self) -> Pace {
        self.pace
    }

    fn report(&mut self, progress: &Progress) {
        self.display.show(progress);
    }

    fn stop_requested(&mut self) -> bool {
        self.stop.is_requested()
    }

    fn save(&mut self, _: Checkpoint) -> Result<()> {
        Ok(())
    }

    fn keep_residue(&mut self, _: u32, _: Residue) {}

    fn has_residue(&mut self, _: u32) -> bool {
        false
    }

    fn residue(&mut self, _: u32) -> Option<Residue> {
        None
    }
}
