//! The names of files that a user creates by hand in the work folder.

use std::fs;
use std::path::Path;

use crate::files::disk;

/// Windows hides the ending of a new text file, so a user who types the whole name gets `pause.txt.txt`.
const HIDDEN_ENDING: &str = ".txt";

/// A file that asks for something just by being there.
pub struct RequestFile(pub &'static str);

impl RequestFile {
    /// The name under which it is there.
    pub fn find(&self) -> Option<String> {
        self.names().into_iter().find(|name| Path::new(name).exists())
    }

    /// Deletes it under each of its names, and says whether it was there.
    pub fn take(&self) -> bool {
        self.names().map(|name| fs::remove_file(name).is_ok()).contains(&true)
    }

    fn names(&self) -> [String; 2] {
        [self.0.to_owned(), format!("{}{HIDDEN_ENDING}", self.0)]
    }
}

/// Work and settings are not read under such a name, because other programs that share the folder would not see them.
pub fn warn_of_doubled_endings(folder: &Path) {
    for (name, _) in disk::list(folder).unwrap_or_default() {
        let name = name.to_lowercase();
        let Some(meant) = name.strip_suffix(HIDDEN_ENDING) else { continue };
        if meant == "config.txt"
            || meant.starts_with("worktodo") && (meant.ends_with(".txt") || meant.ends_with(".add"))
        {
            log::warn!("{name} is not read; rename it to {meant} (Windows may hide the last {HIDDEN_ENDING})");
        }
    }
}
