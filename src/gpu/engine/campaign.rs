//! Injects faults into the device, one to a trial, and compares each trial's result with the CPU engine's.

use clap::ValueEnum;

use super::GpuEngine;
use super::cases::{self, Case};
use super::injector::Place;
use super::tests::{open, sharing_kernels};
use crate::engine::{Engine, Exact, Health, Multiplier, Step};
use crate::math::Residue;

/// The trials of a case, unless `PRPLL_TEST_FAULTS` asks for another number.
const TRIALS: usize = 160;

#[derive(Debug, Default)]
struct Tally {
    injected: usize,
    /// The faults that changed the result.
    harmful: usize,
    /// The harmful faults that got a sound verdict.
    unseen: usize,
}

/// Does every kind of step, and a convolution if asked, so that each leads into the result.
fn work(engine: &mut dyn Engine, convolves: bool) -> Residue {
    let exponent = engine.exponent();
    let [mut x, mut y] = [1, 2].map(|seed| engine.load(&Residue::random(exponent, seed)).unwrap());
    let (a, b) = (engine.prepare(&x).unwrap(), engine.prepare(&y).unwrap());
    let steps = [Step::SquareMinus { bit: 1 }, Step::Mul(&a), Step::SquareTimes3, Step::MulDiff(&a, &b), Step::Square];
    engine.run(&mut x, &steps).unwrap();
    if convolves {
        let (mut filter, mut ring) = (engine.ring(2).unwrap(), engine.ring(3).unwrap());
        engine.spread(&mut y, Multiplier::Fixed(&a), &mut filter, 0..2).unwrap();
        engine.spread(&mut x, Multiplier::Fixed(&b), &mut ring, 1..4).unwrap();
        engine.convolve(&mut ring, &filter, 1..4).unwrap();
        let sums = [1, 2].map(|entry| engine.take(&ring, entry).unwrap());
        engine.run(&mut x, &[Step::MulDiff(&sums[0], &sums[1])]).unwrap();
    }
    engine.read(&x).unwrap()
}

fn campaign(case: Case) -> Tally {
    let (compiler, mut plan) = open(case);
    if let Some(length) = case.convolution {
        plan = plan.with_convolution(length, &compiler.device.capabilities).unwrap();
    }
    let size = plan.shape.size();
    let exponent = sharing_kernels(&plan, 0..size.largest_exponent(false) - size.words).next_back().unwrap();
    let new_engine = || GpuEngine::new(&compiler, &plan, exponent, case.options()).unwrap();
    let convolves = case.convolution.is_some();
    let (mut engine, expected) = (new_engine(), work(&mut Exact::new(exponent), convolves));

    let trials = std::env::var("PRPLL_TEST_FAULTS").map_or(TRIALS, |text| text.parse().unwrap());
    let (mut tally, mut random) = (Tally::default(), fastrand::Rng::with_seed(1));
    for (seed, place) in (0..trials).zip(Place::value_variants().iter().cycle()) {
        // A place applies to anything from two launches to forty, so early ones are the likeliest.
        let latest = 1 << random.u32(1..6);
        let fault = format!("{place:?},seed={seed},after={}", random.u32(..latest));
        engine.device.kernels.injector = Some(fault.parse().unwrap());
        let is_right = work(&mut engine, convolves) == expected;
        let is_sound = engine.verdict().unwrap().health == Health::Sound;
        let has_struck = engine.device.kernels.injector.take().unwrap().left == 0;
        assert!(has_struck || is_right && is_sound, "a false alarm before {fault} on {}", case.shape);
        tally.injected += usize::from(has_struck);
        tally.harmful += usize::from(!is_right);
        tally.unseen += usize::from(!is_right && is_sound);
        if *place == Place::Tables {
            engine = new_engine();
        }
    }
    println!("{}: {tally:?}", case.shape);
    assert!(tally.harmful > trials / 8, "{}: {tally:?}", case.shape);
    tally
}

pub fn no_fault_goes_unseen(case: Case) {
    assert_eq!(campaign(case).unseen, 0, "{}", case.shape);
}

#[test]
fn without_the_sums_faults_go_unseen() {
    assert!(campaign(Case { convolution: None, ..cases::LONG_RUNS }).unseen > 0);
}
