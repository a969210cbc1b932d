//! The text of a work file. Edits change the bytes that they must and keep all others.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use encoding_rs::UTF_8;

use crate::files::disk;
use crate::files::text::TextStyle;
use crate::files::work::line::{Entry, span_in};

pub const MAX_FILE_BYTES: u64 = 32 << 20;

const BOM: &[u8] = "\u{feff}".as_bytes();

const MIXED_ENCODINGS: &str = "it seems to mix encodings, such as UTF-8 and UTF-16; save the whole file as UTF-8";

pub struct Worktodo {
    /// The text as UTF-8, with its byte order mark if it has one. Comments may hold any bytes.
    text: Vec<u8>,
    style: TextStyle,
}

/// A line that is neither blank nor a comment.
pub struct WorkLine<'a> {
    pub number: usize,
    /// The line without its comment, its ending and the blanks around it.
    pub text: &'a [u8],
    pub span: LineSpan,
}

/// The position of a line in the text. Any edit makes it invalid.
pub struct LineSpan {
    whole: Range<usize>,
    text_start: usize,
}

impl WorkLine<'_> {
    pub fn parse(&self) -> Result<Entry> {
        let entry = str::from_utf8(self.text).ok().context("it is not UTF-8 text").and_then(Entry::parse);
        // UTF-16 that is read as UTF-8 is full of zeros, and UTF-8 that is read as UTF-16 has no ASCII left.
        let is_in_other_encoding = self.text.contains(&0) || !self.text.iter().any(u8::is_ascii);
        entry.map_err(|error| if is_in_other_encoding { anyhow!(MIXED_ENCODINGS) } else { error })
    }
}

impl From<Vec<u8>> for Worktodo {
    fn from(text: Vec<u8>) -> Self {
        Self { style: TextStyle::of(&text), text }
    }
}

impl Worktodo {
    /// Reads a work file. A missing file counts as an empty one.
    pub fn read(path: &Path) -> Result<Self> {
        Self::decode(disk::read(path, MAX_FILE_BYTES)?.unwrap_or_default(), path)
    }

    /// Decodes the bytes of the file at `path`.
    pub fn decode(bytes: Vec<u8>, path: &Path) -> Result<Self> {
        let style = TextStyle::of(&bytes);
        if style.encoding == UTF_8 {
            return Ok(Self { text: bytes, style });
        }
        let text = style.encoding.decode_without_bom_handling_and_without_replacement(&bytes);
        let text = text.with_context(|| format!("{} is damaged UTF-16, or {MIXED_ENCODINGS}", path.display()))?;
        Ok(Self { text: text.as_bytes().to_vec(), style })
    }

    /// The text as UTF-8.
    pub fn bytes(&self) -> &[u8] {
        &self.text
    }

    /// The text in the encoding that the file had.
    pub fn encode(&self) -> Vec<u8> {
        self.style.encode(&self.text)
    }

    pub fn lines(&self) -> impl Iterator<Item = WorkLine<'_>> {
        let mut rest = &self.text[..];
        let raw_lines = std::iter::from_fn(move || {
            let end = rest.iter().position(|&b| b == b'\n' || b == b'\r');
            let length = end.map_or(rest.len(), |end| end + if rest[end..].starts_with(b"\r\n") { 2 } else { 1 });
            rest.split_off(..length).filter(|raw| !raw.is_empty())
        });
        raw_lines.zip(1..).filter_map(|(raw, number)| {
            let whole = raw.strip_prefix(BOM).unwrap_or(raw);
            let text = without_comment(whole);
            text.iter().any(|&byte| byte != 0).then(|| {
                let span = LineSpan { whole: span_in(&self.text, whole), text_start: span_in(&self.text, text).start };
                WorkLine { number, text, span }
            })
        })
    }

    /// Whether the text has Prime95's headings, such as `[Worker #1]`.
    pub fn has_worker_headings(&self) -> bool {
        let mut lines = self.text.strip_prefix(BOM).unwrap_or(&self.text).split(|&byte| byte == b'\n' || byte == b'\r');
        lines.any(|line| is_heading(line.trim_ascii()))
    }

    /// The lines that parse.
    pub fn entries(&self) -> impl Iterator<Item = (Entry, LineSpan)> {
        self.lines().filter_map(|line| Some((line.parse().ok()?, line.span)))
    }

    /// Finds the line for the same work as `wanted`. Other programs may add an AID to a line, or respell it, while it runs.
    pub fn find(&self, wanted: &Entry) -> Option<(Entry, LineSpan)> {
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

    pub fn remove(&mut self, line: LineSpan) {
        self.text.drain(line.whole);
    }

    /// Replaces `part` of a line's text.
    pub fn rewrite(&mut self, line: LineSpan, (part, new): (Range<usize>, impl AsRef<str>)) {
        self.text.splice(line.text_start + part.start..line.text_start + part.end, new.as_ref().bytes());
    }

    /// Adds a line at the top.
    pub fn prepend(&mut self, line: &[u8]) {
        let start = if self.text.starts_with(BOM) { BOM.len() } else { 0 };
        self.text.splice(start..start, [line, self.style.newline().as_bytes()].concat());
    }

    /// Adds whole lines, with the file's own line ending. The file ends in a newline afterwards, as other programs need.
    pub fn append(&mut self, lines: &[u8]) {
        let lines = lines.strip_prefix(BOM).unwrap_or(lines);
        let newline = if self.style.has_newline() { self.style } else { TextStyle::of(lines) }.newline().as_bytes();
        if !lines.is_empty() && !self.text.is_empty() && self.text != BOM && !self.text.ends_with(b"\n") {
            self.text.extend(newline);
        }
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            self.text.extend([line.strip_suffix(b"\r").unwrap_or(line), newline].concat());
        }
    }
}

fn is_heading(line: &[u8]) -> bool {
    line.get(..7).is_some_and(|start| start.eq_ignore_ascii_case(b"[Worker"))
}

fn without_comment(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii();
    if is_heading(line) || line.starts_with(b";") {
        return &[];
    }
    let comment = (0..line.len()).find(|&at| matches!(line[at..], [b'#', ..] | [b'/', b'/', ..] | [b'\\', b'\\', ..]));
    line[..comment.unwrap_or(line.len())].trim_ascii_end()
}
