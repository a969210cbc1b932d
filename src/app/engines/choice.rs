//! Which plan an exponent gets, and which ones follow if that gives errors.

use super::tuning::Tuned;
use super::{EngineSettings, FftChoice, Request};
use crate::fft::lengths;
use crate::gpu::{Knob, Knobs, Plan, Traits};

pub struct Chooser<'a> {
    pub settings: &'a EngineSettings,
    pub device: &'a Traits,
    pub tuned: &'a [Tuned],
}

impl Chooser<'_> {
    /// The plans to try in turn. If a known-answer test fails, the same length goes on with plainer kernels. After
    /// errors in real work, which are mostly round-off, a longer transform comes first.
    pub fn attempts(&self, request: &Request) -> Vec<Plan> {
        let Some(first) = self.first(request) else { return Vec::new() };
        let longer = |plan: &Plan| self.shortest(request, plan.shape.words() + 1);
        let second = longer(&first);
        let third = second.as_ref().and_then(longer);
        let plain = |plan: &Option<Plan>| self.plain(plan.as_ref()?);
        let first = Some(first);
        let mut ladder = vec![first.clone(), plain(&first), second.clone(), plain(&second), plain(&third)];
        if request.caution > 0 {
            ladder.drain(..if second.is_some() { 2 } else { 1 });
        }
        ladder.into_iter().flatten().skip(request.caution.saturating_sub(1) as usize).collect()
    }

    pub fn first(&self, request: &Request) -> Option<Plan> {
        let usual = || self.shortest(request, request.min_words.unwrap_or(0)).or_else(|| self.shortest(request, 0));
        let asked = match &self.settings.fft {
            None => return usual(),
            Some(FftChoice::Longer(steps)) => {
                (0..*steps).fold(usual(), |plan, _| self.shortest(request, plan?.shape.words() + 1))
            }
            Some(choice) => self.named(choice).filter(|plan| self.suits(plan.shape.words(), request)),
        };
        asked.or_else(|| {
            log::warn!(
                "the transform that -fft asks for does not suit this exponent or device (see -info); using another"
            );
            usual()
        })
    }

    fn shortest(&self, request: &Request, least_words: u32) -> Option<Plan> {
        let suitable = lengths::all().filter(|&words| words >= least_words && self.suits(words, request));
        let (slow, others): (Vec<_>, Vec<_>) = suitable.partition(|&words| lengths::is_slower_than_the_next(words));
        others.into_iter().chain(slow).find_map(|words| self.named(&FftChoice::Words(words)))
    }

    /// The tuned plan of a length or a shape, or else the one expected to be fastest.
    pub fn named(&self, choice: &FftChoice) -> Option<Plan> {
        let (words, shape) = (choice.words()?, if let FftChoice::Shape(shape) = choice { Some(shape) } else { None });
        let asked = self.settings.knobs_for(words);
        let tuned = self
            .tuned
            .iter()
            .find(|tuned| tuned.shape.words() == words && shape.is_none_or(|shape| *shape == tuned.shape));
        let tuned =
            tuned.and_then(|tuned| Plan::new(&tuned.shape, &tuned.knobs.clone().overridden_by(&asked), self.device));
        tuned.or_else(|| match shape {
            Some(shape) => Plan::new(shape, &asked, self.device),
            None => Plan::all(words, &asked, self.device).into_iter().next(),
        })
    }

    /// The same length with nothing that rests on one vendor, or on more than the device reports.
    fn plain(&self, plan: &Plan) -> Option<Plan> {
        let limits =
            [Knob::MaxGroup, Knob::MaxLocal].into_iter().filter_map(|knob| Some((knob, plan.knobs.get(knob)?)));
        let safe = [(Knob::Fused, 0), (Knob::NoAsm, 1), (Knob::Carry64, 1)].into_iter().chain(limits);
        let knobs = safe.fold(Knobs::default(), |knobs, (knob, value)| knobs.with(knob, value));
        Plan::all(plan.shape.words(), &knobs, self.device).into_iter().next()
    }

    fn suits(&self, words: u32, request: &Request) -> bool {
        self.settings.exponents_of(words, request.unchecked).contains(&request.exponent)
    }
}

#[cfg(test)]
mod tests;
