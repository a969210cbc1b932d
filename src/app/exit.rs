//! The exit codes. Supervisors rely on them, so a number never changes its meaning.

use std::io;
use std::process::ExitCode;

use super::engines::Refusal;
use crate::algo::Halt;
use crate::engine::EngineError;
use crate::files::{FolderInUse, NoUsableSave, Stopped};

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
}

impl Exit {
    pub const HELP: &str = "\
Exit codes:
  0  the work is finished, or -iters was reached
  1  an error of no other kind
  2  bad input: a flag, config.txt, a work line, an exponent, a missing device, or no usable save
  3  stopped by a signal or stop.txt; the next start goes on
  4  the device failed, hung or kept making errors
  5  a file could not be read or written, as on a full disk
  6  another prpll is working in the folder
  7  -verify, -selftest or -measure found a fault";

    /// Tells the user of an error, and gives the code for its kind.
    pub fn report(error: &anyhow::Error) -> Self {
        let exit = Self::for_error(error);
        if exit != Self::Stopped {
            log::error!("{error:#}");
        }
        exit
    }

    pub fn for_error(error: &anyhow::Error) -> Self {
        if error.is::<Stopped>() || error.downcast_ref() == Some(&Halt::Stopped) {
            Self::Stopped
        } else if error.is::<Refusal>() || error.is::<NoUsableSave>() {
            Self::BadInput
        } else if error.is::<FolderInUse>() {
            Self::FolderInUse
        } else if error.is::<EngineError>() || matches!(error.downcast_ref(), Some(Halt::Unreliable(_))) {
            Self::DeviceFailed
        } else if error.chain().any(|cause| cause.is::<io::Error>()) {
            Self::DiskFailed
        } else {
            Self::Failed
        }
    }

    pub fn for_verdict(good: bool) -> Self {
        if good { Self::Finished } else { Self::BadVerdict }
    }

    /// Of two endings, the one that a supervisor most needs to hear of.
    pub fn worst(self, other: Self) -> Self {
        let gravity = |exit: &Self| match exit {
            Self::Finished => 0,
            Self::BadInput => 1,
            Self::Stopped => 2,
            _ => 3,
        };
        std::cmp::max_by_key(other, self, gravity)
    }
}

/// Marks an error as one that the user's input caused.
pub fn bad_input(error: anyhow::Error) -> anyhow::Error {
    Refusal(format!("{error:#}")).into()
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
