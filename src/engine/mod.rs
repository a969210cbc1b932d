//! Arithmetic modulo 2^E − 1, as the algorithms see it.
//!
//! An algorithm hands over a whole chain of [`Step`]s, so that a GPU engine can fuse across them. Calls may return
//! before the device has done the work. `load`, `read`, `res64`, `verdict`, `ring` and `finish` wait for all that is queued.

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
    /// Whether the engine checks every step exactly, by the sums that `docs/internals/step-check.md` describes.
    fn checks_every_step(&self) -> bool;
    /// The verdict on all that the engine has done since the last call. If it checks every step, a value that was read
    /// before a sound verdict is right. Damage to a value at rest shows when that value is next used or read.
    fn verdict(&mut self) -> Result<Verdict>;
    /// Puts another value into `x` as a fault would, unknown to the step check. It serves only to inject faults.
    fn overwrite(&mut self, x: &mut Reg, value: &Residue) -> Result<()>;
    fn finish(&mut self) -> Result<()>;
    fn memory(&self) -> Memory;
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

/// An engine's judgement of a stretch of its own work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub health: Health,
    /// The largest distance of a transform's outputs from whole numbers. At 0.5 the rounding can go the wrong way.
    /// An integer transform gives their size as a share of its modulus instead, and the CPU engine gives 0.
    pub roundoff: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// The engine has seen nothing wrong.
    Sound,
    /// A value is wrong, most likely by a passing fault. The work may succeed if it is done again.
    Fault,
    /// The round-off is so high that the transform seems too short for the exponent.
    TooShort,
}

impl Verdict {
    /// Judges a stretch of work. `sums_hold` is true for an engine that keeps no sums.
    pub fn of(roundoff: f32, is_integer: bool, sums_hold: bool) -> Self {
        let health = match f64::from(roundoff) > TRUSTED_ERROR {
            // The range of an integer transform has so wide a margin that an overflow is nearly always a fault.
            true if is_integer => Health::Fault,
            true => Health::TooShort,
            false if sums_hold => Health::Sound,
            false => Health::Fault,
        };
        Self { health, roundoff }
    }

    pub fn has_high_roundoff(self) -> bool {
        f64::from(self.roundoff) > TRUSTED_ERROR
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
