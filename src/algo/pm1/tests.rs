mod metered;
mod methods;
mod raising;

use malachite::base::num::arithmetic::traits::Gcd;
use malachite::base::num::factorization::traits::IsPrime;
use malachite::base::num::logic::traits::SignificantBits;

use super::*;
use crate::algo::testing::*;
use crate::algo::{CheckStatus, Phase};
use crate::checkpoint::Checkpoint;
use crate::engine::faulty::{Fault, Faults};
use crate::engine::{Convolver, Exact};
use crate::math::{biguint, primes};
use metered::Metered;

/// Exponent, and the least B1 and B2 that find the factor and no other, by GMP.
const ROWS: [(u32, u64, u64, u64); 14] = [
    (20021, 30, 4651, 24769300487),
    (20359, 1031, 1031, 5709315089),
    (20369, 1171, 1171, 5724503761),
    (20441, 30, 21247, 3474479417),
    (20551, 30, 42457, 57587231263),
    (20627, 59, 59, 4322759137),
    (20641, 43, 43, 2245534391),
    (20663, 30, 7211, 3576021433),
    (21107, 30, 3557, 2552638367),
    (21143, 103, 103, 36219988729),
    (21377, 1663, 1663, 54391425031),
    (21391, 30, 68207, 11672127497),
    (21401, 907, 907, 14907422977),
    (21557, 30, 220529, 28523661919),
];

const METHODS: [MethodKind; 2] = [MethodKind::Pairing, MethodKind::Polynomial];

fn planner(engine: &dyn Engine, room: u64, method: MethodKind) -> Planner {
    Planner::new(engine.memory(), None, engine.convolutions(), Some(method)).with_room_for(room)
}

fn outcome(
    engine: &mut dyn Engine,
    host: &mut MemoryHost,
    params: Params,
    resume: Option<Pm1State>,
) -> Result<Outcome> {
    let stage1 = run_stage1(engine, host, params, resume)?;
    assert!(plan_stage2(engine, &stage1).is_none(), "the exact engine has every convolution");
    run_stage2(engine, host, params, &stage1, None)?.wait(&mut MemoryHost::default())
}

fn params_by(method: MethodKind, b1: u64, b2: u64) -> Params<'static> {
    Params { method: Some(method), ..params(b1, b2) }
}

fn params(b1: u64, b2: u64) -> Params<'static> {
    Params {
        request: Pm1Request { b1: Some(b1), b2: Some(b2), ..Pm1Request::default() },
        block: Some(20),
        ..Params::default()
    }
}

#[derive(Debug, PartialEq)]
struct Found {
    factors: Vec<u64>,
    b1: u64,
    b2: Option<u64>,
}

fn search(engine: &mut dyn Engine, host: &mut MemoryHost, params: Params, resume: Option<Pm1State>) -> Result<Found> {
    let outcome = outcome(engine, host, params, resume)?;
    let Outcome::Pm1 { factors, b1, b2, errors, .. } = outcome else { panic!("{outcome:?}") };
    assert!(errors.gerbicz as usize >= host.count(CheckStatus::Failed));
    Ok(Found { factors: factors.iter().map(|factor| factor.try_into().unwrap()).collect(), b1, b2 })
}

fn fresh(exponent: u32, params: Params) -> Found {
    search(&mut Exact::checked(exponent), &mut MemoryHost::default(), params, None).unwrap()
}

fn expected((_, b1, b2, factor): (u32, u64, u64, u64)) -> Found {
    Found { factors: vec![factor], b1, b2: (b2 > b1).then_some(b2) }
}

fn states(host: &MemoryHost) -> Vec<Pm1State> {
    host.saves
        .iter()
        .filter_map(|save| if let Checkpoint::Pm1(state) = save { Some(state.clone()) } else { None })
        .collect()
}

#[test]
fn known_factors_appear_at_exactly_their_bounds() {
    for row @ (exponent, b1, b2, _) in ROWS {
        for method in METHODS {
            assert_eq!(fresh(exponent, params_by(method, b1, b2)), expected(row), "{method:?}");
        }
        if b2 == b1 {
            assert_eq!(fresh(exponent, params(b1 - 1, 1)), Found { factors: vec![], b1: b1 - 1, b2: None });
        }
    }
}

#[test]
fn random_bounds_miss_no_factor_that_they_should_find() {
    let (mut random, mut due) = (fastrand::Rng::with_seed(1), 0);
    for exponent in primes(10, 1500) {
        let divides = |factor: u64| BigUint::from(2u32).modpow(&exponent.into(), &factor.into()) == 1u32.into();
        let b1 = random.u64(2..40);
        let asked = params_by(random.choice(METHODS).unwrap(), b1, random.u64(1..3000));
        let bounds = Params { max_memory: Some(random.u64(18..80) * exponent.div_ceil(8)), ..asked };
        let found = outcome(&mut Exact::checked(exponent as u32), &mut MemoryHost::default(), bounds, None);
        let Ok(Outcome::Pm1 { factors, b2, .. }) = found else { panic!() };
        let product: BigUint = factors.iter().product();
        assert_eq!((modulus(exponent as u32) % &product).bits(), 0, "M{exponent}");
        let smooth = biguint(&stage1::power(exponent as u32, None, b1)) / (2 * exponent);
        for k in (1..3000).filter(|k| (2 * k * exponent + 1).is_prime() && divides(2 * k * exponent + 1)) {
            let rest = k / k.gcd(u64::try_from(&smooth % k).unwrap());
            if (rest == 1 || (rest.is_prime() && b1 < rest && rest <= b2.unwrap_or(0)))
                && (2 * k * exponent + 1).ilog2() + 1 < exponent as u32
            {
                assert!(factors.contains(&(2 * k * exponent + 1).into()), "M{exponent}, k = {k}, {bounds:?}");
                due += 1;
            }
        }
    }
    assert!(due > 100, "{due}");
}

#[test]
fn the_first_prime_above_b1_is_covered() {
    // The factor's k is 2·2·2·17·1031.
    assert_eq!(fresh(20359, params(1030, 1031)), Found { factors: vec![5709315089], b1: 1030, b2: Some(1031) });
}

/// The result of stage 1 by num-bigint.
fn x_of(exponent: u32, b1: u64) -> BigUint {
    let prime_powers = (2..=b1).filter_map(|n| {
        let least = (2..).find(|divisor| n % divisor == 0).unwrap();
        (least.pow(n.ilog(least)) == n).then_some(least)
    });
    let power = prime_powers.map(BigUint::from).product::<BigUint>() * 2u32 * exponent;
    BigUint::from(3u32).modpow(&power, &modulus(exponent))
}

#[test]
fn stage_1_agrees_with_num_bigint_for_any_block() {
    for block in [1, 7, 100, stage1::power(1009, None, 500).significant_bits() as u32, 1000] {
        let mut host = MemoryHost::eager();
        let state = stage1::reach(&mut Exact::new(1009), &mut host, 500, block, None).unwrap();
        assert_eq!(biguint(state.base.value()), x_of(1009, 500), "block {block}");
        assert_eq!(host.count(CheckStatus::Failed), 0);
    }
}

#[test]
fn no_single_fault_changes_stage_1() {
    let right = stage1::reach(&mut Exact::new(131), &mut MemoryHost::default(), 60, 20, None).unwrap();
    let mut caught = 0;
    for (after, kind) in
        (0..200).flat_map(|after| [Fault::Flip, Fault::Zero, Fault::Overflow].map(|kind| (after, kind)))
    {
        let state =
            stage1::reach(&mut failing_once(131, kind, after), &mut MemoryHost::default(), 60, 20, None).unwrap();
        assert_eq!(state.base, right.base, "{kind:?} after {after}");
        caught += state.errors;
    }
    assert!(caught > 300, "{caught}");
}

#[test]
fn a_short_stage_1_is_told_from_a_long_one() {
    let is_short = |b1, b2, saved: Option<Pm1State>| {
        has_short_stage1(136_279_841, Pm1Request { b1, b2, ..Pm1Request::default() }, saved.as_ref())
    };
    let done = |b1| Some(Pm1State::Stage2(Stage2State::new(b1, Residue::new(127, 3u32), 0)));
    assert!(is_short(Some(20), None, None) && is_short(None, Some(900), None));
    assert!(is_short(Some(500_100), None, done(500_000)) && is_short(None, None, done(500_000)));
    assert!(!is_short(None, Some(0), None) && !is_short(Some(500_000), None, None));
    assert!(!is_short(Some(600_000), None, done(500_000)));
}

#[test]
fn faults_in_both_stages_hide_no_factor() {
    let mut failures = Vec::new();
    for (seed, row @ (exponent, b1, b2, _)) in (0..).zip(ROWS) {
        let mut engine =
            checked_faulty(exponent, Faults { seed, every: b2 / 8, count: 6, ..Faults::new(Fault::Mixed) });
        let mut host = MemoryHost::default();
        let params = params_by(METHODS[seed as usize % 2], b1, b2);
        assert_eq!(search(&mut engine, &mut host, params, None).unwrap(), expected(row));
        failures.extend(
            host.reports.iter().filter(|report| report.status == CheckStatus::Failed).map(|report| report.phase),
        );
    }
    for phase in [Phase::Stage1, Phase::Stage2] {
        assert!(failures.iter().filter(|&&failed| failed == phase).count() > 5, "{failures:?}");
    }
}

/// The state after a stage 2 on M127, in which nothing is ever found.
fn stage_2_product(engine: &mut dyn Engine, b1: u32, b2: u64, room: u64, method: MethodKind) -> Stage2State {
    let mut state = Stage2State::new(b1, Residue::new(127, 3u32), 0);
    let wanted = Interval { after: b1.into(), last: b2 };
    let planner = planner(engine, room, method);
    stage2::run(engine, &mut MemoryHost::default(), &mut state, wanted, planner, &|| false).unwrap();
    state
}

#[test]
fn no_single_fault_spoils_stage_2() {
    for method in METHODS {
        let right = stage_2_product(&mut Exact::checked(127), 30, 1500, 30, method).product;
        let mut caught = 0;
        for after in 0.. {
            let mut engine = checked_failing_once(127, Fault::Mixed, after);
            let state = stage_2_product(&mut engine, 30, 1500, 30, method);
            if engine.injected() == 0 {
                break;
            }
            assert_eq!(state.product, right, "{method:?} after {after}");
            caught += state.errors;
        }
        assert!(caught > 200, "{method:?}: {caught}");
    }
}

#[test]
fn every_save_resumes_also_with_other_bounds_and_less_memory() {
    for row @ (exponent, b1, b2, _) in [ROWS[7], ROWS[9]] {
        let mut host = MemoryHost::eager();
        search(&mut Exact::checked(exponent), &mut host, params(b1, b2 - 1), None).unwrap();
        assert!(host.saves.len() > 4);
        for state in states(&host) {
            let other = Params { max_memory: Some(24 * u64::from(exponent) / 8), ..params(b1 - 1, b2) };
            let mut engine = Metered::new(exponent, usize::MAX);
            let found = search(&mut engine, &mut MemoryHost::default(), other, Some(state));
            assert_eq!(found.unwrap(), expected(row));
            assert!(engine.most_held < 24, "{} operands", engine.most_held);
        }
    }
}

#[test]
fn stopping_again_and_again_still_ends_and_a_finished_state_needs_only_its_gcd() {
    let row @ (exponent, b1, b2, _) = ROWS[3];
    let (mut host, mut stops) = (MemoryHost::stopping_after(40), 0);
    let found = loop {
        let state = states(&host).pop();
        match search(&mut Exact::checked(exponent), &mut host, params_by(METHODS[stops % 2], b1, b2), state) {
            Ok(found) => break found,
            stopped => assert_stopped(stopped),
        }
        stops += 1;
    };
    assert!(found == expected(row) && stops > 4, "{found:?} after {stops} stops");
    let mut idle = MemoryHost::default();
    assert_eq!(search(&mut Exact::checked(exponent), &mut idle, params(b1, 100), states(&host).pop()).unwrap(), found);
    assert!(idle.reports.is_empty());
}

#[test]
fn factors_found_together_are_split_and_known_ones_dropped() {
    let m67 = vec![193707721, 761838257287];
    assert_eq!(fresh(67, params(8539, 100_000)), Found { factors: m67.clone(), b1: 8539, b2: None });
    assert_eq!(fresh(67, params(2600, 8539)), Found { factors: m67.clone(), b1: 2600, b2: Some(8539) });
    assert_eq!(fresh(11, params(100, 1)).factors, [23, 89]);
    assert_eq!(fresh(29, params(100, 1)).factors, [233, 1103, 2089]);
    assert_eq!(fresh(10007, params(300, 1)).factors, [240169, 60282169, 136255313]);
    let known_factors = &[240169u32.into()];
    assert_eq!(fresh(10007, Params { known_factors, ..params(300, 1) }).factors, [60282169, 136255313]);
    assert_eq!(
        fresh(10007, Params { known_factors, ..params(30, 300) }),
        Found { factors: vec![60282169, 136255313], b1: 30, b2: Some(300) }
    );
}

#[test]
fn a_collapsed_state_is_refused_and_never_a_factor() {
    let (exponent, small) = (20021, |value: u32| Residue::new(20021, value));
    for (base, product) in [(0, 1), (1, 1), (3, 0)] {
        let state = Stage2State { covered_to: 100, product: small(product), ..Stage2State::new(30, small(base), 0) };
        let result = search(
            &mut Exact::checked(exponent),
            &mut MemoryHost::default(),
            params(30, 100),
            Some(Pm1State::Stage2(state)),
        );
        assert!(matches!(halt(result), Halt::BadSave(_)));
    }
}

#[test]
fn a_prime_is_not_its_own_factor() {
    for exponent in [2, 3, 5, 7, 13, 31, 61, 127] {
        for params in [params(2, 50), params(400, 2000), Params::default()] {
            assert_eq!(fresh(exponent, params).factors, [0; 0], "M{exponent}");
        }
    }
}

#[test]
fn a_factor_of_stage_1_cuts_stage_2_short() {
    let row @ (exponent, b1, ..) = ROWS[5];
    let mut host = MemoryHost::default();
    let small_table = Params { max_memory: Some(100_000), ..params(b1, 10u64.pow(12)) };
    assert_eq!(search(&mut Exact::checked(exponent), &mut host, small_table, None).unwrap(), expected(row));
}

#[test]
fn short_memory_shrinks_the_plan_or_leaves_stage_1_alone() {
    let row @ (exponent, b1, b2, _) = ROWS[3];
    for method in METHODS {
        let params = params_by(method, b1, b2);
        let with_room =
            |room| search(&mut Metered::new(exponent, room), &mut MemoryHost::default(), params, None).unwrap();
        assert_eq!(with_room(20), expected(row));
        let stage_1_alone = Found { factors: vec![], b1, b2: None };
        assert_eq!(with_room(2), stage_1_alone);
        assert_eq!(fresh(exponent, Params { max_memory: Some(1000), ..params }), stage_1_alone);
    }
}

#[test]
fn a_slow_engine_is_timed_by_a_few_steps() {
    let mut engine = Metered::new(127, 0);
    engine.step_time = 2 * SLOW_SQUARING;
    assert!(time_of_squaring(&mut engine).unwrap() >= engine.step_time);
    assert_eq!(engine.steps, 4);
}

#[test]
fn the_first_eta_of_stage_2_counts_the_steps_that_are_left_and_not_the_table() {
    const TABLE_TIME: Duration = Duration::from_millis(500);
    // The second plan has several spans.
    let [pairing, polynomial] = METHODS;
    for (method, room, last) in [(pairing, 1100, 1_500_000), (pairing, 10, 2_000_000), (polynomial, 100, 1_500_000)] {
        let (mut engine, mut host) = (Metered::new(127, usize::MAX), MemoryHost::default());
        engine.delay = TABLE_TIME;
        let mut state = Stage2State::new(1_000_000, Residue::new(127, 3u32), 0);
        let planner = planner(&engine, room, method);
        stage2::run(&mut engine, &mut host, &mut state, Interval { after: 1_000_000, last }, planner, &|| false)
            .unwrap();
        let (eta, step_time) = host.reports.iter().find_map(|report| report.eta.zip(report.step_time)).unwrap();
        let (foretold, taken) = (eta.div_duration_f64(step_time), engine.steps as f64);
        assert!((0.7..1.1).contains(&(foretold / taken)), "{foretold} steps of {taken}, which include the table");
        assert!(step_time * 200 < TABLE_TIME, "{step_time:?}");
    }
}

/// `docs/internals/p-1.md` quotes what this prints.
#[test]
fn stage_2_takes_under_six_products_for_ten_primes() {
    const PRIMES: f64 = 1_779_361.0;
    let mut engine = Metered::new(127, 1103);
    assert_eq!(stage_2_product(&mut engine, 1_000_000, 30_000_000, 1100, MethodKind::Pairing).covered_to, 30_000_000);
    println!("{} products, {:.4} a prime", engine.steps, engine.steps as f64 / PRIMES);
    assert!((0.5..0.6).contains(&(engine.steps as f64 / PRIMES)));
}
