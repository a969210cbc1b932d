//! Gives assignments back: those that the user names, and those that would stay reserved in vain.

use anyhow::{Context, Result, ensure};

use super::{Queues, unreserve};
use crate::files::{Aid, BegunLines, Standing};
use crate::primenet::account::Account;
use crate::primenet::client::Client;
use crate::primenet::items::each;
use crate::primenet::results::Submitter;
use crate::primenet::settings::Selection;

impl Queues {
    /// Carries out `-unreserve`. Returns how many lines were selected, including those that are kept.
    pub fn give_back(&self, account: &mut Account, submitter: &mut Submitter, which: Selection) -> Result<usize> {
        let mut selected = self.client.all_entries()?;
        selected.retain(|(_, entry)| entry.aid().is_some() && which.has(entry.task.exponent));
        let begun = BegunLines::read(self.client.computer.folder.dir());
        for (file, entry) in &selected {
            let task = &entry.task;
            let Some(aid) = entry.aid().filter(|_| which != Selection::All || !begun.has(entry)) else {
                log::warn!("PrimeNet: the {task} has begun, so it is kept; -unreserve {} gives it back", task.exponent);
                continue;
            };
            self.client.release(account, submitter, aid).with_context(|| format!("cannot give back the {task}"))?;
            self.client.remove_line(file, entry)?;
            log::info!("PrimeNet: gave back the {task}");
        }
        Ok(selected.len())
    }

    /// Gives back the lines that will not be run here, and the tests that a factor has made needless.
    pub fn release_needless(&self, account: &mut Account, submitter: &mut Submitter) -> Result<()> {
        let (client, view) = (&self.client, &self.client.computer.view);
        for (file, entry) in client.all_entries()? {
            let Some(aid) = entry.aid() else { continue };
            client.note_queued(&entry)?;
            let worker =
                self.workers.iter().position(|worker| worker.file.path().file_name() == file.path().file_name());
            let why = match worker.map(|worker| view.check_can_run(worker, &entry.task)) {
                Some(Err(why)) => format!("cannot run here: {why:#}"),
                _ if view.is_leaving() => "has not begun".to_owned(),
                _ => continue,
            };
            // A test that has begun is kept, because a missing driver or a wrong flag may be all that stops it.
            if let Some(_claim) = client.claim_unless_begun(&entry) {
                client.release(account, submitter, aid)?;
                client.remove_line(&file, &entry)?;
                log::info!("PrimeNet: gave back the {}, which {why}", entry.task);
            }
        }
        each(self.client.assignments()?.all(Standing::Unwanted), |(aid, exponent)| {
            self.client.release(account, submitter, &aid)?;
            log::info!("PrimeNet: gave back the test of M{exponent}, which has a factor");
            self.client.assignments()?.set(&aid, exponent, Standing::GivenBack)
        })
    }
}

impl Client {
    /// Gives an assignment back. Its results are sent first, because the server refuses them afterwards.
    fn release(&self, account: &mut Account, submitter: &mut Submitter, aid: &Aid) -> Result<()> {
        if submitter.has_result_for(aid)? && !self.computer.folder.is_shared() {
            submitter.submit(account)?;
        }
        ensure!(!submitter.has_result_for(aid)?, "a result of its assignment has to reach the server first");
        unreserve(account, aid)
    }
}
