//! Something to do regularly, and to try again ever less often while it fails.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::files::Stopped;

pub struct Recurring {
    what: &'static str,
    period: Duration,
    longest_pause: Duration,
    due: Instant,
    failures: u32,
    has_succeeded: bool,
}

impl Recurring {
    pub fn new(what: &'static str, period: Duration, longest_pause: Duration) -> Self {
        Self { what, period, longest_pause, due: Instant::now(), failures: 0, has_succeeded: false }
    }

    pub fn first_after(self, pause: Duration) -> Self {
        Self { due: Instant::now() + pause, ..self }
    }

    pub fn has_succeeded(&self) -> bool {
        self.has_succeeded
    }

    /// News makes the work due at once, unless it is pausing after a failure.
    pub fn run_if_due(&mut self, has_news: bool, work: impl FnOnce() -> Result<()>) {
        if Instant::now() >= self.due || has_news && self.failures == 0 {
            self.run_now(work);
        }
    }

    /// Says whether the work succeeded.
    pub fn run_now(&mut self, work: impl FnOnce() -> Result<()>) -> bool {
        let Err(error) = work() else {
            (self.due, self.failures, self.has_succeeded) = (Instant::now() + self.period, 0, true);
            return true;
        };
        let pause = Duration::from_secs(4u64.saturating_pow(self.failures)).min(self.longest_pause);
        (self.due, self.failures) = (Instant::now() + pause, self.failures.saturating_add(1));
        if !error.is::<Stopped>() {
            log::warn!("PrimeNet: cannot {}: {error:#}; next try in {}", self.what, humantime::format_duration(pause));
        }
        false
    }
}

/// Goes through all the items, so that one that always fails blocks no other, unless the server seems to be down.
pub fn each<T>(items: impl IntoIterator<Item = T>, work: impl FnMut(T) -> Result<()>) -> Result<()> {
    const ENOUGH_FAILURES: usize = 3;
    let failures: Vec<_> = items.into_iter().map(work).filter_map(Result::err).take(ENOUGH_FAILURES).collect();
    failures.into_iter().next().map_or(Ok(()), Err)
}

#[test]
fn failures_lengthen_the_pause_up_to_a_limit_and_news_does_not_shorten_it() {
    let hour = Duration::from_secs(3600);
    let mut recurring = Recurring::new("test", 24 * hour, hour);
    for seconds in [1, 4, 16, 64, 256, 1024, 3600, 3600] {
        let before = Instant::now();
        assert!(!recurring.run_now(|| anyhow::bail!("down")));
        assert!((before..=Instant::now()).contains(&(recurring.due - Duration::from_secs(seconds))));
    }
    recurring.run_if_due(true, || unreachable!());
    assert!(!recurring.has_succeeded() && recurring.run_now(|| Ok(())) && recurring.has_succeeded());
}
