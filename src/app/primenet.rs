//! Starts the PrimeNet client, tells it what it needs to know of the workers, and runs the commands that are about it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};

use crate::app::engines::{MAX_EXPONENT, Processor};
use crate::app::failure::bad_input;
use crate::app::job::{self, Needs};
use crate::app::process::exit::Exit;
use crate::app::process::shutdown;
use crate::app::settings::{LiveSettings, Settings, SharingSettings, work_folder};
use crate::app::sharing::{Pause, finish};
use crate::app::watch::{Status, forecast};
use crate::files::{Entry, Folder, WorkerFiles};
use crate::live::Live;
use crate::primenet::unaccepted::{self, Fate};
use crate::primenet::{self, ClientTroubles, Computer, Errand, Forecast, Selection, Service, WorkerView};
use crate::task::Task;

/// The workers as the client sees them. A command that runs no worker has no processors.
pub struct Workers {
    processors: Vec<Processor>,
    settings: Live<LiveSettings>,
    pause: Pause,
    needs: Needs,
    proof_folder: PathBuf,
    max_proof_bytes: Option<u64>,
}

impl Workers {
    /// `processors` has that of each worker.
    pub fn new(settings: &Settings, processors: Vec<Processor>, pause: Pause) -> Self {
        let proof_folder = settings.proof.tmp_dir.clone().unwrap_or(".".into());
        let max_proof_bytes = if settings.proof.power == Some(0) { Some(0) } else { settings.proof.max_bytes };
        Self {
            processors,
            settings: settings.live.clone(),
            pause,
            needs: Needs::of(settings),
            proof_folder,
            max_proof_bytes,
        }
    }

    pub fn into_computer(self, settings: &Settings, folder: Arc<Folder>, files: Vec<WorkerFiles>) -> Computer {
        Computer {
            folder,
            workers: files,
            workers_on_card: settings.queue.workers_per_processor,
            pool: settings.queue.pool.clone(),
            device: self.processors.first().map_or("unknown", Processor::name).to_owned(),
            max_exponent: MAX_EXPONENT,
            injects_faults: job::injects_faults(),
            view: Box::new(self),
        }
    }
}

impl WorkerView for Workers {
    fn forecast(&self, worker: usize, entries: Vec<Entry>) -> Vec<Forecast> {
        let statuses = Status::read_all(Path::new(".")).unwrap_or_default();
        forecast::of_queue(work_folder(), statuses.iter().find(|status| status.worker == worker), entries)
    }

    fn hours_per_day(&self) -> f64 {
        let SharingSettings { hours, share_of_time, .. } = self.settings.get().sharing;
        let shares = &share_of_time.0;
        let share = if shares.is_empty() { 1.0 } else { shares.iter().sum::<f64>() / shares.len() as f64 };
        share * hours.map_or(24.0, |hours| hours.per_day())
    }

    fn check_can_run(&self, worker: usize, task: &Task) -> Result<()> {
        self.processors.get(worker).map_or(Ok(()), |processor| processor.check_can_run(&self.needs.request(task, 0)))
    }

    fn proof_bytes(&self) -> Option<u64> {
        let room = crate::files::room_for_residues(&self.proof_folder).ok()?;
        Some(room.min(self.max_proof_bytes.unwrap_or(u64::MAX)) / self.processors.len().max(1) as u64)
    }

    fn is_finishing(&self) -> bool {
        finish::asked_by().is_some()
    }

    fn is_leaving(&self) -> bool {
        finish::LEAVE.exists()
    }

    fn is_paused(&self) -> bool {
        self.pause.is_wanted()
    }
}

pub fn run_errand(settings: &Settings, client: &primenet::Settings, errand: Errand) -> Result<Exit> {
    let dir = Path::new(".");
    let computer = || -> Result<_> {
        let files = WorkerFiles::find(dir, 0, 1);
        let files = WorkerFiles { results: settings.queue.results.clone().unwrap_or(files.results), ..files };
        Ok(Workers::new(settings, Vec::new(), Pause::default()).into_computer(
            settings,
            Folder::lock_or_share(dir)?,
            vec![files],
        ))
    };
    match errand {
        Errand::GiveBack(which) => match primenet::give_back(client.clone(), computer()?, which)? {
            0 => Err(bad_input(anyhow!("no work file here has such a line with an assignment ID; check -unreserve"))),
            _ => Ok(Exit::Finished),
        },
        Errand::Resend(which) => {
            let selected = change_results(which, &Fate::Resend)?;
            let computer = computer()?;
            if computer.folder.is_shared() {
                log::info!("the prpll that is running here sends it, if it has -primenet");
                return Ok(Exit::Finished);
            }
            send_what_is_left(client, computer, &selected)
        }
    }
}

pub fn dismiss(which: Selection) -> Result<Exit> {
    let dismissed = change_results(which, &Fate::Dismissed)?;
    for result in &dismissed {
        log::info!("the {} is dismissed; prpll -resend {} takes that back", result.name, result.exponent);
    }
    Status::forget_troubles(&dismissed.iter().filter_map(|result| result.trouble()).collect::<Vec<_>>())?;
    Ok(Exit::Finished)
}

/// The exit code for work that has not reached the server, with or without a client in this run.
pub fn exit_for_unsent_work(troubles: &ClientTroubles) -> Exit {
    if troubles.unsent.list().is_empty() && unaccepted::troubles(work_folder()).is_empty() {
        return Exit::Finished;
    }
    log::error!("not all work has reached PrimeNet; prpll -status says why, and what you can do");
    Exit::Unsent
}

fn change_results(which: Selection, state: &Fate) -> Result<Vec<unaccepted::Unaccepted>> {
    match unaccepted::change(work_folder(), which, state)? {
        selected if selected.is_empty() => {
            Err(bad_input(anyhow!("no such result is waiting or has been refused; prpll -status names those that are")))
        }
        selected => Ok(selected),
    }
}

fn send_what_is_left(
    client: &primenet::Settings,
    computer: Computer,
    resent: &[unaccepted::Unaccepted],
) -> Result<Exit> {
    shutdown::on_signals()?;
    let troubles = ClientTroubles::default();
    Service::start(client.clone(), computer, troubles.clone()).map_err(bad_input)?.finish(&shutdown::is_requested);
    Status::forget_troubles(&resent.iter().filter_map(|result| result.trouble()).collect::<Vec<_>>())?;
    Ok(exit_for_unsent_work(&troubles))
}
