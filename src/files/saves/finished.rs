//! Tells the saves of a finished test from those of a new one, which must not depend on them.
//!
//! Saves outlive their test if the number is prime, under `-noclean`, or if another program wrote them. A note in
//! `.prpll/`, which is written along with the result, lists them by a hash of their first bytes. A file that
//! cannot be read at that moment is listed by its name.

use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::{SaveFile, Saves};
use crate::files::disk;
use crate::files::names::private_file;
use crate::task::Work;

/// The number of bytes that a save is recognised by. They hold the header and the start of the residue.
const HASHED_BYTES: u64 = 4096;
const MAX_NOTE_BYTES: u64 = 32 << 20;

impl Saves {
    /// The note to write along with the result, and its text. None if no save will be left.
    ///
    /// P-1 needs none: it confirms nothing, and a later run may build on its saves to reach a higher B2.
    pub fn finished_note(&self, own_files_stay: bool) -> Result<Option<(PathBuf, String)>> {
        let staying: Vec<_> =
            self.all_files()?.into_iter().filter(|file| own_files_stay || !file.may_change()).collect();
        let line = |file: &SaveFile| fingerprint(&file.path).unwrap_or_else(|| name_of(&file.path)) + "\n";
        let text = staying.iter().map(line).collect();
        let is_needed = (own_files_stay || !staying.is_empty()) && !matches!(self.work, Work::Pm1(_));
        Ok(is_needed.then(|| (self.note_path(), text)))
    }

    /// Writes the note for a test that `has_finished` without one. Release 0.1.0 left such tests.
    pub fn add_missing_note(&self, has_finished: impl FnOnce() -> bool) -> Result<()> {
        if self.note_path().exists() || !has_finished() {
            return Ok(());
        }
        self.finished_note(true)?.map_or(Ok(()), |(path, text)| disk::write_atomically(&path, text.as_bytes()))
    }

    /// Moves the saves of a finished test into a folder of their own. Other programs' files are only passed over.
    pub(super) fn put_finished_away(&mut self) -> Result<()> {
        let Some(note) = disk::read(&self.note_path(), MAX_NOTE_BYTES)? else { return Ok(()) };
        let (note, mut files) = (String::from_utf8_lossy(&note), self.all_files()?);
        let is_listed = |entry: String| note.lines().any(|line| line == entry);
        files.retain(|file| fingerprint(&file.path).is_some_and(is_listed) || is_listed(name_of(&file.path)));
        let mut folders = (1..).map(|number| self.folder().join(format!("finished-{number}")));
        let folder = folders.find(|folder| !folder.exists()).unwrap_or_default();
        for file in &files {
            if file.may_change() {
                disk::rename(&file.path, &folder.join(name_of(&file.path)))?;
            } else {
                log::info!("{} belongs to a test that has finished, so it is not used", file.path.display());
                self.passed_over.insert(file.path.clone());
            }
        }
        // The new test will use the names of our files again.
        let is_free_name = |line: &str| {
            line.contains('.') && !files.iter().any(|file| !file.may_change() && name_of(&file.path) == line)
        };
        if note.lines().any(is_free_name) {
            let rest: String =
                note.lines().filter(|line| !is_free_name(line)).map(|line| format!("{line}\n")).collect();
            disk::write_atomically(&self.note_path(), rest.as_bytes())?;
        }
        if folder.exists() {
            log::info!("the saves of the test that has finished are now in {}; this one is new", folder.display());
        }
        Ok(())
    }

    fn note_path(&self) -> PathBuf {
        private_file(&self.folder(), ".finished")
    }
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn fingerprint(path: &Path) -> Option<String> {
    Some(hex::encode(Sha256::digest(disk::read_start(path, HASHED_BYTES).ok()??)))
}
