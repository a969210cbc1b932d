//! Moves the tasks of an exponent from one work folder to another, by way of one file.
//!
//! After a kill at any point the work is whole in the folder, in the file, or in both, and the same command completes the move.

mod contents;
mod format;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::names::{WorkerFiles, files_of_all_workers};
use super::proofs::ProofResidues;
use super::saves::Saves;
use super::work::line::Entry;
use super::work::{Assignments, Past, Standing, WorkFile, queued_entries};
use super::{CertStart, Discovery, disk};
use crate::stop::StopSignal;
use crate::task::{Task, Work};
use contents::{Contents, tasks_of};
use format::{ArchiveWriter, Manifest};

/// A work folder, and what else decides where its files go.
pub struct Place<'a> {
    pub dir: &'a Path,
    pub tmp_dir: Option<&'a Path>,
    pub max_exponent: u32,
}

/// A function that hears of the bytes that have been read or written since its last call. Its error ends the work.
pub type OnBytes<'a> = &'a dyn Fn(u64) -> Result<()>;

/// The move cannot be made as it was asked for, and nothing has been changed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CannotMove(String);

/// About the bytes that [`export`] will report.
pub fn bytes_to_export(place: &Place, exponent: u32) -> u64 {
    let residues = ProofResidues::new(place.dir, place.tmp_dir, exponent);
    2 * (residues.iterations().len() as u64 + 1) * residues.bytes_each()
}

/// Writes the archive, reads it back, and only then takes its lines and files out of the folder.
pub fn export(place: &Place, exponent: u32, archive: &Path, progress: OnBytes, stop: StopSignal) -> Result<Vec<Task>> {
    let queued = lines_of(place.dir, exponent, stop)?;
    let name = archive.display();
    if !archive.exists() {
        ensure!(!queued.is_empty(), CannotMove(format!("no work file here has a line for M{exponent}")));
        let draft = disk::with_suffix(archive, ".new");
        let written = write(place, exponent, &queued, &draft, progress).and_then(|()| disk::rename(&draft, archive));
        written.inspect_err(|_| drop(disk::remove(&draft))).with_context(|| format!("cannot write {name}"))?;
    }
    let in_the_way = |why: &str| CannotMove(format!("{name} exists, and {why}; move it away, or name another file"));
    let contents = Contents::check(archive, place, progress).map_err(|error| keep_stop(error, &in_the_way))?;
    let has_lines =
        contents.entries[0].task.exponent == exponent && queued.iter().all(|(_, line)| contents.lines.contains(line));
    let tasks = tasks_of(&contents.entries);
    // An archive of an earlier day must not take the place of the work that has been done since.
    for task in &tasks {
        let newest = Saves::new(place.dir, task, 1).newest().ok().flatten().filter(|_| !queued.is_empty());
        let is_current = newest.map_or(Ok(true), |saved| contents.has_copy_of(&saved.path))?;
        ensure!(has_lines && is_current, in_the_way("does not hold the work as it is now"));
    }

    let mut assignments = Assignments::read(place.dir)?;
    contents.entries.iter().try_for_each(|entry| assignments.set_for(entry, Standing::Gone))?;
    for (file, line) in &queued {
        let entry = Entry::parse(line)?;
        file.open(stop)?.edit(|text| text.find(&entry).into_iter().for_each(|(_, span)| text.remove(span)))?;
    }
    // Nothing of a new prime is ever deleted. Without a line, the files may be those of a later test.
    if !Discovery::new(place.dir, exponent).exists() {
        let mut leftovers = leftovers(place, &tasks)?;
        leftovers.retain(|path| !queued.is_empty() || path.is_dir() || contents.has_copy_of(path).unwrap_or(false));
        disk::discard(&leftovers);
    }
    Ok(tasks)
}

/// Checks all of the archive, then writes its files, and queues its lines last. Returns their tasks and the work file.
pub fn import(place: &Place, archive: &Path, progress: OnBytes, stop: StopSignal) -> Result<(Vec<Task>, PathBuf)> {
    let refusal = |why: &str| CannotMove(format!("cannot import {}: {why}", archive.display()));
    let contents = Contents::check(archive, place, progress).map_err(|error| keep_stop(error, &refusal))?;
    let (files, tasks) = (WorkerFiles::find(place.dir, 0, 1), tasks_of(&contents.entries));
    if let Some(obstacle) = obstacle_to_import(place, &files, &contents)? {
        bail!(refusal(&obstacle));
    }

    let mut written = Vec::new();
    let unpacked = Contents::read(archive, place, progress, |path, bytes| {
        written.extend((!path.exists()).then(|| path.to_owned()));
        disk::write_atomically(path, bytes)
    });
    let is_same = |again: Contents| again.files == contents.files;
    let unpacked = unpacked.and_then(|again| is_same(again).then_some(()).context("the file has changed meanwhile"));
    unpacked.inspect_err(|_| disk::discard(&written))?;
    let mut assignments = Assignments::read(place.dir)?;
    contents.entries.iter().try_for_each(|entry| assignments.set_for(entry, Standing::Queued))?;
    WorkFile::new(files.work.clone()).open(stop)?.edit(|text| text.append(contents.lines.join("\n").as_bytes()))?;
    Ok((tasks, files.work))
}

fn obstacle_to_import(place: &Place, files: &WorkerFiles, contents: &Contents) -> Result<Option<String>> {
    let exponent = contents.entries[0].task.exponent;
    if let Some((work, _)) = queued_entries(place.dir, None)?.iter().find(|(_, entry)| entry.task.exponent == exponent)
    {
        return Ok(Some(format!("{} has a line for M{exponent} already", work.display())));
    }
    let past = Past::read(place.dir, &files.results, exponent)?;
    if contents.entries.iter().all(|entry| past.rules_out(entry)) {
        return Ok(Some(format!("this folder has finished M{exponent}, factored it or given it back")));
    }
    for task in tasks_of(&contents.entries) {
        for path in Saves::new(place.dir, &task, 1).paths()? {
            if !contents.has_copy_of(&path)? {
                return Ok(Some(format!("{} is another save of the {task}; move it away", path.display())));
            }
        }
    }
    Ok(None)
}

/// The lines for an exponent, each with its file, once any unfinished change to those files is complete.
fn lines_of(dir: &Path, exponent: u32, stop: StopSignal) -> Result<Vec<(WorkFile, String)>> {
    let mut found = Vec::new();
    for file in files_of_all_workers(dir, "worktodo")?.into_iter().map(WorkFile::new) {
        file.merge_additions(stop)?;
        let text = file.open(stop).and_then(|_transaction| file.read())?;
        let lines = text.lines().filter(|line| line.parse().is_ok_and(|entry| entry.task.exponent == exponent));
        found.extend(lines.map(|line| (file.clone(), String::from_utf8_lossy(line.text).into_owned())));
    }
    Ok(found)
}

/// Only files that are sound are written, since [`import`] refuses an archive that has any other.
fn write(place: &Place, exponent: u32, queued: &[(WorkFile, String)], path: &Path, progress: OnBytes) -> Result<()> {
    let lines: Vec<_> = queued.iter().map(|(_, line)| line.clone()).collect();
    let entries = lines.iter().map(|line| Entry::parse(line)).collect::<Result<Vec<_>>>()?;
    let (mut writer, mut names) = (ArchiveWriter::create(path, &Manifest::new(exponent, lines))?, BTreeSet::new());
    let mut add = |name: String, bytes: &[u8]| {
        progress(bytes.len() as u64)?;
        if names.insert(name.clone()) { writer.add(&name, bytes) } else { Ok(()) }
    };
    for task in tasks_of(&entries) {
        Saves::new(place.dir, &task, 1).for_each_sound(&mut add)?;
        match task.work {
            Work::Prp(_) => ProofResidues::new(place.dir, place.tmp_dir, exponent).for_each_sound(&mut add)?,
            Work::Cert { .. } => {
                let start = CertStart::new(place.dir, exponent).read()?;
                add(format!("M{exponent}.cert"), &start.to_le_bytes(super::packed_length(exponent)))?;
            }
            Work::Ll | Work::Pm1(_) => {}
        }
    }
    writer.finish()
}

fn leftovers(place: &Place, tasks: &[Task]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for task in tasks {
        match task.work {
            Work::Prp(_) => paths.extend(ProofResidues::new(place.dir, place.tmp_dir, task.exponent).leftovers()?),
            Work::Cert { .. } => paths.extend(CertStart::new(place.dir, task.exponent).files()),
            Work::Ll | Work::Pm1(_) => {}
        }
        paths.extend(Saves::new(place.dir, task, 1).leftovers()?);
    }
    Ok(paths)
}

/// Turns any error but a stop into a refusal.
fn keep_stop(error: anyhow::Error, refusal: &dyn Fn(&str) -> CannotMove) -> anyhow::Error {
    if error.is::<crate::stop::Stopped>() { error } else { refusal(&format!("{error:#}")).into() }
}
