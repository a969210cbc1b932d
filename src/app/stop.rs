//! Requests to stop: signals, and a file for those who cannot send one.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::desktop;
use super::exit::Exit;
use super::typed_names::RequestFile;

const STOP_FILE: RequestFile = RequestFile("stop.txt");
const POLL: Duration = Duration::from_millis(100);
/// `timeout` and batch systems signal the process and then its group. Signals this close together are one request.
const SAME_REQUEST: Duration = Duration::from_millis(500);
/// After a request, the process leaves once it has gone this long without a [`Hold`].
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(3);

static ASKED_BY_USER: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static ASKED_FOR_RESTART: AtomicBool = AtomicBool::new(false);
static HOLDS: AtomicUsize = AtomicUsize::new(0);

/// A handle on the one request to stop that the whole process shares. `Stop::default()` gives one anywhere.
#[derive(Clone, Default)]
pub struct Stop(());

/// While this lives, a stop waits for the thread that has it, because that thread has something to save.
pub struct Hold(());

impl Stop {
    /// Makes signals ask for a stop. The process then ends even if a thread is stuck in a driver or a compiler, unless
    /// there is a [`Hold`]. A second interrupt ends it in any case, which is safe because files are replaced atomically.
    pub fn on_signals() -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        desktop::catch_stop_requests(&ASKED_BY_USER, &interrupted)?;
        thread::spawn(move || enforce_stop(&interrupted));
        Ok(Self::default())
    }

    /// Makes the stop file ask for a stop too. The file is deleted so that the next start runs.
    pub fn watch_file(&self) {
        // During a restart the file is left for the new process.
        thread::spawn(|| {
            while !ASKED_FOR_RESTART.load(Ordering::Relaxed) {
                if STOP_FILE.take() {
                    log::info!("found {}", STOP_FILE.0);
                    return ASKED_BY_USER.store(true, Ordering::Relaxed);
                }
                thread::sleep(10 * POLL);
            }
        });
    }

    pub fn is_requested(&self) -> bool {
        ASKED_BY_USER.load(Ordering::Relaxed) || ASKED_FOR_RESTART.load(Ordering::Relaxed)
    }

    /// Stops all the workers, so that the program can start anew once they have saved.
    pub fn request_restart(&self) {
        ASKED_FOR_RESTART.store(true, Ordering::Relaxed);
    }

    pub fn is_only_for_restart(&self) -> bool {
        self.is_requested() && !ASKED_BY_USER.load(Ordering::Relaxed)
    }

    pub fn hold(&self) -> Hold {
        HOLDS.fetch_add(1, Ordering::Relaxed);
        Hold(())
    }

    /// Whether the process is about to end, with or without the threads that are still busy.
    pub fn is_imminent(&self) -> bool {
        ASKED_BY_USER.load(Ordering::Relaxed) && HOLDS.load(Ordering::Relaxed) == 0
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

impl Drop for Hold {
    fn drop(&mut self) {
        HOLDS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Waits for a request, and ends the process if it does not end by itself.
fn enforce_stop(interrupted: &AtomicBool) {
    while !ASKED_BY_USER.load(Ordering::Relaxed) {
        thread::sleep(POLL);
    }
    log::info!("stopping; interrupt again to leave at once without saving");
    thread::sleep(SAME_REQUEST);
    interrupted.store(false, Ordering::Relaxed);
    let mut without_hold = Duration::ZERO;
    while !interrupted.load(Ordering::Relaxed) && without_hold < TIME_TO_CLEAN_UP {
        thread::sleep(POLL);
        without_hold = if Stop::default().is_imminent() { without_hold + POLL } else { Duration::ZERO };
    }
    log::warn!("leaving at once; the next start goes on from the last save");
    // An ordinary exit would run the driver's own clean-up, which may wait for the thread that is stuck.
    signal_hook::low_level::exit(Exit::Stopped as i32);
}
