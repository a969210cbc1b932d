//! What a job leaves for its worker to record.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::algo::Background;
use crate::app::process::shutdown;
use crate::files::{Cleanup, FftUsed};
use crate::stop::Stopped;
use crate::task::Outcome;

/// A task whose work on the engine is done.
pub struct Finished {
    pub ending: Ending,
    pub fft: Option<FftUsed>,
    pub injected_faults: bool,
    pub cleanup: Cleanup,
}

pub enum Ending {
    Known(Outcome),
    AfterGcd(Background<Outcome>),
}

impl Ending {
    /// Waits for the outcome. A stop gives up the GCD, which the next start does again.
    pub fn wait(self) -> Result<Outcome> {
        match self {
            Self::Known(outcome) => Ok(outcome),
            Self::AfterGcd(gcd) => loop {
                if let Some(outcome) = gcd.poll(Duration::from_millis(100))? {
                    break Ok(outcome);
                }
                ensure!(!shutdown::is_requested(), Stopped);
            },
        }
    }
}
