//! The Jacobi check, which costs the device nothing and sees half of all faults.
//!
//! For k ≥ 1 the Jacobi symbol (s_k − 2 | M) is −1, since s_(k+1) − 2 = (s_k − 2) · s_(k−1)². A fault turns it to +1 half
//! of the time, and it stays so.

use anyhow::Result;
use malachite::base::num::arithmetic::traits::JacobiSymbol;

use crate::algo::Background;
use crate::algo::checked::FailedCheck;
use crate::checkpoint::LlTerm;
use crate::math::Residue;

/// Whether the term is one of 0, −2 and 2, through which a zeroed buffer passes, or is the other fixed point, −1.
pub fn is_stuck(value: &Residue) -> bool {
    let negated = Residue::new(value.exponent(), 0u32).sub(value);
    value.is_zero() || *value.value() == 2u32 || *negated.value() <= 2u32
}

pub fn passes_jacobi(term: &LlTerm) -> bool {
    let exponent = term.value.exponent();
    let less_two = term.value.sub(&Residue::new(exponent, 2u32));
    // The symbol is rightly 0 once a term has had a factor in common with M.
    term.iteration == 0 || (!is_stuck(&term.value) && less_two.value().jacobi_symbol(Residue::modulus(exponent)) != 1)
}

/// The Jacobi check of one term.
pub enum Jacobi {
    Idle,
    Running(Background<(LlTerm, bool)>),
    Failed(FailedCheck),
}

impl Jacobi {
    pub fn start(term: LlTerm) -> Result<Background<(LlTerm, bool)>> {
        Background::spawn(move || {
            let passed = passes_jacobi(&term);
            (term, passed)
        })
    }
}
