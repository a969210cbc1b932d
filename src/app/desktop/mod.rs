//! What differs between the systems for a program that runs for days: how it is asked to stop, sleep, and its window.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::{catch_stop_requests, keep_window_open, staying_awake};
#[cfg(windows)]
pub use windows::{catch_stop_requests, keep_window_open, staying_awake};
