//! Lines that would be run in vain, because of what this folder has done already.

use std::path::Path;

use anyhow::Result;
use num_bigint::BigUint;

use super::assignments::{Assignments, Standing};
use super::changed_bounds::is_covered_by;
use super::transaction::WorkFile;
use crate::files::results::{ResultRecord, results_of};
use crate::files::work::line::Entry;
use crate::stop::StopSignal;

/// The reason why a line, or a part of it, is needless.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Needless {
    Finished,
    /// The line asks for a P-1 that its assignment has had. Its test is still to be run.
    Pm1Finished,
    GivenBack,
    Factored,
}

/// What the folder has done for one exponent.
pub struct Past {
    results: Vec<ResultRecord>,
    assignments: Assignments,
}

impl Past {
    /// `results` is the worker's own results file, which may have any name.
    pub fn read(dir: &Path, results: &Path, exponent: u32) -> Result<Self> {
        let mut results = results_of(dir, Some(results), exponent)?;
        results.retain(|result| !result.injected_faults);
        Ok(Self { results, assignments: Assignments::read(dir)? })
    }

    /// Whether nothing of the line is left to be run.
    pub fn rules_out(&self, entry: &Entry) -> bool {
        self.judge(entry).is_some_and(|reason| reason != Needless::Pm1Finished)
    }

    /// The reason not to run the line as it is, if there is one.
    fn judge(&self, entry: &Entry) -> Option<Needless> {
        let of_assignment =
            || self.results.iter().filter(|result| entry.aid().is_some() && result.aid().as_ref() == entry.aid());
        let is_factored = self.results.iter().any(|result| has_new_factor(result, entry));
        if of_assignment().any(|result| result.ends_assignment() || is_covered_by(&entry.task, result)) {
            Some(Needless::Finished)
        } else if matches!(self.assignments.standing_of(entry), Some(Standing::Unwanted | Standing::GivenBack)) {
            Some(Needless::GivenBack)
        } else if entry.task.work.is_test() && is_factored {
            Some(Needless::Factored)
        } else if entry.pm1_first.is_some() && of_assignment().any(|result| is_covered_by(&entry.next_task(), result)) {
            Some(Needless::Pm1Finished)
        } else {
            None
        }
    }

    /// Removes the line if it is needless, or its request for P-1 if that is. Returns whether it has done either.
    pub fn retire_if_needless(&mut self, file: &WorkFile, entry: &Entry, stop: StopSignal) -> Result<bool> {
        let Some(reason) = self.judge(entry) else { return Ok(false) };
        if reason == Needless::Factored {
            self.assignments.set_for(entry, Standing::Unwanted)?;
        }
        file.open(stop)?.edit(|text| {
            let Some((_, span)) = text.find(entry).filter(|(found, _)| found == entry) else { return };
            match entry.mark_pm1_done().filter(|_| reason == Needless::Pm1Finished) {
                Some(done) => text.rewrite(span, done),
                None => text.remove(span),
            }
        })?;
        log::warn!("{}", explain(reason, entry));
        Ok(true)
    }
}

/// Whether the result has a factor that the line does not know, which shows that the line's number is composite.
fn has_new_factor(result: &ResultRecord, entry: &Entry) -> bool {
    let known: BigUint = entry.task.known_factors.iter().product();
    let is_new = |factor: &BigUint| factor.bits() > 1 && (&known % factor).bits() > 0;
    // A factor that is all that was left of the number says nothing about whether that rest is prime.
    let is_proper = |factor: &BigUint| (&known * factor).bits() < u64::from(entry.task.exponent);
    result.factors().iter().any(|factor| is_new(factor) && is_proper(factor))
}

fn explain(reason: Needless, entry: &Entry) -> String {
    let task = &entry.task;
    match reason {
        Needless::Finished => format!("the line for the {task} is removed: its assignment has been finished here"),
        Needless::Pm1Finished => format!("the P-1 before the {task} is left out: it has been done here"),
        Needless::GivenBack => format!(
            "the line for the {task} is removed: its assignment has been given back; \
             to run it all the same, write N/A in place of the ID"
        ),
        Needless::Factored if entry.aid().is_some() => format!(
            "the {task} is not run, because a factor has been found; its line is removed, \
             and -primenet gives its assignment back"
        ),
        Needless::Factored => format!("the {task} is not run, because a factor has been found; its line is removed"),
    }
}
