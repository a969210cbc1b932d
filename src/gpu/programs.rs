//! An open device: it builds a plan's programs in parallel, and keeps them in memory and on disk.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::driver::cuda::Cuda;
use super::driver::opencl::OpenCl;
use super::driver::{Context, Program};
use super::source::{self, Part};
use super::{Device, Plan};

/// On NVIDIA. Other compilers gain nothing from threads, and Oclgrind's crashes.
const BUILDS_AT_ONCE: usize = 4;
/// Enough for the lengths that several workers have in hand.
const PROGRAMS_IN_MEMORY: usize = 256;

pub type Programs = BTreeMap<Part, Arc<dyn Program>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Launcher {
    OpenCl,
    Cuda,
}

pub struct Compiler {
    pub device: Device,
    opencl: OnceLock<OpenCl>,
    cuda: OnceLock<Option<Cuda>>,
    cache: Option<PathBuf>,
    dump: Option<PathBuf>,
    built: Mutex<HashMap<String, Arc<dyn Program>>>,
    lost: AtomicBool,
}

pub fn cache_folder() -> Option<PathBuf> {
    std::env::var_os("PRPLL_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("prpll")))
}

impl Compiler {
    /// `dump` is a folder for the sources, and what the compiler makes of them.
    pub fn new(device: &Device, dump: Option<&Path>) -> Self {
        Self {
            device: device.clone(),
            opencl: OnceLock::new(),
            cuda: OnceLock::new(),
            // PoCL keeps a cache of its own, and compiles everything a second time when asked for a binary.
            cache: cache_folder().filter(|_| !device.traits.is_cpu),
            dump: dump.map(Path::to_owned),
            built: Mutex::default(),
            lost: false.into(),
        }
    }

    pub(super) fn mark_lost(&self) {
        self.lost.store(true, Ordering::Relaxed);
    }

    /// After a failure the device has to be opened anew.
    pub fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Relaxed)
    }

    pub(super) fn opencl(&self) -> Result<&OpenCl> {
        static OPENING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = OPENING.lock();
        match self.opencl.get() {
            Some(open) => Ok(open),
            None => Ok(OpenCl::new(self.device.raw).map(|opened| self.opencl.get_or_init(|| opened))?),
        }
    }

    fn cuda(&self) -> Option<&Cuda> {
        let open = || {
            let opened = Cuda::new(self.device.pci.as_deref()?, self.device.traits.nvidia_capability >= Some(90));
            opened.inspect_err(|error| log::warn!("going on with OpenCL, which keeps the CPU busier: {error}")).ok()
        };
        self.cuda.get_or_init(open).as_ref()
    }

    pub(super) fn launcher(&self, cuda_if_possible: bool) -> Result<(Launcher, &dyn Context)> {
        match cuda_if_possible.then(|| self.cuda()).flatten() {
            Some(cuda) => Ok((Launcher::Cuda, cuda)),
            None => Ok((Launcher::OpenCl, self.opencl()?)),
        }
    }

    pub(super) fn build(&self, launcher: Launcher, plan: &Plan, exponent: u32, parts: &[Part]) -> Result<Programs> {
        let waiting = Mutex::new(parts.iter());
        let next = || waiting.lock().expect("no thread panics with the lock").next();
        let build = |&part| Ok((part, self.program(launcher, plan, exponent, part)?));
        let count = if self.device.traits.nvidia_capability.is_some() { BUILDS_AT_ONCE } else { 1 };
        std::thread::scope(|scope| {
            let work = || std::iter::from_fn(next).map(build).collect::<Vec<_>>();
            let threads: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("building does not panic")).collect()
        })
    }

    /// The source, the register cap, and a name that changes with them, the device's model or the driver.
    fn recipe(&self, launcher: Launcher, plan: &Plan, exponent: u32, part: Part) -> (String, Option<u32>, String) {
        let nvidia = self.device.traits.nvidia_capability.is_some();
        let (source, registers) =
            (part.source(plan, exponent, nvidia), part.line(plan).filter(|_| nvidia).map(|line| line.registers));
        let name = source::fingerprint(&[
            &self.device.name,
            &self.device.driver,
            &format!("{launcher:?} {registers:?}"),
            &source,
        ]);
        (source, registers, name)
    }

    pub(super) fn cache_file(&self, launcher: Launcher, plan: &Plan, exponent: u32, part: Part) -> Option<PathBuf> {
        Some(self.cache.as_ref()?.join(self.recipe(launcher, plan, exponent, part).2))
    }

    fn program(&self, launcher: Launcher, plan: &Plan, exponent: u32, part: Part) -> Result<Arc<dyn Program>> {
        let (source, registers, name) = self.recipe(launcher, plan, exponent, part);
        let built = || self.built.lock().expect("no thread panics with the lock");
        if let Some(program) = built().get(&name) {
            return Ok(program.clone());
        }

        let context = self.launcher(launcher == Launcher::Cuda)?.1;
        let file = self.cache_file(launcher, plan, exponent, part);
        let cached = file.as_deref().filter(|_| self.dump.is_none()).and_then(read_cached);
        let program: Arc<dyn Program> = match cached.and_then(|binary| context.load(&binary, registers).ok()) {
            Some(program) => program.into(),
            None => {
                let compiled = self.opencl()?.compile(&source, registers)?;
                if let Some(folder) = &self.dump {
                    dump(
                        folder,
                        &format!("{}-{}-{}", plan.shape, part.name(), &name[..6]),
                        &source,
                        &compiled.binary()?,
                    )?;
                }
                if file.is_none() && launcher == Launcher::OpenCl {
                    Arc::new(compiled)
                } else {
                    let binary = context.assemble(compiled.binary()?, registers)?;
                    if let Some(Err(error)) = file.map(|file| write_cached(&file, &binary)) {
                        log::debug!("cannot cache a kernel: {error}");
                    }
                    context.load(&binary, registers)?.into()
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
    let name = name.replace(' ', "-");
    fs::create_dir_all(folder)?;
    fs::write(folder.join(format!("{name}.cl")), source)?;
    fs::write(folder.join(format!("{name}.bin")), binary)
}

/// An entry is a SHA-256 and the binary, since a driver may crash on a damaged one.
fn read_cached(file: &Path) -> Option<Vec<u8>> {
    let bytes = fs::read(file).ok()?;
    let (digest, binary) = bytes.split_at_checked(32)?;
    (Sha256::digest(binary)[..] == *digest).then(|| binary.to_vec())
}

fn write_cached(file: &Path, binary: &[u8]) -> std::io::Result<()> {
    let folder = file.parent().expect("an entry is in the cache's folder");
    fs::create_dir_all(folder)?;
    let mut entry = tempfile::NamedTempFile::new_in(folder)?;
    entry.write_all(&[&Sha256::digest(binary)[..], binary].concat())?;
    entry.persist(file)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::Knobs;

    #[test]
    fn a_cached_kernel_is_used_and_a_damaged_one_rebuilt() {
        let (device, folder) = (Device::for_tests(), tempfile::tempdir().unwrap());
        let plan = Plan::new(&"8.4x4.4".parse().unwrap(), &Knobs::default(), &device.traits).unwrap();
        let build = || {
            let compiler = Compiler { cache: Some(folder.path().into()), ..Compiler::new(&device, None) };
            compiler.program(Launcher::OpenCl, &plan, 20_011, Part::Transfer).unwrap().function("transfer").unwrap();
            let mut entries: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
            assert_eq!(entries.len(), 1);
            (entries[0].metadata().unwrap().modified().unwrap(), entries.remove(0))
        };
        let (written, entry) = build();
        assert_eq!(build().0, written);

        let mut bytes = fs::read(&entry).unwrap();
        bytes[100] ^= 1;
        fs::write(&entry, bytes).unwrap();
        assert!(read_cached(&entry).is_none());
        build();
        assert!(read_cached(&entry).is_some());
    }

    #[test]
    fn without_cuda_the_launcher_is_opencl() {
        let device = Device { pci: Some("ffff:ff:1f.7".into()), ..Device::for_tests() };
        assert!(Compiler::new(&device, None).launcher(true).unwrap().0 == Launcher::OpenCl);
    }
}
