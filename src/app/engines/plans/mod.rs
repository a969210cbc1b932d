//! Chooses the plan that a request gets. `docs/internals/plans.md` explains the choice.
//!
//! `candidates` lists the plans that may be fastest, `search` times them, and `fallbacks` stands behind the winner.

mod candidates;
pub mod fallbacks;
pub mod search;
pub mod timing;
pub mod tuning_file;

pub use candidates::{Candidates, Chooser};

use crate::gpu::Plan;

/// The plan as `-fft` and `-use` would ask for it.
pub fn describe(plan: &Plan) -> String {
    if plan.knobs == Default::default() {
        plan.shape.to_string()
    } else {
        format!("{} -use {}", plan.shape, plan.knobs)
    }
}
