//! Checks all that an archive holds, without writing anything. An archive may come from anybody.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::format::{self, Manifest};
use super::{OnBytes, Place};
use crate::files::proofs::{ProofResidues, nonzero_residue, packed_length};
use crate::files::saves::{Saves, max_save_bytes};
use crate::files::work::Worktodo;
use crate::files::work::line::{Entry, excerpt};
use crate::files::{CertStart, disk};
use crate::task::{Task, Work};

const MAX_LINES: usize = 20;
/// The most files, which is several times the residues of the highest power.
const MAX_FILES: usize = 1 << 16;

/// What a sound archive holds.
pub struct Contents {
    pub lines: Vec<String>,
    pub entries: Vec<Entry>,
    /// The size and the hash of each file, by its place in the work folder.
    pub files: BTreeMap<PathBuf, (u64, [u8; 32])>,
}

impl Contents {
    pub fn check(archive: &Path, place: &Place, progress: OnBytes) -> Result<Self> {
        Self::read(archive, place, progress, |_, _| Ok(()))
    }

    /// Passes each sound file to `visit`, with its place in the work folder.
    pub fn read(
        archive: &Path,
        place: &Place,
        progress: OnBytes,
        mut visit: impl FnMut(&Path, &[u8]) -> Result<()>,
    ) -> Result<Self> {
        let mut files = BTreeMap::new();
        let limit = |manifest: &Manifest| entries_of(manifest, place).map(|_| max_save_bytes(manifest.exponent));
        let manifest = format::read(archive, limit, |manifest, name, bytes| {
            progress(bytes.len() as u64)?;
            let path = place_for(&entries_of(manifest, place)?, place, name, bytes);
            let path = path.with_context(|| format!("its entry {} cannot be used", excerpt(name)))?;
            let is_new = files.insert(path.clone(), (bytes.len() as u64, Sha256::digest(bytes).into())).is_none();
            ensure!(is_new && files.len() <= MAX_FILES, "it has a file twice, or too many");
            visit(&path, bytes)
        })?;
        Ok(Self { entries: entries_of(&manifest, place)?, lines: manifest.lines, files })
    }

    /// Whether the archive has this file, with the content that it has on the disk.
    pub fn has_copy_of(&self, path: &Path) -> Result<bool> {
        let Some(&(size, hash)) = self.files.get(path) else { return Ok(false) };
        Ok(disk::read_start(path, size + 1)?.is_some_and(|bytes| Sha256::digest(bytes)[..] == hash))
    }
}

/// The tasks that the lines will run. A line with a P-1 before its test has two.
pub fn tasks_of(entries: &[Entry]) -> Vec<Task> {
    let mut tasks: Vec<_> = entries.iter().flat_map(|entry| [entry.next_task(), entry.task.clone()]).collect();
    tasks.dedup();
    tasks
}

fn entries_of(manifest: &Manifest, place: &Place) -> Result<Vec<Entry>> {
    ensure!((1..=MAX_LINES).contains(&manifest.lines.len()), "it has no work line, or over {MAX_LINES}");
    let entry_of = |line: &String| {
        let text = Worktodo::from(line.clone().into_bytes());
        let is_one_line = text.lines().map(|line| line.text).eq([line.as_bytes()]) && !line.contains(char::is_control);
        ensure!(is_one_line, "it is not a single line");
        let entry = Entry::parse(line)?;
        ensure!(entry.task.exponent == manifest.exponent, "it is for another exponent");
        entry.check(place.max_exponent).map(|()| entry)
    };
    manifest.lines.iter().map(entry_of).collect::<Result<_>>().context("its work line cannot be run")
}

/// The place of a file that is sound and belongs to one of the lines. The name is only ever compared with names of our own.
fn place_for(entries: &[Entry], place: &Place, name: &str, bytes: &[u8]) -> Result<PathBuf> {
    for task in tasks_of(entries) {
        let exponent = task.exponent;
        let iteration = name.strip_prefix(&format!("{exponent}/proof/")).and_then(|digits| digits.parse::<u32>().ok());
        if let (Work::Prp(_), Some(iteration)) = (task.work, iteration.filter(|&iteration| iteration <= exponent)) {
            let residues = ProofResidues::new(place.dir, place.tmp_dir, exponent);
            return residues.check_bytes(bytes).map(|()| residues.folder().join(iteration.to_string()));
        }
        if matches!(task.work, Work::Cert { .. }) && name == format!("M{exponent}.cert") {
            ensure!(bytes.len() == packed_length(exponent), "it has the wrong size");
            return nonzero_residue(exponent, bytes).map(|_| CertStart::new(place.dir, exponent).path().to_owned());
        }
        if let Some(path) = Saves::new(place.dir, &task, 1).place_for(name, bytes)? {
            return Ok(path);
        }
    }
    anyhow::bail!("it is no file of this task")
}
