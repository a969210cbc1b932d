//! On Unix every request to stop is a signal.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{fs, io};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

/// Every request sets `stop`, and Ctrl-C also sets `interrupt`.
pub fn catch_stop_requests(stop: &Arc<AtomicBool>, interrupt: &Arc<AtomicBool>) -> io::Result<()> {
    for signal in [SIGINT, SIGTERM].into_iter().chain(terminal_closed_signal()) {
        flag::register(signal, stop.clone())?;
    }
    flag::register(SIGINT, interrupt.clone())?;
    // Unless it is caught, a limit on file size kills the process. Now the write fails, as on a full disk.
    flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// Sleep is left to the user, who has `systemd-inhibit` and its like.
pub fn staying_awake<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// A terminal outlives the programs that are started in it.
pub fn keep_window_open() {}

/// The signal of a closed terminal. It is None under `nohup`, whose user wants the run to outlive the terminal.
fn terminal_closed_signal() -> Option<i32> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    (ignored.unwrap_or(0) >> (SIGHUP - 1) & 1 == 0).then_some(SIGHUP)
}
