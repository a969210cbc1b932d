//! What is wrong at the moment and may need the user. The log says it once, and the status for as long as it lasts.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

/// The troubles that belong to no single worker, such as a lock that any of them may be waiting for.
pub static OF_FOLDER: LazyLock<Troubles> = LazyLock::new(Troubles::default);

/// A set of messages, one for each topic. Clones share their content.
#[derive(Clone, Debug, Default)]
pub struct Troubles(Arc<Mutex<BTreeMap<String, Trouble>>>);

#[derive(Debug, PartialEq)]
struct Trouble {
    message: String,
    /// The files that the trouble is about. If there are any, it is over once all of them have been deleted.
    files: Vec<PathBuf>,
}

impl Troubles {
    /// Replaces the topic's message, or removes it for None. Returns whether that changed anything.
    pub fn set(&self, topic: &str, message: Option<String>) -> bool {
        match message {
            Some(message) => self.set_until_deleted(topic, &message, Vec::new()),
            None => self.all().remove(topic).is_some(),
        }
    }

    /// Sets a trouble that the user ends by deleting `files`. Returns whether that changed anything.
    pub fn set_until_deleted(&self, topic: &str, message: &str, files: Vec<PathBuf>) -> bool {
        let mut all = self.all();
        let before = all.insert(topic.to_owned(), Trouble { message: without_ids(message), files });
        before.as_ref() != all.get(topic)
    }

    pub fn list(&self) -> Vec<String> {
        let lasts = |trouble: &&Trouble| trouble.files.is_empty() || trouble.files.iter().any(|file| file.exists());
        self.all().values().filter(lasts).map(|trouble| trouble.message.clone()).collect()
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<String, Trouble>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Removes anything that could be an assignment ID or the computer's GUID, since users pass these messages on.
pub fn without_ids(text: &str) -> String {
    /// An ID has 32 hex digits. One that has lost a few is still nearly the secret, and a res64 has only 16.
    const SHORTEST_HIDDEN: usize = 20;
    let characters: Vec<_> = text.chars().collect();
    let runs = characters.chunk_by(|a, b| a.is_ascii_hexdigit() && b.is_ascii_hexdigit());
    runs.flat_map(|run| if run.len() < SHORTEST_HIDDEN { run } else { &['…'] }).collect()
}

#[test]
fn a_trouble_never_holds_an_id_and_ends_with_its_files() {
    let (troubles, file) = (Troubles::default(), tempfile::NamedTempFile::new().unwrap());
    assert!(troubles.set_until_deleted("line", &format!("PRP={},127", "aB12".repeat(8)), vec![file.path().into()]));
    assert_eq!(troubles.list(), ["PRP=…,127"]);
    drop(file);
    assert!(troubles.list().is_empty());
}
