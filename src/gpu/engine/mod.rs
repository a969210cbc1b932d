//! The engine on an OpenCL device. A chain stays in the frequency domain, at two launches a step.

#[cfg(test)]
mod campaign;
#[cfg(test)]
mod cases;
#[cfg(test)]
mod field_tests;
mod first_launches;
mod injector;
mod kernels;
mod known_answer;
mod ledger;
mod recordings;
mod rings;

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context as _, Result, ensure};

use self::kernels::{Extra, Kernels, RECORDED_STEPS, number_bytes, prepared_bytes};
use self::ledger::{Claim, Ledger, Sum};
use self::recordings::{Kind, Recordings};
use crate::engine::{Engine, EngineError, Held, Memory, Prepared, Reg, Step, Transform, Verdict};
use crate::fft::check_weights::CheckWeights;
use crate::fft::limits;
use crate::fft::words::{self, Words};
use crate::gpu::compile::Launcher;
use crate::gpu::compile::{KernelKind, Operation, Options};
use crate::gpu::driver::buffers::{Pool, Pooled};
use crate::gpu::driver::queue::{KernelTime, Queue};
use crate::gpu::driver::{Arg, Buffer, Context};
use crate::gpu::{Compiler, Plan};
use crate::math::Residue;

const TRANSFER_ATTEMPTS: u32 = 3;

/// The driver allows a kernel fewer threads than the plan gives it. [`Knobs::within_threads`](super::Knobs) plans around that.
#[derive(Clone, Debug, thiserror::Error)]
#[error("its kernel \"{kernel}\" needs {needed} threads, and the driver allows it {allowed}")]
pub struct ThreadLimit {
    pub kernel: &'static str,
    pub needed: u32,
    pub allowed: u32,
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
    recordings: Recordings,
    kernels: Kernels,
    /// The step check, if the engine has it.
    ledger: Option<Ledger>,
    pool: Pool,
    compiler: Arc<Compiler>,
}

/// A number or a multiplier. Its sum means something only in an engine with the step check.
struct Value {
    buffer: Pooled,
    sum: Sum,
}

fn buffer<Of>(held: &Held<Of>) -> &Buffer {
    &held.get::<Value>().buffer
}

fn sum<Of>(held: &Held<Of>) -> &Sum {
    &held.get::<Value>().sum
}

fn arg<Of>(held: &Held<Of>) -> Arg<'_> {
    Arg::Buffer(buffer(held))
}

/// The launcher for a plan. Only OpenCL can time kernels one by one.
fn launcher<'a>(compiler: &'a Compiler, plan: &Plan, options: Options) -> Result<(Launcher, &'a dyn Context)> {
    compiler.launcher(plan.cuda && !options.profile)
}

impl GpuEngine {
    /// The names of the programs that `new` needs. A name changes with all that the compiler is given.
    pub fn program_names(compiler: &Compiler, plan: &Plan, exponent: u32, options: Options) -> Result<Vec<String>> {
        let (plan, launcher) = (&options.applied_to(plan), launcher(compiler, plan, options)?.0);
        let name = |kind| compiler.recipe(launcher, plan, exponent, kind).1;
        Ok(KernelKind::needed(plan, exponent, options).into_iter().map(name).collect())
    }

    /// Compiles one of the programs of [`Self::program_names`] into the cache. That needs no time on the device.
    pub fn compile(compiler: &Compiler, plan: &Plan, exponent: u32, options: Options, number: usize) -> Result<()> {
        let kind = *KernelKind::needed(plan, exponent, options).get(number).context("there is no such program")?;
        compiler.build(launcher(compiler, plan, options)?.0, &options.applied_to(plan), exponent, &[kind]).map(drop)
    }

    pub fn new(compiler: &Arc<Compiler>, plan: &Plan, exponent: u32, options: Options) -> Result<Self> {
        assert_eq!(limits::prime_at_most(exponent), exponent, "the weights need a prime exponent");
        let (plan, size) = (&options.applied_to(plan), plan.shape.size());
        ensure!(size.conceivable_exponents().contains(&exponent), "the words of {size} cannot hold this exponent");
        let (launcher, context) = launcher(compiler, plan, options)?;
        let programs = compiler.build(launcher, plan, exponent, &KernelKind::needed(plan, exponent, options))?;
        let mut queue =
            Queue::new(context.stream(options.profile)?, &compiler.device.capabilities, plan.spin, options.profile);
        let mut kernels = Kernels::new(context, &mut queue, plan, &programs, exponent)?;
        let recordings = Recordings::new(&queue, &mut kernels, plan.checked)?;
        for (_, kernel) in kernels.all() {
            let (needed, allowed) = (kernel.threads, kernel.usage().max_threads.unwrap_or(u32::MAX));
            ensure!(needed <= allowed, ThreadLimit { kernel: kernel.name, needed, allowed });
        }
        let ledger = plan.checked.then(|| Ledger::new(CheckWeights::new(exponent, size.words)));
        let pool = Pool::new(&compiler.pooled_bytes);
        let device =
            ManuallyDrop::new(OnDevice { queue, recordings, kernels, ledger, pool, compiler: compiler.clone() });
        Ok(Self { exponent, plan: plan.clone(), launcher, device })
    }

    pub fn launcher_name(&self) -> &'static str {
        if self.launcher == Launcher::Cuda { "CUDA" } else { "OpenCL" }
    }

    /// The bytes that a thread spills in each kernel of a squaring, where the driver tells.
    pub fn spills(&self) -> Vec<(KernelKind, u32)> {
        let squaring = self.device.kernels.all().filter(|(kind, _)| kind.runs_in_every_squaring());
        squaring.filter_map(|(kind, kernel)| Some((kind, kernel.usage().spilled_bytes?))).collect()
    }

    pub fn has_hung(&self) -> bool {
        self.device.queue.has_hung()
    }

    fn recordings(&self) -> Vec<Kind> {
        self.device.recordings.kinds()
    }

    fn has(&self, kind: KernelKind) -> bool {
        self.device.kernels.has(kind)
    }

    pub fn take_times(&mut self) -> BTreeMap<&'static str, KernelTime> {
        self.device.queue.take_times()
    }

    fn context(&self) -> Result<&dyn Context> {
        Ok(self.device.compiler.launcher(self.launcher == Launcher::Cuda)?.1)
    }

    fn allocate(&self, bytes: usize) -> Result<Pooled> {
        Ok(self.device.pool.take(self.context()?, &self.device.queue, bytes)?)
    }

    fn words(&self) -> Words {
        Words::new(self.exponent, self.plan.shape.size())
    }

    /// Reads the limbs of `count` words from word `first` on, round the end if need be.
    fn read_limbs(&mut self, x: &Reg, first: u32, count: u32) -> Result<Vec<u32>> {
        let mut limbs = vec![0; count as usize * self.words().limbs];
        self.device.transfer_checked(|OnDevice { queue, kernels, .. }| {
            kernels.transfer(queue, buffer(x), first / 2, count / 2, true)?;
            queue.read(&kernels.data, &mut limbs)?;
            Ok(words::checksum(&limbs))
        })?;
        Ok(limbs)
    }

    /// Returns what the rows kernel has to know of a step. With the step check, x then has the sum of the step's result.
    fn note_step(&mut self, x: &mut Reg, step: Step) -> Extra {
        let (mut extra, mut claim) = (Extra::NONE, Claim::product(sum(x), sum(x)));
        match step {
            Step::Square => {}
            Step::SquareTimes3 => (extra.factor, claim.factor) = (3, 3),
            Step::SquareMinus { bit } => {
                let (word, bit) = self.words().locate(bit);
                let (point, height) = (word / 2, self.plan.shape.height());
                extra = Extra { row: point % height, word_of_row: point / height * 2 + word % 2, bit, ..extra };
                claim.subtracted = self.device.ledger.as_ref().map_or(0, |ledger| ledger.weights.of_bit(word, bit));
            }
            Step::Mul(a) => claim.a = sum(a).clone(),
            Step::MulDiff(a, b) => (claim.a, claim.b) = (sum(a).clone(), Some(sum(b).clone())),
        }
        self.device.note(claim, &mut x.get_mut::<Value>().sum, extra)
    }
}

impl OnDevice {
    /// Makes sure that the log of sums has slots for the next steps.
    fn make_room(&mut self, steps: usize) -> Result<()> {
        let Self { queue, kernels, ledger, .. } = self;
        Ok(ledger.as_mut().map_or(Ok(()), |ledger| ledger.make_room(queue, &kernels.log, steps))?)
    }

    /// Notes a step that is about to be launched, and sets `result` to its sum. Returns `extra` with the step's slot.
    fn note(&mut self, claim: Claim, result: &mut Sum, mut extra: Extra) -> Extra {
        if let Some(ledger) = &mut self.ledger {
            (extra.log_slot, *result) = ledger.note_step(claim);
        }
        extra
    }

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
        let shape = &self.plan.shape;
        Some(Transform { kind: shape.arithmetic.fft_type, words: shape.words(), spec: shape.to_string() })
    }

    fn load(&mut self, value: &Residue) -> Result<Reg> {
        let (number, limbs) = (self.allocate(number_bytes(&self.plan))?, self.words().split(value));
        self.device.transfer_checked(|OnDevice { queue, kernels, .. }| {
            queue.write(&limbs, &kernels.data)?;
            kernels.transfer(queue, &number, 0, self.plan.shape.points(), false)?;
            Ok(words::checksum(&limbs))
        })?;
        let sum = self.device.ledger.as_ref().map_or(0, |ledger| ledger.weights.of_words(&limbs));
        Ok(Reg::new(Value { buffer: number, sum: Sum::of(sum) }))
    }

    fn read(&mut self, x: &Reg) -> Result<Residue> {
        let words = self.words();
        let limbs = self.read_limbs(x, 0, words.count)?;
        if let Some(ledger) = &mut self.device.ledger {
            ledger.note_read(sum(x), &limbs);
        }
        Ok(words.join(&limbs))
    }

    fn res64(&mut self, x: &Reg) -> Result<u64> {
        let words = self.words();
        let ends = self.read_limbs(x, words.count - words::END_WORDS, 2 * words::END_WORDS)?;
        let (top, bottom) = ends.split_at(ends.len() / 2);
        words.res64(top, bottom).map_or_else(|| Ok(self.read(x)?.res64()), Ok)
    }

    fn copy(&mut self, x: &Reg) -> Result<Reg> {
        let copy = self.allocate(number_bytes(&self.plan))?;
        self.device.queue.stream.copy(buffer(x), &copy)?;
        Ok(Reg::new(Value { buffer: copy, sum: sum(x).clone() }))
    }

    fn prepare(&mut self, x: &Reg) -> Result<Prepared> {
        let prepared = self.allocate(prepared_bytes(&self.plan))?;
        let OnDevice { queue, kernels, .. } = &mut *self.device;
        kernels.start_chain(queue, buffer(x))?;
        kernels.columns(queue, Operation::Prepare, &[Arg::Buffer(&prepared)])?;
        Ok(Prepared::new(Value { buffer: prepared, sum: sum(x).clone() }))
    }

    fn run(&mut self, x: &mut Reg, steps: &[Step]) -> Result<()> {
        if !steps.is_empty() {
            let OnDevice { queue, kernels, .. } = &mut *self.device;
            kernels.start_chain(queue, buffer(x))?;
        }
        let mut rest = steps;
        while let Some((_, before_last)) = rest.split_last() {
            // The last step writes words, so it is never part of a recording. Faults are injected launch by launch.
            let stretch = before_last.first_chunk().filter(|_| self.device.kernels.injector.is_none());
            let recording = stretch.and_then(|stretch| self.device.recordings.kind_for(stretch));
            let now;
            (now, rest) = rest.split_at(if recording.is_some() { RECORDED_STEPS } else { 1 });
            self.device.make_room(now.len())?;
            let extras: Vec<Extra> = now.iter().map(|&step| self.note_step(x, step)).collect();

            let OnDevice { queue, kernels, recordings, .. } = &mut *self.device;
            if let Some(kind) = recording {
                recordings.replay(queue, kernels, kind, &extras)?;
                continue;
            }
            match now[0] {
                Step::Mul(a) => kernels.columns(queue, Operation::Multiply, &[arg(a)])?,
                Step::MulDiff(a, b) => kernels.columns(queue, Operation::MultiplyByDifference, &[arg(a), arg(b)])?,
                _ => kernels.columns(queue, Operation::Square, &[])?,
            }
            kernels.rows(queue, extras[0], rest.is_empty().then(|| arg(x)))?;
        }
        Ok(())
    }

    fn checks_every_step(&self) -> bool {
        self.device.ledger.is_some()
    }

    fn overwrite(&mut self, x: &mut Reg, value: &Residue) -> Result<()> {
        let mut new = self.load(value)?;
        new.get_mut::<Value>().sum = sum(x).clone();
        *x = new;
        Ok(())
    }

    fn verdict(&mut self) -> Result<Verdict> {
        let OnDevice { queue, kernels, ledger, .. } = &mut *self.device;
        let sums_hold = ledger.as_mut().map_or(Ok(true), |ledger| ledger.all_hold(queue, &kernels.log))?;
        let mut gathered = [0u32];
        queue.read(&kernels.worst_roundoff, &mut gathered)?;
        queue.stream.clear(&kernels.worst_roundoff)?;
        let shape = &self.plan.shape;
        let worst = (shape.arithmetic.roundoff)(shape.size(), gathered[0]).min(0.5) as f32;
        Ok(Verdict::of(worst, shape.arithmetic.is_integer, sums_hold))
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.device.queue.finish()?)
    }

    fn memory(&self) -> Memory {
        let OnDevice { compiler, kernels, .. } = &*self.device;
        // The numbers of other workers on the device count as available, since the workers share out the whole.
        let held = kernels.bytes() + compiler.pooled_bytes.load(Ordering::Relaxed);
        Memory {
            available: compiler.device.usable_memory(held).saturating_sub(kernels.bytes()),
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
        if !self.has_hung() {
            // SAFETY: this is its last use.
            unsafe { ManuallyDrop::drop(&mut self.device) };
        }
    }
}

#[cfg(test)]
mod tests;
