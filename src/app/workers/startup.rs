//! What is done once, before the workers begin, about all that earlier runs and other programs have left in the folder.

use std::path::Path;

use anyhow::Result;

use crate::app::events::Events;
use crate::app::process::{shutdown, typed_names};
use crate::app::settings::{Settings, work_folder};
use crate::files::{self, Snapshot, WorkFile, WorkerFiles, Worktodo};
use crate::task::Task;

/// More names than this would only bury the rest of the log.
const MAX_NAMED_SAVES: usize = 20;

/// Makes the queues and the results agree, if the folder is a copy that was taken during a run.
pub fn mend_copied_folder(settings: &Settings) -> Result<()> {
    for work in files::files_of_all_workers(work_folder(), "worktodo")? {
        let results = settings.queue.results.clone().unwrap_or(WorkerFiles::of_work_file(&work).results);
        let work = WorkFile::new(work).with_results(results.clone());
        Snapshot::new(&work, &results).mend_copy(&shutdown::is_requested)?;
    }
    Ok(())
}

/// Announces the results that are still in a journal. A result is announced once it has left, so these have not been.
pub fn announce_pending_results(events: &Events) {
    for file in WorkFile::all_with_unfinished_change(work_folder()).unwrap_or_default() {
        if let Some((result, _)) = file.pending_result() {
            events.result(&result, &format!("the last run has left a result for M{}", result.exponent));
        }
    }
}

/// Completes the journals that none of today's workers looks at. A run with other workers may have left a result there.
pub fn complete_unserved_changes(served: &[WorkerFiles]) {
    for file in WorkFile::all_with_unfinished_change(work_folder()).unwrap_or_default() {
        if served.iter().all(|files| files.work != file.path())
            && let Err(error) = file.open(files::BRIEFLY)
        {
            log::warn!("the last change to {} is still unfinished: {error:#}", file.path().display());
        }
    }
}

/// Names the work files that no worker reads, and the saves that no line asks for.
pub fn name_unused_files(settings: &Settings, served: &[WorkerFiles], single: Option<&Task>) {
    typed_names::warn_of_doubled_ending();
    if single.is_some() {
        return;
    }
    name_prime95s_settings(served);
    files::unread_work(work_folder(), served).iter().for_each(|message| log::warn!("{message}"));
    let queued = files::all_queued_tasks(work_folder(), settings.queue.pool.as_deref()).unwrap_or_default();
    let is_queued = |exponent| queued.iter().any(|(_, task)| task.exponent == exponent);
    let has_result = |exponent| {
        files::results_of(work_folder(), settings.queue.results.as_deref(), exponent).is_ok_and(|all| !all.is_empty())
    };
    let unused = files::saves_without_work(work_folder(), is_queued).into_iter().take(MAX_NAMED_SAVES);
    for (exponent, path) in unused.filter(|&(exponent, _)| !has_result(exponent)) {
        log::info!(
            "{} is left alone: it holds saves for M{exponent}, but no work line has that exponent",
            path.display()
        );
    }
}

/// Says what becomes of Prime95's headings for workers, and of its own files.
fn name_prime95s_settings(served: &[WorkerFiles]) {
    for work in served.iter().map(|files| &files.work) {
        if Worktodo::read(work).is_ok_and(|text| text.has_worker_headings()) {
            let remedy = "to divide them, move those of [Worker #N] to worktodo-<N-1>.txt";
            log::warn!(
                "{} has [Worker] headings, but one worker runs all its lines in order; {remedy}",
                work.display()
            );
        }
    }
    let advice = [
        ("prime.txt", "prpll -setup writes config.txt in its place"),
        ("local.txt", "prpll -setup writes config.txt in its place"),
        ("prime.spl", "let Prime95 send the messages that are waiting in it"),
        ("results.json.txt", "prpll does not send its results"),
    ];
    for (name, advice) in advice.iter().filter(|(name, _)| Path::new(name).exists()) {
        log::warn!("Prime95's {name} is not read; {advice}");
    }
}
