//! Exact arithmetic on the host.

mod residue;

pub use residue::Residue;
