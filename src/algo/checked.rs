//! The one loop that every long computation runs in: advance, check, then save or roll back.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::{CheckStatus, Halt, Host, Pace, Phase, Progress, Symptom};
use crate::checkpoint::Checkpoint;
use crate::engine::{Engine, Health, Verdict};
use crate::stop::Stopped;

/// The number of failed checks, with no progress between them, after which an engine is given up.
const MAX_FAILURES: u32 = 12;
/// The number of strides before the first check after a start or a failure.
const EARLY_CHECK: u64 = 2;

/// Work that has a position on the engine, and a good state at or before it on the host.
pub(super) trait Computation {
    fn phase(&self) -> Phase;
    fn position(&self) -> u64;
    fn end(&self) -> u64;
    /// The usual distance of one `advance`.
    fn stride(&self) -> u64;
    /// The distance that takes about as long as one squaring.
    fn scale(&self) -> u64 {
        1
    }
    /// The engine steps that remain, for work whose position does not move evenly with them.
    fn steps_left(&self) -> Option<u64> {
        None
    }
    /// Builds what `advance` needs, and says whether there was anything to build. That time is left out of the speed.
    fn set_up(&mut self, _: &mut dyn Engine, _: &mut dyn Host) -> Result<bool> {
        Ok(false)
    }
    /// Goes on for a fraction of a second, if possible no further than `limit`. Returns the engine steps taken.
    fn advance(&mut self, engine: &mut dyn Engine, host: &mut dyn Host, limit: u64) -> Result<u64>;
    fn res64(&mut self, engine: &mut dyn Engine) -> Result<u64>;
    fn can_check(&self) -> bool {
        true
    }
    fn wants_check(&mut self) -> bool {
        false
    }
    /// Checks the present state. A pass makes it the good one, and a failure is counted.
    fn check(&mut self, engine: &mut dyn Engine, host: &mut dyn Host) -> Result<Option<FailedCheck>>;
    /// Returns to the good state.
    fn roll_back(&mut self, engine: &mut dyn Engine) -> Result<()>;
    /// Whether the result reports round-off errors, and so has to tell the card's from the transform's.
    fn reports_roundoff_errors(&self) -> bool {
        false
    }
    fn count_roundoff_error(&mut self, _is_repetition: bool) {}
    /// Counts a fault that the engine has reported.
    fn count_fault(&mut self, verdict: Verdict);
    /// The fingerprint of a fault that the engine has reported, as in [`FailedCheck`].
    fn fingerprint(&self, res64: u64) -> u64 {
        res64
    }
    fn errors(&self) -> u32;
    /// The good state as a save. It is None for work that is never resumed, such as verifying a proof.
    fn checkpoint(&self) -> Option<Checkpoint>;
}

/// The place and the trace of a failed check. Two equal ones show a fault that is not random.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FailedCheck {
    pub position: u64,
    /// Some bits of the wrong value. They are 0 if it collapsed, which many different faults lead to, so 0 never counts
    /// as a repeat.
    pub fingerprint: u64,
}

/// Takes `work` through a passed check at its end. That last state is the caller's to save.
pub(super) fn run(work: &mut dyn Computation, engine: &mut dyn Engine, host: &mut dyn Host) -> Result<()> {
    let mut run = Run {
        schedule: Schedule::new(work),
        meter: Meter::start(work.position()),
        checked: work.position(),
        high_roundoff: None,
        work,
        engine,
        host,
    };
    if let Some(seen) = run.observe()? {
        run.report(CheckStatus::Loaded, seen);
    }
    run.until_end()
}

struct Run<'a> {
    work: &'a mut dyn Computation,
    engine: &'a mut dyn Engine,
    host: &'a mut dyn Host,
    schedule: Schedule,
    meter: Meter,
    /// The position of the good state.
    checked: u64,
    /// The position and the size of a high round-off whose steps are being tried again.
    high_roundoff: Option<(u64, f32)>,
}

impl Run<'_> {
    fn until_end(&mut self) -> Result<()> {
        let scale = self.work.scale();
        let distance = self.host.pace().iteration_limit.map_or(u64::MAX, |limit| limit.saturating_mul(scale));
        let stop_at = self.checked.saturating_add(distance);
        loop {
            // The user can change the intervals during a run.
            let (pace, from) = (self.host.pace(), self.work.position());
            let log_step = u64::from(pace.log_step.max(1)) * scale;
            let next_log = (from / log_step + 1) * log_step;
            let next_check = pace.check_step.map_or(u64::MAX, |step| (from + 1).next_multiple_of(step.into()));
            if from < self.work.end() {
                if from == self.checked && (from >= stop_at || self.host.stop_requested()) {
                    bail!(Stopped);
                }
                if self.work.set_up(self.engine, self.host)? {
                    self.meter = Meter::start(from);
                }
                let limit = if from < stop_at { next_log.min(stop_at) } else { next_log };
                self.meter.steps += self.work.advance(self.engine, self.host, limit.min(next_check))?;
                let (step_time, eta) = self.step_time_and_eta(Instant::now());
                self.host.advanced(self.work.position(), step_time, eta);
            }
            let position = self.work.position();
            let at_end = position == self.work.end();
            let stopping = position >= stop_at || self.host.stop_requested();
            let is_planned =
                position >= next_check || self.schedule.is_due(position, pace) || self.is_before_last_stride();
            let due = at_end || stopping || is_planned || self.work.wants_check();
            if due && self.work.can_check() {
                if self.check()? && at_end {
                    return Ok(());
                }
                self.save()?;
            } else if position >= next_log
                && let Some(seen) = self.observe()?
            {
                self.report(CheckStatus::Unchecked, seen);
                // Zeroed buffers leave PRP at 0 and LL at 2.
                if matches!(seen.res64, 0 | 2) {
                    self.schedule.due_at = position;
                }
            }
        }
    }

    /// Whether the work is one stride from its end. A save there spares redoing a test whose proof is interrupted, and
    /// lets others repeat the last seconds of a prime's test. Stage 2 has no such point, as its strides vary in length.
    fn is_before_last_stride(&self) -> bool {
        let (position, stride) = (self.work.position(), self.work.stride());
        self.work.phase() != Phase::Stage2 && position == self.work.end().saturating_sub(1) / stride * stride
    }

    fn check(&mut self) -> Result<bool> {
        let Some(seen) = self.observe()? else { return Ok(false) };
        let verdict = self.work.check(self.engine, self.host).inspect_err(|_| {
            // A check that waits for another thread may have a state to keep by the time it is stopped.
            if self.host.stop_requested() {
                self.save().unwrap_or_else(|error| log::error!("{error:#}"));
            }
        })?;
        let Some(failure) = verdict else {
            self.report(CheckStatus::Passed, seen);
            self.checked = self.work.position();
            self.schedule.passed(self.checked);
            self.high_roundoff.take_if(|(position, _)| *position <= self.checked);
            return Ok(true);
        };
        self.recover(failure, seen).map(|()| false)
    }

    fn recover(&mut self, failure: FailedCheck, seen: Observation) -> Result<()> {
        self.report(CheckStatus::Failed, seen);
        self.work.roll_back(self.engine)?;
        self.checked = self.work.position();
        self.meter = Meter::start(self.checked);
        if let Some(symptom) = self.schedule.failed(failure, self.checked) {
            self.save()?;
            bail!(Halt::Unreliable(symptom));
        }
        Ok(())
    }

    fn save(&mut self) -> Result<()> {
        self.work.checkpoint().map_or(Ok(()), |checkpoint| self.host.save(checkpoint))
    }

    /// Waits for the engine's verdict. A fault counts as a failed check: the work goes back, and the result is None.
    fn observe(&mut self) -> Result<Option<Observation>> {
        let res64 = self.work.res64(self.engine)?;
        let seen = Observation { res64, verdict: self.engine.verdict()?, at: Instant::now() };
        let fingerprint = match seen.verdict.health {
            Health::Sound => return Ok(Some(seen)),
            Health::Fault => {
                self.work.count_fault(seen.verdict);
                self.work.fingerprint(res64)
            }
            Health::TooShort => self.allow_second_try(seen).map(|()| 0)?,
        };
        self.recover(FailedCheck { position: self.work.position(), fingerprint }, seen)?;
        self.save().map(|()| None)
    }

    /// Counts a high round-off, and gives the engine up unless the steps deserve a second try. A fault of the card often
    /// shows as round-off too, but only a transform that is too short gives it again.
    fn allow_second_try(&mut self, seen: Observation) -> Result<()> {
        let (roundoff, first) = (seen.verdict.roundoff, self.high_roundoff);
        self.work.count_roundoff_error(first.is_some_and(|(_, first)| first == roundoff));
        if first.is_none() && (self.engine.checks_every_step() || self.work.reports_roundoff_errors()) {
            self.high_roundoff = Some((self.work.position(), roundoff));
            return Ok(());
        }
        self.report(CheckStatus::Failed, seen);
        self.save()?;
        bail!(Halt::Unreliable(Symptom::Roundoff(roundoff)))
    }

    /// Returns the time of a step and the ETA, both measured since the last report.
    fn step_time_and_eta(&self, now: Instant) -> (Option<Duration>, Option<Duration>) {
        let (done, elapsed) = (self.work.position(), now - self.meter.since);
        let share = |part: u64, whole: u64| (whole > 0).then(|| elapsed.mul_f64(part as f64 / whole as f64));
        let eta = match self.work.steps_left() {
            Some(steps) => share(steps, self.meter.steps),
            None => share(self.work.end() - done, done - self.meter.from),
        };
        (share(1, self.meter.steps), eta)
    }

    fn report(&mut self, status: CheckStatus, seen: Observation) {
        let (done, total) = (self.work.position(), self.work.end());
        let (step_time, eta) = self.step_time_and_eta(seen.at);
        self.host.report(&Progress {
            phase: self.work.phase(),
            status,
            done,
            total,
            res64: seen.res64,
            step_time,
            eta,
            roundoff: seen.verdict.roundoff,
            errors: self.work.errors(),
        });
        self.meter = Meter::start(done);
    }
}

#[derive(Clone, Copy)]
struct Observation {
    res64: u64,
    verdict: Verdict,
    at: Instant,
}

/// The work done since the last report.
struct Meter {
    since: Instant,
    from: u64,
    steps: u64,
}

impl Meter {
    fn start(from: u64) -> Self {
        Self { since: Instant::now(), from, steps: 0 }
    }
}

/// The times of the checks: one soon after the start, then by the clock. After a failure the gaps start small and double.
struct Schedule {
    stride: u64,
    last_check: Instant,
    due_at: u64,
    /// The distance to `due_at`, while recovering from a failure.
    gap: Option<u64>,
    last_failure: Option<FailedCheck>,
    /// The furthest position that a rollback has gone to.
    safe: u64,
    /// The number of rollbacks since `safe` last rose.
    failures: u32,
}

impl Schedule {
    fn new(work: &dyn Computation) -> Self {
        Self {
            stride: work.stride(),
            last_check: Instant::now(),
            due_at: work.position() + EARLY_CHECK * work.stride(),
            gap: None,
            last_failure: None,
            safe: work.position(),
            failures: 0,
        }
    }

    fn is_due(&self, position: u64, pace: Pace) -> bool {
        // The margin leaves time to finish a block, check it and write the file.
        position >= self.due_at || self.last_check.elapsed() >= pace.save_interval.mul_f64(0.98)
    }

    fn passed(&mut self, position: u64) {
        self.gap = self.gap.map(|gap| gap.saturating_mul(2));
        self.plan_from(position);
    }

    /// Returns a reason to give up, if there is one.
    fn failed(&mut self, failure: FailedCheck, back_to: u64) -> Option<Symptom> {
        let repeated = self.last_failure.replace(failure) == Some(failure) && failure.fingerprint != 0;
        self.failures = if back_to > self.safe { 1 } else { self.failures + 1 };
        self.safe = self.safe.max(back_to);
        self.gap = Some(if self.failures == 1 { EARLY_CHECK * self.stride } else { self.stride });
        self.plan_from(back_to);
        let exhausted = self.failures >= MAX_FAILURES;
        repeated.then_some(Symptom::SameFailureTwice).or(exhausted.then_some(Symptom::TooManyFailures))
    }

    fn plan_from(&mut self, position: u64) {
        self.last_check = Instant::now();
        self.due_at = self.gap.map_or(u64::MAX, |gap| position.saturating_add(gap));
        // Only a check at the very same place can tell whether a failure repeats.
        if let Some(failure) = self.last_failure.filter(|failure| failure.position > position) {
            self.due_at = self.due_at.min(failure.position);
        }
    }
}
