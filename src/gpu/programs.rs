//! Builds a plan's programs in parallel, and keeps them in memory and on disk.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::opencl::{Context, Program};
use super::source::{self, Part};
use super::{Device, Plan};

/// Compilers take a few hundred megabytes each.
const BUILDS_AT_ONCE: usize = 4;
/// Enough for the lengths that several workers have in hand.
const PROGRAMS_IN_MEMORY: usize = 256;

pub type Programs = BTreeMap<Part, Arc<Program>>;

/// An open device.
pub struct Compiler {
    pub device: Device,
    pub(super) context: Context,
    cache: Option<PathBuf>,
    dump: Option<PathBuf>,
    built: Mutex<HashMap<String, Arc<Program>>>,
    lost: AtomicBool,
}

impl Compiler {
    /// `dump` is a folder for the sources, and what the compiler makes of them.
    pub fn new(device: &Device, dump: Option<&Path>) -> Result<Self> {
        let folder = std::env::var_os("PRPLL_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("prpll")));
        // PoCL keeps a cache of its own, and compiles everything a second time when asked for a binary.
        let cache = folder.filter(|_| !device.traits.is_cpu && dump.is_none());
        let (context, dump) = (Context::new(device.raw)?, dump.map(Path::to_owned));
        Ok(Self { device: device.clone(), context, cache, dump, built: Mutex::default(), lost: false.into() })
    }

    pub(super) fn mark_lost(&self) {
        self.lost.store(true, Ordering::Relaxed);
    }

    /// After a failure the device has to be opened anew.
    pub fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Relaxed)
    }

    pub(super) fn build(&self, plan: &Plan, exponent: u32, parts: &[Part]) -> Result<Programs> {
        let waiting = Mutex::new(parts.iter());
        let next = || waiting.lock().expect("no thread panics with the lock").next();
        let work = || std::iter::from_fn(next).map(|&part| Ok((part, self.program(plan, exponent, part)?))).collect::<Vec<_>>();
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..BUILDS_AT_ONCE).map(|_| scope.spawn(work)).collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("building does not panic")).collect()
        })
    }

    fn program(&self, plan: &Plan, exponent: u32, part: Part) -> Result<Arc<Program>> {
        let nvidia = self.device.traits.nvidia_capability.is_some();
        let source = part.source(plan, exponent, nvidia);
        let mut options = String::from("-cl-std=CL1.2");
        match part.line(plan) {
            Some(line) if nvidia => options += &format!(" -cl-nv-verbose -cl-nv-maxrregcount={}", line.registers),
            _ => options += " -w",
        }
        let key = source::fingerprint(&[&self.device.name, &self.device.driver, &options, &source]);
        let built = || self.built.lock().expect("no thread panics with the lock");
        if let Some(program) = built().get(&key) {
            return Ok(program.clone());
        }

        let file = self.cache.as_ref().map(|folder| folder.join(&key));
        let cached = file.as_deref().and_then(read_cached).and_then(|binary| self.context.build_binary(&binary, &options).ok());
        let program = Arc::new(match cached {
            Some(program) => program,
            None => self.compile(&source, &options, file.as_deref())?,
        });
        if let Some(folder) = &self.dump {
            let name = format!("{}-{part:?}-{}", plan.shape, &key[..6]).replace(|c: char| !c.is_alphanumeric(), "-");
            fs::create_dir_all(folder)?;
            fs::write(folder.join(name.clone() + ".cl"), &source)?;
            fs::write(folder.join(name.clone() + ".log"), &program.log)?;
            fs::write(folder.join(name + ".bin"), program.binary().unwrap_or_default())?;
        }
        let mut built = built();
        if built.len() >= PROGRAMS_IN_MEMORY {
            built.clear();
        }
        built.insert(key, program.clone());
        Ok(program)
    }

    fn compile(&self, source: &str, options: &str, cache_file: Option<&Path>) -> Result<Program> {
        let program = self.context.build_source(source, options)?;
        if let Some(file) = cache_file
            && let Some(binary) = program.binary()
            && let Err(error) = write_cached(file, &binary)
        {
            log::debug!("cannot cache a kernel as {}: {error}", file.display());
        }
        Ok(program)
    }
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
            let compiler = Compiler { cache: Some(folder.path().into()), ..Compiler::new(&device, None).unwrap() };
            compiler.build(&plan, 20_011, &[Part::Words]).unwrap()[&Part::Words].kernel("subtract").unwrap();
            let [entry] = &fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>()[..]
            else {
                panic!("one program makes one entry");
            };
            (entry.clone(), entry.metadata().unwrap().modified().unwrap())
        };
        let (entry, written) = build();
        assert_eq!(build().1, written);

        let mut bytes = fs::read(&entry).unwrap();
        bytes[100] ^= 1;
        fs::write(&entry, bytes).unwrap();
        assert!(read_cached(&entry).is_none());
        build();
        assert!(read_cached(&entry).is_some());
    }
}
