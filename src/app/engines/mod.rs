//! Chooses devices and engines, and runs the commands that are about them.

use anyhow::Result;

use crate::engine::{Engine, Exact};

pub const MAX_EXPONENT: u32 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum EngineKind {
    Cpu,
    Fp64,
}

#[derive(Clone, Debug)]
pub enum DeviceCommand {}

#[derive(Clone, Debug, Default)]
pub struct EngineSettings {
    pub engine: Option<EngineKind>,
    /// What to do in place of tests.
    pub command: Option<DeviceCommand>,
}

/// The settings cannot be met for this job, or at all. The message names the remedy.
#[derive(Debug)]
pub struct Refusal(pub String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

/// What a job needs of its engine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub exponent: u32,
    /// About how many squarings are left to do.
    pub steps: u64,
    /// The job has no check that catches every error, so it needs a wider round-off margin.
    pub unchecked: bool,
    pub min_words: Option<u32>,
    /// How often the job has had to leave an engine that gave errors. Each step up gives a safer one.
    pub caution: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Sensors {
    pub celsius: Option<f64>,
    pub watts: Option<f64>,
    pub megahertz: Option<f64>,
}

/// A card, or the CPU.
#[derive(Clone, Debug)]
pub struct Place {}

/// The places that the settings ask for: at least one.
pub fn places(_settings: &EngineSettings) -> Result<Vec<Place>> {
    Ok(vec![Place {}])
}

impl Place {
    pub fn name(&self) -> &str {
        "CPU"
    }

    pub fn unique_id(&self) -> Option<&str> {
        None
    }

    pub fn sensors(&self) -> Sensors {
        Sensors::default()
    }

    /// Builds an engine that has passed its known-answer test.
    pub fn engine(&self, request: &Request) -> Result<Box<dyn Engine>> {
        Ok(Box::new(Exact::new(request.exponent)))
    }
}

/// Runs the command and says whether its verdict was good. `exponents` are those of the work at hand.
pub fn run_command(
    command: &DeviceCommand,
    _settings: &EngineSettings,
    _exponents: &[u32],
    _stop_requested: &(dyn Fn() -> bool + Sync),
) -> Result<bool> {
    match *command {}
}

/// The devices and the transform lengths, for the end of `-h`.
pub fn help_tables() -> String {
    String::new()
}
