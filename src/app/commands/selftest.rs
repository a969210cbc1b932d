//! `-selftest`: known residues over the range of sizes and a test of the memory, once or for as long as asked.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::app::engines::card::Card;
use crate::app::engines::plans::{Chooser, fallbacks};
use crate::app::engines::sandbox::{self, EngineSpec, UnsafeToBuild};
use crate::app::engines::{Request, USUAL_EXPONENT};
use crate::engine::{Engine, Reg, Step};
use crate::fft::{Arithmetic, Size};
use crate::gpu::{GpuEngine, MemoryTest, Plan, ThreadLimit};
use crate::math::Residue;
use crate::stop::{StopSignal, check_stop};

const ITERATIONS: u32 = 1000;
/// The squarings between two looks at the stop signal.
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

impl Case {
    fn spec(&self) -> EngineSpec {
        EngineSpec::for_all_steps(&self.plan, self.exponent)
    }
}

/// How many checks came out right and wrong.
#[derive(Default)]
pub struct Tally {
    pub passed: u32,
    pub failed: u32,
}

/// A function that prints or logs a line of the test's account.
type Say<'a> = &'a dyn Fn(&str) -> Result<()>;

struct Selftest<'a> {
    card: &'a Card,
    say: Say<'a>,
    stop: StopSignal<'a>,
    tally: Tally,
}

pub fn run(card: &Card, duration: Option<Duration>, say: Say, stop: StopSignal) -> Result<Tally> {
    let start = Instant::now();
    // A GPU has to be fit for first-time tests, so it is tested with their arithmetic.
    let arithmetic = match card.device.capabilities.is_gpu {
        true => card.arithmetic_for(&Request::whole_test(USUAL_EXPONENT), stop)?,
        false => card.chooser().arithmetic,
    };
    let mut cases = cases(&card.chooser().of(arithmetic));
    let mut test = Selftest { card, say, stop, tally: Tally::default() };
    let engine = if arithmetic == Arithmetic::Ntt { " with the integer transform" } else { "" };
    say(&format!("Testing {}{engine}", card.device.name))?;
    test.memory()?;

    // A slow device gets as far up the sizes as the time allows. A slow compiler must not shorten the round.
    let (mut reached, mut time_per_bit, mut compiling) = (0, 0.0, Duration::ZERO);
    while let Some(case) = cases.get(reached) {
        let expected = Duration::from_secs_f64(time_per_bit * f64::from(case.exponent));
        let allowed = (ONE_ROUND + compiling).min(duration.unwrap_or(Duration::MAX));
        if reached > 0 && start.elapsed() + expected > allowed {
            say(&format!("There is no time for the exponents from {} up on this device", case.exponent))?;
            break;
        }
        let at_once = sandbox::children(card);
        if reached % at_once == 0 {
            let batch: Vec<_> = cases[reached..].iter().take(at_once).map(Case::spec).collect();
            let began = Instant::now();
            sandbox::compile(card, &batch, stop)?;
            compiling += began.elapsed();
        }
        let case = &mut cases[reached];
        time_per_bit = test.residue(case, Duration::ZERO)?.as_secs_f64() / f64::from(case.exponent);
        reached += 1;
    }

    // The longer transforms are the ones that strain a card.
    cases.truncate(reached);
    let left = || duration.and_then(|duration| duration.checked_sub(start.elapsed()));
    while left().is_some() && !cases.is_empty() {
        for case in &mut cases[reached / 2..] {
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

/// Each known residue with the plan that its exponent gets, from the smallest.
fn cases(chooser: &Chooser) -> Vec<Case> {
    let usual = |(exponent, res64)| {
        Some(Case { exponent, res64, plan: chooser.plan_with_warning(&Request::whole_test(exponent))? })
    };
    let mut cases: Vec<Case> = KNOWN.into_iter().filter_map(usual).collect();
    // Each number of lanes has a carry of its own, and a search may choose any of them. So none is left out.
    let (exponent, res64) = KNOWN.into_iter().rfind(|&(exponent, _)| exponent <= USUAL_EXPONENT).expect("it is listed");
    for size in Size::suiting(chooser.arithmetic, exponent, false).filter(|_| chooser.settings.fft.is_none()) {
        if !cases.iter().any(|case| case.plan.shape.size().lanes == size.lanes) {
            cases.extend(chooser.plan_of_size(size).map(|plan| Case { exponent, res64, plan }));
        }
    }
    cases.sort_by_key(|case| case.exponent);
    cases
}

impl Selftest<'_> {
    /// A plan that the driver cannot build says nothing against the card, so the case goes on with a fallback. Any
    /// other error counts as a wrong result.
    fn engine(&self, case: &mut Case) -> Result<GpuEngine> {
        let attempt = |spec: &EngineSpec| match sandbox::tested_engine(self.card, spec, self.stop) {
            Err(error) if error.is::<UnsafeToBuild>() || error.is::<ThreadLimit>() => Err(error),
            tested => Ok(tested),
        };
        let (plan, tested) =
            fallbacks::first_that_works(self.card, &case.spec(), &Request::whole_test(case.exponent), attempt)?;
        case.plan = plan;
        tested
    }

    fn record(&mut self, what: &str, outcome: Result<String>) -> Result<()> {
        check_stop(self.stop)?;
        *if outcome.is_ok() { &mut self.tally.passed } else { &mut self.tally.failed } += 1;
        (self.say)(&format!(
            "{what:22} {}",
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

    /// Computes the residue again and again for `at_least`, and returns the time of one computation.
    fn residue(&mut self, case: &mut Case, at_least: Duration) -> Result<Duration> {
        let mut once = Duration::ZERO;
        let outcome = self.engine(case).and_then(|mut engine| {
            let three = engine.load(&Residue::new(case.exponent, 3u32))?;
            let (start, mut runs) = (Instant::now(), 0);
            while runs == 0 || start.elapsed() < at_least {
                let res64 = self.square(&mut engine, &three)?;
                ensure!(res64 == case.res64, "the residue is {res64:016x}, not {:016x}", case.res64);
                runs += 1;
            }
            once = start.elapsed() / runs;
            let (microseconds, roundoff) =
                (once.as_secs_f64() * 1e6 / f64::from(ITERATIONS), engine.verdict()?.roundoff);
            Ok(format!("{:7} iterations {microseconds:8.1} us each, round-off {roundoff:.3}", runs * ITERATIONS))
        });
        self.record(&format!("{:<10} {}", case.exponent, case.plan.shape.size()), outcome)?;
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

#[test]
fn every_number_of_lanes_is_tested() {
    let (settings, device) = (Default::default(), crate::gpu::Capabilities::H100);
    let cases = cases(&Chooser::new(&settings, &device, &[]).of(Arithmetic::Ntt));
    let is_tested = |size: Size| cases.iter().any(|case| case.plan.shape.size().lanes == size.lanes);
    assert!(Size::all(Arithmetic::Ntt).all(is_tested));
}
