//! The full check, which costs a product a step and sees every fault.
//!
//! From s' = s² − 2 follows s'² − 4 = s²(s² − 4). So from a term s_a to a later s_b, with W the product of the terms
//! from s_a up to the one before s_b,
//!
//! ```text
//! s_b² − 4 = (s_a² − 4) · W²
//! ```
//!
//! A fault in a term or in W breaks that for good. The identity alone would not notice a step that was skipped or done
//! twice, so the engine also doubles W in each step. Both sides are 0 if the buffers were zeroed, which counts as a fault.

use anyhow::Result;

use crate::checkpoint::LlTerm;
use crate::engine::{Engine, Reg, Step};

/// Whether `last` follows from `first`. `product` is what `run_with_product` made of 1 between them, and `shifts` is the
/// sum of the shifts that its factors had. The terms are loaded anew, so that what is checked is what will be saved.
pub fn passes(engine: &mut dyn Engine, first: &LlTerm, last: &LlTerm, product: &Reg, shifts: u32) -> Result<bool> {
    const LESS_FOUR: Step = Step::SquareMinus { bit: 2 };
    let (mut left, mut right, product) =
        (engine.load(&last.value)?, engine.load(&first.value)?, engine.prepare(product)?);
    engine.run(&mut left, &[LESS_FOUR])?;
    engine.run(&mut right, &[LESS_FOUR, Step::Mul(&product), Step::Mul(&product)])?;

    let doublings = 2 * (u64::from(shifts) + u64::from(last.iteration - first.iteration));
    let left = engine.read(&left)?.rotate_left((doublings % u64::from(engine.exponent())) as u32);
    Ok(!left.is_zero() && left == engine.read(&right)?)
}
