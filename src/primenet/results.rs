//! Sends each result until the server has accepted it or has given its last word on it. Results files are only read.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::account::Account;
use super::client::Client;
use super::items::{Postponed, each};
use super::server::Server;
use super::transport::{Fields, Refused, code, fields, optional};
use super::unaccepted::{Fate, Unaccepted};
use crate::files::{self, Aid, Assignments, Content, Findings, ResultLine, ResultRecord, Standing, Verdict};
use crate::known_primes;

/// The lines that need no more sending, exactly as they are in the results files.
pub const SENT_FILE: &str = "primenet-sent.txt";

/// The answers that may be about the assignment, and not about the result itself.
const REFUSALS_OF_THE_ASSIGNMENT: [u32; 5] =
    [code::NO_ASSIGNMENT, code::UNKNOWN_AID, code::BAD_ASSIGNMENT_TYPE, code::BAD_RESULT_TYPE, code::NO_LONGER_NEEDED];
/// The answers that asking again does not change.
const FINAL_REFUSALS: [u32; 5] =
    [code::NO_ASSIGNMENT, code::UNKNOWN_AID, code::BAD_RESULT_TYPE, code::NO_LONGER_NEEDED, code::IMPOSSIBLE_RESIDUE];

pub struct Submitter {
    client: Arc<Client>,
    unreadable: Postponed,
    /// The time of the next try for each line that has been postponed.
    next_try: HashMap<String, Instant>,
    has_named_others: bool,
}

/// A result that is still to be sent.
struct Unsent {
    result: ResultRecord,
    record: Unaccepted,
}

impl Submitter {
    pub fn new(client: &Arc<Client>) -> Self {
        let unreadable = Postponed::new(client);
        Self { client: client.clone(), unreadable, next_try: HashMap::new(), has_named_others: false }
    }

    pub fn submit(&mut self, account: &mut Account) -> Result<()> {
        // The results of one assignment go in the order in which they were made.
        let mut assignments: Vec<Vec<Unsent>> = Vec::new();
        for unsent in self.unsent()? {
            let aid = &unsent.result.aid;
            match assignments.iter_mut().find(|results| aid.is_some() && results[0].result.aid == *aid) {
                Some(results) => results.push(unsent),
                None => assignments.push(vec![unsent]),
            }
        }
        let sent = each(assignments, |results| results.into_iter().try_for_each(|it| self.submit_one(account, it)));
        sent.inspect_err(|_| drop(self.note_delay()))
    }

    /// Makes a lasting trouble of each result that could not even be offered, and fails if there is any.
    pub fn note_delay(&mut self) -> Result<()> {
        let mut unsent = self.unsent()?;
        // A stop is no trouble: the next start sends what is left.
        for Unsent { record, .. } in unsent.iter_mut().filter(|_| !self.client.is_stopping()) {
            if record.state == Fate::Offered {
                record.store(Fate::Waiting)?;
            }
        }
        ensure!(unsent.is_empty(), "{} of them wait until this computer can be registered", unsent.len());
        Ok(())
    }

    /// Whether a result of the assignment is still to be sent. Giving it back before then would get that result refused.
    pub fn has_result_for(&mut self, aid: &Aid) -> Result<bool> {
        Ok(self.unsent()?.iter().any(|unsent| unsent.result.aid().as_ref() == Some(aid)))
    }

    /// The results that are still to be sent. Lines that cannot be read are named.
    fn unsent(&mut self) -> Result<Vec<Unsent>> {
        let (client, dir) = (&self.client, self.client.computer.folder.dir());
        let mut seen = HashSet::new();
        sent(client, |line| {
            seen.insert(Sha256::digest(line));
            false
        })?;
        let (arrived, stored): (Vec<_>, Vec<_>) =
            Unaccepted::all(dir).into_iter().partition(|record| seen.contains(&Sha256::digest(&record.line)));
        arrived.iter().try_for_each(Unaccepted::forget)?;
        let mut is_new = |line: &str| seen.insert(Sha256::digest(line));
        let mut lines = written(client, &mut is_new)?;
        let only_stored = stored.iter().filter(|record| is_new(&record.line));
        lines.extend(only_stored.filter_map(|record| ResultLine::parse(&record.line, &Unaccepted::folder(dir))));

        self.unreadable.retain(|text| lines.iter().any(|line| line.text == text));
        let (mut ours, mut others) = (Vec::new(), 0);
        for ResultLine { text, content } in lines {
            match content {
                Content::Ours(result) if is_no_news(client, &result) => {
                    files::append_line(&client.path(SENT_FILE), &text)?;
                    log::info!(
                        "PrimeNet: M{} is a known prime and was not assigned, so it is not sent",
                        result.exponent
                    );
                }
                Content::Ours(result) => {
                    ours.push(Unsent { record: Unaccepted::of(dir, &text, &result), result: *result })
                }
                Content::OfAnotherProgram => others += 1,
                Content::Unreadable(why) => self.unreadable.add(&text, &why),
            }
        }
        if others > 0 && !std::mem::replace(&mut self.has_named_others, true) {
            log::warn!("PrimeNet: {others} results of other programs are not sent; submit them yourself");
        }
        ours.retain(|unsent| unsent.record.is_open());
        Ok(ours)
    }

    fn submit_one(&mut self, account: &mut Account, Unsent { result, mut record }: Unsent) -> Result<()> {
        let is_resent = record.state == Fate::Resend;
        if !is_resent && self.next_try.get(&record.line).is_some_and(|&time| Instant::now() < time) {
            return Ok(());
        }
        if result.injected_faults && !self.client.may_send_injected_faults() {
            return self.hold_back(record, Fate::Postponed("it was made under PRPLL_FAULTS, and is never sent".into()));
        }
        let aid = result.aid().filter(|_| !record.is_unassigned);
        let is_last = aid.as_ref().map_or(Ok(true), |aid| self.is_last_of(aid, &result, &record.line))?;
        let Some(request) = request(&message(&record)?, &result, aid.as_ref(), is_last) else {
            return self.hold_back(record, Fate::Postponed("its line is damaged; correct it".into()));
        };

        let may_have_arrived = std::mem::replace(&mut record.may_have_arrived, true);
        record.store(record.state.clone())?;
        let error = match account.call("ar", &request) {
            Ok(reply) => return self.note_success(&record, &reply.message().unwrap_or_default()),
            Err(error) => error,
        };
        let Some(code) = Refused::code_of(&error) else { return Err(error) };
        record.may_have_arrived = may_have_arrived;
        let is_worth_more = result.has_factor() || result.status == Some(Verdict::Prime) || is_resent;
        if code == code::NO_ASSIGNMENT && may_have_arrived {
            self.note_success(&record, "The server had it already.")
        } else if aid.is_some() && is_worth_more && REFUSALS_OF_THE_ASSIGNMENT.contains(&code) {
            log::warn!("PrimeNet: offering the {} without its assignment, because {error}", record.name);
            (record.is_unassigned, record.may_have_arrived) = (true, false);
            self.submit_one(account, Unsent { result, record })
        } else if FINAL_REFUSALS.contains(&code) {
            self.hold_back(record, Fate::Refused(error.to_string()))
        } else if Refused::is_lasting(&error) {
            self.hold_back(record, Fate::Postponed(error.to_string()))
        } else {
            record.store(record.state.clone()).and(Err(error))
        }
    }

    fn note_success(&self, record: &Unaccepted, reply: &str) -> Result<()> {
        log::info!("PrimeNet: sent the {}. {reply}", record.name);
        files::append_line(&self.client.path(SENT_FILE), &record.line)?;
        record.forget()
    }

    fn hold_back(&mut self, mut record: Unaccepted, state: Fate) -> Result<()> {
        let is_news =
            self.next_try.insert(record.line.clone(), Instant::now() + self.client.settings.check_in).is_none();
        let has_changed = record.state != state;
        record.store(state)?;
        if let Some(trouble) = record.trouble().filter(|_| is_news || has_changed) {
            log::warn!("{trouble}");
        }
        Ok(())
    }

    /// Whether this result is to close its assignment. The server would refuse any that came after it.
    fn is_last_of(&mut self, aid: &Aid, result: &ResultRecord, line: &str) -> Result<bool> {
        // The queues are read first, because a task that ends meanwhile moves from them to the results.
        if !result.ends_assignment() && self.client.is_queued(aid)? {
            return Ok(false);
        }
        // The rest of the assignment may have been moved to another folder.
        let standing = Assignments::read(self.client.computer.folder.dir())?.standing(aid, result.exponent);
        if !result.ends_assignment() && standing == Some(Standing::Gone) {
            return Ok(false);
        }
        Ok(!self.unsent()?.iter().any(|other| other.result.aid().as_ref() == Some(aid) && other.record.line != line))
    }
}

/// The JSON that the server gets. It is the result's own line, unless something has to be left out.
fn message(record: &Unaccepted) -> Result<String> {
    let mut json: serde_json::Map<String, Value> = serde_json::from_str(&record.line)?;
    // Earlier releases took the folder's name for `uid` if the card had none, and such results may still be unsent.
    let folder = std::env::current_dir()?;
    let has_folder_name = json.get("uid").and_then(Value::as_str).is_some_and(|uid| folder.ends_with(uid));
    let fields = json.len();
    json.retain(|name, _| !(name == "aid" && record.is_unassigned || name == "uid" && has_folder_name));
    Ok(if json.len() == fields { record.line.clone() } else { Value::from(json).to_string() })
}

/// Whether the result finds a known prime again, and nobody has asked for that.
pub fn is_no_news(client: &Client, result: &ResultRecord) -> bool {
    // A prime that a test has hidden must never raise the alarm at the real server.
    let is_known = if matches!(client.settings.server, Server::Official) {
        known_primes::is_listed
    } else {
        known_primes::is_known
    };
    result.is_mersenne_prime() && is_known(result.exponent) && result.aid().is_none()
}

/// The fields of the transaction `ar`. None if the result's status does not go with its kind.
fn request(text: &str, result: &ResultRecord, aid: Option<&Aid>, ends_assignment: bool) -> Option<Fields> {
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
    let aid = aid.map_or("0".to_owned(), Aid::to_string);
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

/// The `wanted` results that need no more sending, including those that AutoPrimeNet sent while it served the folder.
pub fn sent(client: &Client, wanted: impl FnMut(&str) -> bool) -> Result<Vec<ResultLine>> {
    let autoprimenets = files::files_of_all_workers(client.computer.folder.dir(), "results_sent")?;
    files::read_results(autoprimenets.into_iter().chain([client.path(SENT_FILE)]), wanted)
}
