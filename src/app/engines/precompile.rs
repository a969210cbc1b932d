//! Fills the kernel cache on several cores. NVIDIA's compiler works on one program at a time in a process, so this
//! takes processes. It is only for speed: what goes wrong here happens again, and is reported, when the engine is built.

use std::collections::HashSet;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::Processor;
use super::trial::Variant;
use crate::gpu::{ENVIRONMENT, GpuEngine};

/// Each takes a core, and a few hundred megabytes on the card.
pub fn processes() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(16))
}

pub fn all(processor: &Processor, variants: &[Variant]) -> Result<()> {
    let compiler = processor.compiler()?;
    let Some(pci) = &compiler.device.pci else { return Ok(()) };
    let (mut jobs, mut files) = (Vec::new(), HashSet::new());
    for variant in variants {
        for (number, file) in
            GpuEngine::uncached(&compiler, &variant.plan, variant.exponent, variant.options(processor)?)?
        {
            jobs.extend(files.insert(file).then_some((number, variant)));
        }
    }
    // Programs of one number take about as long, so this evens out the shares.
    jobs.sort_by_key(|&(number, _)| number);
    let count = jobs.len().min(processes());
    let start = |index: usize| {
        let share = jobs.iter().skip(index).step_by(count).map(|(number, variant)| format!("{number} {variant}"));
        let mut command = Command::new(std::env::current_exe().ok()?);
        command
            .args(["-pci", pci, "-compile", &share.collect::<Vec<_>>().join(";")])
            .args(processor.chooser().ok()?.settings.profile.then_some("-time"));
        command.env_clear().envs(ENVIRONMENT.clone()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().ok()
    };
    for child in (0..count).filter(|_| count > 1).filter_map(start).collect::<Vec<_>>() {
        let output = child.wait_with_output()?;
        if !output.status.success() {
            let message = String::from_utf8_lossy(&output.stderr);
            log::debug!("compiling ahead ended with {}: {}", output.status, message.trim());
        }
    }
    Ok(())
}

/// What one of those processes does.
pub fn share(processor: &Processor, jobs: &str) -> Result<()> {
    jobs.split(';').try_for_each(|job| {
        let (number, line) = job.split_once(' ').context("a job is a number and a line of -measure")?;
        let variant = Variant::parse(line, &processor.chooser()?)?;
        GpuEngine::compile(
            &*processor.compiler()?,
            &variant.plan,
            variant.exponent,
            variant.options(processor)?,
            number.parse()?,
        )
    })
}
