//! What the user has said about devices and transforms.

mod size_list;

use std::fmt;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::fft::{Arithmetic, Shape, Size, lengths};
use crate::gpu::Knobs;
use size_list::SizeList;

#[derive(Clone, Debug, Default)]
pub struct EngineSettings {
    pub devices: DeviceChoice,
    pub engine: Option<EngineKind>,
    pub fft: Option<FftChoice>,
    pub knobs: Knobs,
    /// The settings of the `!` lines, each with its length in words. Later ones win, and `knobs` beats them all.
    pub length_knobs: Vec<(u32, Knobs)>,
    /// The thousandths by which `-od` stretches the largest exponent of every size.
    pub overdrive: f64,
    pub profile: bool,
    pub dump: Option<PathBuf>,
    /// The command that runs in place of any work.
    pub command: Option<DeviceCommand>,
}

impl EngineSettings {
    /// The arithmetic that `-engine` or `-fft` asks for, if either does.
    pub fn arithmetic(&self) -> Option<Arithmetic> {
        match &self.fft {
            Some(FftChoice::Shape(shape)) => Some(shape.arithmetic),
            Some(FftChoice::Size(size)) => Some(size.arithmetic),
            Some(FftChoice::Among(list)) if list.wants_integers => self.engine.unwrap_or(EngineKind::Ntt).arithmetic(),
            _ => self.engine?.arithmetic(),
        }
    }

    /// The arithmetics that the settings leave open, with doubles first.
    pub fn allowed_arithmetics(&self) -> impl Iterator<Item = Arithmetic> + use<> {
        let asked = self.arithmetic();
        Arithmetic::ALL.into_iter().filter(move |&arithmetic| asked.is_none_or(|asked| asked == arithmetic))
    }

    pub fn exponents_of(&self, size: Size, unchecked: bool) -> RangeInclusive<u32> {
        let largest = f64::from(size.largest_exponent(unchecked)) * (1.0 + self.overdrive / 1e3);
        size.smallest_exponent()..=largest as u32
    }

    pub fn knobs_for(&self, words: u32) -> Knobs {
        let of_length = self.length_knobs.iter().filter(|(length, _)| *length == words).map(|(_, knobs)| knobs);
        of_length.chain([&self.knobs]).fold(Knobs::default(), Knobs::overridden_by)
    }
}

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
    fn arithmetic(self) -> Option<Arithmetic> {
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
    BestGpu,
    AllGpus,
    Named(Vec<DeviceName>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum DeviceName {
    /// The device's place in the list of `-devices`.
    Number(usize),
    /// PRPLL's `P:D`, which counts the devices of one OpenCL platform, GPUs first.
    OnPlatform {
        platform: usize,
        number: usize,
    },
    Id(String),
    PciAddress(String),
}

/// Reads the value of `-device`.
impl FromStr for DeviceChoice {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.eq_ignore_ascii_case("all") {
            return Ok(Self::AllGpus);
        }
        let name = |item: &str| match item.split_once(':') {
            Some((platform, number)) => {
                Some(DeviceName::OnPlatform { platform: platform.parse().ok()?, number: number.parse().ok()? })
            }
            None => item.parse().ok().map(DeviceName::Number),
        };
        let names = text.split(',').map(name).collect::<Option<_>>().map(Self::Named);
        names.with_context(|| format!("-device takes 0, or 0,1, or PLATFORM:DEVICE, or all, and not \"{text}\""))
    }
}

/// The text follows the word "device".
impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::OnPlatform { platform, number } => write!(f, "{platform}:{number}"),
            Self::Id(id) => write!(f, "with the id {id}"),
            Self::PciAddress(address) => write!(f, "with the PCI address {address}"),
        }
    }
}

/// What `-fft` asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum FftChoice {
    /// The shortest length that has at least this many words, with any number of lanes.
    Words(u32),
    /// A length together with its arithmetic and its lanes.
    Size(Size),
    Shape(Shape),
    /// Any of these lengths.
    Among(SizeList),
    /// The size that is this many steps safer than the usual one.
    Safer(usize),
}

impl FftChoice {
    /// The lengths that it names, in ascending order.
    pub fn lengths(&self) -> Vec<u32> {
        match self {
            Self::Words(words) => vec![*words],
            Self::Size(size) => vec![size.words],
            Self::Shape(shape) => vec![shape.words()],
            Self::Among(list) => list.lengths.clone(),
            Self::Safer(_) => Vec::new(),
        }
    }

    /// Makes the choice agree with `-engine`. Under `-engine ntt`, a shape needs no `ntt:` in front.
    pub fn for_engine(self, engine: Option<EngineKind>) -> Result<Self> {
        let refusal = "is an integer transform, but -engine asks for fp64";
        match (self, engine) {
            (Self::Shape(shape), Some(EngineKind::Ntt)) if shape.arithmetic == Arithmetic::Fp64 => {
                shape.with_arithmetic(Arithmetic::Ntt).map(Self::Shape)
            }
            (Self::Shape(shape), Some(EngineKind::Fp64)) if shape.arithmetic == Arithmetic::Ntt => {
                bail!("{shape} {refusal}")
            }
            (Self::Size(size), Some(EngineKind::Fp64)) => bail!("{size} {refusal}"),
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
        if text.to_lowercase().starts_with(Arithmetic::Ntt.name()) {
            return text.parse().map(Self::Size);
        }
        match text.parse::<i8>() {
            // gpuowl also took -1 for a length that is too short, which is never what is wanted.
            Ok(steps) if text.starts_with(['+', '-']) || steps < 10 => Ok(Self::Safer(steps.max(0) as usize)),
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
    /// Prints the kernels for a card that is not at hand.
    Card(String),
    /// Compiles kernels for the process that started this one.
    Child,
    Tune {
        exponents: Option<RangeInclusive<u32>>,
    },
    Selftest {
        duration: Option<Duration>,
    },
    Bench {
        /// An empty list stands for the exponents that PrimeNet hands out now.
        exponents: Vec<u32>,
        selftest_time: Option<Duration>,
    },
}
