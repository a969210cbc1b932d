//! An open device: it builds a plan's programs in parallel, and keeps them in memory and on disk.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;

use super::source;
use super::{Cache, DriverFault, KernelKind};
use crate::gpu::driver::cuda::Cuda;
use crate::gpu::driver::opencl::OpenCl;
use crate::gpu::driver::{Context, Program};
use crate::gpu::{Capabilities, Device, Plan};

/// The kernels that are compiled at once on NVIDIA. Other compilers gain nothing from threads, and Oclgrind's crashes.
const BUILDS_AT_ONCE: usize = 4;
/// The most programs that are kept in memory, which is enough for the lengths that several workers have in hand.
const PROGRAMS_IN_MEMORY: usize = 256;

pub type Programs = BTreeMap<KernelKind, Arc<dyn Program>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    OpenCl,
    Cuda,
}

/// All that a compiler is given for one kernel.
#[derive(serde::Serialize)]
pub struct Recipe {
    pub name: &'static str,
    pub source: String,
    pub threads: u32,
    /// The cap on a thread's registers, which only NVIDIA's compiler takes.
    pub registers: Option<u32>,
}

impl Recipe {
    pub(in crate::gpu) fn new(device: &Capabilities, plan: &Plan, exponent: u32, kind: KernelKind) -> Self {
        let (nvidia, line) = (device.nvidia_capability().is_some(), kind.line(plan));
        Self {
            name: kind.name(),
            source: kind.source(plan, exponent, device),
            threads: kind.threads(plan),
            registers: line.filter(|_| nvidia).map(|line| line.registers.min(device.unit.max_thread_registers)),
        }
    }
}

pub struct Compiler {
    pub device: Device,
    /// The bytes that all engines on the device hold in numbers.
    pub(in crate::gpu) pooled_bytes: Arc<AtomicU64>,
    opencl: OnceLock<OpenCl>,
    cuda: OnceLock<Option<Cuda>>,
    cache: Option<Cache>,
    dump: Option<PathBuf>,
    built: Mutex<HashMap<String, Arc<dyn Program>>>,
    lost: AtomicBool,
}

impl Compiler {
    /// `dump` is a folder for the sources, and what the compiler makes of them.
    pub fn new(device: &Device, dump: Option<&Path>) -> Self {
        Self {
            device: device.clone(),
            pooled_bytes: Arc::default(),
            opencl: OnceLock::new(),
            cuda: OnceLock::new(),
            cache: Cache::of_user().filter(|_| device.caches_binaries()),
            dump: dump.map(Path::to_owned),
            built: Mutex::default(),
            lost: false.into(),
        }
    }

    pub(in crate::gpu) fn mark_lost(&self) {
        self.lost.store(true, Ordering::Relaxed);
    }

    /// Whether the device has failed, and so has to be opened anew.
    pub fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Relaxed)
    }

    pub(in crate::gpu) fn opencl(&self) -> Result<&OpenCl> {
        static OPENING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = OPENING.lock();
        match self.opencl.get() {
            Some(open) => Ok(open),
            None => Ok(self.device.open().map(|opened| self.opencl.get_or_init(|| opened))?),
        }
    }

    fn cuda(&self) -> Option<&Cuda> {
        let open = || {
            let opened = Cuda::new(self.device.pci.as_deref()?);
            opened.inspect_err(|error| log::warn!("going on with OpenCL, which keeps the CPU busier: {error}")).ok()
        };
        self.cuda.get_or_init(open).as_ref()
    }

    pub(in crate::gpu) fn launcher(&self, cuda_if_possible: bool) -> Result<(Launcher, &dyn Context)> {
        match cuda_if_possible.then(|| self.cuda()).flatten() {
            Some(cuda) => Ok((Launcher::Cuda, cuda)),
            None => Ok((Launcher::OpenCl, self.opencl()?)),
        }
    }

    pub(in crate::gpu) fn build(
        &self,
        launcher: Launcher,
        plan: &Plan,
        exponent: u32,
        kinds: &[KernelKind],
    ) -> Result<Programs> {
        let waiting = Mutex::new(kinds.iter());
        let next = || waiting.lock().expect("no thread panics with the lock").next();
        let build = |&kind| Ok((kind, self.program(launcher, plan, exponent, kind)?));
        let count = if self.device.capabilities.nvidia_capability().is_some() { BUILDS_AT_ONCE } else { 1 };
        std::thread::scope(|scope| {
            let work = || std::iter::from_fn(next).map(build).collect::<Vec<_>>();
            let threads: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("building does not panic")).collect()
        })
    }

    /// Returns a kernel's recipe and the name of its program. The name changes with the recipe, the device's model and
    /// the driver.
    pub(in crate::gpu) fn recipe(
        &self,
        launcher: Launcher,
        plan: &Plan,
        exponent: u32,
        kind: KernelKind,
    ) -> (Recipe, String) {
        let recipe = Recipe::new(&self.device.capabilities, plan, exponent, kind);
        let how = format!("{launcher:?} {:?} {:?}", recipe.registers, DriverFault::of(plan));
        let name = source::fingerprint(&[&self.device.name, &self.device.driver, &how, &recipe.source]);
        (recipe, name)
    }

    /// Whether the program of this name can be had without compiling.
    pub fn has_built(&self, name: &str) -> bool {
        self.built.lock().expect("no thread panics with the lock").contains_key(name)
            || self.cache.as_ref().is_some_and(|cache| cache.read(name).is_some())
    }

    fn program(&self, launcher: Launcher, plan: &Plan, exponent: u32, kind: KernelKind) -> Result<Arc<dyn Program>> {
        let (recipe, name) = self.recipe(launcher, plan, exponent, kind);
        let built = || self.built.lock().expect("no thread panics with the lock");
        if let Some(program) = built().get(&name) {
            return Ok(program.clone());
        }

        let (context, registers) = (self.launcher(launcher == Launcher::Cuda)?.1, recipe.registers);
        let cached = self.cache.as_ref().filter(|_| self.dump.is_none()).and_then(|cache| cache.read(&name));
        let program: Arc<dyn Program> = match cached.and_then(|binary| context.load(&binary, registers).ok()) {
            Some(program) => program.into(),
            None => {
                DriverFault::strike_compiler(plan);
                let compiled = self.opencl()?.compile_without_spills(&recipe.source, registers, recipe.threads)?;
                if let Some(folder) = &self.dump {
                    let label = format!("{}-{}-{}", plan.shape, recipe.name, &name[..6]);
                    dump(folder, &label, &recipe.source, &compiled.binary()?)?;
                }
                if self.cache.is_none() && launcher == Launcher::OpenCl {
                    Arc::new(compiled)
                } else {
                    let binary = context.assemble(compiled.binary()?, registers)?;
                    let program = context.load(&binary, registers)?;
                    // Only now is it known that the driver survives loading it.
                    self.cache.as_ref().inspect(|cache| cache.write(&name, &binary));
                    program.into()
                }
            }
        };
        let mut built = built();
        if built.len() >= PROGRAMS_IN_MEMORY {
            built.clear();
        }
        built.insert(name, program.clone());
        Ok(program)
    }
}

fn dump(folder: &Path, name: &str, source: &str, binary: &[u8]) -> std::io::Result<()> {
    // Windows takes what follows a colon for a hidden part of the file.
    let name = name.replace([' ', ':'], "-");
    fs::create_dir_all(folder)?;
    fs::write(folder.join(format!("{name}.cl")), source)?;
    fs::write(folder.join(format!("{name}.bin")), binary)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::Knobs;

    #[test]
    fn a_cached_kernel_is_used_and_a_damaged_one_rebuilt() {
        let (device, folder) = (Device::for_tests(), tempfile::tempdir().unwrap());
        let plan = Plan::new(&"8.4x4.4".parse().unwrap(), &Knobs::default(), &device.capabilities).unwrap();
        let cache = Cache::at(folder.path().into());
        let build = || {
            let compiler = Compiler { cache: Some(cache.clone()), ..Compiler::new(&device, None) };
            compiler
                .program(Launcher::OpenCl, &plan, 20_011, KernelKind::Transfer)
                .unwrap()
                .function("transfer")
                .unwrap();
            let mut entries: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
            assert_eq!(entries.len(), 1);
            (entries[0].metadata().unwrap().modified().unwrap(), entries.remove(0))
        };
        let (written, entry) = build();
        assert_eq!(build().0, written);

        let mut bytes = fs::read(&entry).unwrap();
        bytes[100] ^= 1;
        fs::write(&entry, bytes).unwrap();
        let name = entry.file_name().unwrap().to_str().unwrap();
        assert!(cache.read(name).is_none());
        build();
        assert!(cache.read(name).is_some());
    }

    #[test]
    fn dumped_files_have_names_that_windows_takes() {
        let folder = tempfile::tempdir().unwrap();
        dump(folder.path(), "ntt:8.8x8.8-rows in", "source", b"binary").unwrap();
        assert_eq!(fs::read_to_string(folder.path().join("ntt-8.8x8.8-rows-in.cl")).unwrap(), "source");
    }

    #[test]
    fn without_cuda_the_launcher_is_opencl() {
        let device = Device { pci: Some("ffff:ff:1f.7".into()), ..Device::for_tests() };
        assert!(Compiler::new(&device, None).launcher(true).unwrap().0 == Launcher::OpenCl);
    }
}
