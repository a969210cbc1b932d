//! The engine on an OpenCL device. A chain stays in the frequency domain, at two launches a step.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use anyhow::Result;

use super::buffers::{Pool, Pooled};
use super::driver::{Arg, Buffer, Context};
use super::kernels::{Extra, Kernels, RECORDED_SQUARES, number_bytes, prepared_bytes};
use super::programs::Launcher;
use super::queue::{KernelTime, Queue};
use super::source::{Operation, Part};
use super::{Compiler, Plan};
use crate::engine::{Engine, EngineError, Held, Memory, Prepared, Reg, Roundoff, Step, Transform};
use crate::fft::{limits, words};
use crate::math::Residue;

const TRANSFER_ATTEMPTS: u32 = 3;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Times each kernel, and on drop logs what `take_times` has not taken.
    pub profile: bool,
    /// Builds half as many kernels, for an engine that is given nothing but `Step::Square`.
    pub squares_only: bool,
}

pub struct GpuEngine {
    exponent: u32,
    plan: Plan,
    launcher: Launcher,
    /// Releasing anything on a hung device may block for ever.
    device: ManuallyDrop<OnDevice>,
}

struct OnDevice {
    queue: Queue,
    kernels: Kernels,
    pool: Pool,
    compiler: Arc<Compiler>,
}

fn buffer<Kind>(held: &Held<Kind>) -> &Buffer {
    held.get::<Pooled>()
}

fn arg<Kind>(held: &Held<Kind>) -> Arg<'_> {
    Arg::Buffer(buffer(held))
}

fn parts(plan: &Plan, exponent: u32, options: Options) -> Vec<Part> {
    let wide_carry = plan.force_wide_carry || limits::needs_wide_carry(exponent, plan.shape.words());
    Part::needed(plan, wide_carry, options.squares_only)
}

/// Only OpenCL times kernels one by one.
fn launcher<'a>(compiler: &'a Compiler, plan: &Plan, options: Options) -> Result<(Launcher, &'a dyn Context)> {
    compiler.launcher(plan.cuda && !options.profile)
}

impl GpuEngine {
    pub fn is_cached(compiler: &Compiler, plan: &Plan, exponent: u32, options: Options) -> Result<bool> {
        let launcher = launcher(compiler, plan, options)?.0;
        let cached = |part| compiler.cache_file(launcher, plan, exponent, part).is_some_and(|file| file.exists());
        Ok(parts(plan, exponent, options).into_iter().all(cached))
    }

    /// Does ahead of time the slow part of `new`, which needs no time on the device.
    pub fn compile(compiler: &Compiler, plan: &Plan, exponent: u32, options: Options) -> Result<()> {
        let launcher = launcher(compiler, plan, options)?.0;
        compiler.build(launcher, plan, exponent, &parts(plan, exponent, options)).map(drop)
    }

    pub fn new(compiler: &Arc<Compiler>, plan: &Plan, exponent: u32, options: Options) -> Result<Self> {
        assert_eq!(limits::prime_at_most(exponent), exponent, "the weights need a prime exponent");
        let (launcher, context) = launcher(compiler, plan, options)?;
        let programs = compiler.build(launcher, plan, exponent, &parts(plan, exponent, options))?;
        let mut queue =
            Queue::new(context.stream(options.profile)?, &compiler.device.traits, plan.spin, options.profile);
        let kernels = Kernels::new(context, &mut queue, plan, &programs, exponent)?;
        let device = ManuallyDrop::new(OnDevice { queue, kernels, pool: Pool::default(), compiler: compiler.clone() });
        Ok(Self { exponent, plan: plan.clone(), launcher, device })
    }

    pub fn launcher_name(&self) -> &'static str {
        if self.launcher == Launcher::Cuda { "CUDA" } else { "OpenCL" }
    }

    pub(super) fn has_recording(&self) -> bool {
        self.device.kernels.has_recording()
    }

    pub fn take_times(&mut self) -> BTreeMap<&'static str, KernelTime> {
        self.device.queue.take_times()
    }

    fn allocate(&self, bytes: usize) -> Result<Pooled> {
        let OnDevice { queue, pool, compiler, .. } = &*self.device;
        Ok(pool.take(compiler.launcher(self.launcher == Launcher::Cuda)?.1, queue, bytes)?)
    }

    /// Reads `count` words from word `first` on, round the end if need be.
    fn read_words(&mut self, x: &Reg, first: u32, count: u32) -> Result<Vec<i32>> {
        let mut words = vec![0; count as usize];
        self.device.transfer_checked(|OnDevice { queue, kernels, .. }| {
            kernels.transfer(queue, buffer(x), first / 2, count / 2, true)?;
            queue.read(&kernels.data, &mut words)?;
            Ok(words::checksum(&words))
        })?;
        Ok(words)
    }

    fn extra(&self, step: Step) -> Extra {
        match step {
            Step::SquareTimes3 => Extra { factor: 3, ..Extra::NONE },
            Step::SquareMinus { bit } => {
                let (word, shift) = words::locate(self.exponent, self.plan.shape.words(), bit);
                let (point, height) = (word / 2, self.plan.shape.height());
                Extra {
                    row: point % height,
                    word_of_row: point / height * 2 + word % 2,
                    amount: 1 << shift,
                    ..Extra::NONE
                }
            }
            _ => Extra::NONE,
        }
    }
}

impl OnDevice {
    /// Repeats a transfer until the checksum that it returns is the device's own.
    fn transfer_checked(&mut self, mut transfer: impl FnMut(&mut Self) -> Result<u32>) -> Result<()> {
        for _ in 0..TRANSFER_ATTEMPTS {
            let (on_host, mut on_device) = (transfer(self)?, [0u32]);
            self.queue.read(&self.kernels.checksum, &mut on_device)?;
            if on_device == [on_host] {
                return Ok(());
            }
            log::warn!("data was damaged between the host and the device; sending it again");
        }
        Err(EngineError::Device("data keeps being damaged between the host and the device".into()).into())
    }
}

impl Engine for GpuEngine {
    fn exponent(&self) -> u32 {
        self.exponent
    }

    fn transform(&self) -> Option<Transform> {
        Some(Transform { kind: "FP64", words: self.plan.shape.words(), spec: self.plan.shape.to_string() })
    }

    fn load(&mut self, value: &Residue) -> Result<Reg> {
        let (number, words) =
            (self.allocate(number_bytes(&self.plan))?, words::from_residue(value, self.plan.shape.words()));
        self.device.transfer_checked(|OnDevice { queue, kernels, .. }| {
            queue.write(&words, &kernels.data)?;
            kernels.transfer(queue, &number, 0, words.len() as u32 / 2, false)?;
            Ok(words::checksum(&words))
        })?;
        Ok(Reg::new(number))
    }

    fn read(&mut self, x: &Reg) -> Result<Residue> {
        Ok(words::to_residue(self.exponent, &self.read_words(x, 0, self.plan.shape.words())?))
    }

    fn res64(&mut self, x: &Reg) -> Result<u64> {
        let count = self.plan.shape.words();
        let ends = self.read_words(x, count - words::END_WORDS, 2 * words::END_WORDS)?;
        let (top, bottom) = ends.split_at(words::END_WORDS as usize);
        words::res64(self.exponent, count, top, bottom).map_or_else(|| Ok(self.read(x)?.res64()), Ok)
    }

    fn copy(&mut self, x: &Reg) -> Result<Reg> {
        let copy = self.allocate(number_bytes(&self.plan))?;
        self.device.queue.stream.copy(buffer(x), &copy)?;
        Ok(Reg::new(copy))
    }

    fn prepare(&mut self, x: &Reg) -> Result<Prepared> {
        let prepared = self.allocate(prepared_bytes(&self.plan))?;
        let OnDevice { queue, kernels, .. } = &mut *self.device;
        kernels.start_chain(queue, buffer(x))?;
        kernels.columns(queue, Operation::Prepare, &[Arg::Buffer(&prepared)])?;
        Ok(Prepared::new(prepared))
    }

    fn run(&mut self, x: &mut Reg, steps: &[Step]) -> Result<()> {
        if !steps.is_empty() {
            let OnDevice { queue, kernels, .. } = &mut *self.device;
            kernels.start_chain(queue, buffer(x))?;
        }
        let mut rest = steps;
        while let [step, after @ ..] = rest {
            let extra = self.extra(*step);
            let OnDevice { queue, kernels, .. } = &mut *self.device;
            let squares_ahead =
                rest.iter().take(RECORDED_SQUARES).take_while(|step| matches!(step, Step::Square)).count();
            if squares_ahead == RECORDED_SQUARES && rest.len() > RECORDED_SQUARES && kernels.replay_squares(queue)? {
                rest = &rest[RECORDED_SQUARES..];
                continue;
            }
            match *step {
                Step::Mul(a) => kernels.columns(queue, Operation::Multiply, &[arg(a)])?,
                Step::MulDiff(a, b) => kernels.columns(queue, Operation::MultiplyByDifference, &[arg(a), arg(b)])?,
                _ => kernels.columns(queue, Operation::Square, &[])?,
            }
            kernels.rows(queue, extra, after.is_empty().then(|| arg(x)))?;
            rest = after;
        }
        Ok(())
    }

    fn roundoff(&mut self) -> Result<Roundoff> {
        let OnDevice { queue, kernels, .. } = &mut *self.device;
        let mut doubled_upper_half = [0u32];
        queue.read(&kernels.worst_roundoff, &mut doubled_upper_half)?;
        queue.stream.clear(&kernels.worst_roundoff)?;
        // Overflow shows as a huge error or as no number at all.
        Ok(Roundoff { worst: f64::from_bits(u64::from(doubled_upper_half[0]) << 31).min(0.5) as f32 })
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.device.queue.finish()?)
    }

    fn memory(&self) -> Memory {
        Memory {
            available: self.device.compiler.device.traits.memory_bytes.saturating_sub(self.device.kernels.bytes()),
            per_reg: number_bytes(&self.plan) as u64,
            per_prepared: prepared_bytes(&self.plan) as u64,
        }
    }
}

impl Drop for GpuEngine {
    fn drop(&mut self) {
        if self.finish().is_err() {
            self.device.compiler.mark_lost();
        }
        for (name, time) in self.take_times() {
            let (launches, microseconds) = (time.launches, time.microseconds_each());
            let rate = time.bytes as f64 / time.nanoseconds as f64;
            log::info!("{name:18} {launches:9} launches {microseconds:9.1} us each {rate:7.0} GB/s");
        }
        if !self.device.queue.has_hung() {
            // SAFETY: this is its last use.
            unsafe { ManuallyDrop::drop(&mut self.device) };
        }
    }
}

#[cfg(test)]
mod tests;
