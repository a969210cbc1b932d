//! Changes that touch a work file and some other file, made exactly once however often the process is killed.
//!
//! A change is first entered in a journal, and whoever next takes the work file's guard carries out what is there.
//! Each step can be repeated, or shows whether it was done:
//!
//! - The journal holds a result's exact text and its offset, so the results file shows how much of it was written.
//! - The file that is renamed over the work file exists, empty, before the journal does. So the work file has been
//!   edited exactly when that file is gone, whatever lines were added or removed since.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::additions::{NewLines, TakenFile};
use super::changed_bounds::asks_for_more;
use super::journal::{self, Change, Finish};
use super::text::{MAX_FILE_BYTES, Worktodo};
use crate::files::disk;
use crate::files::lock::{Guard, Lck, locked};
use crate::files::names::{add_files, private_file, private_folder};
use crate::files::results::{self, ResultRecord};
use crate::files::work::line::Entry;
use crate::stop::{StopSignal, Stopped};

#[derive(Clone, Debug)]
pub struct WorkFile {
    path: PathBuf,
    results: Option<PathBuf>,
}

impl WorkFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, results: None }
    }

    /// Names the results file to use if the one in the journal cannot be written.
    pub fn with_results(self, results: PathBuf) -> Self {
        Self { results: Some(results), ..self }
    }

    /// The folder's work files that have a change in their journal, whether or not the files themselves exist.
    pub fn all_with_unfinished_change(dir: &Path) -> Result<Vec<Self>> {
        let names = disk::list(&private_folder(dir))?.into_iter().map(|(name, _)| name);
        Ok(names.filter_map(|name| Some(Self::new(dir.join(name.strip_suffix(".journal")?)))).collect())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the file. That needs no lock, because the file is only ever appended to or replaced.
    pub fn read(&self) -> Result<Worktodo> {
        Worktodo::read(&self.path)
    }

    pub fn has_unfinished_change(&self) -> bool {
        self.journal().exists()
    }

    /// Removes the locks that a kill has left on the work file and its `.add` files.
    pub fn clear_stale_locks(&self) -> Result<()> {
        add_files(&self.path).iter().chain([&self.path, &self.target()]).try_for_each(|file| Lck::clear_stale(file))
    }

    /// Takes the guard, and completes any change that was cut short.
    pub fn open<'a>(&'a self, stop: StopSignal<'a>) -> Result<Transaction<'a>> {
        let transaction = Transaction { file: self, guard: Guard::take(&self.path, stop)?, stop };
        transaction.carry_out()?;
        Ok(transaction)
    }

    /// The result that waits in the journal, and whether its task came from a work line.
    pub fn pending_result(&self) -> Option<(ResultRecord, bool)> {
        let Ok(Some(Change::Finish(Finish { line, result, .. }))) = journal::read(&self.journal()) else { return None };
        Some((serde_json::from_value(result).ok()?, line.is_some()))
    }

    /// Deletes the journal if its result is among these lines. Only a copy of a folder can have a journal that is so old.
    pub(super) fn drop_journal_if_written(&self, lines: &[String]) -> Result<()> {
        let Some((pending, _)) = self.pending_result() else { return Ok(()) };
        let without_aid = |result: &ResultRecord| ResultRecord { aid: None, ..result.clone() }.to_json();
        let mut written = lines.iter().filter_map(|line| serde_json::from_str(line).ok());
        if written.any(|result| without_aid(&result) == without_aid(&pending)) {
            disk::remove(&self.journal())
        } else {
            Ok(())
        }
    }

    pub fn has_additions(&self) -> bool {
        let has_grown = |add: &Path| TakenFile::list(add).is_ok_and(|taken| taken.iter().any(TakenFile::has_grown));
        self.taken_by_version_0_1().exists() || add_files(&self.path).iter().any(|add| add.exists() || has_grown(add))
    }

    /// Moves the lines of the `.add` files to the end of the work file. A file whose last line is unfinished is left.
    pub fn merge_additions(&self, stop: StopSignal) -> Result<()> {
        if !self.has_additions() {
            return Ok(());
        }
        let transaction = self.open(stop)?;
        if self.taken_by_version_0_1().exists() {
            transaction.merge(&self.taken_by_version_0_1(), None)?;
        }
        for add in add_files(&self.path) {
            if add.exists() {
                let _work_lck = transaction.lck()?;
                // Once it is out of the way, a new file of the same name cannot be mistaken for it.
                locked(&add, stop, || {
                    self.check_room_for(&add, 0)?;
                    if add.exists() { TakenFile::take(&add) } else { Ok(()) }
                })?;
            }
            for taken in TakenFile::list(&add)? {
                if taken.has_expired() {
                    disk::remove(&taken.path)?;
                } else if taken.has_grown()
                    && let Some(end) = taken.ready_length()?
                {
                    self.check_room_for(&taken.path, taken.moved)?;
                    let (from, next_name) =
                        (self.relative(&taken.path)?, self.relative(&taken.path_after_moving(end))?);
                    transaction.enter(&Change::Add { from, start: taken.moved, end, next_name })?;
                    transaction.carry_out()?;
                    log::info!("moved the lines of {} to {}", add.display(), self.path.display());
                }
            }
        }
        Ok(())
    }

    /// The form of `path` that the journal stores.
    pub fn relative(&self, path: &Path) -> Result<PathBuf> {
        let (path, folder) = (std::path::absolute(path)?, std::path::absolute(disk::folder_of(&self.path))?);
        Ok(path.strip_prefix(folder).unwrap_or(&path).to_owned())
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.path.with_file_name("").join(path)
    }

    /// Refuses an `.add` file that is too large or cannot be decoded. Once in the journal, it would block all changes.
    fn check_room_for(&self, add: &Path, already_moved: u64) -> Result<()> {
        let mut work = self.read()?;
        work.append(Worktodo::read(add)?.bytes());
        let (add, path) = (add.display(), self.path.display());
        let fits = (work.encode().len() as u64) < MAX_FILE_BYTES + already_moved;
        ensure!(fits, "{add} would take {path} past the limit of {MAX_FILE_BYTES} bytes; split it");
        Ok(())
    }

    /// The file that edits replace, so that a work file that is a link stays one.
    fn target(&self) -> PathBuf {
        disk::follow_links(&self.path)
    }

    fn journal(&self) -> PathBuf {
        private_file(&self.path, ".journal")
    }

    fn replacement(&self) -> PathBuf {
        private_file(&self.target(), ".edited")
    }

    /// A kill may have left lines here that release 0.1.0 was about to move.
    fn taken_by_version_0_1(&self) -> PathBuf {
        private_file(&self.path, ".added")
    }
}

/// A work file whose guard is held, so that it can be changed.
pub struct Transaction<'a> {
    file: &'a WorkFile,
    guard: Guard,
    stop: StopSignal<'a>,
}

impl Transaction<'_> {
    /// Enters a change in the journal. This waits for no other program.
    pub fn enter(&self, change: &Change) -> Result<()> {
        let replacement = self.file.replacement();
        disk::write(&replacement, b"")?;
        disk::sync_folder(disk::folder_of(&replacement))?;
        self.write_journal(change)
    }

    /// Carries out the change in the journal, if there is one.
    pub fn carry_out(&self) -> Result<()> {
        let journal = self.file.journal();
        let Some(change) = journal::read(&journal)? else { return Ok(()) };
        let lck = self.lck()?;
        match change {
            Change::Finish(finish) => {
                self.finish(finish.clone())?;
                drop(lck);
                disk::discard(&finish.leftovers.iter().map(|path| self.file.resolve(path)).collect::<Vec<_>>());
            }
            Change::Merge { from, ticket } => {
                let new = Worktodo::read(&self.file.resolve(&from))?;
                self.edit_once(|text| text.append(new.bytes()))?;
                for path in [Some(&from), ticket.as_ref()].into_iter().flatten() {
                    disk::remove_durably(&self.file.resolve(path))?;
                }
            }
            Change::Add { from, start, end, next_name } => {
                let from = self.file.resolve(&from);
                if from.exists() {
                    let new = NewLines::read(&from, start, end)?;
                    self.edit_once(|text| new.append_to(text))?;
                    disk::rename(&from, &self.file.resolve(&next_name))?;
                }
            }
            Change::HandOver { line, to } => {
                let entry = Entry::parse(&line)?;
                disk::write_atomically(&self.file.resolve(&to), line.as_bytes())?;
                self.edit_once(|text| {
                    if let Some((_, span)) = text.find(&entry) {
                        text.remove(span);
                    }
                })?;
            }
        }
        disk::remove_durably(&journal)
    }

    pub fn merge(&self, from: &Path, ticket: Option<&Path>) -> Result<()> {
        let ticket = ticket.map(|ticket| self.file.relative(ticket)).transpose()?;
        self.enter(&Change::Merge { from: self.file.relative(from)?, ticket })?;
        self.carry_out()
    }

    /// Changes the work file alone, which needs no journal.
    pub fn edit(&self, edit: impl FnOnce(&mut Worktodo)) -> Result<()> {
        let _lck = self.lck()?;
        self.replace(edit)
    }

    fn finish(&self, mut finish: Finish) -> Result<()> {
        let claimed = finish.line.as_deref().map(Entry::parse).transpose()?;
        if let Err(error) = self.write_result(&mut finish, claimed.as_ref()) {
            // The user may have started again with another results file, because the first cannot be written.
            let current = self.file.results.as_deref().map(|path| self.file.relative(path)).transpose()?;
            let Some(other) = current.filter(|path| *path != finish.results && !error.is::<Stopped>()) else {
                return Err(error);
            };
            (finish.results, finish.offset) = (other, None);
            self.write_result(&mut finish, claimed.as_ref())?;
        }
        results::remember(disk::folder_of(&self.file.path), &finish.result)?;
        for (path, text) in &finish.notes {
            disk::write_atomically(&self.file.resolve(path), text.as_bytes())?;
        }
        let Some(claimed) = claimed else { return disk::remove(&self.file.replacement()) };
        let result = serde_json::from_value(finish.result).ok();
        self.edit_once(|text| retire(text, &claimed, result.as_ref()))
    }

    fn write_result(&self, finish: &mut Finish, claimed: Option<&Entry>) -> Result<()> {
        let results = self.file.resolve(&finish.results);
        locked(&results, self.stop, || {
            let offset = finish.offset.map_or_else(|| self.fix_result(finish, claimed), Ok)?;
            results::append_once(&results, offset, &finish.result.to_string())
        })
    }

    /// Settles the result's text and place, and returns its offset.
    fn fix_result(&self, finish: &mut Finish, claimed: Option<&Entry>) -> Result<u64> {
        if let Some(claimed) = claimed {
            let current = self.file.read()?.find(claimed).map(|(entry, _)| entry);
            if let Some(aid) = current.as_ref().unwrap_or(claimed).aid() {
                finish.result["aid"] = aid.to_string().into();
            }
        }
        let offset = disk::length(&self.file.resolve(&finish.results))?;
        finish.offset = Some(offset);
        self.write_journal(&Change::Finish(finish.clone()))?;
        Ok(offset)
    }

    fn edit_once(&self, edit: impl FnOnce(&mut Worktodo)) -> Result<()> {
        if self.file.replacement().exists() { self.replace(edit) } else { Ok(()) }
    }

    fn replace(&self, edit: impl FnOnce(&mut Worktodo)) -> Result<()> {
        let (path, replacement) = (&self.file.target(), self.file.replacement());
        let mut text = self.file.read()?;
        edit(&mut text);
        disk::write(&replacement, &text.encode())?;
        disk::copy_access(path, &replacement);
        disk::rename(&replacement, path)
    }

    /// Takes the `.lck` of the work file. If it is a link, its target is locked too, since other programs may use that name.
    fn lck(&self) -> Result<(Lck, Option<(Lck, Guard)>)> {
        let (own, target) = (Lck::take(&self.file.path, &self.guard, self.stop)?, self.file.target());
        if target == self.file.path {
            return Ok((own, None));
        }
        let guard = Guard::take(&target, self.stop)?;
        Ok((own, Some((Lck::take(&target, &guard, self.stop)?, guard))))
    }

    fn write_journal(&self, change: &Change) -> Result<()> {
        journal::write(&self.file.journal(), change)
    }
}

/// Removes the line of a finished task. After a P-1 that found nothing, the test on the same line remains.
pub(super) fn retire(text: &mut Worktodo, claimed: &Entry, result: Option<&ResultRecord>) {
    if result.is_some_and(|result| asks_for_more(text, claimed, result)) {
        return;
    }
    let found_factor = result.is_some_and(ResultRecord::has_factor);
    let Some((entry, span)) = text.find(claimed) else { return };
    let has_tested = result.is_some_and(|result| claimed.task.work.is_test() && result.is_for(&claimed.task));
    if claimed.pm1_first.is_none() || found_factor || has_tested {
        text.remove(span);
    } else if let Some(done) = entry.mark_pm1_done() {
        text.rewrite(span, done);
    }
    // gpuowl splits an assignment into a P-1 line and a test line, and a factor settles both.
    if found_factor && entry.aid().is_some() {
        let twin =
            text.entries().find(|(other, _)| other.aid() == entry.aid() && other.task.exponent == entry.task.exponent);
        if let Some((_, span)) = twin {
            text.remove(span);
        }
    }
}
