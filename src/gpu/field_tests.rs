//! The integer kernels' arithmetic at the bounds that its comments state. A transform of random numbers comes nowhere near
//! them, so it would never show a sum that can overflow.

use num_bigint::BigInt;

use super::driver::{Arg, Context, Kernel, Program};
use super::queue::Queue;
use super::source::{self, PLAIN_THREADS};
use super::{Compiler, Device};
use crate::fft::field;
use crate::fft::twiddles::{Form, Root};

const REDUCED: i64 = (1 << 60) + (1 << 42);
const PRIMES: [i64; 2] = [(1 << 61) - 1, (1 << 31) - 1];
const TRIALS: usize = 4096;

/// x and y in the large field, then both parts in the small one.
type Elem = [i64; 3];
type Complex = [BigInt; 2];

fn parts(elem: &Elem, field: usize) -> Complex {
    [[elem[0], elem[1]], [elem[2] & 0xffff_ffff, elem[2] >> 32]][field].map(BigInt::from)
}

fn times([a, b]: Complex, [c, d]: Complex) -> Complex {
    [&a * &c - &b * &d, a * d + b * c]
}

fn plus([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a + c, b + d]
}

fn near_the_bounds(random: &mut fastrand::Rng, bound: i64) -> Elem {
    let mut large = || {
        // The middle of a limb is where a balanced one is largest.
        let below = [0, 0, 0, 1, 1 << 29, 1 << 30, random.i64(0..1 << 43), random.i64(0..bound)][random.usize(..8)];
        (bound - below) * if random.bool() { 1 } else { -1 }
    };
    let (x, y) = (large(), large());
    let mut small = || [0, 1, PRIMES[1] - 1, PRIMES[1], random.i64(0..PRIMES[1])][random.usize(..5)];
    [x, y, small() | small() << 32]
}

/// Runs `statement` on each trial's array `x`, whose elements start within `bounds`, and compares all of it after.
fn check(radix: u32, statement: &str, bounds: &[i64], expected: impl Fn(&[Complex], usize, usize) -> Complex) {
    let (count, mut random) = (bounds.len(), fastrand::Rng::with_seed(radix.into()));
    let before: Vec<Elem> = (0..TRIALS * count).map(|i| near_the_bounds(&mut random, bounds[i % count])).collect();
    let kernel = format!(
        "KERNEL test(global Elem *all) {{ Elem x[{count}]; global Elem *own = all + globalIndex() * {count};
           UNROLL for (uint i = 0; i < {count}; ++i) x[i] = own[i];
           {statement};
           UNROLL for (uint i = 0; i < {count}; ++i) own[i] = x[i]; }}"
    );

    let compiler = Compiler::new(&Device::for_tests(), None);
    let context = compiler.opencl().unwrap();
    let function = context.compile(&(source::of_integer_butterflies(radix) + &kernel), None).unwrap().function("test");
    let mut kernel = Kernel::new(function.unwrap(), TRIALS as u32 / PLAIN_THREADS, PLAIN_THREADS, ("test", 0));
    let mut queue = Queue::new(context.stream(false).unwrap(), &compiler.device.traits, false, false);
    let (buffer, mut after) = (context.buffer(size_of_val(&before[..])).unwrap(), before.clone());
    queue.write(&before, &buffer).unwrap();
    kernel.set(0, &[Arg::Buffer(&buffer)]);
    queue.launch(&mut kernel).unwrap();
    queue.read(&buffer, &mut after).unwrap();

    for (before, after) in before.chunks(count).zip(after.chunks(count)) {
        for (field, prime) in PRIMES.into_iter().enumerate() {
            let inputs: Vec<_> = before.iter().map(|elem| parts(elem, field)).collect();
            for (index, elem) in after.iter().enumerate() {
                let mut pairs = parts(elem, field).into_iter().zip(expected(&inputs, field, index));
                assert!(pairs.all(|(got, wanted)| (got - wanted) % prime == BigInt::ZERO), "{statement}: {before:?}");
                assert!(elem[0].abs().max(elem[1].abs()) <= 7 * REDUCED);
            }
        }
    }
}

#[test]
fn butterflies_do_not_overflow() {
    for radix in [7, 8, 9, 12, 14, 16] {
        let roots: Vec<_> = (0..radix).map(|power| Root { power, order: radix, form: Form::Plain }).collect();
        let table = field::table(&roots, radix);
        let root = |power: usize, field: usize| {
            let entry = &table[6 * (power % radix as usize)..];
            let large = |at: usize| i64::from(entry[at] as i32) + (i64::from(entry[at + 1] as i32) << 31);
            [[large(0), large(2)], [entry[4] / 2, entry[5] / 2].map(i64::from)][field].map(BigInt::from)
        };
        check(radix, &format!("dft(x, {radix}, FORWARD)"), &vec![REDUCED; radix as usize], |x, field, k| {
            x.iter().enumerate().map(|(j, x)| times(x.clone(), root(j * k, field))).reduce(plus).unwrap()
        });
    }
}

#[test]
fn products_do_not_overflow() {
    let statement = "x[0] = mulAdd(x[0], x[1], x[2]); x[3] = squareAdd(x[3], x[2]); \
                     x[1] = elemOf(rootProduct(rootOf(x[1]), rootOf(x[2])))";
    check(2, statement, &[7 * REDUCED, REDUCED, REDUCED, REDUCED], |x, _, index| {
        let product = |a: usize, b: usize| times(x[a].clone(), x[b].clone());
        match index {
            0 => plus(product(0, 1), x[2].clone()),
            1 => product(1, 2),
            2 => x[2].clone(),
            _ => plus(product(3, 3), x[2].clone()),
        }
    });
}
