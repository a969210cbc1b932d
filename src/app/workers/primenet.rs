//! Tells the PrimeNet client what it needs to know of the workers.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use crate::algo::Phase;
use crate::app::engines::MAX_EXPONENT;
use crate::app::exit::Exit;
use crate::app::failure::bad_input;
use crate::app::sharing::finish;
use crate::app::watch::{Status, stage_name};
use crate::files::{Folder, WorkerFiles};
use crate::primenet::{self, ClientTroubles, Computer, GiveBack, Progress, Service, Settings, Stage};

pub fn start(
    settings: &Settings,
    folder: &Arc<Folder>,
    workers: Vec<WorkerFiles>,
    device: &str,
    troubles: &ClientTroubles,
) -> Result<Service> {
    Service::start(settings.clone(), computer(folder.clone(), workers, device), troubles.clone()).map_err(bad_input)
}

pub fn give_back(settings: &Settings, which: GiveBack) -> Result<Exit> {
    let dir = Path::new(".");
    let computer = computer(Folder::lock(dir)?, vec![WorkerFiles::find(dir, 0, 1)], "unknown");
    match primenet::give_back(settings.clone(), computer, which)? {
        0 => Err(bad_input(anyhow!("no work file here has such a line with an assignment ID; check -unreserve"))),
        _ => Ok(Exit::Finished),
    }
}

fn computer(folder: Arc<Folder>, workers: Vec<WorkerFiles>, device: &str) -> Computer {
    Computer {
        folder,
        workers,
        device: device.to_owned(),
        max_exponent: MAX_EXPONENT,
        progress,
        is_finishing: finish::is_wanted,
    }
}

fn progress(worker: usize) -> Option<Progress> {
    let position = Status::read_all(Path::new(".")).ok()?.into_iter().find(|status| status.worker == worker)?.task?;
    let stages = [
        (Phase::Stage1, Stage::Pm1Stage1),
        (Phase::Stage2, Stage::Pm1Stage2),
        (Phase::Verify, Stage::Proof),
        (Phase::Repair, Stage::Proof),
    ];
    let stage = stages.into_iter().find(|&(phase, _)| stage_name(phase) == position.stage);
    Some(Progress {
        exponent: position.exponent,
        stage: stage.map_or(Stage::Squarings, |(_, stage)| stage),
        steps_done: position.steps_done,
        steps_total: position.steps_total,
        seconds_per_step: position.microseconds_per_step.map(|microseconds| microseconds / 1e6),
    })
}
