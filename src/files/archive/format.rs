//! The file of `-export`: a tar archive whose last entry is the SHA-256 of every byte before that entry.
//!
//! The first entry, `task.json`, has the work lines. The others have the names that they have in a work folder.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tar::{Archive, EntryType, Header};

const VERSION: u32 = 1;
const MANIFEST: &str = "task.json";
const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const BLOCK: usize = 512;
/// The bytes of the checksum's entry and of the two empty blocks that end an archive.
const TAIL_BYTES: u64 = 4 * BLOCK as u64;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    pub exponent: u32,
    pub lines: Vec<String>,
}

impl Manifest {
    pub fn new(exponent: u32, lines: Vec<String>) -> Self {
        Self { version: VERSION, exponent, lines }
    }
}

pub struct ArchiveWriter {
    file: BufWriter<File>,
    hash: Sha256,
}

impl ArchiveWriter {
    pub fn create(path: &Path, manifest: &Manifest) -> Result<Self> {
        let mut writer = Self { file: BufWriter::new(File::create(path)?), hash: Sha256::new() };
        writer.add(MANIFEST, &serde_json::to_vec(manifest)?).map(|()| writer)
    }

    pub fn add(&mut self, name: &str, content: &[u8]) -> Result<()> {
        let entry = entry(name, content)?;
        self.hash.update(&entry);
        Ok(self.file.write_all(&entry)?)
    }

    /// Returns once the whole file is on the disk.
    pub fn finish(mut self) -> Result<()> {
        self.file.write_all(&tail(self.hash)?)?;
        Ok(self.file.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?)
    }
}

/// Passes each file to `visit`, with its name. The checksum comes last, so nothing may be trusted until this has returned.
///
/// `check` judges the manifest, and gives the most bytes that a file may have.
pub fn read(
    path: &Path,
    check: impl FnOnce(&Manifest) -> Result<u64>,
    mut visit: impl FnMut(&Manifest, &str, &[u8]) -> Result<()>,
) -> Result<Manifest> {
    let file = File::open(path)?;
    let body_bytes = file.metadata()?.len().checked_sub(TAIL_BYTES).context("it is cut short")?;
    let mut archive = Archive::new(Hashed { inner: BufReader::new(file).take(body_bytes), hash: Sha256::new() });
    // Raw entries keep the library from reading a long name of any size into memory.
    let mut entries = archive.entries()?.raw(true);
    let mut next = |limit: u64| -> Result<Option<(String, Vec<u8>)>> {
        let Some(mut entry) = entries.next().transpose().ok().context("it is damaged, or not a file of -export")?
        else {
            return Ok(None);
        };
        let is_plain = entry.header().entry_type() == EntryType::Regular && entry.size() <= limit;
        ensure!(is_plain, "it has an entry that is not a plain file, or is too large");
        let mut content = Vec::new();
        entry.read_to_end(&mut content)?;
        ensure!(content.len() as u64 == entry.size(), "it is cut short");
        Ok(Some((String::from_utf8_lossy(&entry.path_bytes()).into_owned(), content)))
    };
    let first = next(MAX_MANIFEST_BYTES)?.filter(|(name, _)| name == MANIFEST);
    let manifest = first.and_then(|(_, json)| serde_json::from_slice::<Manifest>(&json).ok());
    let manifest = manifest.context("it is damaged, or not a file of -export")?;
    ensure!(manifest.version == VERSION, "it is damaged, or from a later version of prpll");
    let limit = check(&manifest)?;
    while let Some((name, content)) = next(limit)? {
        visit(&manifest, &name, &content)?;
    }

    let (Hashed { inner, hash }, mut rest) = (archive.into_inner(), Vec::new());
    inner.into_inner().take(TAIL_BYTES + 1).read_to_end(&mut rest)?;
    ensure!(rest == tail(hash)?, "it is damaged or cut short: its checksum is wrong");
    Ok(manifest)
}

fn entry(name: &str, content: &[u8]) -> Result<Vec<u8>> {
    let mut header = Header::new_ustar();
    header.set_path(name)?;
    header.set_size(content.len() as u64);
    header.set_mode(0o644);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), content].concat();
    bytes.resize(bytes.len().next_multiple_of(BLOCK), 0);
    Ok(bytes)
}

fn tail(hash: Sha256) -> Result<Vec<u8>> {
    let mut bytes = entry("sha256.txt", hex::encode(hash.finalize()).as_bytes())?;
    bytes.resize(TAIL_BYTES as usize, 0);
    Ok(bytes)
}

/// A reader that hashes all that is read through it.
struct Hashed<R> {
    inner: R,
    hash: Sha256,
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&count| self.hash.update(&buffer[..count]))
    }
}
