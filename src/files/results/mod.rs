//! Results files, which have one JSON object on each line and are only ever appended to.

mod record;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::disk;
use super::names::{files_of_all_workers, private_folder};
use super::text::TextStyle;
use record::Program;
pub use record::{FftUsed, Findings, PROGRAM_NAME, PROGRAM_VERSION, Reporter, ResultRecord, Verdict};

/// The limit on a results file, which is room for some 200,000 results.
const MAX_FILE_BYTES: u64 = 256 << 20;
/// The number of bytes that are read to learn a file's encoding and line ending. The first line ends within them.
const STYLE_SAMPLE_BYTES: u64 = 32 << 10;

/// A line of a results file.
pub struct ResultLine {
    pub text: String,
    pub content: Content,
}

pub enum Content {
    Ours(Box<ResultRecord>),
    OfAnotherProgram,
    /// A result that cannot be understood, with the reason.
    Unreadable(String),
}

impl ResultLine {
    pub fn record(&self) -> Option<&ResultRecord> {
        if let Content::Ours(record) = &self.content { Some(record) } else { None }
    }

    /// Returns None for a line that is no result, such as a user's note or a line that is still being written.
    pub fn parse(text: &str, path: &Path) -> Option<Self> {
        #[derive(Deserialize)]
        struct Signed {
            program: Program,
        }
        let unreadable = |why: &str| Content::Unreadable(format!("a result in {} {why}", path.display()));
        // These are the ways in which `{"` looks when UTF-16 is read as UTF-8, and UTF-8 as UTF-16.
        let content = if ["{\0\"", "\u{227b}", "\u{7b22}", "\u{7b0a}"]
            .iter()
            .any(|mark| text.contains(mark) && !text.ends_with('}'))
        {
            unreadable("has another encoding than the file's start; save the whole file as UTF-8")
        } else {
            let json = serde_json::from_str(text).ok().filter(serde_json::Value::is_object)?;
            match ResultRecord::deserialize(&json) {
                _ if !Signed::deserialize(&json).is_ok_and(|signed| signed.program.is_ours()) => {
                    Content::OfAnotherProgram
                }
                Ok(record) => Content::Ours(Box::new(record)),
                Err(error) => unreadable(&format!(
                    "is damaged ({}); correct or remove it",
                    super::work::line::excerpt(&error.to_string())
                )),
            }
        };
        Some(Self { text: text.into(), content })
    }
}

/// The `wanted` results in these files, each file counted once. A parsed line takes much room, so few should be wanted.
pub fn read_results(
    paths: impl IntoIterator<Item = PathBuf>,
    mut wanted: impl FnMut(&str) -> bool,
) -> Result<Vec<ResultLine>> {
    let (mut seen, mut results) = (HashSet::new(), Vec::new());
    // The results may go to a device or a pipe, which cannot be read back.
    let is_new_file = |path: &PathBuf| path.is_file() && path.canonicalize().is_ok_and(|file| seen.insert(file));
    for path in paths.into_iter().filter(is_new_file) {
        let bytes = disk::read(&path, MAX_FILE_BYTES)?.unwrap_or_default();
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let lines = text.lines().map(str::trim).filter(|line| wanted(line));
        results.extend(lines.filter_map(|line| ResultLine::parse(line, &path)));
    }
    Ok(results)
}

/// The results of this program for an exponent, from all workers. `named` is a results file that may have any name.
pub fn results_of(dir: &Path, named: Option<&Path>, exponent: u32) -> Result<Vec<ResultRecord>> {
    let digits = exponent.to_string();
    let lines = all_results(dir, named, |line| line.contains(&digits))?;
    Ok(lines.iter().filter_map(ResultLine::record).filter(|result| result.exponent == exponent).cloned().collect())
}

/// The `wanted` results of all workers and programs, each once.
pub fn all_results(dir: &Path, named: Option<&Path>, wanted: impl Fn(&str) -> bool) -> Result<Vec<ResultLine>> {
    let paths = files_of_all_workers(dir, "results")?.into_iter().chain(named.map(Path::to_owned));
    let mut seen = HashSet::new();
    read_results(paths.chain([remembered(dir)]), |line| wanted(line) && seen.insert(line.to_owned()))
}

/// Keeps a copy of a result that makes later work needless. Many users empty their results file after submitting it.
pub fn remember(dir: &Path, result: &serde_json::Value) -> Result<()> {
    let matters_later = result.get("aid").is_some() || result.get("factors").is_some();
    if matters_later { append_once(&remembered(dir), 0, &result.to_string()) } else { Ok(()) }
}

fn remembered(dir: &Path) -> PathBuf {
    private_folder(dir).join("finished.jsonl")
}

/// Adds a line, which starts on its own even if the last one was never ended.
pub fn append_line(path: &Path, line: &str) -> Result<()> {
    append_once(path, disk::length(path)?, line)
}

/// Makes sure that `line` is in the file, on a line of its own, somewhere after the first `offset` bytes.
/// An earlier attempt may have written all of it, or a part. The line gets the file's encoding and line ending.
pub fn append_once(path: &Path, offset: u64, line: &str) -> Result<()> {
    let length = disk::length(path)?;
    // A file that has shrunk was replaced meanwhile.
    let offset = if offset <= length { offset } else { 0 };
    let style = TextStyle::of(&disk::read_start(path, offset.min(STYLE_SAMPLE_BYTES))?.unwrap_or_default());
    let line_feed = style.encode(b"\n");

    // The tail begins with the character before the offset. The start of the file counts as the end of a line.
    let mut tail = if offset == 0 { line_feed.clone() } else { Vec::new() };
    let read_tail = |mut file: File| {
        file.seek(SeekFrom::Start(offset.saturating_sub(line_feed.len() as u64)))?;
        // A device may never end.
        file.take(length).read_to_end(&mut tail)
    };
    disk::if_present(File::open(path).and_then(read_tail))
        .with_context(|| format!("cannot read {}", path.display()))?;

    let with_ending = |newline: &str| style.encode(format!("\n{line}{newline}").as_bytes());
    let is_there =
        ["\n", "\r\n"].map(with_ending).iter().any(|whole| tail.windows(whole.len()).any(|part| part == whole));
    let whole = with_ending(style.newline());
    let written = (0..=whole.len()).rfind(|&count| is_there || tail.ends_with(&whole[..count])).unwrap_or(0);
    // Even with nothing missing, the earlier attempt may not have been synced.
    disk::append(path, &whole[written..])
}
