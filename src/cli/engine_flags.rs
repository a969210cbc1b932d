//! The flags that choose devices, transforms and kernel variants.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::Args;

use super::values;
use crate::app::engines::{
    DeviceChoice, DeviceCommand, DeviceName, EngineKind, EngineSettings, FftChoice, MAX_EXPONENT,
};
use crate::fft::Size;
use crate::gpu::{Knob, Knobs};

/// The limit of `-od`, in thousandths. Beyond it most steps would round the wrong way.
const MAX_OVERDRIVE: f64 = 50.0;

#[derive(Args, Debug)]
#[command(next_help_heading = "Devices and transforms")]
pub struct EngineFlags {
    /// Devices by their number in -devices: 0, or 0,1, or PLATFORM:DEVICE, or "all" for every GPU (also -d)
    #[arg(long, alias = "d", value_name = "N", overrides_with_all = ["uid", "pci"])]
    device: Option<String>,
    /// Devices by unique id
    #[arg(long, value_name = "ID", overrides_with_all = ["device", "pci"])]
    uid: Option<String>,
    /// Devices by PCI address, such as 0c:00.0
    #[arg(long, value_name = "ADDRESS", overrides_with_all = ["device", "uid"])]
    pci: Option<String>,
    /// List the devices; with "json", for scripts
    #[arg(long, value_name = "json", num_args = 0..=1, default_missing_value = "table", value_parser = ["table", "json"], hide_possible_values = true)]
    devices: Option<String>,
    /// Force an engine: fp64, ntt or cpu
    #[arg(long, value_name = "NAME", ignore_case = true, hide_possible_values = true)]
    engine: Option<EngineKind>,
    /// The transform: a size (7.5M, ntt6:2M), sizes (7M-8M), a shape (16.16.8x15.16.8), a PRPLL spec, or +1 for the next larger
    #[arg(long, value_name = "SIZE", allow_negative_numbers = true)]
    fft: Option<String>,
    /// List the transform lengths and their limits, or the likeliest shapes of one size
    #[arg(long, value_name = "SIZE", num_args = 0..=1, default_missing_value = "")]
    info: Option<String>,
    /// Kernel variants, such as RUN=4,NO_ASM; "-use help" lists them
    #[arg(long = "use", value_name = "LIST", num_args = 0..=1)]
    knobs: Vec<String>,
    /// "long" forces 64-bit carries; "short" leaves the width to its bound
    #[arg(long, value_name = "KIND", ignore_case = true, value_parser = ["short", "long"], hide_possible_values = true)]
    carry: Option<String>,
    /// Stretch the largest exponent of every length by this many thousandths
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = overdrive)]
    od: Option<f64>,
    /// Find the fastest kernels for the exponents at hand, or for minexp=E,maxexp=E, and save them in tuning.json
    #[arg(long, value_name = "OPTIONS", num_args = 0..=1, default_missing_value = "")]
    tune: Option<String>,
    /// Check known residues and the device's memory, for a minute or for a time such as 30m or 8h
    #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "")]
    selftest: Option<String>,
    /// Print the self-test's verdict and each engine's speed, at today's exponents or at these, to paste into a forum
    #[arg(long, value_name = "E,...", num_args = 0..=1, value_delimiter = ',', value_parser = values::exponent)]
    bench: Option<Vec<u32>>,
    /// Print the speed and round-off of each "EXPONENT [FFT [USE]] [products]" line of a file, as JSON
    #[arg(long, value_name = "FILE")]
    measure: Option<PathBuf>,
    /// Print as JSON the kernels that a card would get, such as rtx4090 or rx7900xtx, without needing the card
    #[arg(long, value_name = "NAME")]
    card: Option<String>,
    /// The program starts itself with this, to compile new kernels in another process
    #[arg(long, hide = true)]
    pub compile: bool,
    /// Print each kernel's time and bandwidth at the end of a task
    #[arg(long, alias = "profile")]
    time: bool,
    /// Write the kernels' sources and binaries to this folder
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
}

impl EngineFlags {
    /// `length_lines` are the `!` lines of config.txt, without the `!`.
    pub fn settle(self, length_lines: &[String]) -> Result<EngineSettings> {
        let (help, lists): (Vec<_>, Vec<_>) =
            self.knobs.iter().cloned().partition(|list| list.eq_ignore_ascii_case("help"));
        let mut foreign = BTreeSet::new();
        let mut read_knobs = |text: &str| {
            let (knobs, names) = Knobs::parse(text)?;
            foreign.extend(names);
            anyhow::Ok(knobs)
        };
        let mut knobs = read_knobs(&lists.join(",")).context("-use")?;
        if let Some(kind) = &self.carry {
            knobs = knobs.with(Knob::Carry64, kind.eq_ignore_ascii_case("long").into());
        }
        let mut length_knobs = Vec::new();
        for line in length_lines.iter().map(|line| line.trim()) {
            let (size, list) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            let mut read_line = || anyhow::Ok((size.parse::<FftChoice>()?.lengths(), read_knobs(list)?));
            let (lengths, knobs) = read_line().with_context(|| format!("config.txt: \"! {line}\""))?;
            if lengths.is_empty() {
                log::warn!("config.txt: \"! {line}\" has no effect: it names no length that there is here");
            }
            length_knobs.extend(lengths.into_iter().map(|words| (words, knobs.clone())));
        }
        if !foreign.is_empty() {
            let names = Vec::from_iter(foreign).join(", ");
            log::warn!("these -use settings are for other programs' kernels and have no effect: {names}");
        }
        Ok(EngineSettings {
            devices: self.device_choice()?,
            engine: self.engine(),
            fft: self.fft.as_deref().map(|text| self.fft_choice(text)).transpose().context("-fft")?,
            knobs,
            length_knobs,
            overdrive: self.overdrive(),
            profile: self.time,
            command: if help.is_empty() { self.command()? } else { Some(DeviceCommand::UseHelp) },
            dump: self.dump,
        })
    }

    fn overdrive(&self) -> f64 {
        let asked = self.od.unwrap_or(0.0);
        let allowed = asked.clamp(-MAX_OVERDRIVE, MAX_OVERDRIVE);
        if allowed != asked {
            log::warn!("-od {asked} is past the limit, so {allowed} is used");
        }
        allowed
    }

    fn fft_choice(&self, text: &str) -> Result<FftChoice> {
        text.parse::<FftChoice>()?.for_engine(self.engine())
    }

    fn engine(&self) -> Option<EngineKind> {
        self.engine.or(self.engine_to_tune())
    }

    /// The engine that `-tune ntt` or `-tune fp64` names, as in PRPLL.
    fn engine_to_tune(&self) -> Option<EngineKind> {
        let options = self.tune.as_ref()?.to_lowercase();
        match ["fp64", "ntt"].map(|name| options.split(',').any(|option| option == name)) {
            [true, false] => Some(EngineKind::Fp64),
            [false, true] => Some(EngineKind::Ntt),
            _ => None,
        }
    }

    fn device_choice(&self) -> Result<DeviceChoice> {
        let named = |text: &str, name: fn(String) -> DeviceName| {
            DeviceChoice::Named(text.split(',').map(str::to_owned).map(name).collect())
        };
        Ok(match (&self.device, &self.uid, &self.pci) {
            (Some(text), ..) => text.parse()?,
            (_, Some(text), _) => named(text, DeviceName::Id),
            (_, _, Some(text)) => named(text, DeviceName::PciAddress),
            _ => DeviceChoice::BestGpu,
        })
    }

    fn command(&self) -> Result<Option<DeviceCommand>> {
        let given = |text: &&String| !text.is_empty();
        let selftest_time = self.selftest.as_ref().filter(given).map(|time| duration(time)).transpose()?;
        Ok(if self.compile {
            Some(DeviceCommand::Child)
        } else if let Some(name) = &self.card {
            Some(DeviceCommand::Card(name.clone()))
        } else if let Some(format) = &self.devices {
            Some(DeviceCommand::Devices { json: format == "json" })
        } else if self.info.is_some() {
            Some(DeviceCommand::Info(
                self.info.as_ref().filter(given).map(|size| self.fft_choice(size)).transpose().context("-info")?,
            ))
        } else if let Some(exponents) = &self.bench {
            Some(DeviceCommand::Bench { exponents: exponents.clone(), selftest_time })
        } else if self.selftest.is_some() {
            Some(DeviceCommand::Selftest { duration: selftest_time })
        } else if let Some(options) = &self.tune {
            Some(DeviceCommand::Tune { exponents: tune_range(options)? })
        } else {
            self.measure.clone().map(DeviceCommand::Measure)
        })
    }
}

fn duration(text: &str) -> Result<Duration> {
    let time = humantime::parse_duration(&text.to_lowercase()).ok();
    time.with_context(|| format!("-selftest takes a time with its unit, such as 90s, 30m or 8h, and not \"{text}\""))
}

fn overdrive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("give a number, such as 0.5")
}

/// The exponents that the options of `-tune` name. Without any, the work at hand decides.
fn tune_range(options: &str) -> Result<Option<RangeInclusive<u32>>> {
    let mut bounds = Vec::new();
    for option in options.to_lowercase().split(',').filter(|option| !option.is_empty()) {
        let bound = |text| match values::scaled(text) {
            Ok(bound) => Ok(bound.min(MAX_EXPONENT.into()) as u32),
            Err(why) => Err(anyhow!("-tune {option}: {why}")),
        };
        match option.split_once('=').unwrap_or((option, "")) {
            (name @ ("minexp" | "maxexp"), value) => bounds.push((name == "minexp", bound(value)?)),
            ("exp", range) => {
                let (least, most) = range.split_once('-').unwrap_or((range, range));
                bounds.extend([(true, bound(least)?), (false, bound(most)?)]);
            }
            ("fp64" | "ntt", _) => {}
            (name, _) => {
                log::warn!("-tune {name} has no effect; the options are minexp=E, maxexp=E, exp=E-E, fp64 and ntt")
            }
        }
    }
    // A lower bound such as 0 excludes nothing, so alone it asks for nothing.
    if bounds.iter().all(|&(is_lower, bound)| is_lower && bound < Size::SMALLEST_EXPONENT) {
        return Ok(None);
    }
    let bounds = || bounds.iter().map(|&(_, bound)| bound.max(2));
    Ok(bounds().min().zip(bounds().max()).map(|(least, most)| least..=most))
}

#[test]
fn tuning_takes_the_bounds_that_prpll_takes() {
    assert_eq!(tune_range("noconfig,quick=5,minexp=0").unwrap(), None);
    assert_eq!(tune_range("minexp=140000000").unwrap(), Some(140_000_000..=140_000_000));
    assert_eq!(tune_range("MINEXP=0,maxexp=5000000000").unwrap(), Some(2..=MAX_EXPONENT));
    assert_eq!(tune_range("minexp=2e8,maxexp=1e8").unwrap(), Some(100_000_000..=200_000_000));
    for options in ["minexp=140M,maxexp=142.5M,regs=long,fp32=0,1k256", "exp=140M-0.1425G"] {
        assert_eq!(tune_range(options).unwrap(), Some(140_000_000..=142_500_000));
    }
    assert!(tune_range("minexp=soon").is_err());
}
