//! The residues that a proof needs. The residues of one power are every second one of the next, so a power can always be lowered.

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

/// The highest power up to `wanted` that a test at `iteration` seems to have kept its residues for.
///
/// A test of one power less has at most half of the residues, so more than half of them must be there.
pub fn kept_power(exponent: u32, wanted: u32, iteration: u32, has_residue: impl Fn(u32) -> bool) -> u32 {
    let is_mostly_there = |&power: &u32| {
        let passed: Vec<_> = points(exponent, power).into_iter().take_while(|&point| point <= iteration).collect();
        passed.is_empty() || 2 * passed.iter().filter(|&&point| has_residue(point)).count() > passed.len()
    };
    (1..=possible_power(exponent, wanted)).rev().find(is_mostly_there).unwrap_or(0)
}
