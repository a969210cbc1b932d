//! PRPLL's ways to name transforms: a spec such as `1:512:8:512`, a range such as `7M-8M`, or a list of those.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::{Result, ensure};

use crate::fft::lengths;

/// The types of spec whose arithmetic is neither FP64 alone (0) nor FP32 alone (53).
const INTEGER_TYPES: [&str; 7] = ["1", "2", "3", "4", "50", "51", "52"];

#[derive(Clone, Debug, PartialEq)]
pub struct SizeList {
    /// The lengths in words, in ascending order. PRPLL has longer transforms than we do, so there may be none.
    pub lengths: Vec<u32>,
    pub wants_integers: bool,
}

impl FromStr for SizeList {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut lengths, mut wants_integers) = (BTreeSet::new(), true);
        for item in text.split(',') {
            let (kind, rest) = item.split_once(':').unwrap_or_default();
            wants_integers &= INTEGER_TYPES.contains(&kind);
            // A type may also stand before a size or a range.
            let is_typed_size = kind.parse::<u8>().is_ok() && !rest.contains(':');
            lengths.extend(lengths_of(if is_typed_size { rest } else { item })?);
        }
        Ok(Self { lengths: lengths.into_iter().collect(), wants_integers })
    }
}

fn lengths_of(item: &str) -> Result<Vec<u32>> {
    let (from, to) = item.split_once('-').unwrap_or((item, item));
    let (from, to) = (length_or_beyond(from)?, length_or_beyond(to)?);
    ensure!(from <= to, "the range {item} runs backwards");
    Ok(lengths::all().filter(|words| (from..=to).contains(words)).collect())
}

/// A size beyond our longest transform gives the largest number there is.
fn length_or_beyond(text: &str) -> Result<u32> {
    let fields: Vec<_> = text.split(':').collect();
    let is_number = |field: &&str| field.trim_end_matches(['k', 'K', 'm', 'M']).parse::<f32>().is_ok_and(|n| n >= 0.0);
    // In much of the world 7,5M is one number, and it must not pass for a list.
    ensure!(!text.parse::<u16>().is_ok_and(|words| words < 1024), "\"{text}\" is not a size such as 7.5M");
    let is_size_or_spec = matches!(fields.len(), 1 | 3..=6) && fields.iter().all(is_number);
    lengths::parse(text).or_else(|error| if is_size_or_spec { Ok(u32::MAX) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const M: u32 = 1 << 20;

    fn read(text: &str) -> (Vec<u32>, bool) {
        let list: SizeList = text.parse().unwrap();
        (list.lengths, list.wants_integers)
    }

    #[test]
    fn ranges_lists_and_specs_give_their_lengths() {
        assert_eq!(read("7M-8M"), (vec![7 * M, 15 * M / 2, 8 * M], false));
        assert_eq!(read("8M,256:13:1K"), (vec![13 * M / 2, 8 * M], false));
        assert_eq!(read("60M-128M"), (vec![60 * M], false));
        assert_eq!(read("4K:16:1K:202"), (vec![], false));
    }

    #[test]
    fn only_integer_specs_ask_for_integers() {
        assert_eq!(read("1:512:8:512:202"), (vec![4 * M], true));
        assert_eq!(read("4:4M"), (vec![4 * M], true));
        assert!(["0:512:8:512", "53:512:8:512", "512:8:512", "1:512:8:512,8M"].iter().all(|text| !read(text).1));
    }

    #[test]
    fn doubtful_text_is_refused() {
        for text in ["7,5M", "8M-7M", "7M-", "7M,", "512:15", "512:a:512", "1:"] {
            assert!(text.parse::<SizeList>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn any_text_is_refused_or_gives_lengths_on_offer(text in "([0-9]{1,3}[KM]?[-:,]?){1,5}") {
            let lengths = text.parse::<SizeList>().map(|list| list.lengths).unwrap_or_default();
            prop_assert!(lengths.is_sorted() && lengths.iter().all(|words| lengths::all().any(|own| own == *words)));
        }
    }
}
