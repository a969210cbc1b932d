//! How long work learns that it should give up, and the error with which it does.

use anyhow::{Result, ensure};

/// A question that long work asks several times a second. It gives up when the answer is true.
pub type StopSignal<'a> = &'a (dyn Fn() -> bool + Sync);

/// The work gave up because it was asked to. All that it had checked is saved.
#[derive(Debug, thiserror::Error)]
#[error("stopped")]
pub struct Stopped;

pub fn check_stop(stop: StopSignal) -> Result<()> {
    ensure!(!stop(), Stopped);
    Ok(())
}
