//! Before the first long job of a length, times the plans that may be fastest on a card, and remembers the winner.
//!
//! That is needed where the planner has only its model to go by, and where tuning was done on other kernels.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::card::{Card, is_at_least};
use super::choice::Chooser;
use super::comparison::Comparison;
use super::request::Request;
use super::screening;
use super::settings::FftChoice;
use super::variant::describe;
use crate::gpu::{KernelKind, Knob, Knobs, Plan};
use crate::stop::StopSignal;

/// Steps times bits. A job of this size takes a gaming card some ten minutes.
const WORTH_TIMING: u64 = 100_000_000_000_000;
/// No further shape is begun after this. What is left of two minutes is for the register caps and the winner's test.
const SEARCH_TIME: Duration = Duration::from_secs(60);
const SHAPES: usize = 5;
/// These many of the shapes are likelier to win than another length is.
const LIKELIEST_SHAPES: usize = 3;
/// A kernel that spills no more than this for each thread has little to gain from more registers.
const HARMLESS_SPILL_BYTES: u32 = 32;

/// `usual` is the plan that the job gets otherwise.
pub fn find(card: &Card, chooser: &Chooser, usual: Plan, request: &Request, stop: StopSignal) -> Result<Plan> {
    let plans = candidates(chooser, &usual, request, card.is_measured());
    if plans.len() < 2 {
        return Ok(usual);
    }
    let note = card.note_name("plan", &plans);
    let remembered = card.notes.get(&note).and_then(|text| {
        let (shape, knobs) = text.split_once(' ')?;
        Plan::new(&shape.parse().ok()?, &Knobs::parse(knobs).ok()?.0, chooser.device)
    });
    if remembered.is_some() || request.caution > 0 || !is_at_least(request, WORTH_TIMING) {
        return Ok(remembered.unwrap_or(usual));
    }

    log::info!("timing {} plans on this card, which takes a minute or two and is done only once", plans.len());
    let (start, mut comparison) = (Instant::now(), Comparison::new(card, request.exponent, stop));
    for batch in plans.chunks(screening::children(card).div_ceil(2)) {
        if start.elapsed() < SEARCH_TIME {
            comparison.add(batch)?;
        }
    }
    let roomier = comparison.leader().map(|(plan, timing)| with_more_registers(chooser, plan, &timing.spills));
    comparison.add(&roomier.unwrap_or_default())?;

    let Some((winner, timing)) = comparison.winner()? else { return Ok(usual) };
    let (count, time) = (comparison.timed.len(), timing.microseconds);
    let usual_time = comparison.timed.iter().find(|(plan, _)| *plan == usual && plan != winner);
    let against = usual_time.map(|(_, timing)| format!(", against {:.1} for the usual one", timing.microseconds));
    log::info!("the fastest of {count} plans is {} at {time:.1} us{}", describe(winner), against.unwrap_or_default());
    card.notes.set(&note, &format!("{} {}", winner.shape, winner.knobs));
    Ok(winner.clone())
}

/// From the likeliest, and within what the user has asked for.
fn candidates(chooser: &Chooser, usual: &Plan, request: &Request, is_measured: bool) -> Vec<Plan> {
    let (words, mut plans) = (usual.shape.words(), vec![usual.clone()]);
    let knobs = chooser.settings.knobs_for(words);
    let tuned = chooser.tuned.iter().find(|tuned| tuned.shape == usual.shape);
    if tuned.map_or(is_measured, |tuned| tuned.has_todays_kernels) {
        return plans;
    }
    if matches!(chooser.settings.fft, Some(FftChoice::Shape(_))) {
        plans.extend(Plan::new(&usual.shape, &knobs, chooser.device));
    } else {
        let mut shapes =
            Plan::all_of_length(chooser.arithmetic, words, &knobs, chooser.device).into_iter().take(SHAPES);
        plans.extend(shapes.by_ref().take(if is_measured { 1 } else { LIKELIEST_SHAPES }));
        if !is_measured {
            plans.extend(chooser.neighbours(usual, request).into_iter().chain(shapes));
        }
    }
    let is_new = |(place, plan): &(usize, &Plan)| !plans[..*place].iter().any(|earlier| earlier.runs_like(plan));
    plans.iter().enumerate().filter(is_new).map(|(_, plan)| plan.clone()).collect()
}

/// The plan with the next higher register cap for either kernel that spills, and for both.
fn with_more_registers(chooser: &Chooser, plan: &Plan, spills: &[(KernelKind, u32)]) -> Vec<Plan> {
    let asked = chooser.settings.knobs_for(plan.shape.words());
    let mut plans = vec![plan.clone()];
    for (part, _) in spills.iter().filter(|&&(_, bytes)| bytes > HARMLESS_SPILL_BYTES) {
        let (knob, registers) = match part {
            KernelKind::Rows { .. } => (Knob::RowRegisters, plan.rows.registers),
            KernelKind::Columns(_) => (Knob::ColumnRegisters, plan.columns.registers),
            _ => continue,
        };
        let cap = knob.definition().values.iter().find(|&&cap| cap > registers && asked.get(knob).is_none());
        let raise = |plan: &Plan| Plan::new(&plan.shape, &plan.knobs.clone().with(knob, *cap?), chooser.device);
        plans.extend(plans.iter().filter_map(raise).collect::<Vec<_>>());
    }
    plans.retain(|other| !other.runs_like(plan));
    plans
}

#[cfg(test)]
mod tests;
