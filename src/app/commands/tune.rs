//! `-tune`: searches sizes, shapes and knobs for the exponents at hand, prints what it timed and saves the winners.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::say;
use crate::app::engines::card::Card;
use crate::app::engines::plans::search::{Budget, Search, Trial};
use crate::app::engines::plans::{Candidates, Chooser, tuning_file};
use crate::app::engines::{Refusal, Request, USUAL_EXPONENT};
use crate::engine::EngineError;
use crate::fft::{Size, lengths, limits};
use crate::gpu::Plan;
use crate::stop::StopSignal;

/// How often the winner and the untuned plan are timed in turn at the end.
const REPEATS: usize = 3;

pub fn run(card: &Card, range: Option<RangeInclusive<u32>>, at_hand: &[u32], stop: StopSignal) -> Result<()> {
    let file = tuning_file::FILE;
    tuning_file::read().map_err(|error| Refusal(format!("{file} cannot be added to: {error:#}; delete it")))?;
    let largest = range.as_ref().map(RangeInclusive::end).or(at_hand.iter().max());
    let typical = Request::whole_test(limits::prime_at_most(largest.copied().unwrap_or(USUAL_EXPONENT)));
    // A length alone names no work that the arithmetics could be compared on.
    let by_length = largest.is_none() && card.settings.fft.is_some();
    let arithmetic = if by_length { card.chooser().arithmetic } else { card.arithmetic_for(&typical, stop)? };
    let untuned = Chooser { tuned: &[], ..card.chooser().of(arithmetic) };

    let targets = targets(&untuned, range, at_hand);
    ensure!(!targets.is_empty(), Refusal("these exponents need no transform, so there is nothing to tune".into()));
    for (request, usual) in targets.into_values() {
        tune(card, &request, &Candidates::for_tuning(&untuned, &usual, &request), stop)?;
    }
    Ok(())
}

/// The sizes to tune, each with its largest exponent at hand and the plan that this gets untuned.
fn targets(chooser: &Chooser, range: Option<RangeInclusive<u32>>, at_hand: &[u32]) -> BTreeMap<Size, (Request, Plan)> {
    let top_of = |size| *chooser.settings.exponents_of(size, true).end();
    let mut named = chooser.settings.fft.as_ref().map(|choice| chooser.sizes_of(choice)).unwrap_or_default();
    // A bare length stands for its fewest lanes.
    named.sort_by_key(|size| (size.words, size.lanes));
    named.dedup_by_key(|size| size.words);
    let mut exponents = match range {
        Some(range) => {
            let tops = Size::steps(chooser.arithmetic).map(top_of);
            tops.filter(|top| range.contains(top)).chain([*range.end()]).collect()
        }
        None if !at_hand.is_empty() => at_hand.to_vec(),
        None if !named.is_empty() => named.into_iter().map(top_of).collect(),
        None => vec![USUAL_EXPONENT],
    };
    // A long worktodo has many exponents to a size, and planning takes milliseconds. So near neighbours are dropped.
    exponents.sort_unstable_by(|a, b| b.cmp(a));
    exponents.dedup_by(|smaller, larger| *larger - *smaller < *larger / 200);
    let target = |exponent| {
        let request = Request::whole_test(limits::prime_at_most(exponent));
        chooser.plan_with_warning(&request).map(|plan| (plan.shape.size(), (request, plan)))
    };
    exponents.into_iter().rev().filter_map(target).collect()
}

fn tune(card: &Card, request: &Request, candidates: &Candidates, stop: StopSignal) -> Result<()> {
    let length = lengths::name(candidates.usual[0].shape.words());
    let bar = ProgressBar::new(Budget::TUNING.time.as_secs()).with_prefix(length.clone());
    bar.set_style(ProgressStyle::with_template("tuning {prefix} {wide_bar} {msg}")?);
    let show_progress = |search: &Search| {
        let best = search.fastest().map_or(0.0, |(_, timing)| timing.microseconds);
        bar.set_position(search.start.elapsed().as_secs());
        bar.set_message(format!("{} tried, best {best:.1} us", search.trials.len()));
    };
    let mut search = Search::new(card, request, &Budget::TUNING, &show_progress, stop);
    let fastest = search.run(candidates)?;
    bar.finish_and_clear();

    say(&format!(
        "{length} at exponent {} on {}\n{:>10}  {:24} -use",
        request.exponent, card.device.name, "us", "-fft"
    ))?;
    for Trial { plan, timing } in &search.trials {
        say(&match timing {
            Ok(timing) => format!("{:10.1}  {:24} {}", timing.microseconds, plan.shape, plan.knobs),
            Err(error) => format!("{:>10}  {:24} {} ({error:#})", "out", plan.shape, plan.knobs),
        })?;
    }
    let (Some(fastest), Some((baseline, _))) = (&fastest, search.timed().next()) else {
        bail!(EngineError::Device(format!("no transform of {length} works, so there is nothing to tune")));
    };

    // The fastest of many timings is partly luck, so it has to beat the baseline again.
    let (mut untuned, mut tuned) = (Repeats::default(), Repeats::default());
    for _ in 0..REPEATS {
        untuned.add(search.time(baseline)?.microseconds);
        tuned.add(search.time(fastest)?.microseconds);
    }
    let (winner, best) = if tuned.median() < untuned.median() { (fastest, &tuned) } else { (baseline, &untuned) };
    let (before, after, spread) = (untuned.median(), best.median(), 100.0 * untuned.spread().max(best.spread()));
    let (ratio, Plan { shape, knobs, .. }) = (before / after, winner);
    say("  length  baseline us    best us  ratio  repeatability")?;
    say(&format!("{length:>8} {before:12.1} {after:10.1} {ratio:6.3} {spread:13.1}%  {shape} {knobs}\n"))?;

    // A job leaves its usual size only if the file has the times of both.
    if baseline.shape.size() != winner.shape.size() {
        save(card, baseline, before)?;
    }
    save(card, winner, after)
}

/// The user's own `-use` is left out, since it holds only for as long as it is given.
fn save(card: &Card, plan: &Plan, microseconds: f64) -> Result<()> {
    let found = plan.knobs.clone().without(&card.settings.knobs_for(plan.shape.words()));
    tuning_file::save(&card.device, &plan.shape, &found, microseconds)
}

/// The times of one plan, from the shortest.
#[derive(Default)]
struct Repeats(Vec<f64>);

impl Repeats {
    fn add(&mut self, microseconds: f64) {
        self.0.push(microseconds);
        self.0.sort_by(f64::total_cmp);
    }

    fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }

    /// The distance from the shortest time to the longest, as a share of the median.
    fn spread(&self) -> f64 {
        (self.0[self.0.len() - 1] - self.0[0]) / self.median()
    }
}
