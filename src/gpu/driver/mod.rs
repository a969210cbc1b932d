//! The little that the engine needs of a driver. OpenCL supplies it everywhere. On NVIDIA, CUDA's driver can run the
//! binaries that OpenCL compiled, with far less work for the CPU and no gaps between kernels.

pub mod buffers;
pub mod cuda;
pub mod opencl;
pub mod queue;

use std::any::Any;

use crate::engine::EngineError;

pub type Result<T> = std::result::Result<T, EngineError>;

pub trait Context: Send + Sync {
    fn buffer(&self, bytes: usize) -> Result<Buffer>;
    fn stream(&self, profiling: bool) -> Result<Box<dyn Stream>>;
    /// Turns OpenCL's binary into what `load` takes. `registers` is the cap for each thread, on NVIDIA.
    fn assemble(&self, binary: Vec<u8>, _registers: Option<u32>) -> Result<Vec<u8>> {
        Ok(binary)
    }
    fn load(&self, binary: &[u8], registers: Option<u32>) -> Result<Box<dyn Program>>;
}

pub trait Program: Send + Sync {
    fn function(&self, name: &str) -> Result<Function>;
}

/// Runs its commands in order.
pub trait Stream {
    /// Queues a kernel. A profiling stream returns an event that has the kernel's time.
    fn launch(&self, kernel: &mut Kernel) -> Result<Option<Box<dyn Event>>>;
    /// Records what `launches` launches in this stream, without running it, if the driver can replay such a thing.
    fn record(&self, _launches: &mut dyn FnMut() -> Result<()>) -> Result<Option<Box<dyn Recording>>> {
        Ok(None)
    }
    /// Sends off all that is queued. The event completes when that has.
    fn mark(&self) -> Result<Box<dyn Event>>;
    /// Fills a buffer with zeros. OpenCL allocates on first use, so this is also where a full device shows.
    fn clear(&self, buffer: &Buffer) -> Result<()>;
    /// Copies between buffers of the same size.
    fn copy(&self, from: &Buffer, to: &Buffer) -> Result<()>;
    /// `read` and `write` wait for the device, and start at the beginning of the buffer.
    fn read(&self, from: &Buffer, to: &mut [u8]) -> Result<()>;
    fn write(&self, from: &[u8], to: &Buffer) -> Result<()>;
    /// Writes a few kilobytes at most, which a driver may queue without waiting.
    fn write_small(&self, from: &[u8], to: &Buffer) -> Result<()> {
        self.write(from, to)
    }
}

pub trait Recording {
    /// Queues the launches in the stream that recorded them.
    fn replay(&self) -> Result<()>;
}

pub trait Event {
    fn is_complete(&self) -> Result<bool>;
    fn nanoseconds(&self) -> Option<u64> {
        None
    }
}

pub struct Buffer {
    /// The value that stands for the buffer among a kernel's arguments.
    handle: usize,
    pub bytes: usize,
    _owner: Box<dyn Any>,
}

/// What CUDA has to be told at each launch of a kernel.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Launch {
    dynamic_bytes: u32,
    /// This is 1 for a kernel that waits for the one before by itself, and so may start early.
    starts_early: u32,
}

pub struct Function {
    handle: usize,
    launch: Launch,
    usage: Usage,
    _owner: Box<dyn Any>,
}

/// What a driver tells of a built kernel.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// The bytes of memory that a thread needs for what does not fit in its registers.
    pub spilled_bytes: Option<u32>,
    /// The largest group that it can be launched with.
    pub max_threads: Option<u32>,
}

#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Buffer(&'a Buffer),
    Value(&'a [u8]),
}

#[derive(Clone, Default)]
struct StoredArg {
    bytes: Vec<u8>,
    changed: bool,
}

pub struct Kernel {
    function: Function,
    args: Vec<StoredArg>,
    pub groups: u32,
    pub threads: u32,
    pub name: &'static str,
    /// The bytes of numbers that one launch reads and writes, from which `-time` works out the bandwidth.
    pub traffic_bytes: u64,
}

impl Kernel {
    pub fn new(function: Function, groups: u32, threads: u32, (name, traffic_bytes): (&'static str, u64)) -> Self {
        Self { function, args: Vec::new(), groups, threads, name, traffic_bytes }
    }

    pub fn usage(&self) -> Usage {
        self.function.usage
    }

    /// Sets the arguments from number `first` on. Each must have a value of its type by the first launch, and a buffer
    /// must outlive the launches that use it.
    pub fn set(&mut self, first: usize, args: &[Arg]) {
        self.args.resize(self.args.len().max(first + args.len()), StoredArg::default());
        for (stored, arg) in self.args[first..].iter_mut().zip(args) {
            let bytes = match arg {
                Arg::Value(bytes) if stored.bytes == *bytes => continue,
                Arg::Value(bytes) => bytes,
                Arg::Buffer(buffer) => bytemuck::bytes_of(&buffer.handle),
            };
            bytes.clone_into(&mut stored.bytes);
            stored.changed = true;
        }
    }
}
