//! The driver on OpenCL. Unlike the objects of `opencl3`, these do not panic when a lost device refuses to release
//! them, and a launch makes no event unless it is profiled.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use cl3::error_codes::{self as codes, error_text};
use cl3::{command_queue as queue, context, event, kernel, memory, program};

use super::{Buffer, Context, Event, Function, Kernel, Launch, Program, Result, Stream, Usage};
use crate::engine::EngineError;
use crate::gpu::{Capabilities, Vendor};

const SPILL_MEM_SIZE_INTEL: u32 = 0x4109;
/// Intel's compiler gives a thread 128 registers, unless this option asks for twice as many.
const INTEL_MORE_REGISTERS: (u32, &str) = (256, "-cl-intel-256-GRF-per-thread");
/// Spilling no more than this costs a thread less than halving the threads that a unit holds.
const INTEL_TOLERATED_SPILL_BYTES: u32 = 64;

/// The error is one of OpenCL's codes.
type ClResult<T> = std::result::Result<T, i32>;

/// Cuts a driver's answer at its first zero. A driver may fill less than the room that it asked for, and the bindings
/// then pass on what was in that memory before.
pub fn text(answer: &str) -> &str {
    answer.split_once('\0').map_or(answer, |(written, _)| written)
}

fn failed(action: &'static str) -> impl Fn(i32) -> EngineError {
    move |code| EngineError::Device(format!("{} ({code}) while {action}", error_text(code)))
}

/// Drivers differ in the code that they give for a full device. Rusticl's is `CL_OUT_OF_RESOURCES`.
fn failed_to_allocate(code: i32) -> EngineError {
    match code {
        codes::CL_MEM_OBJECT_ALLOCATION_FAILURE
        | codes::CL_OUT_OF_HOST_MEMORY
        | codes::CL_INVALID_BUFFER_SIZE
        | codes::CL_OUT_OF_RESOURCES => EngineError::OutOfMemory,
        _ => failed("allocating memory")(code),
    }
}

struct Handle(*mut c_void, unsafe fn(*mut c_void) -> ClResult<()>);

// SAFETY: every OpenCL call is thread-safe but setting a kernel's arguments, which takes the kernel by `&mut`.
unsafe impl Send for Handle {}
unsafe impl Sync for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle owns one reference, of the kind that its function releases.
        let _ = unsafe { self.1(self.0) };
    }
}

pub struct OpenCl {
    handle: Handle,
    device: opencl3::device::Device,
    capabilities: Capabilities,
}

impl OpenCl {
    pub fn open(device: &opencl3::device::Device, capabilities: &Capabilities) -> Result<Self> {
        let raw = context::create_context(&[device.id()], null(), None, null_mut()).map_err(failed("opening it"))?;
        Ok(Self { handle: Handle(raw, context::release_context), device: *device, capabilities: capabilities.clone() })
    }

    pub fn compile(&self, source: &str, registers: Option<u32>) -> Result<Compiled> {
        self.build(program::create_program_with_source(self.handle.0, &[source]), registers)
    }

    /// On an Intel card that has the room, a kernel gets more registers unless the driver says that it does well without.
    pub fn compile_without_spills(&self, source: &str, registers: Option<u32>, threads: u32) -> Result<Compiled> {
        let (compiled, unit, more) =
            (self.compile(source, registers)?, &self.capabilities.unit, INTEL_MORE_REGISTERS.0);
        let has_room = unit.max_thread_registers >= more && unit.groups(threads, more, 0) > 0;
        let spills = || compiled.spilled_bytes().is_none_or(|bytes| bytes > INTEL_TOLERATED_SPILL_BYTES);
        if self.capabilities.vendor == Vendor::Intel && has_room && spills() {
            // An older compiler may not know the option.
            return self.compile(source, Some(more)).or(Ok(compiled));
        }
        Ok(compiled)
    }

    fn build(&self, created: ClResult<*mut c_void>, registers: Option<u32>) -> Result<Compiled> {
        let handle = Handle(created.map_err(failed("loading a kernel"))?, program::release_program);
        let cap = match (self.capabilities.vendor, registers) {
            (Vendor::Nvidia { .. }, Some(cap)) => format!("-cl-nv-maxrregcount={cap}"),
            (Vendor::Intel, Some(_)) => INTEL_MORE_REGISTERS.1.to_owned(),
            _ => String::new(),
        };
        let options = CString::new(format!("-cl-std=CL1.2 -w {cap}")).expect("options are plain text");
        if let Err(code) = program::build_program(handle.0, &[self.device.id()], &options, None, null_mut()) {
            let log = program::get_program_build_info(handle.0, self.device.id(), program::CL_PROGRAM_BUILD_LOG);
            let log = log.map(String::from).unwrap_or_default();
            return Err(EngineError::Device(format!("{} from its compiler: {}", error_text(code), text(&log).trim())));
        }
        Ok(Compiled {
            handle,
            device: self.device,
            vendor: self.capabilities.vendor,
            wave: self.capabilities.unit.wave,
        })
    }
}

impl Context for OpenCl {
    fn buffer(&self, bytes: usize) -> Result<Buffer> {
        // SAFETY: no host memory is passed.
        let raw = unsafe { memory::create_buffer(self.handle.0, memory::CL_MEM_READ_WRITE, bytes, null_mut()) };
        let raw = raw.map_err(failed_to_allocate)?;
        Ok(Buffer { handle: raw as usize, bytes, _owner: Box::new(Handle(raw, memory::release_mem_object)) })
    }

    fn stream(&self, profiling: bool) -> Result<Box<dyn Stream>> {
        let properties = if profiling { queue::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the device is the context's own.
        let raw = unsafe { queue::create_command_queue(self.handle.0, self.device.id(), properties) };
        let handle = Handle(raw.map_err(failed("making a queue"))?, queue::release_command_queue);
        Ok(Box::new(CommandQueue { handle, profiling }))
    }

    fn load(&self, binary: &[u8], registers: Option<u32>) -> Result<Box<dyn Program>> {
        // SAFETY: there is one binary for the one device.
        let created = unsafe { program::create_program_with_binary(self.handle.0, &[self.device.id()], &[binary]) };
        Ok(Box::new(self.build(created, registers)?))
    }
}

pub struct Compiled {
    handle: Handle,
    device: opencl3::device::Device,
    vendor: Vendor,
    wave: u32,
}

impl Compiled {
    pub fn binary(&self) -> Result<Vec<u8>> {
        let binaries = program::get_program_info(self.handle.0, program::CL_PROGRAM_BINARIES);
        Ok(binaries.map_err(failed("fetching a binary"))?.to_vec_vec_uchar().concat())
    }

    /// The bytes that a thread of the program's one kernel spills.
    fn spilled_bytes(&self) -> Option<u32> {
        let kernels = kernel::create_kernels_in_program(self.handle.0).ok()?;
        let kernels: Vec<_> = kernels.into_iter().map(|raw| Handle(raw, kernel::release_kernel)).collect();
        self.usage(kernels.first()?).spilled_bytes
    }

    fn usage(&self, function: &Handle) -> Usage {
        let ask = |query| {
            let answer = kernel::get_kernel_work_group_data(function.0, self.device.id(), query).ok()?;
            u32::try_from(u64::from_ne_bytes(*answer.first_chunk()?)).ok()
        };
        let spilled_bytes = match self.vendor {
            // Intel counts for a whole wave.
            Vendor::Intel => ask(SPILL_MEM_SIZE_INTEL).map(|bytes| bytes / self.wave),
            Vendor::Nvidia { .. } | Vendor::Amd { .. } => ask(kernel::CL_KERNEL_PRIVATE_MEM_SIZE),
            Vendor::Other => None,
        };
        // NVIDIA's answer may be smaller than the groups that it launches.
        let is_nvidia = matches!(self.vendor, Vendor::Nvidia { .. });
        Usage { spilled_bytes, max_threads: ask(kernel::CL_KERNEL_WORK_GROUP_SIZE).filter(|_| !is_nvidia) }
    }
}

impl Program for Compiled {
    fn function(&self, name: &str) -> Result<Function> {
        let name = CString::new(name).expect("kernel names are plain text");
        let raw = kernel::create_kernel(self.handle.0, &name).map_err(failed("making a kernel"))?;
        let function = Handle(raw, kernel::release_kernel);
        Ok(Function {
            handle: raw as usize,
            launch: Launch::default(),
            usage: self.usage(&function),
            _owner: Box::new(function),
        })
    }
}

struct Command(Handle);

fn command(raw: *mut c_void) -> Box<dyn Event> {
    Box::new(Command(Handle(raw, event::release_event)))
}

impl Event for Command {
    fn is_complete(&self) -> Result<bool> {
        match event::get_event_info(self.0.0, event::CL_EVENT_COMMAND_EXECUTION_STATUS).map(i32::from) {
            Ok(status) if status >= 0 => Ok(status == event::CL_COMPLETE),
            Ok(code) | Err(code) => Err(failed("running a kernel")(code)),
        }
    }

    fn nanoseconds(&self) -> Option<u64> {
        let clock = |name| event::get_event_profiling_info(self.0.0, name).map(u64::from).ok();
        clock(event::CL_PROFILING_COMMAND_END)?.checked_sub(clock(event::CL_PROFILING_COMMAND_START)?)
    }
}

/// OpenCL checks every range against its buffer.
struct CommandQueue {
    handle: Handle,
    profiling: bool,
}

fn memory_of(buffer: &Buffer) -> *mut c_void {
    buffer.handle as *mut c_void
}

impl Stream for CommandQueue {
    fn launch(&self, launched: &mut Kernel) -> Result<Option<Box<dyn Event>>> {
        let function = launched.function.handle as *mut c_void;
        for (arg, index) in launched.args.iter_mut().zip(0..).filter(|(arg, _)| arg.changed) {
            // SAFETY: the call copies the bytes.
            let set = unsafe { kernel::set_kernel_arg(function, index, arg.bytes.len(), arg.bytes.as_ptr().cast()) };
            set.map_err(failed("setting an argument"))?;
            arg.changed = false;
        }
        let (total, threads) = (launched.groups as usize * launched.threads as usize, launched.threads as usize);
        let mut raw = null_mut();
        let event = if self.profiling { &raw mut raw } else { null_mut() };
        let library = cl3::load_library().as_ref().expect("a queue exists only where the library has loaded");
        let code =
            library.clEnqueueNDRangeKernel(self.handle.0, function, 1, null(), &total, &threads, 0, null(), event);
        match code.unwrap_or(codes::DLOPEN_FUNCTION_NOT_AVAILABLE) {
            codes::CL_SUCCESS => Ok(self.profiling.then(|| command(raw))),
            code => Err(failed("starting a kernel")(code)),
        }
    }

    fn mark(&self) -> Result<Box<dyn Event>> {
        // SAFETY: the wait list is empty.
        let marker = unsafe { queue::enqueue_marker_with_wait_list(self.handle.0, 0, null()) }.map(command);
        marker.and_then(|marker| queue::flush(self.handle.0).map(|()| marker)).map_err(failed("queueing work"))
    }

    fn clear(&self, buffer: &Buffer) -> Result<()> {
        let (zero, to) = (std::ptr::from_ref(&0u32).cast(), memory_of(buffer));
        // SAFETY: the call copies the pattern's four bytes.
        let event = unsafe { queue::enqueue_fill_buffer(self.handle.0, to, zero, 4, 0, buffer.bytes, 0, null()) };
        event.map(command).map(drop).map_err(failed_to_allocate)
    }

    fn copy(&self, from: &Buffer, to: &Buffer) -> Result<()> {
        let (source, target) = (memory_of(from), memory_of(to));
        // SAFETY: no host memory is passed.
        let event = unsafe { queue::enqueue_copy_buffer(self.handle.0, source, target, 0, 0, to.bytes, 0, null()) };
        event.map(command).map(drop).map_err(failed("copying a buffer"))
    }

    fn read(&self, from: &Buffer, to: &mut [u8]) -> Result<()> {
        let (bytes, host) = (to.len(), to.as_mut_ptr().cast());
        // SAFETY: the call blocks until it has written `bytes` bytes.
        let event = unsafe { queue::enqueue_read_buffer(self.handle.0, memory_of(from), 1, 0, bytes, host, 0, null()) };
        event.map(command).map(drop).map_err(failed("reading a buffer"))
    }

    fn write(&self, from: &[u8], to: &Buffer) -> Result<()> {
        let (bytes, host) = (from.len(), from.as_ptr().cast());
        // SAFETY: the call blocks until it has read `bytes` bytes.
        let event = unsafe { queue::enqueue_write_buffer(self.handle.0, memory_of(to), 1, 0, bytes, host, 0, null()) };
        event.map(command).map(drop).map_err(|code| match code {
            // A blocking call also reports the kernels before it, and this is NVIDIA's code for one that has faulted.
            codes::CL_OUT_OF_RESOURCES => failed("writing a buffer")(code),
            _ => failed_to_allocate(code),
        })
    }
}

#[test]
fn a_full_device_is_told_from_a_failed_one() {
    let is_full = |code| matches!(failed_to_allocate(code), EngineError::OutOfMemory);
    assert!(is_full(codes::CL_OUT_OF_RESOURCES) && is_full(codes::CL_MEM_OBJECT_ALLOCATION_FAILURE));
    assert!(!is_full(codes::CL_INVALID_CONTEXT));
}

#[test]
fn a_drivers_text_ends_at_its_first_zero() {
    assert_eq!(["cl_khr_icd", "cl_khr_icd\0s cl_khr_fp64\0x"].map(text), ["cl_khr_icd"; 2]);
}
