//! Lets the workers of a process end together. One that has nothing left to do stays until the others have nothing either,
//! so that it can take up new lines, or go on when `finish.txt` is taken back.

use std::sync::{Mutex, PoisonError};

pub struct Crew(Mutex<Vec<bool>>);

impl Crew {
    pub fn new(workers: usize) -> Self {
        Self(Mutex::new(vec![false; workers]))
    }

    /// Notes whether a worker is ready to end, and returns whether all are.
    pub fn set_ready_to_end(&self, worker: usize, is_ready: bool) -> bool {
        let mut ready = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        ready[worker] = is_ready;
        !ready.contains(&false)
    }
}
