//! What has been found out about a card. It is kept in the kernel cache, and in memory in case that cannot be written.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use crate::gpu::Cache;

pub struct Notes {
    pub cache: Option<Cache>,
    of_this_run: Mutex<HashMap<String, String>>,
}

impl Notes {
    pub fn new(cache: Option<Cache>) -> Self {
        Self { cache, of_this_run: Mutex::default() }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.get_from_this_run(name).or_else(|| String::from_utf8(self.cache.as_ref()?.read(name)?).ok())
    }

    pub fn get_from_this_run(&self, name: &str) -> Option<String> {
        self.of_this_run().get(name).cloned()
    }

    pub fn set(&self, name: &str, text: &str) {
        self.set_for_this_run(name, text);
        self.cache.as_ref().inspect(|cache| cache.write(name, text.as_bytes()));
    }

    pub fn set_for_this_run(&self, name: &str, text: &str) {
        self.of_this_run().insert(name.into(), text.into());
    }

    pub fn hide_from_later_runs(&self, name: &str) {
        self.cache.as_ref().inspect(|cache| cache.remove(name));
    }

    fn of_this_run(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.of_this_run.lock().expect("no thread panics with the lock")
    }
}
