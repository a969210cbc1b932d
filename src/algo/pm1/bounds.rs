//! Choosing the bounds that save the most time on average: the chance of a factor times the tests that it spares,
//! less the cost of looking. Time counts in squarings.

use std::f64::consts::{LN_2, LOG2_E};

use super::stage2::interval::Interval;
use super::stage2::method::PRODUCT_COST;
use super::stage2::planner::Planner;
use crate::checkpoint::Pm1State;
use crate::math::rho;
use crate::task::{MAX_B1, MAX_B2, Pm1Request};

/// The ratio of B2 to B1 when only B1 is given, as in gpuowl.
const USUAL_RATIO: f64 = 30.0;
/// The highest B2 over B1 that is considered. Even a polynomial with much memory does not pay beyond it.
const MAX_RATIO: u64 = 20_000;
/// The cost of one bit of the power when an earlier result is extended: a squaring and a fifth of a product.
const EXTENSION_COST: f64 = 1.0 + PRODUCT_COST / 5.0;

/// The bounds of a run. B2 equals B1 if there is no stage 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub b1: u64,
    pub b2: u64,
}

/// The chance and the cost of any bounds, for one request.
pub struct Model<'a> {
    exponent: u32,
    pub factored_bits: f64,
    request: Pm1Request,
    planner: &'a Planner,
}

impl<'a> Model<'a> {
    pub fn new(exponent: u32, request: &Pm1Request, planner: &'a Planner) -> Self {
        let bits = f64::from(exponent).log2();
        // GIMPS factors to 77 bits at 150M, and about 3 bits further for each doubling of the exponent.
        let factored_bits = request.factored_bits.unwrap_or(3.0 * bits - 4.5).max(bits + 1.0);
        Self { exponent, factored_bits, request: *request, planner }
    }

    /// Fills in the bounds that the request leaves open. B1 is never below that of the saved work.
    pub fn choose(&self, b2_ratio: Option<f64>, saved_b1: Option<u64>) -> Bounds {
        let (asked_b1, asked_b2) = (self.request.b1, self.fixed_b2());
        let b1 = match (saved_b1, asked_b1) {
            (Some(saved), Some(asked)) if saved > asked => {
                log::warn!("keeping B1={saved} of the saved state; delete its files to start again with B1={asked}");
                Some(saved)
            }
            // The best B1 shifts a little with the memory at hand, which is no reason to give up a stage 2.
            (Some(saved), None) => {
                Some(saved).filter(|saved| asked_b2.is_some() || 2 * saved >= self.best(b2_ratio, None).b1)
            }
            _ => asked_b1,
        };
        self.best(b2_ratio, b1)
    }

    fn fixed_b2(&self) -> Option<u64> {
        self.request.b2.filter(|&b2| b2 != Pm1Request::CHOSEN_B2)
    }

    fn best(&self, b2_ratio: Option<f64>, b1: Option<u64>) -> Bounds {
        let least = least_b1(self.exponent);
        let b1_choices = match b1 {
            Some(b1) => vec![b1],
            None => {
                let most = self.fixed_b2().filter(|&b2| b2 >= 2).map_or(MAX_B1, |b2| b2.min(MAX_B1));
                round_numbers(least.min(most), most.min(least * 2000))
            }
        };
        let with_b2 = |b1: u64| self.b2_choices(b1, b2_ratio).into_iter().map(move |b2| Bounds { b1, b2 });
        let rated = b1_choices.into_iter().flat_map(with_b2).map(|bounds| (self.saving(bounds), bounds));
        rated.reduce(|best, next| if next.0 > best.0 { next } else { best }).expect("there is always a choice").1
    }

    fn b2_choices(&self, b1: u64, b2_ratio: Option<f64>) -> Vec<u64> {
        let times = |bound: u64, ratio: f64| ((bound as f64 * ratio) as u64).clamp(b1, MAX_B2);
        let up_from = |least: u64| round_numbers(least, (MAX_RATIO * b1).min(MAX_B2));
        match (self.request.b2, self.request.b1, b2_ratio) {
            (Some(Pm1Request::CHOSEN_B2), _, Some(ratio)) => vec![times(b1, ratio)],
            // The line asks for a stage 2, so it gets one even where none would pay.
            (Some(Pm1Request::CHOSEN_B2), _, None) => {
                let twice_start = times(self.request.b2_start.unwrap_or(0), 2.0);
                up_from(times(b1, USUAL_RATIO).max(twice_start))
            }
            (Some(b2), ..) => vec![b2.max(b1)],
            (None, Some(asked_b1), ratio) => vec![times(asked_b1, ratio.unwrap_or(USUAL_RATIO))],
            (None, None, Some(ratio)) => vec![times(b1, ratio)],
            (None, None, None) => up_from(b1),
        }
    }

    /// The chance of finding a factor. One lies between 2^b and 2^(b + db) with chance db/b, and is found if its k is smooth enough.
    pub fn chance(&self, bounds: Bounds) -> f64 {
        const SLICES: u32 = 100;
        const SLICE_BITS: f64 = 1.5;
        let expected_in = |slice: u32| {
            let bits = self.factored_bits + (f64::from(slice) + 0.5) * SLICE_BITS;
            let ln_k = bits * LN_2 - (2.0 * f64::from(self.exponent)).ln();
            smooth_chance(ln_k, bounds.b1, self.stage2_range(bounds)) * SLICE_BITS / bits
        };
        -(-(0..SLICES).map(expected_in).sum::<f64>()).exp_m1()
    }

    /// The numbers that stage 2 is asked to cover.
    pub fn stage2_range(&self, Bounds { b1, b2 }: Bounds) -> Interval {
        Interval { after: self.request.b2_start.map_or(b1, |start| start.saturating_sub(1).max(b1)), last: b2 }
    }

    /// The cost of reaching `bounds` from the saved state, if there is one.
    pub fn squarings_left(&self, bounds: Bounds, saved: Option<&Pm1State>) -> f64 {
        let extension = |from: u32, to: u64| stage1_cost(to.saturating_sub(from.into())) * EXTENSION_COST;
        let mut stage2 = self.stage2_range(bounds);
        let stage1 = match saved {
            None => stage1_cost(bounds.b1),
            Some(Pm1State::Stage1 { b1, from, chain }) => {
                let (from_b1, bit_cost) = from.as_ref().map_or((0, 1.0), |from| (from.b1, EXTENSION_COST));
                let bits_left = stage1_cost(b1.saturating_sub(from_b1).into()) - f64::from(chain.iteration);
                bits_left.max(0.0) * bit_cost + extension(*b1, bounds.b1)
            }
            Some(Pm1State::Stage2(saved)) => {
                if u64::from(saved.b1) == bounds.b1 {
                    stage2 = stage2.left_by(saved);
                }
                extension(saved.b1, bounds.b1)
            }
        };
        stage1 + self.stage2_cost(stage2).unwrap_or(0.0)
    }

    fn stage2_cost(&self, range: Interval) -> Option<f64> {
        if range.is_empty() { Some(0.0) } else { self.planner.choose(range).map(|plan| plan.cost(range)) }
    }

    fn saving(&self, bounds: Bounds) -> f64 {
        let Some(stage2_cost) = self.stage2_cost(self.stage2_range(bounds)) else {
            return self.saving(Bounds { b2: bounds.b1, ..bounds });
        };
        self.chance(bounds) * self.request.tests_saved * f64::from(self.exponent) - stage1_cost(bounds.b1) - stage2_cost
    }
}

/// The lowest B1 that is chosen. Where no bounds pay, P-1 has still been asked for, and its result should be worth having.
pub fn least_b1(exponent: u32) -> u64 {
    u64::from(exponent / 2000).max(30)
}

/// The squarings of stage 1. The prime powers up to B1 multiply to about e^B1.
fn stage1_cost(b1: u64) -> f64 {
    LOG2_E * b1 as f64
}

/// The chance that a number near e^`ln_k` has no prime factor above B1, except perhaps one in `stage2`.
fn smooth_chance(ln_k: f64, b1: u64, stage2: Interval) -> f64 {
    const SLICES: u32 = 8;
    let (ln_b1, ln_start) = ((b1 as f64).ln(), (stage2.after as f64).ln());
    let width = ((stage2.last as f64).ln().min(ln_k) - ln_start).max(0.0) / f64::from(SLICES);
    let with_large_prime = |slice: u32| {
        let ln_q = ln_start + (f64::from(slice) + 0.5) * width;
        rho((ln_k - ln_q) / ln_b1) * width / ln_q
    };
    rho(ln_k / ln_b1) + (0..SLICES).map(with_large_prime).sum::<f64>()
}

/// The bounds to try: `least`, and then round numbers about a fifth apart.
/// The saving is so flat at its top that finer steps gain nothing.
fn round_numbers(least: u64, most: u64) -> Vec<u64> {
    let all = (0..12)
        .flat_map(|zeros| [10, 12, 15, 18, 22, 26, 30, 35, 40, 50, 60, 70, 80, 90].map(|n| n * 10u64.pow(zeros)));
    std::iter::once(least).chain(all.filter(|&n| least < n && n <= most)).collect()
}

#[cfg(test)]
mod tests;
