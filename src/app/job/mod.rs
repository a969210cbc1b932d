//! One task, from its newest usable save to its outcome.

mod cleanup;
mod confirmation;
mod disk_retry;
mod display_only;
mod earlier_results;
mod ending;
mod factoring;
mod host;
mod needs;
mod prime_recorder;
mod proof_power;
mod step_limit;
mod supervisor;
mod writer;

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::algo::{Host, cert, ll, proof, prp};
use crate::app::engines::Request;
use crate::app::events::Events;
use crate::app::failure::{Failure, Remedy, bad_input};
use crate::app::process::{desktop, shutdown};
use crate::app::settings::{Settings, work_folder};
use crate::app::sharing::Pause;
use crate::app::watch::{Display, Monitor, State};
use crate::checkpoint::Checkpoint;
use crate::engine::Engine;
use crate::files::{self, CertStart, FftUsed, ProofResidues, Saves};
use crate::per_worker::Seat;
use crate::stop::{StopSignal, Stopped};
use crate::task::{ErrorCounts, Outcome, ResidueType, Task, Work};
use confirmation::Confirmation;
pub use disk_retry::DiskRetry;
pub use display_only::DisplayOnlyHost;
pub use ending::{Ending, Finished};
use host::{JobHost, JobState};
pub use needs::Needs;
use prime_recorder::PrimeRecorder;
use proof_power::OtherNeeds;
pub use step_limit::StepLimit;
pub use supervisor::Supervisor;
use writer::Writer;

/// Whether this process makes its engines fail on purpose, which marks all its results.
pub fn injects_faults() -> bool {
    let is_set = |variable| std::env::var_os(variable).is_some_and(|faults| !faults.is_empty());
    is_set("PRPLL_FAULTS") || is_set("PRPLL_DEVICE_FAULT")
}

/// The questions by which a worker's queue can stop its running task.
#[derive(Clone, Copy)]
pub struct Interruptions<'a> {
    /// Whether more urgent work is waiting. It is asked after each save, except by a Cert.
    pub should_give_way: &'a dyn Fn() -> bool,
    /// Whether the task's assignment has been given back. It is asked several times a second.
    pub is_withdrawn: &'a dyn Fn() -> bool,
}

impl Interruptions<'_> {
    pub const NONE: Self = Self { should_give_way: &|| false, is_withdrawn: &|| false };
}

/// Runs the jobs of one worker, one at a time.
pub struct Runner<'a> {
    pub settings: &'a Settings,
    pub seat: Seat,
    pub supervisor: Supervisor,
    pub monitor: &'a Monitor,
    pub events: Events,
    pub retry: DiskRetry,
    pub pause: Pause,
    pub step_limit: StepLimit,
    /// The iteration that `-from` names, until the first test has taken it.
    pub from: Cell<Option<u32>>,
}

impl Runner<'_> {
    /// Runs a task to its end, or until it is stopped or interrupted.
    pub fn run(&self, task: &Task, interruptions: Interruptions) -> Result<Finished> {
        Saves::new(work_folder(), task, self.settings.saves.generations).mention_unused_files();
        loop {
            self.wait_while_paused(&|| false);
            ensure!(!shutdown::is_requested(), Stopped);
            let ending = desktop::staying_awake(|| self.run_until_pause(task, interruptions));
            let has_stopped = ending.as_ref().is_err_and(|error| Failure::of(error) == Failure::Stopped);
            if !(self.pause.take_interruption() && has_stopped) || self.must_stop() {
                return ending;
            }
        }
    }

    /// Gives the card back and waits, for as long as the user wants that, or until `give_up` says so.
    pub fn wait_while_paused(&self, give_up: StopSignal) {
        let Some(reason) = self.pause.reason().filter(|_| !give_up()) else { return };
        self.supervisor.release_processor();
        self.monitor.set_state(State::Paused);
        log::info!("paused {reason}");
        self.events.state("pause", &format!("paused {reason}"));
        while self.pause.is_wanted() && !give_up() && shutdown::sleep(Duration::from_millis(100)) {}
        if !self.pause.is_wanted() {
            log::info!("the pause is over");
            self.events.state("resume", "the pause is over");
            self.monitor.set_state(State::Working);
        }
    }

    fn run_until_pause(&self, task: &Task, interruptions: Interruptions) -> Result<Finished> {
        let is_cert = matches!(task.work, Work::Cert { .. });
        let saves = self.saves(task);
        let residues = ProofResidues::new(work_folder(), self.settings.proof.tmp_dir.as_deref(), task.exponent);
        let confirmation = task.is_confirmation.then(|| Confirmation::plan(self.settings, task.exponent));
        let check_step = task.is_confirmation.then(|| confirmation::interim_step(task.exponent));
        let host = JobHost {
            settings: self.settings,
            check_step,
            is_withdrawn: interruptions.is_withdrawn,
            step_limit: &self.step_limit,
            display: Display::new(task.exponent, self.settings.show_bar, Some(self.monitor)),
            writer: Writer::start(saves.clone(), residues.clone(), writer::MAX_HELD_BYTES, self.retry.troubles.clone()),
            retry: &self.retry,
            pause: &self.pause,
            should_give_way: &|| !is_cert && (interruptions.should_give_way)(),
            primes: PrimeRecorder::new(task, saves.clone(), &self.events),
            state: JobState::default(),
        };
        let mut job = Job { runner: self, task, host, saves, residues, confirmation };

        log::info!("starting the {task}");
        let ending = job.load().and_then(|()| job.compute());
        let _hold = shutdown::hold();
        let flushed = match &ending {
            Err(error) if Failure::of(error) == Failure::Disk => Ok(()),
            _ => job.host.flush(),
        };
        job.host.writer.close();
        // A result makes the last save needless, but a stop that was not saved is a failure.
        let ending = ending.map_err(|error| flushed.err().unwrap_or(error))?;
        let cleanup = self
            .retry
            .run(Duration::ZERO, || cleanup::plan(self.settings, task, &ending, &job.saves, &job.residues))?;
        Ok(Finished { ending, fft: job.host.state.fft, injected_faults: job.host.state.facts.injected_faults, cleanup })
    }

    /// Whether the task is too long for the CPU, which is at work only because no GPU was found.
    pub fn lacks_gpu_for(&self, task: &Task) -> bool {
        let processor = &self.supervisor.processor;
        processor.lacks_gpu() && processor.check_can_run(&Needs::of(self.settings).request(task, 0)).is_err()
    }

    /// Whether the worker is to take no more tasks.
    pub fn must_stop(&self) -> bool {
        shutdown::is_requested() || self.step_limit.left() == Some(0)
    }

    fn saves(&self, task: &Task) -> Saves {
        let mut saves = Saves::new(work_folder(), task, self.settings.saves.generations);
        let from = if matches!(task.work, Work::Prp(_) | Work::Ll) { self.from.take() } else { None };
        if let Some(iteration) = from {
            saves.ignore_beyond(iteration);
        } else if self.settings.waits_for_work() || matches!(task.work, Work::Cert { .. }) {
            // Nobody is there to restore a save under -wait, and a Cert's may just be that of an earlier one.
            saves.allow_starting_over();
        }
        saves
    }
}

struct Job<'a> {
    runner: &'a Runner<'a>,
    task: &'a Task,
    host: JobHost<'a>,
    saves: Saves,
    residues: ProofResidues,
    confirmation: Option<Confirmation>,
}

impl Job<'_> {
    fn load(&mut self) -> Result<()> {
        let saved = self.runner.retry.run(Duration::ZERO, || {
            self.saves.add_missing_note(|| cleanup::was_found_prime(self.runner.settings, self.task))?;
            self.saves.newest()
        })?;
        if let Some(saved) = &saved {
            log::info!("resuming from {}", saved.path.display());
        }
        self.host.resume_from(saved);
        self.report_damaged_saves();
        Ok(())
    }

    /// Damaged saves have cost work, and the disk that damaged them may do worse. So they stay a trouble until deleted.
    fn report_damaged_saves(&self) {
        let Some(damaged) = self.saves.damaged().ok().filter(|damaged| !damaged.is_empty()) else { return };
        let (task, folder) = (self.task, self.saves.folder().display().to_string());
        let (what, start) = match self.host.state.latest {
            Some(_) => ("damaged saves", "goes on from an older one"),
            None => ("only damaged saves", "starts from the beginning"),
        };
        let message =
            format!("{folder} has {what}; the {task} {start}; check the disk, and delete the .bad files there");
        if self.runner.retry.troubles.set_until_deleted(&folder, &message, damaged) {
            log::warn!("{message}");
        }
    }

    /// Runs the task's algorithm. [`Saves`] gives only states of the task's own kind, so none is dropped here.
    fn compute(&mut self) -> Result<Ending> {
        let checks = &self.runner.settings.checks;
        Ok(match self.task.work {
            Work::Prp(residue_type) => Ending::Known(self.prp(residue_type)?),
            Work::Ll => Ending::Known(self.ll()?),
            Work::Cert { squarings } => {
                let start = CertStart::new(work_folder(), self.task.exponent).read().map_err(bad_input)?;
                let job = cert::Params { start, squarings, block: checks.block };
                Ending::Known(self.supervised(|engine, host, state| {
                    let state = if let Some(Checkpoint::Cert(state)) = state { Some(state) } else { None };
                    cert::run(engine, host, job.clone(), state)
                })?)
            }
            Work::Pm1(request) => Ending::AfterGcd(self.pm1(request)?),
        })
    }

    fn ll(&mut self) -> Result<Outcome> {
        let (checks, confirmation) = (&self.runner.settings.checks, self.confirmation);
        let outcome = self.supervised(|engine, host, state| {
            let state = if let Some(Checkpoint::Ll(state)) = state { Some(state) } else { None };
            match confirmation {
                Some(confirmation) => confirmation.run(engine, host, state),
                None => ll::run(engine, host, checks.shift, checks.ll_check, state),
            }
        })?;
        if let Outcome::Ll { prime, shift, .. } = outcome {
            self.host.record_verdict(prime, Some(shift))?;
        }
        Ok(outcome)
    }

    fn prp(&mut self, residue_type: ResidueType) -> Result<Outcome> {
        let (task, block) = (self.task, self.runner.settings.checks.block);
        let proof_power::ChosenPower { power: proof_power, to_record } =
            self.runner.retry.run(Duration::ZERO, || self.proof_power())?;
        self.host.state.facts.proof_power = Some(to_record);
        let job = prp::Params { residue_type, known_factors: &task.known_factors, block, proof_power };
        let for_proof = Request { checked: true, ..self.request() };
        let prp::Finding { probable_prime, residue, errors, to_prove } = self.supervised(|engine, host, state| {
            let state = if let Some(Checkpoint::Prp(state)) = state { Some(state) } else { None };
            prp::run(engine, host, job, state)
        })?;
        // The test's engine has no step check, so the proof gets one of its own. The result names the test's.
        let fft = self.host.state.fft;
        let prove =
            |(last, power)| self.supervised_for(for_proof, |engine, host, _| proof::prove(engine, host, &last, power));
        let proof = to_prove.map(prove).transpose()?;
        self.host.state.fft = fft;
        let publish = |proof| self.host.retry_for_unsaved_work(|| files::publish_proof(work_folder(), task, proof));
        let proof = proof.as_ref().map(publish).transpose()?;
        if let Some(proof) = proof {
            log::info!("the proof of power {} is verified and in proof/", proof.power);
        }
        Ok(Outcome::Prp {
            probable_prime,
            residue,
            errors: ErrorCounts { gerbicz: errors, ..Default::default() },
            proof,
        })
    }

    fn proof_power(&self) -> Result<proof_power::ChosenPower> {
        let (Runner { settings, seat, .. }, exponent) = (self.runner, self.task.exponent);
        let others = OtherNeeds {
            workers: seat.workers,
            save_generations: settings.saves.generations,
            max_bytes: settings.proof.max_bytes,
        };
        let wanted = proof_power::fit_to_disk(&self.residues, exponent, settings.proof.wanted_power(exponent), others)?;
        let recorded = self.host.state.facts.proof_power;
        Ok(proof_power::resume(&self.residues, exponent, wanted, self.iteration(), recorded))
    }

    /// Runs an algorithm to its end, whatever saves turn out to be wrong and whatever engines fail on the way.
    fn supervised<T>(
        &mut self,
        algorithm: impl Fn(&mut dyn Engine, &mut dyn Host, Option<Checkpoint>) -> Result<T>,
    ) -> Result<T> {
        self.supervised_for(self.request(), algorithm)
    }

    fn supervised_for<T>(
        &mut self,
        request: Request,
        algorithm: impl Fn(&mut dyn Engine, &mut dyn Host, Option<Checkpoint>) -> Result<T>,
    ) -> Result<T> {
        let Runner { supervisor, monitor, .. } = self.runner;
        supervisor.run(request, Some(monitor), |engine| {
            let _hold = shutdown::hold();
            self.host.state.fft =
                engine.transform().map(|transform| FftUsed { kind: transform.kind, words: transform.words });
            loop {
                let state = self.host.state.latest.as_deref().cloned();
                match (algorithm(engine, &mut self.host, state), &self.host.state.loaded_from) {
                    (Err(error), Some(path)) if Failure::of(&error).remedy() == Remedy::OlderSave => {
                        self.saves.reject(path, &error.to_string())?;
                        self.load()?;
                    }
                    (ending, _) => return ending,
                }
            }
        })
    }

    fn request(&self) -> Request {
        let mut needs = Needs::of(self.runner.settings);
        needs.step_limit = self.runner.step_limit.left();
        let avoid = self.confirmation.map(|confirmation| confirmation.avoid);
        Request { avoid, ..needs.request(self.task, self.iteration()) }
    }

    /// The iteration that the job has reached. P-1 has no such measure.
    fn iteration(&self) -> u32 {
        self.host.state.latest.as_deref().and_then(Checkpoint::iteration).unwrap_or(0)
    }
}
