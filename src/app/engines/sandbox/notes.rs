//! What has been found out about a card. It is kept in the kernel cache, and in memory in case that cannot be written.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use crate::files::PROGRAM_VERSION;
use crate::gpu::{Cache, Device, fingerprint};

/// The kinds of note. Each note is about a subject, which is a fingerprint of all that it depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Note {
    /// A child has compiled this program. This lasts for one run, since the cache itself holds the program.
    Compiled,
    /// A child has launched these programs and lived.
    Launched,
    /// These programs have done work without a fault.
    Worked,
    /// The driver crashed or hung on these programs. The text says how.
    Failed,
    /// Something other than the driver ended the children that worked on these programs. This lasts for one request.
    Interrupted,
    /// The text names the fastest of these candidates.
    Fastest,
    /// The text is the most threads that the driver has allowed a kernel on this device.
    Threads,
}

impl Note {
    /// The name of the cache's entry, for the kinds that outlast the run.
    fn entry(self, subject: &str) -> Option<String> {
        let lasts = !matches!(self, Self::Compiled | Self::Interrupted);
        lasts.then(|| format!("{self:?}-{subject}").to_lowercase())
    }
}

pub struct Notes {
    cache: Option<Cache>,
    of_this_run: Mutex<HashMap<(Note, String), String>>,
    /// The subject of notes on the device as a whole.
    device: String,
}

impl Notes {
    pub fn new(device: &Device, cache: Option<Cache>) -> Self {
        let device = fingerprint(&[&device.name, &device.driver, PROGRAM_VERSION]);
        Self { cache, of_this_run: Mutex::default(), device }
    }

    pub fn get(&self, note: Note, subject: &str) -> Option<String> {
        let stored = || String::from_utf8(self.cache.as_ref()?.read(&note.entry(subject)?)?).ok();
        self.get_from_this_run(note, subject).or_else(stored)
    }

    pub fn has(&self, note: Note, subject: &str) -> bool {
        self.get(note, subject).is_some()
    }

    pub(super) fn get_from_this_run(&self, note: Note, subject: &str) -> Option<String> {
        self.of_this_run().get(&(note, subject.into())).cloned()
    }

    pub fn set(&self, note: Note, subject: &str, text: &str) {
        self.of_this_run().insert((note, subject.into()), text.into());
        if let (Some(cache), Some(entry)) = (&self.cache, note.entry(subject)) {
            cache.write(&entry, text.as_bytes());
        }
    }

    pub(super) fn hide_from_later_runs(&self, note: Note, subject: &str) {
        if let (Some(cache), Some(entry)) = (&self.cache, note.entry(subject)) {
            cache.remove(&entry);
        }
    }

    pub(super) fn file(&self, note: Note, subject: &str) -> Option<PathBuf> {
        Some(self.cache.as_ref()?.folder().join(note.entry(subject)?))
    }

    pub(super) fn has_interruptions(&self) -> bool {
        self.of_this_run().keys().any(|(note, _)| *note == Note::Interrupted)
    }

    pub fn forget_interruptions(&self) {
        self.of_this_run().retain(|(note, _), _| *note != Note::Interrupted);
    }

    pub fn thread_limit(&self) -> Option<u32> {
        self.get(Note::Threads, &self.device)?.parse().ok()
    }

    pub fn set_thread_limit(&self, threads: u32) {
        self.set(Note::Threads, &self.device, &threads.to_string());
    }

    pub(super) fn prune_cache(&self) {
        self.cache.as_ref().inspect(|cache| cache.prune());
    }

    fn of_this_run(&self) -> MutexGuard<'_, HashMap<(Note, String), String>> {
        self.of_this_run.lock().expect("no thread panics with the lock")
    }
}
