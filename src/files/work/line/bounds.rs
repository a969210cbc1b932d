//! The P-1 bounds of a work line: the prefix `B1=n,B2=n;`, and the fields `B1,B2[,bits][,B2_start]` of `Pminus1`.
//!
//! A bound that is misread leaves primes out without any sign of it, so numbers that can be read in two ways are refused.

use anyhow::{Context, Result, bail, ensure};
use num_bigint::BigUint;

use super::excerpt;
use super::fields::{Fields, MAX_DEPTH, are_digit_groups};
use crate::task::{Pm1Request, is_factor};

/// The index of B1 among the fields of a `Pminus1` line.
const B1_FIELD: usize = 4;
/// No trial factoring goes this deep, so a number from here on may be a depth or a start of stage 2.
const UNREACHED_DEPTH: u64 = 100;

/// Reads the text before a line's semicolon.
pub fn parse_prefix(prefix: &str) -> Result<Pm1Request> {
    let mut request = Pm1Request::default();
    for part in prefix.to_ascii_uppercase().split_terminator(',') {
        let (name, value) = part.split_once('=').unwrap_or((part, ""));
        let bound = match name.trim() {
            "B1" => &mut request.b1,
            "B2" => &mut request.b2,
            _ => bail!("only B1=… and B2=… may come before a semicolon, with no commas inside their numbers"),
        };
        ensure!(bound.replace(parse_bound(value.trim())?).is_none(), "{} is given twice", name.trim());
    }
    // gpuowl takes a B1 of 0 for none.
    Ok(Pm1Request { b1: request.b1.filter(|&b1| b1 != 0), ..request })
}

/// Reads what a `Pminus1` line asks for.
pub fn parse_pminus1(fields: &Fields, exponent: u32) -> Result<Pm1Request> {
    let numbers = &fields.values[B1_FIELD..];
    ensure_no_thousands(numbers)?;
    fields.expect(B1_FIELD + 2..B1_FIELD + 5, "1,2,E,-1,B1,B2[,bits][,B2 start][,\"factors\"]")?;
    let (b1, b2) = (parse_bound(numbers[0])?, parse_bound(numbers[1])?);
    let prefix = fields.prefix;
    let agrees = prefix.b1.is_none_or(|other| other == b1) && prefix.b2.is_none_or(|other| other == b2);
    ensure!(agrees, "the bounds before the semicolon differ from those in the fields; remove one pair");

    // Prime95 and AutoPrimeNet leave out a depth of 0, which puts the start in its place.
    let is_start = |text: &str| text.parse().is_ok_and(|number: f64| number > MAX_DEPTH);
    let (factored_bits, start) = match numbers[2..] {
        [only] if is_start(only) => (None, Some(only)),
        _ => (fields.bits(B1_FIELD + 2)?, numbers.get(3).copied()),
    };
    if let Some(factor) = start.and_then(|text| text.parse::<BigUint>().ok()).filter(|n| is_factor(n, exponent)) {
        bail!("{factor} is a factor, but stands where stage 2's start does; known factors go in quotes");
    }
    let b2_start = start.map(parse_bound).transpose()?.filter(|&start| start > b1);
    if let [only] = numbers[2..] {
        let is_in_stage2 = |number: u64| b1 < number && (number <= b2 || b2 == Pm1Request::CHOSEN_B2);
        ensure!(
            b2_start.is_none_or(is_in_stage2),
            "{only} is too high for a depth, and above B2 for a start of stage 2"
        );
        let may_be_start = only.parse().is_ok_and(|number| number >= UNREACHED_DEPTH && is_in_stage2(number));
        ensure!(
            factored_bits.is_none() || !may_be_start,
            "{only} can be a depth or the start of stage 2; write {only},0 for the depth, or 0,{only} for the start"
        );
    }
    Ok(Pm1Request { b1: Some(b1), b2: Some(b2), b2_start, factored_bits, ..prefix })
}

/// Refuses fields that also make sense if some of their commas separate thousands, as in `100,6,500`.
fn ensure_no_thousands(numbers: &[&str]) -> Result<()> {
    const REMEDY: &str = "write the bounds without commas";
    let padded = numbers.iter().skip(1).find(|text| text.len() == 3 && text.starts_with('0') && !text.contains('.'));
    if let Some(group) = padded {
        bail!("the field {group} looks like the end of a number; {REMEDY}");
    }
    let with_join = |first: usize| {
        let joined = numbers[first].to_owned() + numbers[first + 1];
        let before = numbers[..first].iter().map(|text| text.to_string());
        before.chain([joined]).chain(numbers[first + 2..].iter().map(|text| text.to_string())).collect::<Vec<_>>()
    };
    let joinable: Vec<usize> = (1..numbers.len()).filter(|&i| are_digit_groups(numbers[i - 1], numbers[i])).collect();
    for &second in &joinable {
        // Where B2 or several numbers could have commas, hardly any line is meant as it stands.
        if second == 2 || joinable.len() > 1 || makes_sense(&with_join(second - 1)) {
            let (first, second) = (numbers[second - 1], numbers[second]);
            bail!("{first},{second} can be one number or two; {REMEDY}, or write {second}.0 if they are two");
        }
    }
    Ok(())
}

/// Whether somebody could mean these numbers as B1, B2 and what follows them.
fn makes_sense(numbers: &[String]) -> bool {
    let numbers: Vec<f64> = numbers.iter().map_while(|text| text.parse().ok()).collect();
    let [b1, b2, ref later @ ..] = numbers[..] else { return false };
    b2 == 0.0 || b1 <= b2 && later.iter().all(|&number| number <= b2.max(MAX_DEPTH))
}

/// Reads a bound, which may be written as `5e6`, as in Prime95.
fn parse_bound(text: &str) -> Result<u64> {
    let shown = excerpt(text);
    let has_thousands = text.split_once('.').is_some_and(|(whole, fraction)| are_digit_groups(whole, fraction));
    ensure!(!has_thousands, "the point in the bound {shown} can mark thousands or a fraction; leave it out");
    let value = text.parse::<f64>().ok().filter(|value| value.fract() == 0.0 && (0.0..=1e15).contains(value));
    Ok(value.with_context(|| format!("the bound \"{shown}\" is not a whole number up to 1e15"))? as u64)
}
