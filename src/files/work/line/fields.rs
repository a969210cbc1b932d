//! The pieces of a work line, each read with a message that names what is wrong with it.

use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use num_bigint::BigUint;

use super::{NotOurs, excerpt};
use crate::task::Pm1Request;

/// The highest trial-factoring depth, in bits, that Prime95 takes.
pub const MAX_DEPTH: f64 = 300.0;

/// The values between a line's AID and its known factors. The methods give None for a field that the line lacks.
pub struct Fields<'a> {
    pub line: &'a str,
    pub values: Vec<&'a str>,
    /// The bounds before the line's semicolon.
    pub prefix: Pm1Request,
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
        let read = |text: &str| text.parse().ok().filter(|value| (0.0..=MAX_DEPTH).contains(value));
        self.read(index, name, &format!("a number from 0 to {MAX_DEPTH} (known factors go in quotes)"), read)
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

    /// The exponent of a line that starts with it. In `11,113` the second field is more likely the exponent's last
    /// digits than a trial-factoring depth.
    pub fn leading_exponent(&self) -> Result<u32> {
        ensure!(!self.values.get(1).is_some_and(|text| is_digit_group(text)), "write the exponent without commas");
        self.exponent(0)
    }

    /// The E of `k,b,E,c`, which stands for k·b^E + c.
    pub fn mersenne_exponent(&self) -> Result<u32> {
        let term = |index| {
            let kind = "part of 1,2,E,-1 or an assignment ID of 32 hex digits";
            self.read(index, "field", kind, |text| text.parse::<i64>().ok())
        };
        if (term(0)?, term(1)?, term(3)?) != (Some(1), Some(2), Some(-1)) {
            let has_commas = is_digit_group(self.values[3]) && self.values[4..].contains(&"-1");
            ensure!(!has_commas, "write the exponent without commas");
            bail!(NotOurs("only Mersenne numbers, written 1,2,E,-1, are supported"));
        }
        self.exponent(2)
    }
}

fn is_digit_group(text: &str) -> bool {
    text.len() == 3 && text.bytes().all(|b| b.is_ascii_digit())
}

/// Whether the two could be one number with a separator of thousands between them.
pub fn are_digit_groups(first: &str, second: &str) -> bool {
    first.len() <= 3 && first.parse::<u16>().is_ok_and(|thousands| thousands > 0) && is_digit_group(second)
}

/// Splits the quoted list of known factors off the fields before it.
pub fn split_factors(fields: &str) -> Result<(&str, Vec<BigUint>)> {
    let Some((before, quoted)) = fields.split_once('"') else { return Ok((fields, Vec::new())) };
    let form = "known factors come last, in one pair of quotes, as in ,\"23,89\"";
    let before = before.trim_end().strip_suffix(',').context(form)?;
    let list = quoted.trim_end().strip_suffix('"').context(form)?.trim();
    let factor = |text: &str| text.trim().parse().ok().context(form);
    Ok((before, list.split_terminator(',').map(factor).collect::<Result<_>>()?))
}

/// Removes Prime95's `EXT=name`, which only sets the ending of its save files.
pub fn drop_save_ending(values: &mut Vec<&str>) {
    values.retain(|value| !value.split_once('=').is_some_and(|(key, _)| key.trim().eq_ignore_ascii_case("EXT")));
}

/// Removes Prime95's `FFT2=6M` or CUDALucas's `6272K` from the values, and gives it in words. On a line that has
/// bounds, `500K` is more likely one of those, so it stays.
pub fn take_fft_length(values: &mut Vec<&str>, has_bounds: bool) -> Result<Option<u32>> {
    let is_length = |value: &&str| value.contains('=') || !has_bounds && value.ends_with(['K', 'k']);
    let Some(index) = values.iter().position(is_length) else { return Ok(None) };
    let field = values.remove(index).to_ascii_uppercase();
    let (key, size) = field.split_once('=').unwrap_or(("FFT", &field));
    let units = [("K", 1024.0), ("M", 1024.0 * 1024.0), ("", 1.0)];
    let words =
        units.iter().find_map(|(suffix, unit)| Some(size.strip_suffix(suffix)?.trim().parse::<f64>().ok()? * unit));
    let words = words.filter(|words| matches!(key.trim(), "FFT" | "FFT2") && (1.0..=u32::MAX.into()).contains(words));
    Ok(Some(words.with_context(|| format!("\"{}\" is not an FFT length such as FFT2=6M", excerpt(&field)))? as u32))
}
