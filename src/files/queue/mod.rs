//! One worker's queue: which task comes next, and the bookkeeping when it is done.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::folder::{Claim, Folder};
use super::journal::{Change, Finish};
use super::line::{NotOurs, excerpt};
use super::lock::{BRIEFLY, Lck, Stop, Stopped};
use super::names::{WorkerFiles, add_files, cert_start_file, files_of_all_workers, pool_work_file, shadowed_by};
use super::pool::Pool;
use super::work_file::WorkFile;
use super::worktodo::{Line, Worktodo};
use crate::task::{Task, Work};

/// Beyond this many, skipped lines would only bury the rest of the log.
const MAX_NOTICES: usize = 100;

#[derive(Clone, Debug)]
pub struct QueueOptions {
    pub smallest_first: bool,
    pub max_exponent: u32,
    pub pool: Option<PathBuf>,
}

pub enum Next {
    Task(Claim),
    /// There are tasks, but their exponents are being worked on.
    Busy,
    Empty,
}

pub struct Queue {
    folder: Arc<Folder>,
    work: WorkFile,
    results: PathBuf,
    pool: Option<Pool>,
    options: QueueOptions,
    memory: Mutex<Memory>,
}

/// What has been said about lines, so that each is named once.
#[derive(Default)]
struct Memory {
    /// Lines that will never run, and need not be parsed again.
    skipped: HashSet<Vec<u8>>,
    /// Those of them that the worker itself turned down.
    turned_down: HashSet<Vec<u8>>,
    notices: HashSet<String>,
    refused: usize,
    /// The files that have been read to the end once, which names their bad lines at the start of a run.
    surveyed: HashSet<PathBuf>,
}

#[derive(Default)]
struct Choice {
    best: Option<(Task, String)>,
    busy: bool,
    has_turned_down: bool,
}

impl Queue {
    pub fn new(folder: Arc<Folder>, files: WorkerFiles, options: QueueOptions) -> Self {
        let (work, pool) =
            (WorkFile::new(files.work).with_results(files.results.clone()), options.pool.as_deref().map(Pool::new));
        Self { folder, work, results: files.results, pool, options, memory: Mutex::default() }
    }

    /// Completes what a kill or an error cut short.
    pub fn recover(&self, stop: Stop) -> Result<()> {
        for file in add_files(self.work.path()).iter().map(PathBuf::as_path).chain([self.work.path(), &self.results]) {
            Lck::clear_stale(file)?;
        }
        if self.work.has_unfinished_change() {
            self.work.open(stop)?;
        }
        Ok(())
    }

    /// Claims the first Cert that can run, or else the first or smallest other task.
    pub fn next(&self, stop: Stop) -> Result<Next> {
        if let Some(pool) = &self.pool {
            pool.check(&self.work)?;
        }
        self.mention_shadowed_file();
        loop {
            self.recover(stop)?;
            self.merge_additions_if_free();
            // A claim ends only after its result is in the journal, so no finished task can be chosen here.
            let claims = self.folder.claims();
            if self.work.has_unfinished_change() {
                continue;
            }
            let choice = self.choose(&self.work.read()?, self.work.path(), |exponent| claims.has(exponent));
            if let Some((task, line)) = choice.best {
                return Ok(claims.take(task, Some(line)).map_or(Next::Busy, Next::Task));
            }
            drop(claims);
            if self.work.has_additions() {
                self.work.merge_additions(stop)?;
            } else if choice.has_turned_down || !self.draw_from_pool(stop)? {
                // A worker that turns its lines down must not drain the pool.
                return Ok(if choice.busy { Next::Busy } else { Next::Empty });
            }
        }
    }

    /// Whether `next` would give a Cert now. It does not wait for other programs.
    pub fn cert_is_waiting(&self) -> bool {
        self.merge_additions_if_free();
        let Ok(text) = self.work.read() else { return false };
        let claims = self.folder.claims();
        let choice = self.choose(&text, self.work.path(), |exponent| claims.has(exponent));
        choice.best.is_some_and(|(task, _)| is_cert(&task))
    }

    /// Leaves the task's line in the file, and does not offer it again.
    pub fn skip(&self, claim: Claim, reason: &str) {
        let mut memory = self.memory();
        memory.refused += 1;
        log::warn!("skipping the {}: {reason}", claim.task);
        if let Some(line) = &claim.line {
            memory.skipped.insert(line.clone().into_bytes());
            memory.turned_down.insert(line.clone().into_bytes());
        }
    }

    /// How many lines could not be run, not counting work for other programs.
    pub fn refused(&self) -> usize {
        self.memory().refused
    }

    /// Writes the result, removes or rewrites the task's line, and deletes `leftovers`, each exactly once.
    /// After an error it may be called again; once the result is in the journal, `recover` does as well.
    pub fn finish(&self, claim: &Claim, result: Value, leftovers: Vec<PathBuf>, stop: Stop) -> Result<()> {
        let session = self.work.open(stop)?;
        if claim.journaled.load(Ordering::Relaxed) {
            return Ok(());
        }
        let entered = session.enter(&Change::Finish(Finish {
            line: claim.line.clone(),
            result,
            results: self.work.relative(&self.results)?,
            offset: None,
            leftovers: leftovers.iter().map(|path| self.work.relative(path)).collect::<Result<_>>()?,
        }));
        claim.journaled.store(self.work.has_unfinished_change(), Ordering::Relaxed);
        entered.and_then(|()| session.carry_out())
    }

    fn mention_shadowed_file(&self) {
        let mut memory = self.memory();
        if let Some(plain) = shadowed_by(self.work.path())
            && memory.surveyed.insert(plain.clone())
            && Worktodo::read(&plain).is_ok_and(|text| text.lines().next().is_some())
        {
            let (plain, work) = (plain.display(), self.work.path().display());
            memory
                .notice(format!("{plain} is not read while {work} exists; rename it to worktodo.add to run its lines"));
        }
    }

    /// Work that is already queued does not wait for more.
    fn merge_additions_if_free(&self) {
        if let Err(error) = self.work.merge_additions(BRIEFLY)
            && !error.is::<Stopped>()
        {
            self.memory().notice(format!("{error:#}"));
        }
    }

    fn draw_from_pool(&self, stop: Stop) -> Result<bool> {
        let Some(pool) = &self.pool else { return Ok(false) };
        let choose = |text: &Worktodo| {
            let claims = self.folder.claims();
            self.choose(text, pool.path(), |exponent| claims.has(exponent)).best.map(|(_, line)| line)
        };
        pool.draw(&self.work, choose, stop)
    }

    fn choose(&self, text: &Worktodo, path: &Path, is_claimed: impl Fn(u32) -> bool) -> Choice {
        let mut memory = self.memory();
        let read_all = memory.surveyed.insert(path.to_owned()) || self.options.smallest_first;
        let rank = |task: &Task| (!is_cert(task), if self.options.smallest_first { task.exponent } else { 0 });
        let mut choice = Choice::default();
        for line in text.lines() {
            let cannot_win = || !line.text.windows(4).any(|word| word.eq_ignore_ascii_case(b"cert"));
            if choice.best.is_some() && !read_all && cannot_win() {
                continue;
            }
            if memory.skipped.contains(line.text) {
                choice.has_turned_down |= memory.turned_down.contains(line.text);
                continue;
            }
            let Some(task) = self.runnable(&line, path, &mut memory) else { continue };
            if is_claimed(task.exponent) {
                choice.busy = true;
            } else if choice.best.as_ref().is_none_or(|(best, _)| rank(&task) < rank(best)) {
                choice.best = Some((task, String::from_utf8_lossy(line.text).into_owned()));
            }
        }
        choice
    }

    fn runnable(&self, line: &Line, path: &Path, memory: &mut Memory) -> Option<Task> {
        let quoted = || excerpt(&String::from_utf8_lossy(line.text));
        match line.parse().and_then(|entry| entry.check(self.options.max_exponent).map(|()| entry.next_task())) {
            Ok(task) => {
                // The start value may yet arrive, so the line is looked at again next time.
                let Err(error) = self.check_start_value(&task) else { return Some(task) };
                let is_news = memory.notice(format!("{}: skipping {}: {error}", path.display(), quoted()));
                memory.refused += usize::from(is_news);
            }
            Err(error) => {
                memory.notice(format!("{} line {}: skipping {}: {error}", path.display(), line.number, quoted()));
                memory.refused += usize::from(!error.is::<NotOurs>());
                memory.skipped.insert(line.text.to_vec());
            }
        }
        None
    }

    fn check_start_value(&self, task: &Task) -> Result<()> {
        if is_cert(task) {
            let (path, length) = (cert_start_file(self.folder.dir(), task.exponent), task.exponent.div_ceil(8));
            let found = fs::metadata(&path).map(|file| file.len());
            let path = path.display();
            ensure!(found.is_ok(), "its start value {path} is missing; download it from PrimeNet");
            ensure!(
                found? == u64::from(length),
                "its start value {path} is not {length} bytes long; download it again"
            );
        }
        Ok(())
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Memory {
    /// Logs a message unless it has been logged before, and says whether it is new.
    fn notice(&mut self, message: String) -> bool {
        if self.notices.contains(&message) {
            return false;
        }
        match self.notices.len() {
            ..MAX_NOTICES => log::warn!("{message}"),
            MAX_NOTICES => log::warn!("more lines are skipped; only the first {MAX_NOTICES} are named"),
            _ => {}
        }
        self.notices.insert(message)
    }
}

/// The sound tasks in a work file, in its order. This takes no lock and logs nothing.
pub fn queued_tasks(work: &Path) -> Result<Vec<Task>> {
    let text = Worktodo::read(work)?;
    Ok(text.entries().map(|(entry, _)| entry.next_task()).filter(|task| task.check().is_ok()).collect())
}

/// The tasks in the folder's work files and then in the pool, each with its file.
pub fn all_queued_tasks(dir: &Path, pool: Option<&Path>) -> Result<Vec<(PathBuf, Task)>> {
    let mut queued = Vec::new();
    for path in files_of_all_workers(dir, "worktodo")?.into_iter().chain(pool.map(pool_work_file)) {
        queued.extend(queued_tasks(&path)?.into_iter().map(|task| (path.clone(), task)));
    }
    Ok(queued)
}

fn is_cert(task: &Task) -> bool {
    matches!(task.work, Work::Cert { .. })
}
