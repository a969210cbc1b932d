//! Tells the lines that work has gone into from those that could be given back at no loss.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::files::results::{ResultLine, all_results};
use crate::files::saves::{exponents_with_saves, has_begun};
use crate::files::work::line::Entry;

pub struct BegunLines {
    dir: PathBuf,
    with_saves: HashSet<u32>,
    /// The exponent and the assignment of each P-1 that has found no factor, and so has left its line's test to be run.
    after_pm1: HashSet<(u32, Option<String>)>,
}

impl BegunLines {
    pub fn read(dir: &Path) -> Self {
        let results = all_results(dir, None, |line| line.contains("\"NF\"")).unwrap_or_default();
        let after_pm1 =
            results.iter().filter_map(ResultLine::record).map(|result| (result.exponent, result.aid.clone())).collect();
        Self { dir: dir.to_owned(), with_saves: exponents_with_saves(dir), after_pm1 }
    }

    /// Whether the line's test or its P-1 has a save, or its P-1 is done and its test is not.
    pub fn has(&self, entry: &Entry) -> bool {
        let (exponent, aid) = (entry.task.exponent, entry.aid().map(ToString::to_string));
        let has_save = || [&entry.task, &entry.next_task()].iter().any(|task| has_begun(&self.dir, task));
        let follows_pm1 = entry.task.work.is_test() && self.after_pm1.contains(&(exponent, aid));
        follows_pm1 || self.with_saves.contains(&exponent) && has_save()
    }
}
