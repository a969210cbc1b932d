//! The exit codes. Supervisors rely on them, so a number never changes its meaning.

use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Finished = 0,
    Failed = 1,
    BadInput = 2,
    Stopped = 3,
    DeviceFailed = 4,
    DiskFailed = 5,
    FolderInUse = 6,
    BadVerdict = 7,
    Unsent = 8,
}

impl Exit {
    pub const HELP: &str = "\
Exit codes:
  0  the work is finished, or -iters was reached
  1  an error of no other kind
  2  bad input: a flag, config.txt, a work line, an exponent, or no usable save
  3  stopped by a signal or stop.txt; the next start goes on
  4  the device is missing, failed, hung or kept making errors
  5  a file could not be read or written, as on a full disk
  6  another prpll is working in the folder
  7  -verify, -confirm, -selftest, -bench, -measure, -testEvent or -status -check found a fault
  8  the work is finished, but a result or a proof has not reached PrimeNet";

    /// The ending of another process of this program.
    #[cfg(not(unix))]
    pub fn from_code(code: Option<i32>) -> Self {
        use Exit::*;
        let all = [Finished, BadInput, Stopped, DeviceFailed, DiskFailed, FolderInUse, BadVerdict, Unsent];
        all.into_iter().find(|&exit| Some(exit as i32) == code).unwrap_or(Failed)
    }

    pub fn for_verdict(good: bool) -> Self {
        if good { Self::Finished } else { Self::BadVerdict }
    }

    /// Picks the one of two exit codes that a service manager most needs to hear of.
    pub fn worst(self, other: Self) -> Self {
        let severity = |exit: &Self| match exit {
            Self::Finished => 0,
            Self::Unsent => 1,
            Self::BadInput => 2,
            Self::Stopped => 3,
            _ => 4,
        };
        std::cmp::max_by_key(other, self, severity)
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
