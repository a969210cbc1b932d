//! `-selftest`: known residues over the range of lengths and a test of the memory, once or for as long as asked.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::card::Card;
use super::request::{Request, USUAL_EXPONENT};
use super::variant::Variant;
use super::{faster_engine, screening};
use crate::engine::{Engine, Reg, Step};
use crate::fft::{Arithmetic, lengths};
use crate::gpu::{GpuEngine, MemoryTest, Plan};
use crate::math::Residue;
use crate::stop::{StopSignal, check_stop};

const ITERATIONS: u32 = 1000;
/// Squarings between looks at the clock and at the stop signal.
const CHAIN: u32 = 100;
const ONE_ROUND: Duration = Duration::from_secs(50);
/// How long a torture test stays with one length, so that the card is busy computing and not setting up.
const TORTURE_EACH: Duration = Duration::from_secs(5);
const MEMORY_ON_A_CPU: u64 = 128 << 20;

/// The low bits of 3^(2^1000) modulo 2^E − 1, from the self-test table of Mlucas (Ernst Mayer and contributors).
const KNOWN: [(u32, u64); 12] = [
    (22_679, 0x9434_bf04_e9dd_6590),
    (257_903, 0xea5f_22c5_4501_846f),
    (3_253_153, 0x0197_2aea_521b_5cdb),
    (12_628_613, 0x46cc_84d0_0a6c_3798),
    (39_397_201, 0x6489_e97c_bc55_80aa),
    (77_597_293, 0x525b_3401_b12a_2878),
    (115_351_063, 0x956f_b2d5_3bec_843c),
    (134_113_933, 0x3d1c_f94d_ca03_1ea6),
    (143_472_073, 0x5134_10fa_3142_a1ec),
    (190_066_777, 0xd053_4b8c_3fd4_febd),
    (337_615_277, 0xb23c_a173_be98_0cd5),
    (951_990_961, 0x1ec1_3f17_d33f_c1f0),
];

struct Case {
    exponent: u32,
    res64: u64,
    plan: Plan,
}

/// How many checks came out right and wrong.
#[derive(Default)]
pub struct Tally {
    pub passed: u32,
    pub failed: u32,
}

/// Takes each line of the test's account.
type Say<'a> = &'a dyn Fn(&str) -> Result<()>;

struct Selftest<'a> {
    card: &'a Card,
    say: Say<'a>,
    stop: StopSignal<'a>,
    tally: Tally,
}

pub fn run(card: &Card, duration: Option<Duration>, say: Say, stop: StopSignal) -> Result<Tally> {
    let start = Instant::now();
    // It is the engine for first-time tests that a GPU has to be fit for.
    let chooser = match card.device.capabilities.is_gpu {
        true => faster_engine::chooser(card, &Request::whole_test(USUAL_EXPONENT), stop)?,
        false => card.chooser(),
    };
    let case = |(exponent, res64)| {
        Some(Case { exponent, res64, plan: chooser.first(&Request { exponent, ..Request::default() })? })
    };
    let mut cases: Vec<Case> = KNOWN.into_iter().filter_map(case).collect();
    let mut test = Selftest { card, say, stop, tally: Tally::default() };
    let engine = if chooser.arithmetic == Arithmetic::Ntt { " with the integer transform" } else { "" };
    say(&format!("Testing {}{engine}", card.device.name))?;
    test.memory()?;

    // A slow device gets as far up the lengths as the time allows.
    let round_ends = start + duration.map_or(ONE_ROUND, |duration| duration.min(ONE_ROUND));
    let (mut reached, mut time_per_bit) = (0, 0.0);
    while let Some(case) = cases.get(reached) {
        let expected = Duration::from_secs_f64(time_per_bit * f64::from(case.exponent));
        if reached > 0 && Instant::now() + expected > round_ends {
            say(&format!("There is no time for the exponents from {} up on this device", case.exponent))?;
            break;
        }
        let at_once = screening::children(card);
        if reached % at_once == 0 {
            let batch =
                cases[reached..].iter().take(at_once).map(|case| Variant::for_all_steps(&case.plan, case.exponent));
            screening::compile(card, &batch.collect::<Vec<_>>(), stop)?;
        }
        // A plan that the driver cannot compile says nothing against the card.
        let plans = chooser.attempts_from(case.plan.clone(), &Request::whole_test(case.exponent));
        if let Some(plan) = screening::first_harmless(card, plans, case.exponent, stop)? {
            cases[reached].plan = plan;
        }
        let case = &cases[reached];
        time_per_bit = test.residue(case, Duration::ZERO)?.as_secs_f64() / f64::from(case.exponent);
        reached += 1;
    }

    // The longer transforms are the ones that strain a card.
    cases.truncate(reached);
    let left = || duration.and_then(|duration| duration.checked_sub(start.elapsed()));
    while left().is_some() && !cases.is_empty() {
        for case in &cases[reached / 2..] {
            if let Some(left) = left() {
                test.residue(case, TORTURE_EACH.min(left))?;
            }
        }
        test.memory()?;
    }

    let Tally { passed, failed } = test.tally;
    let verdict = if failed == 0 { "PASSED" } else { "FAILED: do not trust this card at these clocks and voltages" };
    say(&format!("{passed} right and {failed} wrong in {:.0} s. {verdict}", start.elapsed().as_secs_f64()))?;
    Ok(test.tally)
}

impl Selftest<'_> {
    fn record(&mut self, what: &str, outcome: Result<String>) -> Result<()> {
        check_stop(self.stop)?;
        *if outcome.is_ok() { &mut self.tally.passed } else { &mut self.tally.failed } += 1;
        (self.say)(&format!(
            "{what:20} {}",
            outcome.map_or_else(|error| format!("WRONG: {error:#}"), |facts| format!("ok  {facts}"))
        ))
    }

    fn memory(&mut self) -> Result<()> {
        let (device, traits) = (&self.card.device, &self.card.device.capabilities);
        let outcome = || {
            let bytes = if traits.is_cpu {
                MEMORY_ON_A_CPU
            } else {
                (traits.memory_bytes / 4 * 3).min(device.usable_memory(0) / 10 * 9).max(1)
            };
            let mut test = MemoryTest::new(&self.card.compiler(), bytes)?;
            let errors = test.run(fastrand::u32(..))?;
            ensure!(errors == 0, "{errors} cells read back wrong");
            Ok(format!("{} MB", test.bytes() >> 20))
        };
        let outcome = outcome();
        self.record("memory", outcome)
    }

    /// Computes the residue again and again for `at_least`, and returns the time of once.
    fn residue(&mut self, case: &Case, at_least: Duration) -> Result<Duration> {
        let (mut once, variant) = (Duration::ZERO, Variant::for_all_steps(&case.plan, case.exponent));
        let outcome = screening::tested_engine(self.card, &variant, self.stop).and_then(|mut engine| {
            let three = engine.load(&Residue::new(case.exponent, 3u32))?;
            let (start, mut runs) = (Instant::now(), 0);
            while runs == 0 || start.elapsed() < at_least {
                let res64 = self.square(&mut engine, &three)?;
                ensure!(res64 == case.res64, "the residue is {res64:016x}, not {:016x}", case.res64);
                runs += 1;
            }
            once = start.elapsed() / runs;
            let (microseconds, roundoff) = (once.as_secs_f64() * 1e6 / f64::from(ITERATIONS), engine.roundoff()?.worst);
            Ok(format!("{:7} iterations {microseconds:8.1} us each, round-off {roundoff:.3}", runs * ITERATIONS))
        });
        self.record(&format!("{:<10} {}", case.exponent, lengths::name(case.plan.shape.words())), outcome)?;
        Ok(once)
    }

    fn square(&self, engine: &mut GpuEngine, start: &Reg) -> Result<u64> {
        let mut x = engine.copy(start)?;
        for _ in 0..ITERATIONS / CHAIN {
            check_stop(self.stop)?;
            engine.run(&mut x, &[Step::Square; CHAIN as usize])?;
        }
        engine.res64(&x)
    }
}
