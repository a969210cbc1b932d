//! `-tune`: searches shapes and knobs for each length at hand, against the clock.
//!
//! It tries the shapes expected to be fastest, then every single change of a knob, and then piles up the changes that
//! helped, keeping each that still does.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::card::Card;
use super::choice::Chooser;
use super::listing::say;
use super::request::{Refusal, Request, USUAL_EXPONENT, is_final};
use super::settings::FftChoice;
use super::variant::Variant;
use super::{faster_engine, screening, timing, tuning};
use crate::fft::{lengths, limits};
use crate::gpu::{KNOBS, Knob, Plan};
use crate::stop::StopSignal;

/// What is left of two minutes is for the last batch and the final comparison.
const SEARCH_TIME: Duration = Duration::from_secs(75);
const SHAPES: usize = 12;
const TIMING: Duration = Duration::from_millis(150);
const REPEATS: usize = 3;
/// A smaller gain is noise.
const WORTHWHILE: f64 = 0.995;

pub fn run(card: &Card, range: Option<RangeInclusive<u32>>, at_hand: &[u32], stop: StopSignal) -> Result<()> {
    tuning::read().map_err(|error| Refusal(format!("{} cannot be added to: {error:#}; delete it", tuning::FILE)))?;
    let largest = range.as_ref().map(RangeInclusive::end).or(at_hand.iter().max());
    let typical = Request::whole_test(limits::prime_at_most(largest.copied().unwrap_or(USUAL_EXPONENT)));
    // A length alone names no work that the engines could be compared on.
    let by_length = largest.is_none() && card.settings.fft.is_some();
    let chooser = Chooser {
        tuned: &[],
        ..if by_length { card.chooser() } else { faster_engine::chooser(card, &typical, stop)? }
    };
    let targets = targets(&chooser, range, at_hand);
    ensure!(!targets.is_empty(), Refusal("these exponents need no transform, so there is nothing to tune".into()));
    for (request, usual) in targets.into_values() {
        let plans = chooser.attempts_from(usual.clone(), &request);
        let baseline = screening::first_harmless(card, plans, request.exponent, stop)?.unwrap_or(usual);
        let bar = ProgressBar::new(SEARCH_TIME.as_secs());
        bar.set_style(ProgressStyle::with_template("tuning {prefix} {wide_bar} {msg}")?);
        bar.set_prefix(lengths::name(baseline.shape.words()));
        let (start, tried) = (Instant::now(), Vec::new());
        Search { card, chooser: &chooser, request, stop, start, bar, res64: None, tried }.run(baseline)?;
    }
    Ok(())
}

/// By length: its largest exponent at hand, and the plan that this gets untuned.
fn targets(chooser: &Chooser, range: Option<RangeInclusive<u32>>, at_hand: &[u32]) -> BTreeMap<u32, (Request, Plan)> {
    let top_of = |words| *chooser.settings.exponents_of(chooser.arithmetic, words, true).end();
    let mut exponents = match (range, chooser.settings.fft.as_ref().map(FftChoice::lengths)) {
        (Some(range), _) => lengths::of(chooser.arithmetic)
            .map(top_of)
            .filter(|top| range.contains(top))
            .chain([*range.end()])
            .collect(),
        _ if !at_hand.is_empty() => at_hand.to_vec(),
        (_, Some(lengths)) if !lengths.is_empty() => lengths.into_iter().map(top_of).collect(),
        _ => vec![USUAL_EXPONENT],
    };
    // A long worktodo has many exponents to a length, and planning takes milliseconds.
    exponents.sort_unstable_by(|a, b| b.cmp(a));
    exponents.dedup_by(|smaller, larger| *larger - *smaller < *larger / 200);
    let requests = exponents
        .into_iter()
        .rev()
        .map(|exponent| Request { exponent: limits::prime_at_most(exponent), ..Request::default() });
    requests.filter_map(|request| chooser.first(&request).map(|plan| (plan.shape.words(), (request, plan)))).collect()
}

struct Search<'a> {
    card: &'a Card,
    chooser: &'a Chooser<'a>,
    request: Request,
    stop: StopSignal<'a>,
    start: Instant,
    bar: ProgressBar,
    /// What every candidate must compute, from the baseline.
    res64: Option<u64>,
    /// With microseconds, or why it is out.
    tried: Vec<(Plan, Result<f64>)>,
}

impl Search<'_> {
    fn run(mut self, baseline: Plan) -> Result<()> {
        let words = baseline.shape.words();
        let asked = self.chooser.settings.knobs_for(words);
        self.test(&baseline).context("the untuned transform fails")?;
        let time = self.time(&baseline)?;
        self.tried.push((baseline.clone(), Ok(time)));

        if !matches!(self.chooser.settings.fft, Some(FftChoice::Shape(_))) {
            let shapes = Plan::all_of_length(self.chooser.arithmetic, words, &asked, self.chooser.device);
            self.try_all(shapes.into_iter().take(SHAPES).collect(), SEARCH_TIME / 3)?;
        }
        while self.improve_knobs()? {}
        self.bar.finish_and_clear();

        let best = self.best().0;
        self.test(&best).context("the fastest candidate fails")?;
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..REPEATS {
            times[0].push(self.time(&baseline)?);
            times[1].push(self.time(&best)?);
        }
        let [untuned, tuned] = times.map(Summary::of);
        let (winner, summary) = if tuned.median < untuned.median { (&best, &tuned) } else { (&baseline, &untuned) };
        self.print(&untuned, summary, winner)?;
        // What the user asked for holds only as long as it is asked for.
        let found = winner.knobs.clone().without(&asked);
        tuning::save(&self.card.device, &winner.shape, &found, summary.median)
    }

    /// One round. Says whether it gained anything.
    fn improve_knobs(&mut self) -> Result<bool> {
        let (base, base_time) = self.best();
        let asked = self.chooser.settings.knobs_for(base.shape.words());
        let free = KNOBS.iter().filter(|definition| definition.tuned && asked.get(definition.knob).is_none());
        let changes: Vec<(Knob, u32)> =
            free.flat_map(|row| row.values.iter().map(|&value| (row.knob, value))).collect();
        let device = self.chooser.device;
        let changed =
            |plan: &Plan, (knob, value)| Plan::new(&plan.shape, &plan.knobs.clone().with(knob, value), device);
        self.try_all(changes.iter().filter_map(|&change| changed(&base, change)).collect(), SEARCH_TIME * 5 / 6)?;

        let time_with = |change| Some((self.time_of(&changed(&base, change)?)?, change));
        let mut helped: Vec<_> =
            changes.into_iter().filter_map(time_with).filter(|(time, _)| *time < WORTHWHILE * base_time).collect();
        helped.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, change) in helped {
            self.try_all(changed(&self.best().0, change).into_iter().collect(), SEARCH_TIME)?;
        }
        Ok(self.best().1 < WORTHWHILE * base_time)
    }

    fn try_all(&mut self, plans: Vec<Plan>, until: Duration) -> Result<()> {
        let mut new: Vec<Plan> = Vec::new();
        for plan in plans {
            if !self.tried.iter().map(|(tried, _)| tried).chain(&new).any(|other| other.runs_like(&plan)) {
                new.push(plan);
            }
        }
        let start = self.start;
        for batch in new.chunks(screening::children(self.card)).take_while(|_| start.elapsed() < until) {
            screening::compile(self.card, &batch.iter().map(|plan| self.variant(plan)).collect::<Vec<_>>(), self.stop)?;
            for plan in batch {
                let time = match self.time(plan) {
                    Err(error) if is_final(&error) => return Err(error),
                    time => time,
                };
                self.tried.push((plan.clone(), time));
                self.bar.set_position(start.elapsed().as_secs());
                self.bar.set_message(format!("{} tried, best {:.1} us", self.tried.len(), self.best().1));
            }
        }
        Ok(())
    }

    fn variant(&self, plan: &Plan) -> Variant {
        Variant::for_squares(plan, self.request.exponent).profiled(self.card.settings.profile)
    }

    fn time(&mut self, plan: &Plan) -> Result<f64> {
        let timing = timing::of_squares(self.card, &self.variant(plan), TIMING, self.stop)?;
        ensure!(timing.res64 == *self.res64.get_or_insert(timing.res64), "wrong residue");
        Ok(timing.microseconds)
    }

    fn test(&self, plan: &Plan) -> Result<()> {
        screening::tested_engine(self.card, &Variant::for_all_steps(plan, self.request.exponent), self.stop).map(drop)
    }

    fn time_of(&self, plan: &Plan) -> Option<f64> {
        self.tried.iter().find(|(tried, _)| tried.runs_like(plan))?.1.as_ref().ok().copied()
    }

    fn best(&self) -> (Plan, f64) {
        let timed = self.tried.iter().filter_map(|(plan, time)| Some((plan, *time.as_ref().ok()?)));
        let (plan, time) = timed.min_by(|a, b| a.1.total_cmp(&b.1)).expect("the baseline has a time");
        (plan.clone(), time)
    }

    fn print(&self, baseline: &Summary, best: &Summary, winner: &Plan) -> Result<()> {
        let (length, exponent) = (lengths::name(winner.shape.words()), self.request.exponent);
        say(&format!(
            "{length} at exponent {exponent} on {}\n{:>10}  {:24} -use",
            self.card.device.name, "us", "-fft"
        ))?;
        for (plan, time) in &self.tried {
            say(&match time {
                Ok(time) => format!("{time:10.1}  {:24} {}", plan.shape, plan.knobs),
                Err(error) => format!("{:>10}  {:24} {} ({error:#})", "out", plan.shape, plan.knobs),
            })?;
        }
        let (ratio, spread) = (baseline.median / best.median, 100.0 * baseline.spread.max(best.spread));
        say(&format!(
            "{:>8} {:>12} {:>10} {:>6} {:>14}\n{length:>8} {:12.1} {:10.1} {ratio:6.3} {spread:13.1}%  {} {}\n",
            "length",
            "baseline us",
            "best us",
            "ratio",
            "repeatability",
            baseline.median,
            best.median,
            winner.shape,
            winner.knobs
        ))
    }
}

struct Summary {
    median: f64,
    /// From the fastest repeat to the slowest, as a share of the median.
    spread: f64,
}

impl Summary {
    fn of(mut times: Vec<f64>) -> Self {
        times.sort_by(f64::total_cmp);
        let median = times[times.len() / 2];
        Self { median, spread: (times[times.len() - 1] - times[0]) / median }
    }
}
