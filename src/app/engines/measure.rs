//! `-measure FILE`: speed and round-off of listed variants, as JSON lines, for the tools that set defaults and limits.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::choice::Chooser;
use super::{EngineSettings, FftChoice, Place, Refusal, Request, StopRequested, say, trial};
use crate::engine::{Engine, Step};
use crate::fft::limits;
use crate::gpu::{GpuEngine, Knobs, Options, Plan};

const TIMING: Duration = Duration::from_millis(200);
const ROUNDOFF_STEPS: u32 = 100;
const SQUARES: Options = Options { profile: false, squares_only: true };

/// A line is `EXPONENT [FFT [USE]]`, with `-` for the usual transform. The exponent stands for the largest prime
/// up to it, and may be beyond the limit.
fn parse(line: &str, chooser: &Chooser) -> Result<(Plan, u32)> {
    let mut fields = line.split_whitespace();
    let exponent = fields.next().and_then(|text| text.parse().ok());
    let exponent = limits::prime_at_most(exponent.context("it needs an exponent first")?);
    let fft: Option<FftChoice> = fields.next().filter(|&text| text != "-").map(str::parse).transpose()?;
    let knobs = chooser.settings.knobs.clone().overridden_by(&Knobs::parse(&fields.collect::<Vec<_>>().join(","))?.0);
    let settings = EngineSettings { fft, knobs, overdrive: 0, ..chooser.settings.clone() };
    let plan = match &settings.fft {
        Some(FftChoice::Shape(shape)) => Plan::new(shape, &settings.knobs, chooser.device),
        Some(FftChoice::Words(words)) => Plan::all(*words, &settings.knobs, chooser.device).into_iter().next(),
        _ => Chooser { settings: &settings, ..*chooser }.first(&Request { exponent, ..Request::default() }),
    };
    let in_reach = |plan: &Plan| (limits::smallest_exponent(plan.shape.words())..25 * plan.shape.words()).contains(&exponent);
    Ok((plan.filter(in_reach).context("the transform does not suit the device or the exponent")?, exponent))
}

pub fn run(place: &Place, file: &Path, stop: StopRequested) -> Result<bool> {
    let name = file.display();
    let bytes = std::fs::read(file).map_err(|error| Refusal(format!("cannot read {name}: {error}")))?;
    let (text, chooser) = (encoding_rs::UTF_8.decode(&bytes).0, place.chooser()?);
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let parsed = |line| parse(line, &chooser).map_err(|error| Refusal(format!("{name}: \"{line}\": {error:#}")));
    let variants = lines.map(parsed).collect::<Result<Vec<_>, _>>()?;

    let mut all_ran = true;
    for batch in variants.chunks(4 * trial::batch_size()) {
        trial::compile_ahead(&*place.compiler()?, batch.iter().map(|(plan, exponent)| (plan, *exponent)), SQUARES);
        for (plan, exponent) in batch.iter().take_while(|_| !stop()) {
            let mut line = json!({
                "exponent": exponent, "words": plan.shape.words(), "shape": plan.shape.to_string(), "use": plan.knobs.to_string(),
                "largest_exponent": plan.largest_exponent(false),
            });
            if let Err(error) = measure(place, plan, *exponent, &mut line) {
                (line["error"], all_ran) = (format!("{error:#}").into(), false);
            }
            say(&line.to_string())?;
        }
        if stop() {
            break;
        }
    }
    Ok(all_ran)
}

fn measure(place: &Place, plan: &Plan, exponent: u32, line: &mut Value) -> Result<()> {
    let profile = place.chooser()?.settings.profile;
    let mut engine = GpuEngine::new(&place.compiler()?, plan, exponent, Options { profile, ..SQUARES })?;
    let mut x = trial::warm_up(&mut engine)?;
    line["res64"] = format!("{:016x}", engine.res64(&x)?).into();

    engine.roundoff()?;
    let mut worst_of_step = |_| engine.run(&mut x, &[Step::Square]).and_then(|()| Ok(f64::from(engine.roundoff()?.worst)));
    let errors = (0..ROUNDOFF_STEPS).map(&mut worst_of_step).collect::<Result<Vec<f64>>>()?;
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    let variance = errors.iter().map(|error| (error - mean).powi(2)).sum::<f64>() / (errors.len() - 1) as f64;
    (line["roundoff_mean"], line["roundoff_deviation"]) = (mean.into(), variance.sqrt().into());

    line["microseconds"] = trial::time(&mut engine, &mut x, Step::Square, TIMING)?.into();
    let kernels: BTreeMap<_, _> = engine.take_times().into_iter().map(|(name, time)| (name, time.microseconds_each())).collect();
    if profile {
        line["kernel_microseconds"] = json!(kernels);
    }
    Ok(())
}
