//! Minutes of big-number work on a thread of its own, while the engine goes on.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::host::Host;
use crate::stop::Stopped;

/// The result of work on another thread. The work cannot be interrupted: if this is dropped, the thread runs to its end or to the end of the process.
pub struct Background<T>(Receiver<T>);

impl<T: Send + 'static> Background<T> {
    pub(super) fn spawn(work: impl FnOnce() -> T + Send + 'static) -> Result<Self> {
        let (sender, receiver) = channel();
        std::thread::Builder::new().spawn(move || sender.send(work()).is_ok())?;
        Ok(Self(receiver))
    }

    /// Goes on with the result, also in the background.
    pub(super) fn then<U: Send + 'static>(self, next: impl FnOnce(T) -> U + Send + 'static) -> Result<Background<U>> {
        let (sender, receiver) = channel();
        std::thread::Builder::new()
            .spawn(move || self.0.recv().is_ok_and(|result| sender.send(next(result)).is_ok()))?;
        Ok(Background(receiver))
    }

    /// Gives the result if it comes within `timeout`. It can be taken only once.
    pub fn poll(&self, timeout: Duration) -> Result<Option<T>> {
        match self.0.recv_timeout(timeout) {
            Ok(result) => Ok(Some(result)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => bail!("a background computation ended without a result"),
        }
    }

    /// Waits for the result or for a stop.
    pub(super) fn wait(&self, host: &mut dyn Host) -> Result<T> {
        loop {
            if let Some(result) = self.poll(Duration::from_millis(100))? {
                return Ok(result);
            }
            ensure!(!host.stop_requested(), Stopped);
        }
    }
}
