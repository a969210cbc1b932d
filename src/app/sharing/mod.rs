//! Leaves the card to its owner: for a while, for a share of the time, or once the task has ended.

mod battery;
pub mod finish;
mod pause;
mod programs;
mod throttle;

pub use pause::Pause;
pub use throttle::{Throttle, Throttled};
