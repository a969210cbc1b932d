//! Tells the lines that work has gone into from those that could be given back at no loss.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::survey::queued_entries;
use crate::files::results::{ResultLine, all_results};
use crate::files::saves::{exponents_with_saves, has_begun};
use crate::files::work::line::{Aid, Entry};

pub struct BegunLines {
    dir: PathBuf,
    with_saves: HashSet<u32>,
    /// The exponent and the assignment of each P-1 that has found no factor, and so has left its line's test to be run.
    after_pm1: HashSet<(u32, Option<String>)>,
    /// The assignments that have a line with a save. gpuowl splits an assignment into a P-1 line and a test line.
    assignments: HashSet<Aid>,
}

impl BegunLines {
    pub fn read(dir: &Path) -> Self {
        let results = all_results(dir, None, |line| line.contains("\"NF\"")).unwrap_or_default();
        let after_pm1 =
            results.iter().filter_map(ResultLine::record).map(|result| (result.exponent, result.aid.clone())).collect();
        let with_saves = exponents_with_saves(dir);
        let mut begun = Self { dir: dir.to_owned(), with_saves, after_pm1, assignments: HashSet::new() };
        let saved =
            queued_entries(dir, None).unwrap_or_default().into_iter().filter(|(_, entry)| begun.has_save(entry));
        begun.assignments = saved.filter_map(|(_, entry)| entry.aid().cloned()).collect();
        begun
    }

    /// Whether the line or its assignment has a save, or its P-1 is done and its test is not.
    pub fn has(&self, entry: &Entry) -> bool {
        let pm1 = (entry.task.exponent, entry.aid().map(ToString::to_string));
        let follows_pm1 = entry.task.work.is_test() && self.after_pm1.contains(&pm1);
        follows_pm1 || entry.aid().is_some_and(|aid| self.assignments.contains(aid)) || self.has_save(entry)
    }

    fn has_save(&self, entry: &Entry) -> bool {
        let tasks = [&entry.task, &entry.next_task()];
        self.with_saves.contains(&entry.task.exponent) && tasks.iter().any(|task| has_begun(&self.dir, task))
    }
}
