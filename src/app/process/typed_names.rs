//! The names of files that a user creates by hand in the work folder.

use std::fs;
use std::path::Path;

use crate::files::disk;

/// The ending that Windows hides in a new text file, so that a user who types the whole name gets `pause.txt.txt`.
const HIDDEN_ENDING: &str = ".txt";

/// A file that asks for something just by being there, such as `pause.txt`.
pub struct RequestFile(pub &'static str);

impl RequestFile {
    /// The name under which the file exists, if it does.
    pub fn find(&self) -> Option<String> {
        self.names().into_iter().find(|name| Path::new(name).exists())
    }

    pub fn exists(&self) -> bool {
        self.find().is_some()
    }

    /// Deletes it under each of its names, and says whether it was there.
    pub fn take(&self) -> bool {
        self.names().map(|name| fs::remove_file(name).is_ok()).contains(&true)
    }

    fn names(&self) -> [String; 2] {
        [self.0.to_owned(), format!("{}{HIDDEN_ENDING}", self.0)]
    }
}

/// Names a `config.txt` that has the hidden ending twice. Work files with such a name are named with other unread work.
pub fn warn_of_doubled_ending() {
    let doubled = format!("config.txt{HIDDEN_ENDING}");
    if disk::list(Path::new("")).unwrap_or_default().iter().any(|(name, _)| name.eq_ignore_ascii_case(&doubled)) {
        log::warn!("{doubled} is not read; rename it to config.txt (Windows may hide the last {HIDDEN_ENDING})");
    }
}
