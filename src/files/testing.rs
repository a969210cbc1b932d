//! Disk faults for tests, confined to the thread that asks for them.

use std::cell::Cell;
use std::io;
use std::ops::Range;

thread_local! {
    static CHANGES: Cell<u32> = const { Cell::new(0) };
    static FAILING: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
}

/// Runs `body` with the disk full for the given changes, counted from 0. Returns None if it never got that far.
///
/// If the range has no end then nothing more reaches the disk, not even from clean-up code, just as after a kill.
pub fn failing<T>(changes: Range<u32>, body: impl FnOnce() -> T) -> Option<T> {
    CHANGES.set(0);
    FAILING.set((changes.start, changes.end));
    let value = body();
    FAILING.set((0, 0));
    (CHANGES.get() > changes.start).then_some(value)
}

pub fn with_faults<T>(mut operation: impl FnMut() -> io::Result<T>) -> impl FnMut() -> io::Result<T> {
    move || {
        let (start, end) = FAILING.get();
        let count = CHANGES.replace(CHANGES.get() + 1);
        if (start..end).contains(&count) { Err(io::ErrorKind::StorageFull.into()) } else { operation() }
    }
}

/// The settings that make a property test try the same cases on every run.
pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
