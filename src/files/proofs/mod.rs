//! Proof residues and proof files.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use md5::{Digest, Md5};

use super::discovery::Discovery;
use super::disk;
use super::names::proof_folder;
use super::saves::Saves;
use super::saves::format::{residue_length, take_residue, take_residue_after_crc, with_crc};
use super::work::line::{MAX_LINE_BYTES, excerpt};
use crate::checkpoint::Proof;
use crate::math::Residue;
use crate::task::{ProofSummary, ResidueType, Task, Work};

/// The highest power that AutoPrimeNet uploads.
const MAX_POWER: u32 = 15;

/// The values that a PRP test keeps for its proof, each in `E/proof/<iteration>`.
#[derive(Clone)]
pub struct ProofResidues {
    dir: PathBuf,
    exponent: u32,
    /// The folders to read, of which the first is written to. The test may have begun without `-tmpDir`.
    folders: Vec<PathBuf>,
}

impl ProofResidues {
    pub fn new(dir: &Path, tmp_dir: Option<&Path>, exponent: u32) -> Self {
        let parents = tmp_dir.into_iter().chain([dir]);
        let folders = parents.map(|parent| parent.join(exponent.to_string()).join("proof")).collect();
        Self { dir: dir.to_owned(), exponent, folders }
    }

    /// The folder that residues are written to.
    pub fn folder(&self) -> &Path {
        &self.folders[0]
    }

    /// The size of one residue's file.
    pub fn bytes_each(&self) -> u64 {
        residue_length(self.exponent) as u64 + 4
    }

    /// The room for this test's residues: the free space on their disk, and the space that they already take there.
    pub fn room(&self) -> Result<u64> {
        let folder = self.folder();
        let existing = folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        let free = fs4::available_space(existing).with_context(|| format!("cannot measure {}", existing.display()))?;
        Ok(free + disk::list(folder)?.len() as u64 * self.bytes_each())
    }

    pub fn save(&self, iteration: u32, residue: &Residue) -> Result<()> {
        disk::write_atomically(&self.folder().join(iteration.to_string()), &with_crc(residue))
    }

    /// Whether a file of the right size is there. Unlike `load`, this costs nothing.
    pub fn has(&self, iteration: u32) -> bool {
        self.paths(iteration).any(|path| fs::metadata(path).is_ok_and(|file| file.len() == self.bytes_each()))
    }

    /// Reads a residue, or gives None if it is missing, unreadable or damaged.
    pub fn load(&self, iteration: u32) -> Option<Residue> {
        self.paths(iteration).find_map(|path| {
            let read = self.read(&path).inspect_err(|error| log::warn!("cannot use {}: {error:#}", path.display()));
            read.ok().flatten().map(|(residue, _)| residue)
        })
    }

    /// The paths to delete once the result is safe, each folder after its files. gpuowl's residues stay.
    pub fn leftovers(&self) -> Result<Vec<PathBuf>> {
        let task = Task::new(self.exponent, Work::Prp(ResidueType::Fermat));
        let taken_from_gpuowl = Saves::new(&self.dir, &task, 1).has_gpuowl_files()?;
        let is_gpuowls = |path: &Path| taken_from_gpuowl && matches!(self.read(path), Ok(Some((_, Layout::Gpuowl))));
        let mut leftovers = Vec::new();
        for folder in &self.folders {
            let is_residue = |name: &str| name.strip_suffix(".new").unwrap_or(name).parse::<u32>().is_ok();
            let files = disk::list(folder)?.into_iter().filter(|(name, path)| is_residue(name) && !is_gpuowls(path));
            leftovers.extend(files.map(|(_, path)| path));
            leftovers.extend(folder.ancestors().take(2).map(Path::to_owned));
        }
        Ok(leftovers)
    }

    /// The iterations that have a file, whether or not it is sound.
    pub fn iterations(&self) -> BTreeSet<u32> {
        let files = self.folders.iter().flat_map(|folder| disk::list(folder).unwrap_or_default());
        files.filter_map(|(name, _)| name.parse().ok()).collect()
    }

    /// Passes on each sound residue as our own file has it, with its path in a work folder.
    pub fn for_each_sound(&self, mut visit: impl FnMut(String, &[u8]) -> Result<()>) -> Result<()> {
        let mut sound = self.iterations().into_iter().filter_map(|iteration| Some((iteration, self.load(iteration)?)));
        sound.try_for_each(|(iteration, residue)| {
            visit(format!("{}/proof/{iteration}", self.exponent), &with_crc(&residue))
        })
    }

    /// Checks that the bytes are those of a sound residue's file.
    pub fn check_bytes(&self, mut bytes: &[u8]) -> Result<()> {
        ensure!(bytes.len() as u64 == self.bytes_each(), "it has the wrong size");
        take_residue_after_crc(self.exponent, &mut bytes).map(drop)
    }

    fn paths(&self, iteration: u32) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().map(move |folder| folder.join(iteration.to_string()))
    }

    fn read(&self, path: &Path) -> Result<Option<(Residue, Layout)>> {
        let Some(bytes) = disk::read_start(path, self.bytes_each() + 1)? else { return Ok(None) };
        ensure!(bytes.len() as u64 == self.bytes_each(), "it has the wrong size");
        if let Ok(residue) = take_residue_after_crc(self.exponent, &mut &bytes[..]) {
            return Ok(Some((residue, Layout::Prpll)));
        }
        let crc = bytes.last_chunk().map(|crc| u32::from_le_bytes(*crc));
        Ok(Some((take_residue(self.exponent, &mut &bytes[..], crc)?, Layout::Gpuowl)))
    }
}

/// The space that residues may use in `parent`: what is free, and what the residues of running tests will set free.
pub fn room_for_residues(parent: &Path) -> Result<u64> {
    let folders = disk::list(parent)?.into_iter().filter(|(name, _)| name.parse::<u32>().is_ok());
    let files = folders.flat_map(|(_, path)| disk::list(&path.join("proof")).unwrap_or_default());
    Ok(fs4::available_space(parent)? + files.flat_map(|(_, path)| disk::length(&path)).sum::<u64>())
}

/// The place of the CRC in a residue's file. PRPLL puts it before the residue, and gpuowl after it.
enum Layout {
    Prpll,
    Gpuowl,
}

/// Writes a verified proof in `proof-tmp/` and renames it into `proof/`, where uploaders look.
pub fn publish_proof(dir: &Path, task: &Task, proof: &Proof) -> Result<ProofSummary> {
    let (exponent, power) = (task.exponent, proof.middles.len() as u32);
    let factors: String = task.known_factors.iter().map(|factor| format!("/{factor}")).collect();
    let mut bytes =
        format!("PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER={power}\nNUMBER=M{exponent}{factors}\n").into_bytes();
    for residue in [&proof.last].into_iter().chain(&proof.middles) {
        bytes.extend(residue.to_le_bytes(packed_length(exponent)));
    }
    let md5: [u8; 16] = Md5::digest(&bytes).into();

    let (name, discovery) = (format!("{exponent}-{power}.proof"), Discovery::new(dir, exponent));
    // Any uploader may delete what is in `proof/`, so a new prime gets its own copy first.
    if discovery.exists() {
        discovery.keep(&name, &bytes)?;
    }

    // A proof for other known factors has the same name, and may still be waiting for its upload.
    let mut path = proof_folder(dir).join(name);
    if disk::read_start(&path, bytes.len() as u64 + 1)?.is_some_and(|other| other != bytes) {
        path.set_file_name(format!("{exponent}-{power}-{}.proof", hex::encode(&md5[..4])));
    }
    // A rename cannot cross from one disk to another, and `proof/` may be a link to another.
    let unfinished = disk::follow_links(&proof_folder(dir)).with_file_name("proof-tmp");
    disk::write_by_way_of(&unfinished.join(format!("{exponent}.new")), &path, &bytes)?;
    Ok(ProofSummary { power, md5 })
}

/// Reads a proof and the test that it claims, refusing what cannot be valid before any arithmetic.
pub fn read_proof(path: &Path, max_exponent: u32) -> Result<(Task, Proof)> {
    let read = || {
        let header = ProofHeader::read(path)?;
        let (exponent, length) = (header.task.exponent, packed_length(header.task.exponent));
        ensure!(exponent <= max_exponent, "its exponent is above the limit of {max_exponent}");
        header.task.check()?;
        let bytes = disk::read(path, header.file_length())?.context("it has gone")?;
        let body = bytes.get(header.length..).filter(|_| bytes.len() as u64 == header.file_length());
        let residues = body.context("it has changed")?.chunks(length).map(|bytes| nonzero_residue(exponent, bytes));
        let mut middles = residues.collect::<Result<Vec<_>>>()?;
        anyhow::Ok((header.task, Proof { last: middles.remove(0), middles }))
    };
    read().with_context(|| format!("{} is not a usable proof", path.display()))
}

pub struct ProofHeader {
    pub task: Task,
    power: u32,
    length: usize,
}

impl ProofHeader {
    /// Reads the header, and checks that the file is as long as its header says.
    pub fn read(path: &Path) -> Result<Self> {
        let start = disk::read_start(path, 2 * MAX_LINE_BYTES as u64)?.context("there is no such file")?;
        let header = Self::parse(&start)?;
        let (found, expected) = (fs::metadata(path)?.len(), header.file_length());
        ensure!(found == expected, "it has {found} bytes where its header calls for {expected}");
        Ok(header)
    }

    fn parse(start: &[u8]) -> Result<Self> {
        let lines: Vec<_> = start.split_inclusive(|&b| b == b'\n').take(5).collect();
        ensure!(lines.first() == Some(&&b"PRP PROOF\n"[..]), "it does not start with the line PRP PROOF");
        let value = |index: usize, name: &str| {
            let line = lines.get(index).and_then(|line| str::from_utf8(line).ok()?.strip_suffix('\n'));
            line.and_then(|line| line.strip_prefix(name)).with_context(|| format!("its header lacks {name}"))
        };
        for (index, name, supported) in [(1, "VERSION=", "2"), (2, "HASHSIZE=", "64")] {
            let found = value(index, name)?;
            ensure!(found == supported, "{name}{} is not supported, only {supported}", excerpt(found));
        }
        let power = value(3, "POWER=")?;
        let Some(power) = power.parse().ok().filter(|power| (1..=MAX_POWER).contains(power)) else {
            bail!("POWER={} is not supported, only a single proof of power 1 to {MAX_POWER}", excerpt(power));
        };
        ensure!(value(4, "BASE=").is_err(), "bases other than 3 are not supported");

        let mut numbers = value(4, "NUMBER=M")?.split('/');
        let exponent = numbers.next().and_then(|text| text.parse().ok()).context("its exponent is not below 2^32")?;
        let known_factors: Vec<_> = numbers.map(str::parse).collect::<Result<_, _>>().context("a factor is damaged")?;
        let residue_type = if known_factors.is_empty() { ResidueType::Fermat } else { ResidueType::Cofactor };
        let task = Task { known_factors, ..Task::new(exponent, Work::Prp(residue_type)) };
        Ok(Self { task, power, length: lines.iter().map(|line| line.len()).sum() })
    }

    fn file_length(&self) -> u64 {
        self.length as u64 + u64::from(self.power + 1) * packed_length(self.task.exponent) as u64
    }
}

/// The bytes of a residue in a proof or a start value. Unlike in a save, it is not padded to a word.
pub fn packed_length(exponent: u32) -> usize {
    exponent.div_ceil(8) as usize
}

/// Reads a residue and refuses zero, which would satisfy every equation that a proof or a check sets.
pub fn nonzero_residue(exponent: u32, bytes: &[u8]) -> Result<Residue> {
    let residue = Residue::from_le_bytes(exponent, bytes)?;
    ensure!(!residue.is_zero(), "it holds a zero residue");
    Ok(residue)
}
