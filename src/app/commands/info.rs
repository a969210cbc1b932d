//! The tables of `-devices`, `-info`, `-use help` and `-help`.

use anyhow::{Result, ensure};

use crate::app::engines::plans::Chooser;
use crate::app::engines::{DeviceChoice, EngineSettings, FftChoice, MAX_EXPONENT, Refusal, processors};
use crate::fft::{Arithmetic, Size, lengths};
use crate::gpu::{self, Capabilities, Device, KNOBS};

/// How many shapes `-info` lists for one size.
const SHAPES_OF_A_SIZE: usize = 12;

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
        if let Some(Device { number, .. }) = devices.iter().find(|other| other.is_better_view_of(device)) {
            table += &format!(" (taken for the same card as {number})");
        }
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

/// The table of `-info`, for the device that a test would use, or for a large card if there is no GPU.
pub fn sizes(settings: &EngineSettings, only: Option<&FftChoice>) -> Result<String> {
    let settings = &EngineSettings { fft: only.or(settings.fft.as_ref()).cloned(), ..settings.clone() };
    let has_card =
        settings.devices != DeviceChoice::BestGpu || gpu::devices().iter().any(|device| device.capabilities.is_gpu);
    let processor = if has_card { processors(settings)?.pop() } else { None };
    let card = processor.as_ref().and_then(|processor| processor.card());
    let chooser = card.map_or(Chooser::new(settings, &Capabilities::H100, &[]), |card| card.chooser());

    let mut sizes = only.map_or_else(|| Size::all(chooser.arithmetic).collect(), |choice| chooser.sizes_of(choice));
    sizes.sort_by_key(|size| size.largest_exponent(false));
    let plans_of = |&size: &Size| match only {
        Some(FftChoice::Shape(shape)) => Vec::from_iter(chooser.plan_of_shape(shape)),
        Some(FftChoice::Words(_) | FftChoice::Size(_)) => {
            let usual = chooser.plan_of_size(size);
            let mut others = chooser.untuned_plans(size);
            others.retain(|other| usual.as_ref().is_some_and(|usual| usual.shape != other.shape));
            usual.into_iter().chain(others).take(SHAPES_OF_A_SIZE).collect()
        }
        _ => Vec::from_iter(chooser.plan_of_size(size)),
    };
    let plans: Vec<_> = sizes.iter().flat_map(plans_of).collect();
    ensure!(!plans.is_empty(), Refusal("the device cannot hold that transform; -info alone lists those it can".into()));

    let mut table = format!(
        "{:>7} {:>9}  {:26} {:>10} {:>11} {:>11} {:>6} {:>5} {:>7}",
        "length", "words", "shape", "smallest", "largest", "for LL", "bits", "lanes", "MB"
    );
    for plan in plans {
        let (shape, size @ Size { words, lanes, .. }) = (&plan.shape, plan.shape.size());
        let [largest, unchecked] = [false, true].map(|unchecked| *settings.exponents_of(size, unchecked).end());
        let (name, smallest) = (lengths::name(words), size.smallest_exponent());
        let (bits, megabytes) = (f64::from(largest) / f64::from(words), f64::from(size.bytes()) / f64::from(1 << 20));
        table += &format!("\n{name:>7} {words:9}  {shape:26} {smallest:10} {largest:11} {unchecked:11}");
        table += &format!(" {bits:6.2} {lanes:5} {megabytes:7.2}");
    }
    Ok(table)
}

/// The devices and the usual transforms, for the end of `-help`.
pub fn help_tables() -> String {
    let table = |arithmetic| {
        let cell = |size: Size| format!("{size:>12} {:<11}", size.largest_exponent(false));
        let cells: Vec<String> = Size::steps(arithmetic).map(cell).collect();
        cells.chunks(4).map(|row| row.concat().trim_end().to_owned() + "\n").collect::<String>()
    };
    let title =
        format!("Transforms and their largest exponents (-info has more; no exponent is above {MAX_EXPONENT}):");
    let [fp64, ntt] = Arithmetic::ALL.map(table);
    format!("Devices:\n{}\n\n{title}\n{fp64}\nWith -engine ntt:\n{ntt}", devices(false).unwrap_or_default())
}
