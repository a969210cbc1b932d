//! The limit that `-iters` sets on the steps of one worker, over all its tasks.

use std::cell::Cell;

pub struct StepLimit(Cell<Option<u64>>);

impl StepLimit {
    pub fn new(limit: Option<u64>) -> Self {
        Self(Cell::new(limit))
    }

    /// The steps that may still be taken, or None if there is no limit.
    pub fn left(&self) -> Option<u64> {
        self.0.get()
    }

    pub fn count(&self, steps: u64) {
        self.0.set(self.left().map(|left| left.saturating_sub(steps)));
    }
}
