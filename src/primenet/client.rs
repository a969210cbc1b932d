//! What both threads of the client work with.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use super::settings::{ClientTroubles, Computer, Settings};
use super::transport::Transport;

pub const TICK: Duration = Duration::from_millis(250);

pub struct Client {
    pub settings: Settings,
    pub computer: Computer,
    pub transport: Transport,
    pub troubles: ClientTroubles,
}

impl Client {
    pub fn new(settings: Settings, computer: Computer, troubles: ClientTroubles) -> Result<Arc<Self>> {
        let client =
            Self { transport: Transport::new(&settings.server, settings.timeout), settings, computer, troubles };
        client.check_sole_client()?;
        Ok(Arc::new(client))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.computer.folder.dir().join(name)
    }

    /// Ends all calls for as long as the process lives. The workers go on.
    pub fn give_up(&self, why: &str) {
        let message = format!("PrimeNet: {why}; no more calls are made until the next start, and results are kept");
        if self.troubles.unsent.set("client", Some(message.clone())) {
            log::error!("{message}");
        }
        self.transport.close();
    }

    /// Two clients would each send every result, and each fill the queues.
    fn check_sole_client(&self) -> Result<()> {
        let remedy = "leave out -primenet, or stop AutoPrimeNet for good and move prime.ini away";
        ensure!(!self.path("prime.ini").exists(), "AutoPrimeNet serves this folder; {remedy}");
        Ok(())
    }

    /// Calls `round` at every tick, saying whether a watched file has changed and whether the round is the last.
    pub fn repeat(&self, watched: &[PathBuf], closing: &AtomicBool, mut round: impl FnMut(bool, bool)) {
        let stamp = |path| fs::metadata(path).ok().map(|file| (file.len(), file.modified().ok()));
        let mut before: Vec<Option<(u64, Option<SystemTime>)>> = Vec::new();
        while !self.transport.is_closed() {
            if let Err(error) = self.check_sole_client() {
                return self.give_up(&error.to_string());
            }
            let is_last = closing.load(Ordering::Relaxed);
            let now: Vec<_> = watched.iter().map(stamp).collect();
            round(now != before, is_last);
            if is_last {
                return;
            }
            before = now;
            thread::sleep(TICK);
        }
    }
}
