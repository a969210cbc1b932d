//! Numbers modulo M = 2^E − 1, always fully reduced.

use std::fmt;

use anyhow::{Result, ensure};
use malachite::Natural;
use malachite::base::num::arithmetic::traits::{ModPowerOf2, Square};
use malachite::base::num::logic::traits::{LowMask, SignificantBits};

/// A value in `0..M`. It is the only form that is compared, hashed or saved, so it outlives any engine.
#[derive(Clone, PartialEq, Eq)]
pub struct Residue {
    exponent: u32,
    value: Natural,
}

impl Residue {
    /// Reduces any number modulo 2^`exponent` − 1.
    pub fn new(exponent: u32, value: impl Into<Natural>) -> Self {
        let bits = u64::from(exponent);
        let mut value = value.into();
        while value.significant_bits() > bits {
            value = (&value >> bits) + value.mod_power_of_2(bits);
        }
        if value.significant_bits() == bits && value == Self::modulus(exponent) {
            value = Natural::from(0u32);
        }
        Self { exponent, value }
    }

    pub fn modulus(exponent: u32) -> Natural {
        Natural::low_mask(exponent.into())
    }

    /// Reads a little-endian number, taking M for 0 and refusing anything wider than the exponent.
    pub fn from_le_bytes(exponent: u32, bytes: &[u8]) -> Result<Self> {
        let limb = |chunk: &[u8]| {
            let mut padded = [0; 8];
            padded[..chunk.len()].copy_from_slice(chunk);
            u64::from_le_bytes(padded)
        };
        let value = Natural::from_owned_limbs_asc(bytes.chunks(8).map(limb).collect());
        ensure!(value.significant_bits() <= u64::from(exponent), "the residue has more than {exponent} bits");
        Ok(Self::new(exponent, value))
    }

    /// The low `length` bytes, least significant first.
    pub fn to_le_bytes(&self, length: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(length + 8);
        for limb in self.value.limbs().take(length.div_ceil(8)) {
            bytes.extend(limb.to_le_bytes());
        }
        bytes.resize(length, 0);
        bytes
    }

    pub fn exponent(&self) -> u32 {
        self.exponent
    }

    pub fn value(&self) -> &Natural {
        &self.value
    }

    pub fn res64(&self) -> u64 {
        self.value.limbs().next().unwrap_or(0)
    }

    pub fn is_zero(&self) -> bool {
        self.value == 0u32
    }

    pub fn square(&self) -> Self {
        Self::new(self.exponent, (&self.value).square())
    }

    pub fn mul(&self, other: &Self) -> Self {
        Self::new(self.exponent, &self.value * &other.value)
    }

    pub fn sub(&self, other: &Self) -> Self {
        Self::new(self.exponent, Self::modulus(self.exponent) - &other.value + &self.value)
    }

    /// Multiplies by 2^`bits`, which modulo M is a rotation.
    pub fn rotate_left(&self, bits: u32) -> Self {
        Self::new(self.exponent, &self.value << (bits % self.exponent))
    }

    /// Divides by a small number that has no factor in common with M.
    pub fn divide(&self, divisor: u32) -> Self {
        let (modulus, small) = (Self::modulus(self.exponent), Natural::from(divisor));
        let (rest, step) = (&self.value % &small, &modulus % &small);
        let multiple = (0..divisor).map(Natural::from).find(|times| (&rest + times * &step) % &small == 0u32);
        Self::new(self.exponent, (modulus * multiple.unwrap_or_default() + &self.value) / small)
    }

    pub fn random(exponent: u32, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let limbs = (0..exponent.div_ceil(64)).map(|_| random.u64(..)).collect();
        Self::new(exponent, Natural::from_owned_limbs_asc(limbs))
    }
}

impl fmt::Debug for Residue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "…{:016x} mod M{}", self.res64(), self.exponent)
    }
}

#[cfg(test)]
mod tests;
