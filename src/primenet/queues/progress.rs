//! How far each line has come and when it will end.

use anyhow::Result;

use super::{Queues, Worker, is_cert};
use crate::files::{Entry, Saves, WorkFile};
use crate::primenet::account::Account;
use crate::primenet::assignments::steps;
use crate::primenet::client::Client;
use crate::primenet::items::each;
use crate::primenet::settings::{DAY, Progress, Stage};
use crate::primenet::transport::{Refused, code, fields, optional};
use crate::task::Work;

pub(super) struct Forecast {
    pub entry: Entry,
    /// The stage that has begun, by PrimeNet's name, and the share of it that is done.
    stage: Option<(&'static str, f64)>,
    /// The time until the line ends, including the lines ahead of it. It is None while the worker's speed is unknown.
    pub seconds_to_end: Option<f64>,
}

impl Worker {
    pub(super) fn seconds_for(&self, exponent: u32, steps: f64) -> Option<f64> {
        self.pace.map(|pace| pace * f64::from(exponent) * steps)
    }
}

impl Queues {
    /// The worker's lines in the order in which they run.
    pub(super) fn forecast(&mut self, number: usize) -> Result<Vec<Forecast>> {
        let (worker, now) = (&mut self.workers[number], self.client.computer.view.progress(number));
        let pace = now.as_ref().and_then(|now| Some(now.seconds_per_step? / f64::from(now.exponent)));
        worker.pace = pace.or(worker.pace);

        let mut entries = self.client.entries(&worker.file)?;
        entries.sort_by_key(|entry| !is_cert(entry));
        let mut seconds_to_end = Some(0.0);
        let forecast = |entry: Entry| {
            let now = now.as_ref().filter(|now| now.exponent == entry.task.exponent);
            let (stage, steps_left) = self.client.position(&entry, now);
            let seconds = worker.seconds_for(entry.task.exponent, steps_left);
            seconds_to_end = seconds_to_end.zip(seconds).map(|(ahead, own)| ahead + own);
            Forecast { entry, stage, seconds_to_end }
        };
        Ok(entries.into_iter().map(forecast).collect())
    }

    pub fn report_progress(&mut self, account: &mut Account) -> Result<()> {
        let mut all = Vec::new();
        for worker in 0..self.workers.len() {
            all.extend(self.forecast(worker)?.into_iter().map(|forecast| (worker, forecast)));
        }
        each(all, |(worker, Forecast { entry, stage, seconds_to_end })| {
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
    /// The stage that a line is in, and the squarings that it has left.
    fn position(&self, entry: &Entry, now: Option<&Progress>) -> (Option<(&'static str, f64)>, f64) {
        let (task, exponent) = (entry.next_task(), entry.task.exponent);
        let (own, later) =
            (steps(exponent, task.work), entry.pm1_first.map_or(0.0, |_| steps(exponent, entry.task.work)));
        let share_now = now.map(|now| (now.stage, (now.steps_done as f64 / now.steps_total.max(1) as f64).min(1.0)));
        let squarings = |name| {
            let share = match share_now {
                Some((Stage::Squarings, share)) => Some(share),
                Some((Stage::Proof, _)) => Some(1.0),
                _ => self.saved_position(entry).map(|iteration| (f64::from(iteration) / own).min(1.0)),
            };
            (share.map(|share| (name, share)), own * (1.0 - share.unwrap_or(0.0)))
        };
        match (task.work, share_now) {
            (Work::Prp(_), _) => squarings("PRP"),
            (Work::Ll, _) => squarings("LL"),
            (Work::Cert { .. }, _) => squarings("CERT"),
            (Work::Pm1(_), Some((Stage::Pm1Stage1, share))) => (Some(("S1", share)), own * (1.0 - share / 2.0) + later),
            (Work::Pm1(_), Some((Stage::Pm1Stage2, share))) => (Some(("S2", share)), own * (1.0 - share) / 2.0 + later),
            (Work::Pm1(_), _) => (None, own + later),
        }
    }

    fn saved_position(&self, entry: &Entry) -> Option<u32> {
        Saves::new(self.computer.folder.dir(), &entry.next_task(), 1).newest_position()
    }

    /// Drops a line that the server no longer wants, unless work has gone into it.
    fn withdraw(&self, file: &WorkFile, entry: &Entry, why: &anyhow::Error) -> Result<()> {
        // A line that has begun must not be claimed even for a moment, or its worker would take a later one.
        let claim = if self.has_begun(entry) { None } else { self.computer.folder.claim(entry.task.clone()) };
        if claim.is_none() || self.has_begun(entry) {
            log::warn!("PrimeNet: the {} goes on since it has begun, but {why}", entry.task);
            return Ok(());
        }
        log::warn!("PrimeNet: dropping the {}: {why}", entry.task);
        self.remove_line(file, entry)
    }
}
