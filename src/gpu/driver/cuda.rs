//! The driver on CUDA's own library, which comes with NVIDIA's display driver and is loaded at run time.
//!
//! It runs the PTX that the OpenCL compiler made. A graph replays many steps for the cost of one launch, and from
//! Hopper on a kernel is started without waiting for the one before to be wound up: see `awaitPreviousKernel`.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::{Arc, LazyLock};

use libloading::Library;

use super::{Buffer, Context, Event, Function, Kernel, Launch, Program, Recording, Result, Stream, Usage};
use crate::engine::EngineError;

// The numbers, structures and signatures are those of cuda.h, version 12.
const OUT_OF_MEMORY: i32 = 2;
const NOT_READY: i32 = 600;
/// After these errors, such as an illegal address, CUDA refuses all further work in the process.
const FATAL: [i32; 13] = [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];
const L2_CACHE_SIZE: u32 = 38;
const CONTEXT_SLEEPS: u32 = 4;
const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_WITHOUT_TIMING: u32 = 2;
const CAPTURE_THIS_THREAD: u32 = 1;
const JIT_MAX_REGISTERS: u32 = 0;
const INPUT_PTX: u32 = 1;
const MAX_THREADS_PER_BLOCK: u32 = 0;
const LOCAL_SIZE_BYTES: u32 = 3;
const MAX_DYNAMIC_SHARED_BYTES: u32 = 8;
const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

#[repr(C, align(8))]
struct LaunchAttribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

#[repr(C)]
struct LaunchConfig {
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_bytes: u32,
    stream: usize,
    attributes: *const LaunchAttribute,
    attribute_count: u32,
}

macro_rules! api {
    ($($field:ident = $symbol:literal($($parameter:ty),*);)*) => {
        struct Api {
            $($field: unsafe extern "system" fn($($parameter),*) -> i32,)*
            _library: Library,
        }

        static API: LazyLock<Option<Api>> = LazyLock::new(|| {
            // SAFETY: this is the driver's own library, and it stays loaded beside its functions.
            unsafe {
                let library = Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }).ok()?;
                Some(Api { $($field: *library.get($symbol).ok()?,)* _library: library })
            }
        });
    };
}

api! {
    init = "cuInit"(u32);
    error_name = "cuGetErrorName"(i32, *mut *const c_char);
    device_at = "cuDeviceGetByPCIBusId"(*mut i32, *const c_char);
    device_attribute = "cuDeviceGetAttribute"(*mut i32, u32, i32);
    create_context = "cuCtxCreate_v2"(*mut usize, u32, i32);
    destroy_context = "cuCtxDestroy_v2"(usize);
    enter_context = "cuCtxSetCurrent"(usize);
    allocate = "cuMemAlloc_v2"(*mut usize, usize);
    free = "cuMemFree_v2"(usize);
    fill = "cuMemsetD8Async"(usize, u8, usize, usize);
    copy = "cuMemcpyDtoDAsync_v2"(usize, usize, usize, usize);
    read = "cuMemcpyDtoHAsync_v2"(*mut u8, usize, usize, usize);
    write = "cuMemcpyHtoDAsync_v2"(usize, *const u8, usize, usize);
    create_linker = "cuLinkCreate_v2"(u32, *const u32, *mut usize, *mut usize);
    destroy_linker = "cuLinkDestroy"(usize);
    link = "cuLinkAddData_v2"(usize, u32, *const u8, usize, *const c_char, u32, *const u32, *const usize);
    complete_link = "cuLinkComplete"(usize, *mut *const u8, *mut usize);
    load_module = "cuModuleLoadData"(*mut usize, *const u8);
    unload_module = "cuModuleUnload"(usize);
    get_function = "cuModuleGetFunction"(*mut usize, usize, *const c_char);
    get_attribute = "cuFuncGetAttribute"(*mut u32, u32, usize);
    set_attribute = "cuFuncSetAttribute"(usize, u32, u32);
    launch = "cuLaunchKernelEx"(*const LaunchConfig, usize, *const *const u8, *const c_void);
    create_stream = "cuStreamCreate"(*mut usize, u32);
    destroy_stream = "cuStreamDestroy_v2"(usize);
    synchronize = "cuStreamSynchronize"(usize);
    create_event = "cuEventCreate"(*mut usize, u32);
    destroy_event = "cuEventDestroy_v2"(usize);
    record_event = "cuEventRecord"(usize, usize);
    query_event = "cuEventQuery"(usize);
    begin_capture = "cuStreamBeginCapture_v2"(usize, u32);
    end_capture = "cuStreamEndCapture"(usize, *mut usize);
    destroy_graph = "cuGraphDestroy"(usize);
    instantiate = "cuGraphInstantiateWithFlags"(*mut usize, usize, u64);
    destroy_instance = "cuGraphExecDestroy"(usize);
    replay = "cuGraphLaunch"(usize, usize);
}

impl Api {
    fn check(&self, code: i32, action: &str) -> Result<()> {
        match code {
            0 => Ok(()),
            OUT_OF_MEMORY => Err(EngineError::OutOfMemory),
            _ => {
                let mut name = null();
                // SAFETY: on success the name is a static string.
                let name = unsafe { ((self.error_name)(code, &raw mut name) == 0).then(|| CStr::from_ptr(name)) };
                let name = name.unwrap_or(c"an unknown error").to_string_lossy();
                let kind = if FATAL.contains(&code) { EngineError::NeedsNewProcess } else { EngineError::Device };
                Err(kind(format!("{name} ({code}) while {action}")))
            }
        }
    }

    fn device(&self, pci: &str) -> Result<i32> {
        let (mut device, pci) = (0, CString::new(pci).expect("an address is plain text"));
        // SAFETY: the pointers are to live locals.
        unsafe {
            self.check((self.init)(0), "starting CUDA")?;
            self.check((self.device_at)(&raw mut device, pci.as_ptr()), "finding the card")?;
        }
        Ok(device)
    }
}

/// The size of a card's second-level cache.
pub fn cache_bytes(pci: &str) -> Option<u64> {
    let (api, mut bytes) = (API.as_ref()?, 0);
    // SAFETY: the pointer is to a live local.
    let code = unsafe { (api.device_attribute)(&raw mut bytes, L2_CACHE_SIZE, api.device(pci).ok()?) };
    u64::try_from(bytes).ok().filter(|_| code == 0)
}

struct Session {
    api: &'static Api,
    context: usize,
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: every object of the context holds the session.
        unsafe { (self.api.destroy_context)(self.context) };
    }
}

/// Every `call` and `make` below passes live handles of this context, and pointers to locals that outlive the call.
#[derive(Clone)]
pub struct Cuda(Arc<Session>);

struct Object {
    cuda: Cuda,
    handle: usize,
    destroy: unsafe extern "system" fn(usize) -> i32,
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the object owns its handle. CUDA defers or waits where queued work still uses it.
        let _ = self.cuda.call("cleaning up", |_| unsafe { (self.destroy)(self.handle) });
    }
}

impl Cuda {
    pub fn new(pci: &str) -> Result<Self> {
        let api = API
            .as_ref()
            .ok_or_else(|| EngineError::Device("CUDA's library is missing, or older than version 12".into()))?;
        let (device, mut context) = (api.device(pci)?, 0);
        // SAFETY: the pointer is to a live local.
        api.check(unsafe { (api.create_context)(&raw mut context, CONTEXT_SLEEPS, device) }, "opening it")?;
        Ok(Self(Arc::new(Session { api, context })))
    }

    fn call(&self, action: &str, function: impl FnOnce(&Api) -> i32) -> Result<()> {
        let api = self.0.api;
        // SAFETY: the session keeps its context alive.
        api.check(unsafe { (api.enter_context)(self.0.context) }, action)?;
        api.check(function(api), action)
    }

    fn make(
        &self,
        action: &str,
        destroy: unsafe extern "system" fn(usize) -> i32,
        create: impl FnOnce(&Api, *mut usize) -> i32,
    ) -> Result<Arc<Object>> {
        let mut handle = 0;
        self.call(action, |api| create(api, &raw mut handle))?;
        Ok(Arc::new(Object { cuda: self.clone(), handle, destroy }))
    }
}

impl Context for Cuda {
    fn buffer(&self, bytes: usize) -> Result<Buffer> {
        let memory =
            self.make("allocating memory", self.0.api.free, |api, out| unsafe { (api.allocate)(out, bytes) })?;
        Ok(Buffer { handle: memory.handle, bytes, _owner: Box::new(memory) })
    }

    fn stream(&self, _profiling: bool) -> Result<Box<dyn Stream>> {
        let create = |api: &Api, out| unsafe { (api.create_stream)(out, STREAM_NON_BLOCKING) };
        Ok(Box::new(CudaStream(self.make("making a queue", self.0.api.destroy_stream, create)?)))
    }

    /// The result is a `Launch` followed by the machine code.
    fn assemble(&self, binary: Vec<u8>, registers: Option<u32>) -> Result<Vec<u8>> {
        const ACTION: &str = "assembling a kernel";
        let (ptx, dynamic_bytes) = with_dynamic_slots(String::from_utf8_lossy(&binary).trim_end_matches('\0'));
        let launch = Launch { dynamic_bytes, starts_early: ptx.contains("griddepcontrol.wait").into() };
        let ptx = ptx + "\0";
        let (options, mut cap) = (u32::from(registers.is_some()), registers.unwrap_or(0) as usize);
        let create = |api: &Api, out| unsafe { (api.create_linker)(options, &JIT_MAX_REGISTERS, &raw mut cap, out) };
        let linker = self.make(ACTION, self.0.api.destroy_linker, create)?;
        let (mut code, mut size, handle) = (null(), 0, linker.handle);
        self.call(ACTION, |api| unsafe {
            (api.link)(handle, INPUT_PTX, ptx.as_ptr(), ptx.len(), null(), 0, null(), null())
        })?;
        self.call(ACTION, |api| unsafe { (api.complete_link)(handle, &raw mut code, &raw mut size) })?;
        // SAFETY: the linker owns `size` bytes at `code` until it is dropped.
        Ok([bytemuck::bytes_of(&launch), unsafe { std::slice::from_raw_parts(code, size) }].concat())
    }

    fn load(&self, binary: &[u8], _registers: Option<u32>) -> Result<Box<dyn Program>> {
        let (launch, code) = binary.split_at(size_of::<Launch>());
        // A copy, because the driver reads the code's headers in place and needs them aligned.
        let code = code.to_vec();
        let module = self.make("loading a kernel", self.0.api.unload_module, |api, out| unsafe {
            (api.load_module)(out, code.as_ptr())
        })?;
        Ok(Box::new(Module { module, launch: bytemuck::pod_read_unaligned(launch) }))
    }
}

/// CUDA gives a kernel more than 48 KB of local memory only if it is asked for at the launch, which OpenCL C cannot
/// express. So the array `slots` is declared anew without a size, and its size returned.
fn with_dynamic_slots(ptx: &str) -> (String, u32) {
    let rewrite = || {
        let line = ptx.lines().find(|line| line.trim_start().starts_with(".shared") && line.contains("slots["))?;
        let (declaration, size) = line.trim().strip_suffix("];")?.split_once('[')?;
        // The kernel's line may begin with `.entry` or with `.visible .entry`.
        let entry = ptx
            .lines()
            .find(|line| line.split_whitespace().take(2).any(|word| word == ".entry") && !line.starts_with("//"))?;
        let moved = ptx.replacen(line, "", 1).replacen(entry, &format!(".extern {declaration}[];\n{entry}"), 1);
        Some((moved, size.parse().ok()?))
    };
    rewrite().unwrap_or_else(|| (ptx.to_owned(), 0))
}

struct Module {
    module: Arc<Object>,
    launch: Launch,
}

impl Program for Module {
    fn function(&self, name: &str) -> Result<Function> {
        let (Self { module, launch }, name) = (self, CString::new(name).expect("kernel names are plain text"));
        let mut handle = 0;
        let cuda = &module.cuda;
        cuda.call("making a kernel", |api| unsafe {
            (api.get_function)(&raw mut handle, module.handle, name.as_ptr())
        })?;
        cuda.call("making a kernel", |api| unsafe {
            (api.set_attribute)(handle, MAX_DYNAMIC_SHARED_BYTES, launch.dynamic_bytes)
        })?;
        let attribute = |which| {
            let mut value = 0;
            cuda.call("making a kernel", |api| unsafe { (api.get_attribute)(&raw mut value, which, handle) })?;
            Ok(Some(value))
        };
        let usage =
            Usage { spilled_bytes: attribute(LOCAL_SIZE_BYTES)?, max_threads: attribute(MAX_THREADS_PER_BLOCK)? };
        Ok(Function { handle, launch: *launch, usage, _owner: Box::new(module.clone()) })
    }
}

struct CudaStream(Arc<Object>);

impl CudaStream {
    fn call(&self, action: &str, function: impl FnOnce(&Api, usize) -> i32) -> Result<()> {
        self.0.cuda.call(action, |api| function(api, self.0.handle))
    }

    fn synchronize(&self) -> Result<()> {
        self.call("moving data", |api, stream| unsafe { (api.synchronize)(stream) })
    }
}

impl Stream for CudaStream {
    fn launch(&self, kernel: &mut Kernel) -> Result<Option<Box<dyn Event>>> {
        let early = LaunchAttribute {
            id: PROGRAMMATIC_STREAM_SERIALIZATION,
            padding: 0,
            value: std::array::from_fn(|i| (i == 0).into()),
        };
        let config = LaunchConfig {
            grid: [kernel.groups, 1, 1],
            block: [kernel.threads, 1, 1],
            dynamic_bytes: kernel.function.launch.dynamic_bytes,
            stream: self.0.handle,
            attributes: &raw const early,
            attribute_count: kernel.function.launch.starts_early,
        };
        let (function, args) =
            (kernel.function.handle, kernel.args.iter().map(|arg| arg.bytes.as_ptr()).collect::<Vec<_>>());
        self.call("starting a kernel", |api, _| unsafe {
            (api.launch)(&raw const config, function, args.as_ptr(), null_mut())
        })?;
        Ok(None)
    }

    fn record(&self, launches: &mut dyn FnMut() -> Result<()>) -> Result<Option<Box<dyn Recording>>> {
        const ACTION: &str = "recording a graph";
        let cuda = &self.0.cuda;
        self.call(ACTION, |api, stream| unsafe { (api.begin_capture)(stream, CAPTURE_THIS_THREAD) })?;
        let launched = launches();
        let graph =
            cuda.make(ACTION, cuda.0.api.destroy_graph, |api, out| unsafe { (api.end_capture)(self.0.handle, out) });
        let graph = launched.and(graph)?;
        let instance = cuda
            .make(ACTION, cuda.0.api.destroy_instance, |api, out| unsafe { (api.instantiate)(out, graph.handle, 0) })?;
        Ok(Some(Box::new(Graph { instance, stream: Self(self.0.clone()) })))
    }

    fn mark(&self) -> Result<Box<dyn Event>> {
        let (cuda, create) = (&self.0.cuda, |api: &Api, out| unsafe { (api.create_event)(out, EVENT_WITHOUT_TIMING) });
        let event = cuda.make("queueing work", cuda.0.api.destroy_event, create)?;
        self.call("queueing work", |api, stream| unsafe { (api.record_event)(event.handle, stream) })?;
        Ok(Box::new(Marker(event)))
    }

    fn clear(&self, buffer: &Buffer) -> Result<()> {
        self.call("clearing a buffer", |api, stream| unsafe { (api.fill)(buffer.handle, 0, buffer.bytes, stream) })
    }

    fn copy(&self, from: &Buffer, to: &Buffer) -> Result<()> {
        assert_eq!(from.bytes, to.bytes);
        self.call("copying a buffer", |api, stream| unsafe { (api.copy)(to.handle, from.handle, to.bytes, stream) })
    }

    fn read(&self, from: &Buffer, to: &mut [u8]) -> Result<()> {
        assert!(to.len() <= from.bytes);
        self.call("reading a buffer", |api, stream| unsafe {
            (api.read)(to.as_mut_ptr(), from.handle, to.len(), stream)
        })?;
        self.synchronize()
    }

    fn write(&self, from: &[u8], to: &Buffer) -> Result<()> {
        self.write_small(from, to)?;
        self.synchronize()
    }

    /// The driver has taken its own copy of ordinary memory by the time that the call returns.
    fn write_small(&self, from: &[u8], to: &Buffer) -> Result<()> {
        assert!(from.len() <= to.bytes);
        self.call("writing a buffer", |api, stream| unsafe {
            (api.write)(to.handle, from.as_ptr(), from.len(), stream)
        })
    }
}

struct Graph {
    instance: Arc<Object>,
    stream: CudaStream,
}

impl Recording for Graph {
    fn replay(&self) -> Result<()> {
        self.stream.call("starting a graph", |api, stream| unsafe { (api.replay)(self.instance.handle, stream) })
    }
}

struct Marker(Arc<Object>);

impl Event for Marker {
    fn is_complete(&self) -> Result<bool> {
        let mut complete = true;
        self.0.cuda.call("running a kernel", |api| {
            let code = unsafe { (api.query_event)(self.0.handle) };
            complete = code != NOT_READY;
            if complete { code } else { 0 }
        })?;
        Ok(complete)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slots_move_out_of_the_kernel_and_lose_their_size() {
        let ptx =
            "// rows_$_slots\n.entry rows()\n{\n\t.shared .align 16 .b8 rows_$_slots[69632];\n\t.shared .u32 flag;\n}";
        let moved = "// rows_$_slots\n.extern .shared .align 16 .b8 rows_$_slots[];\n.entry rows()\n{\n\n\t.shared .u32 flag;\n}";
        assert_eq!(with_dynamic_slots(ptx), (moved.to_owned(), 69632));
        let visible = |text: &str| text.replace(".entry", ".visible .entry");
        assert_eq!(with_dynamic_slots(&visible(ptx)), (visible(moved), 69632));
        assert_eq!(with_dynamic_slots("\n.entry middle()"), ("\n.entry middle()".to_owned(), 0));
    }
}
