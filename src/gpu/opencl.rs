//! Owned OpenCL objects. Unlike those of `opencl3` they do not panic when a lost device refuses to release them, and a
//! launch makes no event unless asked to.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use cl3::error_codes::{self as codes, error_text};
use cl3::{command_queue as queue, context, event, kernel, memory, program};

use crate::engine::EngineError;

pub type Result<T> = std::result::Result<T, EngineError>;

fn failed(action: &'static str) -> impl Fn(i32) -> EngineError {
    move |code| EngineError::Device(format!("{} ({code}) while {action}", error_text(code)))
}

fn failed_to_allocate(code: i32) -> EngineError {
    match code {
        codes::CL_MEM_OBJECT_ALLOCATION_FAILURE | codes::CL_OUT_OF_HOST_MEMORY | codes::CL_INVALID_BUFFER_SIZE => {
            EngineError::OutOfMemory
        }
        _ => failed("allocating memory")(code),
    }
}

struct Handle(*mut c_void, unsafe fn(*mut c_void) -> std::result::Result<(), i32>);

// SAFETY: every OpenCL call is thread-safe but setting a kernel's arguments, which takes the kernel by `&mut`.
unsafe impl Send for Handle {}
unsafe impl Sync for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle owns one reference, of the kind that its function releases.
        let _ = unsafe { self.1(self.0) };
    }
}

pub struct Context {
    handle: Handle,
    device: opencl3::device::Device,
}

impl Context {
    pub fn new(device: opencl3::device::Device) -> Result<Self> {
        let raw = context::create_context(&[device.id()], null(), None, null_mut()).map_err(failed("opening it"))?;
        Ok(Self { handle: Handle(raw, context::release_context), device })
    }

    pub fn buffer(&self, bytes: usize) -> Result<Buffer> {
        // SAFETY: no host memory is passed.
        let raw = unsafe { memory::create_buffer(self.handle.0, memory::CL_MEM_READ_WRITE, bytes, null_mut()) };
        Ok(Buffer { handle: Handle(raw.map_err(failed_to_allocate)?, memory::release_mem_object), bytes })
    }

    pub fn queue(&self, profiling: bool) -> Result<RawQueue> {
        let properties = if profiling { queue::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the device is the context's own.
        let raw = unsafe { queue::create_command_queue(self.handle.0, self.device.id(), properties) };
        Ok(RawQueue(Handle(raw.map_err(failed("making a queue"))?, queue::release_command_queue)))
    }

    pub fn build_source(&self, source: &str, options: &str) -> Result<Program> {
        self.build(program::create_program_with_source(self.handle.0, &[source]), options)
    }

    pub fn build_binary(&self, binary: &[u8], options: &str) -> Result<Program> {
        // SAFETY: there is one binary for the one device.
        self.build(unsafe { program::create_program_with_binary(self.handle.0, &[self.device.id()], &[binary]) }, options)
    }

    fn build(&self, created: std::result::Result<*mut c_void, i32>, options: &str) -> Result<Program> {
        let handle = Handle(created.map_err(failed("loading a kernel"))?, program::release_program);
        let options = CString::new(options).expect("build options are plain text");
        let built = program::build_program(handle.0, &[self.device.id()], &options, None, null_mut());
        let log = program::get_program_build_info(handle.0, self.device.id(), program::CL_PROGRAM_BUILD_LOG);
        let log = log.map(String::from).unwrap_or_default();
        match built {
            Ok(()) => Ok(Program { handle, log }),
            Err(code) => Err(EngineError::Device(format!("{} from its compiler: {}", error_text(code), log.trim()))),
        }
    }
}

pub struct Program {
    handle: Handle,
    pub log: String,
}

impl Program {
    pub fn binary(&self) -> Option<Vec<u8>> {
        program::get_program_info(self.handle.0, program::CL_PROGRAM_BINARIES).ok()?.to_vec_vec_uchar().pop()
    }

    pub fn kernel(&self, name: &str) -> Result<RawKernel> {
        let name = CString::new(name).expect("kernel names are plain text");
        let raw = kernel::create_kernel(self.handle.0, &name).map_err(failed("making a kernel"))?;
        Ok(RawKernel(Handle(raw, kernel::release_kernel)))
    }
}

pub struct Buffer {
    handle: Handle,
    pub bytes: usize,
}

#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Buffer(&'a Buffer),
    Value(&'a [u8]),
}

pub struct RawKernel(Handle);

impl RawKernel {
    /// Sets the arguments from number `first` on. A buffer must outlive the launches that use it.
    pub fn set(&mut self, first: u32, args: &[Arg]) -> Result<()> {
        for (index, arg) in (first..).zip(args) {
            let (size, value) = match arg {
                Arg::Buffer(buffer) => (size_of::<*mut c_void>(), (&raw const buffer.handle.0).cast()),
                Arg::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            };
            // SAFETY: `value` points at `size` bytes, which the call copies.
            unsafe { kernel::set_kernel_arg(self.0.0, index, size, value) }.map_err(failed("setting an argument"))?;
        }
        Ok(())
    }
}

pub struct Event(Handle);

impl Event {
    fn new(raw: *mut c_void) -> Self {
        Self(Handle(raw, event::release_event))
    }

    pub fn is_complete(&self) -> Result<bool> {
        match event::get_event_info(self.0.0, event::CL_EVENT_COMMAND_EXECUTION_STATUS).map(i32::from) {
            Ok(status) if status >= 0 => Ok(status == event::CL_COMPLETE),
            Ok(code) | Err(code) => Err(failed("running a kernel")(code)),
        }
    }

    /// Of a complete command in a profiling queue.
    pub fn nanoseconds(&self) -> Result<u64> {
        let clock = |name| event::get_event_profiling_info(self.0.0, name).map(u64::from).map_err(failed("profiling"));
        Ok(clock(event::CL_PROFILING_COMMAND_END)?.saturating_sub(clock(event::CL_PROFILING_COMMAND_START)?))
    }
}

/// In order. The driver checks every range against its buffer.
pub struct RawQueue(Handle);

impl RawQueue {
    pub fn launch(&self, kernel: &RawKernel, groups: u32, threads: u32, with_event: bool) -> Result<Option<Event>> {
        let (total, threads) = (groups as usize * threads as usize, threads as usize);
        let mut raw = null_mut();
        let event = if with_event { &raw mut raw } else { null_mut() };
        let library = cl3::load_library().as_ref().expect("a queue exists only where the library has loaded");
        let code = library.clEnqueueNDRangeKernel(self.0.0, kernel.0.0, 1, null(), &total, &threads, 0, null(), event);
        match code.unwrap_or(codes::DLOPEN_FUNCTION_NOT_AVAILABLE) {
            codes::CL_SUCCESS => Ok(with_event.then(|| Event::new(raw))),
            code => Err(failed("starting a kernel")(code)),
        }
    }

    /// Sends off all that is queued. The event completes when that has.
    pub fn mark(&self) -> Result<Event> {
        // SAFETY: the wait list is empty.
        let marker = unsafe { queue::enqueue_marker_with_wait_list(self.0.0, 0, null()) }.map(Event::new);
        marker.and_then(|marker| queue::flush(self.0.0).map(|()| marker)).map_err(failed("queueing work"))
    }

    /// Drivers allocate on first use, so this is also where a full device shows.
    pub fn fill(&self, buffer: &Buffer, pattern: u32) -> Result<()> {
        let (from, to) = ((&raw const pattern).cast(), buffer.handle.0);
        // SAFETY: the call copies the pattern's four bytes.
        let event = unsafe { queue::enqueue_fill_buffer(self.0.0, to, from, 4, 0, buffer.bytes, 0, null()) };
        event.map(Event::new).map(drop).map_err(failed_to_allocate)
    }

    pub fn copy(&self, from: &Buffer, to: &Buffer) -> Result<()> {
        // SAFETY: no host memory is passed.
        let event = unsafe { queue::enqueue_copy_buffer(self.0.0, from.handle.0, to.handle.0, 0, 0, to.bytes, 0, null()) };
        event.map(Event::new).map(drop).map_err(failed("copying a buffer"))
    }

    pub fn read<T: Pod>(&self, from: &Buffer, to: &mut [T]) -> Result<()> {
        let (bytes, host) = (size_of_val(to), to.as_mut_ptr().cast());
        // SAFETY: the call blocks until it has written `bytes` bytes, and any bytes are a valid `T`.
        let event = unsafe { queue::enqueue_read_buffer(self.0.0, from.handle.0, 1, 0, bytes, host, 0, null()) };
        event.map(Event::new).map(drop).map_err(failed("reading a buffer"))
    }

    pub fn write<T: Pod>(&self, from: &[T], to: &Buffer) -> Result<()> {
        let (bytes, host) = (size_of_val(from), from.as_ptr().cast());
        // SAFETY: the call blocks until it has read `bytes` bytes.
        let event = unsafe { queue::enqueue_write_buffer(self.0.0, to.handle.0, 1, 0, bytes, host, 0, null()) };
        event.map(Event::new).map(drop).map_err(failed_to_allocate)
    }
}
