//! Whether each result and proof of a folder has reached the server. This reads only files, and needs no client.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use super::results::SENT_FILE;
use super::unaccepted::{Fate, Unaccepted};
use crate::files::{self, ResultRecord, disk};
use crate::known_primes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Sent,
    NotSent,
    Refused,
    Dismissed,
    /// It is about a known prime that nobody had asked for.
    NotNeeded,
    /// The proof's file is gone, and no client is known to have uploaded it.
    Missing,
}

impl Delivery {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sent => "sent",
            Self::NotSent => "not sent",
            Self::Refused => "refused",
            Self::Dismissed => "dismissed",
            Self::NotNeeded => "not needed",
            Self::Missing => "missing",
        }
    }

    /// Whether the server still lacks something that only this folder has.
    pub fn is_owed(self) -> bool {
        matches!(self, Self::NotSent | Self::Refused)
    }
}

impl Serialize for Delivery {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

pub struct Deliveries {
    dir: PathBuf,
    sent: HashSet<String>,
    sent_by_autoprimenet: HashSet<String>,
    uploaded: String,
    unaccepted: Vec<Unaccepted>,
}

impl Deliveries {
    pub fn read(dir: &Path) -> Self {
        let lines = |paths: Vec<PathBuf>| {
            files::read_results(paths, |_| true).unwrap_or_default().into_iter().map(|line| line.text).collect()
        };
        let uploaded = disk::read(&uploads_file(dir), 1 << 28).ok().flatten().unwrap_or_default();
        Self {
            dir: dir.to_owned(),
            sent: lines(vec![dir.join(SENT_FILE)]),
            sent_by_autoprimenet: lines(files::files_of_all_workers(dir, "results_sent").unwrap_or_default()),
            uploaded: String::from_utf8_lossy(&uploaded).into_owned(),
            unaccepted: Unaccepted::all(dir),
        }
    }

    pub fn of_result(&self, line: &str, result: &ResultRecord) -> Delivery {
        let is_no_news = result.is_mersenne_prime() && known_primes::is_known(result.exponent) && result.aid.is_none();
        match self.unaccepted.iter().find(|record| record.line == line).map(|record| &record.state) {
            _ if self.sent_by_autoprimenet.contains(line) => Delivery::Sent,
            _ if is_no_news => Delivery::NotNeeded,
            _ if self.sent.contains(line) => Delivery::Sent,
            Some(Fate::Refused(_)) => Delivery::Refused,
            Some(Fate::Dismissed) => Delivery::Dismissed,
            _ => Delivery::NotSent,
        }
    }

    /// None if the result has no proof.
    pub fn of_proof(&self, line: &str, result: &ResultRecord) -> Option<Delivery> {
        let proof = result.proof()?;
        let is_there =
            files::proof_folder(&self.dir).join(format!("{}-{}.proof", result.exponent, proof.power)).exists();
        Some(match self.of_result(line, result) {
            _ if self.uploaded.contains(&proof.md5) => Delivery::Sent,
            needless @ (Delivery::NotNeeded | Delivery::Dismissed) => needless,
            _ if is_there => Delivery::NotSent,
            // AutoPrimeNet keeps no list of its uploads, but it removes each proof that it has sent.
            _ if self.sent_by_autoprimenet.contains(line) => Delivery::Sent,
            _ => Delivery::Missing,
        })
    }
}

/// The list of the MD5s of the proofs that have been uploaded.
pub(super) fn uploads_file(dir: &Path) -> PathBuf {
    files::private_folder(dir).join("uploaded.txt")
}
