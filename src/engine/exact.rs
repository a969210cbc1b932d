//! The engine on big integers: slow, exact, and in need of no device.

use anyhow::Result;

use super::{Engine, Memory, Prepared, Reg, Roundoff, Step, Transform};
use crate::math::Residue;

/// What an algorithm may plan to hold in the host's memory.
const MEMORY_ALLOWANCE: u64 = 1 << 30;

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
