//! Changes to single flags in `config.txt`. Comments, other flags, line endings and the encoding stay byte for byte.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use encoding_rs::UTF_8;

use crate::cli::config::{self, Config};
use crate::cli::dashes::split_flag;
use crate::files::TextStyle;

const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone)]
pub struct ConfigText {
    /// The text as UTF-8, with its byte order mark if it has one. Comments may hold any bytes.
    text: Vec<u8>,
    style: TextStyle,
}

/// A flag as the file has it.
pub struct WrittenFlag {
    pub name: String,
    pub value: String,
    /// The place of the flag and its value in the text.
    span: Range<usize>,
}

impl ConfigText {
    /// Reads the file of a folder. A missing file is an empty one.
    pub fn read(folder: &Path) -> Result<Self> {
        config::read_bytes(&folder.join(config::NAME)).map(Self::decode)
    }

    fn decode(bytes: Vec<u8>) -> Self {
        let style = TextStyle::of(&bytes);
        let from_utf16 = (style.encoding != UTF_8).then(|| style.encoding.decode_without_bom_handling(&bytes).0);
        Self { text: from_utf16.map(|text| text.as_bytes().to_vec()).unwrap_or(bytes), style }
    }

    /// The file's bytes, in the encoding that it had.
    pub fn encode(&self) -> Vec<u8> {
        self.style.encode(&self.text)
    }

    pub fn parse(&self) -> Result<Config> {
        Config::from_bytes(&self.text, Path::new(config::NAME))
    }

    /// The flag that counts among those with these names, which is the last.
    pub fn last(&self, names: &[&str]) -> Option<WrittenFlag> {
        self.find(names).pop()
    }

    /// Puts `new` in place of the flags with these names, or on a new line if there is none.
    pub fn set(&mut self, names: &[&str], new: &str) {
        if let Some(last) = self.last(names) {
            self.text.splice(last.span, new.bytes());
        } else {
            let newline = if cfg!(windows) && !self.style.has_newline() { "\r\n" } else { self.style.newline() };
            let is_in_line = self.text != BOM && self.text.last().is_some_and(|byte| !is_line_end(byte));
            self.text.extend([if is_in_line { newline } else { "" }, new, newline].concat().bytes());
        }
        self.find(names).into_iter().rev().skip(1).for_each(|earlier| self.cut(earlier.span));
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.find(names).into_iter().rev().for_each(|flag| self.cut(flag.span));
    }

    /// Removes a flag with the blanks after it, and its whole line if that has nothing else.
    fn cut(&mut self, span: Range<usize>) {
        let is_blank = |byte: &&u8| matches!(byte, b' ' | b'\t');
        let indent = span.start - self.text[..span.start].iter().rev().take_while(is_blank).count();
        let end = span.end + self.text[span.end..].iter().take_while(is_blank).count();
        let (before, after) = (&self.text[..indent], &self.text[end..]);
        let starts_line = before == BOM || before.last().is_none_or(is_line_end);
        let line_ending = if after.starts_with(b"\r\n") { 2 } else { after.len().min(1) };
        self.text.drain(match after.first().is_none_or(is_line_end) {
            true if starts_line => indent..end + line_ending,
            true => indent..end,
            false => span.start..end,
        });
    }

    fn find(&self, names: &[&str]) -> Vec<WrittenFlag> {
        let mut found = Vec::new();
        let mut start = if self.text.starts_with(BOM) { BOM.len() } else { 0 };
        for line in self.text[start..].split_inclusive(is_line_end) {
            // Only a comment can hold bytes that are not UTF-8, and no flag follows a comment.
            let valid = line.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let words = if config::has_flags(valid) { config::words_with_spans(valid) } else { Vec::new() };
            for (index, (word, span)) in words.iter().enumerate() {
                let Some((name, rest)) = split_flag(word).filter(|(name, _)| names.contains(name)) else { continue };
                let next = words.get(index + 1).filter(|(word, _)| rest.is_empty() && split_flag(word).is_none());
                let (value, end) =
                    next.map_or((rest.strip_prefix('=').unwrap_or(""), span.end), |(word, span)| (word, span.end));
                found.push(WrittenFlag {
                    name: name.into(),
                    value: value.into(),
                    span: start + span.start..start + end,
                });
            }
            start += line.len();
        }
        found
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn edited(old: &[u8]) -> Vec<u8> {
        let mut text = ConfigText::decode(old.to_vec());
        text.set(&["user"], "-user \"ada\"");
        text.remove(&["primenet", "d"]);
        text.encode()
    }

    #[test]
    fn a_change_touches_its_own_flags_and_nothing_else() {
        let comments: &[u8] = b"# -user a\r\n// -user b -d 1\r\n  ; -primenet\n! 8M -d\r\n\r\n#caf\xe9\r";
        for (old, new) in [
            (&b"-USER \"Bob B\"  -log 9 # -user \xe9\n"[..], &b"-user \"ada\"  -log 9 # -user \xe9\n"[..]),
            (b" --primenet -d=1 \r\n-user=b\r\n-D 210 -d 0", b"-user \"ada\"\r\n-D 210"),
            (b"-user a -log 9\n-d 1 # second card\n-user b", b"-log 9\n# second card\n-user \"ada\""),
            (b"-onEvent \"say -d 1\"", b"-onEvent \"say -d 1\"\r\n-user \"ada\"\r\n"),
        ] {
            assert_eq!(edited(&[BOM, comments, old].concat()), [BOM, comments, new].concat());
        }
        assert_eq!(edited(&[BOM, b"-d 0\n"].concat()), [BOM, b"-user \"ada\"\n"].concat());
    }

    #[test]
    fn utf16_stays_utf16() {
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        assert_eq!(edited(&utf16("\u{feff}-d 1\r\n# é")), utf16("\u{feff}# é\r\n-user \"ada\"\r\n"));
    }

    proptest! {
        #![proptest_config(crate::files::testing::seeded())]
        #[test]
        fn the_other_settings_survive_any_layout(
            old in "(((-user b|-d 1|-primenet|-log 5|-cpu \"a -d\")[ \t\u{a0}]{1,2}){0,3}(# -d 2)?(\n|\r\n|\r)){0,4}",
        ) {
            let new = ConfigText::decode(edited(old.as_bytes()));
            let words = new.parse().unwrap().words;
            for (word, count) in [("-user", 1), ("ada", 1), ("b", 0), ("-d", 0), ("1", 0), ("-primenet", 0)] {
                prop_assert_eq!(words.iter().filter(|found| *found == word).count(), count);
            }
            for kept in ["-log 5", "-cpu \"a -d\"", "# -d 2"] {
                prop_assert_eq!(str::from_utf8(&new.text).unwrap().matches(kept).count(), old.matches(kept).count());
            }
        }
    }
}
