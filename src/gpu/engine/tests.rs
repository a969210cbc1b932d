//! The kernels on a real OpenCL device, against big integers.

use std::ops::Range;

use malachite::Natural;
use malachite::base::num::logic::traits::BitAccess;

use super::cases::{self, Case};
use super::*;
use crate::engine::{Health, conformance};
use crate::fft::convolution;
use crate::gpu::Device;

pub(super) fn open(case: Case) -> (Arc<Compiler>, Plan) {
    let device = Device::for_tests();
    (Arc::new(Compiler::new(&device, None)), case.plan(&device.capabilities))
}

/// The primes among `exponents` that share the kernels of the plan's largest exponent, but for the narrow carry.
pub(super) fn sharing_kernels(plan: &Plan, exponents: Range<u32>) -> impl DoubleEndedIterator<Item = u32> {
    let (top, radix) = (limits::prime_at_most(plan.shape.size().largest_exponent(false)), plan.shape.rows.radices()[0]);
    exponents.filter(move |&exponent| exponent % radix == top % radix && limits::prime_at_most(exponent) == exponent)
}

/// The case is tried at the top and the bottom of its range.
fn check_case(case: Case) {
    let (compiler, plan) = open(case);
    let (size, options) = (plan.shape.size(), case.options());
    let mut exponents = sharing_kernels(&plan, size.smallest_exponent()..size.largest_exponent(false) + 1);
    let [top, bottom] = [exponents.next_back().unwrap(), exponents.next().unwrap()];
    for exponent in [top, bottom] {
        let mut engine = GpuEngine::new(&compiler, &plan, exponent, options).unwrap();
        engine.check_known_answer().unwrap();
        conformance::check(&mut engine);
        if options.checked {
            conformance::check_damage(&mut engine);
        }
    }
    check_first_launches(&compiler, &plan, top, options);
    case.convolution.inspect(|&length| check_convolution(&compiler, &plan, length, options));
    if case.checked {
        super::campaign::no_fault_goes_unseen(case);
    }
    if size.arithmetic.is_integer {
        check_extreme_words(case);
        check_overflow_watch(case);
    }
}

/// Every word is as far from zero as it can be, and has as many bits as lets the coefficients just fit their lanes.
/// That gives the largest carries that any number can, of both signs.
fn check_extreme_words(case: Case) {
    let size = open(case).1.shape.size();
    let words = f64::from(size.words);
    // The limit is for random words, whose products add up as the root of their number. These all add up.
    let mut engine =
        engine_with(case, f64::from(size.largest_exponent(false)) / words + (3.5 / words.sqrt()).log2() / 2.0);
    let (exponent, mut top_bits) = (engine.exponent, Natural::from(0u32));
    for word in 1..=u64::from(size.words) {
        top_bits.set_bit((word * u64::from(exponent)).div_ceil(size.words.into()) - 1);
    }
    let (extreme, zero) = (Residue::new(exponent, top_bits), Residue::new(exponent, 0u32));
    let square = extreme.square();
    let (start, opposite) = (engine.load(&extreme).unwrap(), engine.load(&zero.sub(&extreme)).unwrap());
    let (opposite, one) = (engine.prepare(&opposite).unwrap(), engine.load(&Residue::new(exponent, 1u32)).unwrap());
    let one = engine.prepare(&one).unwrap();
    let tripled = square.mul(&Residue::new(exponent, 3u32));
    for (step, expected) in
        [(Step::Mul(&opposite), zero.sub(&square)), (Step::SquareTimes3, tripled), (Step::Square, square)]
    {
        // The step ends a chain, and then comes within one.
        for chain in [&[step][..], &[step, Step::Mul(&one)]] {
            let mut x = engine.copy(&start).unwrap();
            engine.run(&mut x, chain).unwrap();
            assert!(engine.read(&x).unwrap() == expected, "{} at {exponent}", case.shape);
            let Verdict { health, roundoff: share } = engine.verdict().unwrap();
            assert_eq!(health, Health::Sound);
            assert!((0.15..0.48).contains(&share), "{} at {exponent} reached {share}", case.shape);
        }
    }
}

/// A kernel that is left out would meet the driver's compiler in the process that holds the user's work.
fn check_first_launches(compiler: &Arc<Compiler>, plan: &Plan, exponent: u32, options: Options) {
    let options = Options { profile: true, ..options };
    let mut engine = GpuEngine::new(compiler, plan, exponent, options).unwrap();
    engine.launch_each_kernel(|| Ok(())).unwrap();
    let launched = engine.take_times();
    for kind in KernelKind::needed(plan, exponent, options) {
        assert!(launched.contains_key(kind.name()), "{kind:?} was not launched");
    }
}

/// The convolution is tried at the largest exponent that allows sums as long as the line, and at the bottom of the
/// range.
fn check_convolution(compiler: &Arc<Compiler>, plan: &Plan, length: u32, options: Options) {
    let plan = plan.with_convolution(length, &compiler.device.capabilities).unwrap();
    let size = plan.shape.size();
    let has_room = |&exponent: &u32| convolution::most_terms(size, exponent, length) >= length - 3;
    let mut exponents = sharing_kernels(&plan, size.smallest_exponent()..size.largest_exponent(false)).filter(has_room);
    for exponent in [exponents.next_back().unwrap(), exponents.next().unwrap()] {
        let mut engine = GpuEngine::new(compiler, &plan, exponent, options).unwrap();
        engine.check_known_answer().unwrap();
        conformance::check_convolution(&mut engine);
        check_first_launches(compiler, &plan, exponent, options);
    }
}

macro_rules! cases {
    ($($name:ident = $($case:ident)+,)*) => { $(#[test] fn $name() { $(check_case(cases::$case);)+ })* };
}

cases! {
    the_rows_of_first_time_tests_conform = LONG_ROWS,
    the_columns_of_first_time_tests_conform = LONG_COLUMNS,
    the_unfused_carry_and_a_third_pass_conform = UNFUSED,
    lines_with_idle_turns_conform = IDLE_TURNS,
    runs_of_one_row_conform = SHORT_RUNS,
    lines_of_four_stages_conform = FOUR_STAGES,
    an_odd_third_pass_conforms = ODD_THIRD_PASS,
    long_runs_conform = SMALL_GROUPS LONG_RUNS,
    integers_with_odd_radices_conform_and_show_overflow_and_flipped_bits = ODD_INTEGERS,
    integers_with_the_unfused_carry_and_a_third_pass_conform = UNFUSED_INTEGERS,
    four_lanes_with_a_radix_of_16_conform = FOUR_LANES,
    five_lanes_with_the_unfused_carry_and_a_third_pass_conform = FIVE_LANES,
    six_lanes_conform = SIX_LANES,
    seven_lanes_conform = SEVEN_LANES,
}

/// On a GPU, `PRPLL_TEST_SHAPE` can name a shape of full length, which is far too slow for a CPU.
#[test]
fn any_integer_shape_takes_extreme_words() {
    let named = std::env::var("PRPLL_TEST_SHAPE");
    check_extreme_words(named.as_deref().map_or(cases::SIX_LANES, |shape| Case::new(shape, "").checked()));
}

/// An engine with the kernels of a case, which PoCL then has in its cache, and with about these bits to a word.
fn engine_with(case: Case, bits_per_word: f64) -> GpuEngine {
    let (compiler, plan) = open(case);
    let exponent = sharing_kernels(&plan, 0..(f64::from(plan.shape.words()) * bits_per_word) as u32).next_back();
    GpuEngine::new(&compiler, &plan, exponent.unwrap(), case.options()).unwrap()
}

#[test]
fn an_exponent_far_past_the_limit_shows_in_the_round_off_and_fails_the_known_answer_test() {
    let mut engine = engine_with(cases::LONG_RUNS, 22.5);
    assert!(engine.check_known_answer().is_err());
    assert!(engine.verdict().unwrap().has_high_roundoff());
    assert_eq!(engine.verdict().unwrap().roundoff, 0.0);
}

/// The overflow in one step of LL, within a chain.
fn overflow_seen(case: Case, bits_per_word: f64, flipped_byte: Option<usize>) -> Verdict {
    let mut engine = engine_with(case, bits_per_word);
    let x = engine.load(&Residue::random(engine.exponent, 1)).unwrap();
    let OnDevice { queue, kernels, .. } = &mut *engine.device;
    kernels.start_chain(queue, buffer(&x)).unwrap();
    if let Some(index) = flipped_byte {
        let mut bytes = vec![0u8; kernels.data.bytes];
        queue.read(&kernels.data, &mut bytes).unwrap();
        bytes[index] ^= 4;
        queue.write(&bytes, &kernels.data).unwrap();
    }
    kernels.columns(queue, Operation::Square, &[]).unwrap();
    kernels.rows(queue, Extra { row: 0, bit: 1, ..Extra::NONE }, None).unwrap();
    engine.verdict().unwrap()
}

fn check_overflow_watch(case: Case) {
    let plan = open(case).1;
    let size = plan.shape.size();
    let most_bits = f64::from(size.largest_exponent(true)) / f64::from(size.words);
    // The largest of a few hundred words lies some 3 deviations out, and the limit allows for 9.6.
    assert!((0.05..0.25).contains(&overflow_seen(case, most_bits, None).roundoff));
    assert!(overflow_seen(case, most_bits + 1.4, None).has_high_roundoff());
    for lane in 0..size.lanes {
        let byte = (lane * plan.data_points() * size.arithmetic.element_bytes + 40) as usize;
        assert!(overflow_seen(case, most_bits - 8.0, Some(byte)).has_high_roundoff());
    }
}

#[test]
fn a_damaged_transfer_is_repeated_but_not_for_ever() {
    let mut engine = engine_with(cases::LONG_RUNS, 18.0);
    let value = Residue::random(engine.exponent, 1);
    let (x, count) = (engine.load(&value).unwrap(), engine.plan.shape.words());
    let mut read_with_faults = |faults: u32| {
        let (mut words, mut attempts) = (vec![0; count as usize], 0);
        let outcome = engine.device.transfer_checked(|OnDevice { queue, kernels, .. }| {
            kernels.transfer(queue, buffer(&x), 0, count / 2, true)?;
            queue.read(&kernels.data, &mut words)?;
            attempts += 1;
            words[77] ^= u32::from(attempts <= faults) << 31;
            Ok(words::checksum(&words))
        });
        outcome.map(|()| (engine.words().join(&words), attempts))
    };
    assert_eq!(read_with_faults(2).unwrap(), (value.clone(), 3));
    assert!(matches!(read_with_faults(3).unwrap_err().downcast_ref(), Some(EngineError::Device(_))));
}

#[test]
fn nothing_is_freed_on_a_hung_device() {
    let mut engine = engine_with(cases::LONG_RUNS, 18.0);
    let x = engine.load(&Residue::random(engine.exponent, 1)).unwrap();
    let mut freed_by_dropping = |hung| {
        let copies: Vec<_> = (0..40).map(|_| engine.copy(&x).unwrap()).collect();
        let in_use = || engine.device.compiler.pooled_bytes.load(std::sync::atomic::Ordering::Relaxed);
        let before = in_use();
        engine.device.queue.hung.set(hung);
        drop(copies);
        before - in_use()
    };
    assert!(freed_by_dropping(false) > 0);
    assert_eq!(freed_by_dropping(true), 0);
}

#[test]
fn a_chain_longer_than_the_log_of_sums_is_checked_to_its_end() {
    let mut engine = engine_with(cases::SHORT_RUNS, 16.0);
    let steps = vec![Step::SquareMinus { bit: 1 }; ledger::SLOTS + 100];
    let mut x = engine.load(&Residue::new(engine.exponent, 4u32)).unwrap();
    engine.run(&mut x, &steps).unwrap();
    assert_eq!(engine.verdict().unwrap().health, Health::Sound);
    engine.device.kernels.injector = Some("skip,after=100".parse().unwrap());
    engine.run(&mut x, &steps).unwrap();
    assert_ne!(engine.verdict().unwrap().health, Health::Sound);
}
