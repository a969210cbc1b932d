//! Cert work, and its start values.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use md5::{Digest, Md5};

use super::{Queues, is_cert, unreserve};
use crate::files::{self, Entry, disk};
use crate::primenet::account::Account;
use crate::primenet::client::Client;
use crate::primenet::items::each;
use crate::primenet::settings::DAY;
use crate::primenet::transport::{MAX_REPLY_BYTES, Refused, fields, for_log};

/// The number of failed downloads after which a Cert is left to somebody else.
const MAX_FAILED_DOWNLOADS: u32 = 8;
/// The least exponent of a Cert that is asked for, which is also AutoPrimeNet's default.
const MIN_EXPONENT: u32 = 50_000_000;

impl Queues {
    /// Asks for one Cert for each worker that has none, and has not used up its share of time.
    pub fn ask_for_certs(&mut self, account: &mut Account) -> Result<()> {
        // A Cert is expected back within a day, which a paused worker cannot promise.
        let view = &self.client.computer.view;
        let Some(share) = self.client.wishes().cert_share.filter(|_| !view.is_finishing() && !view.is_paused()) else {
            return Ok(());
        };
        self.recover(account)?;
        for number in 0..self.workers.len() {
            let has_cert = self.forecast(number)?.iter().any(|forecast| is_cert(&forecast.entry));
            if has_cert || Instant::now() < self.workers[number].next_cert {
                continue;
            }
            let entry = match self.ask(account, number, fields!["cert" = share, "min" = MIN_EXPONENT]) {
                Ok(entry) => entry,
                // Usually there is none to be had.
                Err(error) if Refused::is_lasting(&error) => break,
                Err(error) => return Err(error),
            };
            let forecast = self.client.computer.view.forecast(number, vec![entry]);
            let seconds = forecast.first().and_then(|cert| cert.seconds).unwrap_or(0.0);
            let pause = Duration::try_from_secs_f64(seconds * 100.0 / f64::from(share)).unwrap_or(DAY);
            self.workers[number].next_cert = Instant::now() + pause.min(30 * DAY);
        }
        Ok(())
    }

    /// Downloads the start values that are missing or damaged.
    pub fn get_start_values(&mut self, account: &mut Account) -> Result<()> {
        let client = self.client.clone();
        let is_wanting = |entry: &Entry| client.cert_start(entry).check_for(entry).is_err();
        each(client.all_entries()?, |(file, entry)| {
            let Some(aid) = entry.aid().filter(|_| is_cert(&entry) && is_wanting(&entry)) else { return Ok(()) };
            // Under the claim, a Cert that has just ended cannot leave a start value for the next to mistake.
            let Some(_claim) = client.computer.folder.claim(entry.task.clone()) else { return Ok(()) };
            if !client.entries(&file)?.contains(&entry) {
                return Ok(());
            }
            let Err(error) = client.download_start_value(&entry) else { return Ok(()) };
            let failures = self.failed_downloads.entry(aid.clone()).or_default();
            *failures += 1;
            if *failures < MAX_FAILED_DOWNLOADS {
                return Err(error);
            }
            unreserve(account, aid)?;
            log::warn!("PrimeNet: gave back the {}, whose start value cannot be had: {error:#}", entry.task);
            client.remove_line(&file, &entry)
        })
    }

    /// Tries to have the start value there before the line is.
    pub(super) fn prepare_cert(&self, entry: &Entry) -> Result<()> {
        self.client.cert_start(entry).files().iter().try_for_each(|file| disk::remove_durably(file))?;
        if let Err(error) = self.client.download_start_value(entry) {
            log::debug!("PrimeNet: the start value must wait: {error:#}");
        }
        Ok(())
    }
}

impl Client {
    fn download_start_value(&self, entry: &Entry) -> Result<()> {
        let (aid, length) = (entry.aid().context("the line has no AID")?, files::packed_length(entry.task.exponent));
        let url = self.settings.server.page("proof_get_data/")?;
        let body = self.transport.get(url, &fields!["aid" = aid], MAX_REPLY_BYTES + length as u64)?;
        let parts = body.split_at_checked(32).and_then(|(md5, value)| Some((hex::decode(md5).ok()?, value)));
        let start = || for_log(&String::from_utf8_lossy(&body[..body.len().min(200)]));
        let (md5, value) = parts.with_context(|| format!("the server answers \"{}\"", start()))?;
        ensure!(value.len() == length && Md5::digest(value)[..] == md5, "it arrived damaged");
        self.cert_start(entry).write(entry, value)?;
        self.cert_start(entry).read().map(drop)
    }
}
