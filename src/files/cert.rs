//! The start value of a Cert. Its file has no checksum, so one is kept beside it from the moment that we first have it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use md5::{Digest, Md5};

use super::disk;
use super::names::private_file;
use super::proofs::{nonzero_residue, packed_length};
use super::work::line::Entry;
use crate::math::Residue;
use crate::task::Work;

pub struct CertStart {
    exponent: u32,
    path: PathBuf,
    /// The file with the value's MD5, and then the squarings and the AID of the Cert that the value is for.
    checksum_path: PathBuf,
}

impl CertStart {
    pub fn new(dir: &Path, exponent: u32) -> Self {
        let path = dir.join(format!("M{exponent}.cert"));
        Self { exponent, checksum_path: private_file(&path, ".md5"), path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Stores a value that has just been downloaded and checked.
    pub fn write(&self, entry: &Entry, value: &[u8]) -> Result<()> {
        self.write_checksum(entry, value)?;
        disk::write_atomically(&self.path, value)
    }

    /// Checks that the value is fit for this line. One that another program has downloaded gets its checksum now.
    pub fn check_for(&self, entry: &Entry) -> Result<()> {
        if self.recorded()?.is_none_or(|(_, cert)| cert != identify(entry)) {
            let bytes = self.read_bytes()?;
            nonzero_residue(self.exponent, &bytes).with_context(|| self.complaint("is damaged"))?;
            // A full disk is reported by the first save.
            let _ = self.write_checksum(entry, &bytes);
        }
        self.read().map(drop)
    }

    pub fn read(&self) -> Result<Residue> {
        let bytes = self.read_bytes()?;
        let is_unchanged = self.recorded()?.is_none_or(|(md5, _)| md5 == hex::encode(Md5::digest(&bytes)));
        let checksum_path = self.checksum_path.display();
        ensure!(is_unchanged, self.complaint(&format!("no longer has the checksum in {checksum_path}")));
        nonzero_residue(self.exponent, &bytes).with_context(|| self.complaint("is damaged"))
    }

    /// The files to delete along with the Cert's line, so that the exponent's next Cert cannot take them for its own.
    pub fn files(self) -> Vec<PathBuf> {
        vec![self.path, self.checksum_path]
    }

    fn read_bytes(&self) -> Result<Vec<u8>> {
        let length = packed_length(self.exponent);
        let bytes = disk::read_start(&self.path, length as u64 + 1)?;
        let path = self.path.display();
        let bytes = bytes.with_context(|| format!("its start value {path} is missing; download it from PrimeNet"))?;
        ensure!(bytes.len() == length, self.complaint(&format!("is not {length} bytes long")));
        Ok(bytes)
    }

    fn recorded(&self) -> Result<Option<(String, String)>> {
        let bytes = disk::read_start(&self.checksum_path, 256)?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).split_once(' ').map(|(md5, cert)| (md5.into(), cert.into())))
    }

    fn write_checksum(&self, entry: &Entry, value: &[u8]) -> Result<()> {
        let text = format!("{} {}", hex::encode(Md5::digest(value)), identify(entry));
        disk::write_atomically(&self.checksum_path, text.as_bytes())
    }

    fn complaint(&self, what: &str) -> String {
        format!("its start value {} {what}; download it again", self.path.display())
    }
}

fn identify(entry: &Entry) -> String {
    let squarings = if let Work::Cert { squarings } = entry.task.work { squarings } else { 0 };
    format!("{squarings} {}", entry.aid().map_or("N/A".into(), ToString::to_string))
}

#[test]
fn a_start_value_must_be_whole_not_zero_and_unchanged() {
    let dir = tempfile::tempdir().unwrap();
    let start = CertStart::new(dir.path(), 13);
    let check = |squarings: u32, bytes: &[u8]| {
        std::fs::write(&start.path, bytes).unwrap();
        start.check_for(&Entry::parse(&format!("Cert=1,2,13,-1,{squarings}")).unwrap()).is_ok()
    };
    assert!(start.read().is_err());
    assert!([&[3][..], &[3, 0, 0], &[0, 0], &[3, 32]].iter().all(|bytes| !check(5, bytes)));
    assert!(check(5, &[3, 1]) && start.read().unwrap().res64() == 259);
    assert!(!check(5, &[3, 2]) && start.read().is_err());
    assert!(check(5, &[3, 1]), "it has been downloaded again");
    assert!(check(6, &[3, 2]), "it is another Cert");
}
