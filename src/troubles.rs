//! What is wrong at the moment and may need the user. The log says it once, and the status for as long as it lasts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// One message for each topic. Clones share their content.
#[derive(Clone, Debug, Default)]
pub struct Troubles(Arc<Mutex<BTreeMap<String, String>>>);

impl Troubles {
    /// Replaces the topic's message, or removes it for None. Says whether that changed anything.
    pub fn set(&self, topic: &str, message: Option<String>) -> bool {
        let mut messages = self.messages();
        let before = match message {
            Some(message) => messages.insert(topic.to_owned(), message),
            None => messages.remove(topic),
        };
        before.as_ref() != messages.get(topic)
    }

    pub fn list(&self) -> Vec<String> {
        self.messages().values().cloned().collect()
    }

    fn messages(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
