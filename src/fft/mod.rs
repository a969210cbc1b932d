//! Transform shapes, limits and tables: plain data, no device. `docs/internals/engine.md` has the mathematics.

mod arithmetic;
pub mod butterflies;
mod capacity;
pub mod check_weights;
pub mod convolution;
mod cost;
mod double_tables;
pub mod field;
mod fixed_point;
mod integer_tables;
pub mod lengths;
pub mod limits;
mod shape;
mod size;
mod tables;
pub mod twiddles;
pub mod weights;
pub mod words;

pub use arithmetic::Arithmetic;
pub use capacity::TRUSTED_ERROR;
pub use shape::{Line, Shape};
pub use size::Size;
pub use tables::{Constant, Tables};

pub fn tables(shape: &Shape, exponent: u32) -> Box<dyn Tables> {
    match shape.arithmetic {
        Arithmetic::Fp64 => Box::new(double_tables::DoubleTables { shape: shape.clone(), exponent }),
        Arithmetic::Ntt => Box::new(integer_tables::IntegerTables::new(shape, exponent)),
    }
}
