//! Pietrzak's proof that B = A^(2^s), for A = 3 and s = E.
//!
//! The prover gives the middle μ = A^(2^⌈s/2⌉). With h taken from a hash of all that was given so far, the claims
//! "A leads to μ" and "μ leads to B" merge into one of half the length: A^h·μ leads to μ^h·B, with B squared first
//! if s is odd. After P halvings, P being the power, the verifier does the remaining ⌈E/2^P⌉ squarings.

mod build;
mod merge;
mod repair;
mod schedule;
mod verify;

pub use build::{prove, time_build};
pub(super) use merge::hash;
pub use schedule::{best_power, disk_space, kept_power, points, possible_power};
pub use verify::verify;

#[cfg(test)]
mod tests;
