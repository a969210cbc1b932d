//! Requests to stop: signals, and a file for those who cannot send one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::exit::Exit;

const STOP_FILE: &str = "stop.txt";
const POLL: Duration = Duration::from_millis(100);
/// `timeout` and batch systems signal the process and then its group. That is one request, not two.
const ECHO: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// The first signal asks for a stop. A second interrupt exits at once, which is safe because every file is
    /// replaced atomically.
    pub fn on_signals() -> Result<Self> {
        let stop = Self::default();
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM].into_iter().chain(terminal_closed_signal()) {
            signal_hook::flag::register(signal, stop.0.clone())?;
        }
        signal_hook::flag::register(SIGINT, interrupted.clone())?;
        // Unless it is caught, a limit on file size kills the process. Now the write fails, as on a full disk.
        #[cfg(unix)]
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;

        let watched = stop.clone();
        thread::spawn(move || {
            while !watched.is_requested() {
                thread::sleep(POLL);
            }
            log::info!("stopping; interrupt again to leave at once without saving");
            thread::sleep(ECHO);
            interrupted.store(false, Ordering::Relaxed);
            while !interrupted.load(Ordering::Relaxed) {
                thread::sleep(POLL);
            }
            log::warn!("leaving at once; the next start goes on from the last save");
            process::exit(Exit::Stopped as i32);
        });
        Ok(stop)
    }

    /// Also stops when the stop file appears, and deletes it so that the next start runs.
    pub fn watch_file(&self) {
        let stop = self.clone();
        thread::spawn(move || {
            while fs::remove_file(STOP_FILE).is_err() {
                thread::sleep(10 * POLL);
            }
            log::info!("found {STOP_FILE}");
            stop.0.store(true, Ordering::Relaxed);
        });
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Sleeps, and says whether it did so to the end without a request to stop.
    pub fn sleep(&self, duration: Duration) -> bool {
        let start = Instant::now();
        while !self.is_requested() && start.elapsed() < duration {
            thread::sleep(POLL.min(duration));
        }
        !self.is_requested()
    }
}

/// None under `nohup`, whose user wants the run to outlive the terminal.
#[cfg(unix)]
fn terminal_closed_signal() -> Option<i32> {
    use signal_hook::consts::SIGHUP;

    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    (ignored.unwrap_or(0) >> (SIGHUP - 1) & 1 == 0).then_some(SIGHUP)
}

#[cfg(windows)]
fn terminal_closed_signal() -> Option<i32> {
    Some(signal_hook::consts::SIGBREAK)
}
