//! Arithmetic modulo 2^E − 1, as the algorithms see it.
//!
//! An algorithm hands over a whole chain of [`Step`]s, so that a GPU engine can fuse across them. Calls may return
//! before the device has done the work. `load`, `read`, `res64`, `roundoff`, `ring` and `finish` wait for all that is queued.

#[cfg(test)]
pub mod conformance;
mod convolution;
mod exact;
pub mod faulty;

use std::any::Any;

use anyhow::Result;

use crate::fft::TRUSTED_ERROR;
use crate::math::Residue;
pub use convolution::{Convolution, Convolver, Multiplier, OtherEngine, Ring};
pub use exact::Exact;

pub trait Engine: Convolver {
    fn exponent(&self) -> u32;
    /// The engine's transform, or None if it uses none of its own.
    fn transform(&self) -> Option<Transform>;
    fn load(&mut self, value: &Residue) -> Result<Reg>;
    /// Reads the whole value, with a checksum across the bus. That costs as much as a few hundred squarings on a GPU.
    fn read(&mut self, x: &Reg) -> Result<Residue>;
    /// Reads the low 64 bits alone, which is cheap.
    fn res64(&mut self, x: &Reg) -> Result<u64>;
    fn copy(&mut self, x: &Reg) -> Result<Reg>;
    fn prepare(&mut self, x: &Reg) -> Result<Prepared>;
    /// Runs a chain of steps. Starting and ending one costs about one more step, so long chains are the cheapest. The
    /// call returns when no more than a fraction of a second's work is left in the device's queue.
    fn run(&mut self, x: &mut Reg, steps: &[Step]) -> Result<()>;
    /// Runs a chain of squares, and before each of them multiplies `product` by 2x. The factor 2 makes a skipped or
    /// repeated step show in the product.
    fn run_with_product(&mut self, x: &mut Reg, product: &mut Reg, squares: &[Step]) -> Result<()> {
        run_with_product_by_steps(self, x, product, squares)
    }
    /// The round-off seen since the last call.
    fn roundoff(&mut self) -> Result<Roundoff>;
    fn finish(&mut self) -> Result<()>;
    fn memory(&self) -> Memory;
}

/// Does what [`Engine::run_with_product`] does, by means of the engine's other operations.
pub fn run_with_product_by_steps(
    engine: &mut (impl Engine + ?Sized),
    x: &mut Reg,
    product: &mut Reg,
    squares: &[Step],
) -> Result<()> {
    let two = engine.load(&Residue::new(engine.exponent(), 2u32))?;
    let two = engine.prepare(&two)?;
    for &square in squares {
        let factor = engine.prepare(x)?;
        engine.run(product, &[Step::Mul(&factor), Step::Mul(&two)])?;
        engine.run(x, &[square])?;
    }
    Ok(())
}

/// One operation on the value x.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    /// x²
    Square,
    /// 3x²
    SquareTimes3,
    /// x² − 2^`bit`, with `bit` below the exponent.
    SquareMinus { bit: u32 },
    /// x·a
    Mul(&'a Prepared),
    /// x·(a − b)
    MulDiff(&'a Prepared, &'a Prepared),
}

impl Step<'_> {
    pub fn is_square(&self) -> bool {
        !matches!(self, Self::Mul(_) | Self::MulDiff(..))
    }
}

/// A number held by the engine that made it. Dropping it frees its memory.
pub type Reg = Held<kind::Number>;

/// A multiplier in the form that makes products cheapest. It is no longer a number, and cannot be read back.
pub type Prepared = Held<kind::Multiplier>;

pub mod kind {
    pub enum Number {}
    pub enum Multiplier {}
    pub enum Ring {}
}

/// An engine's own data, opaque to everybody else.
pub struct Held<Kind>(Box<dyn Any>, std::marker::PhantomData<Kind>);

impl<Kind> Held<Kind> {
    pub fn new(data: impl Any) -> Self {
        Self(Box::new(data), std::marker::PhantomData)
    }

    pub fn get<T: Any>(&self) -> &T {
        self.0.downcast_ref().expect("a value is used only with the engine that made it")
    }

    pub fn get_mut<T: Any>(&mut self) -> &mut T {
        self.0.downcast_mut().expect("a value is used only with the engine that made it")
    }
}

/// An engine's transform, as results and logs describe it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transform {
    /// The `fft-type` of results, such as `FP64`.
    pub kind: &'static str,
    pub words: u32,
    /// The text that `-fft` takes to ask for this very shape.
    pub spec: String,
}

/// The distance of a transform's outputs from whole numbers. At 0.5 the rounding can go the wrong way.
/// An integer transform gives their size as a share of its modulus instead. At 0.5 they overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Roundoff {
    /// The largest value in any step. The CPU engine, which has no transform, gives 0.
    pub worst: f32,
    /// Whether this comes from an integer transform. Its range has a wide margin, so a high value most likely shows a
    /// passing fault.
    pub is_overflow: bool,
}

impl Roundoff {
    pub fn is_too_high(self) -> bool {
        f64::from(self.worst) > TRUSTED_ERROR
    }

    pub fn has_overflowed(self) -> bool {
        self.is_overflow && self.is_too_high()
    }
}

/// Sizes in bytes, for planning how many values to hold.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// The device's memory for numbers and multipliers: all that is free, or all there is if the driver cannot tell.
    pub available: u64,
    pub per_reg: u64,
    pub per_prepared: u64,
}

/// The errors of an engine that a caller can do something about.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    /// There was no room for a new value or ring. The engine and the values it holds are still good.
    #[error("the device is out of memory")]
    OutOfMemory,
    /// The device failed or hung. The engine is of no more use.
    #[error("the device failed: {0}")]
    Device(String),
    /// The driver failed in a way that only a new process recovers from.
    #[error("the device failed: {0}")]
    NeedsNewProcess(String),
}
