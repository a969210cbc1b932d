//! The cards that the settings ask for, and engines on them.

use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};

use super::choice::Chooser;
use super::trial::Variant;
use super::tuning::{self, Tuned};
use super::{DeviceChoice, EngineKind, EngineSettings, Refusal, Request, contest};
use crate::engine::{Engine, EngineError, Exact};
use crate::fft::{Arithmetic, lengths, limits};
use crate::gpu::{self, Compiler, Device, GpuEngine, Options, Plan, Sensors};

const SECONDS_IN_A_DAY: f64 = 86_400.0;

/// A card, or the CPU.
#[derive(Clone)]
pub struct Processor {
    settings: Arc<EngineSettings>,
    card: Option<Arc<Card>>,
}

pub(super) struct Card {
    pub device: Device,
    tuned: Vec<Tuned>,
    open: Mutex<Option<Arc<Compiler>>>,
    contest: Mutex<()>,
}

/// The processors that the settings ask for: at least one.
pub fn processors(settings: &EngineSettings) -> Result<Vec<Processor>> {
    let only_cpu = settings.engine == Some(EngineKind::Cpu);
    let devices = if only_cpu && settings.devices == DeviceChoice::FirstGpu {
        Vec::new()
    } else {
        select(settings, gpu::devices())?
    };
    let processor = |card| Processor { settings: Arc::new(settings.clone()), card };
    if devices.is_empty() && !only_cpu {
        log::warn!("no GPU was found, so the CPU does the work; a GPU needs its OpenCL driver");
    }
    if devices.is_empty() || only_cpu {
        return Ok(vec![processor(None)]);
    }
    let card = |device| {
        Arc::new(Card { tuned: tuning::load(&device), device, open: Mutex::default(), contest: Mutex::default() })
    };
    Ok(devices.into_iter().map(card).map(Some).map(processor).collect())
}

fn select(settings: &EngineSettings, all: Vec<Device>) -> Result<Vec<Device>> {
    let missing = |what: String| {
        let remedy = if all.is_empty() {
            "no OpenCL device was found: install your GPU's OpenCL driver"
        } else {
            "-devices lists them"
        };
        Refusal(format!("there is no {what}; {remedy}"))
    };
    let each = |names: &[String], kind: &str, has: fn(&Device, &str) -> bool| {
        let find = |name: &String| {
            all.iter().find(|device| has(device, name)).ok_or_else(|| missing(format!("device with the {kind} {name}")))
        };
        names.iter().map(find).collect::<Result<Vec<_>, _>>()
    };
    let can_run = |device: &Device| settings.arithmetic().is_none_or(|arithmetic| device.traits.can_run(arithmetic));
    let with_fp64 = if settings.arithmetic() == Some(Arithmetic::Fp64) { " with double precision" } else { "" };
    // Beside a GPU with double precision, one without is most likely a CPU's built-in graphics.
    let mut gpus: Vec<_> = all.iter().filter(|device| device.traits.is_gpu && can_run(device)).collect();
    if gpus.iter().any(|gpu| gpu.traits.has_fp64) {
        gpus.retain(|gpu| gpu.traits.has_fp64);
    }
    let chosen: Vec<&Device> = match &settings.devices {
        DeviceChoice::FirstGpu if gpus.is_empty() && settings.engine.is_some() => {
            vec![all.iter().find(|device| can_run(device)).ok_or_else(|| missing(format!("device{with_fp64}")))?]
        }
        DeviceChoice::FirstGpu => gpus.into_iter().take(1).collect(),
        DeviceChoice::AllGpus => {
            ensure!(!gpus.is_empty(), missing(format!("GPU{with_fp64}")));
            gpus
        }
        DeviceChoice::Numbers(numbers) => {
            let find = |&number: &usize| all.get(number).ok_or_else(|| missing(format!("device {number}")));
            numbers.iter().map(find).collect::<Result<_, _>>()?
        }
        DeviceChoice::Ids(ids) => each(ids, "id", Device::has_id)?,
        DeviceChoice::PciAddresses(addresses) => each(addresses, "PCI address", Device::has_pci_address)?,
    };
    if let Some(device) = chosen.iter().find(|device| !can_run(device)) {
        bail!(Refusal(format!("{} has no double precision (cl_khr_fp64); use -engine ntt", device.name)));
    }
    Ok(chosen.into_iter().cloned().collect())
}

impl Processor {
    pub fn name(&self) -> &str {
        self.card.as_ref().map_or("CPU", |card| &card.device.name)
    }

    pub fn unique_id(&self) -> Option<&str> {
        self.card.as_ref()?.device.unique_id.as_deref()
    }

    pub fn sensors(&self) -> Sensors {
        self.card.as_ref().map(|card| card.device.sensors()).unwrap_or_default()
    }

    /// Builds an engine that has passed its known-answer test.
    pub fn engine(&self, request: &Request) -> Result<Box<dyn Engine>> {
        let fits_a_transform = lengths::all().any(|words| limits::smallest_exponent(words) <= request.exponent);
        if self.card.is_none() || !fits_a_transform {
            return self.exact_engine(request);
        }
        let options = Options { profile: self.settings.profile, ..Options::default() };
        let attempts = self.chooser_for(request)?.attempts(request);
        if attempts.is_empty() && request.caution == 0 {
            bail!(Refusal(format!("{} can hold no transform for this exponent; try without -use", self.name())));
        }
        let mut failure = "it gave errors with every transform".to_owned();
        for plan in attempts {
            match self.tested_engine(&plan, request.exponent, options) {
                Ok(engine) => {
                    let (words, shape) = (plan.shape.words(), &plan.shape);
                    let bits = f64::from(request.exponent) / f64::from(words);
                    let knobs =
                        if plan.knobs == Default::default() { String::new() } else { format!(" -use {}", plan.knobs) };
                    log::info!(
                        "FFT: {} {shape} ({bits:.2} bpw){knobs} on {} through {}",
                        lengths::name(words),
                        self.name(),
                        engine.launcher_name()
                    );
                    return Ok(Box::new(engine));
                }
                Err(error) => {
                    failure = format!("{error:#}");
                    log::warn!("the transform {} cannot be used, so a safer one is tried: {failure}", plan.shape);
                }
            }
        }
        bail!(EngineError::Device(format!("no transform works on {}; the last: {failure}", self.name())))
    }

    pub(super) fn tested_engine(&self, plan: &Plan, exponent: u32, options: Options) -> Result<GpuEngine> {
        Variant { plan: plan.clone(), exponent, all_steps: true }.precompile(self)?;
        let mut engine = GpuEngine::new(&self.compiler()?, plan, exponent, options)?;
        engine.check_known_answer()?;
        Ok(engine)
    }

    fn exact_engine(&self, request: &Request) -> Result<Box<dyn Engine>> {
        // A square of 136 million bits took 0.6 s on one core of a server.
        let bits = f64::from(request.exponent);
        let days = request.steps as f64 * 1.6e-10 * bits * bits.log2() / SECONDS_IN_A_DAY;
        if days > 1.0 && self.settings.engine.is_none() && self.card.is_none() {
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

    pub(super) fn chooser(&self) -> Result<Chooser<'_>> {
        let card = self.card()?;
        Ok(Chooser::new(&self.settings, &card.device.traits, &card.tuned))
    }

    /// With the arithmetic that is faster for this job, where there is a choice.
    pub(super) fn chooser_for(&self, request: &Request) -> Result<Chooser<'_>> {
        let usual = self.chooser()?;
        if self.settings.arithmetic().is_some() {
            return Ok(usual);
        }
        let _one_at_a_time = self.card()?.contest.lock();
        let plans =
            Arithmetic::ALL.into_iter().filter_map(|arithmetic| Chooser { arithmetic, ..usual }.candidate(request));
        Ok(Chooser {
            arithmetic: contest::winner(self, plans.collect(), request)?.unwrap_or(usual.arithmetic),
            ..usual
        })
    }

    pub(super) fn compiler(&self) -> Result<Arc<Compiler>> {
        let card = self.card()?;
        let mut open = card.open.lock().expect("no thread panics with the lock");
        open.take_if(|compiler| compiler.is_lost());
        match &*open {
            Some(compiler) => Ok(compiler.clone()),
            None => Ok(open.insert(Arc::new(Compiler::new(&card.device, self.settings.dump.as_deref()))).clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(devices: DeviceChoice, engine: Option<EngineKind>, kinds: &[&str]) -> Result<Vec<String>> {
        let device = |(number, kind): (usize, &&str)| {
            let mut device = Device::for_tests();
            (device.name, device.unique_id) = (format!("{kind}{number}"), Some(format!("a{number}")));
            (device.traits.is_gpu, device.traits.has_fp64) = (*kind != "cpu", *kind != "weak");
            device
        };
        let settings = EngineSettings { devices, engine, ..Default::default() };
        Ok(select(&settings, kinds.iter().enumerate().map(device).collect())?
            .into_iter()
            .map(|device| device.name)
            .collect())
    }

    #[test]
    fn cards_are_chosen_as_asked() {
        let kinds = ["weak", "gpu", "gpu", "cpu"];
        assert_eq!(names(DeviceChoice::FirstGpu, None, &kinds).unwrap(), ["gpu1"]);
        assert_eq!(names(DeviceChoice::AllGpus, None, &kinds).unwrap(), ["gpu1", "gpu2"]);
        assert_eq!(names(DeviceChoice::Numbers(vec![3, 1]), None, &kinds).unwrap(), ["cpu3", "gpu1"]);
        assert_eq!(names(DeviceChoice::Ids(vec!["A2".into()]), None, &kinds).unwrap(), ["gpu2"]);
        assert!(names(DeviceChoice::FirstGpu, None, &["cpu"]).unwrap().is_empty());
        assert_eq!(names(DeviceChoice::FirstGpu, Some(EngineKind::Fp64), &["cpu"]).unwrap(), ["cpu0"]);
        assert_eq!(names(DeviceChoice::FirstGpu, Some(EngineKind::Ntt), &["cpu"]).unwrap(), ["cpu0"]);
        assert_eq!(names(DeviceChoice::FirstGpu, None, &["weak", "cpu"]).unwrap(), ["weak0"]);
        assert_eq!(names(DeviceChoice::AllGpus, None, &["weak", "weak"]).unwrap(), ["weak0", "weak1"]);
        assert_eq!(names(DeviceChoice::Numbers(vec![0]), None, &kinds).unwrap(), ["weak0"]);
    }

    #[test]
    fn a_card_that_was_asked_for_is_never_replaced() {
        let message = |choice, kinds| names(choice, None, kinds).unwrap_err().downcast::<Refusal>().unwrap().0;
        assert!(message(DeviceChoice::Numbers(vec![0, 1]), &["gpu"]).contains("no device 1"));
        assert!(message(DeviceChoice::Numbers(vec![0]), &[]).contains("OpenCL driver"));
        let without_fp64 = names(DeviceChoice::Numbers(vec![0]), Some(EngineKind::Fp64), &["weak"]);
        assert!(without_fp64.unwrap_err().to_string().contains("cl_khr_fp64"));
        assert!(message(DeviceChoice::Ids(vec!["b".into()]), &["gpu"]).contains("id b"));
        assert!(message(DeviceChoice::AllGpus, &["cpu"]).contains("no GPU"));
    }
}
