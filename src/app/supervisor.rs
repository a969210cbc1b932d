//! Keeps a computation supplied with an engine: a safer one when checks say so, a new one when the device fails.

use std::env;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::engines::{Processor, Request};
use super::exit::bad_input;
use super::stop::Stop;
use super::watch::Monitor;
use crate::algo::Halt;
use crate::engine::faulty::{Fault, Faults, Faulty};
use crate::engine::{Engine, EngineError};

/// The pause before each new try of a failed device.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(5)];
/// A device that worked for this long has its tries back.
const RECOVERED: Duration = Duration::from_secs(30 * 60);
const FAULTS_VARIABLE: &str = "PRPLL_FAULTS";

pub struct Supervisor {
    pub processor: Processor,
    stop: Stop,
    faults: Option<Faults>,
    devices_failed_on_purpose: AtomicU64,
}

impl Supervisor {
    pub fn new(worker: usize, processor: Processor, stop: &Stop) -> Result<Self> {
        let faults = faults_for(worker).context(FAULTS_VARIABLE).map_err(bad_input)?;
        Ok(Self { processor, stop: stop.clone(), faults, devices_failed_on_purpose: AtomicU64::new(0) })
    }

    /// Calls `attempt` until it has not been let down by its engine. Each call goes on from the last good state.
    pub fn run<T>(
        &self,
        mut request: Request,
        monitor: Option<&Monitor>,
        mut attempt: impl FnMut(&mut dyn Engine) -> Result<T>,
    ) -> Result<T> {
        let mut pauses = PAUSES.iter();
        loop {
            let started = Instant::now();
            let error = match self.engine(&request).and_then(|mut engine| attempt(engine.as_mut())) {
                Err(error) => error,
                done => return done,
            };
            if let Some(Halt::Unreliable(_)) = error.downcast_ref() {
                log::warn!("{error}; going back to the last good state, on a safer engine");
                request.caution += 1;
            } else if let Some(EngineError::Device(_) | EngineError::NeedsNewProcess(_)) = error.downcast_ref() {
                monitor.inspect(|monitor| monitor.count_error());
                if started.elapsed() > RECOVERED {
                    pauses = PAUSES.iter();
                }
                let Some(&pause) = pauses.next() else {
                    let name = self.processor.name();
                    return Err(error.context(format!(
                        "giving up on {name}; check its driver, cooling and clocks, then start again to go on"
                    )));
                };
                log::warn!("{error:#}; trying again from the last good state");
                self.stop.sleep(pause);
            } else {
                return Err(error);
            }
            ensure!(!self.stop.is_requested(), Halt::Stopped);
        }
    }

    fn engine(&self, request: &Request) -> Result<Box<dyn Engine>> {
        let engine = self.processor.engine(request, &|| self.stop.is_requested())?;
        let strikes = |faults: &Faults| match faults.kind {
            // These stand for a transform that is too short, which a safer engine cures.
            Fault::Persistent | Fault::Roundoff => request.caution == 0,
            Fault::Device => self.devices_failed_on_purpose.fetch_add(1, Ordering::Relaxed) < faults.count,
            _ => true,
        };
        let Some(faults) = self.faults.filter(strikes) else { return Ok(engine) };
        log::warn!("injecting faults on purpose, because {FAULTS_VARIABLE} is set");
        Ok(Box::new(Faulty::new(engine, faults)))
    }
}

/// The variable holds [`Faults`] as text, after `N:` if they are for worker N alone.
fn faults_for(worker: usize) -> Result<Option<Faults>> {
    let Some(text) = env::var(FAULTS_VARIABLE).ok().filter(|text| !text.is_empty()) else { return Ok(None) };
    let Some((target, faults)) = text.split_once(':') else { return text.parse().map(Some) };
    let target: usize = target.parse().context("a worker's number belongs before the colon")?;
    Ok(Some(faults.parse()?).filter(|_| target == worker))
}
