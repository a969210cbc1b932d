//! The values of flags, in the forms that people type.

use std::path::Path;
use std::time::Duration;

use crate::algo::{ll, pm1};
use crate::app::engines::MAX_EXPONENT;

type Parsed<T> = Result<T, String>;

/// Reads a whole number, which may also be written like `5e6`, `1_000_000` and `1,000,000`.
pub fn whole<T: TryFrom<u64>>(text: &str) -> Parsed<T> {
    // Each of a point and a comma marks thousands in some countries and a fraction in others.
    let has_fraction = text.contains('.') && !text.contains(['e', 'E']);
    let has_stray_comma = text.split_once([',', '_']).is_some_and(|(first, rest)| {
        let is_group = |group: &str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
        !(1..=3).contains(&first.len()) || first.starts_with('0') || !rest.split([',', '_']).all(is_group)
    });
    let number: f64 = text.replace([',', '_'], "").parse().unwrap_or(f64::NAN);
    if has_fraction || has_stray_comma || number < 0.0 || number.fract() != 0.0 {
        return Err("give a whole number, such as 20000".into());
    }
    let exact = number < 2f64.powi(f64::MANTISSA_DIGITS as i32);
    T::try_from(number as u64).ok().filter(|_| exact).ok_or_else(|| "it is too large".into())
}

/// Reads a whole number that may end in K, M or G for thousands, millions or billions, as in `142.5M`.
pub fn scaled(text: &str) -> Parsed<u64> {
    let suffixes = [(['K', 'k'], 3), (['M', 'm'], 6), (['G', 'g'], 9)];
    let with_power =
        suffixes.iter().find_map(|(suffix, power)| Some(format!("{}e{power}", text.strip_suffix(suffix)?)));
    whole(with_power.as_deref().unwrap_or(text))
}

pub fn ll_check(text: &str) -> Parsed<ll::Check> {
    match text.to_lowercase().as_str() {
        "jacobi" => Ok(ll::Check::Jacobi),
        "full" => Ok(ll::Check::Full),
        _ => Err("give jacobi or full".into()),
    }
}

pub fn stage2_method(text: &str) -> Parsed<pm1::MethodKind> {
    match text.to_lowercase().as_str() {
        "pairing" => Ok(pm1::MethodKind::Pairing),
        "polynomial" => Ok(pm1::MethodKind::Polynomial),
        _ => Err("give pairing or polynomial".into()),
    }
}

pub fn positive<T: TryFrom<u64>>(text: &str) -> Parsed<T> {
    if whole::<u64>(text)? == 0 { Err("it must be at least 1".into()) } else { whole(text) }
}

/// Reads an exponent, or the name of its number, as in `M216091`.
pub fn exponent(text: &str) -> Parsed<u32> {
    let in_range = |exponent: &u32| (2..=MAX_EXPONENT).contains(exponent);
    let exponent = whole(text.strip_prefix(['M', 'm']).unwrap_or(text)).ok().filter(in_range);
    exponent.ok_or_else(|| format!("give a prime exponent from 2 to the limit of {MAX_EXPONENT}"))
}

pub fn block(text: &str) -> Parsed<u32> {
    let block = whole(text)?;
    if block >= 2 && 10_000 % block == 0 { Ok(block) } else { Err("give a divisor of 10000, such as 1000".into()) }
}

/// Reads a size of memory in bytes. A bare number counts MiB, as in gpuowl.
pub fn memory(text: &str) -> Parsed<u64> {
    size(text, Some("M"))
}

/// Reads a size of disk space in bytes. It needs its unit, because a bare number could mean GB as well as MB.
pub fn disk_space(text: &str) -> Parsed<u64> {
    size(text, None)
}

/// Reads a number and a unit from K to T, which may be followed by B or iB. Each unit is 1,024 of the one before.
fn size(text: &str, default_unit: Option<&str>) -> Parsed<u64> {
    let text = text.to_ascii_uppercase();
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[digits.len()..] {
        "" => default_unit,
        unit => Some(unit.strip_suffix("IB").or(unit.strip_suffix('B')).unwrap_or(unit)),
    };
    let power = ["K", "M", "G", "T"].into_iter().zip(1..).find(|&(name, _)| Some(name) == unit).map(|(_, power)| power);
    let number = digits.parse::<f64>().ok().filter(|number| *number >= 0.0);
    // Rounding up keeps a tiny limit from becoming 0, which can mean none.
    let bytes = number.zip(power).map(|(number, power)| (number * 1024f64.powi(power)).ceil() as u64);
    bytes.ok_or_else(|| "give a size with its unit, such as 800M or 7.5G".into())
}

/// Splits a command at blanks outside single or double quotes. The name of a file that exists is never split.
pub fn command(text: &str) -> Parsed<Vec<String>> {
    if Path::new(text).is_file() {
        return Ok(vec![text.into()]);
    }
    let (mut words, mut rest) = (Vec::new(), text.trim());
    while let Some(first) = rest.chars().next() {
        let (word, after) = match first {
            '"' | '\'' => rest[1..].split_once(first).ok_or_else(|| format!("its quote {first} is never closed"))?,
            _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        words.push(word.to_owned());
        rest = after.trim_start();
    }
    Ok(words)
}

/// Drops a limit or a bound of 0, which to gpuowl means that none is given.
pub fn unless_zero<T: Default + PartialEq>(value: Option<T>) -> Option<T> {
    value.filter(|value| *value != T::default())
}

pub fn duration(text: &str) -> Parsed<Duration> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| "give a time with its unit, such as 90s, 10m or 1h".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_in_their_usual_spellings() {
        for text in ["5000000", "5e6", "5E6", "0.5e7", "5,000,000", "5_000_000", "+5000000"] {
            assert_eq!(whole::<u32>(text), Ok(5_000_000), "{text}");
        }
    }

    #[test]
    fn doubtful_numbers_are_refused() {
        for text in
            ["", "1,5", "20.000", "1.5", "-3", "inf", "nan", "1e400", "4294967296", "0x10", "ten", "1,5e6", "0,500"]
        {
            assert!(whole::<u32>(text).is_err(), "{text}");
        }
        assert!(whole::<u64>("9007199254740993").is_err(), "it would be rounded");
    }

    #[test]
    fn suffixes_are_powers_of_a_thousand() {
        assert_eq!(["142.5M", "142500k", "0.1425G", "142500000"].map(scaled), [142_500_000; 4].map(Ok));
        assert!(["M", "1.5", "1,5M", "1.0000001M", "1e3K"].iter().all(|text| scaled(text).is_err()));
    }

    #[test]
    fn an_exponent_never_wraps() {
        assert_eq!(exponent("M216091"), Ok(216_091));
        for text in ["1", "1000000007", "4294967327", "18446744073709551647"] {
            assert!(exponent(text).unwrap_err().contains("1000000000"), "{text}");
        }
    }

    #[test]
    fn disk_sizes_need_their_unit() {
        assert_eq!(["2k", "1.5GB", "1TiB", "0G"].map(disk_space), [2 << 10, 3 << 29, 1 << 40, 0].map(Ok));
        assert!(["20", "G", "-1G", "5X", "nanG"].iter().all(|text| disk_space(text).is_err()));
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        })]
        #[test]
        fn the_quoted_words_of_a_command_come_back_whole(words in proptest::collection::vec("[^']*", 0..5)) {
            let text: String = words.iter().map(|word| format!(" '{word}'")).collect();
            proptest::prop_assert_eq!(command(&text), Ok(words));
            let unclosed = text + " 'open";
            proptest::prop_assert!(command(&unclosed).is_err());
        }
    }

    #[test]
    fn memory_sizes() {
        assert_eq!(memory("800"), Ok(800 << 20));
        assert_eq!(memory("7.5g"), Ok(15 << 29));
        assert_eq!(memory("2GB"), Ok(2 << 30));
        assert_eq!(["5k", "1TiB", "0", "0G", "1e-9"].map(memory), [5 << 10, 1 << 40, 0, 0, 1].map(Ok));
        assert!(["", "G", "5B", "-1G", "1,5G"].iter().all(|text| memory(text).is_err()));
    }
}
