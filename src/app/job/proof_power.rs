//! Chooses the power of a proof: one that fits the disk, and that the test has kept its residues for.

use std::io::{self, ErrorKind};

use anyhow::{Context, Result};
use indicatif::HumanBytes;

use crate::algo::proof;
use crate::files::ProofResidues;

/// The most saves that room is kept for. A larger `-save` only means "keep them all".
const MAX_SAVES_RESERVED: u64 = 20;

/// The other claims on the disk, besides this test's residues.
#[derive(Clone, Copy)]
pub struct OtherNeeds {
    /// The number of workers in the process, this one included.
    pub workers: usize,
    pub save_generations: usize,
    /// The most that the user allows for the residues of all the workers.
    pub max_bytes: Option<u64>,
}

/// The power that is wanted, or the highest below it that fits the worker's share of the disk.
pub fn fit_to_disk(residues: &ProofResidues, exponent: u32, wanted: u32, others: OtherNeeds) -> Result<u32> {
    if wanted == 0 {
        return Ok(0);
    }
    let bytes_each = residues.bytes_each();
    let kept = proof::points(exponent, wanted).into_iter().filter(|&point| residues.has(point)).count() as u64;
    let for_saves = (others.save_generations as u64).min(MAX_SAVES_RESERVED) * bytes_each + bytes_each;
    let share = share(residues.room()?, kept * bytes_each, others.workers as u64, for_saves)?;
    let allowed = others.max_bytes.map_or(u64::MAX, |bytes| bytes / others.workers as u64);
    let remedy = if allowed < share { "raise -maxDisk" } else { "free some space or use -tmpDir" };
    let share = share.min(allowed);

    let power = highest_within(share, exponent, wanted);
    let (needed, share) = (HumanBytes(proof::disk_space(exponent, wanted)), HumanBytes(share));
    if power == wanted {
        log::info!("a proof of power {power} will take {needed} of disk");
    } else {
        let instead = if power == 0 { "there will be no proof".into() } else { format!("using power {power}") };
        log::warn!(
            "a proof of power {wanted} needs {needed} of disk, but there is room for {share}: {instead}; {remedy}"
        );
    }
    Ok(power)
}

pub struct ChosenPower {
    pub power: u32,
    /// The power that the saves are to record.
    pub to_record: u32,
}

/// Chooses the power, up to `wanted`, for a test that has come to `iteration`. `recorded` is the power in its save.
///
/// Residues that the test once had are computed again at its end. Those of a higher power than it ever had are not.
pub fn resume(
    residues: &ProofResidues,
    exponent: u32,
    wanted: u32,
    iteration: u32,
    recorded: Option<u32>,
) -> ChosenPower {
    let recorded = recorded.unwrap_or(0);
    let power = proof::kept_power(exponent, wanted, iteration, |point| residues.has(point)).max(recorded.min(wanted));
    if power == 0 && wanted > 0 {
        log::warn!(
            "proof residues up to iteration {iteration} are missing, so the test will end without a proof; \
             to get one, delete its save files and start it again"
        );
    } else if power < wanted {
        log::warn!("some proof residues are missing, so the proof power is {power} instead of {wanted}");
    }
    let missing = |power| {
        let passed = proof::points(exponent, power).into_iter().take_while(|&point| point <= iteration);
        passed.filter(|&point| !residues.has(point)).count()
    };
    if let count @ 1.. = missing(power) {
        let folder = residues.folder().display();
        log::warn!("{folder} lacks {count} of the proof residues; unless they come back, the end computes them again");
    }
    // While the residues' disk is away, the room on another disk must not lower the power for good.
    ChosenPower { power, to_record: if missing(recorded) > 0 { power.max(recorded) } else { power } }
}

/// The bytes that a test's residues may take. `room` includes those that it has `taken` already.
/// A disk that is quite full is an error: to go on without residues would lose the proof for good.
fn share(room: u64, taken: u64, workers: u64, for_saves: u64) -> Result<u64> {
    let spare = (room.saturating_sub(taken) / workers).checked_sub(for_saves);
    let spare = spare.ok_or(io::Error::from(ErrorKind::StorageFull));
    Ok(taken + spare.context("the disk is full; free some space, or use -tmpDir, a lower -save or -proof 0")?)
}

fn highest_within(bytes: u64, exponent: u32, wanted: u32) -> u32 {
    (1..=wanted).rev().find(|&power| proof::disk_space(exponent, power) <= bytes).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::failure::Failure;

    const GIB: u64 = 1 << 30;

    fn power_at_136m(free: u64, taken: u64, workers: u64) -> Result<u32> {
        Ok(highest_within(share(free + taken, taken, workers, GIB / 10)?, 136_279_841, 10))
    }

    #[test]
    fn the_power_follows_the_workers_share() {
        assert_eq!(power_at_136m(17 * GIB, 0, 1).unwrap(), 10);
        assert_eq!(power_at_136m(16 * GIB, 0, 1).unwrap(), 9);
        assert_eq!(power_at_136m(17 * GIB, 0, 4).unwrap(), 7);
        assert_eq!(power_at_136m(GIB / 9, 0, 1).unwrap(), 0);
    }

    #[test]
    fn a_resumed_test_keeps_the_room_that_it_has() {
        assert_eq!(power_at_136m(4 * GIB, 15 * GIB, 2).unwrap(), 10);
    }

    #[test]
    fn a_full_disk_is_an_error_and_not_the_end_of_the_proof() {
        for taken in [0, 15 * GIB] {
            assert_eq!(Failure::of(&power_at_136m(4096, taken, 1).unwrap_err()), Failure::Disk);
        }
    }
}
