//! Pietrzak's proof that B = A^(2^s), for A = 3 and s = E.
//!
//! The prover gives the middle μ = A^(2^⌈s/2⌉). With h taken from a hash of all that was given so far, the claims
//! "A leads to μ" and "μ leads to B" merge into one of half the length: A^h·μ leads to μ^h·B, with B squared first
//! if s is odd. After P halvings, P being the power, the verifier does the remaining ⌈E/2^P⌉ squarings.

mod build;
mod schedule;
mod verify;

use anyhow::Result;
use sha3::{Digest, Sha3_256};

use super::ops::{agreed, multiply, pow};
use crate::engine::{Engine, Reg};
use crate::math::Residue;
pub(super) use build::prove;
pub use build::time_build;
pub(super) use schedule::usable_power;
pub use schedule::{best_power, disk_space, points, possible_power};
pub use verify::verify;

/// SHA3-256 of `prefix` and then the residue's ⌈E/8⌉ bytes.
pub(super) fn hash(prefix: &[u8], residue: &Residue) -> [u8; 32] {
    let bytes = residue.to_le_bytes(residue.exponent().div_ceil(8) as usize);
    Sha3_256::new().chain_update(prefix).chain_update(bytes).finalize().into()
}

/// The running hash that the exponents h come from.
struct Transcript([u8; 32]);

impl Transcript {
    fn new(last: &Residue) -> Self {
        Self(hash(&[], last))
    }

    fn challenge(&mut self, middle: &Residue) -> u64 {
        self.0 = hash(&self.0, middle);
        u64::from_le_bytes(std::array::from_fn(|index| self.0[index]))
    }
}

/// `left`^h · `right`
fn merge(engine: &mut dyn Engine, left: &Reg, h: u64, right: &Reg) -> Result<Reg> {
    let mut merged = pow(engine, left, h.into())?;
    multiply(engine, &mut merged, right)?;
    Ok(merged)
}

/// The same, safe from random faults.
fn merge_carefully(engine: &mut dyn Engine, left: &Residue, h: u64, right: &Residue) -> Result<Residue> {
    agreed(engine, |engine| {
        let (left, right) = (engine.load(left)?, engine.load(right)?);
        merge(engine, &left, h, &right)
    })
}

#[cfg(test)]
mod tests;
