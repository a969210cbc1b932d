//! The transform lengths on offer, in words, and how users write them.

use anyhow::{Context, Result, ensure};

const K: u32 = 1 << 10;
const M: u32 = 1 << 20;
const SHORTEST: u32 = K;
pub const LONGEST: u32 = 60 * M;

/// The lengths in ascending order. From 1M up neighbours differ by at most 8%, and below that by at most 25%.
pub fn all() -> impl Iterator<Item = u32> {
    let octaves = (SHORTEST.ilog2()..=LONGEST.ilog2()).map(|power| 1 << power);
    octaves
        .flat_map(|start| steps_in_128ths(start).iter().map(move |step| start / 128 * step))
        .take_while(|&words| words <= LONGEST)
}

/// The lengths of an octave, in 128ths of its start. Each is a power of two times two first radices, one for the rows
/// and one for the columns.
fn steps_in_128ths(octave_start: u32) -> &'static [u32] {
    match octave_start {
        // Today's first tests are just past 8M words, so two more lengths soften that step.
        0x80_0000 => &[128, 130, 135, 140, 144, 150, 160, 168, 176, 180, 192, 200, 208, 224, 240],
        M.. => &[128, 135, 144, 150, 160, 168, 176, 180, 192, 200, 208, 224, 240],
        0x40000.. => &[128, 144, 160, 176, 192, 208, 224, 240],
        _ => &[128, 160, 192, 224],
    }
}

/// The name of a length, such as `1.25K` or `7.50M`. AutoPrimeNet reads this form in the log.
pub fn name(words: u32) -> String {
    let (unit, suffix) = if words >= M { (M, 'M') } else { (K, 'K') };
    let decimals = if unit == K && words.is_multiple_of(K) { 0 } else { 2 };
    format!("{:.decimals$}{suffix}", f64::from(words) / f64::from(unit))
}

/// Reads `7.5M`, `7680K`, a count of words, or a PRPLL spec such as `1K:15:256:202`, which stands for its size.
/// The result is the shortest length on offer that is as long.
pub fn parse(text: &str) -> Result<u32> {
    let size = if text.contains(':') { size_of_prpll_spec(text) } else { number(text) };
    let size = size.with_context(|| format!("\"{text}\" is not a size such as 7.5M"))?;
    ensure!(size >= 1.0, "\"{text}\" is not a size such as 7.5M");
    // Names are rounded, so one may lie a little above its length.
    let fits = |words: &u32| f64::from(*words) >= size || name(*words).eq_ignore_ascii_case(text);
    all().find(fits).with_context(|| format!("{text} is more than the longest transform, {}", name(LONGEST)))
}

fn number(text: &str) -> Option<f64> {
    let (digits, unit) = match (text.strip_suffix(['k', 'K']), text.strip_suffix(['m', 'M'])) {
        (Some(digits), _) => (digits, K),
        (_, Some(digits)) => (digits, M),
        _ => (text, 1),
    };
    Some(digits.parse::<f64>().ok()? * f64::from(unit))
}

/// Reads `[type:]width:middle:height[:variant[:carry]]`. A type is under 60 and a width at least 256, which tells them
/// apart.
fn size_of_prpll_spec(text: &str) -> Option<f64> {
    let fields: Vec<f64> = text.split(':').map(number).collect::<Option<_>>()?;
    let sides = &fields[usize::from(fields[0] < 60.0)..];
    (3..=5).contains(&sides.len()).then(|| 2.0 * sides[..3].iter().product::<f64>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_are_close() {
        for (shorter, longer) in all().zip(all().skip(1)) {
            let limit = if shorter >= M { 1.08 } else { 1.25 };
            assert!(longer > shorter && f64::from(longer) <= limit * f64::from(shorter), "{shorter} {longer}");
        }
    }

    #[test]
    fn every_name_reads_back() {
        assert!(all().all(|words| parse(&name(words)).unwrap() == words));
    }

    #[test]
    fn sizes_and_prpll_specs_give_their_length() {
        for text in ["7.5M", "7.5m", "7680K", "7864320", "7.2M", "512:15:512", "1K:15:256:202:0", "0:1k:15:256:202"] {
            assert_eq!(parse(text).unwrap(), 15 << 19, "{text}");
        }
        assert_eq!(parse("1:512:8:512").unwrap(), 4 * M);
        for text in ["", "M", "-1", "0", "65M", "nan", "inf", "512:15", "1:2", "512:a:512", "7,5M"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
