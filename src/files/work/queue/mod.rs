//! One worker's queue: which task comes next, and the bookkeeping when it is done.

mod choice;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::assignments::{Assignments, Standing, WithdrawalWatch};
use super::changed_bounds::{asks_for_more, has_other_bounds};
use super::copies::Snapshot;
use super::journal::{Change, Finish};
use super::needless::Past;
use super::pool::Pool;
use super::survey::queued_entries;
use super::text::Worktodo;
use super::transaction::WorkFile;
use crate::files::folder::{Claim, Folder};
use crate::files::lock::{BRIEFLY, Lck, locked};
use crate::files::names::WorkerFiles;
use crate::files::results::ResultRecord;
use crate::files::saves::has_begun;
use crate::files::work::line::Entry;
use crate::stop::{StopSignal, Stopped};
use crate::task::Task;
pub use choice::QueueOptions;
use choice::{LineChooser, is_cert};

/// The changes to a task's files that follow once its result is safe.
#[derive(Clone, Default)]
pub struct Cleanup {
    pub delete: Vec<PathBuf>,
    /// Small files to write, each with its text.
    pub notes: Vec<(PathBuf, String)>,
}

pub enum Next {
    Task(Claim),
    /// There are tasks, but their exponents are being worked on or their lines are still being written.
    Busy,
    Empty,
}

/// The state of the test that waits for a P-1 of the same exponent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FollowingTest {
    None,
    Queued,
    Begun,
}

pub struct Queue {
    folder: Arc<Folder>,
    work: WorkFile,
    results: PathBuf,
    pool: Option<Pool>,
    chooser: Mutex<LineChooser>,
}

impl Queue {
    pub fn new(folder: Arc<Folder>, files: WorkerFiles, options: QueueOptions) -> Self {
        let (work, pool) =
            (WorkFile::new(files.work).with_results(files.results.clone()), options.pool.as_deref().map(Pool::new));
        let chooser = Mutex::new(LineChooser::new(folder.dir(), options));
        Self { folder, work, results: files.results, pool, chooser }
    }

    /// Completes what a kill or an error cut short.
    pub fn recover(&self, stop: StopSignal) -> Result<()> {
        self.work.clear_stale_locks()?;
        Lck::clear_stale(&self.results)?;
        if self.work.has_unfinished_change() {
            self.work.open(stop)?;
        }
        Ok(())
    }

    /// Tries the lock of the results file, so that a file system without locks shows before the work and not after it.
    pub fn check_locks(&self) -> Result<()> {
        locked(&self.results, BRIEFLY, || Ok(()))
            .or_else(|error| if error.is::<Stopped>() { Ok(()) } else { Err(error) })
    }

    /// Claims a test from the command line. If a line asks for the same test, the result will finish that line.
    pub fn claim_with_its_line(&self, task: &Task) -> Result<Option<Claim>> {
        self.merge_additions_if_free();
        let (text, past) = (self.work.read()?, Past::read(self.folder.dir(), &self.results, task.exponent)?);
        let is_its_line = |entry: Entry| task.is_same_test(&entry.task) && !past.rules_out(&entry);
        let line = text.lines().find(|line| line.parse().is_ok_and(is_its_line));
        Ok(self.folder.claims().take(task.clone(), line.map(|line| String::from_utf8_lossy(line.text).into_owned())))
    }

    /// Claims the first Cert that can run, or else the first or smallest other task.
    pub fn next(&self, stop: StopSignal) -> Result<Next> {
        if let Some(pool) = &self.pool {
            pool.check(&self.work)?;
        }
        self.note(Assignments::note_departures);
        let only_begun = self.chooser().only_begun;
        loop {
            self.recover(stop)?;
            self.settle_loan(stop)?;
            self.merge_additions_if_free();
            // A claim ends only after its result is in the journal, so no finished task can be chosen here.
            let claims = self.folder.claims();
            if self.work.has_unfinished_change() {
                continue;
            }
            // Until another worker's result has left its journal, the saves of its exponent still belong to that task.
            let unfinished = WorkFile::all_with_unfinished_change(self.folder.dir())?;
            let pending: Vec<_> =
                unfinished.iter().filter_map(|file| Some((file.pending_result()?.0.exponent, file))).collect();
            let is_taken = |exponent| claims.has(exponent) || pending.iter().any(|&(other, _)| other == exponent);
            let text = self.work.read()?;
            let choice = self.chooser().choose(&text, self.work.path(), is_taken);
            if let Some((task, line)) = choice.best {
                let entry = Entry::parse(&line)?;
                let Some(claim) = claims.take(task, Some(line)) else { return Ok(Next::Busy) };
                if self.past(&claim)?.retire_if_needless(&self.work, &entry, stop)? {
                    continue;
                }
                self.snapshot().update();
                return Ok(Next::Task(claim));
            }
            drop(claims);
            if choice.busy {
                // That journal's own worker may have ended, and it reports any error if it has not.
                pending.iter().for_each(|(_, file)| drop(file.open(BRIEFLY)));
            }
            if self.work.has_additions() {
                self.work.merge_additions(stop)?;
                if self.work.has_additions() {
                    return Ok(Next::Busy);
                }
            } else if choice.has_turned_down || only_begun || !self.draw_from_pool(stop)? {
                // A worker that turns its lines down must not drain the pool.
                let awaits_pool = !choice.has_turned_down && self.pool.as_ref().is_some_and(Pool::has_additions);
                return Ok(if choice.busy || awaits_pool { Next::Busy } else { Next::Empty });
            }
        }
    }

    /// Whether `next` would give a Cert now. It does not wait for other programs.
    pub fn cert_is_waiting(&self) -> bool {
        self.merge_additions_if_free();
        let Ok(text) = self.work.read() else { return false };
        let claims = self.folder.claims();
        let choice = self.chooser().choose(&text, self.work.path(), |exponent| claims.has(exponent));
        choice.best.is_some_and(|(task, _)| is_cert(&task))
    }

    /// Whether the task is a P-1 whose line has been given other bounds since it was claimed.
    pub fn has_other_bounds(&self, claim: &Claim) -> bool {
        self.text_and_entry(claim).is_some_and(|(text, claimed)| has_other_bounds(&text, &claimed))
    }

    pub fn watch_for_withdrawal(&self, claim: &Claim) -> WithdrawalWatch {
        WithdrawalWatch::new(self.folder.dir(), claim.task.exponent)
    }

    /// Makes `next` give only the lines that have begun, or all of them again.
    pub fn take_only_begun_lines(&self, only_begun: bool) {
        self.chooser().only_begun = only_begun;
    }

    /// The record from which a copy of the folder is made whole.
    pub fn snapshot(&self) -> Snapshot<'_> {
        Snapshot::new(&self.work, &self.results)
    }

    /// Notes that the task has a save. If the user then moves the test away, it is not begun here a second time.
    pub fn note_save(&self, claim: &Claim) {
        let entry = self.text_and_entry(claim).and_then(|(text, claimed)| text.find(&claimed));
        if let Some((entry, _)) = entry.filter(|_| claim.task.work.is_test()) {
            self.note(|assignments| assignments.set_for(&entry, Standing::Begun));
        }
    }

    pub fn following_test(&self, claim: &Claim) -> FollowingTest {
        let Ok(text) = self.work.read() else { return FollowingTest::None };
        let tasks = text.entries().map(|(entry, _)| entry.task);
        let tests = tasks.filter(|task| task.work.is_test() && task.exponent == claim.task.exponent);
        let progress =
            |task| if has_begun(self.folder.dir(), &task) { FollowingTest::Begun } else { FollowingTest::Queued };
        tests.map(progress).max().unwrap_or(FollowingTest::None)
    }

    /// The work file as it is now, and the line as it was claimed.
    fn text_and_entry(&self, claim: &Claim) -> Option<(Worktodo, Entry)> {
        let claimed = Entry::parse(claim.line.as_ref()?).ok()?;
        Some((self.work.read().ok()?, claimed))
    }

    /// Leaves the task's line in the file, and does not offer it again.
    pub fn skip(&self, claim: Claim, reason: &str) {
        log::warn!("skipping the {}: {reason}", claim.task);
        if let Some(line) = &claim.line {
            self.chooser().turn_down(line, reason);
        }
    }

    /// The number of lines that cannot be run, not counting work for other programs.
    pub fn refused(&self) -> usize {
        self.chooser().refused()
    }

    /// Writes the result, removes or rewrites the task's line, and does the `cleanup`, each exactly once.
    /// After an error it may be called again; once the result is in the journal, `recover` does as well.
    pub fn finish(&self, claim: &Claim, result: &ResultRecord, cleanup: &Cleanup, stop: StopSignal) -> Result<()> {
        let transaction = self.work.open(stop)?;
        if claim.journaled.load(Ordering::Relaxed) {
            return Ok(());
        }
        // A line with raised bounds stays, and its next run builds on the saves.
        let stays = self.text_and_entry(claim).is_some_and(|(text, claimed)| asks_for_more(&text, &claimed, result));
        let delete = if stays { &[][..] } else { &cleanup.delete };
        let entered = transaction.enter(&Change::Finish(Finish {
            line: claim.line.clone(),
            result: result.to_json(),
            results: self.work.relative(&self.results)?,
            offset: None,
            leftovers: delete.iter().map(|path| self.work.relative(path)).collect::<Result<_>>()?,
            notes: cleanup
                .notes
                .iter()
                .map(|(path, text)| Ok((self.work.relative(path)?, text.clone())))
                .collect::<Result<_>>()?,
        }));
        claim.journaled.store(self.work.has_unfinished_change(), Ordering::Relaxed);
        entered.and_then(|()| transaction.carry_out())?;
        drop(transaction);
        // The result is safe even if these fail, and `next` makes up for both.
        if result.has_factor() {
            let _ = self.retire_needless_lines(claim);
        }
        let _ = self.settle_loan(stop);
        Ok(())
    }

    /// Removes the tests that a factor has made needless at once, so that they are not kept reserved until their turn.
    fn retire_needless_lines(&self, claim: &Claim) -> Result<()> {
        let mut past = self.past(claim)?;
        for (path, entry) in queued_entries(self.folder.dir(), None)? {
            if entry.task.exponent == claim.task.exponent {
                past.retire_if_needless(&WorkFile::new(path), &entry, BRIEFLY)?;
            }
        }
        Ok(())
    }

    fn past(&self, claim: &Claim) -> Result<Past> {
        Past::read(self.folder.dir(), &self.results, claim.task.exponent)
    }

    /// Brings the list of assignments up to date. A full disk is reported by the saves, which matter more.
    fn note(&self, update: impl FnOnce(&mut Assignments) -> Result<()>) {
        if let Err(error) = Assignments::read(self.folder.dir()).and_then(|mut assignments| update(&mut assignments)) {
            log::debug!("{error:#}");
        }
    }

    fn settle_loan(&self, stop: StopSignal) -> Result<()> {
        self.pool.as_ref().map_or(Ok(()), |pool| pool.settle_loan(&self.work, stop))
    }

    /// Takes in the `.add` files unless another program has a lock, so that work that is queued need not wait.
    fn merge_additions_if_free(&self) {
        let error = self.work.merge_additions(BRIEFLY).err().filter(|error| !error.is::<Stopped>());
        let (mut chooser, message) = (self.chooser(), error.map(|error| format!("{error:#}")));
        chooser.options.troubles.set("additions", message.clone());
        message.into_iter().for_each(|message| chooser.notice(message));
    }

    fn draw_from_pool(&self, stop: StopSignal) -> Result<bool> {
        let Some(pool) = &self.pool else { return Ok(false) };
        let choose = |text: &Worktodo| {
            let claims = self.folder.claims();
            self.chooser().choose(text, pool.path(), |exponent| claims.has(exponent)).best.map(|(_, line)| line)
        };
        pool.draw(&self.work, choose, stop)
    }

    fn chooser(&self) -> MutexGuard<'_, LineChooser> {
        self.chooser.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
