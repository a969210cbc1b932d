//! Makes a copy of a work folder whole, if it was taken while prpll was running there.
//!
//! A copier reads one file after another. If a task ends meanwhile, the copy may have neither its line nor its result, or
//! both. So a running worker keeps a snapshot of its queue and its latest results in a single file, which is consistent
//! whenever it is read. The snapshot names the folder that it was made in. In that folder it is never used, because a
//! difference there can only be the user's own edit.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::text::Worktodo;
use super::transaction::{WorkFile, retire};
use crate::files::disk;
use crate::files::lock::{BRIEFLY, locked};
use crate::files::names::{private_file, private_folder};
use crate::files::results::{ResultLine, ResultRecord, append_line, read_results};
use crate::files::work::line::Entry;
use crate::stop::StopSignal;

/// The lines and results that a snapshot holds. No more tasks than this are expected to end while a copy is made.
const DEPTH: usize = 200;
const MAX_BYTES: u64 = 64 << 20;

pub struct Snapshot<'a> {
    work: &'a WorkFile,
    results: &'a Path,
}

#[derive(Serialize, Deserialize)]
struct StoredSnapshot {
    version: u32,
    folder: String,
    /// The first lines of the work file.
    lines: Vec<String>,
    /// The last lines of the results file.
    results: Vec<String>,
}

impl<'a> Snapshot<'a> {
    pub fn new(work: &'a WorkFile, results: &'a Path) -> Self {
        Self { work, results }
    }

    /// Records the present state. The work needs no snapshot, so a failure is no reason to stop it.
    pub(super) fn update(&self) {
        let write = || {
            // Under the work file's guard, no task is half way from its line to its result.
            let _transaction = self.work.open(BRIEFLY)?;
            let text = self.work.read()?;
            let lines = text.lines().filter(|line| line.parse().is_ok()).take(DEPTH);
            let lines = lines.map(|line| String::from_utf8_lossy(line.text).into_owned()).collect();
            let mut results = self.result_lines()?;
            results.drain(..results.len().saturating_sub(DEPTH));
            let content = StoredSnapshot { version: 1, folder: self.identity(), lines, results };
            disk::write_atomically(&self.path(), &serde_json::to_vec(&content)?)
        };
        if let Err(error) = write() {
            log::debug!("no snapshot of the queue: {error:#}");
            self.discard();
        }
    }

    /// Deletes the snapshot. While a worker is not at work, the files agree by themselves and the user may edit them.
    pub fn discard(&self) {
        if self.path().exists() {
            let _ = disk::remove(&self.path());
        }
    }

    /// Mends the work file and the results file, if this folder is a copy of one in which a worker was at work.
    pub fn mend_copy(&self, stop: StopSignal) -> Result<()> {
        let stored = disk::read(&self.path(), MAX_BYTES)?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let Some(snapshot) = stored.filter(|stored: &StoredSnapshot| stored.folder != self.identity()) else {
            return Ok(());
        };
        log::info!("this folder is a copy that was taken during a run; its queue is checked against its results");
        let present = self.result_lines()?;
        for missing in snapshot.results.iter().filter(|line| !present.contains(line)) {
            locked(self.results, stop, || append_line(self.results, missing))?;
        }
        self.work.drop_journal_if_written(&self.result_lines()?)?;
        let transaction = self.work.open(stop)?;

        // The results after the snapshot's last one have finished lines that it still has.
        let all = self.result_lines()?;
        let start = snapshot.results.first().and_then(|first| all.iter().position(|line| line == first)).unwrap_or(0);
        let (known, later): (Vec<_>, Vec<_>) = all[start..].iter().partition(|line| snapshot.results.contains(line));
        let parse = |lines: Vec<&String>| -> Vec<ResultRecord> {
            lines.into_iter().filter_map(|line| ResultLine::parse(line, self.results)?.record().cloned()).collect()
        };
        let (known, later) = (parse(known), parse(later));
        let mut due = Worktodo::from(snapshot.lines.join("\n").into_bytes());
        later.iter().for_each(|result| retire_line_of(&mut due, result));
        transaction.edit(|text| align(text, &due, &[known, later].concat()))?;
        disk::remove(&self.path())
    }

    fn result_lines(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        read_results([self.results.to_owned()], |line| {
            lines.extend(line.ends_with('}').then(|| line.to_owned()));
            false
        })?;
        Ok(lines)
    }

    fn path(&self) -> PathBuf {
        private_file(self.work.path(), ".snapshot")
    }

    /// A text that a move of the folder keeps and that a copy does not.
    fn identity(&self) -> String {
        identity_of(&private_folder(disk::folder_of(self.work.path()))).unwrap_or_default()
    }
}

/// The folder's time of birth and its number. The number alone would not do, since a fresh volume often gives out the same.
#[cfg(unix)]
fn identity_of(folder: &Path) -> io::Result<String> {
    let facts = folder.metadata()?;
    Ok(format!("{:?} {}", facts.created().ok(), std::os::unix::fs::MetadataExt::ino(&facts)))
}

/// The folder's number. Its time of birth says nothing here, since a copier may keep that.
#[cfg(windows)]
fn identity_of(folder: &Path) -> io::Result<String> {
    Ok(winapi_util::file::information(winapi_util::Handle::from_path_any(folder)?)?.file_index().to_string())
}

fn retire_line_of(text: &mut Worktodo, result: &ResultRecord) {
    let entry = text.entries().map(|(entry, _)| entry).find(|entry| result.is_for(&entry.next_task()));
    if let Some(entry) = entry {
        retire(text, &entry, Some(result));
    }
}

/// Takes the work that `results` have finished out of `text`, and puts back at its top the `due` lines that it lacks.
fn align(text: &mut Worktodo, due: &Worktodo, results: &[ResultRecord]) {
    let count = |text: &Worktodo, wanted: &dyn Fn(&Entry) -> bool| text.entries().filter(|(it, _)| wanted(it)).count();
    for result in results {
        let is_its_work = |entry: &Entry| result.is_for(&entry.next_task());
        if count(text, &is_its_work) > count(due, &is_its_work) {
            retire_line_of(text, result);
        }
    }
    for line in due.lines().collect::<Vec<_>>().into_iter().rev() {
        let Ok(entry) = line.parse() else { continue };
        let is_same = |other: &Entry| other.is_same_work(&entry);
        // A line that has lost its request for P-1, without a result of that P-1, is put back as it was.
        let is_undone = |other: &Entry| is_same(other) && other.pm1_first.is_some();
        if count(text, &is_undone) < count(due, &is_undone)
            && let Some((_, span)) = text.find(&entry)
        {
            text.remove(span);
        }
        if count(text, &is_same) < count(due, &is_same) {
            text.prepend(line.text);
        }
    }
}
