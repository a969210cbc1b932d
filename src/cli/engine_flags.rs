//! The flags that choose devices, transforms and kernel variants.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use crate::app::engines::{DeviceChoice, DeviceCommand, EngineKind, EngineSettings, FftChoice, MAX_EXPONENT};
use crate::gpu::{Knob, Knobs};

#[derive(Args, Debug)]
#[command(next_help_heading = "Devices and transforms")]
pub struct EngineFlags {
    /// Devices by their number in -devices: 0, or 0,1, or "all" for every GPU (also -d)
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
    /// The transform: a size (7.5M), a shape (16.16.8x15.16.8), a PRPLL spec for its size, or +1 for the next longer
    #[arg(long, value_name = "SIZE", allow_negative_numbers = true)]
    fft: Option<String>,
    /// List the transform lengths and their limits, or the likeliest shapes of one size
    #[arg(long, value_name = "SIZE", num_args = 0..=1, default_missing_value = "")]
    info: Option<String>,
    /// Kernel variants, such as RUN=4,NO_ASM; "-use help" lists them
    #[arg(long = "use", value_name = "LIST")]
    knobs: Vec<String>,
    /// "long" forces 64-bit carries; "short" leaves the width to its bound
    #[arg(long, value_name = "KIND", ignore_case = true, value_parser = ["short", "long"], hide_possible_values = true)]
    carry: Option<String>,
    /// Stretch the largest exponent of every length by this many thousandths
    #[arg(long, value_name = "N", allow_negative_numbers = true, default_value_t = 0, hide_default_value = true, value_parser = clap::value_parser!(i32).range(-50..=50))]
    od: i32,
    /// Find the fastest kernels for the exponents at hand, or for minexp=E,maxexp=E, and save them in tuning.json
    #[arg(long, value_name = "OPTIONS", num_args = 0..=1, default_missing_value = "")]
    tune: Option<String>,
    /// Check known residues and the device's memory, for a minute or for a time such as 30m or 8h
    #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "")]
    selftest: Option<String>,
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
    #[arg(long)]
    time: bool,
    /// Write the kernels' sources and binaries to this folder
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    #[command(flatten)]
    retired: RetiredEngineFlags,
}

/// Flags of gpuowl and PRPLL that mean nothing here.
#[derive(Args, Debug)]
struct RetiredEngineFlags {
    #[arg(long = "yield", hide = true)]
    sleep: bool,
    #[arg(long, hide = true)]
    cache: bool,
    #[arg(long, hide = true)]
    roe: bool,
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "")]
    flush: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "")]
    ctune: Option<String>,
    #[arg(long, hide = true)]
    ztune: bool,
    #[arg(long = "carryTune", hide = true)]
    carry_tune: bool,
    #[arg(long = "unsafeMath", hide = true)]
    unsafe_math: bool,
    #[arg(long = "safeMath", hide = true)]
    safe_math: bool,
    #[arg(long, hide = true)]
    binary: Option<String>,
}

impl RetiredEngineFlags {
    fn explain(&self) {
        let notes = [
            (self.sleep, "yield", "the program always sleeps while it waits for the device"),
            (self.cache, "cache", "compiled kernels are always cached"),
            (self.binary.is_some(), "binary", "compiled kernels are always cached"),
            (self.roe, "roe", "round-off is always watched; -measure reports it"),
            (self.ztune, "ztune", "-measure reports round-off"),
            (self.flush.is_some(), "flush", "the queue's depth adapts by itself"),
            (self.ctune.is_some(), "ctune", "-tune searches the kernel variants"),
            (self.carry_tune, "carryTune", "the carries' width follows from a bound"),
            (self.unsafe_math, "unsafeMath", "the kernels are always built with exact rounding"),
            (self.safe_math, "safeMath", "the kernels are always built with exact rounding"),
        ];
        for (_, flag, reason) in notes.into_iter().filter(|(given, ..)| *given) {
            log::warn!("-{flag} has no effect: {reason}");
        }
    }
}

impl EngineFlags {
    /// `length_lines` are the `!` lines of config.txt, without the `!`.
    pub fn settle(self, length_lines: &[String]) -> Result<EngineSettings> {
        self.retired.explain();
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
            let words = size.parse::<FftChoice>().and_then(|choice| choice.words().context("it needs a size"));
            length_knobs.push(
                words
                    .and_then(|words| Ok((words, read_knobs(list)?)))
                    .with_context(|| format!("config.txt: \"! {line}\""))?,
            );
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
            overdrive: self.od,
            profile: self.time,
            command: if help.is_empty() { self.command()? } else { Some(DeviceCommand::UseHelp) },
            dump: self.dump,
        })
    }

    fn fft_choice(&self, text: &str) -> Result<FftChoice> {
        text.parse::<FftChoice>()?.for_engine(self.engine())
    }

    fn engine(&self) -> Option<EngineKind> {
        self.engine.or(self.engine_to_tune())
    }

    /// PRPLL's way to say it: `-tune ntt`.
    fn engine_to_tune(&self) -> Option<EngineKind> {
        let options = self.tune.as_ref()?.to_lowercase();
        match ["fp64", "ntt"].map(|name| options.split(',').any(|option| option == name)) {
            [true, false] => Some(EngineKind::Fp64),
            [false, true] => Some(EngineKind::Ntt),
            _ => None,
        }
    }

    fn device_choice(&self) -> Result<DeviceChoice> {
        let list = |text: &str| text.split(',').map(str::to_owned).collect();
        Ok(match (&self.device, &self.uid, &self.pci) {
            (Some(text), ..) if text.eq_ignore_ascii_case("all") => DeviceChoice::AllGpus,
            (Some(text), ..) => {
                let numbers = text.split(',').map(str::parse).collect::<Result<_, _>>().ok();
                DeviceChoice::Numbers(
                    numbers.with_context(|| format!("-device takes 0, or 0,1, or all, and not \"{text}\""))?,
                )
            }
            (_, Some(text), _) => DeviceChoice::Ids(list(text)),
            (_, _, Some(text)) => DeviceChoice::PciAddresses(list(text)),
            _ => DeviceChoice::FirstGpu,
        })
    }

    fn command(&self) -> Result<Option<DeviceCommand>> {
        let given = |text: &&String| !text.is_empty();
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
        } else if self.selftest.is_some() {
            Some(DeviceCommand::Selftest {
                duration: self.selftest.as_ref().filter(given).map(|time| duration(time)).transpose()?,
            })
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

fn tune_range(options: &str) -> Result<Option<RangeInclusive<u32>>> {
    let (mut least, mut most) = (None, None);
    for option in options.to_lowercase().split(',').filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let exponent = || {
            let exponent = value.parse().ok().filter(|&exponent| exponent <= MAX_EXPONENT);
            exponent.with_context(|| format!("-tune {name}= takes an exponent up to {MAX_EXPONENT}"))
        };
        match name {
            "minexp" => least = Some(exponent()?),
            "maxexp" => most = Some(exponent()?),
            "fp64" | "ntt" => {}
            "noconfig" | "inplace" | "nofp32" | "fp6431" | "quick" => {
                log::warn!("-tune {name} has no effect")
            }
            _ => bail!("-tune takes minexp=E and maxexp=E, and not \"{option}\""),
        }
    }
    let range = least.or(most).zip(most.or(least)).map(|(least, most)| least..=most);
    ensure!(!range.as_ref().is_some_and(RangeInclusive::is_empty), "-tune minexp= is above maxexp=");
    Ok(range)
}
