//! Rings of prepared numbers on the device, and their convolutions.

use std::ops::Range;

use anyhow::Result;

use super::kernels::{Entry, Extra, prepared_bytes};
use super::ledger::{Claim, Sum};
use super::{GpuEngine, OnDevice, Value, arg, buffer, sum};
use crate::engine::{Convolution, Convolver, Multiplier, OtherEngine, Prepared, Reg, Ring};
use crate::fft::{Size, convolution};
use crate::gpu::compile::Operation;
use crate::gpu::driver::Arg;
use crate::gpu::driver::buffers::Pooled;

/// The squarings that a convolution costs for each point of its line, as measured on an H100. A longer line leaves a
/// unit room for only one group.
fn cost_of_a_point(length: u32) -> f64 {
    if length <= 256 { 0.5 } else { 0.8 }
}

struct OnRing {
    buffer: Pooled,
    /// The sum of the entry in each place.
    sums: Vec<Sum>,
}

fn entry(ring: &Ring, number: u64) -> Entry<'_> {
    let OnRing { buffer, sums } = ring.get();
    Entry { ring: buffer, count: sums.len() as u32, place: (number % sums.len() as u64) as u32 }
}

fn sum_of_entry(ring: &Ring, number: u64) -> &Sum {
    &ring.get::<OnRing>().sums[entry(ring, number).place as usize]
}

fn set_sum(ring: &mut Ring, number: u64, sum: Sum) {
    let place = entry(ring, number).place as usize;
    ring.get_mut::<OnRing>().sums[place] = sum;
}

impl GpuEngine {
    fn convolution(&self, size: Size, length: u32) -> Convolution {
        let own = self.plan.shape.size();
        let cost_of_squaring = size.cost() / own.cost();
        let entry_bytes = prepared_bytes(&self.plan) as u64 * u64::from(size.bytes()) / u64::from(own.bytes());
        let most_entries = self.device.compiler.device.capabilities.largest_buffer_bytes / entry_bytes;
        Convolution {
            length,
            most_terms: convolution::most_terms(size, self.exponent, length),
            most_entries: most_entries.try_into().unwrap_or(u32::MAX),
            entry_bytes,
            cost: cost_of_a_point(length) * f64::from(length) * cost_of_squaring,
            other_engine: self.plan.convolution.is_none().then_some(OtherEngine { size, cost_of_squaring }),
        }
    }
}

impl Convolver for GpuEngine {
    /// The other engines on offer go from this size up to the first that can take a sum as long as any line.
    fn convolutions(&self) -> Vec<Convolution> {
        let own = self.plan.shape.size();
        if let Some(across) = &self.plan.convolution {
            return vec![self.convolution(own, across.line.points())];
        }
        let safer = Size::steps(own.arithmetic).filter(|size| size.is_safer_than(own));
        let mut offers: Vec<Convolution> = Vec::new();
        for size in std::iter::once(own).chain(safer.filter(|size| size.smallest_exponent() <= self.exponent)) {
            let device = &self.device.compiler.device.capabilities;
            let lines = convolution::lines(size).filter(|line| self.plan.fit(line, device).is_some());
            offers.extend(lines.map(|line| self.convolution(size, line.points())));
            if offers.last().is_some_and(|last| last.most_terms >= last.length) {
                break;
            }
        }
        offers
    }

    fn ring(&mut self, count: u32) -> Result<Ring> {
        self.device.queue.finish()?;
        let bytes = count as usize * prepared_bytes(&self.plan);
        let buffer = self.device.pool.take_large(self.context()?, &self.device.queue, bytes)?;
        Ok(Ring::new(OnRing { buffer, sums: vec![Sum::of(0); count as usize] }))
    }

    fn spread(&mut self, x: &mut Reg, by: Multiplier, ring: &mut Ring, entries: Range<u64>) -> Result<()> {
        let device = &mut *self.device;
        device.kernels.start_chain(&mut device.queue, buffer(x))?;
        for number in entries.clone() {
            set_sum(ring, number, sum(x).clone());
            let (multiplier, its_sum) = match by {
                Multiplier::Fixed(prepared) => (Entry { ring: buffer(prepared), count: 1, place: 0 }, sum(prepared)),
                Multiplier::NextEntry => (entry(ring, number + 1), sum_of_entry(ring, number + 1)),
            };
            device.make_room(1)?;
            let extra = device.note(Claim::product(sum(x), its_sum), &mut x.get_mut::<Value>().sum, Extra::NONE);
            let OnDevice { queue, kernels, .. } = device;
            kernels.columns_with_entries(queue, Operation::Spread, [multiplier, entry(ring, number)])?;
            kernels.rows(queue, extra, (number + 1 == entries.end).then(|| arg(x)))?;
        }
        Ok(())
    }

    fn convolve(&mut self, ring: &mut Ring, filter: &Ring, window: Range<u64>) -> Result<()> {
        let (start, taps, width) = (entry(ring, window.start), entry(filter, 0), (window.end - window.start) as u32);
        let length = self.plan.convolution.as_ref().map_or(0, |own| own.line.points());
        assert!((taps.count..=start.count.min(length)).contains(&width), "the window fits the ring and the line");
        let OnDevice { queue, kernels, ledger, .. } = &mut *self.device;
        kernels.convolve(queue, &self.plan, start, width, taps)?;
        if let Some(ledger) = ledger {
            let inputs = window.clone().map(|number| sum_of_entry(ring, number).clone()).collect();
            for (number, result) in window.zip(ledger.note_convolution(filter.get::<OnRing>().sums.clone(), inputs)) {
                set_sum(ring, number, result);
            }
        }
        Ok(())
    }

    /// The sum is carried as in a step of a chain, which leaves it ready to be prepared.
    fn take(&mut self, ring: &Ring, number: u64) -> Result<Prepared> {
        let mut taken = Value { buffer: self.allocate(prepared_bytes(&self.plan))?, sum: Sum::default() };
        self.device.make_room(1)?;
        let extra =
            self.device.note(Claim::product(sum_of_entry(ring, number), &Sum::of(1)), &mut taken.sum, Extra::NONE);
        let OnDevice { queue, kernels, .. } = &mut *self.device;
        kernels.columns_with_entries(queue, Operation::Take, [entry(ring, number); 2])?;
        kernels.rows_of_a_sum(queue, extra)?;
        kernels.columns(queue, Operation::Prepare, &[Arg::Buffer(&taken.buffer)])?;
        Ok(Prepared::new(taken))
    }
}
