//! Computing proof residues again. Each follows from the one before it by squarings, and the first from 3.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::schedule::points;
use crate::algo::gerbicz::Chain;
use crate::algo::ops::{default_block, multiply, small};
use crate::algo::{Host, Phase};
use crate::engine::{Engine, Step};
use crate::math::Residue;
use crate::stop::Stopped;

/// The residues of one proof, as the host keeps them.
pub struct Residues<'a> {
    host: &'a mut dyn Host,
    /// Iteration 0, and then the proof's points.
    iterations: Vec<u32>,
}

impl<'a> Residues<'a> {
    pub fn new(host: &'a mut dyn Host, exponent: u32, power: u32) -> Self {
        Self { host, iterations: [vec![0], points(exponent, power)].concat() }
    }

    /// The residue at one of the points. If it is lost, it is computed again along with the lost ones just before it.
    pub fn get(&mut self, engine: &mut dyn Engine, point: u32) -> Result<Residue> {
        let wanted = self.iterations.partition_point(|&iteration| iteration < point);
        let mut index = wanted;
        let mut residue = loop {
            ensure!(!self.host.stop_requested(), Stopped);
            let iteration = self.iterations[index];
            match if index == 0 { Some(Residue::new(engine.exponent(), 3u32)) } else { self.host.residue(iteration) } {
                Some(residue) => break residue,
                None => index -= 1,
            }
        };
        if index < wanted {
            let from = self.iterations[index];
            log::warn!("the proof residue of iteration {point} is lost or damaged; computing it again from {from}");
        }
        for index in index + 1..=wanted {
            // A disk that comes back meanwhile spares the rest of the work.
            let found = if index < wanted { self.host.residue(self.iterations[index]) } else { None };
            residue = found.map_or_else(|| self.compute(engine, index, residue), Ok)?;
        }
        Ok(residue)
    }

    /// Finds the residues that are wrong although their files are whole, and computes them again.
    pub fn replace_wrong_ones(&mut self, engine: &mut dyn Engine) -> Result<()> {
        self.replace_wrong_among(engine, 1..self.iterations.len())
    }

    /// Halves the range until a single residue is left. The one before the range must be right.
    fn replace_wrong_among(&mut self, engine: &mut dyn Engine, indices: Range<usize>) -> Result<()> {
        if self.follow_from_one_another(engine, indices.clone())? {
            return Ok(());
        }
        let Range { start, end } = indices;
        if end - start > 1 {
            self.replace_wrong_among(engine, start..start.midpoint(end))?;
            return self.replace_wrong_among(engine, start.midpoint(end)..end);
        }
        log::warn!("the proof residue of iteration {} is wrong; computing it again", self.iterations[start]);
        let before = self.get(engine, self.iterations[start - 1])?;
        self.compute(engine, start, before).map(drop)
    }

    /// Whether each residue is the one before it squared n times. That then holds for their products too, so one chain
    /// of n squarings checks the whole range. Where the distance is a little over n, the excess is squared first.
    fn follow_from_one_another(&mut self, engine: &mut dyn Engine, indices: Range<usize>) -> Result<bool> {
        let shortest = indices.clone().map(|index| self.distance_to(index)).min().unwrap_or(0);
        let (mut starts, mut ends) = (small(engine, 1)?, small(engine, 1)?);
        let mut before = self.get(engine, self.iterations[indices.start - 1])?;
        for index in indices {
            let mut start = engine.load(&before)?;
            let excess = (self.distance_to(index) - shortest) as usize;
            if excess > 0 {
                engine.run(&mut start, &vec![Step::Square; excess])?;
            }
            multiply(engine, &mut starts, &start)?;
            before = self.get(engine, self.iterations[index])?;
            let end = engine.load(&before)?;
            multiply(engine, &mut ends, &end)?;
        }
        let (starts, ends) = (engine.read(&starts)?, engine.read(&ends)?);
        Ok(!starts.is_zero() && self.square(engine, starts, shortest)? == ends)
    }

    fn compute(&mut self, engine: &mut dyn Engine, index: usize, before: Residue) -> Result<Residue> {
        let residue = self.square(engine, before, self.distance_to(index))?;
        self.host.keep_residue(self.iterations[index], residue.clone())?;
        Ok(residue)
    }

    fn square(&mut self, engine: &mut dyn Engine, start: Residue, times: u32) -> Result<Residue> {
        let chain = Chain::squarings(Phase::Repair, start, times, default_block(engine).min(times));
        Ok(chain.run(engine, self.host, None)?.value)
    }

    fn distance_to(&self, index: usize) -> u32 {
        self.iterations[index] - self.iterations[index - 1]
    }
}
