//! A pool's record of who has drawn which line, so that the line of a computer that has died can be given back.
//!
//! Each loan is a file in the pool's `.prpll/drawn/`. The worker keeps its name in a note, and deletes it when the line is
//! done. Giving the line back renames the file, which tells a worker that comes back to life to drop its own copy.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::transaction::WorkFile;
use crate::files::disk;
use crate::files::names::{pool_work_file, private_file, private_folder};
use crate::files::work::line::Entry;
use crate::stop::StopSignal;

const OPEN: &str = "json";
const GIVEN_BACK: &str = "back";
const MAX_BYTES: u64 = 32 << 20;

#[derive(Serialize, Deserialize)]
pub struct Loan {
    version: u32,
    line: String,
    pub exponent: u32,
    pub computer: String,
    /// The worker's file, as that computer names it.
    pub work_file: PathBuf,
    pub unix_seconds: i64,
    #[serde(skip)]
    path: PathBuf,
}

pub struct Loans {
    folder: PathBuf,
    pool: WorkFile,
}

impl Loans {
    pub fn new(pool: &Path) -> Self {
        Self { folder: private_folder(pool).join("drawn"), pool: WorkFile::new(pool_work_file(pool)) }
    }

    /// Records a loan, before its line leaves the pool. This may be repeated under the same name.
    pub(super) fn record(&self, name: &str, line: &str, worker: &WorkFile) -> Result<()> {
        let loan = Loan {
            version: 1,
            line: line.to_owned(),
            exponent: Entry::parse(line)?.task.exponent,
            computer: this_computer(),
            work_file: std::path::absolute(worker.path())?.to_string_lossy().into_owned().into(),
            unix_seconds: chrono::Utc::now().timestamp(),
            path: PathBuf::new(),
        };
        disk::remove(&self.path(name, GIVEN_BACK))?;
        disk::write_atomically(&note(worker), name.as_bytes())?;
        disk::write_atomically(&self.path(name, OPEN), &serde_json::to_vec_pretty(&loan)?)
    }

    /// Closes the worker's loan if its line is done, and takes the line away if it has been given back.
    pub(super) fn settle(&self, worker: &WorkFile, stop: StopSignal) -> Result<()> {
        let Some(name) = disk::read(&note(worker), MAX_BYTES)? else { return Ok(()) };
        let name = String::from_utf8_lossy(&name);
        let (open, given_back) = (self.path(&name, OPEN), self.path(&name, GIVEN_BACK));
        if let Some(loan) = read_or_pass_over(&given_back)? {
            let entry = Entry::parse(&loan.line)?;
            if worker.read()?.find(&entry).is_some() {
                worker
                    .open(stop)?
                    .edit(|text| text.find(&entry).into_iter().for_each(|(_, span)| text.remove(span)))?;
                log::warn!("the {} has been given back to the pool, so its line here is removed", entry.task);
            }
        } else if let Some(loan) = read_or_pass_over(&open)?
            && worker.read()?.find(&Entry::parse(&loan.line)?).is_some()
        {
            return Ok(());
        }
        [open, given_back, note(worker)].iter().try_for_each(|path| disk::remove(path))
    }

    /// The loans that are open, oldest first.
    pub fn list(&self) -> Result<Vec<Loan>> {
        let mut loans = Vec::new();
        for (_, path) in disk::list(&self.folder)? {
            if path.extension().is_some_and(|ending| ending == OPEN) {
                loans.extend(read_or_pass_over(&path)?);
            }
        }
        loans.sort_by_key(|loan| loan.unix_seconds);
        Ok(loans)
    }

    /// Puts the line into the pool again, unless its worker has just finished it or that very assignment is there.
    pub fn give_back(&self, loan: &Loan) -> Result<()> {
        let entry = Entry::parse(&loan.line).with_context(|| loan.path.display().to_string())?;
        let transaction = self.pool.open(&|| false)?;
        if !loan.path.exists() {
            return Ok(());
        }
        transaction.edit(|text| {
            if entry.aid().is_none() || text.entries().all(|(other, _)| other != entry) {
                text.append(loan.line.as_bytes());
            }
        })?;
        disk::rename(&loan.path, &loan.path.with_extension(GIVEN_BACK))
    }

    fn path(&self, name: &str, ending: &str) -> PathBuf {
        // A damaged note must not lead out of the folder.
        self.folder.join(name.replace(|letter: char| !letter.is_ascii_hexdigit(), "_")).with_extension(ending)
    }
}

impl Loan {
    /// The worker's folder, if it is on this computer.
    pub fn local_folder(&self) -> Option<&Path> {
        self.work_file.parent().filter(|folder| self.computer == this_computer() && folder.is_dir())
    }
}

fn this_computer() -> String {
    sysinfo::System::host_name().unwrap_or_default()
}

fn note(worker: &WorkFile) -> PathBuf {
    private_file(worker.path(), ".loan")
}

/// Reads a loan. A damaged one only gets a warning, because it must not stop the work.
fn read_or_pass_over(path: &Path) -> Result<Option<Loan>> {
    let Some(bytes) = disk::read(path, MAX_BYTES)? else { return Ok(None) };
    let loan = serde_json::from_slice(&bytes).inspect_err(|error| log::warn!("{} is damaged: {error}", path.display()));
    Ok(loan.ok().map(|loan| Loan { path: path.to_owned(), ..loan }))
}
