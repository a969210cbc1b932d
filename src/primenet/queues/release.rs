//! Gives assignments back: those that the user names, and those that would stay reserved in vain.

use anyhow::{Context, Result, ensure};

use super::{Queues, unreserve};
use crate::files::{Aid, Standing};
use crate::primenet::account::Account;
use crate::primenet::items::each;
use crate::primenet::results::Submitter;
use crate::primenet::settings::Selection;

impl Queues {
    /// Carries out `-unreserve`. Returns how many lines were selected, including those that are kept.
    pub fn give_back(&self, account: &mut Account, submitter: &mut Submitter, which: Selection) -> Result<usize> {
        let mut selected = self.client.all_entries()?;
        selected.retain(|(_, entry)| entry.aid().is_some() && which.has(entry.task.exponent));
        // A P-1 line and a test line may share an assignment, and both stay if either has begun.
        let begun = selected.iter().filter(|(_, entry)| which == Selection::All && self.client.has_begun(entry));
        let kept: Vec<_> = begun.map(|(_, entry)| entry.aid()).collect();
        for (file, entry) in &selected {
            let task = &entry.task;
            let Some(aid) = entry.aid().filter(|_| !kept.contains(&entry.aid())) else {
                log::warn!("PrimeNet: the {task} has begun, so it is kept; -unreserve {} gives it back", task.exponent);
                continue;
            };
            release(account, submitter, aid).with_context(|| format!("cannot give back the {task}"))?;
            self.client.remove_line(file, entry)?;
            log::info!("PrimeNet: gave back the {task}");
        }
        Ok(selected.len())
    }

    /// Gives back the lines that their worker can never run, and the tests that a factor has made needless.
    pub fn release_needless(&self, account: &mut Account, submitter: &mut Submitter) -> Result<()> {
        for (number, worker) in self.workers.iter().enumerate() {
            for entry in self.client.entries(&worker.file)? {
                let Some(aid) = entry.aid() else { continue };
                self.client.note_queued(&entry)?;
                // A test that has begun is kept, because a missing driver or a wrong flag may be all that stops it.
                if let Err(why) = self.client.computer.view.check_can_run(number, &entry.task)
                    && !self.client.has_begun(&entry)
                {
                    release(account, submitter, aid)?;
                    self.client.remove_line(&worker.file, &entry)?;
                    log::warn!("PrimeNet: gave back the {}, which cannot run here: {why:#}", entry.task);
                }
            }
        }
        each(self.client.assignments()?.all(Standing::Unwanted), |(aid, exponent)| {
            release(account, submitter, &aid)?;
            log::info!("PrimeNet: gave back the test of M{exponent}, which has a factor");
            self.client.assignments()?.set(&aid, exponent, Standing::GivenBack)
        })
    }
}

/// Sends the assignment's results first, because the server refuses them afterwards.
fn release(account: &mut Account, submitter: &mut Submitter, aid: &Aid) -> Result<()> {
    if submitter.has_result_for(aid)? {
        submitter.submit(account)?;
        ensure!(!submitter.has_result_for(aid)?, "a result of its assignment has to reach the server first");
    }
    unreserve(account, aid)
}
