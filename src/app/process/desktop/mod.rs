//! What differs between the systems for a program that runs for days: how it is asked to stop, sleep, and its window.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::sync::OnceLock;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StopRequest {
    /// Ctrl-C, which a person can press again to leave without saving.
    Interrupt,
    /// Any other request. Scripts and service managers repeat these, so a second one means no more than the first.
    Terminate,
}

/// The function that hears of requests to stop, once the program has something to save.
static LISTENER: OnceLock<fn(StopRequest)> = OnceLock::new();
