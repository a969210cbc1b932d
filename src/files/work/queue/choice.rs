//! Picks the next line of a work file, and names the lines that cannot be run.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::ensure;

use crate::files::cert::CertStart;
use crate::files::results::results_of;
use crate::files::saves::{Saves, exponents_with_saves, has_begun, has_folder_for_test};
use crate::files::work::assignments::{Assignments, Standing};
use crate::files::work::begun::BegunLines;
use crate::files::work::line::{Entry, NotOurs, excerpt};
use crate::files::work::text::{WorkLine, Worktodo};
use crate::task::{Task, Work};
use crate::troubles::Troubles;

/// The most skipped lines that are named. More would only bury the rest of the log.
const MAX_NOTICES: usize = 100;

#[derive(Clone, Debug)]
pub struct QueueOptions {
    pub smallest_first: bool,
    pub max_exponent: u32,
    pub pool: Option<PathBuf>,
    /// The place where the queue reports the lines that it skips.
    pub troubles: Troubles,
}

#[derive(Default)]
pub struct Choice {
    pub best: Option<(Task, String)>,
    /// Whether a line could run if its exponent were not being worked on.
    pub busy: bool,
    pub has_turned_down: bool,
}

/// The reason why a line is not run.
#[derive(Clone)]
enum Skip {
    ForAnotherProgram,
    Unusable(String),
    /// The worker has tried it and could not do it.
    TurnedDown(String),
}

pub struct LineChooser {
    dir: PathBuf,
    pub options: QueueOptions,
    pub only_begun: bool,
    /// Lines that will never run, and need not be parsed again.
    skipped: HashMap<Vec<u8>, Skip>,
    /// The number of lines that each file had to skip when it was last read, without work for other programs.
    refused: HashMap<PathBuf, usize>,
    /// The messages that have been logged, so that each line is named once.
    notices: HashSet<String>,
}

impl LineChooser {
    pub fn new(dir: &Path, options: QueueOptions) -> Self {
        Self {
            dir: dir.to_owned(),
            options,
            only_begun: false,
            skipped: HashMap::new(),
            refused: HashMap::new(),
            notices: HashSet::new(),
        }
    }

    /// Picks the first Cert that can run, or else the first or smallest other task.
    pub fn choose(&mut self, text: &Worktodo, path: &Path, is_claimed: impl Fn(u32) -> bool) -> Choice {
        // Reading all of a file once names its bad lines at the start of a run.
        let (smallest_first, is_new_file) = (self.options.smallest_first, !self.refused.contains_key(path));
        let (dir, mut best_rank) = (self.dir.clone(), None);
        let with_saves = if smallest_first { exponents_with_saves(&dir) } else { HashSet::new() };
        // A smaller exponent does not overtake a test that has begun.
        let rank = |Entry { task, .. }: &Entry| {
            let is_new = !with_saves.contains(&task.exponent) || !has_begun(&dir, task);
            (!is_cert(task), smallest_first.then_some((is_new, task.exponent)))
        };
        let (assignments, begun) = (Assignments::read(&dir).ok(), self.only_begun.then(|| BegunLines::read(&dir)));
        let (mut choice, mut refused, mut first_refusal) = (Choice::default(), 0, None);
        for line in text.lines() {
            let may_be_cert = || line.text.windows(4).any(|word| word.eq_ignore_ascii_case(b"cert"));
            let entry = match self.skipped.get(line.text) {
                Some(skip) => Err(skip.clone()),
                None if choice.best.is_some() && !is_new_file && !smallest_first && !may_be_cert() => continue,
                None => self.entry_of(&line, path, assignments.as_ref(), &is_claimed),
            };
            choice.has_turned_down |= matches!(entry, Err(Skip::TurnedDown(_)));
            match entry {
                Ok(entry) if is_claimed(entry.task.exponent) => choice.busy = true,
                Ok(entry) if begun.as_ref().is_some_and(|begun| !begun.has(&entry)) => {}
                Ok(entry) if best_rank.is_none_or(|best| rank(&entry) < best) => {
                    best_rank = Some(rank(&entry));
                    choice.best = Some((entry.next_task(), String::from_utf8_lossy(line.text).into_owned()));
                }
                Ok(_) | Err(Skip::ForAnotherProgram) => {}
                Err(Skip::Unusable(why) | Skip::TurnedDown(why)) => {
                    refused += 1;
                    first_refusal.get_or_insert((line.number, why));
                }
            }
        }
        let name = path.display().to_string();
        let more = if refused > 1 { format!(" and {} more", refused - 1) } else { String::new() };
        let trouble = first_refusal.map(|(number, why)| format!("skipping line {number}{more} of {name}: {why}"));
        self.options.troubles.set(&name, trouble);
        self.refused.insert(path.to_owned(), refused);
        choice
    }

    pub fn turn_down(&mut self, line: &str, why: &str) {
        self.skipped.insert(line.into(), Skip::TurnedDown(why.into()));
    }

    pub fn refused(&self) -> usize {
        self.refused.values().sum()
    }

    /// Logs a message unless it has been logged before.
    pub fn notice(&mut self, message: String) {
        match self.notices.len() {
            _ if self.notices.contains(&message) => {}
            ..MAX_NOTICES => log::warn!("{message}"),
            MAX_NOTICES => log::warn!("more lines are skipped; only the first {MAX_NOTICES} are named"),
            _ => {}
        }
        self.notices.insert(message);
    }

    fn entry_of(
        &mut self,
        line: &WorkLine,
        path: &Path,
        assignments: Option<&Assignments>,
        is_claimed: impl Fn(u32) -> bool,
    ) -> Result<Entry, Skip> {
        let (path, quoted) = (path.display(), || excerpt(&String::from_utf8_lossy(line.text)));
        let entry = line.parse().and_then(|entry| entry.check(self.options.max_exponent).map(|()| entry));
        let entry = entry.map_err(|error| {
            self.notice(format!("{path} line {}: skipping {}: {error}", line.number, quoted()));
            let skip = if error.is::<NotOurs>() { Skip::ForAnotherProgram } else { Skip::Unusable(error.to_string()) };
            self.skipped.insert(line.text.to_vec(), skip.clone());
            skip
        })?;
        if !is_claimed(entry.task.exponent)
            && let Err(error) = self.check_files(&entry, assignments)
        {
            // The files may yet arrive, so the line is looked at again next time.
            self.notice(format!("{path}: skipping {}: {error:#}", quoted()));
            return Err(Skip::Unusable(format!("{error:#}")));
        }
        Ok(entry)
    }

    /// Checks that a Cert has its start value, and that a test that was moved away has come back with its saves.
    fn check_files(&self, entry: &Entry, assignments: Option<&Assignments>) -> anyhow::Result<()> {
        let (task, exponent) = (&entry.task, entry.task.exponent);
        if is_cert(task) {
            return CertStart::new(&self.dir, exponent).check_for(entry);
        }
        let is_gone = assignments.is_some_and(|all| all.standing_of(entry) == Some(Standing::Gone));
        let has_result = || results_of(&self.dir, None, exponent).is_ok_and(|all| all.iter().any(|it| it.is_for(task)));
        ensure!(
            !is_gone || has_folder_for_test(&self.dir, exponent) || has_result(),
            "the {task} has been moved away; bring its folder {} back, or make an empty one to begin anew",
            Saves::new(&self.dir, task, 1).folder().display()
        );
        Ok(())
    }
}

pub fn is_cert(task: &Task) -> bool {
    matches!(task.work, Work::Cert { .. })
}
