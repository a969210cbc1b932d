//! The commands that do no work of the queue, and so need no lock on the work folder.

mod bench;
mod card_kernels;
mod info;
pub mod leaving;
mod measure;
pub mod moving;
mod proofs;
pub mod reclaim;
mod residue;
mod selftest;
mod tune;

use anyhow::Result;

use crate::app::engines::card::Card;
use crate::app::engines::{DeviceCommand, Refusal, USUAL_EXPONENT, processors, sandbox};
use crate::app::process::exit::Exit;
use crate::app::process::output::answer;
use crate::app::process::shutdown;
use crate::app::settings::{Command, Settings, work_folder};
use crate::files;
pub use info::help_tables;
pub use proofs::{time_proof, verify};
pub use residue::residue;

pub fn device_command(command: &DeviceCommand, settings: &Settings) -> Result<Exit> {
    // A child has nothing to save, so a signal may simply end it.
    if !matches!(command, DeviceCommand::Child) {
        shutdown::on_signals()?;
    }
    let (engine, stop) = (&settings.engine, &shutdown::is_requested);
    let print = |text: String| say(&text).map(|()| true);
    let on_every_card = |run: &dyn Fn(&Card) -> Result<bool>| {
        let no_card = || Refusal("this needs an OpenCL device; choose one with -d (-devices lists them)".into());
        processors(engine)?
            .iter()
            .try_fold(true, |good, processor| Ok(run(processor.card().ok_or_else(no_card)?)? && good))
    };
    let good = match command {
        DeviceCommand::Devices { json } => print(info::devices(*json)?),
        DeviceCommand::UseHelp => print(info::knobs()),
        DeviceCommand::Info(only) => print(info::sizes(engine, only.as_ref())?),
        DeviceCommand::Card(name) => {
            let exponent = exponents_at_hand(settings).first().copied().unwrap_or(USUAL_EXPONENT);
            print(card_kernels::json(name, engine, exponent)?)
        }
        DeviceCommand::Measure(file) => on_every_card(&|card| measure::run(card, file, stop)),
        DeviceCommand::Child => on_every_card(&|card| sandbox::serve_parent(card).map(|()| true)),
        DeviceCommand::Tune { exponents } => {
            on_every_card(&|card| tune::run(card, exponents.clone(), &exponents_at_hand(settings), stop).map(|()| true))
        }
        DeviceCommand::Selftest { duration } => {
            on_every_card(&|card| selftest::run(card, *duration, &say, stop).map(|tally| tally.failed == 0))
        }
        DeviceCommand::Bench { exponents, selftest_time } => {
            on_every_card(&|card| bench::run(card, exponents, *selftest_time, stop))
        }
    }?;
    Ok(if good && shutdown::is_requested() { Exit::Stopped } else { Exit::for_verdict(good) })
}

/// The exponent on the command line, or else those of the queued work.
fn exponents_at_hand(settings: &Settings) -> Vec<u32> {
    match &settings.command {
        Command::Single(task) | Command::Residue { task, .. } => vec![task.exponent],
        _ => {
            let queued = files::all_queued_tasks(work_folder(), settings.queue.pool.as_deref());
            queued.unwrap_or_default().iter().map(|(_, task)| task.exponent).collect()
        }
    }
}

/// Prints a line of a command's answer.
fn say(text: &str) -> Result<()> {
    answer(&format!("{text}\n")).map(drop)
}
