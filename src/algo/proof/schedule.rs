//! Which residues a proof needs. Those of one power are every second one of the next, so a power can always be lowered.

use crate::algo::Host;

const MAX_POWER: u32 = 13;

/// The power that makes the least work for prover and certifier together, disk space permitting.
pub fn best_power(exponent: u32) -> u32 {
    let power = 10.0 + (f64::from(exponent) / 60e6).log(4.0).floor();
    possible_power(exponent, power.clamp(2.0, MAX_POWER.into()) as u32)
}

/// The bytes that the residues take, with their checksums, and the proof itself.
pub fn disk_space(exponent: u32, power: u32) -> u64 {
    if power == 0 { 0 } else { ((1 << power) + u64::from(power)) * (4 * u64::from(exponent.div_ceil(32)) + 4) }
}

/// Lowers `wanted` until the points are all different and below the exponent.
pub fn possible_power(exponent: u32, wanted: u32) -> u32 {
    (1..=wanted.min(u32::BITS)).rev().find(|&power| u64::from(power) << power <= u64::from(exponent)).unwrap_or(0)
}

/// The length of the claim after each halving, beginning with the whole test.
pub(super) fn spans(exponent: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(exponent), |span| Some(span.div_ceil(2)))
}

/// The 2^`power` − 1 iterations below the exponent whose residues are needed, ascending.
pub fn points(exponent: u32, power: u32) -> Vec<u32> {
    let halve = |starts: Vec<u32>, span| starts.into_iter().flat_map(|start| [start, start + span]).collect();
    spans(exponent).skip(1).take(power as usize).fold(vec![0], halve).split_off(1)
}

/// The highest power up to `wanted` for which the host has every residue that a test at `iteration` has passed.
pub(in crate::algo) fn usable_power(host: &mut dyn Host, exponent: u32, wanted: u32, iteration: u32) -> u32 {
    let wanted = possible_power(exponent, wanted);
    let is_complete = |&power: &u32| {
        points(exponent, power).into_iter().take_while(|&point| point <= iteration).all(|point| host.has_residue(point))
    };
    let power = (1..=wanted).rev().find(is_complete).unwrap_or(0);
    if power == 0 && wanted > 0 {
        log::warn!(
            "proof residues up to iteration {iteration} are missing, so the test will end without a proof; \
             to get one, delete its save files and start it again"
        );
    } else if power < wanted {
        log::warn!("some proof residues are missing, so the proof power is {power} instead of {wanted}");
    }
    power
}
