//! The engine on big integers: slow, exact, and in need of no device.

use std::ops::Range;

use anyhow::Result;
use malachite::Natural;

use super::{Convolution, Convolver, Engine, Memory, Multiplier, Prepared, Reg, Ring, Roundoff, Step, Transform};
use crate::math::Residue;

/// The bytes of the host's memory that an algorithm may plan with.
const MEMORY_ALLOWANCE: u64 = 1 << 30;
/// The longest window. A longer one would gain nothing, since its sums are taken product by product.
const WINDOW: u32 = 64;

pub struct Exact {
    exponent: u32,
}

impl Exact {
    pub fn new(exponent: u32) -> Self {
        Self { exponent }
    }

    fn apply(&self, x: &Residue, step: Step) -> Residue {
        let small = |value: u32| Residue::new(self.exponent, value);
        match step {
            Step::Square => x.square(),
            Step::SquareTimes3 => x.square().mul(&small(3)),
            Step::SquareMinus { bit } => x.square().sub(&small(1).rotate_left(bit)),
            Step::Mul(a) => x.mul(a.get()),
            Step::MulDiff(a, b) => x.mul(&a.get::<Residue>().sub(b.get())),
        }
    }
}

impl Engine for Exact {
    fn exponent(&self) -> u32 {
        self.exponent
    }

    fn transform(&self) -> Option<Transform> {
        None
    }

    fn load(&mut self, value: &Residue) -> Result<Reg> {
        Ok(Reg::new(value.clone()))
    }

    fn read(&mut self, x: &Reg) -> Result<Residue> {
        Ok(x.get::<Residue>().clone())
    }

    fn res64(&mut self, x: &Reg) -> Result<u64> {
        Ok(x.get::<Residue>().res64())
    }

    fn copy(&mut self, x: &Reg) -> Result<Reg> {
        self.load(x.get())
    }

    fn prepare(&mut self, x: &Reg) -> Result<Prepared> {
        self.read(x).map(Prepared::new)
    }

    fn run(&mut self, x: &mut Reg, steps: &[Step]) -> Result<()> {
        let start = self.read(x)?;
        *x = Reg::new(steps.iter().fold(start, |value, &step| self.apply(&value, step)));
        Ok(())
    }

    fn roundoff(&mut self) -> Result<Roundoff> {
        Ok(Roundoff::default())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }

    fn memory(&self) -> Memory {
        let size = u64::from(self.exponent.div_ceil(8));
        Memory { available: MEMORY_ALLOWANCE, per_reg: size, per_prepared: size }
    }
}

fn entry(ring: &Ring, number: u64) -> &Residue {
    let entries: &Vec<Residue> = ring.get();
    &entries[(number % entries.len() as u64) as usize]
}

fn set_entry(ring: &mut Ring, number: u64, value: Residue) {
    let entries: &mut Vec<Residue> = ring.get_mut();
    let place = number % entries.len() as u64;
    entries[place as usize] = value;
}

impl Convolver for Exact {
    fn convolutions(&self) -> Vec<Convolution> {
        // A window has the most products when the filter is half as long.
        let (entry_bytes, cost) = (self.memory().per_prepared, f64::from(WINDOW / 2).powi(2));
        vec![Convolution {
            length: WINDOW,
            most_terms: WINDOW,
            most_entries: u32::MAX,
            entry_bytes,
            cost,
            other_engine: None,
        }]
    }

    fn ring(&mut self, count: u32) -> Result<Ring> {
        Ok(Ring::new(vec![Residue::new(self.exponent, 0u32); count as usize]))
    }

    fn spread(&mut self, x: &mut Reg, by: Multiplier, ring: &mut Ring, entries: Range<u64>) -> Result<()> {
        let value: &mut Residue = x.get_mut();
        for number in entries {
            set_entry(ring, number, value.clone());
            *value = value.mul(if let Multiplier::Fixed(factor) = by { factor.get() } else { entry(ring, number + 1) });
        }
        Ok(())
    }

    fn convolve(&mut self, ring: &mut Ring, filter: &Ring, window: Range<u64>) -> Result<()> {
        let filter: &Vec<Residue> = filter.get();
        for number in window.start..=window.end - filter.len() as u64 {
            let products = filter.iter().rev().zip(number..).map(|(factor, at)| factor.mul(entry(ring, at)));
            let sum: Natural = products.map(|product| product.value().clone()).sum();
            set_entry(ring, number, Residue::new(self.exponent, sum));
        }
        Ok(())
    }

    fn take(&mut self, ring: &Ring, number: u64) -> Result<Prepared> {
        Ok(Prepared::new(entry(ring, number).clone()))
    }
}
