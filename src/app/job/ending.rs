//! What a job leaves for its worker to record.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::algo::{Background, Halt};
use crate::app::stop::Stop;
use crate::files::{Cleanup, FftUsed};
use crate::task::Outcome;

/// A task that needs its engine no more.
pub struct Finished {
    pub ending: Ending,
    pub fft: Option<FftUsed>,
    pub cleanup: Cleanup,
}

pub enum Ending {
    Known(Outcome),
    AfterGcd(Background<Outcome>),
}

impl Ending {
    /// A stop gives up the GCD, which the next start does again.
    pub fn wait(self, stop: &Stop) -> Result<Outcome> {
        match self {
            Self::Known(outcome) => Ok(outcome),
            Self::AfterGcd(gcd) => loop {
                if let Some(outcome) = gcd.poll(Duration::from_millis(100))? {
                    break Ok(outcome);
                }
                ensure!(!stop.is_requested(), Halt::Stopped);
            },
        }
    }
}
