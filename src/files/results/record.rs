//! A result as a type. Its JSON has the fields that PrimeNet and AutoPrimeNet read, in the order of this file.

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::files::work::line::Aid;
use crate::task::{ErrorCounts, Outcome, Task, Work};

pub const PROGRAM_NAME: &str = "prpll";

/// The version. Its ending tells this program from upstream PRPLL, which reports under the same name.
pub const PROGRAM_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-rs");

/// The name in a result that was made with injected faults. AutoPrimeNet sends only results whose program it knows.
const NAME_UNDER_FAULTS: &str = "prpll-under-faults";

/// The names that say whose result it is. Empty names are left out.
#[derive(Clone, Debug, Default)]
pub struct Reporter {
    pub user: Option<String>,
    pub computer: Option<String>,
    pub uid: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct FftUsed {
    pub kind: &'static str,
    pub words: u32,
}

/// One line of a results file. Factors are strings, because readers of JSON round large numbers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ResultRecord {
    /// The verdict, which a Cert does not have.
    pub status: Option<Verdict>,
    pub exponent: u32,
    #[serde(flatten)]
    pub findings: Findings,
    pub known_factors: Option<Vec<String>>,
    pub fft_type: Option<String>,
    pub fft_length: Option<u32>,
    pub program: Program,
    pub user: Option<String>,
    pub computer: Option<String>,
    pub uid: Option<String>,
    pub timestamp: Option<String>,
    /// Whether any part of the work ran under `PRPLL_FAULTS`. Such a result is only good for tests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub injected_faults: bool,
    /// The assignment ID that the work line has at the moment of writing.
    pub aid: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    #[serde(rename = "P")]
    Prime,
    #[serde(rename = "C")]
    Composite,
    #[serde(rename = "F")]
    Factor,
    #[serde(rename = "NF")]
    NoFactor,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "worktype", rename_all_fields = "kebab-case")]
pub enum Findings {
    #[serde(rename = "PRP-3")]
    Prp {
        res64: String,
        res2048: Option<String>,
        residue_type: u8,
        errors: Option<PrpErrors>,
        error_code: String,
        proof: Option<ProofRecord>,
    },
    #[serde(rename = "LL")]
    Ll {
        res64: String,
        shift_count: u32,
        error_code: String,
        #[serde(default)]
        fully_checked: bool,
    },
    Cert {
        sha3_hash: String,
        squarings: u32,
        shift_count: u32,
        error_code: String,
    },
    #[serde(rename = "P-1")]
    Pm1 {
        factors: Option<Vec<String>>,
        b1: u64,
        /// The end of stage 2. PrimeNet takes it to mean that all primes up to it were tried.
        b2: Option<u64>,
        /// The range of a stage 2 that did not begin at B1.
        b2_start: Option<u64>,
        b2_end: Option<u64>,
        error_code: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrpErrors {
    gerbicz: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProofRecord {
    version: Option<u32>,
    pub power: u32,
    hashsize: Option<u32>,
    pub md5: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    name: String,
    version: String,
    port: Option<u32>,
    os: Option<OperatingSystem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OperatingSystem {
    os: String,
    version: String,
    architecture: String,
}

impl ResultRecord {
    pub fn new(task: &Task, outcome: &Outcome, fft: Option<FftUsed>, reporter: &Reporter) -> Self {
        let name = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
        Self {
            status: Verdict::of(outcome),
            exponent: task.exponent,
            findings: Findings::new(task.work, outcome),
            known_factors: decimal(&task.known_factors),
            fft_type: fft.map(|fft| fft.kind.to_owned()),
            fft_length: fft.map(|fft| fft.words),
            program: Program::this(),
            user: name(&reporter.user),
            computer: name(&reporter.computer),
            uid: name(&reporter.uid),
            timestamp: Some(chrono::Utc::now().format("%Y-%m-%d %H:%M:%S").to_string()),
            injected_faults: false,
            aid: None,
        }
    }

    pub fn mark_injected_faults(&mut self) {
        (self.injected_faults, self.program.name) = (true, NAME_UNDER_FAULTS.into());
    }

    /// The result's JSON, without the fields that have no value.
    pub fn to_json(&self) -> Value {
        let Ok(Value::Object(mut fields)) = serde_json::to_value(self) else { unreachable!("a struct is an object") };
        fields.retain(|_, value| !value.is_null());
        fields.into()
    }

    pub fn worktype(&self) -> &'static str {
        match self.findings {
            Findings::Prp { .. } => "PRP-3",
            Findings::Ll { .. } => "LL",
            Findings::Cert { .. } => "Cert",
            Findings::Pm1 { .. } => "P-1",
        }
    }

    /// Whether this is a result of the task's kind for the task's exponent.
    pub fn is_for(&self, task: &Task) -> bool {
        let is_same_kind = matches!(
            (&self.findings, task.work),
            (Findings::Prp { .. }, Work::Prp(_))
                | (Findings::Ll { .. }, Work::Ll)
                | (Findings::Cert { .. }, Work::Cert { .. })
                | (Findings::Pm1 { .. }, Work::Pm1(_))
        );
        is_same_kind && self.exponent == task.exponent
    }

    /// Whether it says that the Mersenne number itself is prime, and not only what its known factors leave.
    pub fn is_mersenne_prime(&self) -> bool {
        self.status == Some(Verdict::Prime) && self.known_factors.is_none()
    }

    pub fn has_factor(&self) -> bool {
        self.status == Some(Verdict::Factor)
    }

    /// The factors that a P-1 has found.
    pub fn factors(&self) -> Vec<BigUint> {
        let Findings::Pm1 { factors: Some(factors), .. } = &self.findings else { return Vec::new() };
        factors.iter().flat_map(|factor| factor.parse()).collect()
    }

    pub fn aid(&self) -> Option<Aid> {
        self.aid.as_ref()?.parse().ok()
    }

    /// Whether no more work can follow under its assignment. After a P-1 that found nothing, a test or higher bounds may.
    pub fn ends_assignment(&self) -> bool {
        self.status != Some(Verdict::NoFactor)
    }

    pub fn proof(&self) -> Option<&ProofRecord> {
        if let Findings::Prp { proof, .. } = &self.findings { proof.as_ref() } else { None }
    }
}

impl Verdict {
    fn of(outcome: &Outcome) -> Option<Self> {
        match outcome {
            Outcome::Prp { probable_prime: true, .. } | Outcome::Ll { prime: true, .. } => Some(Self::Prime),
            Outcome::Prp { .. } | Outcome::Ll { .. } => Some(Self::Composite),
            Outcome::Pm1 { factors, .. } => Some(if factors.is_empty() { Self::NoFactor } else { Self::Factor }),
            Outcome::Cert { .. } => None,
        }
    }
}

impl Findings {
    fn new(work: Work, outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Prp { residue, errors, proof, .. } => Self::Prp {
                res64: format!("{:016x}", residue.res64()),
                res2048: Some(big_endian_hex(&residue.to_le_bytes(256))),
                residue_type: if let Work::Prp(residue_type) = work { residue_type as u8 } else { 0 },
                errors: Some(PrpErrors { gerbicz: errors.gerbicz }),
                error_code: error_code(errors),
                proof: proof.map(|proof| ProofRecord {
                    version: Some(2),
                    power: proof.power,
                    hashsize: Some(64),
                    md5: hex::encode(proof.md5),
                }),
            },
            Outcome::Ll { res64, shift, errors, fully_checked, .. } => Self::Ll {
                res64: format!("{res64:016x}"),
                shift_count: *shift,
                error_code: error_code(errors),
                fully_checked: *fully_checked,
            },
            Outcome::Cert { hash, errors } => Self::Cert {
                sha3_hash: big_endian_hex(hash),
                squarings: if let Work::Cert { squarings } = work { squarings } else { 0 },
                shift_count: 0,
                error_code: error_code(errors),
            },
            Outcome::Pm1 { factors, b1, b2, b2_start, errors } => Self::Pm1 {
                factors: decimal(factors),
                b1: *b1,
                b2: b2.filter(|_| b2_start.is_none() || !factors.is_empty()),
                b2_start: *b2_start,
                b2_end: b2_start.and(*b2),
                error_code: Some(error_code(errors)),
            },
        }
    }
}

impl Program {
    fn this() -> Self {
        let (os, port) = match std::env::consts::OS {
            "windows" => ("Windows", 4),
            "macos" => ("macOS", 10),
            "linux" => ("Linux", 8),
            other => (other, 8),
        };
        let version = sysinfo::System::kernel_version().unwrap_or_default();
        let os = OperatingSystem { os: os.into(), version, architecture: std::env::consts::ARCH.into() };
        Self { name: PROGRAM_NAME.into(), version: PROGRAM_VERSION.into(), port: Some(port), os: Some(os) }
    }

    /// Whether this is any version of this program.
    pub fn is_ours(&self) -> bool {
        [PROGRAM_NAME, NAME_UNDER_FAULTS].contains(&self.name.as_str()) && self.version.ends_with("-rs")
    }
}

/// Packs the counts into bit fields as Prime95 does. A count that is too large stays at its field's highest value.
fn error_code(errors: &ErrorCounts) -> String {
    let ErrorCounts { gerbicz, jacobi, roundoff, repeatable } = *errors;
    format!("{:08X}", jacobi.min(15) << 4 | roundoff.min(63) << 8 | gerbicz.min(15) << 20 | repeatable.min(63) << 24)
}

fn decimal(factors: &[BigUint]) -> Option<Vec<String>> {
    (!factors.is_empty()).then(|| factors.iter().map(BigUint::to_string).collect())
}

fn big_endian_hex(little_endian: &[u8]) -> String {
    hex::encode(little_endian.iter().rev().copied().collect::<Vec<_>>())
}
