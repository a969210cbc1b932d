//! Sends each result until the server has given its last word on it. Results files are only read.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

use super::account::Account;
use super::client::Client;
use super::items::{Postponed, each};
use super::server::Server;
use super::transport::{Fields, Refused, code, fields, optional};
use crate::files::{self, Aid, Content, Entry, Findings, ResultLine, ResultRecord, Verdict};
use crate::known_primes;

/// The lines that need no more sending, exactly as they are in the results files.
pub const SENT_FILE: &str = "primenet-sent.txt";

pub struct Submitter {
    client: Arc<Client>,
    postponed: Postponed,
    has_named_others: bool,
}

impl Submitter {
    pub fn new(client: &Arc<Client>) -> Self {
        Self { client: client.clone(), postponed: Postponed::new(client), has_named_others: false }
    }

    pub fn submit(&mut self, account: &mut Account) -> Result<()> {
        // A test's result ends the assignment, so it must not overtake the P-1 before it.
        let mut assignments: Vec<Vec<(String, Box<ResultRecord>)>> = Vec::new();
        for (text, record) in self.unsent()? {
            match assignments.iter_mut().find(|results| record.aid.is_some() && results[0].1.aid == record.aid) {
                Some(results) => results.push((text, record)),
                None => assignments.push(vec![(text, record)]),
            }
        }
        each(assignments, |results| {
            results.iter().try_for_each(|(text, record)| self.submit_one(account, text, record))
        })
    }

    /// This stands in for `submit` when the computer could not be registered.
    pub fn ensure_none_is_unsent(&mut self) -> Result<()> {
        let count = self.unsent()?.len();
        ensure!(count == 0, "{count} of them wait until this computer can be registered");
        Ok(())
    }

    /// The results that are due to be sent, each with its line. Those that cannot be sent are named.
    fn unsent(&mut self) -> Result<Vec<(String, Box<ResultRecord>)>> {
        let mut seen = HashSet::new();
        let mut is_new = |line: &str| seen.insert(Sha256::digest(line));
        sent(&self.client, |line| {
            is_new(line);
            false
        })?;
        let lines = written(&self.client, is_new)?;
        self.postponed.retain(|text| lines.iter().any(|line| line.text == text));
        let (mut ours, mut others) = (Vec::new(), 0);
        for ResultLine { text, content } in lines {
            match content {
                _ if self.postponed.has(&text) => {}
                Content::Ours(record) if is_no_news(&self.client, &record) => {
                    files::append_line(&self.client.path(SENT_FILE), &text)?;
                    log::info!(
                        "PrimeNet: M{} is a known prime and was not assigned, so it is not sent",
                        record.exponent
                    );
                }
                Content::Ours(record) => ours.push((text, record)),
                Content::OfAnotherProgram => others += 1,
                Content::Unreadable(why) => self.postponed.add(&text, &why),
            }
        }
        if others > 0 && !std::mem::replace(&mut self.has_named_others, true) {
            log::warn!("PrimeNet: {others} results of other programs are not sent; submit them yourself");
        }
        Ok(ours)
    }

    fn submit_one(&mut self, account: &mut Account, text: &str, result: &ResultRecord) -> Result<()> {
        let name = format!("{} result of M{}", result.worktype(), result.exponent);
        let ends_assignment = result.status != Some(Verdict::NoFactor) || !self.test_follows(result)?;
        let Some(request) = request(text, result, ends_assignment) else {
            self.postponed.add(text, &format!("the {name} is damaged; correct or remove its line"));
            return Ok(());
        };
        match account.call("ar", &request) {
            Ok(reply) => log::info!("PrimeNet: sent the {name}. {}", reply.message().unwrap_or_default()),
            Err(error) => match Refused::code_of(&error) {
                // This is also the answer to a result that has arrived before, whose reply was lost.
                Some(code::NO_ASSIGNMENT) => log::warn!("PrimeNet: the {name} is not sent again: {error}"),
                Some(code::UNKNOWN_AID | code::BAD_RESULT_TYPE | code::NO_LONGER_NEEDED | code::IMPOSSIBLE_RESIDUE) => {
                    let message = format!("PrimeNet: the {name} is not sent again: {error}");
                    log::warn!("{message}");
                    self.client.troubles.unsent.set(&name, Some(message));
                }
                _ if Refused::is_lasting(&error) => {
                    self.postponed.add(text, &format!("keeping the {name} for the next check-in: {error}"));
                    return Ok(());
                }
                _ => return Err(error),
            },
        }
        self.postponed.retain(|other| other != text);
        files::append_line(&self.client.path(SENT_FILE), text)
    }

    /// Whether the assignment goes on after this P-1, with a test that is queued or already done.
    fn test_follows(&self, pm1: &ResultRecord) -> Result<bool> {
        let aid = aid_of(pm1);
        let is_its_line = |entry: &Entry| entry.task.exponent == pm1.exponent && entry.aid() == aid.as_ref();
        if self.client.all_entries()?.iter().any(|(_, entry)| is_its_line(entry)) {
            return Ok(true);
        }
        let exponent = pm1.exponent.to_string();
        let others = written(&self.client, |line| aid.is_some() && line.contains(&exponent))?;
        let is_its_test =
            |other: &ResultRecord| aid_of(other) == aid && !matches!(other.findings, Findings::Pm1 { .. });
        Ok(others.iter().filter_map(ResultLine::record).any(is_its_test))
    }
}

/// Whether the result finds a known prime again, and nobody has asked for that.
pub fn is_no_news(client: &Client, result: &ResultRecord) -> bool {
    // A prime that a test has hidden must never raise the alarm at the real server.
    let is_known = if matches!(client.settings.server, Server::Official) {
        known_primes::is_listed
    } else {
        known_primes::is_known
    };
    result.is_mersenne_prime() && is_known(result.exponent) && aid_of(result).is_none()
}

fn aid_of(result: &ResultRecord) -> Option<Aid> {
    result.aid.as_ref()?.parse().ok()
}

/// The fields of the transaction `ar`. None if the result's status does not go with its kind.
fn request(text: &str, result: &ResultRecord, ends_assignment: bool) -> Option<Fields> {
    let (kind, verdict) = match (&result.findings, result.status) {
        (Findings::Prp { res64, residue_type, .. }, Some(Verdict::Composite)) => {
            (150, fields!["rd" = res64, "rt" = residue_type])
        }
        (Findings::Prp { .. }, Some(Verdict::Prime)) => (151, Fields::new()),
        (Findings::Ll { res64, .. }, Some(Verdict::Composite)) => (100, fields!["rd" = res64]),
        (Findings::Ll { .. }, Some(Verdict::Prime)) => (101, Fields::new()),
        (Findings::Cert { sha3_hash, .. }, _) => (200, fields!["s3" = sha3_hash]),
        (Findings::Pm1 { factors: Some(factors), .. }, Some(Verdict::Factor)) => (2, fields!["f" = factors.join(",")]),
        (Findings::Pm1 { .. }, Some(Verdict::NoFactor)) => (5, Fields::new()),
        _ => return None,
    };
    let number = fields!["A" = 1, "b" = 2, "c" = -1];
    let details = match &result.findings {
        Findings::Prp { error_code, proof, .. } => vec![
            number,
            fields!["ec" = error_code, "base" = 3, "gbz" = 1],
            optional("nkf", result.known_factors.as_ref().map(Vec::len)),
            proof.as_ref().map_or(Fields::new(), |proof| fields!["pp" = proof.power, "ph" = proof.md5]),
        ],
        Findings::Ll { shift_count, error_code, .. } => vec![fields!["sc" = shift_count, "ec" = error_code]],
        Findings::Cert { shift_count, error_code, .. } => vec![number, fields!["sc" = shift_count, "ec" = error_code]],
        Findings::Pm1 { b1, b2, .. } => vec![number, fields!["B1" = b1], optional("B2", *b2)],
    };
    let aid = aid_of(result).map_or("0".to_owned(), |aid| aid.to_string());
    let common = fields!["k" = aid, "m" = text, "r" = kind, "n" = result.exponent, "d" = u8::from(ends_assignment)];
    Some([common, verdict, details.concat(), optional("fftlen", result.fft_length)].concat())
}

/// The `wanted` results of all the workers that have ever run in the folder.
pub fn written(client: &Client, wanted: impl FnMut(&str) -> bool) -> Result<Vec<ResultLine>> {
    let named = client.computer.workers.iter().map(|files| files.results.clone());
    files::read_results(
        files::files_of_all_workers(client.computer.folder.dir(), "results")?.into_iter().chain(named),
        wanted,
    )
}

/// This includes what AutoPrimeNet sent while it served the folder.
pub fn sent(client: &Client, wanted: impl FnMut(&str) -> bool) -> Result<Vec<ResultLine>> {
    let autoprimenets = files::files_of_all_workers(client.computer.folder.dir(), "results_sent")?;
    files::read_results(autoprimenets.into_iter().chain([client.path(SENT_FILE)]), wanted)
}
