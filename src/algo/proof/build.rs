//! Building a proof from the kept residues. After an interruption it simply starts again.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::merge::{Transcript, merge, merge_carefully};
use super::repair::Residues;
use super::schedule::points;
use super::verify::verify;
use crate::algo::ops::ensure_low;
use crate::algo::{Halt, Host, Symptom};
use crate::checkpoint::Proof;
use crate::engine::{Engine, Reg};
use crate::math::Residue;

/// A try at building the proof. Each rules out one more cause of a failed verification.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    Fast,
    /// Every step is repeated, which rules out a passing fault.
    Careful,
    /// The residues are checked too, which leaves the engine to blame.
    WithCheckedResidues,
}

/// A verified proof of this power, or None for the power 0.
pub(in crate::algo) fn prove(
    engine: &mut dyn Engine,
    host: &mut dyn Host,
    last: &Residue,
    power: u32,
) -> Result<Option<Proof>> {
    if power == 0 {
        return Ok(None);
    }
    for attempt in [Attempt::Fast, Attempt::Careful, Attempt::WithCheckedResidues] {
        let mut residues = Residues::new(host, last.exponent(), power);
        if attempt == Attempt::WithCheckedResidues {
            residues.replace_wrong_ones(engine)?;
        }
        log::info!("building the proof of power {power}");
        let fetch = &mut |engine: &mut dyn Engine, point| residues.get(engine, point);
        let proof = Builder { engine, fetch, careful: attempt != Attempt::Fast }.build(last, power)?;
        if verify(engine, host, &proof)? {
            return Ok(Some(proof));
        }
        log::warn!("the proof of power {power} failed its verification");
    }
    bail!(Halt::Unreliable(Symptom::InvalidProof))
}

/// Times the building of a proof from stand-in residues, without the disk and the verification.
pub fn time_build(engine: &mut dyn Engine, power: u32) -> Result<Duration> {
    let stand_in = Residue::random(engine.exponent(), 1);
    let start = Instant::now();
    Builder { engine, fetch: &mut |_, _| Ok(stand_in.clone()), careful: false }.build(&stand_in, power)?;
    Ok(start.elapsed())
}

struct Builder<'a> {
    engine: &'a mut dyn Engine,
    fetch: &'a mut dyn FnMut(&mut dyn Engine, u32) -> Result<Residue>,
    /// Whether to confirm every step by doing it twice.
    careful: bool,
}

impl Builder<'_> {
    fn build(&mut self, last: &Residue, power: u32) -> Result<Proof> {
        let mut transcript = Transcript::new(last);
        let (mut middles, mut challenges) = (Vec::new(), Vec::new());
        for level in 1..=power {
            let new_points: Vec<u32> = points(last.exponent(), level).into_iter().step_by(2).collect();
            let middle = self.middle(&new_points, &challenges)?;
            challenges.push(transcript.challenge(&middle));
            middles.push(middle);
        }
        Ok(Proof { last: last.clone(), middles })
    }

    fn middle(&mut self, points: &[u32], challenges: &[u64]) -> Result<Residue> {
        if self.careful {
            return self.fold_carefully(points, challenges);
        }
        let middle = self.fold(points, challenges)?;
        let roundoff = self.engine.roundoff()?;
        if roundoff.has_overflowed() {
            log::warn!("the transform overflowed, so a part of the proof is built again");
            return self.fold_carefully(points, challenges);
        }
        ensure_low(roundoff)?;
        self.engine.read(&middle)
    }

    /// Merges the residues at `points` in a tree, with one challenge for each level from the root down.
    fn fold(&mut self, points: &[u32], challenges: &[u64]) -> Result<Reg> {
        let Some((&h, deeper)) = challenges.split_first() else {
            let residue = (self.fetch)(self.engine, points[0])?;
            return self.engine.load(&residue);
        };
        let (left, right) = points.split_at(points.len() / 2);
        let (left, right) = (self.fold(left, deeper)?, self.fold(right, deeper)?);
        merge(self.engine, &left, h, &right)
    }

    fn fold_carefully(&mut self, points: &[u32], challenges: &[u64]) -> Result<Residue> {
        let Some((&h, deeper)) = challenges.split_first() else {
            return (self.fetch)(self.engine, points[0]);
        };
        let (left, right) = points.split_at(points.len() / 2);
        let (left, right) = (self.fold_carefully(left, deeper)?, self.fold_carefully(right, deeper)?);
        merge_carefully(self.engine, &left, h, &right)
    }
}
