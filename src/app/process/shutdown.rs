//! The end of the whole process: who asks for it, and how long the threads get to save.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::desktop::{self, StopRequest};
use super::exit::Exit;
use super::typed_names::RequestFile;

const STOP_FILE: RequestFile = RequestFile("stop.txt");
const POLL: Duration = Duration::from_millis(100);
/// `timeout` and batch systems signal the process and then its group. Signals this close together are one request.
const SAME_REQUEST: Duration = Duration::from_millis(500);
/// After a request, the process leaves once it has gone this long without a [`Hold`].
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(3);

static ASKED_BY_USER: AtomicBool = AtomicBool::new(false);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static ASKED_FOR_RESTART: AtomicBool = AtomicBool::new(false);
static HOLDS: AtomicUsize = AtomicUsize::new(0);

/// A sign that a thread has something to save. A shutdown waits until the last one has been dropped.
pub struct Hold(());

/// Makes signals ask for a shutdown. The process then ends even if a thread is stuck in a driver or a compiler, unless
/// there is a [`Hold`]. A second interrupt ends it in any case, which is safe because files are replaced atomically.
pub fn on_signals() -> Result<()> {
    desktop::catch_stop_requests(|request| {
        INTERRUPTED.fetch_or(request == StopRequest::Interrupt, Ordering::Relaxed);
        ASKED_BY_USER.store(true, Ordering::Relaxed);
    })?;
    thread::spawn(enforce);
    Ok(())
}

/// Makes the stop file ask for a shutdown too. The file is deleted so that the next start runs.
pub fn on_stop_file() {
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

/// The [`StopSignal`](crate::stop::StopSignal) of the whole process.
pub fn is_requested() -> bool {
    ASKED_BY_USER.load(Ordering::Relaxed) || ASKED_FOR_RESTART.load(Ordering::Relaxed)
}

/// Stops all the workers, so that the program can start anew once they have saved.
pub fn request_restart() {
    ASKED_FOR_RESTART.store(true, Ordering::Relaxed);
}

pub fn is_only_for_restart() -> bool {
    is_requested() && !ASKED_BY_USER.load(Ordering::Relaxed)
}

pub fn hold() -> Hold {
    HOLDS.fetch_add(1, Ordering::Relaxed);
    Hold(())
}

/// Whether the process is about to end, with or without the threads that are still busy.
pub fn is_imminent() -> bool {
    ASKED_BY_USER.load(Ordering::Relaxed) && HOLDS.load(Ordering::Relaxed) == 0
}

/// Sleeps, and returns false if a shutdown has cut the sleep short.
pub fn sleep(duration: Duration) -> bool {
    let start = Instant::now();
    while !is_requested() && start.elapsed() < duration {
        thread::sleep(POLL.min(duration));
    }
    !is_requested()
}

impl Drop for Hold {
    fn drop(&mut self) {
        HOLDS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Waits for a request, and ends the process if it does not end by itself.
fn enforce() {
    while !ASKED_BY_USER.load(Ordering::Relaxed) {
        thread::sleep(POLL);
    }
    log::info!("stopping; interrupt again to leave at once without saving");
    thread::sleep(SAME_REQUEST);
    INTERRUPTED.store(false, Ordering::Relaxed);
    let mut without_hold = Duration::ZERO;
    while !INTERRUPTED.load(Ordering::Relaxed) && without_hold < TIME_TO_CLEAN_UP {
        thread::sleep(POLL);
        without_hold = if is_imminent() { without_hold + POLL } else { Duration::ZERO };
    }
    log::warn!("leaving at once; the next start goes on from the last save");
    desktop::exit_at_once(Exit::Stopped as i32);
}
