//! The work that a worktodo line asks for, and what came of it. M is 2^E − 1 for the task's exponent E.

use std::fmt;

use anyhow::{Result, ensure};
use malachite::base::num::factorization::traits::IsPrime;
use num_bigint::BigUint;
use num_traits::One;

use crate::math::Residue;

/// One computation with one result. A line that asks for P-1 before its test yields two tasks in turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub exponent: u32,
    pub work: Work,
    /// The known factors in the order of the work line, which the proof's header keeps.
    pub known_factors: Vec<BigUint>,
    /// The shortest transform that the line allows.
    pub min_fft_words: Option<u32>,
    /// An LL test that is to confirm a prime, and so shares no save with any other test.
    pub is_confirmation: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Prp(ResidueType),
    Ll,
    Cert { squarings: u32 },
    Pm1(Pm1Request),
}

/// Which power of 3 a PRP test reports. The discriminants are PrimeNet's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResidueType {
    /// 3^(M−1)
    Fermat = 1,
    /// 3^((M−1)/2)
    Euler = 2,
    /// 3^(M+1)
    FermatPlus = 3,
    /// 3^((M+1)/2)
    EulerPlus = 4,
    /// 3^(M−1), with a verdict on the cofactor. Tasks have this type exactly when they have known factors.
    Cofactor = 5,
}

/// What a line says about P-1. Bounds that it leaves open come from the flags, or else are chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pm1Request {
    pub b1: Option<u64>,
    /// No stage 2 is wanted if this is not above B1.
    pub b2: Option<u64>,
    /// Stage 2 may leave out the primes below this.
    pub b2_start: Option<u64>,
    /// Trial factoring found nothing below 2 to this power.
    pub factored_bits: Option<f64>,
    /// How many full tests a factor would spare.
    pub tests_saved: f64,
}

impl Default for Pm1Request {
    fn default() -> Self {
        Self { b1: None, b2: None, b2_start: None, factored_bits: None, tests_saved: 1.0 }
    }
}

impl Task {
    pub fn new(exponent: u32, work: Work) -> Self {
        Self { exponent, work, known_factors: Vec::new(), min_fft_words: None, is_confirmation: false }
    }

    /// Refuses a task that makes no sense, whatever the engine.
    pub fn check(&self) -> Result<()> {
        let exponent = self.exponent;
        ensure!(exponent.is_prime(), "the exponent {exponent} is not prime, so neither is M{exponent}; correct it");
        let divides = |n: &BigUint| n.bits() > 1 && BigUint::from(2u32).modpow(&exponent.into(), n).is_one();
        for factor in &self.known_factors {
            ensure!(divides(factor), "{factor} is not a factor of M{exponent}; correct the known factors");
        }
        if !self.known_factors.is_empty() {
            let product: BigUint = self.known_factors.iter().product();
            ensure!(divides(&product), "the known factors overlap; list each prime factor once");
            ensure!(product.bits() < u64::from(exponent), "the known factors leave no cofactor; remove the line");
        }
        Ok(())
    }
}

impl Work {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Prp(_) => "PRP",
            Self::Ll => "LL",
            Self::Cert { .. } => "Cert",
            Self::Pm1(_) => "P-1",
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of M{}", self.work.name(), self.exponent)?;
        self.known_factors.iter().try_for_each(|factor| write!(f, "/{factor}"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Prp {
        probable_prime: bool,
        /// The value that the task's residue type calls for.
        residue: Residue,
        errors: ErrorCounts,
        proof: Option<ProofSummary>,
    },
    Ll {
        prime: bool,
        res64: u64,
        /// The shift that the test began with.
        shift: u32,
        errors: ErrorCounts,
        /// Whether every step has passed the full check.
        fully_checked: bool,
    },
    Cert {
        /// SHA3-256 of the final value, in the order that the hash function gives it.
        hash: [u8; 32],
        errors: ErrorCounts,
    },
    Pm1 {
        /// The factors that were not known before, if the search found any.
        factors: Vec<BigUint>,
        b1: u64,
        /// The bound that stage 2 reached, if it ran.
        b2: Option<u64>,
        /// Where stage 2 began, if it left out some numbers above B1.
        b2_start: Option<u64>,
        errors: ErrorCounts,
    },
}

/// Faults that were noticed and repaired.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ErrorCounts {
    pub gerbicz: u32,
    pub jacobi: u32,
    pub roundoff: u32,
}

/// What ties a result to its proof file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProofSummary {
    pub power: u32,
    pub md5: [u8; 16],
}
