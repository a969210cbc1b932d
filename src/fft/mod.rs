//! Transform shapes, limits and tables: plain data, no device. `docs/engine.md` has the mathematics.

mod arithmetic;
pub mod butterflies;
pub mod field;
mod fixed_point;
pub mod lengths;
pub mod limits;
mod shape;
pub mod twiddles;
pub mod weights;
pub mod words;

pub use arithmetic::Arithmetic;
pub use shape::{Line, Shape};
