//! Keeps a computation supplied with an engine: a safer one when checks say so, a new one when the device fails,
//! and a new process when the driver does.

use std::env;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::app::engines::{Processor, Request};
use crate::app::failure::{Failure, Remedy, bad_input};
use crate::app::process::restart::{self, RECOVERED_AFTER};
use crate::app::process::shutdown;
use crate::app::sharing::{Pause, Throttle, Throttled};
use crate::app::watch::Monitor;
use crate::engine::Engine;
use crate::engine::faulty::{Fault, Faults, Faulty};
use crate::stop::Stopped;

/// The pause before each new try of a failed device.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(5)];
const FAULTS_VARIABLE: &str = "PRPLL_FAULTS";

pub struct Supervisor {
    pub(super) processor: Processor,
    pause: Pause,
    throttle: Arc<dyn Fn() -> Throttle + Send + Sync>,
    faults: Option<Faults>,
    devices_failed_on_purpose: AtomicU64,
}

impl Supervisor {
    pub fn new(worker: usize, processor: Processor) -> Result<Self> {
        let faults = faults_for(worker).context(FAULTS_VARIABLE).map_err(bad_input)?;
        let (pause, throttle) = (Pause::default(), Arc::new(|| Throttle::NONE));
        Ok(Self { processor, pause, throttle, faults, devices_failed_on_purpose: AtomicU64::new(0) })
    }

    /// Makes the engines keep to the throttle, and lets a pause interrupt their building.
    pub fn sharing(self, pause: Pause, throttle: impl Fn() -> Throttle + Send + Sync + 'static) -> Self {
        Self { pause, throttle: Arc::new(throttle), ..self }
    }

    pub fn release_processor(&self) {
        self.processor.release();
    }

    /// Calls `attempt` until it ends for a reason other than its engine. Each call goes on from the last good state.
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
            let remedy = Failure::of(&error).remedy();
            if let (Remedy::NewEngine | Remedy::NewProcess, Some(monitor)) = (remedy, monitor) {
                monitor.count_error(format!("{error:#}"));
            }
            if started.elapsed() > RECOVERED_AFTER {
                pauses = PAUSES.iter();
            }
            match remedy {
                Remedy::SaferEngine => {
                    log::warn!("{error}; going back to the last good state, on a safer engine");
                    request.fallback_level += 1;
                }
                Remedy::NewEngine => {
                    let Some(&pause) = pauses.next() else { return Err(self.give_up(error)) };
                    log::warn!("{error:#}; trying again from the last good state");
                    shutdown::sleep(pause);
                }
                Remedy::NewProcess if restart::is_allowed() => {
                    log::warn!("{error:#}; the driver needs a new process, so all workers save and prpll starts anew");
                    shutdown::request_restart();
                }
                Remedy::NewProcess => return Err(self.give_up(error)),
                _ => return Err(error),
            }
            ensure!(!shutdown::is_requested(), Stopped);
        }
    }

    fn give_up(&self, error: anyhow::Error) -> anyhow::Error {
        let name = self.processor.name();
        error.context(format!("giving up on {name}; check its driver, cooling and clocks, then start again to go on"))
    }

    fn engine(&self, request: &Request) -> Result<Box<dyn Engine>> {
        let engine = self.processor.engine(request, &|| shutdown::is_requested() || self.pause.interrupts())?;
        let engine = self.throttled(engine);
        let strikes = |faults: &Faults| match faults.kind {
            // These stand for a transform that is too short, which a safer engine cures.
            Fault::Persistent | Fault::Roundoff => request.fallback_level == 0,
            Fault::Device => self.devices_failed_on_purpose.fetch_add(1, Ordering::Relaxed) < faults.count,
            Fault::Fatal => restart::count() < faults.count,
            _ => true,
        };
        let Some(faults) = self.faults.filter(strikes) else { return Ok(engine) };
        log::warn!("injecting faults on purpose, because {FAULTS_VARIABLE} is set");
        Ok(Box::new(Faulty::new(engine, faults)))
    }

    fn throttled(&self, engine: Box<dyn Engine>) -> Box<dyn Engine> {
        let (processor, pause, throttle) = (self.processor.clone(), self.pause.clone(), self.throttle.clone());
        let is_urgent = move || shutdown::is_requested() || pause.interrupts();
        Box::new(Throttled::new(engine, move || throttle(), move || processor.sensors().celsius, is_urgent))
    }
}

/// The variable holds [`Faults`] as text, after `N:` if they are for worker N alone.
fn faults_for(worker: usize) -> Result<Option<Faults>> {
    let Some(text) = env::var(FAULTS_VARIABLE).ok().filter(|text| !text.is_empty()) else { return Ok(None) };
    let Some((target, faults)) = text.split_once(':') else { return text.parse().map(Some) };
    let target: usize = target.parse().context("a worker's number belongs before the colon")?;
    Ok(Some(faults.parse()?).filter(|_| target == worker))
}
