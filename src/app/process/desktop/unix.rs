//! On Unix every request to stop is a signal.

use std::{fs, io, thread};

use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use nix::sys::signal::{SigSet, Signal, raise};
use process_wrap::std::{CommandWrap, ProcessGroup, ResetSigmask};

use super::{LISTENER, StopRequest};

/// Keeps the signals that ask for a stop away from every handler. This must run before any other thread is started.
///
/// Drivers and their compilers install handlers of their own at any time, and those end the process without a save.
/// A blocked signal reaches no handler, and each new thread inherits the block. One thread waits for them instead.
pub fn take_over_signals() {
    let is_under_nohup = is_ignored(SIGHUP);
    let requests = SigSet::from_iter([SIGINT, SIGTERM, SIGHUP]);
    // A limit on file size would kill the process too. With its signal blocked, the write fails as on a full disk.
    (requests | SIGXFSZ).thread_block().expect("these signals exist");
    thread::spawn(move || {
        while let Ok(signal) = requests.wait() {
            match (signal, LISTENER.get()) {
                (SIGHUP, _) if is_under_nohup => {}
                (SIGINT, Some(listener)) => listener(StopRequest::Interrupt),
                (_, Some(listener)) => listener(StopRequest::Terminate),
                (_, None) => take_usual_effect(signal),
            }
        }
    });
}

/// Passes SIGINT, SIGTERM and SIGHUP to `listener` from now on. Until then they end the process.
pub fn catch_stop_requests(listener: fn(StopRequest)) -> io::Result<()> {
    LISTENER.get_or_init(|| listener);
    Ok(())
}

fn take_usual_effect(signal: Signal) {
    let only_this = SigSet::from(signal);
    let _ = only_this.thread_unblock().and_then(|()| raise(signal)).and_then(|()| only_this.thread_block());
    // The first process of a container is the only one that a signal does not end by default.
    if std::process::id() == 1 {
        exit_at_once(128 + signal as i32);
    }
}

/// Ends the process without the drivers' clean-up, which may wait for a thread that is stuck.
pub fn exit_at_once(code: i32) -> ! {
    // SAFETY: the call takes only a number, and does not return.
    unsafe { nix::libc::_exit(code) }
}

/// Makes a program the head of a group of its own, so that killing it also kills what it has started.
pub fn with_its_children(command: &mut CommandWrap) -> &mut CommandWrap {
    command.wrap(ProcessGroup::leader()).wrap(ResetSigmask)
}

/// Just runs `work`. On Unix, sleep is left to the user, who has `systemd-inhibit` and its like.
pub fn staying_awake<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Does nothing, because a terminal outlives the programs that are started in it.
pub fn keep_window_open() {}

fn is_ignored(signal: Signal) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.unwrap_or(0) >> (signal as i32 - 1) & 1 == 1
}
