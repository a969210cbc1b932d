//! Times doubles against integers on a card, and remembers the faster. A confirmation may get the other.

use std::slice;

use anyhow::Result;

use super::card::{Card, is_at_least};
use super::choice::Chooser;
use super::comparison::Comparison;
use super::request::{Avoid, Request};
use crate::fft::Arithmetic;
use crate::gpu::Plan;
use crate::stop::StopSignal;

/// Steps times bits. A job below this takes less time on the slower engine than compiling for both does.
const WORTH_TIMING: u64 = 1_000_000_000_000;

/// The card's chooser, with the arithmetic that is faster for this job where there is a choice.
pub fn chooser<'a>(card: &'a Card, request: &Request, stop: StopSignal) -> Result<Chooser<'a>> {
    let usual = card.chooser();
    if card.settings.arithmetic().is_some() {
        if request.avoid.is_some() {
            log::info!("the engine is {}, as the settings ask", usual.arithmetic.name());
        }
        return Ok(usual);
    }
    let faster = |plans| if card.is_measured() { Ok(None) } else { faster(card, plans, request, stop) };
    Ok(Chooser { arithmetic: choose(usual, request, faster)?, ..usual })
}

/// `faster` is asked only if the choice depends on it.
fn choose(
    usual: Chooser,
    request: &Request,
    faster: impl FnOnce(Vec<Plan>) -> Result<Option<Arithmetic>>,
) -> Result<Arithmetic> {
    let candidate = |arithmetic| Chooser { arithmetic, ..usual }.candidate(request);
    let plans: Vec<_> = Arithmetic::ALL.into_iter().filter_map(candidate).collect();
    // Doubles come first, and are the faster on the card that has been measured.
    let first = plans.first().map_or(usual.arithmetic, |plan| plan.shape.arithmetic);
    if plans.len() < 2 {
        if request.avoid.is_some() {
            log::info!("the engine is {}, because the card has no other for this exponent", first.name());
        }
        return Ok(first);
    }
    let (avoided, reason) = match request.avoid {
        None => return Ok(faster(plans)?.unwrap_or(first)),
        Some(Avoid::Usual) => (faster(plans)?.unwrap_or(first), "a test would get"),
        Some(Avoid::Arithmetic(finder)) => (finder, "the prime was found with"),
    };
    let other = Arithmetic::ALL.into_iter().find(|&arithmetic| arithmetic != avoided).unwrap_or(first);
    log::info!("the engine is {}, because {reason} {}", other.name(), avoided.name());
    Ok(other)
}

fn faster(card: &Card, plans: Vec<Plan>, request: &Request, stop: StopSignal) -> Result<Option<Arithmetic>> {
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

#[test]
fn a_confirmation_gets_the_other_engine_where_the_card_has_one() {
    use crate::gpu::Capabilities;
    use Arithmetic::{Fp64, Ntt};

    let chosen = |has_fp64, faster, avoid| {
        let (settings, device) = (Default::default(), Capabilities { has_fp64, ..Capabilities::H100 });
        let request = Request { avoid, ..Request::whole_test(136_279_841) };
        choose(Chooser::new(&settings, &device, &[]), &request, |_| Ok(faster)).unwrap()
    };
    let requests = [None, Some(Avoid::Usual), Some(Avoid::Arithmetic(Fp64)), Some(Avoid::Arithmetic(Ntt))];
    assert_eq!(requests.map(|avoid| chosen(true, None, avoid)), [Fp64, Ntt, Ntt, Fp64]);
    assert_eq!(requests.map(|avoid| chosen(true, Some(Ntt), avoid)), [Ntt, Fp64, Ntt, Fp64]);
    assert_eq!(requests.map(|avoid| chosen(false, None, avoid)), [Ntt; 4]);
}
