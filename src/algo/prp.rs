//! The base-3 probable-prime test. With x_k = 3^(2^k) and M = 2^E − 1, a prime M has x_E = 3^(M+1) = 9.

use anyhow::Result;
use malachite::Natural;
use num_bigint::BigUint;

use super::gerbicz::Chain;
use super::ladder::Ladder;
use super::ops::{default_block, degree_of_power, repeat_until_two_agree};
use super::{Host, Phase, proof};
use crate::checkpoint::{Checkpoint, Proof, PrpState};
use crate::engine::Engine;
use crate::math::{Residue, natural};
use crate::task::ResidueType;

#[derive(Clone, Copy, Debug)]
pub struct Params<'a> {
    pub residue_type: ResidueType,
    /// The known factors, whose product must divide M.
    pub known_factors: &'a [BigUint],
    /// The block size for a new test. None takes the one that suits the engine.
    pub block: Option<u32>,
    /// The power of the proof, or 0 for none. Residues that the host lacks at the end are computed again.
    pub proof_power: u32,
}

/// The end of a test. It becomes an outcome once the proof is built and in a file.
#[derive(Debug)]
pub struct Finding {
    pub probable_prime: bool,
    /// The value that the residue type calls for.
    pub residue: Residue,
    pub errors: u32,
    /// The value 3^(2^E) and the power to prove it with. It is None if no proof was wanted, or E is too small for one.
    pub to_prove: Option<(Residue, u32)>,
}

pub fn run(engine: &mut dyn Engine, host: &mut dyn Host, params: Params, resume: Option<PrpState>) -> Result<Finding> {
    let exponent = engine.exponent();
    if exponent == 2 {
        // M2 is the base itself, about which the test says nothing.
        return Ok(Finding { probable_prime: true, residue: Residue::new(2, 1u32), errors: 0, to_prove: None });
    }
    let power = proof::possible_power(exponent, params.proof_power);
    let one_short = matches!(params.residue_type, ResidueType::Euler | ResidueType::EulerPlus);
    let block = params.block.unwrap_or_else(|| default_block(engine));
    let chain = Chain {
        points: proof::points(exponent, power),
        checkpoint: &|state| Some(Checkpoint::Prp(state)),
        ..Chain::squarings(Phase::Prp, Residue::new(exponent, 3u32), exponent - u32::from(one_short), block)
    };
    let finished = chain.run(engine, host, resume)?;
    let (probable_prime, residue) = judge(engine, params, &finished.value)?;
    if probable_prime && params.known_factors.is_empty() {
        host.found_probable_prime()?;
    }
    let last = if one_short { finished.value.square() } else { finished.value };
    Ok(Finding { probable_prime, residue, errors: finished.errors, to_prove: (power > 0).then_some((last, power)) })
}

/// The verdict and the type-1 or type-5 residue that a proof stands for, if it is valid.
pub fn claim(engine: &mut dyn Engine, proof: &Proof, known_factors: &[BigUint]) -> Result<(bool, Residue)> {
    let residue_type = if known_factors.is_empty() { ResidueType::Fermat } else { ResidueType::Cofactor };
    judge(engine, Params { residue_type, known_factors, block: None, proof_power: 0 }, &proof.last)
}

/// The verdict and the residue to report, from x_(E−1) for the Euler types and x_E for the others.
fn judge(engine: &mut dyn Engine, params: Params, x: &Residue) -> Result<(bool, Residue)> {
    let small = |value: u32| Residue::new(x.exponent(), value);
    let is_plus_or_minus = |value: u32| *x == small(value) || *x == small(0).sub(&small(value));
    Ok(match params.residue_type {
        ResidueType::Fermat => (*x == small(9), x.divide(9)),
        ResidueType::Euler => (is_plus_or_minus(3), x.divide(3)),
        ResidueType::FermatPlus => (*x == small(9), x.clone()),
        ResidueType::EulerPlus => (is_plus_or_minus(3), x.clone()),
        ResidueType::Cofactor => {
            // With M = F·N, 3^(N−1) = 1 modulo N gives x_E = 3^(F+1) modulo N; times F it holds modulo M.
            let known: Natural = params.known_factors.iter().map(natural).product();
            let power = &known + Natural::from(1u32);
            let degree = degree_of_power(x.exponent(), &power);
            let expected =
                repeat_until_two_agree(engine, degree, |engine, shift| Ladder::Three.power(engine, &power, shift))?;
            (x.sub(&expected).mul(&Residue::new(x.exponent(), known)).is_zero(), x.divide(9))
        }
    })
}

#[cfg(test)]
mod tests;
