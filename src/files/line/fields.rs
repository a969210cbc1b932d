//! The pieces of a work line, each read with a message that names what is wrong with it.

use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use num_bigint::BigUint;

use super::{NotOurs, Registration, excerpt};
use crate::task::Pm1Request;

/// The plain values of a line. Readers of optional ones give None beyond the last.
pub struct Fields<'a> {
    pub line: &'a str,
    pub values: Vec<&'a str>,
    pub bounds: Pm1Request,
}

impl Fields<'_> {
    pub fn expect(&self, count: Range<usize>, form: &str) -> Result<()> {
        ensure!(count.contains(&self.values.len()), "its fields are not [assignment ID of 32 hex digits,]{form}");
        Ok(())
    }

    fn read<T>(&self, index: usize, name: &str, kind: &str, read: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let read = |text: &&str| read(text).ok_or_else(|| anyhow!("the {name} \"{}\" is not {kind}", excerpt(text)));
        self.values.get(index).map(read).transpose()
    }

    pub fn whole<T: FromStr>(&self, index: usize, name: &str) -> Result<Option<T>> {
        self.read(index, name, "a whole number below 2^32", |text| text.parse().ok())
    }

    pub fn flag(&self, index: usize, name: &str) -> Result<Option<bool>> {
        self.read(index, &format!("{name} field"), "0 or 1", |text| ["0", "1"].contains(&text).then_some(text == "1"))
    }

    fn fraction(&self, index: usize, name: &str) -> Result<Option<f64>> {
        let read = |text: &str| text.parse().ok().filter(|value| (0.0..=200.0).contains(value));
        self.read(index, name, "a number from 0 to 200 (known factors go in quotes)", read)
    }

    pub fn bits(&self, index: usize) -> Result<Option<f64>> {
        self.fraction(index, "trial-factoring depth")
    }

    pub fn tests_saved(&self, index: usize) -> Result<Option<f64>> {
        self.fraction(index, "number of tests saved")
    }

    pub fn exponent(&self, index: usize) -> Result<u32> {
        self.whole(index, "exponent")?.context("it has no exponent")
    }

    /// In `11,113` the second field is more likely the exponent's last digits than a trial-factoring depth.
    pub fn leading_exponent(&self) -> Result<u32> {
        let is_group = |text: &&str| text.len() == 3 && text.bytes().all(|b| b.is_ascii_digit());
        ensure!(!self.values.get(1).is_some_and(is_group), "write the exponent without commas");
        self.exponent(0)
    }

    /// The E of `k,b,E,c`, which stands for k·b^E + c.
    pub fn mersenne_exponent(&self) -> Result<u32> {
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

/// An AID may be all digits, so only its length tells it from a number.
pub fn split_aid(fields: &str) -> (Registration, &str) {
    let Some((first, rest)) = fields.split_once(',') else { return (Registration::Open, fields) };
    match first.trim() {
        "" => (Registration::Open, rest),
        first if first == "0" || first.eq_ignore_ascii_case("N/A") => (Registration::Declined, rest),
        first => first.parse().map_or((Registration::Open, fields), |aid| (Registration::Assigned(aid), rest)),
    }
}

pub fn split_factors(fields: &str) -> Result<(&str, Vec<BigUint>)> {
    let Some((before, quoted)) = fields.split_once('"') else { return Ok((fields, Vec::new())) };
    let form = "known factors come last, in one pair of quotes, as in ,\"23,89\"";
    let before = before.trim_end().strip_suffix(',').context(form)?;
    let list = quoted.trim_end().strip_suffix('"').context(form)?.trim();
    let factor = |text: &str| text.trim().parse().ok().context(form);
    Ok((before, list.split_terminator(',').map(factor).collect::<Result<_>>()?))
}

/// Removes Prime95's `FFT2=6M` or CUDALucas's `6272K` from the values.
pub fn take_fft_length(values: &mut Vec<&str>) -> Result<Option<u32>> {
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

pub fn parse_prefix(prefix: &str) -> Result<Pm1Request> {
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

pub fn parse_b1(text: &str) -> Result<u64> {
    parse_bound(text).and_then(|b1| (b1 >= 2).then_some(b1).context("B1 must be at least 2"))
}

/// Prime95 also reads bounds such as `5e6`.
pub fn parse_bound(text: &str) -> Result<u64> {
    let value = text.parse::<f64>().ok().filter(|value| value.fract() == 0.0 && (0.0..=1e15).contains(value));
    Ok(value.with_context(|| format!("the bound \"{}\" is not a whole number up to 1e15", excerpt(text)))? as u64)
}
