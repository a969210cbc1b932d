//! The results that the server has not accepted. Each stays a trouble, across restarts, until it does or the user gives up.
//!
//! Each has a file of its own in `.prpll/unaccepted/`, so `-dismiss` and `-resend` need no lock beside a running client.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::settings::Selection;
use crate::files::{self, ResultRecord, disk};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// Nothing has gone wrong so far.
    Offered,
    /// The server could not be reached, or was busy.
    Waiting,
    /// It is offered again at each check-in, although there is this obstacle.
    Postponed(String),
    /// The server has given this final answer.
    Refused(String),
    /// The user wants it offered again, if need be without its assignment.
    Resend,
    Dismissed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Unaccepted {
    version: u32,
    /// The result's line. With this copy it can be sent even after the results file has been emptied.
    pub line: String,
    pub exponent: u32,
    /// The words for the result in messages.
    pub name: String,
    pub state: Fate,
    /// Whether a call got no answer. The server refuses a result that it already has, and that must count as a success.
    pub may_have_arrived: bool,
    /// Whether the server has refused it for its assignment, so that it is now offered without one.
    pub is_unassigned: bool,
    #[serde(skip)]
    path: PathBuf,
}

impl Unaccepted {
    pub fn folder(dir: &Path) -> PathBuf {
        files::private_folder(dir).join("unaccepted")
    }

    /// The stored record of a result, or else a new one that is not stored yet.
    pub fn of(dir: &Path, line: &str, result: &ResultRecord) -> Self {
        let path = Self::folder(dir).join(format!("{}.json", hex::encode(&Sha256::digest(line)[..12])));
        Self::read(&path).unwrap_or_else(|| Self {
            version: 1,
            line: line.to_owned(),
            exponent: result.exponent,
            name: format!("{} result of M{}", result.worktype(), result.exponent),
            state: Fate::Offered,
            may_have_arrived: false,
            is_unassigned: false,
            path,
        })
    }

    pub fn all(dir: &Path) -> Vec<Self> {
        let files = disk::list(&Self::folder(dir)).unwrap_or_default().into_iter();
        files.filter(|(name, _)| name.ends_with(".json")).filter_map(|(_, path)| Self::read(&path)).collect()
    }

    /// A damaged file counts as none, so its result is simply offered again.
    fn read(path: &Path) -> Option<Self> {
        let stored = serde_json::from_slice(&disk::read(path, MAX_BYTES).ok()??).ok()?;
        Some(Self { path: path.to_owned(), ..stored })
    }

    pub fn store(&mut self, state: Fate) -> Result<()> {
        self.state = state;
        disk::write_atomically(&self.path, &serde_json::to_vec(self)?)
    }

    pub fn forget(&self) -> Result<()> {
        disk::remove(&self.path)
    }

    /// Whether the client still offers it.
    pub fn is_open(&self) -> bool {
        !matches!(self.state, Fate::Refused(_) | Fate::Dismissed)
    }

    pub fn trouble(&self) -> Option<String> {
        let Self { name, exponent, .. } = self;
        let what = match &self.state {
            Fate::Offered | Fate::Dismissed => return None,
            Fate::Waiting | Fate::Resend => "has not reached the server yet; -primenet goes on trying".to_owned(),
            Fate::Postponed(why) => format!("is kept for the next check-in: {why}"),
            Fate::Refused(why) => format!("was refused: {why}; prpll -resend {exponent} offers it again"),
        };
        Some(format!("PrimeNet: the {name} {what}, and prpll -dismiss {exponent} gives it up"))
    }
}

/// A message for each result of the folder that the server has not accepted.
pub fn troubles(dir: &Path) -> Vec<String> {
    Unaccepted::all(dir).iter().filter_map(Unaccepted::trouble).collect()
}

/// Gives the selected results a new state, and returns them as they were. Dismissed ones can be sent again too.
pub fn change(dir: &Path, which: Selection, state: &Fate) -> Result<Vec<Unaccepted>> {
    let mut selected = Unaccepted::all(dir);
    selected.retain(|result| which.has(result.exponent) && (result.trouble().is_some() || *state == Fate::Resend));
    selected.iter().try_for_each(|result| result.clone().store(state.clone()))?;
    Ok(selected)
}
