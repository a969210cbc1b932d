use num_bigint::BigUint;

use super::jacobi::passes_jacobi;
use super::*;
use crate::algo::testing::*;
use crate::algo::{CheckStatus, Symptom, bare};
use crate::engine::Exact;
use crate::engine::faulty::{Fault, Faults};
use crate::math::{biguint, primes};

const E: u32 = 1009;

/// s_0 to s_(E−2), by num-bigint.
fn terms(exponent: u32) -> Vec<BigUint> {
    let m = modulus(exponent);
    std::iter::successors(Some(BigUint::from(4u32)), |s| Some((s * s + &m - 2u32) % &m))
        .take(exponent as usize - 1)
        .collect()
}

/// Runs a test under the Jacobi check.
fn run(engine: &mut dyn Engine, host: &mut dyn Host, shift: Option<u32>, resume: Option<LlState>) -> Result<Outcome> {
    super::run(engine, host, shift, Check::Jacobi, resume)
}

fn right_res64(exponent: u32) -> u64 {
    low_bits(terms(exponent).last().unwrap())
}

fn res64_and_errors(result: Result<Outcome>) -> (u64, ErrorCounts) {
    let Ok(Outcome::Ll { res64, errors, .. }) = result else { panic!("{result:?}") };
    (res64, errors)
}

fn last_save(host: &MemoryHost) -> LlState {
    let Some(Checkpoint::Ll(state)) = host.saves.last() else { panic!("{:?}", host.saves) };
    state.clone()
}

fn resume(state: LlState) -> Result<Outcome> {
    run(&mut Exact::new(E), &mut MemoryHost::default(), None, Some(state))
}

#[test]
fn every_small_exponent_gets_the_right_verdict_and_residue_with_any_shift() {
    for exponent in primes(1, 1300).map(|prime| prime as u32).chain(MERSENNE_EXPONENTS) {
        let res64 = if exponent == 2 { 0 } else { right_res64(exponent) };
        for asked in [None, Some(0), Some(exponent - 1)] {
            let outcome = run(&mut Exact::new(exponent), &mut MemoryHost::default(), asked, None).unwrap();
            let Outcome::Ll { shift, .. } = outcome else { panic!("{outcome:?}") };
            let prime = MERSENNE_EXPONENTS.contains(&exponent);
            let (errors, fully_checked) = (ErrorCounts::default(), exponent <= 3);
            assert_eq!(outcome, Outcome::Ll { prime, res64, shift, errors, fully_checked }, "M{exponent}");
            assert!(exponent == 2 || asked.map_or((1..exponent).contains(&shift), |asked| asked == shift));
        }
    }
}

#[test]
fn reports_and_saves_show_terms_without_shift() {
    let terms = terms(E);
    let mut host = MemoryHost::stopping_after(777);
    host.pace.log_step = 7;
    assert_stopped(run(&mut Exact::new(E), &mut host, Some(123), None));
    assert!(host.reports.len() > 100);
    for report in &host.reports {
        assert_eq!(report.res64, low_bits(&terms[report.done as usize]), "{report:?}");
    }
    let state = last_save(&host);
    assert_eq!((state.latest.iteration, biguint(state.latest.value.value())), (777, terms[777].clone()));
    assert!(matches!(resume(state), Ok(Outcome::Ll { shift: 123, res64, .. }) if res64 == right_res64(E)));
    assert_eq!(bare::ll(&mut Exact::new(E), 333).unwrap(), low_bits(&terms[333]));
}

#[test]
fn a_term_that_fails_the_jacobi_check_is_refused_or_falls_back() {
    let term = |value| LlTerm { iteration: 500, value };
    let wrong = (0..).map(|seed| term(Residue::random(E, seed))).find(|term| !passes_jacobi(term)).unwrap();
    let right = term(Residue::new(E, crate::math::natural(&terms(E)[500])));
    let imported =
        |latest| LlState { latest, verified: None, fully_checked: false, shift: 77, errors: LlErrors::default() };

    assert_eq!(res64_and_errors(resume(imported(right))).0, right_res64(E));
    for latest in [wrong.clone(), term(Residue::new(E, 2u32)), LlTerm { iteration: E, ..wrong.clone() }] {
        assert!(matches!(halt(resume(imported(latest))), Halt::BadSave(_)));
    }
    let verified = Some(LlTerm { iteration: 1, value: Residue::new(E, 14u32) });
    let (res64, errors) = res64_and_errors(resume(LlState { verified, ..imported(wrong) }));
    assert_eq!((res64, errors.jacobi), (right_res64(E), 1));
}

#[test]
fn a_zeroed_buffer_never_changes_the_result() {
    const SMALL: u32 = 101;
    let mut caught = 0;
    for after in 0..u64::from(SMALL) + 20 {
        let result = run(&mut failing_once(SMALL, Fault::Zero, after), &mut MemoryHost::default(), Some(5), None);
        let (res64, errors) = res64_and_errors(result);
        assert_eq!(res64, right_res64(SMALL), "after {after}");
        caught += errors.jacobi;
    }
    assert!(caught >= SMALL - 3);
}

#[test]
fn a_stuck_term_is_never_saved() {
    let (terms, mut host) = (terms(E), MemoryHost::eager());
    let result = run(&mut failing_once(E, Fault::Zero, 300), &mut host, Some(5), None);
    assert_eq!(res64_and_errors(result).1.jacobi, 1);
    while !host.saves.is_empty() {
        let LlTerm { iteration, value } = last_save(&host).latest;
        assert_eq!(biguint(value.value()), terms[iteration as usize], "at {iteration}");
        host.saves.pop();
    }
}

/// `docs/internals/checks.md` quotes what this prints.
#[test]
fn half_of_all_flipped_bits_are_caught_and_then_repaired() {
    let (right, mut caught, mut missed) = (right_res64(E), 0, 0);
    for after in 0..u64::from(E) {
        let mut host = MemoryHost::default();
        match res64_and_errors(run(&mut failing_once(E, Fault::Flip, after), &mut host, Some(5), None)) {
            (res64, errors) if errors.jacobi > 0 => {
                assert!(res64 == right && host.count(CheckStatus::Failed) > 0, "after {after}");
                caught += 1;
            }
            (res64, _) => missed += u32::from(res64 != right),
        }
    }
    println!("{caught} of {} flipped bits that would change the result were caught", caught + missed);
    assert!((450..550).contains(&caught) && (450..550).contains(&missed));
}

#[test]
fn high_roundoff_is_counted_and_repaired_on_the_same_engine_if_it_does_not_come_again() {
    let mut engine = checked_failing_once(E, Fault::Roundoff, 500);
    let (res64, errors) =
        res64_and_errors(super::run(&mut engine, &mut MemoryHost::eager(), Some(5), Check::Full, None));
    assert!(res64 == right_res64(E) && errors.roundoff == 1 && errors.repeatable == 0, "{errors:?}");

    let result = run(&mut failing_once(E, Fault::Roundoff, 500), &mut MemoryHost::eager(), None, None);
    let (res64, errors) = res64_and_errors(result);
    assert_eq!((res64, errors.roundoff, errors.repeatable, errors.jacobi), (right_res64(E), 1, 0, 0));
}

#[test]
fn roundoff_that_comes_again_counts_as_repeatable() {
    for (check, after) in [(Check::Full, 0), (Check::Full, 900), (Check::Jacobi, 500)] {
        let mut engine = checked_faulty(E, Faults { every: 1, after, ..Faults::new(Fault::Roundoff) });
        let mut host = MemoryHost::default();
        assert_eq!(
            halt(super::run(&mut engine, &mut host, None, check, None)),
            Halt::Unreliable(Symptom::Roundoff(0.5))
        );
        let (res64, errors) = res64_and_errors(resume(last_save(&host)));
        assert_eq!((res64, errors.roundoff, errors.repeatable), (right_res64(E), 1, 1), "{check:?} after {after}");
    }
}

#[test]
fn an_overflow_is_repaired_on_the_same_engine_unless_it_never_stops() {
    for after in (0..1000).step_by(37) {
        let result = run(&mut failing_once(E, Fault::Overflow, after), &mut MemoryHost::eager(), None, None);
        let (res64, errors) = res64_and_errors(result);
        assert_eq!((res64, errors.roundoff, errors.jacobi), (right_res64(E), 1, 0), "after {after}");
    }
    let mut engine = faulty(E, Faults { every: 1, after: 500, ..Faults::new(Fault::Overflow) });
    assert_eq!(
        halt(run(&mut engine, &mut MemoryHost::default(), None, None)),
        Halt::Unreliable(Symptom::TooManyFailures)
    );
}

#[test]
fn retries_are_bounded() {
    let mut engine = faulty(E, Faults { every: 1, after: 500, ..Faults::new(Fault::Zero) });
    let result = run(&mut engine, &mut MemoryHost::default(), None, None);
    assert_eq!(halt(result), Halt::Unreliable(Symptom::TooManyFailures));
}

fn is_fully_checked(result: &Result<Outcome>) -> bool {
    matches!(result, Ok(Outcome::Ll { fully_checked: true, .. }))
}

#[test]
fn the_full_check_passes_every_small_exponent_with_any_shift() {
    for exponent in primes(2, 400).map(|prime| prime as u32).chain([521, 607]) {
        for shift in [None, Some(0), Some(exponent - 1)] {
            let result = super::run(&mut Exact::checked(exponent), &mut MemoryHost::eager(), shift, Check::Full, None);
            assert!(is_fully_checked(&result), "M{exponent}: {result:?}");
            assert_eq!(res64_and_errors(result), (right_res64(exponent), ErrorCounts::default()), "M{exponent}");
        }
    }
}

#[test]
fn only_a_test_that_was_fully_checked_throughout_says_so() {
    for (first, second) in [Check::Full, Check::Jacobi].into_iter().flat_map(|a| [(a, Check::Full), (a, Check::Jacobi)])
    {
        let mut host = MemoryHost::stopping_after(700);
        assert_stopped(super::run(&mut Exact::checked(E), &mut host, None, first, None));
        let mut state = last_save(&host);
        if first == Check::Jacobi {
            // The stop may have come before the first verdict, which would leave nothing to go on from.
            (state.verified, state.fully_checked) = (Some(state.latest.clone()), false);
        }
        let result = super::run(&mut Exact::checked(E), &mut MemoryHost::default(), None, second, Some(state));
        assert_eq!(is_fully_checked(&result), (first, second) == (Check::Full, Check::Full));
        assert_eq!(res64_and_errors(result).0, right_res64(E));
    }
}

#[test]
fn the_full_check_refuses_an_engine_without_the_step_check() {
    let result = super::run(&mut Exact::new(E), &mut MemoryHost::default(), None, Check::Full, None);
    assert!(result.unwrap_err().to_string().contains("checks every step"));
}
