//! The number theory, written against [`crate::engine::Engine`] and [`Host`]. `docs/internals/checks.md` describes the checks.

mod background;
pub mod bare;
#[cfg(test)]
mod campaign;
pub mod cert;
mod checked;
mod gerbicz;
mod host;
mod ladder;
pub mod ll;
mod ops;
pub mod pm1;
pub mod proof;
pub mod prp;
#[cfg(test)]
mod testing;

pub use background::Background;
pub use host::{CheckStatus, Halt, Host, Pace, Phase, Progress, Symptom};
