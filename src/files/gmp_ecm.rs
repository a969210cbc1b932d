//! The result of P-1's stage 1 as a line of GMP-ECM's resume format, from which that program can go on.

use std::path::{Path, PathBuf};

use anyhow::Result;
use malachite::Natural;

use super::disk;
use super::results::{PROGRAM_NAME, PROGRAM_VERSION};
use crate::math::{Residue, natural};
use crate::task::Task;

/// The prime of the resume file's checksum, which is B1 · N · X modulo it.
const CHECKSUM_MODULUS: u32 = 4_294_967_291;

/// Writes the result `x` of stage 1, modulo M divided by the task's known factors, and returns the file's path.
pub fn write_gmp_ecm_resume(dir: &Path, task: &Task, b1: u32, x: &Residue) -> Result<PathBuf> {
    let exponent = task.exponent;
    let number = Residue::modulus(exponent) / task.known_factors.iter().map(natural).product::<Natural>();
    let divisions: String = task.known_factors.iter().map(|factor| format!("/{factor}")).collect();
    let x = x.value() % &number;
    let modulus = Natural::from(CHECKSUM_MODULUS);
    let checksum = Natural::from(b1) * (number % &modulus) * (&x % &modulus) % modulus;
    let line = format!(
        "METHOD=P-1; B1={b1}; N=(2^{exponent}-1){divisions}; X={x:#x}; CHECKSUM={checksum}; \
         PROGRAM={PROGRAM_NAME} {PROGRAM_VERSION}; X0=0x3;\n"
    );
    let path = dir.join("stage1").join(format!("{exponent}-{b1}.resume"));
    disk::write_atomically(&path, line.as_bytes())?;
    Ok(path)
}
