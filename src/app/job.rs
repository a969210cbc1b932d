//! One task, from its newest usable save to its outcome.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::crew::here;
use super::engines::Request;
use super::exit::{Exit, bad_input};
use super::host::JobHost;
use super::proof_room;
use super::stop::Stop;
use super::worker::Worker;
use super::writer::Writer;
use crate::algo::{Background, Halt, Host, cert, ll, pm1, prp};
use crate::checkpoint::Checkpoint;
use crate::engine::Engine;
use crate::files::{self, FftUsed, NoUsableSave, ProofResidues, Saves};
use crate::task::{ErrorCounts, Outcome, Pm1Request, ResidueType, Task, Work};

/// A task that needs its engine no more.
pub struct Finished {
    pub ending: Ending,
    pub fft: Option<FftUsed>,
    /// What to delete once the result is safe.
    pub leftovers: Vec<PathBuf>,
}

pub enum Ending {
    Known(Outcome),
    AfterGcd(Background<Outcome>),
}

impl Ending {
    /// A stop gives up the GCD, which the next start does again.
    pub fn wait(self, stop: &Stop) -> Result<Outcome> {
        match self {
            Self::Known(outcome) => Ok(outcome),
            Self::AfterGcd(gcd) => loop {
                if let Some(outcome) = gcd.poll(Duration::from_millis(100))? {
                    break Ok(outcome);
                }
                ensure!(!stop.is_requested(), Halt::Stopped);
            },
        }
    }
}

/// `cert_is_waiting` is asked at each save of other work, which then ends with [`Halt::Stopped`].
pub fn run(worker: &Worker, task: &Task, cert_is_waiting: &dyn Fn() -> bool) -> Result<Finished> {
    let settings = worker.settings;
    let is_cert = matches!(task.work, Work::Cert { .. });
    let mut saves = Saves::new(here(), task, settings.saves.generations);
    let from = if matches!(task.work, Work::Prp(_) | Work::Ll) { worker.take_from() } else { None };
    if let Some(iteration) = from {
        saves.ignore_beyond(iteration);
    }
    // Nobody is there to restore a save under -wait, and a Cert's may just be that of an earlier one.
    let may_start_over = is_cert || (settings.queue.wait && from.is_none());
    let residues = ProofResidues::new(here(), settings.proof.tmp_dir.as_deref(), task.exponent);
    let should_give_way = || !is_cert && cert_is_waiting();
    let host = JobHost::new(worker, task.exponent, Writer::start(saves.clone(), residues.clone()), &should_give_way);
    let mut job = Job { worker, task, host, saves, residues, may_start_over, loaded: None, fft: None };

    log::info!("starting the {task}");
    let ending = job.load().and_then(|()| job.compute());
    let flushed = match &ending {
        Err(error) if Exit::for_error(error) == Exit::DiskFailed => Ok(()),
        _ => job.host.flush(),
    };
    job.host.writer.close();
    // A result makes the last save needless, but a stop that was not saved is a failure.
    let ending = ending.map_err(|error| flushed.err().unwrap_or(error))?;
    Ok(Finished { leftovers: job.leftovers(&ending)?, ending, fft: job.fft })
}

struct Job<'a> {
    worker: &'a Worker<'a>,
    task: &'a Task,
    host: JobHost<'a>,
    saves: Saves,
    residues: ProofResidues,
    may_start_over: bool,
    /// The file that the job resumed from.
    loaded: Option<PathBuf>,
    fft: Option<FftUsed>,
}

impl Job<'_> {
    fn load(&mut self) -> Result<()> {
        let saved = match self.saves.newest() {
            Err(error) if error.is::<NoUsableSave>() && std::mem::take(&mut self.may_start_over) => {
                self.saves = Saves::new(here(), self.task, self.worker.settings.saves.generations);
                self.saves.newest()
            }
            saved => saved,
        }?;
        self.loaded = saved.as_ref().map(|saved| saved.path.clone());
        if let Some(path) = &self.loaded {
            log::info!("resuming from {}", path.display());
        }
        self.host.resume_from(saved);
        Ok(())
    }

    /// [`Saves`] gives only states of the task's own kind.
    fn compute(&mut self) -> Result<Ending> {
        let checks = &self.worker.settings.checks;
        Ok(match self.task.work {
            Work::Prp(residue_type) => Ending::Known(self.prp(residue_type)?),
            Work::Ll => Ending::Known(self.supervised(|engine, host, state| {
                let state = if let Some(Checkpoint::Ll(state)) = state { Some(state) } else { None };
                ll::run(engine, host, checks.shift, state)
            })?),
            Work::Cert { squarings } => {
                let start = files::read_cert_start(here(), self.task.exponent).map_err(bad_input)?;
                let job = cert::Job { start, squarings, block: checks.block };
                Ending::Known(self.supervised(|engine, host, state| {
                    let state = if let Some(Checkpoint::Cert(state)) = state { Some(state) } else { None };
                    cert::run(engine, host, job.clone(), state)
                })?)
            }
            Work::Pm1(request) => Ending::AfterGcd(self.pm1(request)?),
        })
    }

    /// Bounds on the line win over those in the flags.
    fn pm1(&mut self, request: Pm1Request) -> Result<Background<Outcome>> {
        let (flags, sharing) = (&self.worker.settings.pm1, self.worker.seat.sharing as u64);
        let job = pm1::Job {
            request: Pm1Request { b1: request.b1.or(flags.b1), b2: request.b2.or(flags.b2), ..request },
            b2_ratio: flags.b2_ratio.map(f64::from),
            known_factors: &self.task.known_factors,
            block: self.worker.settings.checks.block,
            max_memory: None,
        };
        self.supervised(|engine, host, state| {
            let state = if let Some(Checkpoint::Pm1(state)) = state { Some(state) } else { None };
            let memory = engine.memory();
            let share = flags.max_bytes.unwrap_or(u64::MAX).min(memory.available) / sharing;
            let buffers = flags.max_buffers.map_or(u64::MAX, |count| u64::from(count) * memory.per_prepared);
            pm1::run(engine, host, pm1::Job { max_memory: Some(share.min(buffers)), ..job }, state)
        })
    }

    fn prp(&mut self, residue_type: ResidueType) -> Result<Outcome> {
        let (task, block) = (self.task, self.worker.settings.checks.block);
        let proof_power = proof_room::power(self.worker, &self.residues, task.exponent)?;
        let job = prp::Job { residue_type, known_factors: &task.known_factors, block, proof_power };
        let prp::Finding { probable_prime, residue, errors, proof } = self.supervised(|engine, host, state| {
            let state = if let Some(Checkpoint::Prp(state)) = state { Some(state) } else { None };
            prp::run(engine, host, job, state)
        })?;
        let patience = self.host.writer.time_since_save();
        let publish = |proof| self.worker.with_patience(patience, || files::publish_proof(here(), task, proof));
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

    /// Runs an algorithm to its end, whatever saves turn out to be wrong and whatever engines fail on the way.
    fn supervised<T>(
        &mut self,
        algorithm: impl Fn(&mut dyn Engine, &mut dyn Host, Option<Checkpoint>) -> Result<T>,
    ) -> Result<T> {
        let worker = self.worker;
        worker.supervisor.run(self.request(), Some(&worker.monitor), |engine| {
            self.fft = engine.transform().map(|transform| FftUsed { kind: transform.kind, words: transform.words });
            loop {
                let state = self.host.latest.as_deref().cloned();
                let ending = algorithm(engine, &mut self.host, state);
                let halt = ending.as_ref().err().and_then(|error| error.downcast_ref());
                let (Some(Halt::BadSave(cause)), Some(path)) = (halt, &self.loaded) else { return ending };
                self.saves.reject(path, cause)?;
                self.load()?;
            }
        })
    }

    fn request(&self) -> Request {
        let Task { exponent, work, min_fft_words, .. } = *self.task;
        let length: u64 = match work {
            Work::Prp(_) | Work::Ll => exponent.into(),
            Work::Cert { squarings } => squarings.into(),
            // Stage 1 takes 1.44·B1 squarings and stage 2 about as long. A B1 that we choose is near E/100.
            Work::Pm1(Pm1Request { b1, .. }) => {
                b1.or(self.worker.settings.pm1.b1).unwrap_or(u64::from(exponent) / 100).saturating_mul(3)
            }
        };
        let done = match self.host.latest.as_deref() {
            Some(Checkpoint::Prp(chain) | Checkpoint::Cert(chain)) => chain.iteration,
            Some(Checkpoint::Ll(state)) => state.latest.iteration,
            Some(Checkpoint::Pm1(_)) | None => 0,
        };
        let steps = length.saturating_sub(done.into()).min(self.worker.steps_left().unwrap_or(u64::MAX));
        Request { exponent, steps, unchecked: work == Work::Ll, min_words: min_fft_words, caution: 0 }
    }

    /// The files of a prime are kept, since others will want to confirm it from them.
    fn leftovers(&self, ending: &Ending) -> Result<Vec<PathBuf>> {
        if let Ending::Known(Outcome::Prp { probable_prime: true, .. } | Outcome::Ll { prime: true, .. }) = ending {
            return Ok(Vec::new());
        }
        let settings = self.worker.settings;
        let mut leftovers = match self.task.work {
            Work::Prp(_) if !settings.proof.keep_residues => self.residues.leftovers()?,
            // It would be taken for the start value of the exponent's next Cert.
            Work::Cert { .. } => vec![files::cert_start_file(here(), self.task.exponent)],
            _ => Vec::new(),
        };
        if !settings.saves.keep_finished {
            leftovers.extend(self.saves.leftovers()?);
        }
        Ok(leftovers)
    }
}
