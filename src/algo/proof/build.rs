//! Building a proof from the kept residues. After an interruption it simply starts again.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::merge::{Transcript, merge, merge_residues};
use super::repair::Residues;
use super::schedule::points;
use super::verify::verify;
use crate::algo::ops::{is_sound, read_if_sound, require_step_check};
use crate::algo::{Halt, Host, Symptom};
use crate::checkpoint::Proof;
use crate::engine::{Engine, Reg};
use crate::math::Residue;

/// Builds and verifies the proof of a test that has ended in `last`, on an engine that checks every step.
pub fn prove(engine: &mut dyn Engine, host: &mut dyn Host, last: &Residue, power: u32) -> Result<Proof> {
    require_step_check(engine)?;
    // The engine's faults are ruled out, so a proof that fails has a wrong residue in it.
    for checks_residues in [false, true] {
        let mut residues = Residues::new(host, last.exponent(), power);
        if checks_residues {
            residues.replace_wrong_ones(engine)?;
        }
        log::info!("building the proof of power {power}");
        let fetch = &mut |engine: &mut dyn Engine, point| residues.get(engine, point);
        let proof = Builder { engine, fetch }.build(last, power)?;
        if verify(engine, host, &proof)? {
            return Ok(proof);
        }
        log::warn!("the proof of power {power} failed its verification");
    }
    bail!(Halt::Unreliable(Symptom::InvalidProof))
}

/// Times the building of a proof from stand-in residues, without the disk and the verification.
pub fn time_build(engine: &mut dyn Engine, power: u32) -> Result<Duration> {
    let stand_in = Residue::random(engine.exponent(), 1);
    let start = Instant::now();
    Builder { engine, fetch: &mut |_, _| Ok(stand_in.clone()) }.build(&stand_in, power)?;
    Ok(start.elapsed())
}

struct Builder<'a> {
    engine: &'a mut dyn Engine,
    fetch: &'a mut dyn FnMut(&mut dyn Engine, u32) -> Result<Residue>,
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

    /// Merges the residues at `points` in a tree, with one challenge for each level from the root down. After a fault
    /// it builds each half on its own, so that frequent faults cost only small parts.
    fn middle(&mut self, points: &[u32], challenges: &[u64]) -> Result<Residue> {
        let Some((&h, deeper)) = challenges.split_first() else { return (self.fetch)(self.engine, points[0]) };
        if let Some(middle) = self.fold(points, challenges)?
            && let Some(middle) = read_if_sound(self.engine, &middle)?
        {
            return Ok(middle);
        }
        log::warn!("the engine has had a fault, so a part of the proof is built again");
        let (left, right) = points.split_at(points.len() / 2);
        let (left, right) = (self.middle(left, deeper)?, self.middle(right, deeper)?);
        merge_residues(self.engine, &left, h, &right)
    }

    /// Does the merges of `middle` without leaving the engine, or gives None once that has had a fault.
    fn fold(&mut self, points: &[u32], challenges: &[u64]) -> Result<Option<Reg>> {
        let Some((&h, deeper)) = challenges.split_first() else {
            // Computing a lost residue again would take the verdict on the merges so far for its own.
            if !is_sound(self.engine)? {
                return Ok(None);
            }
            let residue = (self.fetch)(self.engine, points[0])?;
            return self.engine.load(&residue).map(Some);
        };
        let (left, right) = points.split_at(points.len() / 2);
        let Some(left) = self.fold(left, deeper)? else { return Ok(None) };
        let Some(right) = self.fold(right, deeper)? else { return Ok(None) };
        merge(self.engine, &left, h, &right).map(Some)
    }
}
