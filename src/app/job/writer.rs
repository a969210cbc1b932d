//! Writes a job's saves and proof residues, in order, on a thread of its own so that the device goes on.
//!
//! What the disk refuses is held in memory and tried again, and the computation is not disturbed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::app::process::logger;
use crate::checkpoint::Checkpoint;
use crate::files::{ProofResidues, RunFacts, Saves};
use crate::math::Residue;
use crate::troubles::Troubles;

/// The number of requests that may wait for a slow disk. With more, the device waits too.
const BACKLOG: usize = 4;
const RETRY: Duration = Duration::from_secs(5);
/// The most memory for proof residues that the disk has refused.
pub const MAX_HELD_BYTES: u64 = 512 << 20;

const TOPIC: &str = "saves";

type Order = Box<dyn FnOnce(&mut Storage) + Send>;

pub struct Writer {
    requests: SyncSender<Order>,
    held_bytes: Arc<AtomicU64>,
    max_held_bytes: u64,
}

impl Writer {
    pub fn start(saves: Saves, residues: ProofResidues, max_held_bytes: u64, troubles: Troubles) -> Self {
        let (requests, inbox) = mpsc::sync_channel(BACKLOG);
        let held_bytes = Arc::<AtomicU64>::default();
        let storage = Storage {
            saves,
            residues,
            held: BTreeMap::new(),
            held_bytes: held_bytes.clone(),
            unsaved: None,
            failing: false,
            troubles,
            saved_at: Instant::now(),
        };
        thread::spawn(logger::inherit(move || storage.serve(&inbox)));
        Self { requests, held_bytes, max_held_bytes }
    }

    /// Makes this the state to be saved, by `write_soon` or by `flush`.
    pub fn hold(&self, state: Arc<Checkpoint>, seconds: f64, facts: RunFacts) {
        self.send(move |storage| storage.unsaved = Some((state, seconds, facts)));
    }

    pub fn write_soon(&self) {
        self.send(Storage::write_or_warn);
    }

    pub fn keep_residue(&self, iteration: u32, residue: Residue) {
        self.send(move |storage| {
            storage.held.insert(iteration, residue);
            storage.write_or_warn();
        });
    }

    /// Whether the residues that the disk has refused have used up their memory, so that the computation has to wait.
    pub fn is_full(&self) -> bool {
        self.held_bytes.load(Ordering::Relaxed) >= self.max_held_bytes
    }

    /// Returns once all the residues are on the disk.
    pub fn flush_residues(&self) -> Result<()> {
        self.ask(Storage::write_residues)?
    }

    pub fn residue(&self, iteration: u32) -> Option<Residue> {
        self.ask(move |storage| storage.held.get(&iteration).cloned().or_else(|| storage.residues.load(iteration)))
            .ok()?
    }

    /// Returns once the last save is on the disk.
    pub fn flush(&self) -> Result<()> {
        self.ask(|storage| {
            // A residue that is still refused will be computed again, so only the save counts.
            let _ = storage.write_residues();
            storage.write_save()
        })?
    }

    /// The time since the last save reached the disk, which is the work that a crash would lose.
    pub fn time_since_save(&self) -> Duration {
        self.ask(|storage| storage.saved_at.elapsed()).unwrap_or_default()
    }

    /// Waits for the writing in hand and gives up the rest, so that nothing appears after the job's files are deleted.
    pub fn close(&self) {
        let _ = self.ask(|storage| {
            (storage.held, storage.unsaved) = Default::default();
            storage.troubles.set(TOPIC, None)
        });
    }

    fn send(&self, request: impl FnOnce(&mut Storage) + Send + 'static) {
        let _ = self.requests.send(Box::new(request));
    }

    fn ask<T: Send + 'static>(&self, question: impl FnOnce(&mut Storage) -> T + Send + 'static) -> Result<T> {
        let (reply, answer) = mpsc::channel();
        self.send(move |storage| drop(reply.send(question(storage))));
        answer.recv().context("the thread that writes saves has ended")
    }
}

/// The state of the writing thread: the files, and what has not reached them yet.
struct Storage {
    saves: Saves,
    residues: ProofResidues,
    held: BTreeMap<u32, Residue>,
    held_bytes: Arc<AtomicU64>,
    unsaved: Option<(Arc<Checkpoint>, f64, RunFacts)>,
    failing: bool,
    troubles: Troubles,
    saved_at: Instant,
}

impl Storage {
    fn serve(mut self, inbox: &Receiver<Order>) {
        loop {
            match inbox.recv_timeout(RETRY) {
                Ok(request) => request(&mut self),
                Err(RecvTimeoutError::Timeout) => self.write_or_warn(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Writes what is held. The save is written even if a residue is not, because residues can be computed again.
    fn write_or_warn(&mut self) {
        let written = self.write_residues().and(self.write_save());
        match (&written, self.failing) {
            (Err(error), false) => log::warn!("{error:#}; the work goes on, and the writing will be tried again"),
            (Ok(()), true) => log::info!("writing works again"),
            _ => {}
        }
        self.failing = written.is_err();
        self.troubles.set(TOPIC, written.err().map(|error| format!("{error:#}")));
    }

    fn write_residues(&mut self) -> Result<()> {
        let mut written = Ok(());
        while written.is_ok()
            && let Some(first) = self.held.first_entry()
        {
            written = self.residues.save(*first.key(), first.get()).map(|()| drop(first.remove()));
        }
        self.held_bytes.store(self.held.len() as u64 * self.residues.bytes_each(), Ordering::Relaxed);
        written
    }

    fn write_save(&mut self) -> Result<()> {
        if let Some((state, seconds, facts)) = &self.unsaved {
            self.saves.save(state, *seconds, *facts)?;
            (self.unsaved, self.saved_at) = (None, Instant::now());
        }
        Ok(())
    }
}

#[test]
fn residues_that_the_disk_refuses_fill_the_memory_and_none_is_dropped() {
    use crate::task::{Task, Work};

    let dir = tempfile::tempdir().unwrap();
    let disk = dir.path().join("disk");
    std::fs::write(&disk, "a file, so that nothing can be written below it").unwrap();
    let residues = ProofResidues::new(dir.path(), Some(&disk), 127);
    let saves = Saves::new(dir.path(), &Task::new(127, Work::Ll), 1);
    let writer = Writer::start(saves, residues.clone(), 2 * residues.bytes_each(), Troubles::default());
    for (iteration, is_full) in [(1, false), (2, true), (3, true)] {
        writer.keep_residue(iteration, Residue::new(127, iteration));
        assert!(writer.flush_residues().is_err() && writer.is_full() == is_full);
    }
    std::fs::remove_file(&disk).unwrap();
    writer.flush_residues().unwrap();
    assert!(!writer.is_full() && (1..=3).all(|k| residues.load(k) == Some(Residue::new(127, k))));
}
