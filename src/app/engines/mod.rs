//! Chooses devices and engines, and runs the commands that are about them.

mod choice;
mod contest;
mod listing;
mod measure;
mod precompile;
mod processor;
mod selftest;
mod settings;
mod trial;
mod tune;
mod tuning;

use anyhow::Result;

pub use listing::help_tables;
pub use processor::{Processor, processors};
pub use settings::{DeviceChoice, DeviceCommand, EngineKind, EngineSettings, FftChoice};

pub const MAX_EXPONENT: u32 = 1_000_000_000;

/// First-time tests, for a user who names no work.
const USUAL_EXPONENT: u32 = 147_000_011;

type StopRequested<'a> = &'a (dyn Fn() -> bool + Sync);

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

impl Request {
    fn whole_test(exponent: u32) -> Self {
        Self { exponent, steps: exponent.into(), ..Self::default() }
    }
}

/// Runs the command and says whether its verdict was good. `exponents` are those of the work at hand.
pub fn run_command(
    command: &DeviceCommand,
    settings: &EngineSettings,
    exponents: &[u32],
    stop: StopRequested,
) -> Result<bool> {
    let on_every_processor = |run: &dyn Fn(&Processor) -> Result<bool>| {
        processors(settings)?.iter().try_fold(true, |good, processor| Ok(run(processor)? && good))
    };
    match command {
        DeviceCommand::Devices { json } => say(&listing::devices(*json)?).map(|()| true),
        DeviceCommand::UseHelp => say(&listing::knobs()).map(|()| true),
        DeviceCommand::Info(only) => say(&listing::info(settings, only.as_ref())?).map(|()| true),
        DeviceCommand::Measure(file) => on_every_processor(&|processor| measure::run(processor, file, stop)),
        DeviceCommand::Compile(jobs) => {
            on_every_processor(&|processor| precompile::share(processor, jobs).map(|()| true))
        }
        DeviceCommand::Tune { exponents: asked } => {
            on_every_processor(&|processor| tune::run(processor, asked.clone(), exponents, stop).map(|()| true))
        }
        DeviceCommand::Selftest { duration } => {
            on_every_processor(&|processor| selftest::run(processor, *duration, stop))
        }
    }
}

fn say(text: &str) -> Result<()> {
    super::answer(&format!("{text}\n")).map(drop)
}
