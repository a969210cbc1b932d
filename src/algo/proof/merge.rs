//! The steps that prover and verifier share: drawing an exponent h from the hashes, and merging two values with it.

use anyhow::{Result, bail};
use sha3::{Digest, Sha3_256};

use crate::algo::ops::{MAX_TRIES, multiply, pow, read_if_sound};
use crate::algo::{Halt, Symptom};
use crate::engine::{Engine, Reg};
use crate::math::Residue;

/// SHA3-256 of `prefix` and then the residue's ⌈E/8⌉ bytes.
pub fn hash(prefix: &[u8], residue: &Residue) -> [u8; 32] {
    let bytes = residue.to_le_bytes(residue.exponent().div_ceil(8) as usize);
    Sha3_256::new().chain_update(prefix).chain_update(bytes).finalize().into()
}

/// The running hash that the exponents h come from.
pub struct Transcript([u8; 32]);

impl Transcript {
    pub fn new(last: &Residue) -> Self {
        Self(hash(&[], last))
    }

    pub fn challenge(&mut self, middle: &Residue) -> u64 {
        self.0 = hash(&self.0, middle);
        u64::from_le_bytes(std::array::from_fn(|index| self.0[index]))
    }
}

/// Computes `left`^h · `right`.
pub fn merge(engine: &mut dyn Engine, left: &Reg, h: u64, right: &Reg) -> Result<Reg> {
    let mut merged = pow(engine, left, h.into())?;
    multiply(engine, &mut merged, right)?;
    Ok(merged)
}

/// Computes `left`^h · `right` from values on the host, and tries again after a fault of the engine.
pub fn merge_residues(engine: &mut dyn Engine, left: &Residue, h: u64, right: &Residue) -> Result<Residue> {
    for _ in 0..MAX_TRIES {
        let (left, right) = (engine.load(left)?, engine.load(right)?);
        let merged = merge(engine, &left, h, &right)?;
        if let Some(merged) = read_if_sound(engine, &merged)? {
            return Ok(merged);
        }
    }
    bail!(Halt::Unreliable(Symptom::TooManyFailures))
}
