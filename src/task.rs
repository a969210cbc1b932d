//! The work that a worktodo line asks for, and what came of it. M is 2^E − 1 for the task's exponent E.

use std::fmt;

use anyhow::{Result, ensure};
use malachite::base::num::factorization::traits::IsPrime;
use num_bigint::BigUint;

use crate::math::Residue;

pub const MAX_B1: u64 = 1_000_000_000;
pub const MAX_B2: u64 = 1_000_000_000_000;

/// One computation with one result. A line that asks for P-1 before its test yields two tasks in turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub exponent: u32,
    pub work: Work,
    /// The known factors in the order of the work line, which the proof's header keeps.
    pub known_factors: Vec<BigUint>,
    /// The length of the shortest transform that the line allows.
    pub min_fft_words: Option<u32>,
    /// Whether this is an LL test that confirms a prime. Such a test shares no save with any other.
    pub is_confirmation: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Prp(ResidueType),
    Ll,
    Cert { squarings: u32 },
    Pm1(Pm1Request),
}

/// The power of 3 that a PRP test reports. The discriminants are PrimeNet's numbers.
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

/// The P-1 that a line asks for. Bounds that it leaves open come from the flags, or else are chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pm1Request {
    pub b1: Option<u64>,
    /// A B2 from 1 to B1 asks for stage 1 alone, and [`Self::CHOSEN_B2`] for a stage 2 whose bound prpll chooses.
    pub b2: Option<u64>,
    /// The start of stage 2, which may leave out the primes below it.
    pub b2_start: Option<u64>,
    /// The trial-factoring depth: M has no unknown factor below 2 to this power.
    pub factored_bits: Option<f64>,
    /// The number of full tests that a factor would spare.
    pub tests_saved: f64,
}

impl Default for Pm1Request {
    fn default() -> Self {
        Self { b1: None, b2: None, b2_start: None, factored_bits: None, tests_saved: 1.0 }
    }
}

impl Pm1Request {
    /// The B2 that leaves the choice to prpll, as in Prime95.
    pub const CHOSEN_B2: u64 = 0;

    /// Refuses bounds that are out of range.
    pub fn check(&self) -> Result<()> {
        ensure!(self.b1.is_none_or(|b1| (2..=MAX_B1).contains(&b1)), "B1 must be from 2 to {MAX_B1}");
        ensure!(self.b2.is_none_or(|b2| b2 <= MAX_B2), "B2 must be at most {MAX_B2}");
        Ok(())
    }

    /// Whether this asks for a prime that `other` leaves out. Any stage 2 meets a B2 that is left to prpll.
    pub fn exceeds(&self, other: &Self) -> bool {
        let has_stage2 = |request: &Self| request.b2 > request.b1 || request.b2 == Some(Self::CHOSEN_B2);
        let ends_later = self.b2 > other.b2.max(other.b1) || has_stage2(self) && !has_stage2(other);
        self.b1 > other.b1 || ends_later || has_stage2(self) && self.b2_start < other.b2_start
    }
}

impl Task {
    pub fn new(exponent: u32, work: Work) -> Self {
        Self { exponent, work, known_factors: Vec::new(), min_fft_words: None, is_confirmation: false }
    }

    /// Whether both are the same primality test of the same number, so that one result answers both.
    pub fn is_same_test(&self, other: &Self) -> bool {
        let is_same_number = self.exponent == other.exponent && self.known_factors == other.known_factors;
        self.work.is_test()
            && is_same_number
            && (self.work, self.is_confirmation) == (other.work, other.is_confirmation)
    }

    /// Refuses a task that makes no sense, whatever the engine.
    pub fn check(&self) -> Result<()> {
        let exponent = self.exponent;
        ensure!(exponent.is_prime(), "the exponent {exponent} is not prime, so neither is M{exponent}; correct it");
        if let Work::Pm1(request) = &self.work {
            request.check()?;
        }
        for factor in &self.known_factors {
            ensure!(is_factor(factor, exponent), "{factor} is not a factor of M{exponent}; correct the known factors");
        }
        if !self.known_factors.is_empty() {
            let product: BigUint = self.known_factors.iter().product();
            ensure!(is_factor(&product, exponent), "the known factors overlap; list each prime factor once");
            ensure!(product.bits() < u64::from(exponent), "the known factors leave no cofactor; remove the line");
        }
        Ok(())
    }
}

/// Whether `number` is above 1 and divides M.
pub fn is_factor(number: &BigUint, exponent: u32) -> bool {
    number.bits() > 1 && BigUint::from(2u32).modpow(&exponent.into(), number) == 1u32.into()
}

impl Work {
    /// Whether this is a primality test.
    pub fn is_test(&self) -> bool {
        matches!(self, Self::Prp(_) | Self::Ll)
    }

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

/// The answer of a finished task.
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
        /// The number at which stage 2 began, if it left out some numbers above B1.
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
    /// The round-off errors that came again when their steps were repeated. The transform caused them, not the card.
    pub repeatable: u32,
}

/// The facts by which a result names its proof file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProofSummary {
    pub power: u32,
    pub md5: [u8; 16],
}
