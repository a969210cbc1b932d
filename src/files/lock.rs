//! Two kinds of lock.
//!
//! A [`Guard`] is the operating system's lock. It keeps our own threads and processes apart, and dies with its holder.
//!
//! An [`Lck`] is AutoPrimeNet's convention: `F` is locked while `F.lck` exists. Ours carry a signature and exist only
//! under the guard of `F`, so a signed one that the guard's holder finds was left by a kill. Others are never touched.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use tempfile::TempPath;

use super::disk;
use super::names::private_file;
use crate::stop::{StopSignal, Stopped};
use crate::troubles;

const SIGNATURE: &[u8] = b"Locked by prpll-rs, which removes this file when it next starts.\n";

/// Gives up on a lock that is held for longer than usual.
pub const BRIEFLY: StopSignal = &|| true;

pub struct Guard {
    _locked: File,
}

impl Guard {
    /// Takes the guard of `file`, unless somebody has it.
    pub fn try_take(file: &Path) -> Result<Option<Self>> {
        let path = private_file(file, ".guard");
        disk::create_folder(disk::folder_of(&path))?;
        disk::change(&path, "lock", || {
            let file = OpenOptions::new().write(true).create(true).truncate(false).open(&path)?;
            match file.try_lock() {
                Ok(()) => Ok(Some(Self { _locked: file })),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        })
    }

    /// Whether a running process has the guard of `file`. This writes nothing.
    pub fn is_taken(file: &Path) -> bool {
        let guard = File::open(private_file(file, ".guard"));
        guard.is_ok_and(|guard| matches!(guard.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn take(file: &Path, stop: StopSignal) -> Result<Self> {
        let notice = format!("waiting for another worker to finish with {}", file.display());
        wait_for(|| Self::try_take(file), stop, &notice)
    }
}

pub struct Lck {
    path: PathBuf,
}

impl Lck {
    /// Locks `file`. The caller shows that it holds the guard of `file`, which must outlive the lock.
    pub fn take(file: &Path, _guard: &Guard, stop: StopSignal) -> Result<Self> {
        let path = disk::with_suffix(file, ".lck");
        if is_ours(&path) {
            disk::remove(&path)?;
        }
        let attempt = || if path.exists() { Ok(None) } else { Self::create(file, &path) };
        let notice = format!("waiting for {} to go; delete it if AutoPrimeNet is not running", path.display());
        wait_for(attempt, stop, &notice)
    }

    /// Creates the lock, or returns None if somebody else has been quicker.
    fn create(file: &Path, path: &Path) -> Result<Option<Self>> {
        // Renaming a signed file means that no crash can leave an unsigned lock, which would never be removed.
        let signed = private_file(file, ".signed");
        disk::write(&signed, SIGNATURE)?;
        let rename = || {
            let mut signed = TempPath::try_from_path(&signed)?;
            signed.disable_cleanup(true);
            signed.persist_noclobber(path).map_err(io::Error::from)
        };
        // Cloud drives cannot rename without replacing, but they can create a file that must be new.
        let create = || File::create_new(path)?.write_all(SIGNATURE).inspect_err(|_| drop(fs::remove_file(path)));
        disk::change(path, "create", || match rename().or_else(|_| create()) {
            Ok(()) => Ok(Some(Self { path: path.to_owned() })),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
            Err(error) => Err(error),
        })
    }

    /// Removes a lock on `file` that a kill left behind, which would stop AutoPrimeNet for ever.
    pub fn clear_stale(file: &Path) -> Result<()> {
        let path = disk::with_suffix(file, ".lck");
        if is_ours(&path)
            && let Some(_guard) = Guard::try_take(file)?
            && is_ours(&path)
        {
            disk::remove(&path)?;
        }
        Ok(())
    }
}

impl Drop for Lck {
    fn drop(&mut self) {
        if let Err(error) = disk::remove(&self.path) {
            log::warn!("{error:#}");
        }
    }
}

/// Runs `body` with both locks on `file`.
pub fn locked<T>(file: &Path, stop: StopSignal, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let guard = Guard::take(file, stop)?;
    let _lck = Lck::take(file, &guard, stop)?;
    body()
}

fn is_ours(lck: &Path) -> bool {
    disk::read(lck, SIGNATURE.len() as u64).is_ok_and(|content| content.as_deref() == Some(SIGNATURE))
}

/// Calls `attempt` until it gives the lock. A long wait shows `notice` in the log, and then as a trouble.
fn wait_for<T>(attempt: impl Fn() -> Result<Option<T>>, stop: StopSignal, notice: &str) -> Result<T> {
    const USUAL_HOLD: Duration = Duration::from_millis(500);
    /// AutoPrimeNet holds its lock during a call to the server, which usually takes less than this.
    const LONGEST_HOLD: Duration = Duration::from_secs(8);
    let start = Instant::now();
    let (mut next_notice, mut is_trouble) = (Duration::from_secs(2), false);
    let ending = loop {
        if let Some(ending) = attempt().transpose() {
            break ending;
        }
        let waited = start.elapsed();
        if waited > USUAL_HOLD && stop() {
            break Err(Stopped.into());
        }
        if waited > next_notice {
            log::warn!("{notice}");
            next_notice = waited + Duration::from_secs(600);
        }
        if waited > LONGEST_HOLD {
            troubles::OF_FOLDER.set(notice, Some(notice.to_owned()));
            is_trouble = true;
        }
        std::thread::sleep((waited / 4).clamp(Duration::from_millis(1), Duration::from_millis(100)));
    };
    if is_trouble {
        troubles::OF_FOLDER.set(notice, None);
    }
    ending
}
