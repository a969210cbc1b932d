//! The kernels on a real OpenCL device, against big integers. A build takes PoCL some ten seconds, and twice that with
//! integers, so each case varies many things at once. `the_cases_cover_every_knob_and_radix` leaves none out.

use super::*;
use crate::engine::conformance;
use crate::fft::{Arithmetic, convolution};
use crate::gpu::{Device, KNOBS, Knob, Knobs};

const CASES: [(&str, &str); 12] = [
    (
        "16.16.8x15.2",
        "POINTS=16,RUN=0,TILE_ROWS=1,ROW_PAD=0,MAX_GROUP=256,MAX_LOCAL=96,CARRY64=0,FUSED=1,ROW_LOCAL_TWIDDLES=1",
    ),
    ("4.4x16.16.8", "POINTS=16,RUN=4,TILE_ROWS=2,COLUMN_HALF=1,COLUMN_TWIDDLES=1,MAX_GROUP=512,MAX_LOCAL=48,SPIN=0"),
    (
        "12.4.2x3x5.4.2",
        "RUN=2,FUSED=0,ROW_HALF=1,COLUMN_LOCAL_TWIDDLES=1,LOCAL_CARRY=0,ROW_PAD=8,TILE_COLUMNS=4,MAX_LOCAL=16",
    ),
    ("9.8.2x7.8.4", "POINTS=18,RUN=3,ROW_PAD=16,COLUMN_LOCAL_TWIDDLES=0,COLUMN_TWIDDLES=2,CARRY64=1,MAX_GROUP=64"),
    (
        "14.2.4x13.4",
        "POINTS=8,RUN=1,TILE_ROWS=4,ROW_PAD=32,COLUMN_TWIDDLES=0,NO_ASM=1,SPIN=1,MAX_GROUP=128,MAX_LOCAL=32",
    ),
    (
        "10.2.2.2x2.2.8.2",
        "POINTS=20,RUN=5,ROW_PAD=64,ROW_HALF=0,COLUMN_HALF=0,TILE_COLUMNS=2,MAX_GROUP=1024,MAX_LOCAL=64,\
         ROW_LOCAL_TWIDDLES=1,COLUMN_LOCAL_TWIDDLES=1",
    ),
    ("8.8x11x6.16.2", "RUN=6,ROW_LOCAL_TWIDDLES=0,LOCAL_CARRY=1,NO_ASM=0,MAX_GROUP=32"),
    ("4.2x16x2.16.2", "RUN=8,MAX_GROUP=8"),
    ("4.2x16x2.16.2", "RUN=16"),
    ("ntt:12.4x7.4", "COLUMN_PAIRS=2,COLUMN_LOCAL_TWIDDLES=1"),
    ("ntt:4.2x3x9.4.2", "RUN=8,FUSED=0,ROW_HALF=1,COLUMN_HALF=1,COLUMN_PAIRS=1,LOCAL_CARRY=0,ROW_PAD=8,CARRY64=1"),
    ("ntt:4.2x16.8", "COLUMN_TWIDDLES=1,TILE_ROWS=1,TILE_COLUMNS=2,CARRY64=1,MAX_GROUP=16"),
];

/// The cases that also build the kernel of a checked LL: with two passes and with three, in each arithmetic.
const WITH_PRODUCT: [usize; 4] = [2, 4, 9, 10];

/// The cases that also build a convolution, with its length. Between them they have every radix of one.
const WITH_CONVOLUTION: [(usize, u32); 4] = [(2, 56), (8, 640), (9, 96), (10, 32)];

/// These change nothing but on a GPU, where `tools/gpu_check.py` tries each of their values. Oclgrind runs the loops of
/// `ROLL` too.
const GPU_ONLY: [Knob; 8] = [
    Knob::Roll,
    Knob::Geforce,
    Knob::RowRegisters,
    Knob::ColumnRegisters,
    Knob::Keep,
    Knob::RowPrefetch,
    Knob::ColumnPrefetch,
    Knob::Cuda,
];

fn open(shape: &str, knobs: &str) -> (Arc<Compiler>, Plan) {
    let device = Device::for_tests();
    let plan = Plan::new(&shape.parse().unwrap(), &Knobs::parse(knobs).unwrap().0, &device.capabilities).unwrap();
    (Arc::new(Compiler::new(&device, None)), plan)
}

/// At the top and the bottom of the range. The two exponents share their kernels, but for the narrow carry.
fn check_case(index: usize) {
    let (compiler, plan) = open(CASES[index].0, CASES[index].1);
    let length = WITH_CONVOLUTION.iter().find(|(case, _)| *case == index).map(|(_, length)| *length);
    let options = Options { with_product: WITH_PRODUCT.contains(&index), ..Options::default() };
    let (words, radix) = (plan.shape.words(), plan.shape.rows.radices()[0]);
    let top = limits::prime_at_most(plan.shape.size().largest_exponent(false));
    let alike = |&exponent: &u32| exponent % radix == top % radix && limits::prime_at_most(exponent) == exponent;
    for exponent in [top, (limits::smallest_exponent(words)..).find(alike).unwrap()] {
        let mut engine = GpuEngine::new(&compiler, &plan, exponent, options).unwrap();
        engine.check_known_answer().unwrap();
        conformance::check(&mut engine);
        if options.with_product {
            conformance::check_product(&mut engine);
        }
    }
    check_first_launches(&compiler, &plan, top, options);
    length.inspect(|&length| check_convolution(&compiler, &plan, length));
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

/// At the largest exponent that allows sums as long as the line, and at the bottom of the range.
fn check_convolution(compiler: &Arc<Compiler>, plan: &Plan, length: u32) {
    let plan = plan.with_convolution(length, &compiler.device.capabilities).unwrap();
    let (arithmetic, words, radix) = (plan.shape.arithmetic, plan.shape.words(), plan.shape.rows.radices()[0]);
    let top = limits::prime_at_most(limits::largest_exponent(arithmetic, words, false));
    let alike = |&exponent: &u32| exponent % radix == top % radix && limits::prime_at_most(exponent) == exponent;
    let has_room = |&exponent: &u32| convolution::most_terms(plan.shape.size(), exponent, length) >= length - 3;
    let mut exponents = (limits::smallest_exponent(words)..top).filter(has_room).filter(alike);
    for exponent in [exponents.next_back().unwrap(), exponents.next().unwrap()] {
        let mut engine = GpuEngine::new(compiler, &plan, exponent, Options::default()).unwrap();
        engine.check_known_answer().unwrap();
        conformance::check_convolution(&mut engine);
        check_first_launches(compiler, &plan, exponent, Options::default());
    }
}

macro_rules! cases {
    ($($name:ident = $($index:literal)+,)*) => { $(#[test] fn $name() { $(check_case($index);)+ })* };
}

cases! {
    the_rows_of_first_time_tests_conform = 0,
    the_columns_of_first_time_tests_conform = 1,
    the_unfused_carry_and_a_third_pass_conform = 2,
    lines_with_idle_turns_conform = 3,
    runs_of_one_row_conform = 4,
    lines_of_four_stages_conform = 5,
    an_odd_third_pass_conforms = 6,
    long_runs_conform = 7 8,
    integers_with_the_unfused_carry_and_a_third_pass_conform = 10,
    integers_with_a_radix_of_16_conform = 11,
}

#[test]
fn the_cases_cover_every_knob_and_radix() {
    let all_knobs = CASES.map(|(_, knobs)| Knobs::parse(knobs).unwrap().0);
    for definition in KNOBS.iter().filter(|definition| !GPU_ONLY.contains(&definition.knob)) {
        for &value in definition.values {
            assert!(
                all_knobs.iter().any(|knobs| knobs.get(definition.knob) == Some(value)),
                "{}={value}",
                definition.name
            );
        }
    }
    let radices: Vec<&str> = CASES.iter().flat_map(|(shape, _)| shape.split(['.', 'x'])).collect();
    assert!((2..=16).all(|radix: u32| radices.contains(&radix.to_string().as_str())));
}

/// The kernels of a case, which PoCL then has in its cache, with an exponent of so many bits a word.
fn engine_with(case: usize, bits_per_word: f64) -> GpuEngine {
    let (compiler, plan) = open(CASES[case].0, CASES[case].1);
    let (words, radix) = (plan.shape.words(), plan.shape.rows.radices()[0]);
    let top = limits::prime_at_most(plan.shape.size().largest_exponent(false));
    let alike = |&exponent: &u32| exponent % radix == top % radix && limits::prime_at_most(exponent) == exponent;
    let exponent = ((f64::from(words) * bits_per_word) as u32..).find(alike).unwrap();
    GpuEngine::new(&compiler, &plan, exponent, Options::default()).unwrap()
}

#[test]
fn an_exponent_far_past_the_limit_shows_in_the_round_off_and_fails_the_known_answer_test() {
    let mut engine = engine_with(8, 22.5);
    assert!(engine.check_known_answer().is_err());
    assert!(engine.roundoff().unwrap().is_too_high());
    assert_eq!(engine.roundoff().unwrap().worst, 0.0);
}

/// In one step of LL, within a chain.
fn overflow_seen(bits_per_word: f64, flipped_byte: Option<usize>) -> Roundoff {
    let mut engine = engine_with(9, bits_per_word);
    let x = engine.load(&Residue::random(engine.exponent, 1)).unwrap();
    let OnDevice { queue, kernels, .. } = &mut *engine.device;
    kernels.start_chain(queue, Data::Main, buffer(&x)).unwrap();
    if let Some(index) = flipped_byte {
        let mut bytes = vec![0u8; kernels.data.bytes];
        queue.read(&kernels.data, &mut bytes).unwrap();
        bytes[index] ^= 4;
        queue.write(&bytes, &kernels.data).unwrap();
    }
    kernels.columns(queue, Operation::Square, &[]).unwrap();
    kernels.rows(queue, Data::Main, Extra { row: 0, bit: 1, ..Extra::NONE }, None).unwrap();
    engine.roundoff().unwrap()
}

fn check_overflow_watch() {
    let words = open(CASES[9].0, CASES[9].1).1.shape.words();
    let most_bits = f64::from(limits::largest_exponent(Arithmetic::Ntt, words, true)) / f64::from(words);
    // The largest of a few thousand words lies some 3.5 deviations out, and the limit allows for 9.6.
    assert!((0.08..0.25).contains(&overflow_seen(most_bits - 0.01, None).worst));
    assert!(overflow_seen(most_bits + 1.1, None).is_too_high());
    for lane in 0..3 {
        assert!(overflow_seen(30.0, Some(lane * 4 * words as usize + 1000)).is_too_high());
    }
}

#[test]
fn integers_with_odd_radices_conform_and_show_overflow_and_flipped_bits() {
    check_case(9);
    check_overflow_watch();
}

#[test]
fn a_damaged_transfer_is_repeated_but_not_for_ever() {
    let mut engine = engine_with(8, 18.0);
    let value = Residue::random(engine.exponent, 1);
    let (x, count) = (engine.load(&value).unwrap(), engine.plan.shape.words());
    let mut read_with_faults = |faults: u32| {
        let (mut words, mut attempts) = (vec![0; count as usize], 0);
        let outcome = engine.device.transfer_checked(|OnDevice { queue, kernels, .. }| {
            kernels.transfer(queue, buffer(&x), 0, count / 2, true)?;
            queue.read(&kernels.data, &mut words)?;
            attempts += 1;
            words[77] ^= i32::from(attempts <= faults) << 31;
            Ok(words::checksum(&words))
        });
        outcome.map(|()| (words::to_residue(value.exponent(), &words), attempts))
    };
    assert_eq!(read_with_faults(2).unwrap(), (value.clone(), 3));
    assert!(matches!(read_with_faults(3).unwrap_err().downcast_ref(), Some(EngineError::Device(_))));
}

#[test]
fn nothing_is_freed_on_a_hung_device() {
    let mut engine = engine_with(8, 18.0);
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
