//! Going through results, proofs or work lines so that none of them can hold up the others.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::client::Client;
use super::transport::Refused;
use crate::troubles::Troubles;

/// The number of failures in a row, other than refusals, after which the server is taken to be down.
const MAX_FAILURES_IN_A_ROW: usize = 3;

/// Does the work for every item unless the server seems to be down, and returns the first error.
///
/// It may be the items themselves that make the calls fail. So after a failure the rest go in random order, and the
/// same few items cannot end every round.
pub fn each<T>(items: impl IntoIterator<Item = T>, mut work: impl FnMut(T) -> Result<()>) -> Result<()> {
    let mut items: VecDeque<_> = items.into_iter().collect();
    let (mut outcome, mut failures) = (Ok(()), 0);
    while failures < MAX_FAILURES_IN_A_ROW
        && let Some(item) = items.pop_front()
    {
        let result = work(item);
        if result.as_ref().is_err_and(|error| !Refused::is_lasting(error)) {
            failures += 1;
            fastrand::shuffle(items.make_contiguous());
        } else {
            failures = 0;
        }
        outcome = outcome.and(result);
    }
    outcome
}

/// The items that cannot be sent for a reason of their own. Each shows as a trouble, and waits for the next check-in.
pub struct Postponed {
    until: HashMap<String, Instant>,
    pause: Duration,
    troubles: Troubles,
}

impl Postponed {
    pub fn new(client: &Client) -> Self {
        Self { until: HashMap::new(), pause: client.settings.check_in, troubles: client.troubles.unsent.clone() }
    }

    pub fn add(&mut self, item: &str, why: &str) {
        let message = format!("PrimeNet: {why}");
        if self.troubles.set(item, Some(message.clone())) {
            log::warn!("{message}");
        }
        self.until.insert(item.to_owned(), Instant::now() + self.pause);
    }

    pub fn has(&self, item: &str) -> bool {
        self.until.get(item).is_some_and(|&until| Instant::now() < until)
    }

    /// Forgets the items that have been sent or removed.
    pub fn retain(&mut self, is_left: impl Fn(&str) -> bool) {
        for (item, _) in self.until.extract_if(|item, _| !is_left(item)) {
            self.troubles.set(&item, None);
        }
    }
}

#[test]
fn a_server_that_is_down_gets_few_calls_and_bad_items_block_no_other() {
    fastrand::seed(1);
    let mut calls = 0;
    let failed = each(0..100, |_| {
        calls += 1;
        anyhow::bail!("no reply")
    });
    assert!(failed.is_err() && calls == MAX_FAILURES_IN_A_ROW);

    let mut left: Vec<_> = (0..20).collect();
    for _round in 0..20 {
        let _ = each(left.clone(), |item| {
            anyhow::ensure!(item >= 10, "no reply");
            left.retain(|&other| other != item);
            Ok(())
        });
    }
    assert_eq!(left, (0..10).collect::<Vec<_>>());
}
