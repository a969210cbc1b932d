//! Seeded faults of every kind against all the work that relies on the step check. `docs/internals/step-check.md` quotes
//! what these tests print.

use anyhow::Result;
use num_bigint::BigUint;

use super::testing::*;
use super::{ll, pm1, proof, prp};
use crate::checkpoint::{Checkpoint, Pm1State};
use crate::engine::faulty::{Fault, Faults};
use crate::engine::{Engine, Exact};
use crate::math::{Residue, biguint};
use crate::task::{Outcome, Pm1Request, ResidueType};

const KINDS: [Fault; 10] = {
    use Fault::*;
    [Flip, Zero, Mixed, BadRead, Persistent, Roundoff, Overflow, Skip, Repeat, Device]
};

/// Does a piece of work, from the host's last save if there is one, and says whether its result and saves are right.
type Work = Box<dyn Fn(&mut dyn Engine, &mut MemoryHost) -> Result<bool>>;

struct Trial {
    name: &'static str,
    exponent: u32,
    /// A little under the number of operations that the work takes.
    operations: u64,
    work: Work,
}

fn ll_test() -> Trial {
    const E: u32 = 311;
    let next = |term: &BigUint| Some((term * term + modulus(E) - 2u32) % modulus(E));
    let terms: Vec<_> = std::iter::successors(Some(4u32.into()), next).take(E as usize - 1).collect();
    let work: Work = Box::new(move |engine, host| {
        let saved = if let Some(Checkpoint::Ll(state)) = host.saves.last() { Some(state.clone()) } else { None };
        // With no shift, a step that is skipped or repeated leaves a true term at the wrong iteration.
        let shift = if host.pace.save_interval.is_zero() { 0 } else { 77 };
        let Outcome::Ll { res64, fully_checked, .. } = ll::run(engine, host, Some(shift), ll::Check::Full, saved)?
        else {
            unreachable!()
        };
        let is_right = |save: &Checkpoint| matches!(save, Checkpoint::Ll(state) if biguint(state.latest.value.value()) == terms[state.latest.iteration as usize]);
        Ok(fully_checked && res64 == low_bits(&terms[E as usize - 2]) && host.saves.iter().all(is_right))
    });
    Trial { name: "LL", exponent: E, operations: 300, work }
}

/// M59 has the factor 179951, whose k is 25·61, and 3203431780337, whose k has the larger prime 8060489.
fn factoring(name: &'static str, method: pm1::MethodKind, b2: u64, operations: u64) -> Trial {
    const E: u32 = 59;
    let x = BigUint::from(3u32).modpow(&(2u64 * 59 * 16 * 9 * 25 * 7 * 11 * 13 * 17 * 19 * 23).into(), &modulus(E));
    let request = Pm1Request { b1: Some(25), b2: Some(b2), ..Pm1Request::default() };
    let params = pm1::Params { request, method: Some(method), max_memory: Some(400), ..pm1::Params::default() };
    let run = move |engine: &mut dyn Engine, host: &mut MemoryHost| {
        let saved = if let Some(Checkpoint::Pm1(state)) = host.saves.last() { Some(state.clone()) } else { None };
        let stage1 = pm1::run_stage1(engine, host, params, saved)?;
        pm1::run_stage2(engine, host, params, &stage1, None)?.wait(host)
    };
    let work: Work = Box::new(move |engine, host| {
        let Outcome::Pm1 { factors, .. } = run(engine, host)? else { unreachable!() };
        let is_right = |save: &Checkpoint| match save {
            Checkpoint::Pm1(Pm1State::Stage2(state)) => {
                let has_factor = biguint(state.product.value()) % 179_951u32 == BigUint::ZERO;
                biguint(state.base.value()) == x && (has_factor || state.covered_to < 61)
            }
            _ => true,
        };
        Ok(factors.contains(&179_951u32.into()) == (b2 >= 61) && host.saves.iter().all(is_right))
    });
    Trial { name, exponent: E, operations, work }
}

fn proving() -> Trial {
    const E: u32 = 131;
    let params = prp::Params { residue_type: ResidueType::Fermat, known_factors: &[], block: None, proof_power: 3 };
    let mut tested = MemoryHost::default();
    let (last, power): (Residue, _) =
        prp::run(&mut Exact::new(E), &mut tested, params, None).unwrap().to_prove.unwrap();
    let right = proof::prove(&mut Exact::checked(E), &mut tested, &last, power).unwrap();
    let work: Work = Box::new(move |engine, host| {
        host.residues = tested.residues.clone();
        let proof = proof::prove(engine, host, &last, power)?;
        // A repair would show that the build had gone wrong unseen, and that only the verification noticed.
        Ok(proof == right && host.reports.iter().all(|report| report.phase != super::Phase::Repair))
    });
    Trial { name: "proof", exponent: E, operations: 1000, work }
}

fn trials() -> [Trial; 5] {
    use pm1::MethodKind::*;
    [
        ll_test(),
        factoring("short stage 1", Pairing, 1, 250),
        factoring("pairing", Pairing, 400, 600),
        factoring("polynomial", Polynomial, 400, 600),
        proving(),
    ]
}

/// Gives the number of faults that were injected, and the number of runs that went wrong. Where the work gives up its
/// engine, a sound one takes over from the last save, as under the supervisor.
fn attack(trial: &Trial, runs: u64, hides_faults: bool) -> (u64, u64) {
    let (mut random, mut injected, mut wrong) = (fastrand::Rng::with_seed(1), 0, 0);
    for (seed, kind) in (0..runs).zip(KINDS.into_iter().cycle()) {
        let mut host = if random.bool() { MemoryHost::eager() } else { MemoryHost::default() };
        let (after, every, count) = (random.u64(..trial.operations), random.u64(1..40), random.u64(1..4));
        let mut engine = checked_faulty(
            trial.exponent,
            match kind {
                // A fault that repeats is there from the start, and strikes the same values again and again.
                Fault::Persistent => Faults { seed, every: 10 * every, ..Faults::new(kind) },
                _ => Faults { kind, seed, after, every, count },
            },
        );
        engine.hides_faults = hides_faults;
        let result = (trial.work)(&mut engine, &mut host);
        let result = result.or_else(|_| (trial.work)(&mut Exact::checked(trial.exponent), &mut host));
        injected += engine.injected().min(count);
        wrong += u64::from(!result.is_ok_and(|is_right| is_right));
    }
    println!("{}: {wrong} of {runs} runs went wrong, with {injected} faults", trial.name);
    (injected, wrong)
}

#[test]
fn no_fault_changes_a_result_or_a_save_or_hides_a_factor() {
    let (injected, wrong): (Vec<_>, Vec<_>) = trials().iter().map(|trial| attack(trial, 1300, false)).unzip();
    assert_eq!(wrong, [0; 5]);
    assert!(injected.iter().sum::<u64>() >= 10_000, "{injected:?}");
}

#[test]
fn every_kind_of_work_goes_wrong_when_the_check_is_switched_off() {
    for trial in trials() {
        assert!(attack(&trial, 600, true).1 > 0, "{}", trial.name);
    }
}
