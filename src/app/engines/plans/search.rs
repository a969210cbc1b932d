//! Times candidates against each other on the card, and finds the fastest that is right.
//!
//! The choice of arithmetic, the first long job and `-tune` all use this search, with their own candidates and budget.

use std::collections::BTreeSet;
use std::env;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::candidates::{Candidates, Change};
use super::timing::{self, Timing};
use super::{describe, fallbacks};
use crate::app::engines::card::Card;
use crate::app::engines::sandbox::{self, EngineSpec, Note};
use crate::app::engines::{Request, is_final};
use crate::gpu::{Knobs, Plan, fingerprint};
use crate::stop::StopSignal;

/// Tests set this variable to make every card count as one that has not been measured, and every job as long.
const ALWAYS_COMPARE: &str = "PRPLL_ALWAYS_COMPARE";
/// A change of a knob has helped if it saves this share of the time. Less is noise.
const LEAST_GAIN_OF_A_CHANGE: f64 = 0.005;
const LEADERS_TIMED_AGAIN: usize = 3;

pub struct Budget {
    /// A job of less [`Request::work`] would not win the search's time back.
    least_work: u64,
    /// How long each plan is timed.
    pub timing: Duration,
    /// The search begins no further size or shape after this time.
    time_for_shapes: Duration,
    /// The search begins nothing after this time. What is left of two minutes is for its last batch and the winner's test.
    pub time: Duration,
    /// The first plan stays unless another saves this share of its time.
    least_gain: f64,
}

impl Budget {
    /// A smaller job takes less time in the slower arithmetic than compiling for both does.
    pub const ARITHMETIC: Self =
        Self { least_work: 10_u64.pow(12), time_for_shapes: Duration::ZERO, time: Duration::ZERO, ..Self::FIRST_JOB };
    /// The least job takes a gaming card some ten minutes.
    pub const FIRST_JOB: Self = Self {
        least_work: 10_u64.pow(14),
        timing: Duration::from_millis(300),
        time_for_shapes: Duration::from_secs(60),
        time: Duration::from_secs(80),
        least_gain: 0.02,
    };
    pub const TUNING: Self = Self {
        least_work: 0,
        timing: Duration::from_millis(150),
        time_for_shapes: Duration::from_secs(30),
        time: Duration::from_secs(75),
        least_gain: 0.0,
    };
}

/// Whether the planner's estimates were measured on this chip, so that its jobs need no search.
pub fn is_measured(card: &Card) -> bool {
    card.device.capabilities.is_measured() && env::var_os(ALWAYS_COMPARE).is_none()
}

/// The remembered winner among these candidates. If there is none and the job is long enough, a search finds it.
pub fn fastest(
    card: &Card,
    request: &Request,
    candidates: &Candidates,
    budget: &Budget,
    stop: StopSignal,
) -> Result<Option<Plan>> {
    if !candidates.offer_a_choice() {
        return Ok(None);
    }
    let subject = fingerprint_of(card, candidates);
    let remembered = card.notes.get(Note::Fastest, &subject).and_then(|text| {
        let (shape, knobs) = text.split_once(' ')?;
        let plan = Plan::new(&shape.parse().ok()?, &Knobs::parse(knobs).ok()?.0, &card.device.capabilities)?;
        card.chooser().suits(plan.shape.size(), request).then_some(plan)
    });
    let is_long = request.work() >= budget.least_work || env::var_os(ALWAYS_COMPARE).is_some();
    if remembered.is_some() || !is_long || request.fallback_level > 0 {
        return Ok(remembered);
    }

    if !budget.time.is_zero() {
        log::info!("timing plans on this card, which takes a minute or two and is done only once");
    }
    let warn_of_failure = |search: &Search| {
        if let Some(Trial { plan, timing: Err(error) }) = search.trials.last() {
            log::warn!("the transform {} cannot be timed: {error:#}", describe(plan));
        }
    };
    let mut search = Search::new(card, request, budget, &warn_of_failure, stop);
    let Some(winner) = search.run(candidates)? else { return Ok(None) };
    log::info!("{}", search.verdict(&winner));
    if search.was_fair(candidates) {
        card.notes.set(Note::Fastest, &subject, &format!("{} {}", winner.shape, winner.knobs));
    }
    Ok(Some(winner))
}

/// The fingerprint changes with all that the candidates' times depend on.
fn fingerprint_of(card: &Card, Candidates { usual, rivals, shapes, .. }: &Candidates) -> String {
    let describe = |plan: &Plan| format!("{} {}", describe(plan), plan.code_version(&card.device.capabilities));
    let plans: String = usual.iter().chain(rivals).map(describe).collect();
    fingerprint(&[&card.device.name, &card.device.driver, &plans, &shapes.to_string()])
}

/// A plan that has been tried, with its timing or the error that ruled it out.
pub struct Trial {
    pub plan: Plan,
    pub timing: Result<Timing>,
}

pub struct Search<'a> {
    card: &'a Card,
    request: &'a Request,
    budget: &'a Budget,
    /// This is called after each trial of a plan other than the usual ones.
    on_trial: &'a dyn Fn(&Search),
    stop: StopSignal<'a>,
    pub start: Instant,
    pub trials: Vec<Trial>,
}

impl<'a> Search<'a> {
    pub fn new(
        card: &'a Card,
        request: &'a Request,
        budget: &'a Budget,
        on_trial: &'a dyn Fn(&Search),
        stop: StopSignal<'a>,
    ) -> Self {
        Self { card, request, budget, on_trial, stop, start: Instant::now(), trials: Vec::new() }
    }

    /// Returns the fastest plan that agrees with the others and passes its known-answer test, if any does.
    pub fn run(&mut self, candidates: &Candidates) -> Result<Option<Plan>> {
        self.compile_ahead(&candidates.usual)?;
        for plan in &candidates.usual {
            self.try_with_fallbacks(plan)?;
        }
        if self.fastest().is_none() {
            return Ok(None);
        }
        self.try_all(candidates.rivals.clone(), self.budget.time_for_shapes)?;
        if !candidates.rivals.is_empty() {
            self.time_leaders_again()?;
        }
        if let Some((plan, _)) = self.fastest().filter(|_| candidates.shapes > 0) {
            let mut shapes = self.card.chooser().untuned_plans(plan.shape.size());
            shapes.truncate(candidates.shapes);
            self.try_all(shapes, self.budget.time_for_shapes)?;
        }
        while self.try_changes(candidates)? {}
        self.time_leaders_again()?;
        self.winner()
    }

    /// Times the plan, or the fallback that a job would get. Even that may be far faster than the other arithmetic.
    fn try_with_fallbacks(&mut self, plan: &Plan) -> Result<()> {
        let (card, request) = (self.card, self.request);
        let walked = fallbacks::first_that_works(card, &self.spec(plan), request, |spec| {
            let (timing, plan) = (self.time(&spec.plan), spec.plan.clone());
            // The walk takes the error, so the trial keeps a copy.
            timing.inspect_err(|error| self.trials.push(Trial { plan, timing: Err(anyhow!("{error:#}")) }))
        });
        match walked {
            Ok((plan, timing)) => self.trials.push(Trial { plan, timing: Ok(timing) }),
            Err(error) if is_final(&error) => return Err(error),
            Err(_) => {}
        }
        Ok(())
    }

    /// Tries each change on the fastest plan, and then piles up those that helped. Says whether that gained anything.
    fn try_changes(&mut self, candidates: &Candidates) -> Result<bool> {
        let Some((base, timing)) = self.fastest() else { return Ok(false) };
        let (base, time_to_beat) = (base.clone(), timing.microseconds * (1.0 - LEAST_GAIN_OF_A_CHANGE));
        let fixed = self.card.chooser().fixed_knobs(base.shape.size());
        let mut changes = (candidates.changes)(&base, timing);
        changes.retain(|&(knob, _)| fixed.get(knob).is_none());
        let device = &self.card.device.capabilities;
        let changed =
            |plan: &Plan, (knob, value): Change| Plan::new(&plan.shape, &plan.knobs.clone().with(knob, value), device);
        // The last sixth of the time is kept for piling up.
        self.try_all(changes.iter().filter_map(|&change| changed(&base, change)).collect(), self.budget.time * 5 / 6)?;

        let time_with = |change| Some((self.microseconds(&changed(&base, change)?)?, change));
        let mut helped: Vec<_> =
            changes.into_iter().filter_map(time_with).filter(|&(time, _)| time < time_to_beat).collect();
        helped.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, change) in helped {
            let piled = self.fastest().and_then(|(plan, _)| changed(plan, change));
            self.try_all(Vec::from_iter(piled), self.budget.time)?;
        }
        Ok(self.fastest().is_some_and(|(_, timing)| timing.microseconds < time_to_beat))
    }

    /// Times the plans that have not been tried yet. They are compiled in batches, and no batch begins after `until`.
    fn try_all(&mut self, plans: Vec<Plan>, until: Duration) -> Result<()> {
        let mut new: Vec<Plan> = Vec::new();
        for plan in plans {
            if self.trial_of(&plan).is_none() && !new.iter().any(|other| other.runs_like(&plan)) {
                new.push(plan);
            }
        }
        let start = self.start;
        // A plan has several kernels, so half as many plans keep all the children busy.
        for batch in new.chunks(sandbox::children(self.card).div_ceil(2)).take_while(|_| start.elapsed() < until) {
            self.compile_ahead(batch)?;
            for plan in batch {
                match self.time(plan) {
                    Err(error) if is_final(&error) => return Err(error),
                    timing => self.trials.push(Trial { plan: plan.clone(), timing }),
                }
                (self.on_trial)(self);
            }
        }
        Ok(())
    }

    /// Times the usual plan and the fastest ones once more, and keeps the better time of each. Another program on the
    /// card can only add time, and one disturbed moment must not choose the plan for months.
    fn time_leaders_again(&mut self) -> Result<()> {
        let ranking = ranking(&self.timings(), 0.0);
        let leaders = ranking.iter().take(LEADERS_TIMED_AGAIN).chain(ranking.iter().min());
        for &place in leaders.collect::<BTreeSet<_>>() {
            match (self.time(&self.trials[place].plan), &mut self.trials[place].timing) {
                (Ok(again), Ok(timing)) => timing.microseconds = timing.microseconds.min(again.microseconds),
                (Err(error), _) if is_final(&error) => return Err(error),
                (Err(error), _) => self.rule_out(place, error),
                (Ok(_), Err(_)) => unreachable!("only timed plans are ranked"),
            }
        }
        Ok(())
    }

    /// The first plan in the ranking that passes its known-answer test. Those that are found wrong lose their timing.
    fn winner(&mut self) -> Result<Option<Plan>> {
        let ranking = ranking(&self.timings(), self.budget.least_gain);
        for place in (0..self.trials.len()).filter(|place| !ranking.contains(place)) {
            if self.trials[place].timing.is_ok() {
                self.rule_out(place, anyhow!("it gives another residue than the others"));
            }
        }
        for place in ranking {
            let spec = EngineSpec::for_all_steps(&self.trials[place].plan, self.request.exponent);
            match sandbox::tested_engine(self.card, &spec, self.stop) {
                Ok(_) => return Ok(Some(spec.plan)),
                Err(error) if is_final(&error) => return Err(error),
                Err(error) => self.rule_out(place, error),
            }
        }
        Ok(None)
    }

    fn rule_out(&mut self, place: usize, error: anyhow::Error) {
        log::warn!("the transform {} cannot be used: {error:#}", describe(&self.trials[place].plan));
        self.trials[place].timing = Err(error);
    }

    /// Whether the winner is worth remembering. It is not if a rival was kept out by something that will pass.
    fn was_fair(&self, candidates: &Candidates) -> bool {
        let was_timed = |usual: &Plan| self.timed().any(|(plan, _)| plan.shape.arithmetic == usual.shape.arithmetic);
        let errors = self.trials.iter().filter_map(|trial| trial.timing.as_ref().err());
        candidates.usual.iter().all(was_timed) && !sandbox::was_disturbed(self.card, errors)
    }

    fn verdict(&self, winner: &Plan) -> String {
        let arithmetic = winner.shape.arithmetic;
        if self.timed().any(|(plan, _)| plan.shape.arithmetic != arithmetic) {
            let time = |(plan, timing): (&Plan, &Timing)| {
                format!("{:.0} us with {}", timing.microseconds, plan.shape.arithmetic.name())
            };
            let times: Vec<_> = self.timed().map(time).collect();
            return format!("a square takes {}, so the engine is {}", times.join(" and "), arithmetic.name());
        }
        let (count, time) = (self.timed().count(), self.microseconds(winner).unwrap_or_default());
        let usual = self.timed().next().filter(|&(plan, _)| plan != winner);
        let against = usual.map(|(_, timing)| format!(", against {:.1} for the usual one", timing.microseconds));
        format!("the fastest of {count} plans is {} at {time:.1} us{}", describe(winner), against.unwrap_or_default())
    }

    /// The plans that are still in the running, in the order in which they were timed.
    pub fn timed(&self) -> impl Iterator<Item = (&Plan, &Timing)> {
        self.trials.iter().filter_map(|trial| Some((&trial.plan, trial.timing.as_ref().ok()?)))
    }

    /// The fastest so far of the plans that have the most common residue.
    pub fn fastest(&self) -> Option<(&Plan, &Timing)> {
        let Trial { plan, timing } = &self.trials[*ranking(&self.timings(), 0.0).first()?];
        Some((plan, timing.as_ref().ok()?))
    }

    fn timings(&self) -> Vec<Option<&Timing>> {
        self.trials.iter().map(|trial| trial.timing.as_ref().ok()).collect()
    }

    fn trial_of(&self, plan: &Plan) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.plan.runs_like(plan))
    }

    fn microseconds(&self, plan: &Plan) -> Option<f64> {
        Some(self.trial_of(plan)?.timing.as_ref().ok()?.microseconds)
    }

    pub fn time(&self, plan: &Plan) -> Result<Timing> {
        let timing = timing::of_squares(self.card, &self.spec(plan), self.budget.timing, self.stop)?;
        log::debug!("{:.1} us with {}", timing.microseconds, describe(plan));
        Ok(timing)
    }

    fn compile_ahead(&self, plans: &[Plan]) -> Result<()> {
        sandbox::compile(self.card, &plans.iter().map(|plan| self.spec(plan)).collect::<Vec<_>>(), self.stop)
    }

    fn spec(&self, plan: &Plan) -> EngineSpec {
        EngineSpec::for_squares(plan, self.request.exponent)
    }
}

/// The places of the timings that have the most common residue, from the fastest. The first timing has a head start.
fn ranking(timings: &[Option<&Timing>], head_start: f64) -> Vec<usize> {
    let timed = || timings.iter().enumerate().filter_map(|(place, timing)| Some((place, (*timing)?)));
    let votes = |own: &Timing| timed().filter(|(_, other)| other.res64 == own.res64).count();
    let (most_votes, first) = (timed().map(|(_, timing)| votes(timing)).max(), timed().map(|(place, _)| place).next());
    let time = |(place, timing): &(usize, &Timing)| {
        timing.microseconds * if Some(*place) == first { 1.0 - head_start } else { 1.0 }
    };
    let mut ranked: Vec<_> = timed().filter(|(_, timing)| Some(votes(timing)) == most_votes).collect();
    ranked.sort_by(|a, b| time(a).total_cmp(&time(b)));
    ranked.into_iter().map(|(place, _)| place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each result is a residue and a time, or None for a plan that failed.
    fn order(results: &[Option<(u64, f64)>]) -> Vec<usize> {
        let timing = |(res64, microseconds)| Timing { res64, microseconds, spills: Vec::new() };
        let timings: Vec<_> = results.iter().map(|result| result.map(timing)).collect();
        ranking(&timings.iter().map(Option::as_ref).collect::<Vec<_>>(), Budget::FIRST_JOB.least_gain)
    }

    #[test]
    fn a_plan_with_a_residue_of_its_own_cannot_win() {
        assert_eq!(order(&[(7, 100.0), (8, 50.0), (7, 90.0)].map(Some)), [2, 0]);
        assert_eq!(order(&[(8, 50.0), (7, 100.0), (7, 90.0)].map(Some)), [2, 1]);
    }

    #[test]
    fn the_first_plan_is_not_left_for_a_gain_within_the_noise() {
        assert_eq!(order(&[(7, 100.0), (7, 99.0), (7, 97.0)].map(Some)), [2, 0, 1]);
        assert_eq!(order(&[None, Some((7, 100.0)), Some((7, 99.0))]), [1, 2]);
    }
}
