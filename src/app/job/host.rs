//! What an algorithm sees of the program during a job: it shows the progress, passes on a stop, and stores the saves.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::disk_retry::DiskRetry;
use super::prime_recorder::PrimeRecorder;
use super::step_limit::StepLimit;
use super::writer::Writer;
use crate::algo::{CheckStatus, Host, Pace, Phase, Progress};
use crate::app::process::shutdown;
use crate::app::settings::Settings;
use crate::app::sharing::Pause;
use crate::app::watch::Display;
use crate::checkpoint::{Checkpoint, LlState};
use crate::files::{FftUsed, RunFacts, Saved};
use crate::math::Residue;

pub struct JobHost<'a> {
    pub settings: &'a Settings,
    /// The iterations between the checks of a confirmation.
    pub check_step: Option<u32>,
    pub is_withdrawn: &'a dyn Fn() -> bool,
    pub step_limit: &'a StepLimit,
    pub display: Display<'a>,
    pub writer: Writer,
    pub retry: &'a DiskRetry,
    pub pause: &'a Pause,
    /// The question, asked after each save, of whether more urgent work is waiting.
    pub should_give_way: &'a dyn Fn() -> bool,
    pub primes: PrimeRecorder<'a>,
    pub state: JobState,
}

/// The progress of a job, as far as it has to outlast an engine.
#[derive(Default)]
pub struct JobState {
    /// The state that the job goes on from if it loses its engine.
    pub latest: Option<Arc<Checkpoint>>,
    /// The file that `latest` was read from. It is None once the job has made a state of its own.
    pub loaded_from: Option<PathBuf>,
    /// The transform of the latest engine.
    pub fft: Option<FftUsed>,
    /// What the saves record besides the state.
    pub facts: RunFacts,
    gives_way: bool,
    has_saved: bool,
    resumed_at: Option<Instant>,
    /// The time of earlier runs. For a file that does not record it, this is None until it has been estimated.
    earlier_seconds: Option<f64>,
    /// The last position that passed a check.
    checked: u64,
    is_proving: bool,
}

impl JobHost<'_> {
    pub fn resume_from(&mut self, saved: Option<Saved>) {
        self.state.resumed_at = Some(Instant::now());
        if let Some(saved) = &saved {
            // A job that goes back to an older save has chosen its proof's power already.
            self.state.facts =
                RunFacts { proof_power: self.state.facts.proof_power.or(saved.facts.proof_power), ..saved.facts };
        }
        self.state.facts.injected_faults |= super::injects_faults();
        self.state.earlier_seconds = saved.as_ref().map_or(Some(0.0), |saved| saved.seconds);
        (self.state.latest, self.state.loaded_from) = saved.map(|saved| (Arc::new(saved.state), saved.path)).unzip();
    }

    /// Tries again while the disk fails, for as long as it would take to do the unsaved work again.
    pub fn retry_for_unsaved_work<T>(&self, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        self.retry.run(self.writer.time_since_save(), attempt)
    }

    /// Returns once the last save is on the disk.
    pub fn flush(&self) -> Result<()> {
        self.retry_for_unsaved_work(|| self.writer.flush())
    }

    /// Logs the residue that a confirmation shows now and then. It comes from the term that has passed the check, so no fault of the engine can spoil it.
    fn log_interim_residue(&self, checkpoint: &Checkpoint) {
        let earlier = self.state.latest.as_deref().and_then(Checkpoint::iteration).unwrap_or(0);
        if let (Some(step), Checkpoint::Ll(LlState { latest, .. })) = (self.check_step, checkpoint)
            && latest.iteration > earlier
            && latest.iteration.is_multiple_of(step)
        {
            log::info!("interim residue at iteration {}: {:016x}", latest.iteration, latest.value.res64());
        }
    }

    /// Passes on the verdict of a test of the Mersenne number itself. `shift` is that of an LL test.
    pub fn record_verdict(&self, is_prime: bool, shift: Option<u32>) -> Result<()> {
        let Some(test) = self.primes.test_to_record(is_prime, shift, self.state.fft) else { return Ok(()) };
        self.retry_for_unsaved_work(|| self.primes.record(&test))?;
        self.flush()?;
        self.retry_for_unsaved_work(|| self.primes.keep_newest_save())
    }
}

impl Host for JobHost<'_> {
    fn pace(&self) -> Pace {
        // The work on a proof is not saved, so a limit on it could keep a test from ever ending.
        let iteration_limit = self.step_limit.left().filter(|_| !self.state.is_proving);
        Pace { iteration_limit, check_step: self.check_step, ..self.settings.pace() }
    }

    fn report(&mut self, progress: &Progress) {
        self.display.show(progress);
        let state = &mut self.state;
        if let (None, Some(step_time)) = (state.earlier_seconds, progress.step_time) {
            state.earlier_seconds = Some(step_time.as_secs_f64() * state.checked as f64);
        }
        if matches!(progress.phase, Phase::Verify | Phase::Repair) {
            return;
        }
        if progress.status == CheckStatus::Passed && progress.phase != Phase::Stage2 {
            self.step_limit.count(progress.done.saturating_sub(state.checked));
        }
        if matches!(progress.status, CheckStatus::Loaded | CheckStatus::Passed) {
            state.checked = progress.done;
            state.is_proving = progress.phase == Phase::Prp && progress.done == progress.total;
        }
    }

    fn advanced(&mut self, position: u64, step_time: Option<Duration>, eta: Option<Duration>) {
        self.display.advance(position, step_time, eta);
    }

    fn stop_requested(&mut self) -> bool {
        self.state.gives_way || shutdown::is_requested() || self.pause.interrupts() || (self.is_withdrawn)()
    }

    fn save(&mut self, checkpoint: Checkpoint) -> Result<()> {
        self.log_interim_residue(&checkpoint);
        let (checkpoint, state) = (Arc::new(checkpoint), &mut self.state);
        (state.latest, state.loaded_from) = (Some(checkpoint.clone()), None);
        let seconds_now = state.resumed_at.map_or(0.0, |time| time.elapsed().as_secs_f64());
        self.writer.hold(checkpoint, state.earlier_seconds.unwrap_or(0.0) + seconds_now, state.facts);
        if std::mem::replace(&mut state.has_saved, true) {
            self.writer.write_soon();
        } else {
            // The first save comes within moments. If even that one fails, the user is best told now.
            self.retry.run(Duration::ZERO, || self.writer.flush())?;
        }
        state.gives_way |= (self.should_give_way)();
        Ok(())
    }

    fn keep_residue(&mut self, iteration: u32, residue: Residue) -> Result<()> {
        if self.writer.is_full() {
            self.retry_for_unsaved_work(|| self.writer.flush_residues())?;
        }
        self.writer.keep_residue(iteration, residue);
        Ok(())
    }

    fn residue(&mut self, iteration: u32) -> Option<Residue> {
        self.writer.residue(iteration)
    }

    fn found_probable_prime(&mut self) -> Result<()> {
        self.record_verdict(true, None)
    }
}
