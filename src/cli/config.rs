//! `config.txt`: flags, any number on a line, and `!` lines that set `-use` for one transform length.

use std::ffi::OsString;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::dashes;
use crate::files::disk;

pub const NAME: &str = "config.txt";
const MAX_BYTES: u64 = 64 << 10;

#[derive(Debug, Default, PartialEq)]
pub struct Config {
    pub words: Vec<OsString>,
    /// The lines that start with `!`, without that character.
    pub length_lines: Vec<String>,
}

impl Config {
    /// Reads the file of a folder. A folder without the file has no settings.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(NAME);
        Self::from_bytes(&read_bytes(&path)?, &path)
    }

    /// Reads the content of a file. `path` names the file in errors.
    pub fn from_bytes(bytes: &[u8], path: &Path) -> Result<Self> {
        Self::parse(&encoding_rs::UTF_8.decode(bytes).0).with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> Result<Self> {
        let mut config = Self::default();
        for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
            config.add(line).with_context(|| format!("line {number}"))?;
        }
        Ok(config)
    }

    fn add(&mut self, line: &str) -> Result<()> {
        // UTF-16 that is read as UTF-8 is full of zeros, and UTF-8 that is read as UTF-16 has no ASCII left.
        let is_mixed = line.contains('\0') || !line.trim().is_empty() && !line.chars().any(|c| c.is_ascii());
        ensure!(!is_mixed, "the file seems to mix encodings, such as UTF-8 and UTF-16; save all of it as UTF-8");
        if let Some(length_line) = line.trim_start().strip_prefix('!') {
            self.length_lines.push(words(length_line).join(" "));
            return Ok(());
        }
        if !has_flags(line) {
            return Ok(());
        }
        let words = words(line);
        ensure!(!words.concat().contains(char::REPLACEMENT_CHARACTER), "this is not UTF-8; save the file as UTF-8");
        let words: Vec<OsString> = words.into_iter().map(OsString::from).collect();
        if dashes::parse(&words)?.folder.dir.is_some() {
            log::warn!("-dir has no effect in {NAME}; give it on the command line");
        }
        self.words.extend(words);
        Ok(())
    }
}

/// Reads a file of settings, which is empty if it is not there.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    Ok(disk::read(path, MAX_BYTES)?.unwrap_or_default())
}

/// Whether a line is neither blank, nor a comment, nor a `!` line. gpuowl 6 passed over any text before the first flag,
/// so its users also begin comments with `//` and `;`.
pub fn has_flags(line: &str) -> bool {
    words(line).first().is_some_and(|first| !first.starts_with("//") && !first.starts_with([';', '!']))
}

fn words(line: &str) -> Vec<&str> {
    words_with_spans(line).into_iter().map(|(word, _)| word).collect()
}

/// The words of a line, each with its place, which includes any quotes. A word ends at a blank outside double quotes,
/// and one that starts with `#` ends the line. A backslash is an ordinary character, for the sake of Windows paths.
pub fn words_with_spans(line: &str) -> Vec<(&str, Range<usize>)> {
    let (mut words, mut rest) = (Vec::new(), line.trim_start());
    while !rest.is_empty() && !rest.starts_with('#') {
        let quoted = rest.strip_prefix('"').and_then(|inner| inner.split_once('"'));
        let (word, after) = quoted.unwrap_or(rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len())));
        words.push((word, line.len() - rest.len()..line.len() - after.len()));
        rest = after.trim_start();
    }
    words
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn untidy_text_means_the_same() {
        let clean = Config::parse("-user ada -log 1000\n! 1K:13:256 PAD=256\n").unwrap();
        assert_eq!(clean.words, ["-user", "ada", "-log", "1000"]);
        assert_eq!(clean.length_lines, ["1K:13:256 PAD=256"]);
        let untidy = "\r\n# caf\u{fffd}\r\n\t-user  \"ada\" # me\r-log\u{a0}1000 \r\n !1K:13:256\tPAD=256 # tuned";
        assert_eq!(Config::parse(untidy).unwrap(), clean);
    }

    #[test]
    fn quotes_hold_blanks_and_backslashes() {
        assert_eq!(words(r#"-tmpDir "D:\My Proofs\" -cpu a"b#1"#), ["-tmpDir", r"D:\My Proofs\", "-cpu", "a\"b#1"]);
    }

    #[test]
    fn an_error_names_its_line() {
        for text in ["# mine\r\n-log often\r\n", "\n-user Jos\u{fffd}\n", "\nuser ada\n"] {
            let error = Config::parse(text).unwrap_err();
            assert!(format!("{error:#}").starts_with("line 2: "), "{error:#}");
        }
    }

    #[test]
    fn mixed_encodings_are_named() {
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        for parts in [[b"-wait\n".to_vec(), utf16("-log 5\r\n")], [utf16("\u{feff}-wait\r\n"), b"-log 5\n".to_vec()]] {
            let error = Config::parse(&encoding_rs::UTF_8.decode(&parts.concat()).0).unwrap_err();
            assert!(format!("{error:#}").starts_with("line 2: the file seems to mix encodings"), "{error:#}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn quoted_words_come_back_whole(expected in prop::collection::vec("[^\"\r\n]*", 0..5)) {
            let line: String = expected.iter().map(|word| format!("\"{word}\" ")).collect();
            prop_assert_eq!(words(&line), expected);
        }
    }
}
