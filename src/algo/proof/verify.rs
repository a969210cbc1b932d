//! Verifying a proof. The engine checks every step, so that a faulty device cannot turn the verdict either way.

use anyhow::{Result, ensure};

use super::merge::{Transcript, merge_residues};
use super::schedule::spans;
use crate::algo::gerbicz::Chain;
use crate::algo::ops::{default_block, require_step_check};
use crate::algo::{Host, Phase};
use crate::checkpoint::Proof;
use crate::engine::Engine;
use crate::math::Residue;
use crate::stop::Stopped;

/// Whether `proof.last` really is 3^(2^E). Nothing is saved: a stopped verification starts again.
pub fn verify(engine: &mut dyn Engine, host: &mut dyn Host, proof: &Proof) -> Result<bool> {
    require_step_check(engine)?;
    // A zero middle would make both sides zero, whatever the claim.
    if proof.last.is_zero() || proof.middles.iter().any(Residue::is_zero) {
        return Ok(false);
    }
    let exponent = engine.exponent();
    let mut transcript = Transcript::new(&proof.last);
    let (mut from, mut to, mut length) = (Residue::new(exponent, 3u32), proof.last.clone(), exponent);
    for (middle, half) in proof.middles.iter().zip(spans(exponent).skip(1)) {
        ensure!(!host.stop_requested(), Stopped);
        if length % 2 == 1 {
            to = merge_residues(engine, &to, 1, &to)?;
        }
        let h = transcript.challenge(middle);
        to = merge_residues(engine, middle, h, &to)?;
        from = merge_residues(engine, &from, h, middle)?;
        length = half;
    }
    if from.is_zero() {
        return Ok(false);
    }
    let chain = Chain::squarings(Phase::Verify, from, length, default_block(engine));
    Ok(chain.run(engine, host, None)?.value == to)
}
