//! `-export` and `-import`, which move the tasks of an exponent between work folders.

use std::path::Path;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use crate::app::engines::MAX_EXPONENT;
use crate::app::process::exit::Exit;
use crate::app::process::logger::BARS;
use crate::app::process::shutdown;
use crate::app::settings::Settings;
use crate::files::archive::{self, OnBytes, Place};
use crate::files::{Folder, disk};
use crate::stop::check_stop;
use crate::task::Task;

pub fn export(settings: &Settings, exponent: u32, file: &Path) -> Result<Exit> {
    let (_folder, place) = (Folder::lock(Path::new("."))?, place(settings));
    let tasks = with_bar(settings, archive::bytes_to_export(&place, exponent), |progress| {
        archive::export(&place, exponent, file, progress, &shutdown::is_requested)
    })?;
    let (tasks, file) = (names(&tasks), std::path::absolute(file)?);
    log::info!("the {tasks} has left this folder, and is now in {}; prpll -import takes it up", file.display());
    Ok(Exit::Finished)
}

/// This needs no lock on the folder: no worker touches the files until their line is there, and that comes last.
pub fn import(settings: &Settings, file: &Path) -> Result<Exit> {
    let (tasks, work) = with_bar(settings, 2 * disk::length(file)?, |progress| {
        archive::import(&place(settings), file, progress, &shutdown::is_requested)
    })?;
    log::info!("the {} is queued in {}; {} may be deleted", names(&tasks), work.display(), file.display());
    Ok(Exit::Finished)
}

fn place(settings: &Settings) -> Place<'_> {
    Place { dir: Path::new("."), tmp_dir: settings.proof.tmp_dir.as_deref(), max_exponent: MAX_EXPONENT }
}

fn with_bar<T>(settings: &Settings, bytes: u64, work: impl FnOnce(OnBytes) -> Result<T>) -> Result<T> {
    shutdown::on_signals()?;
    let style = ProgressStyle::with_template("{wide_bar} {percent}% ETA {eta}").expect("the template is valid");
    let bar =
        if settings.show_bar { BARS.add(ProgressBar::new(bytes).with_style(style)) } else { ProgressBar::hidden() };
    let ending = work(&|bytes| {
        bar.inc(bytes);
        check_stop(&shutdown::is_requested)
    });
    bar.finish_and_clear();
    ending
}

fn names(tasks: &[Task]) -> String {
    tasks.iter().map(Task::to_string).collect::<Vec<_>>().join(" with the ")
}
