//! A card or the CPU, as the source of a job's engines.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::card::Card;
use super::device_choice::choose_devices;
use super::request::{Refusal, Request};
use super::settings::{DeviceChoice, EngineKind, EngineSettings};
use crate::engine::{Engine, EngineError, Exact};
use crate::fft::Size;
use crate::gpu::{self, Sensors};
use crate::stop::StopSignal;

const SECONDS_IN_A_DAY: f64 = 86_400.0;
/// The CPU has no safer engine to go to, so a job gets the same one this many times.
const TRIES_ON_THE_CPU: usize = 3;

#[derive(Clone)]
pub enum Processor {
    Card(Arc<Card>),
    /// The CPU, because `-engine cpu` asks for it.
    ChosenCpu,
    /// The CPU, because no GPU was found.
    CpuForLackOfGpu,
}

/// The processors that the settings ask for. There is at least one.
pub fn processors(settings: &EngineSettings) -> Result<Vec<Processor>> {
    let wants_cpu = settings.engine == Some(EngineKind::Cpu);
    if wants_cpu && settings.devices == DeviceChoice::BestGpu {
        return Ok(vec![Processor::ChosenCpu]);
    }
    let devices = choose_devices(settings, &gpu::devices())?;
    Ok(if wants_cpu {
        vec![Processor::ChosenCpu]
    } else if devices.is_empty() {
        log::warn!("no GPU was found, so the CPU does the work; a GPU needs its OpenCL driver");
        vec![Processor::CpuForLackOfGpu]
    } else {
        devices.into_iter().map(|device| Processor::Card(Arc::new(Card::new(device, settings)))).collect()
    })
}

impl Processor {
    pub fn card(&self) -> Option<&Card> {
        if let Self::Card(card) = self { Some(card) } else { None }
    }

    /// Whether the CPU works only because no GPU was found. The GPU's driver may just not be loaded yet.
    pub fn lacks_gpu(&self) -> bool {
        matches!(self, Self::CpuForLackOfGpu)
    }

    pub fn name(&self) -> &str {
        self.card().map_or("CPU", |card| &card.device.name)
    }

    pub fn unique_id(&self) -> Option<&str> {
        self.card()?.device.unique_id.as_deref()
    }

    pub fn sensors(&self) -> Sensors {
        self.card().map(|card| card.device.sensors()).or_else(Sensors::stand_in).unwrap_or_default()
    }

    /// Gives the card back to the system, until the next engine is asked for.
    pub fn release(&self) {
        self.card().inspect(|card| card.close());
    }

    /// Fails with a [`Refusal`] if the job can never run here under these settings. This builds nothing, so it is quick.
    pub fn check_can_run(&self, request: &Request) -> Result<()> {
        if let Some(card) = self.card_for(request) {
            return card.check_can_run(request);
        }
        // A square of 136 million bits took 0.6 s on one core of a server.
        let days = request.work() as f64 * 1.6e-10 * f64::from(request.exponent).log2() / SECONDS_IN_A_DAY;
        let remedy = "install your GPU's OpenCL driver, or insist with -engine cpu";
        ensure!(
            days <= 1.0 || !self.lacks_gpu(),
            Refusal(format!("this job would take about {days:.0} days on the CPU; {remedy}"))
        );
        Ok(())
    }

    /// Builds an engine that has passed its known-answer test. That may take minutes, so it heeds `stop`.
    pub fn engine(&self, request: &Request, stop: StopSignal) -> Result<Box<dyn Engine>> {
        self.check_can_run(request)?;
        if let Some(card) = self.card_for(request) {
            return Ok(Box::new(card.engine(request, stop)?));
        }
        ensure!(
            request.fallback_level < TRIES_ON_THE_CPU,
            EngineError::Device("even exact arithmetic on the CPU keeps giving errors".into())
        );
        Ok(Box::new(Exact::with_check(request.exponent, request.checked)))
    }

    /// An exponent that is too small for every transform runs on the CPU.
    fn card_for(&self, request: &Request) -> Option<&Card> {
        self.card().filter(|_| request.exponent >= Size::SMALLEST_EXPONENT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::Capabilities;

    #[test]
    fn work_that_can_never_run_is_known_without_an_engine() {
        let card_of = |megabytes: u64| {
            let capabilities = Capabilities { memory_bytes: megabytes << 20, ..Capabilities::H100 };
            Processor::Card(Arc::new(Card::stand_in(capabilities)))
        };
        let refusal = |processor: Processor, exponent| {
            let error = processor.check_can_run(&Request::whole_test(exponent)).err()?;
            Some(error.downcast::<Refusal>().unwrap().0)
        };
        assert_eq!(refusal(card_of(8192), 999_999_937), None);
        assert_eq!(refusal(card_of(512), 82_589_933), None);
        assert!(refusal(card_of(512), 999_999_937).unwrap().contains("too little memory"));
        assert!(refusal(Processor::CpuForLackOfGpu, 82_589_933).unwrap().contains("days on the CPU"));
        assert_eq!(refusal(Processor::CpuForLackOfGpu, 86_243), None);
        assert_eq!(refusal(Processor::ChosenCpu, 82_589_933), None);
    }
}
