//! Turns a finished job into a result line. This needs no engine, so it may run beside the worker's next job.

use std::time::Duration;

use anyhow::Result;

use crate::app::events::Events;
use crate::app::job::{DiskRetry, Finished};
use crate::app::process::shutdown;
use crate::app::watch::{new_primes, verdict};
use crate::files::{Claim, Queue, Reporter, ResultRecord, Verdict};
use crate::known_primes;

/// The time for which writing a result is tried. After that it is left to the next start.
const TIME_LIMIT: Duration = Duration::from_secs(2);

pub struct Recorder {
    pub reporter: Reporter,
    pub retry: DiskRetry,
    pub events: Events,
}

impl Recorder {
    /// Waits for the outcome, writes the result, and removes the task's line and files.
    pub fn record(&self, queue: &Queue, claim: &Claim, finished: Finished) -> Result<()> {
        let Finished { ending, fft, injected_faults, cleanup } = finished;
        let _hold = shutdown::hold();
        let outcome = ending.wait()?;
        let message = verdict(&claim.task, &outcome);
        log::info!("{message}");
        let mut result = ResultRecord::new(&claim.task, &outcome, fft, &self.reporter);
        if injected_faults {
            result.mark_injected_faults();
        }
        if known_primes::is_known(result.exponent) {
            mention_known_prime(&result);
        }
        self.retry.run(TIME_LIMIT, || queue.finish(claim, &result, &cleanup, &shutdown::is_requested))?;
        self.events.result(&result, &message);
        new_primes::log_headlines();
        Ok(())
    }
}

fn mention_known_prime(result: &ResultRecord) {
    let exponent = result.exponent;
    match result.status {
        Some(Verdict::Prime) => log::info!("M{exponent} is a known Mersenne prime"),
        Some(Verdict::Composite) => {
            log::warn!("M{exponent} is a known Mersenne prime, so this result is wrong; run prpll -selftest");
        }
        _ => {}
    }
}
