//! These also serve as the tests of the checked loop and of the Gerbicz check.

use super::*;
use crate::algo::testing::*;
use crate::algo::{CheckStatus, Halt, Symptom, bare, cert};
use crate::engine::faulty::{Fault, Faults};
use crate::engine::{EngineError, Exact};
use crate::math::{biguint, primes};
use crate::task::Outcome;

const PARAMS: Params =
    Params { residue_type: ResidueType::Fermat, known_factors: &[], block: Some(20), proof_power: 0 };
/// A small composite for tests that run many times.
const E: u32 = 1009;

fn test(exponent: u32, params: Params) -> Finding {
    run(&mut Exact::new(exponent), &mut MemoryHost::default(), params, None).unwrap()
}

fn fermat(exponent: u32) -> BigUint {
    BigUint::from(3u32).modpow(&(modulus(exponent) - 1u32), &modulus(exponent))
}

fn after_squarings(exponent: u32, count: u64) -> BigUint {
    BigUint::from(3u32).modpow(&(BigUint::from(1u32) << count), &modulus(exponent))
}

fn last_save(host: &MemoryHost) -> Option<PrpState> {
    host.saves.last().map(|save| match save {
        Checkpoint::Prp(state) | Checkpoint::Cert(state) => state.clone(),
        other => panic!("{other:?}"),
    })
}

/// Goes on from the state on a sound engine. Starting anew would give the same result, so that is ruled out.
fn resume(exponent: u32, params: Params, state: Option<PrpState>) -> Finding {
    let (mut host, iteration) = (MemoryHost::default(), state.as_ref().map_or(0, |state| state.iteration));
    let finding = run(&mut Exact::new(exponent), &mut host, params, state).unwrap();
    assert_eq!(host.reports[0].done, u64::from(iteration));
    finding
}

/// Resumes, and checks the result.
fn finish(state: Option<PrpState>) -> Finding {
    let finding = resume(E, PARAMS, state);
    assert_eq!(biguint(finding.residue.value()), fermat(E));
    finding
}

#[test]
fn every_small_exponent_gets_the_right_verdict_and_residue_of_each_type() {
    use ResidueType::*;
    for exponent in primes(2, 640).map(|prime| prime as u32) {
        let m = modulus(exponent);
        let powers = [(Fermat, &m - 1u32), (Euler, &m >> 1), (FermatPlus, &m + 1u32), (EulerPlus, (&m + 1u32) >> 1)];
        for ((residue_type, power), block) in powers.into_iter().zip([None, Some(10), Some(1), Some(6)]) {
            let finding = test(exponent, Params { residue_type, block, ..PARAMS });
            assert_eq!(finding.probable_prime, MERSENNE_EXPONENTS.contains(&exponent), "M{exponent} {residue_type:?}");
            assert_eq!(biguint(finding.residue.value()), BigUint::from(3u32).modpow(&power, &m), "M{exponent}");
        }
    }
}

#[test]
fn known_primes_are_found() {
    for exponent in MERSENNE_EXPONENTS {
        let finding = test(exponent, Params { block: None, proof_power: 3, ..PARAMS });
        assert!(finding.probable_prime && finding.residue.res64() == 1 && finding.errors == 0, "M{exponent}");
    }
}

#[test]
fn cofactors_are_judged() {
    let cases: [(u32, &[u64], bool); 5] = [
        (11, &[23], true),
        (29, &[233], false),
        (29, &[1103, 233], true),
        (1063, &[1_485_761_479], true),
        (10007, &[240_169, 60_282_169], false),
    ];
    for (exponent, factors, probable_prime) in cases {
        let known_factors = &factors.iter().map(|&factor| factor.into()).collect::<Vec<_>>();
        let finding = test(exponent, Params { residue_type: ResidueType::Cofactor, known_factors, ..PARAMS });
        assert_eq!(finding.probable_prime, probable_prime, "M{exponent}/{factors:?}");
        assert_eq!(finding.residue, test(exponent, PARAMS).residue);
    }
}

#[test]
fn the_saved_state_is_that_of_prpll() {
    // The low bits are those in a file that PRPLL v8.0 wrote.
    let mut host = MemoryHost::stopping_after(1000);
    assert_stopped(run(&mut Exact::new(10007), &mut host, Params { block: Some(200), ..PARAMS }, None));
    let state = last_save(&host).unwrap();
    assert_eq!((state.iteration, state.res64, state.product.res64()), (1000, 0x00daa82abf1895cf, 0xb280fb9f17eb21f9));
    // The block of the state wins over that of the job.
    let finding = resume(10007, PARAMS, Some(state));
    assert_eq!(finding.residue.res64(), 0x81fda3e5f3d030ef);
}

#[test]
fn reports_show_the_residue_of_their_own_iteration() {
    let mut host = MemoryHost::default();
    host.pace.log_step = 70;
    run(&mut Exact::new(E), &mut host, PARAMS, None).unwrap();
    for report in &host.reports {
        assert_eq!(report.res64, low_bits(&after_squarings(E, report.done)), "{report:?}");
    }
    assert_eq!(host.reports.iter().filter(|report| report.done % 70 == 0).count(), 15);
    let checked = host.reports.iter().filter(|report| report.status == CheckStatus::Passed).map(|report| report.done);
    assert_eq!(checked.collect::<Vec<_>>(), [40, 1000, 1020], "early, before the last block, and past the end");
    assert_eq!(last_save(&host).unwrap().iteration, 1000);
    assert_eq!(bare::prp(&mut Exact::new(E), 333).unwrap(), low_bits(&after_squarings(E, 333)));
}

#[test]
fn every_save_resumes_also_when_the_result_lies_on_a_block_boundary() {
    for (residue_type, block) in [(ResidueType::Fermat, 37), (ResidueType::Euler, 48)] {
        let (params, mut host) = (Params { residue_type, block: Some(block), ..PARAMS }, MemoryHost::eager());
        let whole = run(&mut Exact::new(E), &mut host, params, None).unwrap();
        assert_eq!(host.saves.len() as u32, (E - 2) / block);
        while let Some(state) = last_save(&host) {
            let resumed = resume(E, params, Some(state));
            assert_eq!(resumed.residue, whole.residue);
            host.saves.pop();
        }
    }
}

#[test]
fn a_stop_saves_within_a_block() {
    for polls_until_stop in 0..20 {
        let mut host = MemoryHost { polls_until_stop: Some(polls_until_stop), ..MemoryHost::default() };
        host.pace.log_step = 15;
        assert_stopped(run(&mut Exact::new(E), &mut host, PARAMS, None));
        let saved = last_save(&host).map_or(0, |state| state.iteration);
        assert_eq!(u64::from(saved), host.reports.last().unwrap().done);
        assert!(saved <= 15 * polls_until_stop + 20);
        finish(last_save(&host));
    }
}

#[test]
fn no_single_fault_changes_the_result_or_spoils_a_save() {
    const SMALL: u32 = 131;
    let right = fermat(SMALL);
    let (mut struck, mut caught) = (0, 0);
    for kind in [Fault::Flip, Fault::Zero, Fault::BadRead, Fault::Overflow] {
        for after in 0.. {
            let (mut engine, mut host) = (failing_once(SMALL, kind, after), MemoryHost::default());
            let finding = run(&mut engine, &mut host, PARAMS, None).unwrap();
            if engine.injected() == 0 {
                break;
            }
            assert_eq!(biguint(finding.residue.value()), right, "{kind:?} after {after}");
            assert_eq!(finding.errors as usize, host.count(CheckStatus::Failed));
            (struck, caught) = (struck + 1, caught + finding.errors);
            while let Some(state) = last_save(&host) {
                let resumed = resume(SMALL, PARAMS, Some(state));
                assert_eq!(resumed.residue, finding.residue, "{kind:?} after {after}");
                host.saves.pop();
            }
        }
    }
    assert!(struck > 600 && caught >= struck - 10, "{caught} of {struck}");
}

#[test]
fn frequent_faults_are_all_repaired() {
    for seed in 0..40 {
        let mut engine = faulty(E, Faults { seed, every: 250, ..Faults::new(Fault::Mixed) });
        let finding = run(&mut engine, &mut MemoryHost::default(), PARAMS, None).unwrap();
        assert!(biguint(finding.residue.value()) == fermat(E) && finding.errors > 2, "seed {seed}");
    }
}

#[test]
fn an_engine_that_cannot_be_trusted_is_given_up_with_its_errors_saved() {
    let cases = [
        (Faults { every: 300, after: 100, ..Faults::new(Fault::Persistent) }, Symptom::SameFailureTwice),
        (Faults { every: 5, after: 100, ..Faults::new(Fault::Flip) }, Symptom::TooManyFailures),
        (Faults { every: 1, after: 100, ..Faults::new(Fault::Zero) }, Symptom::TooManyFailures),
        (Faults { every: 1, after: 100, count: 1, ..Faults::new(Fault::Roundoff) }, Symptom::Roundoff(0.5)),
    ];
    for (faults, symptom) in cases {
        let mut host = MemoryHost::default();
        assert_eq!(halt(run(&mut faulty(E, faults), &mut host, PARAMS, None)), Halt::Unreliable(symptom));
        let failed_checks = host.count(CheckStatus::Failed) - usize::from(faults.kind == Fault::Roundoff);
        assert_eq!(finish(last_save(&host)).errors as usize, failed_checks, "{symptom:?}");
    }
}

#[test]
fn a_zero_in_a_report_brings_the_check_forward() {
    let mut host = MemoryHost::default();
    host.pace.log_step = 100;
    run(&mut failing_once(E, Fault::Zero, 150), &mut host, PARAMS, None).unwrap();
    assert_eq!(host.reports.iter().find(|report| report.status == CheckStatus::Failed).unwrap().done, 220);
}

#[test]
fn a_device_error_passes_through_and_leaves_a_good_save() {
    let mut host = MemoryHost::eager();
    let error = run(&mut failing_once(E, Fault::Device, 500), &mut host, PARAMS, None).unwrap_err();
    assert!(error.is::<EngineError>() && last_save(&host).unwrap().iteration > 100);
    finish(last_save(&host));
}

#[test]
fn a_bad_save_is_told_from_a_fault_while_loading() {
    let mut host = MemoryHost::stopping_after(100);
    assert_stopped(run(&mut Exact::new(E), &mut host, PARAMS, None));
    let good = last_save(&host).unwrap();
    let spoilt = [
        PrpState { res64: good.res64 ^ 1, ..good.clone() },
        PrpState { product: good.product.square(), ..good.clone() },
        PrpState { product: Residue::new(E, 0u32), res64: 0, ..good.clone() },
        PrpState { product: Residue::random(1013, 0), ..good.clone() },
        PrpState { block: 0, ..good.clone() },
        PrpState { block: 30, ..good.clone() },
        PrpState { iteration: 2000, ..good.clone() },
    ];
    for state in spoilt {
        assert!(matches!(halt(run(&mut Exact::new(E), &mut host, PARAMS, Some(state))), Halt::BadSave(_)));
    }
    for (kind, every, seed) in (0..20).flat_map(|seed| [(Fault::Persistent, 30, seed), (Fault::Zero, 3, seed)]) {
        let mut engine = faulty(E, Faults { every, seed, ..Faults::new(kind) });
        let result = run(&mut engine, &mut MemoryHost::default(), PARAMS, Some(good.clone()));
        assert!(matches!(halt(result), Halt::Unreliable(_)), "{kind:?} with seed {seed}");
    }
    for after in 0..80 {
        let mut engine = failing_once(E, Fault::Mixed, after);
        let finding = run(&mut engine, &mut MemoryHost::default(), PARAMS, Some(good.clone())).unwrap();
        assert_eq!(finding.residue, finish(None).residue, "after {after}");
    }
}

#[test]
fn cert_gives_the_oracles_hash_through_faults_and_a_stop() {
    let params = cert::Params { start: Residue::new(10007, 3u32), squarings: 500, block: Some(30) };
    for seed in 0..5 {
        let mut engine = faulty(10007, Faults { seed, every: 300, ..Faults::new(Fault::Mixed) });
        let mut host = MemoryHost::stopping_after(200);
        assert_stopped(cert::run(&mut engine, &mut host, params.clone(), None));
        let state = last_save(&host);
        let other = cert::Params { start: Residue::new(10007, 5u32), ..params.clone() };
        assert!(matches!(halt(cert::run(&mut engine, &mut host, other, state.clone())), Halt::BadSave(_)));
        let outcome = cert::run(&mut engine, &mut MemoryHost::default(), params.clone(), state).unwrap();
        let Outcome::Cert { mut hash, errors } = outcome else { panic!("{outcome:?}") };
        hash.reverse();
        assert_eq!(hex::encode(hash), "9fd1b7e30e3209f57c6503ff98e449e66148982d1943adbf3ff1c8c579ea730a");
        assert!(errors.gerbicz > 0, "seed {seed}");
    }
    let zero = cert::Params { start: Residue::new(10007, 0u32), ..params };
    assert!(cert::run(&mut Exact::new(10007), &mut MemoryHost::default(), zero, None).is_err());
}
