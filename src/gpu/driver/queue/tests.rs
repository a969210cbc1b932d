use std::cell::Cell;
use std::rc::Rc;

use super::*;

/// A device that is done with everything at once.
#[derive(Clone, Default)]
struct Counter {
    batches: Rc<Cell<u32>>,
}

impl Stream for Counter {
    fn mark(&self) -> Result<Box<dyn Event>> {
        self.batches.set(self.batches.get() + 1);
        Ok(Box::new(self.clone()))
    }

    fn launch(&self, _: &mut Kernel) -> Result<Option<Box<dyn Event>>> {
        unreachable!()
    }

    fn clear(&self, _: &Buffer) -> Result<()> {
        unreachable!()
    }

    fn copy(&self, _: &Buffer, _: &Buffer) -> Result<()> {
        unreachable!()
    }

    fn read(&self, _: &Buffer, _: &mut [u8]) -> Result<()> {
        unreachable!()
    }

    fn write(&self, _: &[u8], _: &Buffer) -> Result<()> {
        unreachable!()
    }
}

impl Event for Counter {
    fn is_complete(&self) -> Result<bool> {
        Ok(true)
    }
}

impl Recording for Counter {
    fn replay(&self) -> Result<()> {
        Ok(())
    }
}

fn calls_in_a_batch(launches_in_a_call: u32) -> u32 {
    const CALLS: u32 = 100_000;
    let device = Counter::default();
    let mut queue = Queue::new(Box::new(device.clone()), &Capabilities::H100, false, false);
    for _ in 0..CALLS {
        queue.replay(&device, launches_in_a_call).unwrap();
        assert!(queue.batches.len() < BATCHES);
    }
    CALLS / device.batches.get()
}

#[test]
fn a_batch_is_bounded_by_its_calls_and_not_by_what_they_launch() {
    assert!((MAX_BATCH_CALLS / 2..=MAX_BATCH_CALLS).contains(&calls_in_a_batch(1)));
    assert!(74 * calls_in_a_batch(74) > 10 * MAX_BATCH_CALLS);
}

#[test]
fn a_nap_is_long_only_while_the_device_has_other_work() {
    let (age, slow) = (Duration::from_millis(100), Duration::from_secs(9));
    assert_eq!(nap(age, 3, BATCH_TIME), BATCH_TIME);
    assert_eq!(nap(age, 3, slow), BATCH_TIME);
    assert_eq!(nap(age, 2, BATCH_TIME), BATCH_TIME / 2);
    assert_eq!(nap(age, 1, BATCH_TIME), LONGEST_NAP);
    assert_eq!(nap(Duration::ZERO, 0, BATCH_TIME), SHORTEST_NAP);
}

#[test]
fn a_device_that_never_answers_is_given_up() {
    for pause in [thread::yield_now, || thread::sleep(SHORTEST_NAP)] {
        assert!(!wait(|| Ok(false), pause, Duration::from_millis(10)).unwrap());
    }
}

#[test]
fn a_pause_of_the_whole_process_is_no_hang() {
    let polls = Cell::new(0);
    let done = || Ok(polls.replace(polls.get() + 1) >= 3);
    let suspend_once = || thread::sleep(if polls.get() == 1 { 8 * BATCH_TIME } else { Duration::ZERO });
    assert!(wait(done, suspend_once, 4 * BATCH_TIME).unwrap());
}
