//! The two ways to ask for an end: `finish.txt` after the running tasks, and `leave.txt` after all that has begun.
//!
//! Each file stays until its wish has been met, so that it outlasts a stop or a crash, and so that it can be taken back.

use crate::app::process::typed_names::RequestFile;

pub const FINISH: RequestFile = RequestFile("finish.txt");
pub const LEAVE: RequestFile = RequestFile("leave.txt");

/// The name of a file that asks the workers to take no new work, if there is one.
pub fn asked_by() -> Option<String> {
    FINISH.find().or_else(|| LEAVE.find())
}
