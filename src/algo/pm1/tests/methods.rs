//! The behaviour that both methods of stage 2 share, and the choice between them.

use super::*;
use crate::engine::{Convolution, Health, Memory, OtherEngine};
use stage2::polynomial::{PolynomialPlan, Span};

/// Modulo 2^q − 1, the number 2 has order q, and 2^n − 1 is a unit unless q divides n. So with 2 for x, a product is
/// zero exactly if it covers q.
fn state_that_shows(prime: u64, after: u64) -> Stage2State {
    Stage2State::new(after as u32, Residue::new(prime as u32, 2u32), 0)
}

#[test]
fn a_polynomial_covers_the_primes_at_the_edges_and_no_prime_beyond_its_reach() {
    let mut random = fastrand::Rng::with_seed(1);
    for span in Span::all().filter(|span| span.degree() <= 160 || span.stride == 2310) {
        let after = random.u64(11..500);
        let interval = Interval { after, last: after + random.u64(20..1000) };
        let convolution = Convolution { length: 1024, most_terms: 1024, ..Exact::checked(3).convolutions()[0] };
        let plan = PolynomialPlan::new(&span, convolution, 4000).unwrap();
        let plan = MethodPlan::Polynomial(PolynomialPlan { block: random.u32(1..10), ..plan });
        let covers = |prime: u64| {
            let (mut engine, state) = (Exact::checked(prime as u32), state_that_shows(prime, after));
            let mut method = plan.start(&mut engine, &mut MemoryHost::default(), &state.base, interval).unwrap();
            let mut product = engine.load(&state.product).unwrap();
            while method.covered_to() < interval.last {
                method.multiply(&mut engine, &mut product).unwrap();
            }
            assert_eq!(engine.verdict().unwrap().health, Health::Sound, "{plan:?}");
            engine.read(&product).unwrap().is_zero()
        };
        let inside: Vec<u64> = primes(interval.after, interval.last).collect();
        assert!(covers(inside[0]) && covers(inside[inside.len() - 1]), "{plan:?} in {interval:?}");
        assert!(!covers(primes(interval.last + 7 * span.stride, 100_000).next().unwrap()), "{plan:?}");
    }
}

/// Each seed is a stage 2 that is resumed twice from any of its saves, each time with other memory and either method.
#[test]
fn every_prime_up_to_the_saved_bound_is_covered_for_any_memory_method_and_point_of_resumption() {
    let mut resumed_with_the_other = 0;
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let wanted = Interval { after: random.u64(2..300), last: random.u64(1000..4096) };
        let prime = random.choice(primes(wanted.after, wanted.last).collect::<Vec<_>>()).unwrap();
        let (mut state, mut last_method) = (state_that_shows(prime, wanted.after), None);
        for _ in 0..3 {
            let (method, room) = (random.choice(METHODS).unwrap(), random.u64(12..120));
            let (mut engine, mut host) = (Metered::new(prime as u32, room as usize + 3), MemoryHost::eager());
            let planner = planner(&engine, room, method);
            resumed_with_the_other += u32::from(last_method.replace(method).is_some_and(|last| last != method));
            stage2::run(&mut engine, &mut host, &mut state, wanted, planner, &|| false).unwrap();
            assert!(state.covered_to == wanted.last && state.product.is_zero(), "seed {seed}");
            for saved in states(&host) {
                let Pm1State::Stage2(saved) = saved else { panic!("{saved:?}") };
                assert!(saved.covered_to < prime || saved.product.is_zero(), "seed {seed}: {prime} in {saved:?}");
                if saved.covered_to < prime && (state.product.is_zero() || random.bool()) {
                    state = saved;
                }
            }
        }
    }
    assert!(resumed_with_the_other > 100, "{resumed_with_the_other}");
}

#[test]
fn a_polynomial_holds_no_more_than_its_plan_says() {
    for room in (12..140).step_by(7) {
        let mut engine = Metered::new(127, usize::MAX);
        let plan = planner(&engine, room, MethodKind::Polynomial).choose(Interval { after: 30, last: 30_000 }).unwrap();
        stage_2_product(&mut engine, 30, 30_000, room, MethodKind::Polynomial);
        assert_eq!(plan.kind(), MethodKind::Polynomial);
        assert!(
            engine.most_held as u64 <= plan.operands() && plan.operands() <= room,
            "{} in {plan:?}",
            engine.most_held
        );
    }
}

#[test]
fn a_polynomial_keeps_to_the_largest_buffer_of_the_device() {
    for most_entries in 0..40 {
        let mut engine = Metered::new(127, usize::MAX);
        engine.most_entries = most_entries;
        let plan = planner(&engine, 140, MethodKind::Polynomial).choose(Interval { after: 30, last: 3000 }).unwrap();
        assert_eq!(plan.kind() == MethodKind::Polynomial, most_entries >= 4, "{most_entries}");
        assert_eq!(stage_2_product(&mut engine, 30, 3000, 140, MethodKind::Polynomial).covered_to, 3000);
    }
}

const NEW_ENGINE: f64 = 100_000.0;

/// The convolutions that an H100 offers at 136279841: sums of 3 terms on its own length, and of 1,000 on a longer one.
fn planner_of_a_card(gibibytes: u64, forced: Option<MethodKind>) -> Planner {
    let memory = Memory { available: gibibytes << 30, per_reg: 30 << 20, per_prepared: 60 << 20 };
    let offer = |growth: f64, most_terms, length: u32| Convolution {
        length,
        most_terms,
        most_entries: u32::MAX,
        entry_bytes: (growth * memory.per_prepared as f64) as u64,
        cost: growth * f64::from(length),
        other_engine: Some(OtherEngine { size: "8M".parse().unwrap(), cost_of_squaring: growth }),
    };
    let offers =
        [(1.0, 3), (1.2, 1000)].map(|(growth, terms)| [64, 256, 1024].map(|length| offer(growth, terms, length)));
    Planner::new(memory, None, offers.concat(), forced)
}

#[test]
fn a_polynomial_is_chosen_where_it_pays() {
    let chosen = |gibibytes, last, forced| {
        planner_of_a_card(gibibytes, forced)
            .with_other_engines(NEW_ENGINE)
            .choose(Interval { after: 1_000_000, last })
            .unwrap()
            .kind()
    };
    assert_eq!(chosen(80, 200_000_000, None), MethodKind::Polynomial);
    assert_eq!(chosen(22, 75_000_000, None), MethodKind::Polynomial);
    assert_eq!(chosen(80, 2_000_000, None), MethodKind::Pairing, "a new engine takes longer than the pairs");
    assert_eq!(chosen(3, 30_000_000, None), MethodKind::Pairing);
    assert_eq!(chosen(3, 30_000_000, Some(MethodKind::Polynomial)), MethodKind::Polynomial);
    assert_eq!(chosen(80, 200_000_000, Some(MethodKind::Pairing)), MethodKind::Pairing);
    let alone = planner_of_a_card(80, Some(MethodKind::Polynomial));
    assert_eq!(alone.choose(Interval { after: 100, last: 10_000 }).unwrap().kind(), MethodKind::Pairing);
}

#[test]
fn the_chosen_bounds_follow_the_cheaper_method() {
    let request = Pm1Request { factored_bits: Some(77.0), ..Pm1Request::default() };
    let [paired, free] = [Some(MethodKind::Pairing), None].map(|forced| {
        Model::new(136_279_841, &request, &planner_of_a_card(80, forced).with_other_engines(NEW_ENGINE))
            .choose(None, None)
    });
    assert!(free.b2 > 4 * paired.b2, "{free:?} against {paired:?}");
}

#[test]
fn an_interval_with_nothing_to_cover_is_done_at_once() {
    for (method, b1) in METHODS.into_iter().flat_map(|method| (2..40).map(move |b1| (method, b1))) {
        let b2 = u64::from(b1) + 1;
        assert_eq!(stage_2_product(&mut Exact::checked(127), b1, b2, 100, method).covered_to, b2);
    }
}
