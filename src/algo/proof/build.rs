//! Building a proof from the kept residues. It changes nothing, so after an interruption it simply starts again.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Transcript, merge, merge_carefully, points, verify};
use crate::algo::ops::ensure_low_roundoff;
use crate::algo::{Halt, Host};
use crate::checkpoint::Proof;
use crate::engine::{Engine, Reg};
use crate::math::Residue;

/// Verifying takes twice as long with each lower power, so below this a proof is not built on mere hope.
const LOWEST_GUESS: u32 = 4;

/// A verified proof of the highest power up to `power` that the residues allow.
pub(in crate::algo) fn prove(
    engine: &mut dyn Engine,
    host: &mut dyn Host,
    last: &Residue,
    mut power: u32,
) -> Result<Option<Proof>> {
    let mut careful = false;
    while power > 0 {
        log::info!("building the proof of power {power}");
        let mut fetch = |point| {
            ensure!(!host.stop_requested(), Halt::Stopped);
            host.residue(point).ok_or_else(|| Lost(point).into())
        };
        let proof = Builder { engine, fetch: &mut fetch, careful }.build(last, power)?;
        power = proof.middles.len() as u32;
        if power == 0 {
            break;
        }
        if verify(engine, host, &proof)? {
            return Ok(Some(proof));
        }
        log::warn!("the proof of power {power} failed its verification");
        // If even careful arithmetic fails, a residue is wrong, and a lower power may do without it.
        if careful {
            power = if power > LOWEST_GUESS { power - 1 } else { 0 };
        }
        careful = true;
        if power == 0 {
            log::warn!("no valid proof can be made, so the result goes without one");
        }
    }
    Ok(None)
}

/// Times the building of a proof from stand-in residues, without the disk and the verification.
pub fn time_build(engine: &mut dyn Engine, power: u32) -> Result<Duration> {
    let stand_in = Residue::random(engine.exponent(), 1);
    let start = Instant::now();
    Builder { engine, fetch: &mut |_| Ok(stand_in.clone()), careful: false }.build(&stand_in, power)?;
    Ok(start.elapsed())
}

struct Builder<'a> {
    engine: &'a mut dyn Engine,
    fetch: &'a mut dyn FnMut(u32) -> Result<Residue>,
    /// Whether to confirm every step by doing it twice.
    careful: bool,
}

impl Builder<'_> {
    /// The middles of a lower power are the first ones of a higher, so a lost residue just ends the proof early.
    fn build(&mut self, last: &Residue, power: u32) -> Result<Proof> {
        let mut transcript = Transcript::new(last);
        let (mut middles, mut challenges) = (Vec::new(), Vec::new());
        for level in 1..=power {
            let new_points: Vec<u32> = points(last.exponent(), level).into_iter().step_by(2).collect();
            let middle = match self.middle(&new_points, &challenges) {
                Err(lost) if lost.is::<Lost>() => {
                    let reached = middles.len();
                    log::warn!("{lost}, which lowers the proof power from {power} to {reached}");
                    break;
                }
                other => other?,
            };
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
        ensure_low_roundoff(self.engine)?;
        self.engine.read(&middle)
    }

    /// Merges the residues at `points` in a tree, with one challenge for each level from the root down.
    fn fold(&mut self, points: &[u32], challenges: &[u64]) -> Result<Reg> {
        let Some((&h, deeper)) = challenges.split_first() else {
            return self.engine.load(&(self.fetch)(points[0])?);
        };
        let (left, right) = points.split_at(points.len() / 2);
        let (left, right) = (self.fold(left, deeper)?, self.fold(right, deeper)?);
        merge(self.engine, &left, h, &right)
    }

    fn fold_carefully(&mut self, points: &[u32], challenges: &[u64]) -> Result<Residue> {
        let Some((&h, deeper)) = challenges.split_first() else {
            return (self.fetch)(points[0]);
        };
        let (left, right) = points.split_at(points.len() / 2);
        let (left, right) = (self.fold_carefully(left, deeper)?, self.fold_carefully(right, deeper)?);
        merge_carefully(self.engine, &left, h, &right)
    }
}

#[derive(Debug)]
struct Lost(u32);

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the proof residue of iteration {} is lost or damaged", self.0)
    }
}

impl std::error::Error for Lost {}
