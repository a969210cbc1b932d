//! The kernel cache: a folder of small files, each of which can be made again if it is lost.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// The days after which an unused entry is deleted. A slow card takes months over one test, and reads its kernels only
/// when it starts.
const UNUSED_DAYS: u32 = 180;
/// The most that the cache keeps, which is enough for the kernels of several searches by `-tune`.
const MAX_BYTES: u64 = 512 << 20;
const FINGERPRINT_DIGITS: usize = 32;

/// A folder of entries. An entry's name is a fingerprint, perhaps after a word and a hyphen.
#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// The user's own cache, or None if the user has no folder for caches.
    pub fn of_user() -> Option<Self> {
        let named = std::env::var_os("PRPLL_CACHE").map(PathBuf::from);
        named.or_else(|| Some(dirs::cache_dir()?.join("prpll"))).map(Self::at)
    }

    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// An entry begins with the SHA-256 of the rest, since a driver may crash on a damaged binary.
    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let file = self.folder.join(name);
        let bytes = fs::read(&file).ok()?;
        let (digest, content) = bytes.split_at_checked(Sha256::output_size())?;
        // The file's time tells `prune` when it was last used.
        if age(&file) > DAY {
            let _ = File::options().write(true).open(&file).and_then(|file| file.set_modified(SystemTime::now()));
        }
        (Sha256::digest(content)[..] == *digest).then(|| content.to_vec())
    }

    /// A failure only costs time at the next start, so it is not an error.
    pub fn write(&self, name: &str, content: &[u8]) {
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            let mut entry = tempfile::NamedTempFile::new_in(&self.folder)?;
            entry.write_all(&[&Sha256::digest(content)[..], content].concat())?;
            entry.persist(self.folder.join(name))?;
            Ok(())
        };
        write().unwrap_or_else(|error| log::debug!("cannot write to the kernel cache: {error}"));
    }

    pub fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.folder.join(name));
    }

    /// Deletes the entries that have long been unused, and the least recently used if there are too many.
    pub fn prune(&self) {
        self.prune_to(MAX_BYTES);
    }

    fn prune_to(&self, max_bytes: u64) {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        // The user may have named a folder that holds other files too.
        let entries = files.filter(|file| file.file_name().to_str().is_some_and(is_entry));
        let mut entries: Vec<_> = entries.map(|file| (age(&file.path()), file.path())).collect();
        entries.sort();
        let mut bytes = 0;
        for (age, file) in entries {
            bytes += file.metadata().map_or(0, |facts| facts.len());
            if bytes > max_bytes || age > DAY * UNUSED_DAYS {
                let _ = fs::remove_file(file);
            }
        }
    }
}

fn is_entry(name: &str) -> bool {
    let fingerprint = name.split_once('-').map_or(name, |(_, rest)| rest);
    fingerprint.len() == FINGERPRINT_DIGITS && fingerprint.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn age(file: &Path) -> Duration {
    file.metadata().and_then(|facts| facts.modified()).ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::fingerprint;

    #[test]
    fn pruning_spares_what_is_in_use_and_what_is_not_an_entry() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().into());
        let [fresh, older, used, unused] = ["a", "b", "c", "d"].map(|text| fingerprint(&[text]));
        let names = [fresh, format!("plan-{older}"), used, unused, "notes.txt".to_owned()];
        for (name, days) in names.iter().zip([0, 30, 400, 400, 400]) {
            cache.write(name, &[0; 68]);
            let file = File::options().write(true).open(folder.path().join(name)).unwrap();
            file.set_modified(SystemTime::now() - DAY * days).unwrap();
        }
        let left = || names.each_ref().map(|name| folder.path().join(name).exists());
        assert!(cache.read(&names[2]).is_some());
        cache.prune();
        assert_eq!(left(), [true, true, true, false, true]);
        cache.prune_to(250);
        assert_eq!(left(), [true, false, true, false, true]);
    }
}
