//! What both threads of the client work with.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use super::settings::{ClientTroubles, Computer, Settings, Wishes};
use super::transport::Transport;

pub const TICK: Duration = Duration::from_millis(250);

pub fn autoprimenet_serves(dir: &Path) -> bool {
    dir.join("prime.ini").exists()
}

pub struct Client {
    pub settings: Settings,
    pub computer: Computer,
    pub transport: Transport,
    pub troubles: ClientTroubles,
    has_given_up: AtomicBool,
}

impl Client {
    pub fn new(settings: Settings, computer: Computer, troubles: ClientTroubles) -> Result<Arc<Self>> {
        let transport = Transport::new(&settings.server, settings.timeout);
        let client = Self { transport, settings, computer, troubles, has_given_up: AtomicBool::new(false) };
        client.check_sole_client()?;
        Ok(Arc::new(client))
    }

    pub fn wishes(&self) -> Wishes {
        self.settings.wishes.get()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.computer.folder.dir().join(name)
    }

    /// Whether the calls have ended because the process is stopping, and not because the client has given up.
    pub fn is_stopping(&self) -> bool {
        self.transport.is_closed() && !self.has_given_up.load(Ordering::Relaxed)
    }

    /// A result that was made with injected faults may be wrong, so only a test's own stand-in gets it.
    pub fn may_send_injected_faults(&self) -> bool {
        self.computer.injects_faults && self.settings.server.is_local()
    }

    /// Ends all calls for as long as the process lives. The workers go on.
    pub fn give_up(&self, why: &str) {
        let message = format!("PrimeNet: {why}; no more calls are made until the next start, and results are kept");
        if self.troubles.unsent.set("client", Some(message.clone())) {
            log::error!("{message}");
        }
        self.has_given_up.store(true, Ordering::Relaxed);
        self.transport.close();
    }

    /// Refuses a folder that AutoPrimeNet serves. Two clients would each send every result, and each fill the queues.
    fn check_sole_client(&self) -> Result<()> {
        let remedy = "leave out -primenet, or stop AutoPrimeNet for good and move prime.ini away";
        ensure!(!autoprimenet_serves(self.computer.folder.dir()), "AutoPrimeNet serves this folder; {remedy}");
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
