//! A work directory belongs to one process, and each exponent in it to one task at a time.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::lock::Guard;
use crate::task::Task;

pub struct Folder {
    dir: PathBuf,
    claimed: Mutex<HashSet<u32>>,
    /// The lock. A command that works beside the running process has none.
    guard: Option<Guard>,
}

#[derive(Debug, thiserror::Error)]
#[error("another prpll is running in {}; stop it, or choose another folder with -dir", .0.display())]
pub struct FolderInUse(PathBuf);

impl Folder {
    /// Holds the folder until the value is dropped or the process dies.
    pub fn lock(dir: &Path) -> Result<Arc<Self>> {
        ensure!(dir.is_dir(), "there is no folder {}; create it first", dir.display());
        let in_use = || FolderInUse(std::path::absolute(dir).unwrap_or_else(|_| dir.to_owned()));
        let take = || Guard::try_take(&dir.join("folder"));
        // A command that only asks whether the folder is in use holds the lock for a moment.
        let take_again = || {
            std::thread::sleep(Duration::from_millis(50));
            take()
        };
        let guard = take().transpose().or_else(|| take_again().transpose()).ok_or_else(in_use)??;
        Ok(Arc::new(Self { dir: dir.to_owned(), claimed: Mutex::default(), guard: Some(guard) }))
    }

    /// Locks the folder if it is free, and otherwise opens it beside the process that is working there.
    pub fn lock_or_share(dir: &Path) -> Result<Arc<Self>> {
        let shared = || Arc::new(Self { dir: dir.to_owned(), claimed: Mutex::default(), guard: None });
        Self::lock(dir).or_else(|error| if error.is::<FolderInUse>() { Ok(shared()) } else { Err(error) })
    }

    /// Whether another process is working in the folder, so that this one must leave the results to it.
    pub fn is_shared(&self) -> bool {
        self.guard.is_none()
    }

    /// Whether a process is working in the folder.
    pub fn is_in_use(dir: &Path) -> bool {
        Guard::is_taken(&dir.join("folder"))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Claims a task that has no worktodo line. None if its exponent is being worked on.
    pub fn claim(self: &Arc<Self>, task: Task) -> Option<Claim> {
        self.claims().take(task, None)
    }

    pub fn is_claimed(self: &Arc<Self>, exponent: u32) -> bool {
        self.claims().has(exponent)
    }

    /// The exponents that are being worked on. No claim begins or ends while the returned value lives.
    pub(super) fn claims(self: &Arc<Self>) -> Claims<'_> {
        Claims { folder: self, exponents: self.claimed.lock().unwrap_or_else(PoisonError::into_inner) }
    }
}

pub(super) struct Claims<'a> {
    folder: &'a Arc<Folder>,
    exponents: MutexGuard<'a, HashSet<u32>>,
}

impl Claims<'_> {
    pub fn has(&self, exponent: u32) -> bool {
        self.exponents.contains(&exponent)
    }

    pub fn take(mut self, task: Task, line: Option<String>) -> Option<Claim> {
        let is_free = self.exponents.insert(task.exponent);
        is_free.then(|| Claim { task, line, journaled: AtomicBool::new(false), folder: Arc::clone(self.folder) })
    }
}

/// The right to run a task and to use its exponent's save files.
pub struct Claim {
    pub task: Task,
    /// The worktodo line as it was when claimed.
    pub(super) line: Option<String>,
    /// Whether the result has reached the journal, after which it must not be entered again.
    pub(super) journaled: AtomicBool,
    folder: Arc<Folder>,
}

impl Claim {
    pub fn has_line(&self) -> bool {
        self.line.is_some()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.folder.claims().exponents.remove(&self.task.exponent);
    }
}
