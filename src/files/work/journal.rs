//! The journal's file, which holds one change to a work file until it has been carried out.
//!
//! Version 2 is a line `2 <SHA-256 of the JSON> <JSON>`. The line is there twice, so that damage to one copy loses no
//! result. Version 1 was the JSON alone, and is still read.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::files::disk;

const VERSION: &str = "2";
const MAX_BYTES: u64 = 32 << 20;

/// A change to a work file. Its paths are relative to that file's folder where they can be, so that the folder may move.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "change")]
pub enum Change {
    /// Writes a result, removes or rewrites its line, and deletes the task's files.
    #[serde(rename = "finish 1")]
    Finish(Finish),
    /// Appends the lines of a file that nobody else touches, and deletes it and its ticket.
    #[serde(rename = "merge 1")]
    Merge { from: PathBuf, ticket: Option<PathBuf> },
    /// Appends the lines in the bytes `start..end` of a taken `.add` file, and gives that file its next name.
    #[serde(rename = "add 1")]
    Add { from: PathBuf, start: u64, end: u64, next_name: PathBuf },
    /// Moves a line to a file of its own.
    #[serde(rename = "hand over 1")]
    HandOver { line: String, to: PathBuf },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finish {
    pub line: Option<String>,
    pub result: Value,
    pub results: PathBuf,
    /// The result's offset in its file. Once this is set, the result has its AID and does not change.
    pub offset: Option<u64>,
    pub leftovers: Vec<PathBuf>,
    /// Small files to write along with the result, each with its text.
    #[serde(default)]
    pub notes: Vec<(PathBuf, String)>,
}

pub fn write(path: &Path, change: &Change) -> Result<()> {
    let json = serde_json::to_string(change)?;
    disk::write_atomically(path, format!("{VERSION} {} {json}\n", checksum(&json)).repeat(2).as_bytes())
}

pub fn read(path: &Path) -> Result<Option<Change>> {
    let Some(bytes) = disk::read(path, MAX_BYTES)? else { return Ok(None) };
    let checked = |line: &[u8]| {
        let (expected, json) = str::from_utf8(line).ok()?.strip_prefix(VERSION)?.trim_start().split_once(' ')?;
        serde_json::from_str(json).ok().filter(|_| checksum(json) == expected)
    };
    // Cutting at the middle also parts the copies when the newline between them is what was damaged.
    let (first, second) = bytes.split_at(bytes.len() / 2);
    let copies = [first, second].into_iter().chain(bytes.split(|&byte| byte == b'\n'));
    let change = copies.map(<[u8]>::trim_ascii).find_map(checked).or_else(|| serde_json::from_slice(&bytes).ok());
    change.map(Some).with_context(|| {
        let remedy = "use that version, or delete the file to have the task finished again";
        format!("{} is damaged or from a later version; {remedy}", path.display())
    })
}

fn checksum(json: &str) -> String {
    hex::encode(Sha256::digest(json))
}

#[test]
fn a_damaged_journal_gives_the_right_change_or_an_error() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("journal");
    write(&path, &Change::HandOver { line: "PRP=127".into(), to: "there".into() }).unwrap();
    let whole = std::fs::read(&path).unwrap();
    let line_in = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        let Ok(Some(Change::HandOver { line, to })) = read(&path) else { return None };
        Some(format!("{line} {}", to.display()))
    };
    let half = whole.len() / 2;
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 1;
        assert_eq!(line_in(&damaged).unwrap(), "PRP=127 there", "one copy damaged at {at}");
        damaged[(at + half) % whole.len()] ^= 1;
        assert_eq!(line_in(&damaged), None, "both copies damaged at {at}");
        assert_eq!(line_in(&whole[..at]).is_some(), at + 1 >= half, "cut at {at}");
    }
}
