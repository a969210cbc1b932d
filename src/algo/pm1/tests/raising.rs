//! Runs that build on the saves of runs with other bounds.

use std::collections::{HashMap, HashSet};

use super::*;

fn stage_1(engine: &mut dyn Engine, host: &mut MemoryHost, b1: u32, saved: Option<Pm1State>) -> Stage2State {
    stage1::reach(engine, host, b1, 20, saved).unwrap()
}

fn result_of(exponent: u32, b1: u32) -> Option<Pm1State> {
    Some(Pm1State::Stage2(stage_1(&mut Exact::new(exponent), &mut MemoryHost::default(), b1, None)))
}

#[test]
fn an_extension_agrees_with_num_bigint_from_every_save() {
    // No prime power lies between 24 and 23, and only higher powers of old primes between 128 and 124.
    for (low, high) in [(2, 3), (23, 24), (124, 128), (10, 300)] {
        let mut host = MemoryHost::eager();
        let first = stage_1(&mut Exact::new(1009), &mut host, low, None);
        stage_1(&mut Exact::new(1009), &mut host, high, Some(Pm1State::Stage2(first)));
        for saved in states(&host) {
            for b1 in [high, high + 50] {
                let mut host = MemoryHost::default();
                let state = stage_1(&mut Exact::new(1009), &mut host, b1, Some(saved.clone()));
                assert_eq!(biguint(state.base.value()), x_of(1009, b1.into()), "to {b1} from {saved:?}");
                assert_eq!((state.b1, state.covered_to, host.count(CheckStatus::Failed)), (b1, b1.into(), 0));
            }
        }
    }
}

#[test]
fn an_extension_costs_only_the_new_primes() {
    let mut engine = Metered::new(1009, usize::MAX);
    stage_1(&mut engine, &mut MemoryHost::default(), 22_000, result_of(1009, 20_000));
    let bits = stage1::power(1009, Some(20_000), 22_000).significant_bits() as usize;
    assert!((2500..3200).contains(&bits) && engine.steps < bits * 14 / 10, "{} steps, {bits} bits", engine.steps);
}

#[test]
fn no_single_fault_changes_an_extension() {
    let (saved, right, mut caught) = (result_of(131, 30), x_of(131, 80), 0);
    for kind in [Fault::Flip, Fault::Zero, Fault::Overflow, Fault::BadRead] {
        for after in 0.. {
            let mut engine = failing_once(131, kind, after);
            let state = stage_1(&mut engine, &mut MemoryHost::default(), 80, saved.clone());
            assert_eq!(biguint(state.base.value()), right, "{kind:?} after {after}");
            caught += state.errors;
            if engine.injected() == 0 {
                break;
            }
        }
    }
    assert!(caught > 500, "{caught}");
}

/// The numbers q for which the product is a multiple of x^q − 1, going by the differences that the engine really took.
fn covered(engine: &Metered, state: &Stage2State) -> HashSet<u64> {
    let (x, modulus) = (x_of(127, state.b1.into()), modulus(127));
    assert_eq!(biguint(state.base.value()), x);
    let (mut power, mut ratio, ratio_of_ratios) = (BigUint::from(1u32), x.clone(), &x * &x);
    let mut root_of = HashMap::new();
    for n in 0..2 * state.covered_to + 5000 {
        root_of.insert(low_bits(&power), n);
        (power, ratio) = (power * &ratio % &modulus, ratio * &ratio_of_ratios % &modulus);
    }
    let differences = engine.differences.as_ref().unwrap().get(&state.product.res64()).into_iter().flatten();
    let roots = differences.filter_map(|(a, b)| root_of.get(a).zip(root_of.get(b)));
    roots.flat_map(|(&centre, &j)| [centre + j, centre.abs_diff(j)]).collect()
}

/// Each seed is the story of one exponent: several runs, each with its own bounds, start and memory, and each from any
/// save of the run before it. M127 is prime, so no factor cuts a run short.
#[test]
fn every_prime_that_a_result_claims_is_covered_whatever_came_before() {
    let (mut extended, mut continued, mut late, mut short) = (0, 0, 0, 0);
    for seed in 0..120 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut engine = Metered::new(127, random.choice([20, 30, usize::MAX]).unwrap());
        engine.differences = Some(HashMap::new());
        let (mut saved, mut b1) = (None::<Pm1State>, random.u64(2..30));
        for _ in 0..4 {
            b1 = random.choice([b1, b1, b1 + 1, 2 * b1, b1.div_ceil(2) + 1]).unwrap();
            let (b2, operands) = (random.u64(1..3000), random.u64(14..80));
            let mut asked = Params { max_memory: Some(16 * operands), ..params_by(MethodKind::Pairing, b1, b2) };
            asked.request.b2_start = random.bool().then(|| random.u64(..2000));
            let story = format!("seed {seed}: {asked:?} from {saved:?}");

            let mut host = MemoryHost::eager();
            let outcome = outcome(&mut engine, &mut host, asked, saved.clone()).unwrap();
            let Outcome::Pm1 { b1: claimed_b1, b2: claimed_b2, b2_start, .. } = outcome else { panic!() };
            let saves: Vec<_> = saved.iter().cloned().chain(states(&host)).collect();
            let Some(Pm1State::Stage2(last)) = saves.last() else { panic!("{story}") };
            assert!(claimed_b1 >= b1 && claimed_b1 == u64::from(last.b1), "{story}");

            let covered = covered(&engine, last);
            let claimed = b2_start.unwrap_or(claimed_b1 + 1)..=claimed_b2.unwrap_or(0);
            assert_eq!(claimed.clone().find(|q| q.is_prime() && !covered.contains(q)), None, "{story}");
            let wanted = asked.request.b2_start.unwrap_or(0).max(claimed_b1 + 1)..=b2;
            if operands >= 17 {
                assert!(wanted.into_iter().all(|q| claimed.contains(&q)), "{story}");
            } else {
                short += 1;
            }

            late += usize::from(b2_start.is_some());
            if let Some(Pm1State::Stage2(before)) = &saved {
                extended += usize::from(before.b1 < last.b1);
                let was_begun = before.covered_after < before.covered_to && before.covered_to < last.covered_to;
                continued += usize::from(was_begun && before.covered_after == last.covered_after);
            }
            saved = random.choice(saves);
        }
    }
    assert!(extended.min(continued).min(late).min(short) > 10, "{extended} {continued} {late} {short}");
}
