//! Iterations with no shift, save or second try, for comparing residues with other programs.

use anyhow::{Result, ensure};

use super::ops::{default_block, small};
use super::{Halt, Symptom};
use crate::engine::{Engine, Health, Step};

/// The low bits of 3^(2^`iterations`).
pub fn prp(engine: &mut dyn Engine, iterations: u64) -> Result<u64> {
    iterate(engine, 3, Step::Square, iterations)
}

/// The low bits of the Lucas-Lehmer term s_`iterations`.
pub fn ll(engine: &mut dyn Engine, iterations: u64) -> Result<u64> {
    iterate(engine, 4, Step::SquareMinus { bit: 1 }, iterations)
}

fn iterate(engine: &mut dyn Engine, start: u32, step: Step, iterations: u64) -> Result<u64> {
    let mut x = small(engine, start)?;
    let steps = vec![step; default_block(engine) as usize];
    for done in (0..iterations).step_by(steps.len()) {
        engine.run(&mut x, &steps[..(iterations - done).min(steps.len() as u64) as usize])?;
    }
    let verdict = engine.verdict()?;
    ensure!(!verdict.has_high_roundoff(), Halt::Unreliable(Symptom::Roundoff(verdict.roundoff)));
    ensure!(verdict.health == Health::Sound, Halt::Unreliable(Symptom::FailedStep));
    engine.res64(&x)
}
