//! The commands that verify a proof, and that time the building of one.

use std::path::Path;

use anyhow::Result;

use crate::algo::{proof, prp};
use crate::app::engines::{self, MAX_EXPONENT, Request};
use crate::app::failure::bad_input;
use crate::app::job::{DisplayOnlyHost, Supervisor};
use crate::app::process::exit::Exit;
use crate::app::process::output::answer;
use crate::app::process::{logger, shutdown};
use crate::app::settings::Settings;
use crate::app::watch::Display;
use crate::files;

pub fn verify(settings: &Settings, path: &Path) -> Result<Exit> {
    let (task, proof) = files::read_proof(path, MAX_EXPONENT).map_err(bad_input)?;
    let (exponent, power) = (task.exponent, proof.middles.len());
    shutdown::on_signals()?;
    let supervisor = Supervisor::new(0, engines::processors(&settings.engine)?.swap_remove(0))?;
    let request = Request { exponent, steps: u64::from(exponent) >> power, checked: true, ..Request::default() };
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
    let request = Request { exponent, steps: STEPS_PER_RESIDUE << power, checked: true, ..Request::default() };
    let time = logger::about(exponent, || {
        proof::time_build(engines::processors(&settings.engine)?[0].engine(&request, &|| false)?.as_mut(), power)
    })?;
    let seconds = time.as_secs_f64();
    answer(&format!("{exponent} proof of power {power} built from stand-in residues in {seconds:.2} s\n"))
}
