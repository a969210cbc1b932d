//! The safer plans that follow one that fails, and the one function that walks through them.

use anyhow::{Result, bail};

use super::{Chooser, describe};
use crate::app::engines::card::Card;
use crate::app::engines::sandbox::{self, EngineSpec};
use crate::app::engines::{Request, is_final};
use crate::engine::EngineError;
use crate::gpu::{Knob, Knobs, Plan, ThreadLimit, Vendor};
use Fallback::*;

/// The largest group that AMD's driver reports in its standard answer.
const AMD_STANDARD_GROUP_SIZE: u32 = 256;
/// Stage 2 can do without a convolution, so it is not worth building every safer plan for one.
const MAX_CONVOLVING_PLANS: usize = 3;

/// A way to make a safer plan of the first one. Plain kernels use nothing that rests on one vendor, or on more than
/// the device reports.
#[derive(Clone, Copy)]
enum Fallback {
    Unchanged,
    /// OpenCL launches the kernels in place of CUDA.
    WithoutCuda,
    Plain,
    /// Plain kernels in the next likeliest shape, for a compiler that fails on certain radices.
    PlainSecondShape,
    PlainThirdShape,
    /// The next size that leaves the exponent more room.
    Larger,
    PlainLarger,
    PlainTwoSizesLarger,
}

/// A plan that cannot be built or fails its test has most likely met a fault of the driver.
const AFTER_A_FAILED_BUILD: &[Fallback] =
    &[Unchanged, WithoutCuda, Plain, Larger, PlainLarger, PlainTwoSizesLarger, PlainSecondShape, PlainThirdShape];
/// Errors in real work are mostly round-off, so a larger size comes first. Each further error begins one step later.
const AFTER_ERRORS_IN_WORK: &[Fallback] = &[Larger, PlainLarger, PlainTwoSizesLarger];
const AFTER_ERRORS_AT_THE_LARGEST_SIZE: &[Fallback] = &[Plain];

/// Calls `attempt` for the plan of `first` and then for its fallbacks, until it succeeds or its error is final.
pub fn first_that_works<T>(
    card: &Card,
    first: &EngineSpec,
    request: &Request,
    mut attempt: impl FnMut(&EngineSpec) -> Result<T>,
) -> Result<(Plan, T)> {
    let (chooser, name) = (card.chooser().of(first.plan.shape.arithmetic), &card.device.name);
    let mut failed = Vec::new();
    let mut cause = if request.fallback_level > 0 { "it gave errors" } else { "its kernel does not fit" }.to_owned();
    for plan in plans(&chooser, &first.plan, request) {
        let spec = EngineSpec { plan, ..*first };
        let error = match attempt(&spec) {
            Ok(value) => return Ok((spec.plan, value)),
            Err(error) if is_final(&error) => return Err(error),
            Err(error) => error,
        };
        if let Some(plan) = replanned_with_fewer_threads(card, &first.plan, &error) {
            log::info!("the transform {} is planned anew: {error:#}", describe(&spec.plan));
            return first_that_works(card, &EngineSpec { plan, ..*first }, request, attempt);
        }
        log::warn!("the transform {} cannot be used, so a safer one is tried: {error:#}", describe(&spec.plan));
        cause = format!("{error:#}");
        failed.push(spec);
    }
    // Where every plan fails, the fault is more likely the card's, and the user may mend it before the next start.
    sandbox::forget_failures(card, &failed);
    bail!(EngineError::Device(format!("no transform works on {name}; the last: {cause}")))
}

/// Some drivers tell only of a compiled kernel how many threads it may have. The card keeps to that limit from then on.
fn replanned_with_fewer_threads(card: &Card, plan: &Plan, error: &anyhow::Error) -> Option<Plan> {
    let (&ThreadLimit { allowed, .. }, chooser) = (error.downcast_ref()?, card.chooser());
    let is_news = chooser.thread_limit.is_none_or(|known| allowed < known);
    let limited = Chooser { thread_limit: Some(allowed), ..chooser };
    let replanned = limited.plan_of_size(plan.shape.size()).filter(|other| is_news || other != plan)?;
    if is_news {
        card.notes.set_thread_limit(allowed);
    }
    Some(replanned)
}

/// The plans to try in turn. They are made one by one, since the first nearly always works.
fn plans<'a>(chooser: &'a Chooser, first: &'a Plan, request: &'a Request) -> impl Iterator<Item = Plan> + 'a {
    let fallbacks = match request.fallback_level {
        0 => AFTER_A_FAILED_BUILD,
        _ if chooser.next_safer(first, request).is_some() => AFTER_ERRORS_IN_WORK,
        _ => AFTER_ERRORS_AT_THE_LARGEST_SIZE,
    };
    let plans = fallbacks.iter().filter_map(|fallback| fallback.of(first, chooser, request));
    let with_convolution = |plan: Plan| match request.convolution {
        Some(wanted) => plan.with_convolution(wanted.length, chooser.device),
        None => Some(plan),
    };
    let count = if request.convolution.is_some() { MAX_CONVOLVING_PLANS } else { usize::MAX };
    plans.skip(request.fallback_level.saturating_sub(1)).filter_map(with_convolution).take(count)
}

impl Fallback {
    fn of(self, first: &Plan, chooser: &Chooser, request: &Request) -> Option<Plan> {
        let larger = |plan: &Plan| chooser.next_safer(plan, request);
        let plain = |plan: &Plan, place| plain_plans(plan, chooser).into_iter().nth(place);
        match self {
            Unchanged => Some(first.clone()),
            WithoutCuda if !first.cuda => None,
            WithoutCuda => Plan::new(&first.shape, &first.knobs.clone().with(Knob::Cuda, 0), chooser.device),
            Plain => plain(first, 0),
            PlainSecondShape => plain(first, 1),
            PlainThirdShape => plain(first, 2),
            Larger => larger(first),
            PlainLarger => plain(&larger(first)?, 0),
            PlainTwoSizesLarger => plain(&larger(&larger(first)?)?, 0),
        }
    }
}

/// The plans of the same size with plain kernels, from the likeliest shape.
fn plain_plans(plan: &Plan, chooser: &Chooser) -> Vec<Plan> {
    let limits = [Knob::MaxGroup, Knob::MaxLocal].into_iter().filter_map(|knob| Some((knob, plan.knobs.get(knob)?)));
    let values = [(Knob::Fused, 0), (Knob::NoAsm, 1), (Knob::Carry64, 1), (Knob::Roll, 0)].into_iter().chain(limits);
    let mut knobs = values.fold(Knobs::default(), |knobs, (knob, value)| knobs.with(knob, value));
    if matches!(chooser.device.vendor, Vendor::Amd { .. }) {
        knobs = knobs.within_threads(AMD_STANDARD_GROUP_SIZE);
    }
    Plan::all(plan.shape.size(), &knobs, chooser.device)
}

#[cfg(test)]
mod tests;
