//! Result lines: one JSON object each, with the fields that PrimeNet and AutoPrimeNet read.

#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use num_bigint::BigUint;
use serde_json::{Value, json};

use super::disk;
use crate::task::{ErrorCounts, Outcome, Task, Work};

pub const PROGRAM_NAME: &str = "prpll";

/// The ending tells this program from upstream PRPLL, which reports under the same name.
pub const PROGRAM_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-rs");

/// Whose result it is. Empty names are left out.
#[derive(Clone, Debug, Default)]
pub struct Reporter {
    pub user: Option<String>,
    pub computer: Option<String>,
    pub uid: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct FftUsed {
    pub kind: &'static str,
    pub words: u32,
}

/// All of a result but its AID, which is taken from the work line at the moment of writing.
pub fn result_json(task: &Task, outcome: &Outcome, fft: Option<FftUsed>, reporter: &Reporter) -> Value {
    let name = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
    let common = json!({
        "known-factors": decimal(&task.known_factors),
        "fft-type": fft.map(|fft| fft.kind),
        "fft-length": fft.map(|fft| fft.words),
        "program": program(),
        "user": name(&reporter.user),
        "computer": name(&reporter.computer),
        "uid": name(&reporter.uid),
        "timestamp": chrono::Utc::now().format("%Y-%m-%d %H:%M:%S").to_string(),
    });
    let parts = [findings(task, outcome), common];
    let fields = parts.iter().filter_map(Value::as_object).flatten().filter(|(_, value)| !value.is_null());
    fields.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn findings(task: &Task, outcome: &Outcome) -> Value {
    let verdict = |prime: bool| if prime { "P" } else { "C" };
    let (residue_type, squarings) = match task.work {
        Work::Prp(residue_type) => (Some(residue_type as u8), None),
        Work::Cert { squarings } => (None, Some(squarings)),
        Work::Ll | Work::Pm1(_) => (None, None),
    };
    match outcome {
        Outcome::Prp { probable_prime, residue, errors, proof } => json!({
            "status": verdict(*probable_prime),
            "exponent": task.exponent,
            "worktype": "PRP-3",
            "res64": format!("{:016x}", residue.res64()),
            "res2048": big_endian_hex(&residue.to_le_bytes(256)),
            "residue-type": residue_type,
            "errors": {"gerbicz": errors.gerbicz},
            "error-code": error_code(errors),
            "proof": proof.map(|proof| {
                json!({"version": 2, "power": proof.power, "hashsize": 64, "md5": hex::encode(proof.md5)})
            }),
        }),
        Outcome::Ll { prime, res64, shift, errors } => json!({
            "status": verdict(*prime),
            "exponent": task.exponent,
            "worktype": "LL",
            "res64": format!("{res64:016x}"),
            "shift-count": shift,
            "error-code": error_code(errors),
        }),
        Outcome::Cert { hash, errors } => json!({
            "worktype": "Cert",
            "exponent": task.exponent,
            "sha3-hash": big_endian_hex(hash),
            "squarings": squarings,
            "shift-count": 0,
            "error-code": error_code(errors),
        }),
        Outcome::Pm1 { factors, b1, b2, errors } => json!({
            "status": if factors.is_empty() { "NF" } else { "F" },
            "exponent": task.exponent,
            "worktype": "P-1",
            "factors": decimal(factors),
            "b1": b1,
            "b2": b2,
            "error-code": error_code(errors),
        }),
    }
}

pub fn found_factor(result: &Value) -> bool {
    result["status"] == "F"
}

fn program() -> Value {
    let (os, port) = match std::env::consts::OS {
        "windows" => ("Windows", 4),
        "macos" => ("macOS", 10),
        "linux" => ("Linux", 8),
        other => (other, 8),
    };
    let version = sysinfo::System::kernel_version().unwrap_or_default();
    let os = json!({"os": os, "version": version, "architecture": std::env::consts::ARCH});
    json!({"name": PROGRAM_NAME, "version": PROGRAM_VERSION, "port": port, "os": os})
}

/// Prime95's packing of saturating counts.
fn error_code(errors: &ErrorCounts) -> String {
    format!("{:08X}", errors.jacobi.min(15) << 4 | errors.roundoff.min(63) << 8 | errors.gerbicz.min(15) << 20)
}

/// Factors are strings, because readers of JSON round large numbers.
fn decimal(factors: &[BigUint]) -> Option<Vec<String>> {
    (!factors.is_empty()).then(|| factors.iter().map(BigUint::to_string).collect())
}

fn big_endian_hex(little_endian: &[u8]) -> String {
    hex::encode(little_endian.iter().rev().copied().collect::<Vec<_>>())
}

/// Adds a line, which starts on its own even if the last one was never ended.
pub fn append_line(path: &Path, line: &str) -> Result<()> {
    append_once(path, disk::length(path)?, line)
}

/// Makes sure that `line` is in the file, on a line of its own, somewhere after the first `offset` bytes.
/// An earlier attempt may have written all of it, or a part.
pub fn append_once(path: &Path, offset: u64, line: &str) -> Result<()> {
    let line = format!("{line}\n");
    let read_tail = |mut file: File| {
        // A file that has shrunk was replaced meanwhile.
        let length = file.metadata()?.len();
        let offset = if offset <= length { offset } else { 0 };
        let mut tail = if offset == 0 { vec![b'\n'] } else { Vec::new() };
        file.seek(SeekFrom::Start(offset.saturating_sub(1)))?;
        // A device may never end.
        file.take(length).read_to_end(&mut tail).map(|_| tail)
    };
    let tail = disk::if_present(File::open(path).and_then(read_tail));
    let tail = tail.with_context(|| format!("cannot read {}", path.display()))?.unwrap_or(vec![b'\n']);

    // The tail begins with the byte before the offset, so its first piece is the end of an older line.
    let new_lines: Vec<_> = tail.split_inclusive(|&b| b == b'\n').skip(1).collect();
    let missing = match new_lines.last() {
        _ if new_lines.contains(&line.as_bytes()) => Vec::new(),
        Some(torn) if line.as_bytes().starts_with(torn) => line.as_bytes()[torn.len()..].to_vec(),
        _ if tail.ends_with(b"\n") => line.into_bytes(),
        _ => format!("\n{line}").into_bytes(),
    };
    // Even with nothing missing, the earlier attempt may not have been synced.
    disk::append(path, &missing)
}
