//! What has become of the folder's assignments, so that one that has left is not run again when its line comes back.
//!
//! Each line of `.prpll/assignments.jsonl` gives an assignment's standing, and the last line for an ID counts.

use std::cell::Cell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::survey::is_queued;
use crate::files::disk;
use crate::files::names::private_folder;
use crate::files::results::append_line;
use crate::files::saves::has_folder_for_test;
use crate::files::work::line::{Aid, Entry};

const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// Its line has been in a work file.
    Queued,
    /// Its test has saves here.
    Begun,
    /// Its line and its saves have both left, because it has ended or because the user has moved it.
    Gone,
    /// Its line has been removed as needless, and PrimeNet has not been told yet.
    Unwanted,
    GivenBack,
}

#[derive(Serialize, Deserialize)]
struct StoredStanding {
    aid: String,
    exponent: u32,
    standing: Standing,
}

pub struct Assignments {
    dir: PathBuf,
    known: HashMap<Aid, (u32, Standing)>,
}

impl Assignments {
    /// Reads the folder's list. A line that a crash has cut short is passed over.
    pub fn read(dir: &Path) -> Result<Self> {
        let bytes = disk::read(&Self::file(dir), MAX_BYTES)?.unwrap_or_default();
        let records = bytes.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<StoredStanding>);
        let known = records.filter_map(|record| Some((record.aid.parse().ok()?, (record.exponent, record.standing))));
        Ok(Self { dir: dir.to_owned(), known: known.collect() })
    }

    pub fn file(dir: &Path) -> PathBuf {
        private_folder(dir).join("assignments.jsonl")
    }

    pub fn standing(&self, aid: &Aid, exponent: u32) -> Option<Standing> {
        self.known.get(aid).filter(|&&(known, _)| known == exponent).map(|&(_, standing)| standing)
    }

    pub fn standing_of(&self, entry: &Entry) -> Option<Standing> {
        self.standing(entry.aid()?, entry.task.exponent)
    }

    /// The assignments that have this standing, each with its exponent.
    pub fn all(&self, wanted: Standing) -> Vec<(Aid, u32)> {
        let matching = self.known.iter().filter(|(_, (_, standing))| *standing == wanted);
        matching.map(|(aid, &(exponent, _))| (aid.clone(), exponent)).collect()
    }

    pub fn set(&mut self, aid: &Aid, exponent: u32, standing: Standing) -> Result<()> {
        if self.standing(aid, exponent) != Some(standing) {
            let record = StoredStanding { aid: aid.to_string(), exponent, standing };
            disk::create_folder(&private_folder(&self.dir))?;
            append_line(&Self::file(&self.dir), &serde_json::to_string(&record)?)?;
            self.known.insert(aid.clone(), (exponent, standing));
        }
        Ok(())
    }

    /// Sets the standing of a line's assignment, if the line has one.
    pub fn set_for(&mut self, entry: &Entry, standing: Standing) -> Result<()> {
        entry.aid().map_or(Ok(()), |aid| self.set(aid, entry.task.exponent, standing))
    }

    /// Notes the tests that had begun here, and that now have neither saves nor a line.
    pub(super) fn note_departures(&mut self) -> Result<()> {
        for (aid, exponent) in self.all(Standing::Begun) {
            if !has_folder_for_test(&self.dir, exponent) && !is_queued(&self.dir, None, &aid)? {
                self.set(&aid, exponent, Standing::Gone)?;
            }
        }
        Ok(())
    }
}

/// Notices when the assignment of a running task is given back, as `-unreserve` does from another process.
pub struct WithdrawalWatch {
    dir: PathBuf,
    exponent: u32,
    /// The assignments of the exponent that had been given back before the task began.
    earlier: usize,
    /// The length of the list when it was last read, and the answer then.
    last: Cell<(u64, bool)>,
}

impl WithdrawalWatch {
    pub(super) fn new(dir: &Path, exponent: u32) -> Self {
        let mut watch = Self { dir: dir.to_owned(), exponent, earlier: 0, last: Cell::default() };
        watch.earlier = watch.count();
        watch
    }

    /// This goes by the exponent, because the line may have got its ID only after the task began.
    pub fn is_withdrawn(&self) -> bool {
        let length = disk::length(&Assignments::file(&self.dir)).unwrap_or(0);
        if length != self.last.get().0 {
            self.last.set((length, self.count() > self.earlier));
        }
        self.last.get().1
    }

    fn count(&self) -> usize {
        let given_back = Assignments::read(&self.dir).map(|all| all.all(Standing::GivenBack)).unwrap_or_default();
        given_back.iter().filter(|&&(_, exponent)| exponent == self.exponent).count()
    }
}
