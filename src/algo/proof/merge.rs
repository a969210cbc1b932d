//! The steps that prover and verifier share: drawing an exponent h from the hashes, and merging two values with it.

use anyhow::Result;
use sha3::{Digest, Sha3_256};

use crate::algo::ops::{multiply, pow, repeat_until_two_agree};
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

/// Computes `left`^h · `right` in a way that a fault of the engine cannot change.
pub fn merge_carefully(engine: &mut dyn Engine, left: &Residue, h: u64, right: &Residue) -> Result<Residue> {
    let merged = repeat_until_two_agree(engine, h % u64::from(left.exponent()) + 1, |engine, shift| {
        let (left, right) = (engine.load(&left.rotate_left(shift))?, engine.load(&right.rotate_left(shift))?);
        merge(engine, &left, h, &right)
    });
    // A forged proof can make the result zero. Only the host's own arithmetic is believed on that.
    merged.or_else(|error| Some(left.mul(right)).filter(Residue::is_zero).ok_or(error))
}
