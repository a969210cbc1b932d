//! `finish.txt`, which ends each worker after its task.

use std::fs;
use std::path::Path;

pub const FILE: &str = "finish.txt";

pub fn is_wanted() -> bool {
    Path::new(FILE).exists()
}

/// The file stays until its wish has been met, so that it outlasts a stop or a crash, and so that it can be taken back.
pub fn mark_done() {
    let _ = fs::remove_file(FILE);
}
