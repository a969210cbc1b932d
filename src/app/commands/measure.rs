//! `-measure FILE`: speed and round-off of the engines that a file lists, as JSON lines, for the tools that set defaults and limits.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::say;
use crate::app::engines::card::Card;
use crate::app::engines::plans::{Chooser, timing};
use crate::app::engines::sandbox::{self, EngineSpec};
use crate::app::engines::{EngineSettings, FftChoice, Refusal, Request};
use crate::engine::{Engine, Health, Multiplier, Reg, Step};
use crate::fft::limits;
use crate::gpu::{GpuEngine, Knobs, Options};
use crate::stop::{StopSignal, check_stop};

const TIMING: Duration = Duration::from_millis(100);
const ROUNDOFF_STEPS: u32 = 100;

pub fn run(card: &Card, file: &Path, stop: StopSignal) -> Result<bool> {
    let name = file.display();
    let bytes = std::fs::read(file).map_err(|error| Refusal(format!("cannot read {name}: {error}")))?;
    let (text, chooser) = (encoding_rs::UTF_8.decode(&bytes).0, card.chooser());
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let parse = |line| parse_line(line, &chooser).map_err(|error| Refusal(format!("{name}: \"{line}\": {error:#}")));
    let specs = lines.map(parse).collect::<Result<Vec<_>, _>>()?;

    let mut all_ran = true;
    for batch in specs.chunks(4 * sandbox::children(card)) {
        sandbox::compile(card, batch, stop)?;
        for spec in batch {
            let EngineSpec { plan, exponent, .. } = spec;
            let size = plan.shape.size();
            let mut line = json!({
                "exponent": exponent, "words": plan.shape.words(), "shape": plan.shape.to_string(), "use": plan.knobs.to_string(),
                "largest_exponent": size.largest_exponent(false), "lanes": size.lanes, "bytes": size.bytes(),
            });
            let measured = sandbox::build_and_use(card, spec, stop, |engine| measure(engine, spec, &mut line, stop));
            if let Err(error) = measured {
                check_stop(stop)?;
                (line["error"], all_ran) = (format!("{error:#}").into(), false);
            }
            say(&line.to_string())?;
        }
    }
    Ok(all_ran)
}

/// Reads `EXPONENT [FFT [USE]] [products] [checked] [convolve=LENGTH]`, with `-` for the usual transform. The exponent
/// stands for the largest prime up to it, and may be beyond the limit of a transform that is named.
fn parse_line(line: &str, chooser: &Chooser) -> Result<EngineSpec> {
    let line = line.to_lowercase();
    let mut fields: Vec<&str> = line.split_whitespace().collect();
    let convolve = fields.pop_if(|last| last.starts_with("convolve=")).and_then(|field| field.split_once('='));
    let length = convolve.map(|(_, length)| length.parse().context("convolve= takes a number")).transpose()?;
    let checked = fields.pop_if(|last| *last == "checked").is_some();
    let all_steps = fields.pop_if(|last| *last == "products").is_some() || checked || length.is_some();
    let exponent = fields.first().and_then(|text| text.parse().ok()).context("it needs an exponent first")?;
    let exponent = limits::prime_at_most(exponent);
    let fft = fields.get(1).filter(|&&text| text != "-");
    let fft = fft.map(|text| text.parse::<FftChoice>()?.for_engine(chooser.settings.engine)).transpose()?;
    let knobs = Knobs::parse(&fields.get(2..).unwrap_or_default().join(","))?.0;
    let knobs = chooser.settings.knobs.clone().overridden_by(&knobs);
    let settings = EngineSettings { fft, knobs, ..chooser.settings.clone() };

    // What the line names is measured as it stands, whatever tuning has found.
    let chooser = Chooser { thread_limit: chooser.thread_limit, ..Chooser::new(&settings, chooser.device, &[]) };
    let plan = match &settings.fft {
        None | Some(FftChoice::Safer(_)) => chooser.plan_with_warning(&Request::whole_test(exponent)),
        Some(FftChoice::Shape(shape)) => chooser.plan_of_shape(shape),
        Some(choice) => {
            let mut sizes = chooser.sizes_of(choice).into_iter();
            let size = sizes.find(|size| size.conceivable_exponents().contains(&exponent));
            size.and_then(|size| chooser.plan_of_size(size))
        }
    };
    let plan = plan.filter(|plan| plan.shape.size().conceivable_exponents().contains(&exponent));
    let mut plan = plan.context("the transform does not suit the device or the exponent")?;
    if let Some(length) = length {
        plan = plan.with_convolution(length, chooser.device).context("it has no convolution of that length")?;
    }
    let options = Options { profile: settings.profile, squares_only: !all_steps, checked };
    Ok(EngineSpec { plan, exponent, options })
}

fn measure(engine: &mut GpuEngine, spec: &EngineSpec, line: &mut Value, stop: StopSignal) -> Result<()> {
    engine.launch_each_kernel(|| check_stop(stop))?;
    engine.take_times();
    let mut x = timing::warm_up(engine, stop)?;
    line["res64"] = format!("{:016x}", engine.res64(&x)?).into();

    engine.verdict()?;
    let mut worst_of_step = |_| {
        check_stop(stop)?;
        engine.run(&mut x, &[Step::Square])?;
        Ok(f64::from(engine.verdict()?.roundoff))
    };
    let errors = (0..ROUNDOFF_STEPS).map(&mut worst_of_step).collect::<Result<Vec<f64>>>()?;
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    let variance = errors.iter().map(|error| (error - mean).powi(2)).sum::<f64>() / (errors.len() - 1) as f64;
    (line["roundoff_mean"], line["roundoff_deviation"]) = (mean.into(), variance.sqrt().into());

    let before = engine.copy(&x)?;
    line["microseconds"] = timing::of_step(engine, &mut x, Step::Square, TIMING)?.into();
    if !spec.options.squares_only {
        let (a, b) = (engine.prepare(&x)?, engine.prepare(&before)?);
        let others = [
            ("square_minus", Step::SquareMinus { bit: spec.exponent / 3 }),
            ("square_times_3", Step::SquareTimes3),
            ("product", Step::Mul(&a)),
            ("product_by_difference", Step::MulDiff(&a, &b)),
        ];
        for (name, step) in others {
            line[format!("{name}_microseconds")] = timing::of_step(engine, &mut x, step, TIMING)?.into();
        }
    }
    if spec.options.checked {
        line["checked_microseconds"] = line["square_minus_microseconds"].clone();
        line["is_sound"] = (engine.verdict()?.health == Health::Sound).into();
    }
    if spec.plan.convolution.is_some() {
        line["convolution"] = measure_convolution(engine, x, &before)?;
    }
    for (kernel, bytes) in engine.spills() {
        line["spilled_bytes"][kernel.name()] = bytes.into();
    }
    for (name, time) in engine.take_times() {
        line["kernel_microseconds"][name] = time.microseconds_each().into();
    }
    Ok(())
}

/// Times a convolution with the longest window that the memory holds, and the longest filter that stage 2 might use.
fn measure_convolution(engine: &mut dyn Engine, mut x: Reg, factor: &Reg) -> Result<Value> {
    let limits = engine.convolutions()[0];
    let room = engine.memory().available / 2 / limits.entry_bytes;
    let width = u64::from(limits.length.min(limits.most_entries)).min(room).max(2);
    let terms = u64::from(limits.most_terms).min(width / 2).max(1);
    let (mut ring, mut filter) = (engine.ring(width as u32)?, engine.ring(terms as u32)?);
    let (mut ratio, factor) = (engine.copy(factor)?, engine.prepare(factor)?);
    let by = Multiplier::Fixed(&factor);
    let spread =
        timing::of_chains(engine, TIMING, |engine, count| engine.spread(&mut ratio, by, &mut ring, 0..count as u64))?;
    engine.spread(&mut x, by, &mut filter, 0..terms)?;
    engine.spread(&mut ratio, by, &mut ring, 0..width)?;
    engine.spread(&mut x, Multiplier::NextEntry, &mut ring, 0..width)?;

    engine.verdict()?;
    let convolve = timing::time_of(engine, |engine| engine.convolve(&mut ring, &filter, 0..width))?;
    let take_some = |engine: &mut dyn Engine, count| {
        (0..=width - terms).cycle().take(count).try_for_each(|entry| engine.take(&ring, entry).map(drop))
    };
    let take = timing::of_chains(engine, TIMING, take_some)?;
    Ok(json!({
        "width": width, "terms": terms, "roundoff": engine.verdict()?.roundoff,
        "microseconds": convolve.as_secs_f64() * 1e6, "spread_microseconds": spread, "take_microseconds": take,
    }))
}
