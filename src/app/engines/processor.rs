//! A card or the CPU, as the source of a job's engines.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::card::Card;
use super::choice::Chooser;
use super::request::{Refusal, Request, WantedConvolution, is_final};
use super::selection::select;
use super::settings::{DeviceChoice, EngineKind, EngineSettings, FftChoice};
use super::variant::Variant;
use super::{faster_engine, fastest_plan, screening};
use crate::engine::{Engine, EngineError, Exact};
use crate::fft::{lengths, limits};
use crate::gpu::{self, GpuEngine, Plan, Sensors};
use crate::stop::StopSignal;

const SECONDS_IN_A_DAY: f64 = 86_400.0;
/// Stage 2 can do without a convolution, so it is not worth building every safer plan.
const CONVOLVING_ATTEMPTS: usize = 3;

#[derive(Clone)]
pub struct Processor {
    /// None for the CPU.
    card: Option<Arc<Card>>,
    /// Whether the user has named an engine.
    is_forced: bool,
}

/// The processors that the settings ask for: at least one.
pub fn processors(settings: &EngineSettings) -> Result<Vec<Processor>> {
    let only_cpu = settings.engine == Some(EngineKind::Cpu);
    let devices = if only_cpu && settings.devices == DeviceChoice::FirstGpu {
        Vec::new()
    } else {
        select(settings, gpu::devices())?
    };
    let processor = |card| Processor { card, is_forced: settings.engine.is_some() };
    if devices.is_empty() && !only_cpu {
        log::warn!("no GPU was found, so the CPU does the work; a GPU needs its OpenCL driver");
    }
    if devices.is_empty() || only_cpu {
        return Ok(vec![processor(None)]);
    }
    Ok(devices.into_iter().map(|device| processor(Some(Arc::new(Card::new(device, settings))))).collect())
}

impl Processor {
    pub fn name(&self) -> &str {
        self.card.as_ref().map_or("CPU", |card| &card.device.name)
    }

    pub fn unique_id(&self) -> Option<&str> {
        self.card.as_ref()?.device.unique_id.as_deref()
    }

    pub fn sensors(&self) -> Sensors {
        self.card.as_ref().map(|card| card.device.sensors()).or_else(Sensors::stand_in).unwrap_or_default()
    }

    /// Gives the card back to the system, until the next engine is asked for.
    pub fn release(&self) {
        self.card.as_ref().inspect(|card| card.close());
    }

    /// Builds an engine that has passed its known-answer test. That may take minutes, so it heeds `stop`.
    pub fn engine(&self, request: &Request, stop: StopSignal) -> Result<Box<dyn Engine>> {
        let fits_a_transform = lengths::all().any(|words| limits::smallest_exponent(words) <= request.exponent);
        match &self.card {
            Some(card) if fits_a_transform => Ok(Box::new(gpu_engine(card, request, stop)?)),
            _ => self.exact_engine(request),
        }
    }

    fn exact_engine(&self, request: &Request) -> Result<Box<dyn Engine>> {
        // A square of 136 million bits took 0.6 s on one core of a server.
        let bits = f64::from(request.exponent);
        let days = request.steps as f64 * 1.6e-10 * bits * bits.log2() / SECONDS_IN_A_DAY;
        if days > 1.0 && !self.is_forced && self.card.is_none() {
            bail!(Refusal(format!(
                "this job would take about {days:.0} days on the CPU; install your GPU's OpenCL driver, or insist with -engine cpu"
            )));
        }
        ensure!(
            request.caution < 3,
            EngineError::Device("even exact arithmetic on the CPU keeps giving errors".into())
        );
        Ok(Box::new(Exact::new(request.exponent)))
    }

    pub(super) fn card(&self) -> Result<&Card> {
        let refusal = || Refusal("this needs an OpenCL device; choose one with -d (-devices lists them)".into());
        Ok(self.card.as_deref().ok_or_else(refusal)?)
    }
}

fn gpu_engine(card: &Card, request: &Request, stop: StopSignal) -> Result<GpuEngine> {
    let _one_at_a_time = card.starting.lock();
    // One failure may be bad luck, but pairing has more kinds of safer engine to go to.
    if let Some(wanted) = request.convolution.filter(|_| request.caution <= 1) {
        match convolving_engine(card, wanted, request, stop) {
            Err(error) if !is_final(&error) => log::warn!("there is no engine for a polynomial stage 2: {error:#}"),
            ending => return ending,
        }
    }
    best_engine(card, faster_engine::chooser(card, request, stop)?, request, stop)
}

fn convolving_engine(card: &Card, wanted: WantedConvolution, request: &Request, stop: StopSignal) -> Result<GpuEngine> {
    let chooser = Chooser { arithmetic: wanted.arithmetic, ..card.chooser() };
    let usual = chooser.candidate(request).filter(|plan| plan.shape.words() == wanted.words);
    let plan = usual.or_else(|| chooser.named(&FftChoice::Words(wanted.words)));
    let attempts = plan.map(|plan| chooser.attempts_from(plan, request)).unwrap_or_default();
    let attempts: Vec<_> =
        attempts.iter().filter_map(|plan| plan.with_convolution(wanted.length, chooser.device)).collect();
    ensure!(!attempts.is_empty(), "{} cannot hold its kernel", card.device.name);
    first_that_works(card, &attempts[..attempts.len().min(CONVOLVING_ATTEMPTS)], request, stop)
}

/// The fastest engine of the chooser's arithmetic that passes its test.
pub(super) fn best_engine(card: &Card, chooser: Chooser, request: &Request, stop: StopSignal) -> Result<GpuEngine> {
    let name = &card.device.name;
    let Some(usual) = chooser.first(request) else {
        bail!(Refusal(format!("{name} can hold no transform for this exponent; try without -use")));
    };
    let attempts = chooser.attempts_from(fastest_plan::find(card, &chooser, usual, request, stop)?, request);
    first_that_works(card, &attempts, request, stop)
}

fn first_that_works(card: &Card, attempts: &[Plan], request: &Request, stop: StopSignal) -> Result<GpuEngine> {
    let name = &card.device.name;
    let variant = |plan| {
        Variant::for_all_steps(plan, request.exponent)
            .with_product(request.may_check_fully)
            .profiled(card.settings.profile)
    };
    let variants: Vec<_> = attempts.iter().map(variant).collect();
    let mut failure = "it gave errors with every transform".to_owned();
    for variant in &variants {
        match screening::tested_engine(card, variant, stop) {
            Ok(engine) => {
                let launcher = engine.launcher_name();
                log::info!("FFT: {} on {name} through {launcher}", summary(&variant.plan, request.exponent));
                return Ok(engine);
            }
            Err(error) if is_final(&error) => return Err(error),
            Err(error) => {
                screening::warn_of_safer_plan(&variant.plan, &error);
                failure = format!("{error:#}");
            }
        }
    }
    // Where every plan fails, the fault is more likely the card's, and the user may mend it before the next start.
    screening::forget_failures(card, &variants);
    bail!(EngineError::Device(format!("no transform works on {name}; the last: {failure}")))
}

fn summary(plan: &Plan, exponent: u32) -> String {
    let (words, shape) = (plan.shape.words(), &plan.shape);
    let knobs = if plan.knobs == Default::default() { String::new() } else { format!(" -use {}", plan.knobs) };
    format!("{} {shape} ({:.2} bpw){knobs}", lengths::name(words), f64::from(exponent) / f64::from(words))
}
