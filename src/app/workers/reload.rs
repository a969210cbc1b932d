//! Applies a saved `config.txt` while the workers run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;

use crate::app::settings::{LIVE_FLAGS, Settings};
use crate::per_worker::Seat;
use crate::troubles;

const POLL: Duration = Duration::from_millis(500);
const TOPIC: &str = "config";

/// Watches the files until the sender of `end` is dropped. `seat` is that of any worker.
pub fn watch(settings: &Settings, seat: Seat, end: &Receiver<()>) {
    let (mut applied, mut flags) = (settings.source.first_contents.clone(), settings.source.flags.clone());
    let mut last_seen = applied.clone();
    while end.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
        let now = settings.source.contents();
        // An editor may empty the file before it writes it, so only a content that has lasted for a moment counts.
        if std::mem::replace(&mut last_seen, now.clone()) != now || now == applied {
            continue;
        }
        applied = now;
        let trouble = apply(settings, seat, &mut flags).err();
        let trouble = trouble.map(|error| format!("the old settings stay, because the new ones are wrong: {error:#}"));
        trouble.iter().for_each(|trouble| log::warn!("{trouble}"));
        troubles::OF_FOLDER.set(TOPIC, trouble);
    }
}

/// Takes over the new settings, and names each change. `flags` are those that were last read.
fn apply(settings: &Settings, seat: Seat, flags: &mut BTreeMap<String, String>) -> Result<()> {
    let new = (settings.source.read_again)()?;
    new.check_lists(seat)?;
    settings.live.set(new.live.get());
    if let (Some(client), Some(new)) = (&settings.primenet, &new.primenet) {
        client.wishes.set(new.wishes.get());
    }
    let names: BTreeSet<_> = flags.keys().chain(new.source.flags.keys()).collect();
    for name in names.into_iter().filter(|&name| flags.get(name) != new.source.flags.get(name)) {
        let value = new.source.flags.get(name);
        let change = match value {
            Some(value) if value.is_empty() => format!("-{name} is now given"),
            Some(value) => format!("-{name} is now {value}"),
            None => format!("-{name} is no longer given"),
        };
        if LIVE_FLAGS.contains(&name.as_str()) || value == settings.source.flags.get(name) {
            log::info!("config.txt: {change}");
        } else {
            log::warn!("config.txt: {change}, but that needs a restart");
        }
    }
    *flags = new.source.flags;
    Ok(())
}
