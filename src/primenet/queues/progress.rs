//! Tells the server how far each line has come and when it will end, and drops the lines that it no longer wants.

use anyhow::Result;

use super::Queues;
use crate::files::{Entry, WorkFile};
use crate::primenet::account::Account;
use crate::primenet::client::Client;
use crate::primenet::items::each;
use crate::primenet::settings::{DAY, Forecast};
use crate::primenet::transport::{Refused, code, fields, optional};

impl Queues {
    pub(super) fn forecast(&self, worker: usize) -> Result<Vec<Forecast>> {
        Ok(self.client.computer.view.forecast(worker, self.client.entries(&self.workers[worker].file)?))
    }

    pub fn report_progress(&self, account: &mut Account) -> Result<()> {
        let mut all = Vec::new();
        for worker in 0..self.workers.len() {
            all.extend(self.forecast(worker)?.into_iter().map(|forecast| (worker, forecast)));
        }
        each(all, |(worker, forecast)| {
            let (seconds_to_end, Forecast { entry, stage, .. }) = (forecast.seconds_to_end(), forecast);
            let Some(aid) = entry.aid() else { return Ok(()) };
            let report = fields![
                "k" = aid,
                "c" = worker,
                // The server objects to 100.
                "p" = format!("{:.4}", stage.map_or(0.0, |(_, share)| 100.0 * share).min(99.9999)),
                "d" = self.client.settings.check_in.as_secs(),
                "e" = seconds_to_end.map_or(7 * DAY.as_secs(), |seconds| seconds.min(i32::MAX.into()) as u64),
            ];
            match account.call("ap", &[report, optional("stage", stage.map(|(name, _)| name))].concat()) {
                Err(error) if matches!(Refused::code_of(&error), Some(code::UNKNOWN_AID | code::NO_LONGER_NEEDED)) => {
                    self.client.withdraw(&self.workers[worker].file, &entry, &error)
                }
                other => other.map(drop),
            }
        })
    }
}

impl Client {
    /// Drops a line that the server no longer wants, unless work has gone into it.
    fn withdraw(&self, file: &WorkFile, entry: &Entry, why: &anyhow::Error) -> Result<()> {
        let Some(_claim) = self.claim_unless_begun(entry) else {
            log::warn!("PrimeNet: the {} goes on since it has begun, but {why}", entry.task);
            return Ok(());
        };
        log::warn!("PrimeNet: dropping the {}: {why}", entry.task);
        self.remove_line(file, entry)
    }
}
