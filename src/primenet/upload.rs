//! Uploads proofs. The server says which bytes it lacks, so an upload resumes with no state of ours.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use md5::{Digest, Md5};
use serde_json::Value;

use super::account::Record;
use super::client::Client;
use super::delivery::uploads_file;
use super::items::{Postponed, each};
use super::results;
use super::transport::{MAX_REPLY_BYTES, Refused, fields, for_log};
use crate::files::{self, ProofHeader, ResultLine, disk};

/// The size of a chunk, well within the 8 MB that the server takes in a request.
const MAX_CHUNK_BYTES: u64 = 4 << 20;
const CHUNK_SECONDS: u64 = 30;
const ALREADY_UPLOADED: u64 = 409;

pub struct Uploader {
    client: Arc<Client>,
    postponed: Postponed,
    /// The proofs that have no result, and that the log has already named.
    named: HashSet<String>,
}

impl Uploader {
    pub fn new(client: &Arc<Client>) -> Self {
        Self { client: client.clone(), postponed: Postponed::new(client), named: HashSet::new() }
    }

    /// Uploads the proofs whose results have been sent, which is what lets the server accept them.
    pub fn upload_all(&mut self) -> Result<()> {
        let mut proofs = disk::list(&files::proof_folder(self.client.computer.folder.dir()))?;
        self.postponed.retain(|postponed| proofs.iter().any(|(name, _)| name == postponed));
        proofs.retain(|(name, _)| name.ends_with(".proof") && !self.postponed.has(name));
        each(proofs, |(name, path)| {
            match self.upload_one(&name, &path).with_context(|| path.display().to_string())? {
                Some(obstacle) => self.postponed.add(&name, &format!("{} is not uploaded: {obstacle}", path.display())),
                None => self.postponed.retain(|other| other != name),
            }
            Ok(())
        })
    }

    /// Uploads one proof. Returns the obstacle if it lies with this proof, and an error if it may hold for all of them.
    fn upload_one(&mut self, name: &str, path: &Path) -> Result<Option<String>> {
        let mut proof = match ProofFile::open(path) {
            Ok(proof) => proof,
            Err(error) => return Ok(Some(format!("{error:#}"))),
        };
        let client = &*self.client;
        let sent = results::sent(client, |line| line.to_lowercase().contains(&proof.md5))?;
        if sent.is_empty() {
            return self.check_against_results(name, &proof);
        }
        // The server has not been told of such a result, so it would refuse the proof.
        if sent.iter().all(|line| line.record().is_some_and(|result| results::is_no_news(client, result))) {
            return Ok(None);
        }
        let user =
            Record::read(client)?.and_then(|record| record.user).context("this computer is not registered yet")?;
        match upload(client, &user, &mut proof) {
            Err(error) if Refused::is_lasting(&error) => {
                return Ok(Some(format!("{error}; delete it to give up on it")));
            }
            uploaded => uploaded?,
        }
        log::info!("PrimeNet: uploaded the proof of M{}, {}", proof.exponent, path.display());
        files::append_line(&uploads_file(client.computer.folder.dir()), &proof.md5)?;
        drop(proof);
        if client.settings.keep_proofs {
            disk::rename(path, &client.path("uploaded").join(name))?;
        } else {
            disk::remove(path)?;
        }
        Ok(None)
    }

    /// Looks for damage to a proof whose result has not been sent. The result holds the MD5 that the proof had when verified.
    fn check_against_results(&mut self, name: &str, proof: &ProofFile) -> Result<Option<String>> {
        // A proof is on the disk a moment before its result, and its exponent is claimed until then.
        if self.client.computer.folder.is_claimed(proof.exponent) {
            return Ok(None);
        }
        let exponent = proof.exponent.to_string();
        let is_wanted = |line: &str| line.contains(&exponent);
        let mut lines = results::written(&self.client, is_wanted)?;
        lines.extend(results::sent(&self.client, is_wanted)?);
        if lines.iter().any(|line| line.text.to_lowercase().contains(&proof.md5)) {
            return Ok(None);
        }
        let mut records = lines.iter().filter_map(ResultLine::record);
        if records.any(|record| record.exponent == proof.exponent && record.proof().is_some()) {
            return Ok(Some("it is damaged, for its MD5 is not the one in its result; restore it or delete it".into()));
        }
        if self.named.insert(name.to_owned()) {
            log::warn!("PrimeNet: the proof {name} is not uploaded, because no result in this folder names it");
        }
        Ok(None)
    }
}

struct ProofFile {
    file: File,
    exponent: u32,
    size: u64,
    md5: String,
}

impl ProofFile {
    fn open(path: &Path) -> Result<Self> {
        let (exponent, file) = (ProofHeader::read(path)?.task.exponent, File::open(path)?);
        let mut proof = Self { size: file.metadata()?.len(), file, exponent, md5: String::new() };
        let (mut md5, mut done) = (Md5::new(), 0);
        while done < proof.size {
            let chunk = proof.first_chunk(done..proof.size, MAX_CHUNK_BYTES)?;
            done += chunk.len() as u64;
            md5.update(chunk);
        }
        proof.md5 = hex::encode(md5.finalize());
        Ok(proof)
    }

    /// Reads the first chunk of a range. The chunks are equal, because the server refuses a tiny last one.
    fn first_chunk(&mut self, range: Range<u64>, most: u64) -> Result<Vec<u8>> {
        let length = range.end - range.start;
        let mut chunk = vec![0; length.div_ceil(length.div_ceil(most)) as usize];
        self.file.seek(SeekFrom::Start(range.start))?;
        self.file.read_exact(&mut chunk)?;
        Ok(chunk)
    }
}

fn upload(client: &Client, user: &str, proof: &mut ProofFile) -> Result<()> {
    let (server, transport) = (&client.settings.server, &client.transport);
    let query = fields!["UserID" = user, "Exponent" = proof.exponent, "FileSize" = proof.size, "FileMD5" = proof.md5];
    let Some(mut reply) = unfinished(&transport.get(server.page("proof_upload/")?, &query, MAX_REPLY_BYTES)?)? else {
        return Ok(());
    };
    let target = server.upload_target(reply["URLToUse"].as_str().context("the server gives no address")?)?;
    let mut least_start = 0;
    loop {
        let range = first_need(&reply).context("the server does not say what it lacks")?;
        ensure!(!range.is_empty() && range.end <= proof.size, "the server asks for bytes that the file does not have");
        ensure!(range.start >= least_start, "the upload does not advance");
        least_start = range.start + 1;

        // A slow upload goes in small chunks, so that a stop or a broken connection loses little of it.
        let rate = client.wishes().upload_rate;
        let most = rate.map_or(MAX_CHUNK_BYTES, |rate| rate.saturating_mul(CHUNK_SECONDS).min(MAX_CHUNK_BYTES));
        let chunk = proof.first_chunk(range.clone(), most)?;
        let md5 = hex::encode(Md5::digest(&chunk));
        let query =
            fields!["FileMD5" = proof.md5, "DataOffset" = range.start, "DataSize" = chunk.len(), "DataMD5" = md5];
        // Its own hash is a boundary that cannot occur in the chunk.
        let head = format!("--{md5}\r\nContent-Disposition: form-data; name=\"Data\"\r\n\r\n");
        let form = [head.as_bytes(), &chunk, format!("\r\n--{md5}--\r\n").as_bytes()].concat();
        let body =
            transport.post(target.clone(), &query, &format!("multipart/form-data; boundary={md5}"), &form, rate)?;
        let Some(next) = unfinished(&body)? else { return Ok(()) };
        reply = next;
    }
}

/// Parses a reply to an upload. Returns None if it says that the server has the whole file.
fn unfinished(body: &[u8]) -> Result<Option<Value>> {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let status = &reply["error_status"];
    if *status == ALREADY_UPLOADED || status.is_null() && reply.get("FileUploaded").is_some_and(|said| *said != false) {
        return Ok(None);
    }
    if let Some(code @ 400..500) = status.as_u64() {
        bail!(Refused::new(code as u32, for_log(&String::from_utf8_lossy(body))));
    }
    if !reply.is_object() || !status.is_null() {
        bail!("the server answers \"{}\"", for_log(&String::from_utf8_lossy(body)));
    }
    Ok(Some(reply))
}

/// The first range that the server lacks. It maps the first byte of each gap to its last.
fn first_need(reply: &Value) -> Option<Range<u64>> {
    let gaps: BTreeMap<u64, u64> = serde_json::from_value(reply["need"].clone()).ok()?;
    gaps.first_key_value().map(|(&first, &last)| first..last.saturating_add(1))
}

#[test]
fn only_the_servers_own_word_ends_an_upload() {
    for body in [r#"{"FileUploaded":true}"#, r#"{"error_status":409}"#] {
        assert!(unfinished(body.as_bytes()).unwrap().is_none());
    }
    for body in ["<html>FileUploaded</html>", r#"{"error_status":401,"FileUploaded":1}"#, "", "[]"] {
        assert!(unfinished(body.as_bytes()).is_err(), "{body}");
    }
    let reply = unfinished(br#"{"need":{"100":199,"20":29}}"#).unwrap().unwrap();
    assert_eq!(first_need(&reply), Some(20..30));
}
