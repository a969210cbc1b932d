//! The commands that use a device but leave the work folder as it is, and so need no lock on it.

pub mod reclaim;

use std::path::Path;

use anyhow::Result;

use super::engines::{self, DeviceCommand, MAX_EXPONENT, Request};
use super::exit::Exit;
use super::failure::bad_input;
use super::job::{DisplayOnlyHost, Supervisor};
use super::logger;
use super::output::answer;
use super::settings::{Command, Settings, work_folder};
use super::shutdown;
use super::watch::Display;
use crate::algo::{bare, proof, prp};
use crate::files;
use crate::task::{Task, Work};

pub fn device_command(command: &DeviceCommand, settings: &Settings) -> Result<Exit> {
    let exponents = match &settings.command {
        Command::Single(task) | Command::Residue { task, .. } => vec![task.exponent],
        _ => {
            let queued = files::all_queued_tasks(work_folder(), settings.queue.pool.as_deref());
            queued.unwrap_or_default().iter().map(|(_, task)| task.exponent).collect()
        }
    };
    shutdown::on_signals()?;
    let good = engines::run_command(command, &settings.engine, &exponents, &shutdown::is_requested)?;
    Ok(if good && shutdown::is_requested() { Exit::Stopped } else { Exit::for_verdict(good) })
}

/// The engine is never replaced here, since the point is to see what it gives.
pub fn residue(settings: &Settings, task: &Task, iterations: u32) -> Result<Exit> {
    let (exponent, steps) = (task.exponent, iterations.into());
    let unchecked = task.work == Work::Ll;
    let res64 = logger::about(exponent, || {
        let request = Request { exponent, steps, unchecked, ..Request::default() };
        let mut engine = engines::processors(&settings.engine)?[0].engine(&request, &|| false)?;
        if unchecked { bare::ll(engine.as_mut(), steps) } else { bare::prp(engine.as_mut(), steps) }
    })?;
    answer(&format!("{exponent} {iterations} {res64:016x}\n"))
}

pub fn verify(settings: &Settings, path: &Path) -> Result<Exit> {
    let (task, proof) = files::read_proof(path, MAX_EXPONENT).map_err(bad_input)?;
    let (exponent, power) = (task.exponent, proof.middles.len());
    shutdown::on_signals()?;
    let supervisor = Supervisor::new(0, engines::processors(&settings.engine)?.swap_remove(0))?;
    let request = Request { exponent, steps: u64::from(exponent) >> power, ..Request::default() };
    let mut host = DisplayOnlyHost { pace: settings.pace(), display: Display::new(exponent, settings.show_bar, None) };
    let claim = logger::about(exponent, || {
        supervisor.run(request, None, |engine| {
            let valid = proof::verify(engine, &mut host, &proof)?;
            valid.then(|| prp::claim(engine, &proof, &task.known_factors)).transpose()
        })
    })?;
    drop(host);
    let path = path.display();
    let Some((probable_prime, residue)) = claim else {
        answer(&format!("{path} is NOT a valid proof\n"))?;
        return Ok(Exit::BadVerdict);
    };
    let verdict = if probable_prime { "a probable prime" } else { "composite" };
    answer(&format!("{path} is a valid proof: the {task} gives {verdict}, res64 {:016x}\n", residue.res64()))
}

pub fn time_proof(settings: &Settings, exponent: u32) -> Result<Exit> {
    /// Each residue is raised to a power of 64 bits.
    const STEPS_PER_RESIDUE: u64 = 96;
    let power = settings.proof.wanted_power(exponent);
    let request = Request { exponent, steps: STEPS_PER_RESIDUE << power, ..Request::default() };
    let time = logger::about(exponent, || {
        proof::time_build(engines::processors(&settings.engine)?[0].engine(&request, &|| false)?.as_mut(), power)
    })?;
    let seconds = time.as_secs_f64();
    answer(&format!("{exponent} proof of power {power} built from stand-in residues in {seconds:.2} s\n"))
}
