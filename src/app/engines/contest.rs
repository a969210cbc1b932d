//! Times doubles against integers on a card, and remembers the faster beside the compiled kernels.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::trial::{self, Variant};
use super::{Processor, Request};
use crate::engine::Step;
use crate::fft::Arithmetic;
use crate::gpu::{Device, Plan, Traits, cache_folder, fingerprint, kernels_version};

/// Steps times bits. A job below this takes less time on the slower engine than compiling for both does.
const WORTH_TIMING: u64 = 1_000_000_000_000;
const TIMING: Duration = Duration::from_millis(200);

/// `plans` has at most one for each arithmetic, and doubles come first.
pub fn winner(processor: &Processor, plans: Vec<Plan>, request: &Request) -> Result<Option<Arithmetic>> {
    let device = &processor.card()?.device;
    let (first, file) = (plans.first().map(|plan| plan.shape.arithmetic), file_for(device, &plans));
    let remembered = file.as_ref().and_then(|file| fs::read_to_string(file).ok());
    let remembered = Arithmetic::ALL.into_iter().find(|arithmetic| remembered.as_deref() == Some(arithmetic.name()));
    if remembered.is_some() || plans.len() < 2 || request.steps.saturating_mul(request.exponent.into()) < WORTH_TIMING {
        return Ok(remembered.or(first));
    }

    let (mut times, mut all_timed) = (Vec::new(), true);
    for plan in plans {
        let arithmetic = plan.shape.arithmetic;
        // Compiling for integers would treble the start on a card that has no use for them.
        if times.iter().any(|&(_, time)| time < fewest_microseconds(plan.shape.words(), &device.traits)) {
            break;
        }
        match microseconds(processor, Variant { plan, exponent: request.exponent, all_steps: false }) {
            Ok(time) => times.push((arithmetic, time)),
            Err(error) => {
                log::warn!("-engine {} cannot be timed: {error:#}", arithmetic.name());
                all_timed = false;
            }
        }
    }
    let Some(&(winner, _)) = times.iter().min_by(|a, b| a.1.total_cmp(&b.1)) else { return Ok(first) };
    let listed: Vec<_> =
        times.iter().map(|(arithmetic, time)| format!("{time:.0} us with {}", arithmetic.name())).collect();
    log::info!("a square takes {}, so the engine is {}", listed.join(" and "), winner.name());

    if let Some(file) = file.filter(|_| all_timed) {
        let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, winner.name()));
        written.unwrap_or_else(|error| log::debug!("cannot remember the faster engine: {error}"));
    }
    Ok(Some(winner))
}

/// Its name changes with all that the times depend on.
fn file_for(device: &Device, plans: &[Plan]) -> Option<PathBuf> {
    let describe = |plan: &Plan| format!("{} {} {}", plan.shape, plan.knobs, kernels_version(plan.shape.arithmetic));
    let name = fingerprint(&[&device.name, &device.driver, &plans.iter().map(describe).collect::<String>()]);
    Some(cache_folder()?.join(format!("engine-{name}")))
}

/// Less than any card takes for an integer square of so many words: an H100's time for each unit, at 3.3 GHz and not 2.
fn fewest_microseconds(words: u32, device: &Traits) -> f64 {
    4.6e-3 * f64::from(words) / f64::from(device.compute_units)
}

fn microseconds(processor: &Processor, variant: Variant) -> Result<f64> {
    variant.precompile(processor)?;
    let mut engine = variant.engine(processor)?;
    let mut x = trial::warm_up(&mut engine)?;
    trial::time(&mut engine, &mut x, Step::Square, TIMING)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times are an H100's, at exponent 147,000,011.
    #[test]
    fn integers_are_not_timed_where_doubles_are_fast() {
        let (doubles, integers) = (122.0, 245.0);
        assert!((doubles..integers).contains(&fewest_microseconds(4 << 20, &Traits::H100)));
    }
}
