//! An OpenCL device as its workers share it, and the way from a request to an engine on it.

use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};

use super::plans::search::{self, Budget};
use super::plans::tuning_file::{self, Tuned};
use super::plans::{Candidates, Chooser, fallbacks};
use super::request::{Avoid, Refusal, Request, WantedConvolution, is_final};
use super::sandbox::{self, EngineSpec, Notes};
use super::settings::EngineSettings;
use crate::fft::{Arithmetic, lengths};
use crate::gpu::{Cache, Compiler, Device, GpuEngine, Plan};
use crate::stop::StopSignal;

/// Even the known-answer test holds the transform's data and two prepared operands, which are as large.
const LEAST_COPIES_OF_THE_DATA: u64 = 3;

pub struct Card {
    pub device: Device,
    pub settings: EngineSettings,
    pub(super) notes: Notes,
    /// A worker holds this while it gets an engine, so that workers neither repeat nor disturb each other's timings.
    starting: Mutex<()>,
    tuned: Vec<Tuned>,
    compiler: Mutex<Option<Arc<Compiler>>>,
}

impl Card {
    pub fn new(device: Device, settings: &EngineSettings) -> Self {
        Self {
            tuned: tuning_file::load(&device),
            notes: Notes::new(&device, Cache::of_user()),
            device,
            settings: settings.clone(),
            starting: Mutex::default(),
            compiler: Mutex::default(),
        }
    }

    /// Builds the fastest engine for the request that passes its known-answer test.
    pub fn engine(&self, request: &Request, stop: StopSignal) -> Result<GpuEngine> {
        let _one_at_a_time = self.starting.lock();
        self.notes.forget_interruptions();
        // After a second failure, give up the polynomial and use pairing, which runs on any fallback plan.
        if let Some(wanted) = request.convolution.filter(|_| request.fallback_level <= 1) {
            match self.convolving_engine(wanted, request, stop) {
                Err(error) if !is_final(&error) => log::warn!("there is no engine for a polynomial stage 2: {error:#}"),
                ending => return ending,
            }
        }
        let request = &Request { convolution: None, ..*request };
        self.engine_of(self.arithmetic_for(request, stop)?, request, stop)
    }

    /// Builds the fastest engine of one arithmetic.
    pub fn engine_of(&self, arithmetic: Arithmetic, request: &Request, stop: StopSignal) -> Result<GpuEngine> {
        let chooser = self.chooser().of(arithmetic);
        let Some(usual) = chooser.plan_with_warning(request) else { bail!(self.no_transform()) };
        let candidates = Candidates::for_first_job(&chooser, &usual, request, search::is_measured(self));
        let fastest = search::fastest(self, request, &candidates, &Budget::FIRST_JOB, stop)?;
        self.build(&fastest.unwrap_or(usual), request, stop)
    }

    /// The arithmetic that the settings ask for, or else the faster one. A confirmation gets the other.
    pub fn arithmetic_for(&self, request: &Request, stop: StopSignal) -> Result<Arithmetic> {
        let chooser = self.chooser();
        let candidates = Candidates::of_each_arithmetic(&chooser, request);
        // Doubles come first, and are the faster on the card that has been measured.
        let first = candidates.usual.first().map_or(chooser.arithmetic, |plan| plan.shape.arithmetic);
        let faster = || {
            if search::is_measured(self) {
                return Ok(first);
            }
            // A job that has left an engine must still get the same arithmetic, so it searches as it did at first.
            let request = &Request { fallback_level: 0, ..*request };
            let winner = search::fastest(self, request, &candidates, &Budget::ARITHMETIC, stop)?;
            Ok(winner.map_or(first, |plan| plan.shape.arithmetic))
        };
        let other_than = |avoided| Arithmetic::ALL.into_iter().find(|&other| other != avoided).unwrap_or(first);
        let (chosen, reason) = match request.avoid {
            None => return faster(),
            Some(_) if self.settings.arithmetic().is_some() => (first, "as the settings ask".into()),
            Some(_) if candidates.usual.len() < 2 => (first, "because the card has no other for this exponent".into()),
            Some(Avoid::Usual) => {
                let usual = faster()?;
                (other_than(usual), format!("because a test would get {}", usual.name()))
            }
            Some(Avoid::Arithmetic(finder)) => {
                (other_than(finder), format!("because the prime was found with {}", finder.name()))
            }
        };
        log::info!("the engine is {}, {reason}", chosen.name());
        Ok(chosen)
    }

    fn convolving_engine(&self, wanted: WantedConvolution, request: &Request, stop: StopSignal) -> Result<GpuEngine> {
        let chooser = self.chooser().of(wanted.size.arithmetic);
        let usual = chooser.plan_for(request).filter(|plan| plan.shape.size() == wanted.size);
        let Some(plan) = usual.or_else(|| chooser.plan_of_size(wanted.size)) else { bail!(self.no_transform()) };
        self.build(&plan, request, stop)
    }

    /// Builds the plan, or the first of its fallbacks that works.
    fn build(&self, plan: &Plan, request: &Request, stop: StopSignal) -> Result<GpuEngine> {
        let mut spec = EngineSpec::for_all_steps(plan, request.exponent);
        (spec.options.checked, spec.options.profile) = (request.checked, self.settings.profile);
        let (Plan { shape, knobs, .. }, engine) =
            fallbacks::first_that_works(self, &spec, request, |spec| sandbox::tested_engine(self, spec, stop))?;

        let (length, bits) = (lengths::name(shape.words()), f64::from(request.exponent) / f64::from(shape.words()));
        let knobs = if knobs == Default::default() { String::new() } else { format!(" -use {knobs}") };
        let (name, launcher) = (&self.device.name, engine.launcher_name());
        log::info!("FFT: {length} {shape} ({bits:.2} bpw){knobs} on {name} through {launcher}");
        Ok(engine)
    }

    pub(super) fn check_can_run(&self, request: &Request) -> Result<()> {
        let plans = Candidates::of_each_arithmetic(&self.chooser(), request).usual;
        let Some(bytes) = plans.iter().map(|plan| u64::from(plan.shape.size().bytes())).min() else {
            bail!(self.no_transform())
        };
        let (needed, memory) = (LEAST_COPIES_OF_THE_DATA * bytes, self.device.capabilities.memory_bytes);
        let (name, [needed_mb, mb]) = (&self.device.name, [needed >> 20, memory >> 20]);
        ensure!(
            needed <= memory,
            Refusal(format!(
                "{name} has too little memory for this exponent: {mb} MB, where over {needed_mb} are needed"
            ))
        );
        Ok(())
    }

    fn no_transform(&self) -> Refusal {
        Refusal(format!("{} can hold no transform for this exponent; try without -use", self.device.name))
    }

    pub fn chooser(&self) -> Chooser<'_> {
        let chooser = Chooser::new(&self.settings, &self.device.capabilities, &self.tuned);
        Chooser { thread_limit: self.notes.thread_limit(), ..chooser }
    }

    /// The device is opened on first use, and again after it has been lost.
    pub fn compiler(&self) -> Arc<Compiler> {
        let mut open = self.compiler.lock().expect("no thread panics with the lock");
        open.take_if(|compiler| compiler.is_lost());
        open.get_or_insert_with(|| Arc::new(Compiler::new(&self.device, self.settings.dump.as_deref()))).clone()
    }

    /// Frees the device's context and all its memory, as soon as no engine uses them.
    pub(super) fn close(&self) {
        self.compiler.lock().expect("no thread panics with the lock").take();
    }
}

#[cfg(test)]
impl Card {
    /// A card that can be planned for but not opened. It shares no notes with any other.
    pub fn stand_in(capabilities: crate::gpu::Capabilities) -> Self {
        let device = Device::stand_in("card", capabilities);
        Self { notes: Notes::new(&device, None), ..Self::new(device, &EngineSettings::default()) }
    }
}

#[test]
fn a_confirmation_gets_the_other_arithmetic_where_the_card_has_one() {
    use crate::gpu::Capabilities;
    use Arithmetic::{Fp64, Ntt};

    let chosen = |has_fp64, avoid| {
        let card = Card::stand_in(Capabilities { has_fp64, ..Capabilities::H100 });
        let request = Request { avoid, ..Request::whole_test(136_279_841) };
        card.arithmetic_for(&request, &|| false).unwrap()
    };
    let requests = [None, Some(Avoid::Usual), Some(Avoid::Arithmetic(Fp64)), Some(Avoid::Arithmetic(Ntt))];
    assert_eq!(requests.map(|avoid| chosen(true, avoid)), [Fp64, Ntt, Ntt, Fp64]);
    assert_eq!(requests.map(|avoid| chosen(false, avoid)), [Ntt; 4]);
}
