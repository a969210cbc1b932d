//! A queue that several workers and processes draw from, one line at a time.
//!
//! A line moves in two journaled steps: from the pool's work file to a parcel beside it, and from there to the
//! worker's file. The worker writes the parcel's name on a ticket first, so after a kill it finds the parcel again.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::journal::Change;
use super::loans::Loans;
use super::text::Worktodo;
use super::transaction::WorkFile;
use crate::files::disk;
use crate::files::names::{pool_work_file, private_file};
use crate::stop::StopSignal;

pub struct Pool {
    file: WorkFile,
    loans: Loans,
}

impl Pool {
    pub fn new(dir: &Path) -> Self {
        Self { file: WorkFile::new(pool_work_file(dir)), loans: Loans::new(dir) }
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn has_additions(&self) -> bool {
        self.file.has_additions()
    }

    pub fn check(&self, worker: &WorkFile) -> Result<()> {
        let dir = disk::folder_of(self.path());
        ensure!(dir.is_dir(), "there is no pool folder {}; create it, or correct -pool", dir.display());
        let is_own = dir.canonicalize()? == disk::folder_of(worker.path()).canonicalize()?;
        ensure!(!is_own, "the pool {} is the work directory; give -pool a folder of its own", dir.display());
        Ok(())
    }

    /// Brings the record of the worker's line up to date, unless that line is still on its way.
    pub fn settle_loan(&self, worker: &WorkFile, stop: StopSignal) -> Result<()> {
        if ticket_of(worker).exists() { Ok(()) } else { self.loans.settle(worker, stop) }
    }

    /// Moves the line that `choose` picks to the worker's file. Returns false if there is none to pick.
    pub fn draw(
        &self,
        worker: &WorkFile,
        choose: impl Fn(&Worktodo) -> Option<String>,
        stop: StopSignal,
    ) -> Result<bool> {
        let ticket = ticket_of(worker);
        self.file.clear_stale_locks()?;
        self.file.merge_additions(stop)?;
        let number = match disk::read(&ticket, 64)? {
            Some(number) => number,
            None if choose(&self.file.read()?).is_none() => return Ok(false),
            None => {
                let number = fastrand::u128(..).to_le_bytes().to_vec();
                disk::write_atomically(&ticket, &number)?;
                number
            }
        };
        let name = hex::encode(number);
        let parcel = private_file(self.path(), &format!(".{name}"));

        let pool = self.file.open(stop)?;
        if !parcel.exists() {
            let Some(line) = choose(&self.file.read()?) else {
                drop(pool);
                disk::remove(&ticket)?;
                return self.loans.settle(worker, stop).map(|()| false);
            };
            self.loans.record(&name, &line, worker)?;
            pool.enter(&Change::HandOver { line, to: self.file.relative(&parcel)? })?;
            pool.carry_out()?;
        }
        drop(pool);
        worker.open(stop)?.merge(&parcel, Some(&ticket))?;
        Ok(true)
    }
}

fn ticket_of(worker: &WorkFile) -> PathBuf {
    private_file(worker.path(), ".ticket")
}
