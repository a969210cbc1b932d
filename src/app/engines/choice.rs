//! Which plan an exponent gets, and which ones follow if that gives errors.

use super::request::Request;
use super::settings::{EngineSettings, FftChoice};
use super::tuning::Tuned;
use crate::fft::{Arithmetic, lengths};
use crate::gpu::{Capabilities, Knob, Knobs, Plan, Vendor};

/// So many other lengths may be faster than the usual one, if they have at most so many times its words.
const NEIGHBOURS: (usize, f64) = (2, 1.15);
/// The last resort is so many other shapes of the first length, for a compiler that fails on certain radices.
const OTHER_SHAPES: usize = 2;
/// The largest group that AMD's driver reports in its standard answer.
const AMD_STANDARD_GROUP_SIZE: u32 = 256;

#[derive(Clone, Copy)]
pub struct Chooser<'a> {
    pub arithmetic: Arithmetic,
    pub settings: &'a EngineSettings,
    pub device: &'a Capabilities,
    pub tuned: &'a [Tuned],
}

impl<'a> Chooser<'a> {
    /// For the arithmetic that was asked for, or else the first that the device has.
    pub fn new(settings: &'a EngineSettings, device: &'a Capabilities, tuned: &'a [Tuned]) -> Self {
        let usual = if device.has_fp64 { Arithmetic::Fp64 } else { Arithmetic::Ntt };
        Self { arithmetic: settings.arithmetic().unwrap_or(usual), settings, device, tuned }
    }

    /// The plans to try in turn. If `first` fails its test, the same kernels go on without CUDA, and then the same length
    /// with plainer kernels. After errors in real work, which are mostly round-off, a longer transform comes first.
    pub fn attempts_from(&self, first: Plan, request: &Request) -> Vec<Plan> {
        let longer = |plan: &Plan| self.shortest(request, plan.shape.words() + 1);
        let second = longer(&first);
        let third = second.as_ref().and_then(longer);
        let without_cuda = Plan::new(&first.shape, &first.knobs.clone().with(Knob::Cuda, 0), self.device);
        let without_cuda = without_cuda.filter(|_| first.cuda);
        let plain = |plan: &Option<Plan>| self.plain(plan.as_ref()?).into_iter().next();
        let other_shapes = self.plain(&first).into_iter().skip(1).take(OTHER_SHAPES);
        let first = Some(first);
        let ladder = [first.clone(), without_cuda, plain(&first), second.clone(), plain(&second), plain(&third)];
        match request.caution {
            0 => ladder.into_iter().flatten().chain(other_shapes).collect(),
            caution => {
                let safer = ladder.into_iter().skip(if second.is_some() { 3 } else { 2 });
                safer.flatten().skip(caution as usize - 1).collect()
            }
        }
    }

    /// The plans of the nearest other lengths that suit the job, unless `-fft` has settled the length.
    pub fn neighbours(&self, usual: &Plan, request: &Request) -> Vec<Plan> {
        let (own, (count, ratio)) = (usual.shape.words(), NEIGHBOURS);
        let near = self.least_words(request).min(own)..=(f64::from(own) * ratio) as u32;
        let lengths = lengths::of(self.arithmetic).filter(|words| near.contains(words) && *words != own);
        let suitable = lengths.filter(|&words| self.settings.fft.is_none() && self.suits(words, request));
        suitable.filter_map(|words| self.named(&FftChoice::Words(words))).take(count).collect()
    }

    pub fn first(&self, request: &Request) -> Option<Plan> {
        let asked = self.asked(request);
        if self.settings.fft.is_some() && asked.is_none() {
            log::warn!(
                "the transform that -fft asks for does not suit this exponent or device (see -info); using another"
            );
        }
        asked.or_else(|| self.usual(request))
    }

    /// What `first` would give, without its warning: this arithmetic may not be the one that is used.
    pub fn candidate(&self, request: &Request) -> Option<Plan> {
        self.asked(request).or_else(|| self.usual(request))
    }

    fn asked(&self, request: &Request) -> Option<Plan> {
        match self.settings.fft.as_ref()? {
            FftChoice::Longer(steps) => {
                (0..*steps).fold(self.usual(request), |plan, _| self.shortest(request, plan?.shape.words() + 1))
            }
            FftChoice::Among(list) => {
                let mut plans = list.lengths.iter().filter_map(|&words| self.named(&FftChoice::Words(words)));
                plans.find(|plan| self.suits(plan.shape.words(), request))
            }
            choice => self.named(choice).filter(|plan| self.suits(plan.shape.words(), request)),
        }
    }

    fn usual(&self, request: &Request) -> Option<Plan> {
        self.shortest(request, self.least_words(request)).or_else(|| self.shortest(request, 0))
    }

    /// The length in a worktodo line is meant for doubles.
    fn least_words(&self, request: &Request) -> u32 {
        request.min_words.filter(|_| self.arithmetic == Arithmetic::Fp64).unwrap_or(0)
    }

    fn shortest(&self, request: &Request, least_words: u32) -> Option<Plan> {
        let suitable = lengths::of(self.arithmetic).filter(|&words| words >= least_words && self.suits(words, request));
        let (slow, others): (Vec<_>, Vec<_>) =
            suitable.partition(|&words| lengths::is_slower_than_the_next(self.arithmetic, words));
        others.into_iter().chain(slow).find_map(|words| self.named(&FftChoice::Words(words)))
    }

    /// The tuned plan of a length or a shape, or else the one expected to be fastest.
    pub fn named(&self, choice: &FftChoice) -> Option<Plan> {
        let (words, shape) = match choice {
            FftChoice::Shape(shape) => (shape.words(), Some(shape)),
            FftChoice::Words(least) => (lengths::of(self.arithmetic).find(|words| words >= least)?, None),
            FftChoice::Among(list) => return self.named(&FftChoice::Words(*list.lengths.first()?)),
            FftChoice::Longer(_) => return None,
        };
        let asked = self.settings.knobs_for(words);
        let tuned = self
            .tuned
            .iter()
            .find(|tuned| tuned.is_for(self.arithmetic, words) && shape.is_none_or(|shape| *shape == tuned.shape));
        let tuned =
            tuned.and_then(|tuned| Plan::new(&tuned.shape, &tuned.knobs.clone().overridden_by(&asked), self.device));
        tuned.or_else(|| match shape {
            Some(shape) => Plan::new(shape, &asked, self.device),
            None => Plan::all_of_length(self.arithmetic, words, &asked, self.device).into_iter().next(),
        })
    }

    /// The plans of the same length with nothing that rests on one vendor, or on more than the device reports.
    fn plain(&self, plan: &Plan) -> Vec<Plan> {
        let limits =
            [Knob::MaxGroup, Knob::MaxLocal].into_iter().filter_map(|knob| Some((knob, plan.knobs.get(knob)?)));
        let safe = [(Knob::Fused, 0), (Knob::NoAsm, 1), (Knob::Carry64, 1), (Knob::Roll, 0)].into_iter().chain(limits);
        let mut knobs = safe.fold(Knobs::default(), |knobs, (knob, value)| knobs.with(knob, value));
        if matches!(self.device.vendor, Vendor::Amd { .. }) {
            let asked = knobs.get(Knob::MaxGroup).unwrap_or(u32::MAX);
            knobs = knobs.with(Knob::MaxGroup, asked.min(AMD_STANDARD_GROUP_SIZE));
        }
        Plan::all_of_length(self.arithmetic, plan.shape.words(), &knobs, self.device)
    }

    fn suits(&self, words: u32, request: &Request) -> bool {
        self.settings.exponents_of(self.arithmetic, words, request.unchecked).contains(&request.exponent)
    }
}

#[cfg(test)]
mod tests;
