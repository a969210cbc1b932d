//! Tells the PrimeNet client what it needs to know of the workers.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::engines::MAX_EXPONENT;
use super::exit::{Exit, bad_input};
use super::progress::stage_name;
use super::watch::Status;
use crate::algo::Phase;
use crate::files::{Folder, WorkerFiles};
use crate::primenet::{self, Crew, GiveBack, Progress, Service, Settings, Stage};

pub fn start(settings: &Settings, folder: &Arc<Folder>, workers: Vec<WorkerFiles>, device: &str) -> Result<Service> {
    Service::start(settings.clone(), crew(folder.clone(), workers, device)).map_err(bad_input)
}

pub fn give_back(settings: &Settings, which: GiveBack) -> Result<Exit> {
    let dir = Path::new(".");
    let crew = crew(Folder::lock(dir)?, vec![WorkerFiles::find(dir, 0, 1)], "unknown");
    match primenet::give_back(settings.clone(), crew, which)? {
        0 => Err(bad_input(anyhow!("no work file here has such a line with an assignment ID; check -unreserve"))),
        _ => Ok(Exit::Finished),
    }
}

fn crew(folder: Arc<Folder>, workers: Vec<WorkerFiles>, device: &str) -> Crew {
    Crew { folder, workers, device: device.to_owned(), max_exponent: MAX_EXPONENT, progress }
}

fn progress(worker: usize) -> Option<Progress> {
    let position = Status::read_all(Path::new(".")).ok()?.into_iter().find(|status| status.worker == worker)?.task?;
    let stages = [(Phase::Stage1, Stage::Pm1Stage1), (Phase::Stage2, Stage::Pm1Stage2), (Phase::Verify, Stage::Proof)];
    let stage = stages.into_iter().find(|&(phase, _)| stage_name(phase) == position.stage);
    Some(Progress {
        exponent: position.exponent,
        stage: stage.map_or(Stage::Squarings, |(_, stage)| stage),
        steps_done: position.steps_done,
        steps_total: position.steps_total,
        seconds_per_step: position.microseconds_per_step.map(|microseconds| microseconds / 1e6),
    })
}
