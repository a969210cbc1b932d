//! What is done once, before the workers begin, about all that earlier runs and other programs have left in the folder.

use crate::app::events::Events;
use crate::app::settings::{Settings, work_folder};
use crate::app::typed_names;
use crate::files::{self, WorkFile, WorkerFiles};
use crate::task::Task;

/// More names than this would only bury the rest of the log.
const MAX_NAMED_SAVES: usize = 20;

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
