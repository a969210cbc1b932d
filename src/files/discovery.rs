//! `prime-E/`: the record of a new Mersenne prime, with copies of what others ask for. Nothing in it is ever deleted.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::disk;
use super::results::append_line;
use crate::known_primes;
use crate::task::Task;

const PREFIX: &str = "prime-";
const TESTS_FILE: &str = "tests.jsonl";
const MAX_TESTS_BYTES: u64 = 1 << 20;
const VERSION: u32 = 1;

pub struct Discovery {
    pub exponent: u32,
    pub folder: PathBuf,
}

/// A line of `tests.jsonl`. The first line is the test that found the prime.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrimeTest {
    version: u32,
    pub exponent: u32,
    /// The kind of test, `PRP` or `LL`.
    pub test: String,
    pub is_prime: bool,
    pub is_confirmation: bool,
    /// The shift of an LL test.
    pub shift: Option<u32>,
    /// The name of the transform's arithmetic. A test on the CPU has none.
    pub fft_type: Option<String>,
    pub timestamp: String,
}

impl PrimeTest {
    /// A test that has ended just now. `shift` is that of an LL test.
    pub fn new(task: &Task, is_prime: bool, shift: Option<u32>, fft_type: Option<&str>) -> Self {
        Self {
            version: VERSION,
            exponent: task.exponent,
            test: task.work.name().into(),
            is_prime,
            is_confirmation: task.is_confirmation,
            shift,
            fft_type: fft_type.map(Into::into),
            timestamp: chrono::Utc::now().format("%Y-%m-%d %H:%M:%S").to_string(),
        }
    }
}

impl Discovery {
    /// The place for this exponent's record, whether or not there is one.
    pub fn new(dir: &Path, exponent: u32) -> Self {
        Self { exponent, folder: dir.join(format!("{PREFIX}{exponent}")) }
    }

    /// The primes that have been found in a work folder, except those that have become known since.
    pub fn all(dir: &Path) -> Vec<Self> {
        let names = disk::list(dir).unwrap_or_default();
        let exponents = names.iter().filter_map(|(name, _)| name.strip_prefix(PREFIX)?.parse().ok());
        let new = exponents.filter(|&exponent| !known_primes::is_known(exponent));
        new.map(|exponent| Self::new(dir, exponent)).filter(Self::exists).collect()
    }

    /// Whether there is a record. A damaged one counts too, so that no damage can hide a prime.
    pub fn exists(&self) -> bool {
        self.folder.join(TESTS_FILE).exists()
    }

    /// The test that found the prime.
    pub fn first_test(&self) -> Option<PrimeTest> {
        self.tests().into_iter().next()
    }

    /// The latest `-confirm`. If the first test was one, it does not count, since it had nothing to confirm.
    pub fn confirmation(&self) -> Option<PrimeTest> {
        self.tests().into_iter().skip(1).rfind(|test| test.is_confirmation)
    }

    /// Adds a test to the record, unless a run that was killed has added it already.
    pub fn record(&self, test: &PrimeTest) -> Result<()> {
        if self.tests().iter().any(|other| (other.shift, other.is_prime) == (test.shift, test.is_prime)) {
            return Ok(());
        }
        disk::create_folder(&self.folder)?;
        append_line(&self.folder.join(TESTS_FILE), &serde_json::to_string(test)?)
    }

    /// Keeps a copy of a file, under a name that no file with other content has.
    pub fn keep(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let mut path = self.folder.join(name);
        for number in 2.. {
            match disk::read_start(&path, bytes.len() as u64 + 1)? {
                None => break,
                Some(kept) if kept == bytes => return Ok(()),
                Some(_) => path = self.folder.join(format!("test-{number}")).join(name),
            }
        }
        disk::write_atomically(&path, bytes)
    }

    /// The tests whose lines can be read, in the order of their ends.
    pub fn tests(&self) -> Vec<PrimeTest> {
        let bytes = disk::read_start(&self.folder.join(TESTS_FILE), MAX_TESTS_BYTES).ok().flatten().unwrap_or_default();
        bytes.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect()
    }
}
