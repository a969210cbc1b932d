//! The assignment ID (AID) of a work line. Whoever knows it can report on the assignment, so messages never quote it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};

const AID_DIGITS: usize = 32;

/// PrimeNet's key to an assignment: 32 hex digits, in upper case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aid(String);

impl FromStr for Aid {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_aid = text.len() == AID_DIGITS && text.bytes().all(|b| b.is_ascii_hexdigit());
        ensure!(is_aid, "an assignment ID has {AID_DIGITS} hex digits");
        Ok(Self(text.to_ascii_uppercase()))
    }
}

impl fmt::Display for Aid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whether PrimeNet knows of a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Registration {
    /// The line has no AID, and may be registered.
    Open,
    /// The line has `N/A` or `0` in place of an AID, so PrimeNet is not to be asked.
    Declined,
    Assigned(Aid),
}

/// Splits the AID off the fields after it. An AID may be all digits, so only its length tells it from a number.
pub fn split_aid(fields: &str) -> (Registration, &str) {
    let Some((first, rest)) = fields.split_once(',') else { return (Registration::Open, fields) };
    match first.trim() {
        "" => (Registration::Open, rest),
        first if first == "0" || first.eq_ignore_ascii_case("N/A") => (Registration::Declined, rest),
        first => first.parse().map_or((Registration::Open, fields), |aid| (Registration::Assigned(aid), rest)),
    }
}

/// Makes text from outside fit for a message: short, on one line, and without an AID or a large part of one.
pub fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 120;
    const SHORTEST_HIDDEN_PART: usize = 12;
    // A run of decimal digits is more likely a factor, unless it has about the length of an AID.
    let may_be_aid = |run: &[char]| {
        let is_hex = run[0].is_ascii_hexdigit() && run.len() >= SHORTEST_HIDDEN_PART;
        is_hex && (run.iter().any(char::is_ascii_alphabetic) || run.len().abs_diff(AID_DIGITS) <= 1)
    };
    let chars: Vec<char> = text.chars().collect();
    let runs = chars.chunk_by(|a, b| a.is_ascii_hexdigit() == b.is_ascii_hexdigit());
    let masked = runs.flat_map(|run| if may_be_aid(run) { &['…'] } else { run });
    let mut printable = masked.map(|&c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c });
    let start: String = printable.by_ref().take(MAX_CHARS).collect();
    if printable.next().is_some() { start + "…" } else { start }
}
