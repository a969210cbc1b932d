//! Times doubles against integers on a card, and remembers the faster.

use std::slice;

use anyhow::Result;

use super::card::{Card, is_at_least};
use super::choice::Chooser;
use super::comparison::Comparison;
use super::request::{Request, StopRequested};
use crate::fft::Arithmetic;
use crate::gpu::Plan;

/// Steps times bits. A job below this takes less time on the slower engine than compiling for both does.
const WORTH_TIMING: u64 = 1_000_000_000_000;

/// The card's chooser, with the arithmetic that is faster for this job where there is a choice.
pub fn chooser<'a>(card: &'a Card, request: &Request, stop: StopRequested) -> Result<Chooser<'a>> {
    let usual = card.chooser();
    if card.settings.arithmetic().is_some() {
        return Ok(usual);
    }
    let candidate = |arithmetic| Chooser { arithmetic, ..usual }.candidate(request);
    let plans: Vec<_> = Arithmetic::ALL.into_iter().filter_map(candidate).collect();
    // Doubles come first, and are the faster on the card that has been measured.
    let first = plans.first().map_or(usual.arithmetic, |plan| plan.shape.arithmetic);
    let faster = if plans.len() < 2 || card.is_measured() { None } else { faster(card, plans, request, stop)? };
    Ok(Chooser { arithmetic: faster.unwrap_or(first), ..usual })
}

fn faster(card: &Card, plans: Vec<Plan>, request: &Request, stop: StopRequested) -> Result<Option<Arithmetic>> {
    let note = card.note_name("engine", &plans);
    let remembered = card.notes.get(&note).and_then(|name| Arithmetic::ALL.into_iter().find(|own| own.name() == name));
    if remembered.is_some() || !is_at_least(request, WORTH_TIMING) {
        return Ok(remembered);
    }

    let mut comparison = Comparison::new(card, request.exponent, stop);
    for plan in &plans {
        // Even a safer plan of one arithmetic may be several times as fast as the other arithmetic.
        let chooser = Chooser { arithmetic: plan.shape.arithmetic, ..card.chooser() };
        for attempt in chooser.attempts_from(plan.clone(), &Request { caution: 0, ..*request }) {
            if comparison.add(slice::from_ref(&attempt))? > 0 {
                break;
            }
        }
    }
    let Some(winner) = comparison.winner()?.map(|(plan, _)| plan.shape.arithmetic) else { return Ok(None) };
    let times = comparison.timed.iter().map(|(plan, timing)| (timing.microseconds, plan.shape.arithmetic.name()));
    let times: Vec<_> = times.map(|(time, name)| format!("{time:.0} us with {name}")).collect();
    log::info!("a square takes {}, so the engine is {}", times.join(" and "), winner.name());
    if times.len() == plans.len() {
        card.notes.set(&note, winner.name());
    }
    Ok(Some(winner))
}
