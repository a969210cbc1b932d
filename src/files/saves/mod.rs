//! The save files of one task, in generations, with those that other programs left for it.

mod finished;
mod foreign;
pub(super) mod format;
mod header;
mod moving;
#[cfg(test)]
mod tests;
mod unused;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::discovery::Discovery;
use super::disk;
use crate::checkpoint::Checkpoint;
use crate::task::{ResidueType, Task, Work};
use format::LaterVersion;
pub use format::RunFacts;
use header::{Header, MAX_HEADER_BYTES};
pub(super) use unused::exponents_with_saves;
pub use unused::saves_without_work;

#[derive(Clone)]
pub struct Saves {
    dir: PathBuf,
    exponent: u32,
    work: Work,
    is_confirmation: bool,
    keep: usize,
    latest_wanted: Option<u32>,
    has_rejected: bool,
    may_start_over: bool,
    /// Other programs' files that must not be used. We may not rename them, so they are remembered here.
    passed_over: HashSet<PathBuf>,
}

#[derive(Debug)]
pub struct Saved {
    pub state: Checkpoint,
    /// The time spent on all iterations so far. gpuowl's files do not have it.
    pub seconds: Option<f64>,
    pub facts: RunFacts,
    pub path: PathBuf,
}

/// The task has save files, and every one of them has just been rejected.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoUsableSave(String);

struct SaveFile {
    path: PathBuf,
    /// The iteration, or for P-1 a serial number. Higher is newer.
    position: u32,
    origin: Origin,
}

/// The program that wrote a file. Of two files at the same position, the one that comes first here is preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    /// A file of ours or of PRPLL's, which is named after its position.
    Numbered,
    /// The file that PRPLL writes between two checks.
    Unverified,
    Gpuowl,
    CudaLucas,
}

impl SaveFile {
    fn may_change(&self) -> bool {
        self.origin <= Origin::Unverified
    }
}

impl Saves {
    pub fn new(dir: &Path, task: &Task, keep: usize) -> Self {
        Self {
            dir: dir.to_owned(),
            exponent: task.exponent,
            work: task.work,
            is_confirmation: task.is_confirmation,
            keep: keep.max(1),
            latest_wanted: None,
            has_rejected: false,
            may_start_over: false,
            passed_over: HashSet::new(),
        }
    }

    /// Makes `newest` pass over saves beyond an iteration. It has no effect on P-1, whose saves have no iteration.
    pub fn ignore_beyond(&mut self, iteration: u32) {
        self.latest_wanted = Some(iteration).filter(|_| !matches!(self.work, Work::Pm1(_)));
    }

    /// Makes `newest` begin the task anew once all its saves have been set aside, which is otherwise an error.
    pub fn allow_starting_over(&mut self) {
        self.may_start_over = true;
    }

    /// Writes a new generation, and only then deletes the ones that are no longer wanted.
    pub fn save(&self, state: &Checkpoint, seconds: f64, facts: RunFacts) -> Result<()> {
        let files = self.own_files()?;
        let position =
            state.iteration().unwrap_or_else(|| files.first().map_or(0, |file| file.position).saturating_add(1));
        let path = self.folder().join(format!("{}-{position:09}.{}", self.exponent, self.extension()));
        if files.iter().any(|file| file.path == path && !file.may_change()) {
            // gpuowl 7 has that name. Its file stays, and so do our older ones, in case it is damaged.
            return Ok(());
        }
        // Iteration 0 needs no file, and AutoPrimeNet divides by the iteration.
        if position > 0 {
            disk::write_atomically(&path, &format::encode(state, seconds, facts))?;
        }

        let mut kept = 1;
        // A file that cannot be read at the moment may be the best one.
        let unwanted =
            files.into_iter().filter(|file| disk::read_start(&file.path, 1).is_ok()).filter(|file| match file.origin {
                Origin::Numbered if file.position < position => {
                    kept += 1;
                    kept > self.keep
                }
                // An LL test that goes back has found an error in what came after.
                Origin::Numbered => file.position > position && self.work == Work::Ll,
                origin => origin == Origin::Unverified && file.position <= position,
            });
        disk::discard(&unwanted.map(|file| file.path).chain(self.torn_files()?).collect::<Vec<_>>());
        Ok(())
    }

    /// The newest save that is not damaged; damaged ones are set aside. None means that the task is to begin.
    ///
    /// A file that cannot be read is left alone. An older generation may stand in for it, and otherwise it is an error.
    pub fn newest(&mut self) -> Result<Option<Saved>> {
        // With -from, the user asks in so many words to go on from an earlier test's save.
        if self.latest_wanted.is_none_or(|iteration| iteration == 0) {
            self.put_finished_away()?;
        }
        let mut unreadable = None;
        for file in self.all_files()? {
            if self.passed_over.contains(&file.path) || self.latest_wanted.is_some_and(|k| file.position > k) {
                continue;
            }
            if unreadable.is_some() && !file.may_change() {
                break;
            }
            let bytes = match self.read(&file.path) {
                Ok(bytes) => bytes,
                Err(error) => {
                    log::warn!("{error:#}");
                    unreadable.get_or_insert(error);
                    continue;
                }
            };
            match self.decode(&file, &bytes) {
                Ok(saved) => return Ok(Some(saved)),
                Err(error) if error.is::<LaterVersion>() => {
                    bail!(NoUsableSave(format!("{}: {error}", file.path.display())))
                }
                Err(error) => self.reject(&file.path, &format!("{error:#}"))?,
            }
        }
        let (exponent, work) = (self.exponent, self.work.name());
        if let Some(error) = unreadable {
            return Err(error.context(format!("no save of the {work} of M{exponent} can be read at the moment")));
        }
        if let Some(wanted @ 1..) = self.latest_wanted {
            bail!(NoUsableSave(format!("the {work} of M{exponent} has no usable save up to {wanted}; change -from")));
        }
        if self.has_rejected && !(self.may_start_over && self.all_files()?.is_empty()) {
            let remedy = match self.all_files()?.first() {
                Some(file) => format!("move {} and its like away to start from the beginning", file.path.display()),
                None => "run again to start from the beginning".to_owned(),
            };
            bail!(NoUsableSave(format!("no save of the {work} of M{exponent} is usable; restore one, or {remedy}")));
        }
        Ok(None)
    }

    /// The saves that have been set aside as damaged, in this run or an earlier one.
    pub fn damaged(&self) -> Result<Vec<PathBuf>> {
        let files = disk::list(&self.folder())?.into_iter();
        Ok(files.filter(|(name, _)| name.ends_with(".bad")).map(|(_, path)| path).collect())
    }

    /// Sets aside a save that has failed a check. Another program's file is only passed over.
    pub fn reject(&mut self, path: &Path, why: &str) -> Result<()> {
        self.has_rejected = true;
        if self.own_files()?.iter().any(|file| file.path == path && file.may_change()) {
            let mut aside = disk::with_suffix(path, ".bad");
            while aside.exists() {
                aside = disk::with_suffix(&aside, ".bad");
            }
            disk::rename(path, &aside)?;
            log::warn!("cannot use {}: {why}; it is now {}", path.display(), aside.display());
        } else {
            self.passed_over.insert(path.to_owned());
            log::warn!("cannot use {}: {why}", path.display());
        }
        Ok(())
    }

    /// The paths to delete once the result is safe, ending with the folder. Damaged saves and other programs' files stay.
    pub fn leftovers(&self) -> Result<Vec<PathBuf>> {
        let saves = self.own_files()?.into_iter().filter(SaveFile::may_change).map(|file| file.path);
        Ok(saves.chain(self.torn_files()?).chain([self.folder()]).collect())
    }

    /// Copies the newest save to the record of a prime.
    pub fn copy_newest_to(&self, discovery: &Discovery) -> Result<()> {
        let is_wanted = |file: &SaveFile| !self.passed_over.contains(&file.path);
        let Some(file) = self.all_files()?.into_iter().find(is_wanted) else { return Ok(()) };
        discovery.keep(&finished::name_of(&file.path), &self.read(&file.path)?)
    }

    /// The position of the newest save of any program, without a check: its iteration, or for P-1 its serial number.
    pub fn newest_position(&self) -> Option<u32> {
        Some(self.all_files().ok()?.first()?.position)
    }

    pub(super) fn has_gpuowl_files(&self) -> Result<bool> {
        Ok(self.all_files()?.iter().any(|file| file.origin == Origin::Gpuowl))
    }

    pub fn folder(&self) -> PathBuf {
        let prefix = match self.work {
            Work::Prp(_) => "",
            Work::Ll if self.is_confirmation => "confirm-",
            Work::Ll => "ll-",
            Work::Cert { .. } => "cert-",
            Work::Pm1(_) => "pm1-",
        };
        self.dir.join(format!("{prefix}{}", self.exponent))
    }

    fn extension(&self) -> &'static str {
        match self.work {
            Work::Prp(_) => "prp",
            Work::Ll => "ll",
            Work::Cert { .. } | Work::Pm1(_) => "save",
        }
    }

    /// The files in our folder that are named `E-<middle>.<extension><suffix>`, each with that middle part.
    fn named(&self, suffix: &str) -> Result<Vec<(String, PathBuf)>> {
        let (start, end) = (format!("{}-", self.exponent), format!(".{}{suffix}", self.extension()));
        let middle = |name: &str| Some(name.strip_prefix(&start)?.strip_suffix(&end)?.to_owned());
        Ok(disk::list(&self.folder())?.into_iter().filter_map(|(name, path)| Some((middle(&name)?, path))).collect())
    }

    /// The temporary files of saves that a kill has cut short.
    fn torn_files(&self) -> Result<impl Iterator<Item = PathBuf>> {
        Ok(self.named(".new")?.into_iter().map(|(_, path)| path))
    }

    /// The files that have our names, newest first. gpuowl 7 uses the same names.
    fn own_files(&self) -> Result<Vec<SaveFile>> {
        let classify = |(middle, path): (String, PathBuf)| {
            let (position, origin) = match (middle.parse(), peek(&path)) {
                (Ok(position), Some((_, true))) if self.work != Work::Ll => (position, Origin::Gpuowl),
                (Ok(position), _) => (position, Origin::Numbered),
                (Err(_), header) if middle == "unverified" => (header.map_or(0, |(k, _)| k), Origin::Unverified),
                _ => return None,
            };
            Some(SaveFile { path, position, origin })
        };
        Ok(newest_first(self.named("")?.into_iter().filter_map(classify).collect()))
    }

    fn all_files(&self) -> Result<Vec<SaveFile>> {
        let (exponent, mut files) = (self.exponent, self.own_files()?);
        let ending = match self.work {
            Work::Prp(_) => ".owl",
            Work::Ll if !self.is_confirmation => ".ll.owl",
            Work::Ll | Work::Cert { .. } | Work::Pm1(_) => return Ok(files),
        };
        for (name, path) in disk::list(&self.dir.join(exponent.to_string()))? {
            let stem = name.strip_suffix(ending).map(|stem| stem.strip_suffix("-old").unwrap_or(stem));
            if stem.is_some_and(|stem| stem.parse::<u32>().is_ok()) {
                files.push(SaveFile { position: peek(&path).map_or(0, |(k, _)| k), path, origin: Origin::Gpuowl });
            }
        }
        // Up to 6.6, gpuowl kept its saves beside the work file. Older formats have the same names, and are only mentioned.
        for path in ["", "-old", "-prev"].map(|age| self.dir.join(format!("{exponent}{age}{ending}"))) {
            let file = SaveFile { position: peek(&path).map_or(0, |(k, _)| k), path, origin: Origin::Gpuowl };
            if self.read(&file.path).is_ok_and(|bytes| self.decode(&file, &bytes).is_ok()) {
                files.push(file);
            }
        }
        let cudalucas = ["c", "t"].map(|letter| self.dir.join(format!("{letter}{exponent}")));
        for path in cudalucas.into_iter().filter(|path| self.work == Work::Ll && path.is_file()) {
            let position = self.read(&path).ok().and_then(|bytes| foreign::cudalucas_iteration(exponent, &bytes));
            files.push(SaveFile { path, position: position.unwrap_or(0), origin: Origin::CudaLucas });
        }
        Ok(newest_first(files))
    }

    /// Reads as much as a save can have, so that a huge file costs no more than a good one.
    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let bytes =
            disk::read_start(path, max_save_bytes(self.exponent))?.ok_or(io::Error::from(io::ErrorKind::NotFound));
        bytes.with_context(|| format!("cannot read {}", path.display()))
    }

    fn decode(&self, file: &SaveFile, bytes: &[u8]) -> Result<Saved> {
        let exponent = self.exponent;
        let timed = |(state, seconds)| (state, Some(seconds));
        let (state, seconds) = match Header::split(bytes) {
            _ if file.origin == Origin::CudaLucas => timed(foreign::decode_cudalucas(exponent, bytes)?),
            Ok((header, body)) if foreign::is_old_owl(&header) => {
                (foreign::decode_old_owl(exponent, &header, body)?, None)
            }
            _ => timed(format::decode(exponent, bytes)?),
        };
        match (&state, self.work) {
            (Checkpoint::Prp(chain), Work::Prp(_)) => {
                ensure!(chain.iteration < exponent, "its iteration is past the end of the test");
            }
            (Checkpoint::Ll(_), Work::Ll)
            | (Checkpoint::Cert(_), Work::Cert { .. })
            | (Checkpoint::Pm1(_), Work::Pm1(_)) => {}
            _ => bail!("it is for another kind of work"),
        }
        ensure!(
            state.iteration().is_none_or(|k| k == file.position),
            "its name and its header give different iterations"
        );
        Ok(Saved { state, seconds, facts: RunFacts::read(exponent, bytes), path: file.path.clone() })
    }
}

/// The most bytes that are read of a save. No format has more than two residues that we need.
pub(super) fn max_save_bytes(exponent: u32) -> u64 {
    (2 * format::residue_length(exponent) + 4 * MAX_HEADER_BYTES) as u64
}

/// Whether the task has a save, of ours or of another program's.
pub fn has_begun(dir: &Path, task: &Task) -> bool {
    Saves::new(dir, task, 1).newest_position().is_some()
}

/// Whether a PRP or LL test of the exponent has a folder for its saves, even an empty one.
pub(super) fn has_folder_for_test(dir: &Path, exponent: u32) -> bool {
    let folder = |work| Saves::new(dir, &Task::new(exponent, work), 1).folder();
    [Work::Prp(ResidueType::Fermat), Work::Ll].map(folder).iter().any(|folder| folder.is_dir())
}

/// The iteration in a file's header, and whether that header is older than version 13.
fn peek(path: &Path) -> Option<(u32, bool)> {
    owl_header(&disk::read_start(path, MAX_HEADER_BYTES as u64).ok()??)
}

fn owl_header(bytes: &[u8]) -> Option<(u32, bool)> {
    let (header, _) = Header::split(bytes).ok()?;
    Some((foreign::owl_iteration(&header)?, foreign::is_old_owl(&header)))
}

fn newest_first(mut files: Vec<SaveFile>) -> Vec<SaveFile> {
    files.sort_by_key(|file| (Reverse(file.position), file.origin));
    files
}
