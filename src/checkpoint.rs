//! The states that algorithms hand over to be saved. None depends on a device or a transform.

use crate::math::Residue;

/// A chain of squarings under the Gerbicz check, at a multiple of its block size.
#[derive(Clone, Debug, PartialEq)]
pub struct PrpState {
    pub iteration: u32,
    pub block: u32,
    /// The product of the values at all earlier multiples of the block. The current value follows from it.
    pub product: Residue,
    /// The low bits of the current value, which confirm that it was recovered correctly.
    pub res64: u64,
    /// Failed checks so far.
    pub errors: u32,
}
