//! Which plan an exponent gets, and which ones follow if that gives errors.

use super::tuning::Tuned;
use super::{EngineSettings, FftChoice, Request};
use crate::fft::{Shape, lengths, limits};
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
        let plain = |plan: &Option<Plan>| self.plain(plan.as_ref()?, request);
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
            Some(FftChoice::Words(words)) => self.of_length(*words, None, Some(request)),
            Some(FftChoice::Shape(shape)) => self.of_length(shape.words(), Some(shape), Some(request)),
            Some(FftChoice::Longer(steps)) => {
                (0..*steps).fold(usual(), |plan, _| self.shortest(request, plan?.shape.words() + 1))
            }
        };
        asked.or_else(|| {
            log::warn!("the transform that -fft asks for does not suit this exponent or device (see -info); using another");
            usual()
        })
    }

    fn shortest(&self, request: &Request, least_words: u32) -> Option<Plan> {
        let possible = |&words: &u32| words >= least_words && limits::conceivable_exponents(words).contains(&request.exponent);
        lengths::all().filter(possible).find_map(|words| self.of_length(words, None, Some(request)))
    }

    /// The tuned plan of a length or else the one expected to be fastest, with all twiddles read if the exponent needs
    /// that. Without a request, the one of those that reaches furthest.
    pub fn of_length(&self, words: u32, shape: Option<&Shape>, request: Option<&Request>) -> Option<Plan> {
        let asked = self.settings.knobs_for(words);
        let tuned = self.tuned.iter().find(|tuned| tuned.shape.words() == words && shape.is_none_or(|shape| *shape == tuned.shape));
        let tuned = tuned.and_then(|tuned| Plan::new(&tuned.shape, &tuned.knobs.clone().overridden_by(&asked), self.device));
        let untuned = match shape {
            Some(shape) => Plan::new(shape, &asked, self.device),
            None => Plan::all(words, &asked, self.device).into_iter().next(),
        };
        let accurate = |plan: &Plan| Plan::new(&plan.shape, &read_twiddles(plan.knobs.clone()).overridden_by(&asked), self.device);
        let mut plans = [tuned, untuned].into_iter().flatten().flat_map(|plan| [Some(plan.clone()), accurate(&plan)]).flatten();
        match request {
            Some(request) => plans.find(|plan| self.suits(plan, request)),
            None => plans.max_by_key(|plan| plan.largest_exponent(false)),
        }
    }

    /// The same length with nothing that rests on one vendor, or on more than the device reports.
    fn plain(&self, plan: &Plan, request: &Request) -> Option<Plan> {
        let limits = [Knob::MaxGroup, Knob::MaxLocal].into_iter().filter_map(|knob| Some((knob, plan.knobs.get(knob)?)));
        let safe = [(Knob::Fused, 0), (Knob::NoAsm, 1), (Knob::Carry64, 1)].into_iter().chain(limits);
        let knobs = read_twiddles(safe.fold(Knobs::default(), |knobs, (knob, value)| knobs.with(knob, value)));
        Plan::all(plan.shape.words(), &knobs, self.device).into_iter().find(|plan| self.suits(plan, request))
    }

    pub fn largest_exponent(&self, plan: &Plan, unchecked: bool) -> u32 {
        (f64::from(plan.largest_exponent(unchecked)) * (1.0 + f64::from(self.settings.overdrive) / 1e3)) as u32
    }

    pub fn suits(&self, plan: &Plan, request: &Request) -> bool {
        let smallest = limits::smallest_exponent(plan.shape.words());
        (smallest..=self.largest_exponent(plan, request.unchecked)).contains(&request.exponent)
    }
}

fn read_twiddles(knobs: Knobs) -> Knobs {
    knobs.with(Knob::RowTwiddles, 0).with(Knob::ColumnTwiddles, 0)
}

#[cfg(test)]
mod tests;
