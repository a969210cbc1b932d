//! What the user has said about devices and transforms.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::size_list::SizeList;
use crate::fft::{Arithmetic, Shape, lengths, limits};
use crate::gpu::Knobs;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum EngineKind {
    /// Exact big integers on the CPU
    Cpu,
    /// The double-precision transform on an OpenCL device
    Fp64,
    /// The integer transform on an OpenCL device
    Ntt,
}

impl EngineKind {
    pub fn arithmetic(self) -> Option<Arithmetic> {
        match self {
            Self::Cpu => None,
            Self::Fp64 => Some(Arithmetic::Fp64),
            Self::Ntt => Some(Arithmetic::Ntt),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum DeviceChoice {
    #[default]
    FirstGpu,
    AllGpus,
    Numbers(Vec<usize>),
    Ids(Vec<String>),
    PciAddresses(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum FftChoice {
    Words(u32),
    Shape(Shape),
    /// The shortest of these that fits.
    Among(SizeList),
    /// So many lengths above the shortest that fits.
    Longer(usize),
}

impl FftChoice {
    /// The lengths that it names, in ascending order.
    pub fn lengths(&self) -> Vec<u32> {
        match self {
            Self::Words(words) => vec![*words],
            Self::Shape(shape) => vec![shape.words()],
            Self::Among(list) => list.lengths.clone(),
            Self::Longer(_) => Vec::new(),
        }
    }

    /// With `-engine ntt` a shape needs no `ntt:` in front.
    pub fn for_engine(self, engine: Option<EngineKind>) -> Result<Self> {
        match (self, engine) {
            (Self::Shape(shape), Some(EngineKind::Ntt)) => shape.with_arithmetic(Arithmetic::Ntt).map(Self::Shape),
            (Self::Shape(shape), Some(EngineKind::Fp64)) if shape.arithmetic == Arithmetic::Ntt => {
                bail!("{shape} is an integer transform, but -engine asks for fp64")
            }
            (choice, _) => Ok(choice),
        }
    }
}

impl FromStr for FftChoice {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.contains(['x', 'X']) {
            return text.parse().map(Self::Shape).with_context(|| format!("{text} is not a shape"));
        }
        match text.parse::<i8>() {
            // gpuowl also took -1 for a length too short, which is never what is wanted.
            Ok(steps) if text.starts_with(['+', '-']) || steps < 10 => Ok(Self::Longer(steps.max(0) as usize)),
            _ if text.contains([':', '-', ',']) => Ok(match text.parse()? {
                SizeList { lengths, wants_integers: false } if lengths.len() == 1 => Self::Words(lengths[0]),
                list => Self::Among(list),
            }),
            _ => lengths::parse(text).map(Self::Words),
        }
    }
}

#[derive(Clone, Debug)]
pub enum DeviceCommand {
    Devices {
        json: bool,
    },
    UseHelp,
    Info(Option<FftChoice>),
    Measure(PathBuf),
    /// The kernels for a card that is not at hand.
    Card(String),
    /// What a child process of this program is started with.
    Child,
    Tune {
        exponents: Option<RangeInclusive<u32>>,
    },
    Selftest {
        duration: Option<Duration>,
    },
    /// With no exponents, those that PrimeNet hands out now.
    Bench {
        exponents: Vec<u32>,
        selftest_time: Option<Duration>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct EngineSettings {
    pub devices: DeviceChoice,
    pub engine: Option<EngineKind>,
    pub fft: Option<FftChoice>,
    pub knobs: Knobs,
    /// From `!` lines, by length in words. Later ones win, and `knobs` beats them all.
    pub length_knobs: Vec<(u32, Knobs)>,
    /// Thousandths by which to stretch the largest exponent of every length.
    pub overdrive: f64,
    pub profile: bool,
    pub dump: Option<PathBuf>,
    /// What to do in place of tests.
    pub command: Option<DeviceCommand>,
}

impl EngineSettings {
    /// What `-engine`, a shape or a PRPLL spec leaves no choice about.
    pub fn arithmetic(&self) -> Option<Arithmetic> {
        match &self.fft {
            Some(FftChoice::Shape(shape)) => Some(shape.arithmetic),
            Some(FftChoice::Among(list)) if list.wants_integers => self.engine.unwrap_or(EngineKind::Ntt).arithmetic(),
            _ => self.engine?.arithmetic(),
        }
    }

    pub fn exponents_of(&self, arithmetic: Arithmetic, words: u32, unchecked: bool) -> RangeInclusive<u32> {
        let largest = f64::from(limits::largest_exponent(arithmetic, words, unchecked)) * (1.0 + self.overdrive / 1e3);
        limits::smallest_exponent(words)..=largest as u32
    }

    pub fn knobs_for(&self, words: u32) -> Knobs {
        let of_length = self.length_knobs.iter().filter(|(length, _)| *length == words).map(|(_, knobs)| knobs);
        of_length.chain([&self.knobs]).fold(Knobs::default(), Knobs::overridden_by)
    }
}
