//! Exact arithmetic on the host.

mod dickman;
mod primes;
mod residue;

use malachite::Natural;
use num_bigint::BigUint;

pub use dickman::rho;
pub use primes::primes;
pub use residue::Residue;

/// Converts a factor for arithmetic with residues, at whose size only `Natural` is fast enough.
pub fn natural(number: &BigUint) -> Natural {
    Natural::from_owned_limbs_asc(number.to_u64_digits())
}

pub fn biguint(number: &Natural) -> BigUint {
    BigUint::new(number.limbs().flat_map(|limb| [limb as u32, (limb >> 32) as u32]).collect())
}
