//! `card-errors.txt`: the cards on which a check has failed. LL is fully checked on those from then on.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use crate::app::engines::Processor;
use crate::app::settings::work_folder;

const FILE: &str = "card-errors.txt";

/// The file has a line for each such card.
pub struct CardErrors {
    path: PathBuf,
    card: String,
}

impl CardErrors {
    pub fn of(processor: &Processor) -> Self {
        Self { path: work_folder().join(FILE), card: processor.unique_id().unwrap_or(processor.name()).to_owned() }
    }

    pub fn has_any(&self) -> bool {
        let bytes = fs::read(&self.path).unwrap_or_default();
        encoding_rs::UTF_8.decode(&bytes).0.lines().any(|line| line.trim().eq_ignore_ascii_case(&self.card))
    }

    /// A failure to write costs only the stronger check of later tests, so it stops nothing.
    pub fn record(&self) {
        if !self.has_any() {
            let file = OpenOptions::new().create(true).append(true).open(&self.path);
            if let Err(error) = file.and_then(|mut file| file.write_all(format!("\n{}\n", self.card).as_bytes())) {
                log::warn!("cannot write {FILE}: {error}");
            }
        }
    }
}
