//! The host's side of the step check, which `docs/internals/step-check.md` explains.
//!
//! Each step gets a slot in a log on the device, where its kernels leave their sums. The ledger notes what those sums
//! have to be, in terms of earlier ones, and settles many steps at a time. A step that is skipped leaves its slot empty,
//! and one that is repeated fills it twice.

use std::cell::Cell;
use std::rc::Rc;

use crate::fft::check_weights::{CheckWeights, PRIME, minus, times};
use crate::gpu::driver::queue::Queue;
use crate::gpu::driver::{Buffer, Result};

/// The steps that the log has room for.
pub const SLOTS: usize = 1 << 14;
/// The kernels' sums of one step.
pub type Slot = [i32; 4];

/// The weighted sum h of a value's words. That of a step's result is known only once the step is settled.
#[derive(Clone, Default)]
pub struct Sum(Rc<Cell<u64>>);

impl Sum {
    pub fn of(value: u64) -> Self {
        Self(Rc::new(value.into()))
    }

    fn get(&self) -> u64 {
        self.0.get()
    }
}

/// A step's claim that it has computed `factor`·x·(a − b) − `subtracted`.
pub struct Claim {
    pub x: Sum,
    pub a: Sum,
    pub b: Option<Sum>,
    pub factor: u32,
    pub subtracted: u64,
}

impl Claim {
    pub fn product(x: &Sum, a: &Sum) -> Self {
        Self { x: x.clone(), a: a.clone(), b: None, factor: 1, subtracted: 0 }
    }
}

enum Unsettled {
    Step { claim: Claim, result: Sum },
    Convolution { filter: Vec<Sum>, window: Vec<Sum>, results: Vec<Sum> },
    Read { kept: Sum, found: u64 },
}

pub struct Ledger {
    pub weights: CheckWeights,
    unsettled: Vec<Unsettled>,
    used_slots: usize,
    all_hold: bool,
}

impl Ledger {
    pub fn new(weights: CheckWeights) -> Self {
        Self { weights, unsettled: Vec::new(), used_slots: 0, all_hold: true }
    }

    /// Frees the log if it has no room for these steps. All the steps noted so far must have been launched.
    pub fn make_room(&mut self, queue: &mut Queue, log: &Buffer, steps: usize) -> Result<()> {
        if self.used_slots + steps > SLOTS { self.settle(queue, log) } else { Ok(()) }
    }

    /// Returns the step's slot, and the sum of its result.
    pub fn note_step(&mut self, claim: Claim) -> (u32, Sum) {
        let result = Sum::default();
        self.unsettled.push(Unsettled::Step { claim, result: result.clone() });
        self.used_slots += 1;
        (self.used_slots as u32 - 1, result)
    }

    /// Returns the sums of the convolution's results, from the window's first entry on.
    pub fn note_convolution(&mut self, filter: Vec<Sum>, window: Vec<Sum>) -> Vec<Sum> {
        let results: Vec<_> = window.windows(filter.len()).map(|_| Sum::default()).collect();
        self.unsettled.push(Unsettled::Convolution { filter, window, results: results.clone() });
        results
    }

    /// Notes that a value whose sum is `kept` has reached the host as these limbs.
    pub fn note_read(&mut self, kept: &Sum, limbs: &[u32]) {
        self.unsettled.push(Unsettled::Read { kept: kept.clone(), found: self.weights.of_words(limbs) });
    }

    /// Whether all the sums have held since the last call.
    pub fn all_hold(&mut self, queue: &mut Queue, log: &Buffer) -> Result<bool> {
        self.settle(queue, log)?;
        Ok(std::mem::replace(&mut self.all_hold, true))
    }

    fn settle(&mut self, queue: &mut Queue, log: &Buffer) -> Result<()> {
        let mut slots = vec![Slot::default(); std::mem::take(&mut self.used_slots)];
        if !slots.is_empty() {
            queue.read(log, &mut slots)?;
            queue.stream.clear(log)?;
        }
        let mut slots = slots.into_iter();
        for entry in self.unsettled.drain(..) {
            match entry {
                Unsettled::Step { claim: Claim { x, a, b, factor, subtracted }, result } => {
                    let (words, coefficients) = self.weights.of_step(slots.next().expect("each step has a slot"));
                    let multiplier = minus(a.get(), b.map_or(0, |b| b.get()));
                    self.all_hold &= coefficients == times(times(x.get(), multiplier), factor.into());
                    result.0.set(minus(words, subtracted));
                }
                Unsettled::Convolution { filter, window, results } => {
                    for (inputs, result) in window.windows(filter.len()).zip(results) {
                        let terms = inputs.iter().rev().zip(&filter).map(|(a, b)| u128::from(a.get() * b.get()));
                        result.0.set((terms.sum::<u128>() % u128::from(PRIME)) as u64);
                    }
                }
                Unsettled::Read { kept, found } => self.all_hold &= kept.get() == found,
            }
        }
        Ok(())
    }
}
