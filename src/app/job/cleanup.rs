//! Which of a task's files are deleted with its result, and which stay.

use anyhow::Result;

use super::earlier_results;
use super::ending::Ending;
use crate::app::settings::{Settings, work_folder};
use crate::files::{CertStart, Cleanup, Discovery, Findings, ProofResidues, ResultRecord, Saves, Verdict};
use crate::task::{Outcome, Task, Work};

/// Lists the files to delete. Those of a prime are kept, since others will want to confirm it from them. For a new prime, so are those of
/// every later task, whatever it finds.
pub fn plan(
    settings: &Settings,
    task: &Task,
    ending: &Ending,
    saves: &Saves,
    residues: &ProofResidues,
) -> Result<Cleanup> {
    let is_prime = Discovery::new(work_folder(), task.exponent).exists()
        || matches!(ending, Ending::Known(Outcome::Prp { probable_prime: true, .. } | Outcome::Ll { prime: true, .. }));
    let mut delete = match task.work {
        // The result must not wait for a disk that only holds what is no longer needed.
        Work::Prp(_) if !is_prime && !settings.proof.keep_residues => residues.leftovers().unwrap_or_else(|error| {
            log::warn!("{error:#}; the proof residues there are no longer needed");
            Vec::new()
        }),
        Work::Cert { .. } => CertStart::new(work_folder(), task.exponent).files(),
        _ => Vec::new(),
    };
    let saves_stay = is_prime || settings.saves.keep_finished;
    if !saves_stay {
        // The newest save comes first, and holds all that higher bounds can build on.
        let kept = usize::from(settings.saves.keep_stage1 && matches!(task.work, Work::Pm1(_)));
        delete.extend(saves.leftovers()?.into_iter().skip(kept));
    }
    Ok(Cleanup { delete, notes: saves.finished_note(saves_stay)?.into_iter().collect() })
}

/// Whether the folder's results say that such a test has found the number prime, and so has left its saves.
///
/// Release 0.1.0 left no note of such saves. It had no full check, so a fully checked result is not one of its own.
pub fn was_found_prime(settings: &Settings, task: &Task) -> bool {
    let has_left_saves = |result: &ResultRecord| {
        let is_fully_checked = matches!(result.findings, Findings::Ll { fully_checked: true, .. });
        result.is_for(task) && result.status == Some(Verdict::Prime) && !is_fully_checked
    };
    !task.is_confirmation && earlier_results::of(settings, task.exponent).iter().any(has_left_saves)
}
