//! The text of a work file. Edits change the bytes that they must and keep all others.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8};

use super::disk;
use super::line::{Entry, span_in};

pub const MAX_FILE_BYTES: u64 = 32 << 20;

const BOM: &[u8] = "\u{feff}".as_bytes();

pub struct Worktodo(Vec<u8>);

/// A line that is neither blank nor a comment.
pub struct Line<'a> {
    pub number: usize,
    /// Without its comment, its ending and the blanks around it.
    pub text: &'a [u8],
    pub span: Span,
}

/// Where a line is, until the next edit.
pub struct Span {
    whole: Range<usize>,
    text_start: usize,
}

impl Line<'_> {
    pub fn parse(&self) -> Result<Entry> {
        Entry::parse(str::from_utf8(self.text).ok().context("it is not UTF-8 text")?)
    }
}

impl From<Vec<u8>> for Worktodo {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl Worktodo {
    /// A missing file is an empty one. UTF-16, which PowerShell writes, becomes UTF-8.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = disk::read(path, MAX_FILE_BYTES)?.unwrap_or_default();
        let Some((utf16, _)) = Encoding::for_bom(&bytes).filter(|(encoding, _)| *encoding != UTF_8) else {
            return Ok(bytes.into());
        };
        let (text, _, is_damaged) = utf16.decode(&bytes);
        ensure!(!is_damaged, "{} is damaged UTF-16; save it as UTF-8", path.display());
        Ok(text.into_owned().into_bytes().into())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let mut rest = &self.0[..];
        let raw_lines = std::iter::from_fn(move || {
            let end = rest.iter().position(|&b| b == b'\n' || b == b'\r');
            let length = end.map_or(rest.len(), |end| end + if rest[end..].starts_with(b"\r\n") { 2 } else { 1 });
            rest.split_off(..length).filter(|raw| !raw.is_empty())
        });
        raw_lines.zip(1..).filter_map(|(raw, number)| {
            let whole = raw.strip_prefix(BOM).unwrap_or(raw);
            let text = without_comment(whole);
            (!text.is_empty()).then(|| {
                let span = Span { whole: span_in(&self.0, whole), text_start: span_in(&self.0, text).start };
                Line { number, text, span }
            })
        })
    }

    /// The lines that parse.
    pub fn entries(&self) -> impl Iterator<Item = (Entry, Span)> {
        self.lines().filter_map(|line| Some((line.parse().ok()?, line.span)))
    }

    /// The line that `wanted` has become: other programs add an AID to a line, or respell it, while it runs.
    pub fn find(&self, wanted: &Entry) -> Option<(Entry, Span)> {
        let mut found = None;
        for (entry, span) in self.entries().filter(|(entry, _)| entry.is_same_work(wanted)) {
            if entry == *wanted {
                return Some((entry, span));
            }
            let likeness = (entry.aid() == wanted.aid(), entry.next_task() == wanted.next_task());
            if found.as_ref().is_none_or(|(best, _)| likeness > *best) {
                found = Some((likeness, (entry, span)));
            }
        }
        found.map(|(_, line)| line)
    }

    pub fn remove(&mut self, line: Span) {
        self.0.drain(line.whole);
    }

    /// Replaces `part` of a line's text.
    pub fn rewrite(&mut self, line: Span, (part, new): (Range<usize>, impl AsRef<str>)) {
        self.0.splice(line.text_start + part.start..line.text_start + part.end, new.as_ref().bytes());
    }

    /// Adds whole lines. The file ends in a newline afterwards, as other programs need.
    pub fn append(&mut self, lines: &[u8]) {
        let lines = lines.strip_prefix(BOM).unwrap_or(lines);
        if !lines.is_empty() {
            self.end_last_line();
            self.0.extend(lines);
            self.end_last_line();
        }
    }

    fn end_last_line(&mut self) {
        if !self.0.is_empty() && self.0 != BOM && !self.0.ends_with(b"\n") {
            self.0.push(b'\n');
        }
    }
}

fn without_comment(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii();
    let is_section = line.get(..7).is_some_and(|start| start.eq_ignore_ascii_case(b"[Worker"));
    if is_section || line.starts_with(b";") {
        return &[];
    }
    let comment = (0..line.len()).find(|&at| matches!(line[at..], [b'#', ..] | [b'/', b'/', ..] | [b'\\', b'\\', ..]));
    line[..comment.unwrap_or(line.len())].trim_ascii_end()
}
