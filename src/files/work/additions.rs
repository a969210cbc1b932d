//! The `.add` files, whose lines are moved to the end of a work file.
//!
//! A program may hold an `.add` file open and write a line now and then. So the file is not deleted but renamed into
//! `.prpll/`, where that program goes on writing to it. Its new name says how many of its bytes have been moved.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;

use super::text::{MAX_FILE_BYTES, Worktodo};
use crate::files::disk;
use crate::files::names::private_file;

/// The time without a change after which a last line that lacks its newline counts as complete.
const TIME_TO_END_A_LINE: Duration = Duration::from_secs(3);
/// The time without a change after which a taken file is deleted.
const TIME_TO_KEEP: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// An `.add` file under its name in `.prpll/`, which is `<name>.<microseconds when taken>.<bytes moved>`.
pub struct TakenFile {
    pub path: PathBuf,
    taken_at: SystemTime,
    pub moved: u64,
}

impl TakenFile {
    /// Renames the file. If `add` is a link, it stays one, and the next writer creates its target anew.
    pub fn take(add: &Path) -> Result<()> {
        let (add, now) = (disk::follow_links(add), UNIX_EPOCH.elapsed().unwrap_or_default().as_micros());
        disk::rename(&add, &private_file(&add, &format!(".{now:020}.0")))
    }

    /// The files that have been taken from this name, oldest first.
    pub fn list(add: &Path) -> Result<Vec<Self>> {
        let prefix = private_file(&disk::follow_links(add), ".");
        let start = prefix.file_name().unwrap_or_default().to_string_lossy();
        let parse = |(name, path): (String, PathBuf)| {
            let (taken_at, moved) = name.strip_prefix(&*start)?.split_once('.')?;
            let taken_at = UNIX_EPOCH.checked_add(Duration::from_micros(taken_at.parse().ok()?))?;
            Some(Self { path, taken_at, moved: moved.parse().ok()? })
        };
        Ok(disk::list(disk::folder_of(&prefix))?.into_iter().filter_map(parse).collect())
    }

    pub fn has_grown(&self) -> bool {
        disk::length(&self.path).is_ok_and(|length| length > self.moved)
    }

    /// The length up to which the file's lines can be moved. None if there are no new ones, or if the writer
    /// seems to be in the middle of a line.
    pub fn ready_length(&self) -> Result<Option<u64>> {
        let bytes = disk::read(&self.path, MAX_FILE_BYTES)?.unwrap_or_default();
        let length = bytes.len() as u64;
        let is_ended = Worktodo::decode(bytes, &self.path).is_ok_and(|text| text.bytes().ends_with(b"\n"));
        let is_recent = self.modified().elapsed().is_ok_and(|age| age < TIME_TO_END_A_LINE);
        Ok((length > self.moved && (is_ended || !is_recent)).then_some(length))
    }

    pub fn path_after_moving(&self, length: u64) -> PathBuf {
        self.path.with_extension(length.to_string())
    }

    pub fn has_expired(&self) -> bool {
        !self.has_grown() && self.modified().max(self.taken_at).elapsed().is_ok_and(|age| age > TIME_TO_KEEP)
    }

    fn modified(&self) -> SystemTime {
        fs::metadata(&self.path).and_then(|file| file.modified()).unwrap_or(UNIX_EPOCH)
    }
}

/// The lines in a range of a taken file's bytes.
pub struct NewLines {
    /// The beginning of the first line, if it was moved before the rest of it had been written.
    fragment: Worktodo,
    lines: Vec<u8>,
}

impl NewLines {
    pub fn read(path: &Path, start: u64, end: u64) -> Result<Self> {
        let read = |length| Worktodo::decode(disk::read_start(path, length)?.unwrap_or_default(), path);
        let (before, all) = (read(start)?, read(end)?);
        let line_start = before.bytes().iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
        let lines = all.bytes().get(line_start..).unwrap_or_default().to_vec();
        Ok(Self { fragment: before.bytes()[line_start..].to_vec().into(), lines })
    }

    /// Appends the lines. The first replaces its fragment, and is left out if the fragment has already run as the same work.
    pub fn append_to(&self, work: &mut Worktodo) {
        let mut lines = Worktodo::from(self.lines.clone());
        if let Some(fragment) = self.fragment.lines().next() {
            let queued = work.lines().filter(|line| line.text == fragment.text).last().map(|line| line.span);
            let is_same = |whole: &_| fragment.parse().is_ok_and(|fragment| fragment.is_same_work(whole));
            let repeated = lines.lines().next().filter(|line| line.parse().is_ok_and(|whole| is_same(&whole)));
            match (queued, repeated.map(|line| line.span)) {
                (Some(span), _) => work.remove(span),
                (None, Some(span)) => lines.remove(span),
                (None, None) => {}
            }
        }
        work.append(lines.bytes());
    }
}
