//! Injects faults into the device's buffers and launches, to test that the checks see them.

use std::str::FromStr;

use anyhow::ensure;

use crate::engine::faulty::Faults;
use crate::gpu::driver::queue::Queue;
use crate::gpu::driver::{Buffer, Kernel, Result};

/// For tests: this variable holds the text of an [`Injector`], which every engine gets after its known-answer test.
pub const VARIABLE: &str = "PRPLL_DEVICE_FAULT";

/// The buffer in which a bit flips just before a kernel uses it, or what happens to the launch itself.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Place {
    Words,
    Transform,
    /// The carries at the borders, which lie between two launches only if the carry is not fused.
    Carries,
    Operand,
    Ring,
    /// The roots and the weights. They stay damaged for as long as the engine lives.
    Tables,
    Skip,
    Repeat,
}

/// As text this is `PLACE[,seed=N][,after=N][,every=N][,count=N]`. Time counts in the launches that the place applies to.
pub struct Injector {
    pub place: Place,
    random: fastrand::Rng,
    /// The launches that will go well before the next fault.
    calm: u64,
    /// The mean number of launches from one fault to the next.
    every: u64,
    /// The faults that are still to come.
    pub left: u64,
}

impl FromStr for Injector {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let mut fields = text.split(',');
        let place = clap::ValueEnum::from_str(fields.next().unwrap_or_default(), true).map_err(anyhow::Error::msg)?;
        let once = Faults { kind: place, seed: 0, after: 0, every: 1, count: 1 };
        let Faults { seed, after, every, count, .. } = once.with_settings(fields)?;
        ensure!(every > 0, "every= takes a number from 1 up");
        Ok(Self { place, random: fastrand::Rng::with_seed(seed), calm: after, every, left: count })
    }
}

impl Injector {
    /// Launches a kernel, perhaps with a fault. `targets` are the buffers that it reads in the injector's place.
    pub fn launch(&mut self, queue: &mut Queue, kernel: &mut Kernel, targets: &[&Buffer]) -> Result<()> {
        if self.left == 0 || targets.is_empty() && !matches!(self.place, Place::Skip | Place::Repeat) {
            return queue.launch(kernel);
        }
        if self.calm > 0 {
            self.calm -= 1;
            return queue.launch(kernel);
        }
        (self.left, self.calm) = (self.left - 1, self.random.u64(..self.every.saturating_mul(2) - 1));
        log::info!("injecting a fault on the device: {:?}", self.place);
        match self.place {
            Place::Skip => return Ok(()),
            Place::Repeat => queue.launch(kernel)?,
            _ => {
                // A transfer always begins at the start of a buffer.
                let target = targets[self.random.usize(..targets.len())];
                let mut start = vec![0u32; self.random.usize(1..=target.bytes / 4)];
                queue.read(target, &mut start)?;
                *start.last_mut().expect("it has a cell") ^= 1 << self.random.u32(..32);
                queue.write(&start, target)?;
            }
        }
        queue.launch(kernel)
    }
}
