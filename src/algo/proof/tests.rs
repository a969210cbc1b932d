use md5::Md5;

use super::*;
use crate::algo::testing::*;
use crate::algo::{Halt, Phase, Status, prp};
use crate::checkpoint::{Checkpoint, Proof, PrpState};
use crate::engine::Exact;
use crate::engine::faulty::{Fault, Faults};
use crate::task::ResidueType;

const E: u32 = 1009;

fn job(proof_power: u32) -> prp::Job<'static> {
    prp::Job { residue_type: ResidueType::Fermat, known_factors: &[], block: Some(20), proof_power }
}

/// A finished test with its residues, and its proof.
fn proven(exponent: u32, power: u32) -> (MemoryHost, Proof) {
    let mut host = MemoryHost::default();
    let proof = prp::run(&mut Exact::new(exponent), &mut host, job(power), None).unwrap().proof.unwrap();
    (host, proof)
}

fn last_save(host: &MemoryHost) -> Option<PrpState> {
    let Some(Checkpoint::Prp(state)) = host.saves.last() else { return None };
    Some(state.clone())
}

fn is_valid(proof: &Proof) -> bool {
    verify(&mut Exact::new(proof.last.exponent()), &mut MemoryHost::default(), proof).unwrap()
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
        assert_eq!(prp::claim(&mut Exact::new(exponent), &proof, &[]).unwrap().0, exponent == 9941);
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
        let euler = prp::Job { residue_type: ResidueType::Euler, ..job(10) };
        let finding = prp::run(&mut Exact::new(exponent), &mut MemoryHost::default(), euler, None).unwrap();
        assert_eq!(finding.proof, Some(proof));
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
        let mut engine = faulty(E, Faults { seed, every: 900, ..Faults::new(Fault::Mixed) });
        let mut host = MemoryHost::default();
        let finding = prp::run(&mut engine, &mut host, job(4), None).unwrap();
        assert_eq!(finding.proof.as_ref(), Some(&right), "seed {seed}");
        let failures = host.reports.iter().filter(|report| report.status == Status::Failed);
        in_verification += failures.filter(|report| report.phase == Phase::Verify).count();
    }
    assert!(in_verification > 0);
}

#[test]
fn a_fault_while_building_means_building_again() {
    let (mut host, right) = proven(E, 4);
    for after in (0..900).step_by(50) {
        host.reports.clear();
        let proof = prove(&mut failing_once(E, Fault::Flip, after), &mut host, &right.last, 4).unwrap();
        assert_eq!(proof.as_ref(), Some(&right));
        assert_eq!(host.count(Status::Loaded), 2, "two verifications");
    }
}

#[test]
fn lost_or_wrong_residues_lower_the_power() {
    let power_with = |index: usize, replacement: Option<Residue>| {
        let (mut host, right) = proven(E, 6);
        let point = points(E, 6)[index];
        host.residues.remove(&point);
        host.residues.extend(replacement.map(|residue| (point, residue)));
        let proof = prove(&mut Exact::new(E), &mut host, &right.last, 6).unwrap();
        proof.inspect(|proof| assert!(right.middles.starts_with(&proof.middles))).map(|proof| proof.middles.len())
    };
    assert_eq!([0, 1, 15, 31].map(|index| power_with(index, None)), [Some(5), Some(4), Some(1), None]);
    assert_eq!([0, 1, 31].map(|index| power_with(index, Some(Residue::random(E, 1)))), [Some(5), Some(4), None]);
}

#[test]
fn a_resumed_test_keeps_only_the_residues_it_can_use() {
    let mut host = MemoryHost::stopping_after(600);
    halt(prp::run(&mut Exact::new(E), &mut host, job(2), None));
    host.pace.iteration_limit = None;
    let state = last_save(&host);
    let finding = prp::run(&mut Exact::new(E), &mut host, job(5), state.clone()).unwrap();
    assert_eq!((finding.proof, host.residues.len()), (Some(proven(E, 2).1), 3));
    assert_eq!(prp::run(&mut Exact::new(E), &mut MemoryHost::default(), job(5), state).unwrap().proof, None);
}

#[test]
fn building_can_be_stopped_anywhere_and_begun_again_from_the_last_block() {
    let (mut host, right) = proven(E, 4);
    let state = last_save(&host);
    assert_eq!(state.as_ref().unwrap().iteration, 1000);
    let proof = (0..).find_map(|polls_until_stop| {
        host.polls_until_stop = Some(polls_until_stop);
        let result = prp::run(&mut Exact::new(E), &mut host, job(4), state.clone());
        result
            .map_err(|error| assert_eq!(error.downcast_ref(), Some(&Halt::Stopped)))
            .ok()
            .map(|done| (polls_until_stop, done.proof))
    });
    assert!(matches!(proof, Some((20.., Some(proof))) if proof == right));
}
