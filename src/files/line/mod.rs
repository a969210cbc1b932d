//! The grammar of one worktodo line: the union of what PRPLL, gpuowl, AutoPrimeNet, Prime95 and CUDALucas accept.
//!
//! ```text
//! [B1=n][,B2=n]; keyword = [aid,] [FFT2=size,] fields [,"factor,factor"]
//! ```

#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use num_bigint::BigUint;

use crate::task::{Pm1Request, ResidueType, Task, Work};

pub const MAX_LINE_BYTES: usize = 16 << 10;

/// What Prime95 takes a factor to save on an LL line, which has no field for it.
const FIRST_TEST_SAVES: f64 = 1.3;

/// PrimeNet's key to an assignment: 32 hex digits, in upper case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aid(String);

impl FromStr for Aid {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(text.len() == 32 && text.bytes().all(|b| b.is_ascii_hexdigit()), "an assignment ID has 32 hex digits");
        Ok(Self(text.to_ascii_uppercase()))
    }
}

impl fmt::Display for Aid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Registration {
    Open,
    /// `N/A` or `0`: PrimeNet is not to be asked.
    Declined,
    Assigned(Aid),
}

/// The line is good, but is work for another program.
#[derive(Debug)]
pub struct NotOurs(&'static str);

impl fmt::Display for NotOurs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for NotOurs {}

/// A line that asks for work of a kind that we do.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub task: Task,
    pub registration: Registration,
    pub double_check: bool,
    pub factored_bits: Option<f64>,
    /// The P-1 that is to come before the test.
    pub pm1_first: Option<Pm1Request>,
    /// Where the AID is or would go, with its comma.
    aid_span: Range<usize>,
    /// The field that asks for `pm1_first`.
    pm1_span: Range<usize>,
}

impl Entry {
    /// Reads a line that has no comment and no line ending.
    pub fn parse(line: &str) -> Result<Self> {
        ensure!(line.len() <= MAX_LINE_BYTES, "it is longer than the limit of {MAX_LINE_BYTES} bytes");
        let (prefix, rest) = line.split_once(';').unwrap_or(("", line));
        let (keyword, rest) = rest.split_once('=').unwrap_or(("", rest));
        let keyword = keyword.trim().to_ascii_lowercase();
        let read: fn(&mut Self, &Fields) -> Result<()> = match keyword.as_str() {
            "test" | "doublecheck" => Self::read_ll,
            "prp" | "prpdc" => Self::read_prp,
            "cert" => Self::read_cert,
            "pfactor" => Self::read_pfactor,
            "pminus1" => Self::read_pminus1,
            "" if line.starts_with(|c: char| c.is_ascii_digit()) => Self::read_bare,
            "factor" | "ecm" | "ecm2" | "pplus1" | "advancedtest" => bail!(NotOurs("it is work for another program")),
            "verify" => bail!(NotOurs("a proof is verified with prpll -verify FILE")),
            _ => bail!("it does not start with PRP=, PRPDC=, Test=, DoubleCheck=, Cert=, Pfactor= or Pminus1="),
        };

        let (registration, after_aid) = split_aid(rest);
        let (list, known_factors) = split_factors(after_aid)?;
        let mut values: Vec<_> = list.split(',').map(str::trim).collect();
        let min_fft_words = take_fft_length(&mut values)?;
        let mut entry = Self {
            task: Task { exponent: 0, work: Work::Ll, known_factors, min_fft_words },
            registration,
            double_check: matches!(keyword.as_str(), "doublecheck" | "prpdc"),
            factored_bits: None,
            pm1_first: None,
            aid_span: line.len() - rest.len()..line.len() - after_aid.len(),
            pm1_span: 0..0,
        };
        read(&mut entry, &Fields { line, values, bounds: parse_prefix(prefix)? })?;
        let takes_factors = matches!(entry.task.work, Work::Prp(_) | Work::Pm1(_));
        ensure!(takes_factors || entry.task.known_factors.is_empty(), "only PRP and P-1 lines take known factors");
        Ok(entry)
    }

    pub fn check(&self, max_exponent: u32) -> Result<()> {
        let exponent = self.task.exponent;
        ensure!(
            exponent <= max_exponent,
            "the exponent {exponent} is above the limit of {max_exponent}; remove the line"
        );
        self.task.check()
    }

    pub fn aid(&self) -> Option<&Aid> {
        match &self.registration {
            Registration::Assigned(aid) => Some(aid),
            _ => None,
        }
    }

    /// What is to be run next for this line.
    pub fn next_task(&self) -> Task {
        Task { work: self.pm1_first.map_or(self.task.work, Work::Pm1), ..self.task.clone() }
    }

    /// Whether one result answers both lines, however they are spelt.
    pub fn is_same_work(&self, other: &Self) -> bool {
        let (a, b) = (&self.task, &other.task);
        a.exponent == b.exponent
            && (a.work == b.work || matches!((a.work, b.work), (Work::Pm1(_), Work::Pm1(_))))
            && a.known_factors.iter().product::<BigUint>() == b.known_factors.iter().product()
    }

    /// The part of the line to replace, and its replacement, so that the line no longer asks for P-1.
    pub fn mark_pm1_done(&self) -> Option<(Range<usize>, &'static str)> {
        self.pm1_first.map(|_| (self.pm1_span.clone(), if self.task.work == Work::Ll { "1" } else { "0" }))
    }

    /// The part of the line to replace, and its replacement, so that the line has this AID, or else `N/A`.
    pub fn mark_registered(&self, aid: Option<&Aid>) -> (Range<usize>, String) {
        (self.aid_span.clone(), aid.map_or("N/A,".to_owned(), |aid| format!("{aid},")))
    }

    fn read_ll(&mut self, fields: &Fields) -> Result<()> {
        fields.expect(1..4, "E[,bits[,P-1 done]]")?;
        self.task.exponent = fields.exponent(0)?;
        self.factored_bits = fields.bits(1)?;
        if fields.flag(2, "P-1 done")? == Some(false) {
            self.ask_for_pm1(fields, 2, tests_saved_by_kind(self.double_check));
        }
        Ok(())
    }

    fn read_prp(&mut self, fields: &Fields) -> Result<()> {
        if fields.values.len() == 1 {
            return self.read_bare(fields);
        }
        fields.expect(4..9, "1,2,E,-1[,bits,tests saved[,base,residue type]][,\"factors\"]")?;
        self.task.exponent = fields.mersenne_exponent()?;
        self.factored_bits = fields.bits(4)?;
        if let Some(saved) = fields.tests_saved(5)?.filter(|&saved| saved > 0.0) {
            self.ask_for_pm1(fields, 5, saved);
        }
        let base = fields.whole::<u32>(6, "base")?.unwrap_or(0);
        ensure!(matches!(base, 0 | 3), "base {base} is not supported, only base 3 (known factors go in quotes)");
        self.set_prp(fields.whole(7, "residue type")?.unwrap_or(0))
    }

    fn read_bare(&mut self, fields: &Fields) -> Result<()> {
        fields.expect(1..3, "E[,bits]")?;
        self.task.exponent = fields.exponent(0)?;
        self.factored_bits = fields.bits(1)?;
        self.set_prp(0)
    }

    fn set_prp(&mut self, residue_type: u32) -> Result<()> {
        self.task.work = Work::Prp(match (residue_type, self.task.known_factors.is_empty()) {
            (0 | 1 | 5, true) => ResidueType::Fermat,
            (2, true) => ResidueType::Euler,
            (3, true) => ResidueType::FermatPlus,
            (4, true) => ResidueType::EulerPlus,
            (0 | 5, false) => ResidueType::Cofactor,
            (1..=4, false) => bail!("residue type {residue_type} is not supported with known factors, only type 5"),
            _ => bail!("residue type {residue_type} is not one of 1 to 5"),
        });
        Ok(())
    }

    fn read_cert(&mut self, fields: &Fields) -> Result<()> {
        fields.expect(5..6, "1,2,E,-1,squarings")?;
        self.task.exponent = fields.mersenne_exponent()?;
        let squarings = fields.whole(4, "number of squarings")?.filter(|&n| n > 0);
        self.task.work = Work::Cert { squarings: squarings.context("the number of squarings must be above 0")? };
        Ok(())
    }

    fn read_pfactor(&mut self, fields: &Fields) -> Result<()> {
        let tests_saved = if matches!(fields.values.len(), 1 | 3) {
            self.task.exponent = fields.exponent(0)?;
            self.factored_bits = fields.bits(1)?;
            fields.flag(2, "double check")?.map(tests_saved_by_kind)
        } else {
            fields.expect(6..7, "1,2,E,-1,bits,tests saved[,\"factors\"]")?;
            self.task.exponent = fields.mersenne_exponent()?;
            self.factored_bits = fields.bits(4)?;
            fields.tests_saved(5)?
        };
        let tests_saved = tests_saved.filter(|&saved| saved > 0.0).unwrap_or(fields.bounds.tests_saved);
        self.task.work = Work::Pm1(Pm1Request { factored_bits: self.factored_bits, tests_saved, ..fields.bounds });
        Ok(())
    }

    fn read_pminus1(&mut self, fields: &Fields) -> Result<()> {
        fields.expect(6..9, "1,2,E,-1,B1,B2[,bits[,B2 start]][,\"factors\"]")?;
        self.task.exponent = fields.mersenne_exponent()?;
        self.factored_bits = fields.bits(6)?;
        let (b1, b2) = (parse_b1(fields.values[4])?, parse_bound(fields.values[5])?);
        // Stage 2 covers all of (B1, B2], which includes any later start.
        fields.values.get(7).map(|start| parse_bound(start)).transpose()?;
        let request = Pm1Request { b1: Some(b1), b2: Some(b2), factored_bits: self.factored_bits, ..fields.bounds };
        self.task.work = Work::Pm1(request);
        Ok(())
    }

    fn ask_for_pm1(&mut self, fields: &Fields, index: usize, tests_saved: f64) {
        self.pm1_first = Some(Pm1Request { factored_bits: self.factored_bits, tests_saved, ..fields.bounds });
        self.pm1_span = span_in(fields.line.as_bytes(), fields.values[index].as_bytes());
    }
}

/// The plain values of a line. Readers of optional ones give None beyond the last.
struct Fields<'a> {
    line: &'a str,
    values: Vec<&'a str>,
    bounds: Pm1Request,
}

impl Fields<'_> {
    fn expect(&self, count: Range<usize>, form: &str) -> Result<()> {
        ensure!(count.contains(&self.values.len()), "its fields are not [assignment ID of 32 hex digits,]{form}");
        Ok(())
    }

    fn read<T>(&self, index: usize, name: &str, kind: &str, read: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let read = |text: &&str| read(text).ok_or_else(|| anyhow!("the {name} \"{}\" is not {kind}", excerpt(text)));
        self.values.get(index).map(read).transpose()
    }

    fn whole<T: FromStr>(&self, index: usize, name: &str) -> Result<Option<T>> {
        self.read(index, name, "a whole number below 2^32", |text| text.parse().ok())
    }

    fn flag(&self, index: usize, name: &str) -> Result<Option<bool>> {
        self.read(index, &format!("{name} field"), "0 or 1", |text| ["0", "1"].contains(&text).then_some(text == "1"))
    }

    fn fraction(&self, index: usize, name: &str) -> Result<Option<f64>> {
        let read = |text: &str| text.parse().ok().filter(|value| (0.0..=200.0).contains(value));
        self.read(index, name, "a number from 0 to 200 (known factors go in quotes)", read)
    }

    fn bits(&self, index: usize) -> Result<Option<f64>> {
        self.fraction(index, "trial-factoring depth")
    }

    fn tests_saved(&self, index: usize) -> Result<Option<f64>> {
        self.fraction(index, "number of tests saved")
    }

    fn exponent(&self, index: usize) -> Result<u32> {
        self.whole(index, "exponent")?.context("it has no exponent")
    }

    /// The E of `k,b,E,c`, which stands for k·b^E + c.
    fn mersenne_exponent(&self) -> Result<u32> {
        let term = |index| {
            let kind = "part of 1,2,E,-1 or an assignment ID of 32 hex digits";
            self.read(index, "field", kind, |text| text.parse::<i64>().ok())
        };
        if (term(0)?, term(1)?, term(3)?) != (Some(1), Some(2), Some(-1)) {
            bail!(NotOurs("only Mersenne numbers, written 1,2,E,-1, are supported"));
        }
        self.exponent(2)
    }
}

fn tests_saved_by_kind(double_check: bool) -> f64 {
    if double_check { 1.0 } else { FIRST_TEST_SAVES }
}

/// An AID may be all digits, so only its length tells it from a number.
fn split_aid(fields: &str) -> (Registration, &str) {
    let Some((first, rest)) = fields.split_once(',') else { return (Registration::Open, fields) };
    match first.trim() {
        "" => (Registration::Open, rest),
        first if first == "0" || first.eq_ignore_ascii_case("N/A") => (Registration::Declined, rest),
        first => first.parse().map_or((Registration::Open, fields), |aid| (Registration::Assigned(aid), rest)),
    }
}

fn split_factors(fields: &str) -> Result<(&str, Vec<BigUint>)> {
    let Some((before, quoted)) = fields.split_once('"') else { return Ok((fields, Vec::new())) };
    let form = "known factors come last, in one pair of quotes, as in ,\"23,89\"";
    let before = before.trim_end().strip_suffix(',').context(form)?;
    let list = quoted.trim_end().strip_suffix('"').context(form)?.trim();
    let factor = |text: &str| text.trim().parse().ok().context(form);
    Ok((before, list.split_terminator(',').map(factor).collect::<Result<_>>()?))
}

/// Removes Prime95's `FFT2=6M` or CUDALucas's `6272K` from the values.
fn take_fft_length(values: &mut Vec<&str>) -> Result<Option<u32>> {
    let is_length = |value: &&str| value.contains('=') || value.ends_with(['K', 'k']);
    let Some(index) = values.iter().position(is_length) else { return Ok(None) };
    let field = values.remove(index).to_ascii_uppercase();
    let (key, size) = field.split_once('=').unwrap_or(("FFT", &field));
    let units = [("K", 1024.0), ("M", 1024.0 * 1024.0), ("", 1.0)];
    let words =
        units.iter().find_map(|(suffix, unit)| Some(size.strip_suffix(suffix)?.trim().parse::<f64>().ok()? * unit));
    let words = words.filter(|words| matches!(key.trim(), "FFT" | "FFT2") && (1.0..=u32::MAX.into()).contains(words));
    Ok(Some(words.with_context(|| format!("\"{}\" is not an FFT length such as FFT2=6M", excerpt(&field)))? as u32))
}

fn parse_prefix(prefix: &str) -> Result<Pm1Request> {
    let mut bounds = Pm1Request::default();
    for part in prefix.to_ascii_uppercase().split_terminator(',') {
        match part.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
            Some(("B1", value)) => bounds.b1 = Some(parse_b1(value)?),
            Some(("B2", value)) => bounds.b2 = Some(parse_bound(value)?),
            _ => bail!("only B1=… and B2=… may come before a semicolon"),
        }
    }
    Ok(bounds)
}

fn parse_b1(text: &str) -> Result<u64> {
    parse_bound(text).and_then(|b1| (b1 >= 2).then_some(b1).context("B1 must be at least 2"))
}

/// Prime95 also reads bounds such as `5e6`.
fn parse_bound(text: &str) -> Result<u64> {
    let value = text.parse::<f64>().ok().filter(|value| value.fract() == 0.0 && (0.0..=1e15).contains(value));
    Ok(value.with_context(|| format!("the bound \"{}\" is not a whole number up to 1e15", excerpt(text)))? as u64)
}

/// Where `part`, a slice of `whole`, lies in it.
pub fn span_in(whole: &[u8], part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// Text from outside, made fit for one line of the log.
pub fn excerpt(text: &str) -> String {
    const SHOWN: usize = 120;
    let shown = text.chars().take(SHOWN).map(|c| if c.is_control() { '\u{fffd}' } else { c });
    shown.chain(text.chars().nth(SHOWN).map(|_| '…')).collect()
}
