//! `-measure FILE`: speed and round-off of listed variants, as JSON lines, for the tools that set defaults and limits.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::trial::{self, Variant};
use super::{Processor, Refusal, StopRequested, precompile, say};
use crate::engine::{Engine, Step};
use crate::fft::limits;
use crate::files::Stopped;

const TIMING: Duration = Duration::from_millis(100);
const ROUNDOFF_STEPS: u32 = 100;

pub fn run(processor: &Processor, file: &Path, stop: StopRequested) -> Result<bool> {
    let name = file.display();
    let bytes = std::fs::read(file).map_err(|error| Refusal(format!("cannot read {name}: {error}")))?;
    let (text, chooser) = (encoding_rs::UTF_8.decode(&bytes).0, processor.chooser()?);
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let parse =
        |line| Variant::parse(line, &chooser).map_err(|error| Refusal(format!("{name}: \"{line}\": {error:#}")));
    let variants = lines.map(parse).collect::<Result<Vec<_>, _>>()?;

    let mut all_ran = true;
    for batch in variants.chunks(4 * precompile::processes()) {
        precompile::all(processor, batch)?;
        for variant in batch {
            ensure!(!stop(), Stopped);
            let Variant { plan, exponent, .. } = variant;
            let mut line = json!({
                "exponent": exponent, "words": plan.shape.words(), "shape": plan.shape.to_string(), "use": plan.knobs.to_string(),
                "largest_exponent": limits::largest_exponent(plan.shape.arithmetic, plan.shape.words(), false),
            });
            if let Err(error) = measure(processor, variant, &mut line) {
                (line["error"], all_ran) = (format!("{error:#}").into(), false);
            }
            say(&line.to_string())?;
        }
    }
    Ok(all_ran)
}

fn measure(processor: &Processor, variant: &Variant, line: &mut Value) -> Result<()> {
    let mut engine = variant.engine(processor)?;
    let mut x = trial::warm_up(&mut engine)?;
    line["res64"] = format!("{:016x}", engine.res64(&x)?).into();

    engine.roundoff()?;
    let mut worst_of_step =
        |_| engine.run(&mut x, &[Step::Square]).and_then(|()| Ok(f64::from(engine.roundoff()?.worst)));
    let errors = (0..ROUNDOFF_STEPS).map(&mut worst_of_step).collect::<Result<Vec<f64>>>()?;
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    let variance = errors.iter().map(|error| (error - mean).powi(2)).sum::<f64>() / (errors.len() - 1) as f64;
    (line["roundoff_mean"], line["roundoff_deviation"]) = (mean.into(), variance.sqrt().into());

    let before = engine.copy(&x)?;
    line["microseconds"] = trial::time(&mut engine, &mut x, Step::Square, TIMING)?.into();
    if variant.all_steps {
        let (a, b) = (engine.prepare(&x)?, engine.prepare(&before)?);
        let others = [
            ("square_minus", Step::SquareMinus { bit: variant.exponent / 3 }),
            ("square_times_3", Step::SquareTimes3),
            ("product", Step::Mul(&a)),
            ("product_by_difference", Step::MulDiff(&a, &b)),
        ];
        for (name, step) in others {
            line[format!("{name}_microseconds")] = trial::time(&mut engine, &mut x, step, TIMING)?.into();
        }
    }
    for (name, time) in engine.take_times() {
        line["kernel_microseconds"][name] = time.microseconds_each().into();
    }
    Ok(())
}
