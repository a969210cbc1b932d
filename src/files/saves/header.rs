//! The line of text that starts a save file or its trailer: words, some of them `name=value`.

use std::str::FromStr;

use anyhow::{Context, Result};

/// The length of the longest header, which is all that has to be read to tell what a file is.
pub const MAX_HEADER_BYTES: usize = 256;

pub struct Header<'a> {
    pub words: Vec<&'a str>,
}

impl<'a> Header<'a> {
    /// Splits a file into its header and the rest.
    pub fn split(bytes: &'a [u8]) -> Result<(Self, &'a [u8])> {
        let end = bytes.iter().take(MAX_HEADER_BYTES).position(|&b| b == b'\n').context("it has no header")?;
        let text = str::from_utf8(&bytes[..end]).ok().context("its header is not text")?;
        Ok((Self { words: text.split(' ').collect() }, &bytes[end + 1..]))
    }

    pub fn text(&self, name: &str) -> Result<&'a str> {
        let value = self.words.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        value.with_context(|| format!("its header lacks {name}="))
    }

    pub fn get<T: FromStr>(&self, name: &str) -> Result<T> {
        number(self.text(name)?)
    }
}

pub fn number<T: FromStr>(text: &str) -> Result<T> {
    text.parse().ok().context("a number in its header is damaged")
}

pub fn hex(text: &str) -> Result<u64> {
    u64::from_str_radix(text, 16).ok().context("a hex number in its header is damaged")
}
