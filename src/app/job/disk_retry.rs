//! Trying again while the disk is full or away.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::app::failure::{Failure, Remedy};
use crate::app::process::shutdown;
use crate::troubles::Troubles;

const TOPIC: &str = "disk";

#[derive(Clone)]
pub struct DiskRetry {
    /// Whether the tries go on until a stop, as they do under `-wait`.
    pub without_limit: bool,
    /// The worker's troubles, where a wait for the disk shows while it lasts.
    pub troubles: Troubles,
}

impl DiskRetry {
    /// Calls `attempt` until the disk is no longer at fault, or `limit` has passed.
    pub fn run<T>(&self, limit: Duration, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let result = self.repeat(limit, attempt);
        self.troubles.set(TOPIC, None);
        result
    }

    fn repeat<T>(&self, limit: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let started = Instant::now();
        let mut has_warned = false;
        loop {
            let error = match attempt() {
                Err(error) if Failure::of(&error).remedy() == Remedy::WaitForDisk => error,
                done => return done,
            };
            let waited = started.elapsed();
            if waited >= limit && !self.without_limit {
                return Err(error);
            }
            self.troubles.set(TOPIC, Some(format!("{error:#}")));
            if !std::mem::replace(&mut has_warned, true) {
                log::warn!("{error:#}; trying again");
            }
            if !shutdown::sleep((waited / 2).clamp(Duration::from_millis(200), Duration::from_secs(30))) {
                return attempt();
            }
        }
    }
}
