//! Fills the device's memory with patterns and reads them back, which shows an overclocked memory soonest.

use anyhow::Result;
use bytemuck::bytes_of;

use crate::engine::EngineError;
use crate::gpu::Compiler;
use crate::gpu::compile::source;
use crate::gpu::driver::buffers::zeroed;
use crate::gpu::driver::queue::Queue;
use crate::gpu::driver::{Arg, Buffer, Context, Kernel, Program};
use crate::gpu::plan::PLAIN_THREADS;

const CHUNK_BYTES: usize = 128 << 20;

pub struct MemoryTest {
    queue: Queue,
    kernel: Kernel,
    chunks: Vec<Buffer>,
    errors: Buffer,
}

impl MemoryTest {
    /// Takes up to `bytes`, and less if that is all there is.
    pub fn new(compiler: &Compiler, bytes: u64) -> Result<Self> {
        let (context, capabilities) = (compiler.opencl()?, &compiler.device.capabilities);
        let build = |threads| -> Result<Kernel> {
            let function = context.compile(&source::of_memory_test(threads), None)?.function("testMemory")?;
            Ok(Kernel::new(function, 64 * capabilities.compute_units, threads, ("memory test", CHUNK_BYTES as u64)))
        };
        let mut kernel = build(PLAIN_THREADS)?;
        if let Some(allowed) = kernel.usage().max_threads.filter(|&allowed| allowed < kernel.threads) {
            kernel = build(allowed)?;
        }
        let queue = Queue::new(context.stream(false)?, capabilities, false, false);
        let errors = zeroed(context, &queue, 4)?;
        kernel.set(1, &[Arg::Buffer(&errors), Arg::Value(bytes_of(&(CHUNK_BYTES as u32 / 4)))]);
        let mut chunks = Vec::new();
        while chunks.len() as u64 <= (bytes - 1) / CHUNK_BYTES as u64 {
            match zeroed(context, &queue, CHUNK_BYTES) {
                Err(EngineError::OutOfMemory) if !chunks.is_empty() => break,
                chunk => chunks.push(chunk?),
            }
        }
        Ok(Self { queue, kernel, chunks, errors })
    }

    pub fn bytes(&self) -> u64 {
        (self.chunks.len() * CHUNK_BYTES) as u64
    }

    /// Tries every bit both ways, and returns how many 32-bit cells have read back wrong so far.
    pub fn run(&mut self, seed: u32) -> Result<u32> {
        for complement in [0, u32::MAX] {
            self.pass(seed, complement, false)?;
            self.pass(seed, complement, true)?;
        }
        self.errors()
    }

    fn pass(&mut self, seed: u32, complement: u32, verify: bool) -> Result<()> {
        for (chunk, index) in self.chunks.iter().zip(0u32..) {
            let seed = seed.wrapping_add(index.wrapping_mul(CHUNK_BYTES as u32 / 4 + 1));
            self.kernel.set(0, &[Arg::Buffer(chunk)]);
            self.kernel.set(3, &[&seed, &complement, &verify.into()].map(|value| Arg::Value(bytes_of(value))));
            self.queue.launch(&mut self.kernel)?;
        }
        Ok(())
    }

    fn errors(&mut self) -> Result<u32> {
        let mut count = [0];
        self.queue.read(&self.errors, &mut count)?;
        Ok(count[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::Device;

    #[test]
    fn damaged_cells_are_counted() {
        let mut test = MemoryTest::new(&Compiler::new(&Device::for_tests(), None), 1).unwrap();
        assert_eq!(test.run(7).unwrap(), 0);
        test.pass(8, 0, false).unwrap();
        test.queue.write(&[1u32, 2, 3], &test.chunks[0]).unwrap();
        test.pass(8, 0, true).unwrap();
        assert_eq!(test.errors().unwrap(), 3);
    }
}
