//! Keeps each event on the disk until the hook has it, so that no stop, kill or power cut loses one.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::UNIX_EPOCH;

use crate::app::settings::work_folder;
use crate::files::{self, disk};

const MAX_BYTES: u64 = 64 << 20;

pub struct Event {
    pub name: String,
    /// The line of JSON that the hook gets.
    pub line: String,
    /// The file `<microseconds>-<serial number>.<name>`, so that the order of the files is that of the events.
    path: PathBuf,
}

impl Event {
    /// A full disk is one of the things to be told of, so an event that cannot be stored is sent all the same.
    pub fn store(name: &str, line: String) -> Self {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        let (now, serial) =
            (UNIX_EPOCH.elapsed().unwrap_or_default().as_micros(), SERIAL.fetch_add(1, Ordering::Relaxed));
        let path = folder().join(format!("{now:020}-{serial:010}.{name}"));
        let _ = disk::write_atomically(&path, line.as_bytes());
        Self { name: name.to_owned(), line, path }
    }

    /// The events that earlier runs could not deliver, oldest first.
    pub fn stored() -> Vec<Self> {
        let read = |(file_name, path): (String, PathBuf)| {
            let name = file_name.split('.').nth(1)?.to_owned();
            let line = String::from_utf8(disk::read(&path, MAX_BYTES).ok()??).ok()?;
            Some(Self { name, line, path })
        };
        let all = disk::list(&folder()).unwrap_or_default().into_iter().filter_map(read);
        let (whole, cut_short): (Vec<_>, Vec<_>) = all.partition(|event| event.line.ends_with('\n'));
        cut_short.iter().for_each(Self::forget);
        whole
    }

    pub fn forget(&self) {
        let _ = disk::remove(&self.path);
    }
}

fn folder() -> PathBuf {
    files::private_folder(work_folder()).join("events")
}
