//! Times a few plans against each other, and finds the fastest that is right.

use std::time::Duration;

use anyhow::Result;

use super::card::Card;
use super::request::is_final;
use super::screening;
use super::timing::{self, Timing};
use super::variant::{Variant, describe};
use crate::gpu::Plan;
use crate::stop::StopSignal;

const TIMING: Duration = Duration::from_millis(300);
/// The first plan stays unless another takes less than this share of its time. A smaller gain may be noise.
const WORTHWHILE: f64 = 0.98;

pub struct Comparison<'a> {
    card: &'a Card,
    exponent: u32,
    stop: StopSignal<'a>,
    pub timed: Vec<(Plan, Timing)>,
}

impl<'a> Comparison<'a> {
    pub fn new(card: &'a Card, exponent: u32, stop: StopSignal<'a>) -> Self {
        Self { card, exponent, stop, timed: Vec::new() }
    }

    /// Compiles the plans side by side, and says how many of them could be timed.
    pub fn add(&mut self, plans: &[Plan]) -> Result<usize> {
        let variants: Vec<_> = plans.iter().map(|plan| Variant::for_squares(plan, self.exponent)).collect();
        screening::compile(self.card, &variants, self.stop)?;
        let before = self.timed.len();
        for variant in variants {
            match timing::of_squares(self.card, &variant, TIMING, self.stop) {
                Ok(timing) => {
                    log::debug!("{:.1} us with {}", timing.microseconds, describe(&variant.plan));
                    self.timed.push((variant.plan, timing));
                }
                Err(error) if is_final(&error) => return Err(error),
                Err(error) => log::warn!("the transform {} cannot be timed: {error:#}", describe(&variant.plan)),
            }
        }
        Ok(self.timed.len() - before)
    }

    pub fn leader(&self) -> Option<&(Plan, Timing)> {
        ranking(&self.timed).first().copied()
    }

    /// The first in the ranking that passes its known-answer test.
    pub fn winner(&self) -> Result<Option<&(Plan, Timing)>> {
        let ranking = ranking(&self.timed);
        for (plan, _) in self.timed.iter().filter(|(plan, _)| ranking.iter().all(|(ranked, _)| ranked != plan)) {
            log::warn!("the transform {} gives another residue than the others, and is not used", describe(plan));
        }
        for entry @ (plan, _) in ranking {
            match screening::tested_engine(self.card, &Variant::for_all_steps(plan, self.exponent), self.stop) {
                Ok(_) => return Ok(Some(entry)),
                Err(error) if is_final(&error) => return Err(error),
                Err(error) => log::warn!("the transform {} cannot be used: {error:#}", describe(plan)),
            }
        }
        Ok(None)
    }
}

/// Those that have the most common residue, from the fastest.
fn ranking<T>(timed: &[(T, Timing)]) -> Vec<&(T, Timing)> {
    let agreeing = |own: &Timing| timed.iter().filter(|(_, other)| other.res64 == own.res64).count();
    let most = timed.iter().map(|(_, timing)| agreeing(timing)).max();
    let mut ranked: Vec<_> =
        timed.iter().enumerate().filter(|(_, (_, timing))| Some(agreeing(timing)) == most).collect();
    let time =
        |&(place, entry): &(usize, &(T, Timing))| entry.1.microseconds * if place == 0 { WORTHWHILE } else { 1.0 };
    ranked.sort_by(|a, b| time(a).total_cmp(&time(b)));
    ranked.into_iter().map(|(_, entry)| entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(results: &[(u64, f64)]) -> Vec<usize> {
        let timing = |&(res64, microseconds)| Timing { res64, microseconds, spills: Vec::new() };
        let timed: Vec<_> = results.iter().map(timing).enumerate().collect();
        ranking(&timed).into_iter().map(|(place, _)| *place).collect()
    }

    #[test]
    fn a_plan_with_a_residue_of_its_own_cannot_win() {
        assert_eq!(order(&[(7, 100.0), (8, 50.0), (7, 90.0)]), [2, 0]);
        assert_eq!(order(&[(8, 50.0), (7, 100.0), (7, 90.0)]), [2, 1]);
    }

    #[test]
    fn the_first_plan_is_not_left_for_a_gain_within_the_noise() {
        assert_eq!(order(&[(7, 100.0), (7, 99.0), (7, 97.0)]), [2, 0, 1]);
    }
}
