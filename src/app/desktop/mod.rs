//! What a desktop's own system asks of a program that runs for days. Only Windows needs any of it.

#[cfg(windows)]
mod windows;

#[cfg(not(windows))]
pub use elsewhere::*;
#[cfg(windows)]
pub use windows::*;

/// Here the end of a session is a signal, a terminal outlives its programs, and sleep is the user's business.
#[cfg(not(windows))]
mod elsewhere {
    pub fn on_session_end(_request_stop: fn()) {}

    pub fn staying_awake<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    pub fn keep_window_open() {}
}
