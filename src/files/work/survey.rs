//! Looks through all the work files of a folder. Nothing here takes a lock or logs anything.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::text::Worktodo;
use crate::files::disk;
use crate::files::names::{WorkerFiles, add_files, files_of_all_workers, pool_work_file};
use crate::files::work::line::{Aid, Entry};
use crate::task::Task;

/// The sound lines in the folder's work files and then in the pool, each with its file.
pub fn queued_entries(dir: &Path, pool: Option<&Path>) -> Result<Vec<(PathBuf, Entry)>> {
    let mut queued = Vec::new();
    for path in work_files(dir, pool)? {
        let text = Worktodo::read(&path)?;
        let sound = text.entries().filter(|(entry, _)| entry.task.check().is_ok());
        queued.extend(sound.map(|(entry, _)| (path.clone(), entry)));
    }
    Ok(queued)
}

/// The next task of each line that [`queued_entries`] gives.
pub fn all_queued_tasks(dir: &Path, pool: Option<&Path>) -> Result<Vec<(PathBuf, Task)>> {
    Ok(queued_entries(dir, pool)?.into_iter().map(|(path, entry)| (path, entry.next_task())).collect())
}

/// Whether any line has this ID. Lines that cannot be run as they are count too, and so do those in `.add` files.
pub fn is_queued(dir: &Path, pool: Option<&Path>, aid: &Aid) -> Result<bool> {
    let aid = aid.to_string();
    for path in work_files(dir, pool)?.iter().flat_map(|work| [add_files(work), vec![work.clone()]].concat()) {
        let has_aid = |line: &[u8]| line.windows(aid.len()).any(|part| part.eq_ignore_ascii_case(aid.as_bytes()));
        if Worktodo::read(&path)?.lines().any(|line| has_aid(line.text)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A message for each file in the folder that has work for us, and that none of the `workers` reads.
///
/// PRPLL 0.11 moved its running line to `work-N.txt`, and early versions of Prime95 had `worktodo.ini`. Windows hides
/// the ending of a text file, so a user who types the whole name there gets `worktodo.txt.txt`.
pub fn unread_work(dir: &Path, workers: &[WorkerFiles]) -> Vec<String> {
    let read: Vec<_> =
        workers.iter().flat_map(|files| [add_files(&files.work), vec![files.work.clone()]].concat()).collect();
    let read: Vec<_> = read.iter().flat_map(|path| path.canonicalize()).collect();
    let is_unread = |path: &Path| path.is_file() && path.canonicalize().is_ok_and(|path| !read.contains(&path));
    let has_work = |path: &Path| Worktodo::read(path).is_ok_and(|text| text.entries().next().is_some());
    let files = disk::list(dir).unwrap_or_default().into_iter();
    let unread = files.filter(|(name, path)| is_name_for_work(name) && is_unread(path) && has_work(path));
    let message = |name: String| match name.strip_suffix(".txt").filter(|meant| meant.contains('.')) {
        Some(meant) => format!("{name} is not read; rename it to {meant} (Windows may hide the last .txt)"),
        None => format!("{name} has work, but no worker reads it; move its lines to {}", workers[0].work.display()),
    };
    unread.map(|(name, _)| message(name)).collect()
}

fn is_name_for_work(name: &str) -> bool {
    let name = name.to_lowercase();
    let Some(rest) = name.strip_prefix("worktodo").or(name.strip_prefix("work")) else { return false };
    let ending = rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '-');
    [".txt", ".add", ".ini", ".txt.txt", ".add.txt", ""].contains(&ending)
}

fn work_files(dir: &Path, pool: Option<&Path>) -> Result<Vec<PathBuf>> {
    Ok(files_of_all_workers(dir, "worktodo")?.into_iter().chain(pool.map(pool_work_file)).collect())
}

#[test]
fn other_programs_work_files_are_told_from_backups() {
    for name in ["work-0.txt", "WorkToDo.txt", "worktodo-3.add", "worktodo.ini", "worktodo.txt.txt", "worktodo"] {
        assert!(is_name_for_work(name), "{name}");
    }
    for name in ["worktodo.example", "worktodo.txt.lck", "worktodo.txt.bak", "workers.txt", "results.txt"] {
        assert!(!is_name_for_work(name), "{name}");
    }
}
