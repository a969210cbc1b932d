//! Transform shapes, limits and tables: plain data, no device. `docs/engine.md` has the mathematics.

pub mod butterflies;
mod fixed_point;
pub mod lengths;
pub mod limits;
mod shape;
pub mod twiddles;
pub mod weights;
pub mod words;

pub use shape::{Line, Shape};
