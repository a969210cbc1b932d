//! Launches each of an engine's kernels once, since some drivers compile a kernel only then.

use anyhow::Result;

use super::GpuEngine;
use crate::engine::{Convolver, Engine, Multiplier, Step};
use crate::gpu::compile::{KernelKind, Operation};
use crate::math::Residue;

impl GpuEngine {
    /// Calls `on_progress` after every few kernels, so that a slow compiler is not taken for one that hangs.
    pub fn launch_each_kernel(&mut self, on_progress: impl Fn() -> Result<()>) -> Result<()> {
        let wait = |engine: &mut Self| engine.finish().and_then(|()| on_progress());
        let mut x = self.load(&Residue::new(self.exponent(), 3u32))?;
        for steps in [1, 2] {
            wait(self)?;
            self.run(&mut x, &vec![Step::Square; steps])?;
        }
        wait(self)?;
        if !self.has(KernelKind::Columns(Operation::Prepare)) {
            return Ok(());
        }

        let factor = self.prepare(&x)?;
        for step in [Step::SquareTimes3, Step::Mul(&factor), Step::MulDiff(&factor, &factor)] {
            self.run(&mut x, &[step; 2])?;
            wait(self)?;
        }
        if self.has(KernelKind::Convolve) {
            let (mut ring, filter) = (self.ring(1)?, self.ring(1)?);
            self.spread(&mut x, Multiplier::Fixed(&factor), &mut ring, 0..1)?;
            wait(self)?;
            self.convolve(&mut ring, &filter, 0..1)?;
            wait(self)?;
            self.take(&ring, 0)?;
            wait(self)?;
        }
        Ok(())
    }
}
