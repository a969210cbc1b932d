//! Which files a worker uses.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::disk;

const PLAIN_WORK: &str = "worktodo.txt";
const FIRST_NUMBERED_WORK: &str = "worktodo-0.txt";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkerFiles {
    pub work: PathBuf,
    pub results: PathBuf,
    pub log: PathBuf,
}

impl WorkerFiles {
    /// Chooses PRPLL's numbered names or gpuowl's plain ones. They are never mixed, as AutoPrimeNet reads only one kind.
    pub fn find(dir: &Path, worker: u32, workers: u32) -> Self {
        let (numbered, plain) = (Self::numbered(dir, &format!("-{worker}")), Self::numbered(dir, ""));
        let is_plain = worker == 0 && !numbered.work.exists() && (workers == 1 || plain.work.exists());
        if is_plain { plain } else { numbered }
    }

    /// The set of files that a work file belongs to.
    pub fn of_work_file(work: &Path) -> Self {
        let name = work.file_stem().unwrap_or_default().to_string_lossy();
        Self::numbered(work.parent().unwrap_or(work), name.trim_start_matches("worktodo"))
    }

    /// The number of the worker that a work file belongs to.
    pub fn worker_of(work: &Path) -> usize {
        work.file_stem().and_then(|name| name.to_str()?.strip_prefix("worktodo-")?.parse().ok()).unwrap_or(0)
    }

    fn numbered(dir: &Path, number: &str) -> Self {
        Self {
            work: dir.join(format!("worktodo{number}.txt")),
            results: dir.join(format!("results{number}.txt")),
            log: dir.join(format!("gpuowl{number}.log")),
        }
    }
}

/// The files `<stem>.txt` and `<stem>-N.txt` that exist, however many workers are running now.
pub fn files_of_all_workers(dir: &Path, stem: &str) -> Result<Vec<PathBuf>> {
    let is_wanted = |name: &str| match name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(".txt")) {
        Some(rest) => rest.is_empty() || rest.strip_prefix('-').is_some_and(|number| number.parse::<u8>().is_ok()),
        None => false,
    };
    Ok(disk::list(dir)?.into_iter().filter(|(name, _)| is_wanted(name)).map(|(_, path)| path).collect())
}

pub fn pool_work_file(pool: &Path) -> PathBuf {
    pool.join(PLAIN_WORK)
}

/// The files whose lines are to be appended to `work`. Worker 0 answers to both of its names, unless it is about to
/// change to the numbered one: AutoPrimeNet would not see the results of those lines.
pub fn add_files(work: &Path) -> Vec<PathBuf> {
    let (plain, numbered) = (work.with_file_name(PLAIN_WORK), work.with_file_name(FIRST_NUMBERED_WORK));
    let has_both = work == numbered || work == plain && !numbered.exists();
    let names = if has_both { vec![plain, numbered] } else { vec![work.to_owned()] };
    names.iter().map(|name| name.with_extension("add")).collect()
}

/// The path for a record of our own about `file`, in the hidden folder beside it.
pub fn private_file(file: &Path, suffix: &str) -> PathBuf {
    let name = file.file_name().unwrap_or_default();
    disk::with_suffix(&private_folder(disk::folder_of(file)).join(name), suffix)
}

pub fn private_folder(dir: &Path) -> PathBuf {
    dir.join(".prpll")
}

/// The folder of finished proofs. Every file there whose name ends in `.proof` gets uploaded.
pub fn proof_folder(dir: &Path) -> PathBuf {
    dir.join("proof")
}
