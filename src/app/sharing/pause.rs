//! Whether the user wants the card back: for `pause.txt`, `-hours`, `-pauseWhile` or the battery.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use super::{battery, programs};
use crate::app::process::typed_names::RequestFile;
use crate::app::settings::LiveSettings;
use crate::live::Live;

const FILE: RequestFile = RequestFile("pause.txt");
const QUICK_POLL: Duration = Duration::from_millis(250);
/// Listing the processes and asking the battery cost far more than looking at a file or the clock.
const SLOW_POLL: Duration = Duration::from_secs(2);

/// The user's wish for a pause. The default never pauses.
#[derive(Clone, Default)]
pub struct Pause {
    /// The reason that the file or the hours give.
    asked: WatchedReason,
    /// The reason that another program or the battery gives.
    needed: WatchedReason,
    has_interrupted: Arc<AtomicBool>,
}

impl Pause {
    pub fn watch(settings: &Live<LiveSettings>) -> Self {
        let (quick, slow) = (settings.clone(), settings.clone());
        let asked = move || {
            let outside = quick.get().sharing.hours.filter(|hours| !hours.allows_now());
            let file = FILE.find().map(|name| format!("until {name} is deleted"));
            file.or(outside.map(|hours| format!("outside -hours {}", hours.text)))
        };
        let needed = move || {
            let sharing = slow.get().sharing;
            let game = programs::find_running(&sharing.pause_while).map(|name| format!("while {name} runs"));
            let spares_battery = || !sharing.works_on_battery && battery::is_in_use();
            game.or_else(|| spares_battery().then(|| "while the computer is on its battery; -onBattery goes on".into()))
        };
        let (asked, needed) = (WatchedReason::watch(QUICK_POLL, asked), WatchedReason::watch(SLOW_POLL, needed));
        Self { asked, needed, has_interrupted: Arc::default() }
    }

    /// Makes a copy for a worker, which keeps its own account of whether its job has been interrupted.
    pub fn for_worker(&self) -> Self {
        Self { has_interrupted: Arc::default(), ..self.clone() }
    }

    /// Whether the job is to save and end. Once this is true it stays so, even if the pause is already over.
    pub fn interrupts(&self) -> bool {
        let is_wanted = self.is_wanted();
        self.has_interrupted.fetch_or(is_wanted, Ordering::Relaxed) || is_wanted
    }

    /// Returns whether a job has been told to end since the last call.
    pub fn take_interruption(&self) -> bool {
        self.has_interrupted.swap(false, Ordering::Relaxed)
    }

    /// The reason for the pause, in words that follow "paused". None if no pause is wanted.
    pub fn reason(&self) -> Option<String> {
        self.asked.get().or_else(|| self.needed.get())
    }

    pub fn is_wanted(&self) -> bool {
        self.reason().is_some()
    }
}

/// A reason for a pause. A thread keeps it up to date, so that a slow disk or a long list of processes never holds up the device.
#[derive(Clone, Default)]
struct WatchedReason(Arc<Mutex<Option<String>>>);

impl WatchedReason {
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
