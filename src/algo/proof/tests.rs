use anyhow::Result;
use md5::{Digest, Md5};

use super::*;
use crate::algo::testing::*;
use crate::algo::{CheckStatus, Halt, Phase, Symptom, prp};
use crate::checkpoint::{Checkpoint, Proof, PrpState};
use crate::engine::faulty::{Fault, Faults};
use crate::engine::{Engine, Exact};
use crate::math::Residue;
use crate::task::ResidueType;

const E: u32 = 1009;

fn params(proof_power: u32) -> prp::Params<'static> {
    prp::Params { residue_type: ResidueType::Fermat, known_factors: &[], block: Some(20), proof_power }
}

/// A finished test with its residues, and its proof.
fn proven(exponent: u32, power: u32) -> (MemoryHost, Proof) {
    let mut host = MemoryHost::default();
    let proof = test_and_prove(&mut Exact::checked(exponent), &mut host, params(power), None).unwrap();
    (host, proof)
}

fn test_and_prove(
    engine: &mut dyn Engine,
    host: &mut MemoryHost,
    params: prp::Params,
    saved: Option<PrpState>,
) -> Result<Proof> {
    let (last, power) = prp::run(engine, host, params, saved)?.to_prove.unwrap();
    prove(engine, host, &last, power)
}

fn last_save(host: &MemoryHost) -> Option<PrpState> {
    let Some(Checkpoint::Prp(state)) = host.saves.last() else { return None };
    Some(state.clone())
}

fn is_valid(proof: &Proof) -> bool {
    verify(&mut Exact::checked(proof.last.exponent()), &mut MemoryHost::default(), proof).unwrap()
}

#[test]
fn proofs_are_those_of_prpll() {
    // The checksums are those of files made by PRPLL v8.0's proof code.
    for (exponent, power, md5) in
        [(10007, 4, "a262b6cffa03662880aca28206f635ff"), (9941, 3, "0855fb05e8cd23471f199dbe92b11c44")]
    {
        let (_, proof) = proven(exponent, power);
        let mut file = format!("PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER={power}\nNUMBER=M{exponent}\n").into_bytes();
        for residue in std::iter::once(&proof.last).chain(&proof.middles) {
            file.extend(residue.to_le_bytes(exponent.div_ceil(8) as usize));
        }
        assert_eq!(hex::encode(Md5::digest(file)), md5);
        assert_eq!(prp::claim(&mut Exact::checked(exponent), &proof, &[]).unwrap().0, exponent == 9941);
    }
}

#[test]
fn points_rise_stay_below_the_exponent_and_nest() {
    assert_eq!(points(10007, 3), [1251, 2502, 3753, 5004, 6255, 7506, 8757]);
    for exponent in 3..3000 {
        let power = possible_power(exponent, 99);
        let all = points(exponent, power);
        assert!(all.len() == (1 << power) - 1 && all.is_sorted_by(|a, b| a < b), "M{exponent}");
        assert!(all[0] > 0 && all[all.len() - 1] < exponent, "M{exponent}");
        assert_eq!(all.into_iter().skip(1).step_by(2).collect::<Vec<_>>(), points(exponent, power - 1));
    }
}

#[test]
fn the_best_power_is_prplls() {
    let exponents = [3, 11, 800_011, 14_999_999, 15_000_017, 136_279_841, 240_000_001, 999_999_937];
    assert_eq!(exponents.map(best_power), [1, 2, 6, 8, 9, 10, 11, 12]);
    assert_eq!(disk_space(136_279_841, 10) >> 30, 16);
}

#[test]
fn tiny_tests_and_those_that_end_one_short_have_proofs() {
    for exponent in [3, 5, 7, 11, 13, 61, 67, 101] {
        let (_, proof) = proven(exponent, 10);
        assert_eq!(proof.middles.len() as u32, possible_power(exponent, 10));
        let euler = prp::Params { residue_type: ResidueType::Euler, ..params(10) };
        assert_eq!(
            test_and_prove(&mut Exact::checked(exponent), &mut MemoryHost::default(), euler, None).unwrap(),
            proof
        );
    }
}

#[test]
fn any_change_makes_a_proof_invalid() {
    let (_, proof) = proven(E, 4);
    assert!(is_valid(&proof));
    for wrong in [Residue::new(E, 0u32), Residue::new(E, 9u32), Residue::random(E, 1)] {
        assert!(!is_valid(&Proof { last: wrong.clone(), ..proof.clone() }));
        for index in 0..proof.middles.len() {
            let mut changed = proof.clone();
            changed.middles[index] = wrong.clone();
            assert!(!is_valid(&changed));
        }
    }
}

#[test]
fn faults_in_every_phase_leave_the_same_proof() {
    let (_, right) = proven(E, 4);
    let mut in_verification = 0;
    for seed in 0..30 {
        let mut engine = checked_faulty(E, Faults { seed, every: 900, ..Faults::new(Fault::Mixed) });
        let mut host = MemoryHost::default();
        assert_eq!(test_and_prove(&mut engine, &mut host, params(4), None).unwrap(), right, "seed {seed}");
        let failures = host.reports.iter().filter(|report| report.status == CheckStatus::Failed);
        in_verification += failures.filter(|report| report.phase == Phase::Verify).count();
    }
    assert!(in_verification > 0);
}

#[test]
fn a_fault_while_building_costs_neither_the_engine_nor_a_second_verification() {
    let (mut host, right) = proven(E, 4);
    for (after, kind) in (0..900).step_by(25).zip([Fault::Flip, Fault::Overflow].into_iter().cycle()) {
        host.reports.clear();
        let mut engine = checked_failing_once(E, kind, after);
        assert_eq!(prove(&mut engine, &mut host, &right.last, 4).unwrap(), right);
        assert_eq!((engine.injected(), host.count(CheckStatus::Loaded)), (1, 1));
    }
}

#[test]
fn lost_or_wrong_residues_are_computed_again_and_no_others() {
    let (whole, right) = proven(E, 6);
    let all: Vec<_> = (0..63).collect();
    for indices in [&[0][..], &[31], &[62], &[14, 15, 16, 40], &all] {
        for replacement in [None, Some(Residue::random(E, 1)), Some(Residue::new(E, 0u32))] {
            let mut host = MemoryHost { residues: whole.residues.clone(), ..MemoryHost::default() };
            for point in indices.iter().map(|&index| points(E, 6)[index]) {
                host.residues.remove(&point);
                host.residues.extend(replacement.clone().map(|residue| (point, residue)));
            }
            assert_eq!(prove(&mut Exact::checked(E), &mut host, &right.last, 6).unwrap(), right);
            assert_eq!(host.residues, whole.residues);
            let chains =
                host.reports.iter().filter(|r| (r.phase, r.status) == (Phase::Repair, CheckStatus::Loaded)).count();
            let per_residue = if replacement.is_none() { 1 } else { 2 * 6 + 2 };
            assert!(chains <= indices.len() * per_residue, "{chains} chains for {indices:?}");
        }
    }
}

#[test]
fn a_bad_read_never_reaches_a_kept_residue() {
    let (whole, _) = proven(E, 4);
    for point in points(E, 4) {
        // A little over one operation goes to each squaring, so the fault waits for the read at a point.
        let (mut engine, mut host) = (failing_once(E, Fault::BadRead, (point + 30).into()), MemoryHost::default());
        assert_eq!(prp::run(&mut engine, &mut host, params(4), None).unwrap().errors, 1);
        assert!(host.residues == whole.residues && host.reports.iter().all(|report| report.phase != Phase::Repair));
    }
}

#[test]
fn an_engine_that_always_errs_in_the_same_way_is_blamed_and_not_the_proof() {
    let (mut host, right) = proven(E, 4);
    for kind in [Fault::Persistent, Fault::Zero] {
        let engine = || checked_faulty(E, Faults { every: 10, ..Faults::new(kind) });
        let unreliable = Halt::Unreliable(Symptom::TooManyFailures);
        assert_eq!(halt(verify(&mut engine(), &mut host, &right)), unreliable);
        assert_eq!(halt(prove(&mut engine(), &mut host, &right.last, 4)), unreliable);
    }
}

#[test]
fn the_power_of_a_test_shows_in_its_residues() {
    let kept = |power, iteration, lost: &[u32]| {
        kept_power(E, 6, iteration, |point| points(E, power).contains(&point) && !lost.contains(&point))
    };
    assert_eq!([kept(6, 600, &[]), kept(6, 600, &[16, 505]), kept(5, 600, &[]), kept(2, 600, &[])], [6, 6, 5, 2]);
    assert_eq!([kept(0, 15, &[]), kept(0, 100, &[]), kept(0, 600, &[])], [6, 3, 0]);
}

#[test]
fn building_can_be_stopped_anywhere_and_begun_again_from_the_last_block() {
    let (mut host, right) = proven(E, 4);
    let state = last_save(&host);
    assert_eq!(state.as_ref().unwrap().iteration, 1000);
    host.reports.clear();
    let proof = (0..).find_map(|polls_until_stop| {
        host.polls_until_stop = Some(polls_until_stop);
        let result = test_and_prove(&mut Exact::checked(E), &mut host, params(4), state.clone());
        result.map_err(|error| assert!(error.is::<crate::stop::Stopped>())).ok().map(|proof| (polls_until_stop, proof))
    });
    assert!(matches!(proof, Some((20.., proof)) if proof == right));
    assert!(host.reports.iter().all(|report| report.phase != Phase::Prp || report.done >= 1000));
}
