//! Writes a job's saves and proof residues, in order, on a thread of its own so that the device goes on.
//!
//! What the disk refuses is held in memory and tried again, and the computation is not disturbed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::app::logger;
use crate::checkpoint::Checkpoint;
use crate::files::{ProofResidues, Saves};
use crate::math::Residue;

/// Requests that may wait for a slow disk before the device has to.
const BACKLOG: usize = 4;
const RETRY: Duration = Duration::from_secs(5);
/// The most memory for proof residues that the disk has refused.
const MAX_HELD_BYTES: u64 = 512 << 20;

type Request = Box<dyn FnOnce(&mut Storage) + Send>;

pub struct Writer(SyncSender<Request>);

impl Writer {
    pub fn start(saves: Saves, residues: ProofResidues) -> Self {
        let (requests, inbox) = mpsc::sync_channel(BACKLOG);
        let storage =
            Storage { saves, residues, held: BTreeMap::new(), unsaved: None, failing: false, saved_at: Instant::now() };
        thread::spawn(logger::inherit(move || storage.serve(&inbox)));
        Self(requests)
    }

    /// Makes this the state to be saved, by `write_soon` or by `flush`.
    pub fn hold(&self, state: Arc<Checkpoint>, seconds: f64) {
        self.send(move |storage| storage.unsaved = Some((state, seconds)));
    }

    pub fn write_soon(&self) {
        self.send(Storage::write_or_warn);
    }

    pub fn keep_residue(&self, iteration: u32, residue: Residue) {
        self.send(move |storage| {
            storage.held.insert(iteration, residue);
            storage.write_or_warn();
            if storage.held.len() as u64 * storage.residues.bytes_each() > MAX_HELD_BYTES {
                storage.held.remove(&iteration);
                log::warn!("the proof residue of iteration {iteration} is lost, which will lower the proof's power");
            }
        });
    }

    pub fn has_residue(&self, iteration: u32) -> bool {
        self.ask(move |storage| storage.held.contains_key(&iteration) || storage.residues.has(iteration))
            .unwrap_or(false)
    }

    pub fn residue(&self, iteration: u32) -> Option<Residue> {
        self.ask(move |storage| storage.held.get(&iteration).cloned().or_else(|| storage.residues.load(iteration)))
            .ok()?
    }

    /// Returns once the last save is on the disk.
    pub fn flush(&self) -> Result<()> {
        self.ask(Storage::write_save)?
    }

    /// How much work would be lost now.
    pub fn time_since_save(&self) -> Duration {
        self.ask(|storage| storage.saved_at.elapsed()).unwrap_or_default()
    }

    /// Waits for the writing in hand and gives up the rest, so that nothing appears after the job's files are deleted.
    pub fn close(&self) {
        let _ = self.ask(|storage| (storage.held, storage.unsaved) = Default::default());
    }

    fn send(&self, request: impl FnOnce(&mut Storage) + Send + 'static) {
        let _ = self.0.send(Box::new(request));
    }

    fn ask<T: Send + 'static>(&self, question: impl FnOnce(&mut Storage) -> T + Send + 'static) -> Result<T> {
        let (reply, answer) = mpsc::channel();
        self.send(move |storage| drop(reply.send(question(storage))));
        answer.recv().context("the thread that writes saves has ended")
    }
}

/// The writing thread's side: the files, and what has not reached them yet.
struct Storage {
    saves: Saves,
    residues: ProofResidues,
    held: BTreeMap<u32, Residue>,
    unsaved: Option<(Arc<Checkpoint>, f64)>,
    failing: bool,
    saved_at: Instant,
}

impl Storage {
    fn serve(mut self, inbox: &Receiver<Request>) {
        loop {
            match inbox.recv_timeout(RETRY) {
                Ok(request) => request(&mut self),
                Err(RecvTimeoutError::Timeout) => self.write_or_warn(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// The save is written even if a residue before it is not: a lower proof power is the smaller loss.
    fn write_or_warn(&mut self) {
        let written = self.write_residues().and(self.write_save());
        match (&written, self.failing) {
            (Err(error), false) => log::warn!("{error:#}; the work goes on, and the writing will be tried again"),
            (Ok(()), true) => log::info!("writing works again"),
            _ => {}
        }
        self.failing = written.is_err();
    }

    fn write_residues(&mut self) -> Result<()> {
        while let Some(first) = self.held.first_entry() {
            self.residues.save(*first.key(), first.get())?;
            first.remove();
        }
        Ok(())
    }

    fn write_save(&mut self) -> Result<()> {
        if let Some((state, seconds)) = &self.unsaved {
            self.saves.save(state, *seconds)?;
            (self.unsaved, self.saved_at) = (None, Instant::now());
        }
        Ok(())
    }
}
