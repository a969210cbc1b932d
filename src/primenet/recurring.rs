//! Work that is done regularly, and tried again ever less often while it fails.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::client::Client;
use crate::troubles::Troubles;

pub struct Recurring<'a> {
    /// The work, in words that complete the sentence "cannot …".
    what: &'static str,
    client: &'a Client,
    /// The place where a failure shows until the work has succeeded.
    troubles: &'a Troubles,
    timer: Timer,
    has_succeeded: bool,
}

impl<'a> Recurring<'a> {
    pub fn new(what: &'static str, period: Duration, client: &'a Client, troubles: &'a Troubles) -> Self {
        let timer = Timer { period, longest_pause: client.settings.check_in, due: Instant::now(), failures: 0 };
        Self { what, client, troubles, timer, has_succeeded: false }
    }

    pub fn first_after(mut self, pause: Duration) -> Self {
        self.timer.due += pause;
        self
    }

    /// Ends any pause, because new settings may have cured a failure.
    pub fn make_due(&mut self) {
        self.timer.due = Instant::now();
    }

    pub fn has_succeeded(&self) -> bool {
        self.has_succeeded
    }

    pub fn run_if_due(&mut self, has_news: bool, work: impl FnOnce() -> Result<()>) {
        if self.timer.is_due(has_news) {
            self.run_now(work);
        }
    }

    /// Runs the work before the process ends, with two more tries if it fails at once. Returns whether the work succeeded.
    pub fn run_for_the_last_time(&mut self, mut work: impl FnMut() -> Result<()>) -> bool {
        const PAUSE: Duration = Duration::from_millis(500);
        let started = Instant::now();
        while !self.run_now(&mut work) {
            if started.elapsed() >= 2 * PAUSE || self.client.transport.is_closed() {
                return false;
            }
            thread::sleep(PAUSE);
        }
        true
    }

    /// Returns whether the work succeeded.
    pub fn run_now(&mut self, work: impl FnOnce() -> Result<()>) -> bool {
        let Err(error) = work() else {
            self.timer.succeeded();
            self.troubles.set(self.what, None);
            self.has_succeeded = true;
            return true;
        };
        let pause = humantime::format_duration(self.timer.failed());
        // Once the client has been closed every call fails, for a reason that has been given already.
        if !self.client.transport.is_closed() {
            let message = format!("PrimeNet: cannot {}: {error:#}", self.what);
            log::warn!("{message}; next try in {pause}");
            self.troubles.set(self.what, Some(message));
        }
        false
    }
}

struct Timer {
    period: Duration,
    longest_pause: Duration,
    due: Instant,
    failures: u32,
}

impl Timer {
    /// Whether to run the work now. News makes it due at once, unless it is pausing after a failure.
    fn is_due(&self, has_news: bool) -> bool {
        Instant::now() >= self.due || has_news && self.failures == 0
    }

    fn succeeded(&mut self) {
        (self.due, self.failures) = (Instant::now() + self.period, 0);
    }

    /// Returns the pause until the next try.
    fn failed(&mut self) -> Duration {
        let pause = Duration::from_secs(4u64.saturating_pow(self.failures)).min(self.longest_pause);
        (self.due, self.failures) = (Instant::now() + pause, self.failures.saturating_add(1));
        pause
    }
}

#[test]
fn failures_lengthen_the_pause_up_to_a_limit_and_news_does_not_shorten_it() {
    let hour = Duration::from_secs(3600);
    let mut timer = Timer { period: 24 * hour, longest_pause: hour, due: Instant::now(), failures: 0 };
    assert_eq!([(); 8].map(|()| timer.failed().as_secs()), [1, 4, 16, 64, 256, 1024, 3600, 3600]);
    assert!(!timer.is_due(true));
    timer.succeeded();
    assert!(timer.is_due(true) && !timer.is_due(false));
}
