//! The grammar of one worktodo line: the union of what PRPLL, gpuowl, AutoPrimeNet, Prime95 and CUDALucas accept.
//!
//! ```text
//! [B1=n][,B2=n]; keyword = [aid,] [FFT2=size,] [EXT=name,] fields [,"factor,factor"]
//! ```

mod aid;
mod bounds;
mod fields;
#[cfg(test)]
mod tests;

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use num_bigint::BigUint;

use crate::task::{Pm1Request, ResidueType, Task, Work};
pub use aid::{Aid, Registration, excerpt};
use fields::Fields;

pub const MAX_LINE_BYTES: usize = 16 << 10;

/// The tests that a factor saves on a `Test` line, which has no field for them. The value is Prime95's.
const FIRST_TEST_SAVES: f64 = 1.3;

/// The keywords of the work that only other programs do, in lower case.
const OTHER_WORK: [&str; 8] =
    ["factor", "advancedfactor", "advancedtest", "ecm", "ecm2", "ecmstage2", "ecmstage2n", "pplus1"];

/// The error for a sound line that is work for another program.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotOurs(&'static str);

/// A line that asks for work of a kind that we do.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub task: Task,
    pub registration: Registration,
    pub double_check: bool,
    pub factored_bits: Option<f64>,
    /// The P-1 that is to come before the test.
    pub pm1_first: Option<Pm1Request>,
    /// The place where the AID is or would go, with its comma.
    aid_span: Range<usize>,
    /// The place of the field that asks for `pm1_first`.
    pm1_span: Range<usize>,
}

impl Entry {
    /// Reads a line that has no comment and no line ending.
    pub fn parse(line: &str) -> Result<Self> {
        ensure!(line.len() <= MAX_LINE_BYTES, "it is longer than the limit of {MAX_LINE_BYTES} bytes");
        // Other work can name a file, and a semicolon in that name ends no prefix.
        let is_other_work = |keyword: &str| OTHER_WORK.iter().any(|other| keyword.trim().eq_ignore_ascii_case(other));
        let split = line.split_once(';').filter(|(before, _)| !before.split('=').next().is_some_and(is_other_work));
        let (prefix, rest) = split.unwrap_or(("", line));
        let (keyword, rest) = rest.split_once('=').unwrap_or(("", rest));
        let keyword = keyword.trim().to_ascii_lowercase();
        let read: fn(&mut Self, &Fields) -> Result<()> = match keyword.as_str() {
            "test" | "doublecheck" => Self::read_ll,
            "prp" | "prpdc" => Self::read_prp,
            "cert" => Self::read_cert,
            "pfactor" => Self::read_pfactor,
            "pminus1" => Self::read_pminus1,
            "" if line.starts_with(|c: char| c.is_ascii_digit()) => Self::read_bare,
            other if is_other_work(other) => bail!(NotOurs("it is work for another program")),
            "verify" => bail!(NotOurs("a proof is verified with prpll -verify FILE")),
            _ => bail!("it does not start with PRP=, PRPDC=, Test=, DoubleCheck=, Cert=, Pfactor= or Pminus1="),
        };

        let (registration, after_aid) = aid::split_aid(rest);
        let (list, known_factors) = fields::split_factors(after_aid)?;
        let mut values: Vec<_> = list.trim_end().trim_end_matches(',').split(',').map(str::trim).collect();
        fields::drop_save_ending(&mut values);
        let min_fft_words = fields::take_fft_length(&mut values, keyword == "pminus1")?;
        let mut entry = Self {
            task: Task { known_factors, min_fft_words, ..Task::new(0, Work::Ll) },
            registration,
            double_check: matches!(keyword.as_str(), "doublecheck" | "prpdc"),
            factored_bits: None,
            pm1_first: None,
            aid_span: line.len() - rest.len()..line.len() - after_aid.len(),
            pm1_span: 0..0,
        };
        read(&mut entry, &Fields { line, values, prefix: bounds::parse_prefix(prefix)? })?;
        let takes_factors = matches!(entry.task.work, Work::Prp(_) | Work::Pm1(_));
        ensure!(takes_factors || entry.task.known_factors.is_empty(), "only PRP and P-1 lines take known factors");
        Ok(entry)
    }

    /// Refuses a line that parses but cannot be run.
    pub fn check(&self, max_exponent: u32) -> Result<()> {
        let exponent = self.task.exponent;
        ensure!(
            exponent <= max_exponent,
            "the exponent {exponent} is above the limit of {max_exponent}; remove the line"
        );
        self.pm1_first.as_ref().map_or(Ok(()), Pm1Request::check)?;
        self.task.check()
    }

    pub fn aid(&self) -> Option<&Aid> {
        match &self.registration {
            Registration::Assigned(aid) => Some(aid),
            _ => None,
        }
    }

    /// The task to run next for this line: its P-1 if it asks for one, and else its test.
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
        self.task.exponent = fields.leading_exponent()?;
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
        self.task.exponent = fields.leading_exponent()?;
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
            self.task.exponent = fields.leading_exponent()?;
            self.factored_bits = fields.bits(1)?;
            fields.flag(2, "double check")?.map(tests_saved_by_kind)
        } else {
            fields.expect(6..7, "1,2,E,-1,bits,tests saved[,\"factors\"]")?;
            self.task.exponent = fields.mersenne_exponent()?;
            self.factored_bits = fields.bits(4)?;
            fields.tests_saved(5)?
        };
        let tests_saved = tests_saved.filter(|&saved| saved > 0.0).unwrap_or(fields.prefix.tests_saved);
        self.task.work = Work::Pm1(Pm1Request { factored_bits: self.factored_bits, tests_saved, ..fields.prefix });
        Ok(())
    }

    fn read_pminus1(&mut self, fields: &Fields) -> Result<()> {
        ensure!(
            fields.values.len() >= 6,
            "it lacks a bound; give 1,2,E,-1,B1,B2, with 0 for a B2 that prpll is to choose"
        );
        self.task.exponent = fields.mersenne_exponent()?;
        let request = bounds::parse_pminus1(fields, self.task.exponent)?;
        (self.factored_bits, self.task.work) = (request.factored_bits, Work::Pm1(request));
        Ok(())
    }

    fn ask_for_pm1(&mut self, fields: &Fields, index: usize, tests_saved: f64) {
        self.pm1_first = Some(Pm1Request { factored_bits: self.factored_bits, tests_saved, ..fields.prefix });
        self.pm1_span = span_in(fields.line.as_bytes(), fields.values[index].as_bytes());
    }
}

fn tests_saved_by_kind(double_check: bool) -> f64 {
    if double_check { 1.0 } else { FIRST_TEST_SAVES }
}

/// The position of `part`, which is a slice of `whole`.
pub fn span_in(whole: &[u8], part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
