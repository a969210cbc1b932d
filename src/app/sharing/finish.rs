//! `finish.txt`, which ends each worker after its task.

use crate::app::typed_names::RequestFile;

pub const FILE: &str = "finish.txt";

pub fn is_wanted() -> bool {
    RequestFile(FILE).find().is_some()
}

/// The file stays until its wish has been met, so that it outlasts a stop or a crash, and so that it can be taken back.
pub fn mark_done() {
    RequestFile(FILE).take();
}
