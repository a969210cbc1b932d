//! Hands each command about devices to the file that does it.

use anyhow::Result;

use super::card::Card;
use super::listing::{self, say};
use super::processor::processors;
use super::request::USUAL_EXPONENT;
use super::settings::{DeviceCommand, EngineSettings};
use super::{bench, child, measure, offline, selftest, tune};
use crate::stop::StopSignal;

/// Runs the command and says whether its verdict was good. `exponents` are those of the work at hand.
pub fn run_command(
    command: &DeviceCommand,
    settings: &EngineSettings,
    exponents: &[u32],
    stop: StopSignal,
) -> Result<bool> {
    let on_every_card = |run: &dyn Fn(&Card) -> Result<bool>| {
        processors(settings)?.iter().try_fold(true, |good, processor| Ok(run(processor.card()?)? && good))
    };
    match command {
        DeviceCommand::Devices { json } => say(&listing::devices(*json)?).map(|()| true),
        DeviceCommand::UseHelp => say(&listing::knobs()).map(|()| true),
        DeviceCommand::Info(only) => say(&listing::info(settings, only.as_ref())?).map(|()| true),
        DeviceCommand::Card(name) => {
            let exponent = exponents.first().copied().unwrap_or(USUAL_EXPONENT);
            say(&offline::kernels(name, settings, exponent)?).map(|()| true)
        }
        DeviceCommand::Measure(file) => on_every_card(&|card| measure::run(card, file, stop)),
        DeviceCommand::Child => on_every_card(&|card| child::serve(card).map(|()| true)),
        DeviceCommand::Tune { exponents: asked } => {
            on_every_card(&|card| tune::run(card, asked.clone(), exponents, stop).map(|()| true))
        }
        DeviceCommand::Selftest { duration } => {
            on_every_card(&|card| selftest::run(card, *duration, &say, stop).map(|tally| tally.failed == 0))
        }
        DeviceCommand::Bench { exponents, selftest_time } => {
            on_every_card(&|card| bench::run(card, exponents, *selftest_time, stop))
        }
    }
}
