//! Makes a new prime known and puts it on the disk, the moment that a test has its verdict.

use std::cell::Cell;

use anyhow::Result;

use crate::app::events::{Events, Occasion};
use crate::app::settings::work_folder;
use crate::app::watch::new_primes;
use crate::files::{Discovery, FftUsed, PrimeTest, Saves};
use crate::known_primes;
use crate::task::Task;

pub struct PrimeRecorder<'a> {
    task: &'a Task,
    saves: Saves,
    events: &'a Events,
    discovery: Discovery,
    has_announced: Cell<bool>,
}

impl<'a> PrimeRecorder<'a> {
    pub fn new(task: &'a Task, saves: Saves, events: &'a Events) -> Self {
        let discovery = Discovery::new(work_folder(), task.exponent);
        Self { task, saves, events, discovery, has_announced: Cell::new(false) }
    }

    /// The record to write for a verdict. There is none unless the number is a new prime, or has been taken for one.
    pub fn test_to_record(&self, is_prime: bool, shift: Option<u32>, fft: Option<FftUsed>) -> Option<PrimeTest> {
        let is_news = (is_prime || self.discovery.exists()) && !known_primes::is_known(self.task.exponent);
        is_news.then(|| PrimeTest::new(self.task, is_prime, shift, fft.map(|fft| fft.kind)))
    }

    /// Writes the record and announces the prime, even if the disk fails. A second try does not announce it again.
    pub fn record(&self, test: &PrimeTest) -> Result<()> {
        let written = self.discovery.record(test);
        if (test.is_prime || test.is_confirmation) && !self.has_announced.replace(true) {
            new_primes::announce(&self.discovery, self.events, Occasion::Found);
        }
        written
    }

    pub fn keep_newest_save(&self) -> Result<()> {
        self.saves.copy_newest_to(&self.discovery)
    }
}
