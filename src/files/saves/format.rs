//! The save files that we write: a header, a CRC-32, a residue, and a trailer.
//!
//! For PRP and LL the first three are PRPLL's version 13, so that PRPLL and AutoPrimeNet can read them. They ignore
//! the trailer: a line `PRPLL-RS <version> <name>=<value>…`, perhaps a second residue, and the SHA-256 of all before it.

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::header::{Header, hex};
use crate::checkpoint::{Checkpoint, LlErrors, LlState, LlTerm, Pm1State, PrpState, Stage1Result, Stage2State};
use crate::math::Residue;

const TRAILER: &str = "PRPLL-RS";
const VERSION: &str = "1";
/// The version of P-1's saves. It adds a stage 1 that extends an earlier result, and a stage 2 that began above B1.
const PM1_VERSION: &str = "2";
const MAX_BLOCK: u32 = 100_000;

/// The file is sound, but this version cannot read it.
#[derive(Debug, thiserror::Error)]
#[error("it was written by a later version of prpll; use that version, or move the file away")]
pub struct LaterVersion;

/// What a save records about the run, besides its state. Other programs' files have none of this.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunFacts {
    /// The power that a PRP test keeps its residues for.
    pub proof_power: Option<u32>,
    /// Whether any of the work so far ran under `PRPLL_FAULTS`.
    pub injected_faults: bool,
}

impl RunFacts {
    pub fn read(exponent: u32, bytes: &[u8]) -> Self {
        let field = |name| -> Option<u32> {
            let trailer = Header::split(bytes).ok()?.1.get(4 + residue_length(exponent)..)?;
            Header::split(trailer).ok()?.0.get(name).ok()
        };
        Self { proof_power: field("proof"), injected_faults: field("injected").is_some() }
    }

    fn fields(self) -> String {
        let proof = self.proof_power.map(|power| format!(" proof={power}")).unwrap_or_default();
        proof + if self.injected_faults { " injected=1" } else { "" }
    }
}

/// The bytes of a residue on the disk, where it is a whole number of 32-bit words.
pub fn residue_length(exponent: u32) -> usize {
    4 * exponent.div_ceil(32) as usize
}

pub fn with_crc(residue: &Residue) -> Vec<u8> {
    let bytes = residue.to_le_bytes(residue_length(residue.exponent()));
    [&crc32fast::hash(&bytes).to_le_bytes(), &bytes[..]].concat()
}

/// Takes a residue from the front of `bytes`.
pub fn take_residue(exponent: u32, bytes: &mut &[u8], crc: Option<u32>) -> Result<Residue> {
    let words = bytes.split_off(..residue_length(exponent)).context("it is cut short")?;
    ensure!(crc.is_none_or(|crc| crc == crc32fast::hash(words)), "its CRC is wrong");
    Residue::from_le_bytes(exponent, words)
}

pub fn take_residue_after_crc(exponent: u32, bytes: &mut &[u8]) -> Result<Residue> {
    let (crc, rest) = bytes.split_first_chunk().context("it is cut short")?;
    *bytes = rest;
    take_residue(exponent, bytes, Some(u32::from_le_bytes(*crc)))
}

pub fn encode(state: &Checkpoint, seconds: f64, facts: RunFacts) -> Vec<u8> {
    let chain_fields = |chain: &PrpState| {
        let PrpState { iteration, block, res64, errors, .. } = chain;
        format!("k={iteration} block={block} res64={res64:016x} err={errors}")
    };
    let (mut trailer_fields, mut second) = (String::new(), None);
    let version = if matches!(state, Checkpoint::Pm1(_)) { PM1_VERSION } else { VERSION };
    let (kind, fields, first) = match state {
        Checkpoint::Prp(chain) => ("OWL PRP 13", chain_fields(chain), &chain.product),
        Checkpoint::Cert(chain) => ("PRPLL-RS CERT", chain_fields(chain), &chain.product),
        Checkpoint::Ll(LlState { latest, verified, fully_checked, shift, errors }) => {
            trailer_fields = format!(" shift={shift} jacobi={} roundoff={}", errors.jacobi, errors.roundoff);
            trailer_fields += &format!(" full={} fullErrors={}", u8::from(*fully_checked), errors.full_check);
            trailer_fields += &format!(" repeatable={}", errors.repeatable);
            if let Some(verified) = verified {
                trailer_fields += &format!(" verified={}", verified.iteration);
                second = Some(&verified.value);
            }
            ("OWL LL 13", format!("k={}", latest.iteration), &latest.value)
        }
        Checkpoint::Pm1(Pm1State::Stage1 { b1, from, chain }) => {
            if let Some(from) = from {
                trailer_fields = format!(" from={} err={}", from.b1, from.errors);
                second = Some(&from.base);
            }
            ("PRPLL-RS STAGE1", format!("B1={b1} {}", chain_fields(chain)), &chain.product)
        }
        Checkpoint::Pm1(Pm1State::Stage2(Stage2State { b1, base, covered_after, covered_to, product, errors })) => {
            if *covered_after != u64::from(*b1) {
                trailer_fields = format!(" after={covered_after}");
            }
            second = Some(product);
            ("PRPLL-RS STAGE2", format!("B1={b1} covered={covered_to} err={errors}"), base)
        }
    };
    let exponent = first.exponent();
    let mut bytes = format!("{kind} N=1*2^{exponent}-1 {fields} time={seconds:.6}\n").into_bytes();
    bytes.extend(with_crc(first));
    bytes.extend(format!("{TRAILER} {version}{trailer_fields}{}\n", facts.fields()).bytes());
    bytes.extend(second.map_or(Vec::new(), |second| second.to_le_bytes(residue_length(exponent))));
    bytes.extend(Sha256::digest(&bytes));
    bytes
}

/// Returns the state, and the seconds spent on it.
pub fn decode(exponent: u32, bytes: &[u8]) -> Result<(Checkpoint, f64)> {
    let (header, mut rest) = Header::split(bytes)?;
    ensure!(header.text("N")? == format!("1*2^{exponent}-1"), "it is for another number");
    let first = take_residue_after_crc(exponent, &mut rest)?;
    let trailer = (!rest.is_empty()).then(|| read_trailer(&header, bytes, rest)).transpose()?;
    let state = match (&header.words[..], trailer) {
        (["OWL", "PRP", "13", ..], _) => Checkpoint::Prp(read_chain(&header, first)?),
        (["OWL", "LL", "13", ..], trailer) => {
            let state = unchecked_ll(header.get("k")?, first, 0)?;
            Checkpoint::Ll(match trailer {
                Some(trailer) => with_ll_trailer(state, trailer)?,
                None => state,
            })
        }
        ([TRAILER, "CERT", ..], Some(_)) => Checkpoint::Cert(read_chain(&header, first)?),
        ([TRAILER, "STAGE1", ..], Some(trailer)) => Checkpoint::Pm1(Pm1State::Stage1 {
            b1: header.get("B1")?,
            from: read_earlier_result(exponent, trailer)?,
            chain: read_chain(&header, first)?,
        }),
        ([TRAILER, "STAGE2", ..], Some((trailer, mut second))) => Checkpoint::Pm1(Pm1State::Stage2(Stage2State {
            b1: header.get("B1")?,
            base: first,
            covered_after: if trailer.text("after").is_ok() { trailer.get("after")? } else { header.get("B1")? },
            covered_to: header.get("covered")?,
            product: take_residue(exponent, &mut second, None)?,
            errors: header.get("err")?,
        })),
        _ => bail!("its header is of no known kind, or its trailer is missing"),
    };
    let seconds: f64 = header.get("time")?;
    ensure!((0.0..1e12).contains(&seconds), "the time in its header is damaged");
    Ok((state, seconds))
}

/// The trailer's line and its residue.
type Trailer<'a> = (Header<'a>, &'a [u8]);

fn read_trailer<'a>(first_line: &Header, file: &[u8], trailer: &'a [u8]) -> Result<Trailer<'a>> {
    let (trailer, digest) = trailer.split_last_chunk::<32>().context("its trailer is cut short")?;
    ensure!(Sha256::digest(&file[..file.len() - digest.len()])[..] == digest[..], "its SHA-256 is wrong");
    let (header, second) = Header::split(trailer)?;
    let has_version = |version| header.words.starts_with(&[TRAILER, version]);
    let is_pm1 = matches!(first_line.words[..], [TRAILER, "STAGE1" | "STAGE2", ..]);
    ensure!(has_version(VERSION) || (is_pm1 && has_version(PM1_VERSION)), LaterVersion);
    Ok((header, second))
}

fn read_earlier_result(exponent: u32, (trailer, mut second): Trailer) -> Result<Option<Stage1Result>> {
    if second.is_empty() {
        return Ok(None);
    }
    let base = take_residue(exponent, &mut second, None)?;
    Ok(Some(Stage1Result { b1: trailer.get("from")?, base, errors: trailer.get("err")? }))
}

fn read_chain(header: &Header, product: Residue) -> Result<PrpState> {
    let (iteration, block, errors) = (header.get("k")?, header.get("block")?, header.get("err")?);
    sound_chain(PrpState { iteration, block, product, res64: hex(header.text("res64")?)?, errors })
}

/// Checks the numbers from a header. In other programs' files no checksum covers them.
pub fn sound_chain(chain: PrpState) -> Result<PrpState> {
    let fits = (1..=MAX_BLOCK).contains(&chain.block) && chain.iteration.is_multiple_of(chain.block);
    ensure!(fits, "its iteration and block size do not fit together");
    Ok(chain)
}

pub fn unchecked_ll(iteration: u32, value: Residue, shift: u32) -> Result<LlState> {
    ensure!(iteration < value.exponent() - 1, "its iteration is past the end of the test");
    Ok(LlState {
        latest: LlTerm { iteration, value },
        verified: None,
        fully_checked: false,
        shift,
        errors: LlErrors::default(),
    })
}

fn with_ll_trailer(mut state: LlState, (trailer, mut second): Trailer) -> Result<LlState> {
    state.shift = trailer.get("shift")?;
    // Saves of release 0.1.0 lack these two fields.
    state.fully_checked = trailer.get("full").unwrap_or(0) == 1;
    let full_check = trailer.get("fullErrors").unwrap_or(0);
    let repeatable = trailer.get("repeatable").unwrap_or(0);
    state.errors =
        LlErrors { jacobi: trailer.get("jacobi")?, full_check, roundoff: trailer.get("roundoff")?, repeatable };
    if !second.is_empty() {
        let value = take_residue(state.latest.value.exponent(), &mut second, None)?;
        state.verified = Some(LlTerm { iteration: trailer.get("verified")?, value });
    }
    Ok(state)
}
