//! Sends each result until the server has given its last word on it. Results files are only read.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::account::Account;
use super::client::Client;
use super::recurring::each;
use super::transport::{Fields, Refused, code, fields, optional};
use crate::files::{self, Aid, Entry, PROGRAM_NAME, disk, excerpt};

/// The lines that need no more sending, exactly as they are in the results files.
pub const SENT_FILE: &str = "primenet-sent.txt";

/// Some 200,000 results.
const MAX_FILE_BYTES: u64 = 256 << 20;

pub struct ResultLine {
    text: String,
    pub json: Value,
}

pub struct Submitter {
    client: Arc<Client>,
    /// Results that the server refused, and when to offer them again.
    held: HashMap<String, Instant>,
    has_named_others: bool,
}

impl Submitter {
    pub fn new(client: &Arc<Client>) -> Self {
        Self { client: client.clone(), held: HashMap::new(), has_named_others: false }
    }

    pub fn submit(&mut self, account: &mut Account) -> Result<()> {
        let mut seen = HashSet::new();
        let mut is_new = |line: &str| seen.insert(Sha256::digest(line));
        sent(&self.client, |line| {
            is_new(line);
            false
        })?;
        let (ours, others): (Vec<_>, Vec<_>) =
            written(&self.client, is_new)?.into_iter().partition(ResultLine::is_ours);
        if !others.is_empty() && !std::mem::replace(&mut self.has_named_others, true) {
            log::warn!("PrimeNet: {} results of other programs are not sent; submit them yourself", others.len());
        }
        self.held.retain(|_, until| Instant::now() < *until);

        // A test's result ends the assignment, so it must not overtake the P-1 before it.
        let mut delayed = HashSet::new();
        each(ours, |result| {
            if self.held.contains_key(&result.text) || delayed.contains(&result.aid()) {
                return Ok(());
            }
            self.submit_one(account, &result).inspect_err(|_| delayed.extend(result.aid().map(Some)))
        })
    }

    fn submit_one(&mut self, account: &mut Account, result: &ResultLine) -> Result<()> {
        let name = excerpt(&format!(
            "{} result of M{}",
            result.text_of("worktype").unwrap_or_default(),
            result.json["exponent"]
        ));
        let ends_assignment = result.json["status"] != "NF" || !self.test_follows(result)?;
        let request = match result.request(ends_assignment) {
            Ok(request) => request,
            Err(error) => return self.hold(result, &name, &error),
        };
        match account.call("ar", &request) {
            Ok(reply) => log::info!("PrimeNet: sent the {name}. {}", reply.message().unwrap_or_default()),
            Err(error) => match Refused::code_of(&error) {
                Some(
                    code::NO_ASSIGNMENT
                    | code::UNKNOWN_AID
                    | code::BAD_RESULT_TYPE
                    | code::NO_LONGER_NEEDED
                    | code::IMPOSSIBLE_RESIDUE,
                ) => log::warn!("PrimeNet: the {name} is not sent again: {error}"),
                _ if Refused::is_lasting(&error) => return self.hold(result, &name, &error),
                _ => return Err(error),
            },
        }
        files::append_line(&self.client.path(SENT_FILE), &result.text)
    }

    fn hold(&mut self, result: &ResultLine, name: &str, why: &anyhow::Error) -> Result<()> {
        log::warn!("PrimeNet: keeping the {name} for the next check-in: {why}");
        self.held.insert(result.text.clone(), Instant::now() + self.client.settings.check_in);
        Ok(())
    }

    /// Whether the assignment goes on after this P-1, with a test that is queued or already done.
    fn test_follows(&self, pm1: &ResultLine) -> Result<bool> {
        let is_its_line =
            |entry: &Entry| pm1.json["exponent"] == entry.task.exponent && entry.aid() == pm1.aid().as_ref();
        let is_queued = self.client.all_entries()?.iter().any(|(_, entry)| is_its_line(entry));
        let is_its_test = |other: &ResultLine| other.aid() == pm1.aid() && other.json["worktype"] != "P-1";
        let exponent = pm1.json["exponent"].to_string();
        Ok(is_queued
            || pm1.aid().is_some() && written(&self.client, |line| line.contains(&exponent))?.iter().any(is_its_test))
    }
}

impl ResultLine {
    pub fn aid(&self) -> Option<Aid> {
        self.json["aid"].as_str()?.parse().ok()
    }

    fn is_ours(&self) -> bool {
        let program = &self.json["program"];
        program["name"] == PROGRAM_NAME && program["version"].as_str().is_some_and(|version| version.ends_with("-rs"))
    }

    fn text_of(&self, key: &str) -> Option<String> {
        plain(&self.json[key])
    }

    /// The fields of the transaction `ar`.
    fn request(&self, ends_assignment: bool) -> Result<Fields> {
        let need = |key| self.text_of(key).with_context(|| format!("its line lacks {key}"));
        let list = |key| self.json[key].as_array().map(|items| items.iter().filter_map(plain).collect::<Vec<_>>());
        let number = fields!["A" = 1, "b" = 2, "c" = -1];
        let (worktype, status) = (need("worktype")?, self.text_of("status").unwrap_or_default());
        let (kind, findings) = match (worktype.as_str(), status.as_str()) {
            ("PRP-3", "C") => (150, fields!["rd" = need("res64")?, "rt" = need("residue-type")?]),
            ("PRP-3", "P") => (151, Fields::new()),
            ("LL", "C") => (100, fields!["rd" = need("res64")?]),
            ("LL", "P") => (101, Fields::new()),
            ("Cert", _) => (200, fields!["s3" = need("sha3-hash")?]),
            ("P-1", "F") => (2, fields!["f" = list("factors").context("its line lacks factors")?.join(",")]),
            ("P-1", "NF") => (5, Fields::new()),
            _ => bail!("its kind is unknown"),
        };
        let details = match worktype.as_str() {
            "PRP-3" => vec![
                number,
                fields!["ec" = need("error-code")?, "base" = 3, "gbz" = 1],
                optional("nkf", list("known-factors").map(|factors| factors.len())),
                optional("pp", plain(&self.json["proof"]["power"])),
                optional("ph", plain(&self.json["proof"]["md5"])),
            ],
            "LL" => vec![fields!["sc" = need("shift-count")?, "ec" = need("error-code")?]],
            "Cert" => vec![number, fields!["sc" = need("shift-count")?, "ec" = need("error-code")?]],
            _ => vec![number, fields!["B1" = need("b1")?], optional("B2", self.text_of("b2"))],
        };
        let aid = self.aid().map_or("0".to_owned(), |aid| aid.to_string());
        let common =
            fields!["k" = aid, "m" = self.text, "r" = kind, "n" = need("exponent")?, "d" = u8::from(ends_assignment)];
        Ok([common, findings, details.concat(), optional("fftlen", self.text_of("fft-length"))].concat())
    }
}

fn plain(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

/// The `wanted` results of all the workers that have ever run in the folder.
pub fn written(client: &Client, wanted: impl FnMut(&str) -> bool) -> Result<Vec<ResultLine>> {
    let named = client.computer.workers.iter().map(|files| files.results.clone());
    read(files::files_of_all_workers(client.computer.folder.dir(), "results")?.into_iter().chain(named), wanted)
}

/// Includes what AutoPrimeNet sent while it served the folder.
pub fn sent(client: &Client, wanted: impl FnMut(&str) -> bool) -> Result<Vec<ResultLine>> {
    let autoprimenets = files::files_of_all_workers(client.computer.folder.dir(), "results_sent")?;
    read(autoprimenets.into_iter().chain([client.path(SENT_FILE)]), wanted)
}

/// The files only ever grow, and a parsed line takes ten times the room of its text, so few are parsed. A line that is
/// still being written is not JSON yet, and is passed over like any note.
fn read(paths: impl Iterator<Item = PathBuf>, mut wanted: impl FnMut(&str) -> bool) -> Result<Vec<ResultLine>> {
    let parse = |text: &str| {
        Some(ResultLine { json: serde_json::from_str(text).ok().filter(Value::is_object)?, text: text.into() })
    };
    let (mut seen, mut results) = (HashSet::new(), Vec::new());
    for path in paths.filter(|path| path.canonicalize().is_ok_and(|file| seen.insert(file))) {
        let bytes = disk::read(&path, MAX_FILE_BYTES)?.unwrap_or_default();
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        results.extend(text.lines().map(str::trim).filter(|line| wanted(line)).filter_map(parse));
    }
    Ok(results)
}
