//! The tables of `-devices`, `-info`, `-use help` and `-help`.

use anyhow::{Result, ensure};

use super::choice::Chooser;
use super::processor::processors;
use super::request::{MAX_EXPONENT, Refusal};
use super::settings::{DeviceChoice, EngineSettings, FftChoice};
use crate::fft::{Arithmetic, lengths, limits};
use crate::gpu::{self, Capabilities, KNOBS, Plan};

const OTHER_SHAPES: usize = 11;

/// Prints a line of a command's answer.
pub fn say(text: &str) -> Result<()> {
    crate::app::output::answer(&format!("{text}\n")).map(drop)
}

pub fn devices(json: bool) -> Result<String> {
    let devices = gpu::devices();
    if json {
        return Ok(serde_json::to_string_pretty(&devices)?);
    }
    if devices.is_empty() {
        return Ok(
            "No OpenCL device was found. Install your GPU's OpenCL driver; until then the CPU does the work.".into()
        );
    }
    let mut table = format!(
        "{:>2}  {:4} {:4} {:>9}  {:12}  {:32}  name and driver",
        "-d", "kind", "FP64", "memory", "-pci", "-uid"
    );
    for (number, device) in devices.iter().enumerate() {
        let (traits, [pci, id]) =
            (&device.capabilities, [&device.pci, &device.unique_id].map(|text| text.as_deref().unwrap_or("-")));
        let kind = if traits.is_gpu {
            "GPU"
        } else if traits.is_cpu {
            "CPU"
        } else {
            "-"
        };
        let (fp64, gigabytes) =
            (if traits.has_fp64 { "yes" } else { "no" }, traits.memory_bytes as f64 / f64::from(1 << 30));
        table += &format!(
            "\n{number:2}  {kind:4} {fp64:4} {gigabytes:6.1} GB  {pci:12}  {id:32}  {}, {}",
            device.name, device.driver
        );
    }
    Ok(table)
}

pub fn knobs() -> String {
    let mut table =
        "-use NAME[=VALUE],... (the value is 1 if left out). Any that is not given is chosen for the device."
            .to_owned();
    for definition in KNOBS.iter().filter(|definition| !definition.hidden) {
        let values: Vec<_> = definition.values.iter().map(u32::to_string).collect();
        table += &format!("\n  {:16} {:24} - {}", definition.name, values.join(" "), definition.help);
    }
    table
}

/// For the device that a test would use, or for a large card if that is none.
pub fn info(settings: &EngineSettings, only: Option<&FftChoice>) -> Result<String> {
    let settings = &EngineSettings { fft: only.or(settings.fft.as_ref()).cloned(), ..settings.clone() };
    let has_card =
        settings.devices != DeviceChoice::FirstGpu || gpu::devices().iter().any(|device| device.capabilities.is_gpu);
    let processor = if has_card { processors(settings)?.pop() } else { None };
    let chooser = processor
        .as_ref()
        .and_then(|processor| Some(processor.card().ok()?.chooser()))
        .unwrap_or(Chooser::new(settings, &Capabilities::H100, &[]));
    let choices = match only {
        None => lengths::of(chooser.arithmetic).map(FftChoice::Words).collect(),
        Some(FftChoice::Among(list)) => list.lengths.iter().copied().map(FftChoice::Words).collect(),
        Some(choice) => vec![choice.clone()],
    };
    let mut plans: Vec<_> = choices.iter().filter_map(|choice| chooser.named(choice)).collect();
    plans.dedup();
    if let (Some(FftChoice::Words(_)), [usual]) = (only, &plans[..]) {
        let words = usual.shape.words();
        let others =
            Plan::all_of_length(chooser.arithmetic, words, &settings.knobs_for(words), chooser.device).into_iter();
        plans.extend(others.filter(|other| other.shape != usual.shape).take(OTHER_SHAPES).collect::<Vec<_>>());
    }
    ensure!(!plans.is_empty(), Refusal("the device cannot hold that transform; -info alone lists those it can".into()));

    let mut table = format!(
        "{:>7} {:>9}  {:24} {:>10} {:>11} {:>11} {:>6}",
        "length", "words", "shape", "smallest", "largest", "for LL", "bits"
    );
    for plan in plans {
        let words = plan.shape.words();
        let [largest, for_ll] =
            [false, true].map(|unchecked| *settings.exponents_of(plan.shape.arithmetic, words, unchecked).end());
        let (name, smallest, bits) =
            (lengths::name(words), limits::smallest_exponent(words), f64::from(largest) / f64::from(words));
        table += &format!("\n{name:>7} {words:9}  {:24} {smallest:10} {largest:11} {for_ll:11} {bits:6.2}", plan.shape);
    }
    Ok(table)
}

/// The devices and the transform lengths, for the end of `-help`.
pub fn help_tables() -> String {
    let table = |arithmetic| {
        let cell =
            |words| format!("{:>8} {:<11}", lengths::name(words), limits::largest_exponent(arithmetic, words, false));
        let cells: Vec<String> = lengths::of(arithmetic).map(cell).collect();
        cells.chunks(5).map(|row| row.concat().trim_end().to_owned() + "\n").collect::<String>()
    };
    let title =
        format!("Transform lengths and their largest exponents (-info has more; no exponent is above {MAX_EXPONENT}):");
    let [fp64, ntt] = Arithmetic::ALL.map(table);
    format!("Devices:\n{}\n\n{title}\n{fp64}\nWith -engine ntt:\n{ntt}", devices(false).unwrap_or_default())
}
