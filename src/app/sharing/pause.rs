//! Whether the user wants the card back: `pause.txt` is there, or a program of `-pauseWhile` is running.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use super::programs;
use crate::app::typed_names::RequestFile;

const FILE: RequestFile = RequestFile("pause.txt");
const FILE_POLL: Duration = Duration::from_millis(250);
/// Listing the processes costs far more than looking for a file.
const PROGRAM_POLL: Duration = Duration::from_secs(2);

/// The default never pauses.
#[derive(Clone, Default)]
pub struct Pause {
    file: Reason,
    program: Reason,
    has_interrupted: Arc<AtomicBool>,
}

impl Pause {
    pub fn watch(names: &[String]) -> Self {
        let names = names.to_vec();
        let running = move || programs::find_running(&names).map(|name| format!("while {name} runs"));
        Self {
            file: Reason::watch(FILE_POLL, || FILE.find().map(|name| format!("until {name} is deleted"))),
            program: Reason::watch(PROGRAM_POLL, running),
            has_interrupted: Arc::default(),
        }
    }

    /// Each worker keeps its own account of whether its job has been interrupted.
    pub fn for_worker(&self) -> Self {
        Self { has_interrupted: Arc::default(), ..self.clone() }
    }

    /// Whether the job is to save and end. Once this is true it stays so, even if the pause is already over.
    pub fn interrupts(&self) -> bool {
        let is_wanted = self.is_wanted();
        self.has_interrupted.fetch_or(is_wanted, Ordering::Relaxed) || is_wanted
    }

    /// Says whether a job has been told to end since the last call.
    pub fn take_interruption(&self) -> bool {
        self.has_interrupted.swap(false, Ordering::Relaxed)
    }

    /// How long the pause lasts, in words. None if no pause is wanted.
    pub fn reason(&self) -> Option<String> {
        self.file.get().or_else(|| self.program.get())
    }

    pub fn is_wanted(&self) -> bool {
        self.reason().is_some()
    }
}

/// A thread keeps this up to date, so that a slow disk or a long list of processes never holds up the device.
#[derive(Clone, Default)]
struct Reason(Arc<Mutex<Option<String>>>);

impl Reason {
    fn watch(gap: Duration, look: impl Fn() -> Option<String> + Send + 'static) -> Self {
        let reason = Arc::new(Mutex::new(look()));
        let shared = Arc::downgrade(&reason);
        thread::spawn(move || {
            while let Some(reason) = shared.upgrade() {
                thread::sleep(gap);
                let now = look();
                *reason.lock().unwrap_or_else(PoisonError::into_inner) = now;
            }
        });
        Self(reason)
    }

    fn get(&self) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
