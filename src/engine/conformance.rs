//! The test that every engine and every kernel variant must pass, judged by `num-bigint`, which no engine uses.

use num_bigint::BigUint;

use super::{Engine, Health, Multiplier, Reg, Step};
use crate::math::Residue;

struct Judge {
    exponent: u32,
    modulus: BigUint,
}

impl Judge {
    fn reduce(&self, mut value: BigUint) -> BigUint {
        while value > self.modulus {
            value = (&value >> self.exponent) + (value & &self.modulus);
        }
        if value == self.modulus { BigUint::ZERO } else { value }
    }

    fn sub(&self, a: &BigUint, b: &BigUint) -> BigUint {
        self.reduce(a + &self.modulus - b)
    }

    fn big(&self, value: &Residue) -> BigUint {
        BigUint::from_bytes_le(&value.to_le_bytes(self.exponent.div_ceil(8) as usize))
    }

    fn confirm(&self, engine: &mut dyn Engine, x: &Reg, expected: &BigUint, what: &str) {
        let context = format!("{what} at exponent {} on {:?}", self.exponent, engine.transform());
        assert!(self.big(&engine.read(x).unwrap()) == *expected, "{context}");
        assert_eq!(engine.res64(x).unwrap(), expected.iter_u64_digits().next().unwrap_or(0), "res64 of {context}");
        assert_eq!(engine.verdict().unwrap().health, Health::Sound, "the verdict on {context}");
    }
}

pub fn check(engine: &mut dyn Engine) {
    let exponent = engine.exponent();
    let judge = Judge { exponent, modulus: (BigUint::from(1u32) << exponent) - 1u32 };
    let mut random = fastrand::Rng::with_seed(exponent.into());

    let small = |value: u32| Residue::new(exponent, value);
    for value in [small(0), small(1), small(3), small(0).sub(&small(1)), small(1).rotate_left(exponent - 1)] {
        let (mut x, big) = (engine.load(&value).unwrap(), judge.big(&value));
        judge.confirm(engine, &x, &big, "a special value");
        engine.run(&mut x, &[Step::SquareMinus { bit: 0 }]).unwrap();
        judge.confirm(engine, &x, &judge.sub(&judge.reduce(&big * &big), &1u32.into()), "its square less 1");
    }

    let values = [1, 2, 3].map(|seed| Residue::random(exponent, seed));
    let [mut x, a_reg, b_reg] = values.each_ref().map(|value| engine.load(value).unwrap());
    let [mut expected, a, b] = values.each_ref().map(|value| judge.big(value));
    let (a_prepared, b_prepared) = (engine.prepare(&a_reg).unwrap(), engine.prepare(&b_reg).unwrap());
    let (original, original_value) = (engine.copy(&x).unwrap(), expected.clone());

    // Each kind of step comes both within a chain and at the end of one. The lowest bits lie in a border row.
    let mut steps =
        vec![Step::Square, Step::SquareTimes3, Step::Mul(&a_prepared), Step::MulDiff(&a_prepared, &b_prepared)];
    steps
        .extend([1, exponent - 1, random.u32(..exponent), random.u32(..exponent)].map(|bit| Step::SquareMinus { bit }));
    let whole = [steps.as_slice(), &[Step::Square]].concat();
    for (index, chain) in steps.chunks(1).chain([&[], whole.as_slice()]).enumerate() {
        engine.run(&mut x, chain).unwrap();
        for step in chain {
            let square = || judge.reduce(&expected * &expected);
            expected = match *step {
                Step::Square => square(),
                Step::SquareTimes3 => judge.reduce(square() * 3u32),
                Step::SquareMinus { bit } => judge.sub(&square(), &(BigUint::from(1u32) << bit)),
                Step::Mul(_) => judge.reduce(&expected * &a),
                Step::MulDiff(..) => judge.reduce(&expected * judge.sub(&a, &b)),
            };
        }
        judge.confirm(engine, &x, &expected, &format!("chain {index}"));
    }

    judge.confirm(engine, &original, &original_value, "a copy");
}

/// Checks that an engine with the step check sees a damaged value wherever that is used, and then is sound again.
pub fn check_damage(engine: &mut dyn Engine) {
    let exponent = engine.exponent();
    let value = Residue::random(exponent, 4);
    let one_less = value.sub(&Residue::new(exponent, 1u32).rotate_left(exponent / 3));
    for wrong in [one_less, Residue::new(exponent, 0u32)] {
        let (right, mut damaged) = (engine.load(&value).unwrap(), engine.load(&value).unwrap());
        engine.overwrite(&mut damaged, &wrong).unwrap();
        let (good, bad) = (engine.prepare(&right).unwrap(), engine.prepare(&damaged).unwrap());
        engine.verdict().unwrap();
        let of_damaged = [Step::Square, Step::SquareTimes3, Step::SquareMinus { bit: 1 }, Step::Mul(&good)];
        let by_damaged = [Step::Mul(&bad), Step::MulDiff(&good, &bad), Step::MulDiff(&bad, &good)];
        let uses = [(&damaged, None)].into_iter().chain(of_damaged.map(|step| (&damaged, Some(step))));
        for (index, (start, step)) in uses.chain(by_damaged.map(|step| (&right, Some(step)))).enumerate() {
            let mut x = engine.copy(start).unwrap();
            engine.run(&mut x, step.as_slice()).unwrap();
            engine.read(&x).unwrap();
            assert_eq!(engine.verdict().unwrap().health, Health::Fault, "use {index} on {:?}", engine.transform());
        }
        assert!(engine.read(&right).unwrap() == value && engine.verdict().unwrap().health == Health::Sound);
    }
}

/// Checks the longest window and the longest filter that the engine allows, and then short ones that wrap round.
pub fn check_convolution(engine: &mut dyn Engine) {
    let (exponent, limits) = (engine.exponent(), engine.convolutions()[0]);
    let judge = Judge { exponent, modulus: (BigUint::from(1u32) << exponent) - 1u32 };
    let count = u64::from(limits.length) + 1;
    for (terms, window) in [(limits.most_terms.min(limits.length - 3), 0..count - 1), (2, 3 * count - 4..3 * count + 5)]
    {
        let values = [6, 7, 8, 9].map(|seed| Residue::random(exponent, seed));
        let [mut term, mut ratio, mut factor, step] = values.each_ref().map(|value| engine.load(value).unwrap());
        let step = engine.prepare(&step).unwrap();
        let (mut ring, mut filter) = (engine.ring(count as u32).unwrap(), engine.ring(terms).unwrap());
        engine.spread(&mut factor, Multiplier::Fixed(&step), &mut filter, 0..terms.into()).unwrap();
        engine.spread(&mut ratio, Multiplier::Fixed(&step), &mut ring, window.start + 1..window.end + 1).unwrap();
        engine.spread(&mut term, Multiplier::NextEntry, &mut ring, window.clone()).unwrap();

        let [first_term, mut ratio, first_factor, step] = values.each_ref().map(|value| judge.big(value));
        let (mut all_terms, mut factors) = (vec![first_term], vec![first_factor]);
        for _ in window.clone() {
            all_terms.push(judge.reduce(&all_terms[all_terms.len() - 1] * &ratio));
            factors.push(judge.reduce(&factors[factors.len() - 1] * &step));
            ratio = judge.reduce(ratio * &step);
        }
        judge.confirm(engine, &term, &all_terms.pop().unwrap(), "a chain that is spread");

        engine.convolve(&mut ring, &filter, window.clone()).unwrap();
        for (entry, inputs) in window.zip(all_terms.windows(terms as usize)) {
            let (sum, mut x) =
                (engine.take(&ring, entry).unwrap(), engine.load(&Residue::new(exponent, 1u32)).unwrap());
            engine.run(&mut x, &[Step::Mul(&sum)]).unwrap();
            let expected = inputs.iter().rev().zip(&factors).map(|(term, factor)| term * factor).sum();
            judge.confirm(engine, &x, &judge.reduce(expected), &format!("sum {entry} of {terms} terms"));
        }
    }
}

#[test]
fn the_exact_engine_conforms() {
    for exponent in [2, 3, 31, 61, 64, 127, 129, 4423] {
        for is_checked in [false, true] {
            check(&mut super::Exact::with_check(exponent, is_checked));
            check_convolution(&mut super::Exact::with_check(exponent, is_checked));
        }
    }
    check_damage(&mut super::Exact::checked(4423));
}
