//! The integer kernels' arithmetic at the bounds that its comments state. A transform of random numbers comes nowhere near
//! them, so it would never show a sum that can overflow.

use crate::fft::field::{self, Field};
use crate::fft::{self, Shape};
use crate::gpu::compile::source;
use crate::gpu::driver::queue::Queue;
use crate::gpu::driver::{Arg, Context, Kernel, Program};
use crate::gpu::plan::PLAIN_THREADS;
use crate::gpu::{Compiler, Device};

const TRIALS: usize = 3 * 1024;
/// Shapes to take the fields from, each with the radices whose roots its length has.
const SHAPES: [(&str, &[u32]); 3] = [
    ("ntt:9.4.4x5.16.4", &[5, 6, 8, 9, 10, 12, 15, 16]),
    ("ntt:7.4.4x13.16.4", &[7, 13, 14]),
    ("ntt:8.4x11.16.4", &[11]),
];

type Complex = [i128; 2];

fn times([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a * c - b * d, a * d + b * c]
}

fn plus([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a + c, b + d]
}

/// The largest sum of some terms, if each has a slack of an eighth of the prime.
fn bound(terms: u32, field: &Field) -> i32 {
    (u64::from(terms) * field.prime * 5 / 8) as i32
}

/// Runs `statement` on each trial's array `x`, whose element i starts near the bound of `terms[i]` terms. The trials
/// take the lanes in turn. `check` is given the field and the array, before and after.
fn run(shape: &str, radix: u32, statement: &str, terms: &[u32], check: impl Fn(&Field, &[Complex], &[Complex])) {
    let shape: Shape = shape.parse().unwrap();
    let fields = field::primes(shape.size())
        .unwrap()
        .into_iter()
        .map(|prime| Field::new(prime, shape.words()))
        .collect::<Vec<_>>();
    let (count, mut random) = (terms.len(), fastrand::Rng::with_seed(radix.into()));
    let mut near =
        |bound: i32| (bound - [0, 0, 0, 1, random.i32(0..bound)][random.usize(..5)]) * [1, -1][random.usize(..2)];
    let bounds = (0..TRIALS * count).map(|i| bound(terms[i % count], &fields[i / count % 3]));
    let before: Vec<[i32; 2]> = bounds.map(|bound| [near(bound), near(bound)]).collect();
    let kernel = format!(
        "KERNEL test(global Elem *all) {{ Elem x[{count}]; global Elem *own = all + globalIndex() * {count};
           const uint lane = globalIndex() % LANES;
           UNROLL for (uint i = 0; i < {count}; ++i) x[i] = own[i];
           {statement};
           UNROLL for (uint i = 0; i < {count}; ++i) own[i] = x[i]; }}"
    );

    let compiler = Compiler::new(&Device::for_tests(), None);
    let context = compiler.opencl().unwrap();
    let source = source::of_integer_butterflies(&*fft::tables(&shape, 1_000_003), radix) + &kernel;
    let function = context.compile(&source, None).unwrap().function("test");
    let mut kernel = Kernel::new(function.unwrap(), TRIALS as u32 / PLAIN_THREADS, PLAIN_THREADS, ("test", 0));
    let mut queue = Queue::new(context.stream(false).unwrap(), &compiler.device.capabilities, false, false);
    let (buffer, mut after) = (context.buffer(size_of_val(&before[..])).unwrap(), before.clone());
    queue.write(&before, &buffer).unwrap();
    kernel.set(0, &[Arg::Buffer(&buffer)]);
    queue.launch(&mut kernel).unwrap();
    queue.read(&buffer, &mut after).unwrap();

    let widened = |elements: &[[i32; 2]]| elements.iter().map(|parts| parts.map(i128::from)).collect::<Vec<_>>();
    for ((before, after), field) in before.chunks(count).zip(after.chunks(count)).zip(fields.iter().cycle()) {
        check(field, &widened(before), &widened(after));
    }
}

fn is_congruent(field: &Field, a: Complex, b: Complex) -> bool {
    a.into_iter().zip(b).all(|(a, b)| (a - b) % i128::from(field.prime) == 0)
}

#[test]
fn butterflies_do_not_overflow() {
    for (shape, radices) in SHAPES {
        for &radix in radices {
            run(shape, radix, &format!("dft(x, {radix}, FORWARD, lane)"), &vec![1; radix as usize], |field, x, got| {
                for (&got, k) in got.iter().zip(0..) {
                    let terms = x.iter().zip(0..).map(|(&x, j)| times(x, field.root(j * k, radix).map(i128::from)));
                    assert!(is_congruent(field, got, terms.reduce(plus).unwrap()), "output {k} of {x:?}");
                }
            });
        }
    }
}

#[test]
fn products_and_reductions_are_right_and_keep_to_their_slack() {
    let statement = "const Wide shared = wideMul(x[2], x[1]); \
                     x[0] = timesRoot(x[0], x[1], lane); x[3] = squareAdd(x[3], shared, lane); \
                     x[2] = mulAdd(x[1], x[2], shared, lane); x[4] = reduce(x[4], lane)";
    run(SHAPES[0].0, 2, statement, &[8, 1, 2, 2, 8], |field, x, got| {
        let shared = times(x[2], x[1]);
        let sums = [(0, times(x[0], x[1])), (2, plus(shared, shared)), (3, plus(times(x[3], x[3]), shared))];
        let half = i128::from(field.prime) / 2;
        for (index, sum) in sums {
            assert!(is_congruent(field, got[index].map(|part| part << 32), sum), "{index} of {x:?}");
            assert!(got[index].into_iter().zip(sum).all(|(got, sum)| got.abs() <= half + (sum.abs() >> 32) + 2));
        }
        assert!(is_congruent(field, got[4], x[4]) && got[4].iter().all(|part| part.abs() <= half + half / 200));
    });
}
