//! Cert work: the long last step of verifying somebody else's proof, from a start value that the server chose.

use anyhow::{Result, ensure};

use super::gerbicz::Chain;
use super::ops::default_block;
use super::{Host, Phase, proof};
use crate::checkpoint::{Checkpoint, PrpState};
use crate::engine::Engine;
use crate::math::Residue;
use crate::task::{ErrorCounts, Outcome};

#[derive(Clone, Debug)]
pub struct Params {
    pub start: Residue,
    pub squarings: u32,
    /// The block size for a new run. None takes the one that suits the engine.
    pub block: Option<u32>,
}

pub fn run(engine: &mut dyn Engine, host: &mut dyn Host, params: Params, resume: Option<PrpState>) -> Result<Outcome> {
    ensure!(!params.start.is_zero(), "the start value is zero, so it is damaged; fetch it again");
    ensure!(
        params.squarings <= engine.exponent(),
        "no proof calls for more squarings than the exponent; correct the line"
    );
    let block = params.block.unwrap_or_else(|| default_block(engine));
    let chain = Chain {
        checkpoint: &|state| Some(Checkpoint::Cert(state)),
        ..Chain::squarings(Phase::Cert, params.start, params.squarings, block)
    };
    let finished = chain.run(engine, host, resume)?;
    let errors = ErrorCounts { gerbicz: finished.errors, ..ErrorCounts::default() };
    Ok(Outcome::Cert { hash: proof::hash(&[], &finished.value), errors })
}
