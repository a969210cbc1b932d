//! The plans that may serve a request, from the likeliest. Nothing here needs the device.

use super::timing::Timing;
use super::tuning_file::Tuned;
use crate::app::engines::{EngineSettings, FftChoice, Request};
use crate::fft::{Arithmetic, Shape, Size};
use crate::gpu::{Capabilities, KNOBS, KernelKind, Knob, Knobs, Plan};

/// A search also times up to two other lengths of the same lanes, if they are at most 15% longer.
const MAX_NEIGHBOUR_LENGTHS: usize = 2;
const MAX_NEIGHBOUR_RATIO: f64 = 1.15;
/// It times up to three other numbers of lanes, if their data is at most 30% larger. Cards differ in what a lane costs.
const MAX_OTHER_LANES: usize = 3;
const MAX_OTHER_LANES_RATIO: f64 = 1.3;
const SHAPES_FOR_FIRST_JOB: usize = 5;
const SHAPES_FOR_TUNING: usize = 12;
/// A kernel that spills no more than this for each thread has little to gain from more registers.
const HARMLESS_SPILL_BYTES: u32 = 32;

/// Makes the plans of one arithmetic, within what the user has asked for and what `-tune` has found.
#[derive(Clone, Copy)]
pub struct Chooser<'a> {
    pub arithmetic: Arithmetic,
    pub settings: &'a EngineSettings,
    pub device: &'a Capabilities,
    pub tuned: &'a [Tuned],
    /// The most threads to a group that the driver has allowed a kernel, if that was less than it reports for the device.
    pub thread_limit: Option<u32>,
}

impl<'a> Chooser<'a> {
    /// The arithmetic is the one that was asked for, or else the first that the device has.
    pub fn new(settings: &'a EngineSettings, device: &'a Capabilities, tuned: &'a [Tuned]) -> Self {
        let usual = if device.has_fp64 { Arithmetic::Fp64 } else { Arithmetic::Ntt };
        Self { arithmetic: settings.arithmetic().unwrap_or(usual), settings, device, tuned, thread_limit: None }
    }

    pub fn of(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic, ..self }
    }

    /// The usual plan, which a request gets unless a search finds a faster one.
    pub fn plan_for(&self, request: &Request) -> Option<Plan> {
        self.asked_plan(request).or_else(|| self.free_plan(request))
    }

    /// The usual plan, for a caller that will use this arithmetic. It warns if `-fft` has to be passed over.
    pub fn plan_with_warning(&self, request: &Request) -> Option<Plan> {
        if self.settings.fft.is_some() && self.asked_plan(request).is_none() {
            log::warn!(
                "the transform that -fft asks for does not suit this exponent or device (see -info); using another"
            );
        }
        self.plan_for(request)
    }

    fn asked_plan(&self, request: &Request) -> Option<Plan> {
        match self.settings.fft.as_ref()? {
            FftChoice::Safer(steps) => {
                (0..*steps).try_fold(self.free_plan(request)?, |plan, _| self.next_safer(&plan, request))
            }
            FftChoice::Shape(shape) => self.plan_of_shape(shape).filter(|_| self.suits(shape.size(), request)),
            choice => self.first_suiting(self.sizes_of(choice), request),
        }
    }

    /// The plan of the cheapest size, unless `-tune` has timed both that and another, and found the other faster.
    fn free_plan(&self, request: &Request) -> Option<Plan> {
        let cheapest = self.first_suiting(self.sizes_for(request), request);
        let cheapest = cheapest.or_else(|| self.first_suiting(Size::all(self.arithmetic), request))?;
        let time = |size| Some(self.tuning_of(size).filter(|tuned| tuned.has_todays_kernels)?.microseconds);
        if time(cheapest.shape.size()).is_none() {
            return Some(cheapest);
        }
        let tuned_sizes = self.sizes_for(request).filter_map(|size| Some((size, time(size)?)));
        let fastest = tuned_sizes.min_by(|a, b| a.1.total_cmp(&b.1));
        fastest.and_then(|(size, _)| self.plan_of_size(size)).or(Some(cheapest))
    }

    /// The plan of the cheapest size that leaves the exponent more room than this plan does.
    pub(super) fn next_safer(&self, plan: &Plan, request: &Request) -> Option<Plan> {
        self.first_suiting(Size::all(self.arithmetic).filter(|size| size.is_safer_than(plan.shape.size())), request)
    }

    fn first_suiting(&self, sizes: impl IntoIterator<Item = Size>, request: &Request) -> Option<Plan> {
        sizes.into_iter().filter(|&size| self.suits(size, request)).find_map(|size| self.plan_of_size(size))
    }

    /// The sizes that suit the exponent and its work line, from the cheapest.
    fn sizes_for(&self, request: &Request) -> impl Iterator<Item = Size> {
        let least_words = request.min_words.filter(|_| self.arithmetic == Arithmetic::Fp64).unwrap_or(0);
        Size::all(self.arithmetic).filter(move |&size| size.words >= least_words && self.suits(size, request))
    }

    pub(super) fn suits(&self, size: Size, request: &Request) -> bool {
        self.settings.exponents_of(size, request.unchecked).contains(&request.exponent)
    }

    /// The sizes that a value of `-fft` names, from the cheapest. A length that the arithmetic lacks stands for the next.
    pub fn sizes_of(&self, choice: &FftChoice) -> Vec<Size> {
        let all = || Size::all(self.arithmetic);
        match choice {
            FftChoice::Size(size) => vec![*size],
            FftChoice::Shape(shape) => vec![shape.size()],
            _ => {
                let on_offer = |least| all().map(|size| size.words).filter(|&words| words >= least).min();
                let lengths: Vec<_> = choice.lengths().into_iter().filter_map(on_offer).collect();
                all().filter(|size| lengths.contains(&size.words)).collect()
            }
        }
    }

    /// The tuned plan of a size, or else the one that is expected to be fastest.
    pub fn plan_of_size(&self, size: Size) -> Option<Plan> {
        self.tuned_plan(size).or_else(|| self.untuned_plans(size).into_iter().next())
    }

    pub fn plan_of_shape(&self, shape: &Shape) -> Option<Plan> {
        let tuned = self.tuned_plan(shape.size()).filter(|plan| plan.shape == *shape);
        tuned.or_else(|| Plan::new(shape, &self.fixed_knobs(shape.size()), self.device))
    }

    /// A plan for each shape of the size, from the one that is expected to be fastest.
    pub fn untuned_plans(&self, size: Size) -> Vec<Plan> {
        Plan::all(size, &self.fixed_knobs(size), self.device)
    }

    fn tuned_plan(&self, size: Size) -> Option<Plan> {
        let Tuned { shape, knobs, .. } = self.tuning_of(size)?;
        Plan::new(shape, &knobs.clone().overridden_by(&self.fixed_knobs(size)), self.device)
    }

    fn tuning_of(&self, size: Size) -> Option<&Tuned> {
        self.tuned.iter().find(|tuned| tuned.shape.size() == size)
    }

    /// The knobs that the user or the driver has settled, which no search changes.
    pub fn fixed_knobs(&self, size: Size) -> Knobs {
        self.thread_limit.into_iter().fold(self.settings.knobs_for(size.words), Knobs::within_threads)
    }

    /// The plans of the other sizes that may beat the usual one on some card: other lanes first, then other lengths.
    fn other_sizes(&self, usual: Size, request: &Request) -> Vec<Plan> {
        let mut sizes: Vec<_> = self.sizes_for(request).filter(|&size| size != usual).collect();
        if let Some(choice) = self.settings.fft.as_ref().filter(|&choice| *choice != FftChoice::Safer(0)) {
            let named = self.sizes_of(choice);
            sizes.retain(|size| named.contains(size));
        }
        let is_within = |size: &Size, ratio| f64::from(size.bytes()) <= f64::from(usual.bytes()) * ratio;
        let is_cheapest_of_lanes = |size: &Size| sizes.iter().find(|other| other.lanes == size.lanes) == Some(size);
        let other_lanes = (sizes.iter())
            .filter(|size| size.lanes != usual.lanes && is_cheapest_of_lanes(size))
            .filter(|size| is_within(size, MAX_OTHER_LANES_RATIO));
        let neighbours = sizes.iter().filter(|size| size.lanes == usual.lanes && is_within(size, MAX_NEIGHBOUR_RATIO));
        let sizes = other_lanes.take(MAX_OTHER_LANES).chain(neighbours.take(MAX_NEIGHBOUR_LENGTHS));
        sizes.filter_map(|&size| self.plan_of_size(size)).collect()
    }

    fn has_fixed_shape(&self) -> bool {
        matches!(self.settings.fft, Some(FftChoice::Shape(_)))
    }
}

/// A new value for one knob.
pub type Change = (Knob, u32);

/// What a search tries, in the order of these fields.
pub struct Candidates {
    /// The plan that the request gets without a search, for each arithmetic. If one fails, its fallbacks stand in.
    pub usual: Vec<Plan>,
    pub rivals: Vec<Plan>,
    /// How many of the likeliest shapes of the fastest size are tried.
    pub shapes: usize,
    /// Lists the changes to try on the fastest plan.
    pub changes: fn(&Plan, &Timing) -> Vec<Change>,
}

impl Candidates {
    pub fn of_each_arithmetic(chooser: &Chooser, request: &Request) -> Self {
        let usual = chooser.settings.allowed_arithmetics().filter_map(|each| chooser.of(each).plan_for(request));
        Self { usual: usual.collect(), rivals: Vec::new(), shapes: 0, changes: |_, _| Vec::new() }
    }

    /// The plans that the first long job of a size times. `is_measured` says that the planner's estimates fit the card.
    pub fn for_first_job(chooser: &Chooser, usual: &Plan, request: &Request, is_measured: bool) -> Self {
        let (size, untuned) = (usual.shape.size(), Chooser { tuned: &[], ..*chooser });
        let tuned = chooser.tuning_of(size).filter(|tuned| tuned.shape == usual.shape);
        let (mut rivals, shapes) = if tuned.map_or(is_measured, |tuned| tuned.has_todays_kernels) {
            (Vec::new(), 0)
        } else if chooser.has_fixed_shape() {
            (Vec::from_iter(untuned.plan_of_shape(&usual.shape)), 0)
        } else if is_measured {
            (Vec::from_iter(untuned.plan_of_size(size)), 0)
        } else {
            (chooser.other_sizes(size, request), SHAPES_FOR_FIRST_JOB)
        };
        rivals.retain(|rival| !rival.runs_like(usual));
        Self { usual: vec![usual.clone()], rivals, shapes, changes: more_registers }
    }

    pub fn for_tuning(chooser: &Chooser, usual: &Plan, request: &Request) -> Self {
        Self {
            usual: vec![usual.clone()],
            rivals: chooser.other_sizes(usual.shape.size(), request),
            shapes: if chooser.has_fixed_shape() { 0 } else { SHAPES_FOR_TUNING },
            changes: every_tuned_value,
        }
    }

    pub fn offer_a_choice(&self) -> bool {
        self.usual.len() + self.rivals.len() > 1 || self.shapes > 1
    }
}

/// The next higher register cap, for each kernel that spills.
fn more_registers(plan: &Plan, timing: &Timing) -> Vec<Change> {
    let next_cap = |&(kernel, _): &(KernelKind, u32)| {
        let (knob, registers) = match kernel {
            KernelKind::Rows { .. } => (Knob::RowRegisters, plan.rows.registers),
            KernelKind::Columns(_) => (Knob::ColumnRegisters, plan.columns.registers),
            _ => return None,
        };
        Some((knob, *knob.definition().values.iter().find(|&&cap| cap > registers)?))
    };
    timing.spills.iter().filter(|&&(_, bytes)| bytes > HARMLESS_SPILL_BYTES).filter_map(next_cap).collect()
}

fn every_tuned_value(_: &Plan, _: &Timing) -> Vec<Change> {
    let tuned = KNOBS.iter().filter(|definition| definition.tuned);
    tuned.flat_map(|definition| definition.values.iter().map(|&value| (definition.knob, value))).collect()
}

#[cfg(test)]
mod tests;
