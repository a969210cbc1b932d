use super::*;
use crate::engine::Exact;

const EXPONENT: u32 = 521;

fn engine(faults: &str) -> Faulty {
    Faulty::new(Box::new(Exact::new(EXPONENT)), faults.parse().unwrap())
}

/// One load and then `count` squarings.
fn square(engine: &mut dyn Engine, count: usize) -> Result<Residue> {
    let mut x = engine.load(&Residue::random(EXPONENT, 1))?;
    engine.run(&mut x, &vec![Step::Square; count])?;
    engine.read(&x)
}

fn right(count: usize) -> Residue {
    square(&mut Exact::new(EXPONENT), count).unwrap()
}

#[test]
fn a_fault_strikes_exactly_where_asked() {
    assert_eq!(square(&mut engine("flip,after=10,every=1"), 9).unwrap(), right(9));
    let wrong = square(&mut engine("flip,after=10,every=1"), 10).unwrap();
    assert_eq!(crate::math::biguint(&(wrong.value() ^ right(10).value())).count_ones(), 1);
    assert!(square(&mut engine("zero,after=10,every=1,count=1"), 20).unwrap().is_zero());
}

#[test]
fn the_seed_decides_and_the_rate_and_count_hold() {
    let run = |faults| {
        let mut engine = engine(faults);
        (square(&mut engine, 10_000).unwrap(), engine.injected())
    };
    assert_eq!(run("flip,every=100,seed=1"), run("flip,every=100,seed=1"));
    assert_ne!(run("flip,every=100,seed=1").0, run("flip,every=100,seed=2").0);
    assert!((80..120).contains(&run("mixed,every=100").1));
    assert_eq!(run("flip,every=100,count=3").1, 3);
    assert_eq!(run("flip,count=0"), (right(10_000), 0));
}

#[test]
fn a_persistent_fault_repeats() {
    let mut engine = engine("persistent,every=50");
    let first = square(&mut engine, 500).unwrap();
    assert_ne!(first, right(500));
    assert_eq!(square(&mut engine, 500).unwrap(), first);
}

#[test]
fn a_bad_read_leaves_the_register_right() {
    let mut engine = engine("badread,every=1,count=1");
    let x = engine.load(&right(0)).unwrap();
    assert_ne!(engine.read(&x).unwrap(), right(0));
    assert_eq!(engine.read(&x).unwrap(), right(0));
}

#[test]
fn high_roundoff_shows_once() {
    let mut engine = engine("roundoff,after=5,every=1,count=1");
    assert_ne!(square(&mut engine, 10).unwrap(), right(10));
    assert!(engine.verdict().unwrap().has_high_roundoff());
    assert!(!engine.verdict().unwrap().has_high_roundoff());
}

#[test]
fn a_failed_device_stays_failed() {
    let mut engine = engine("device,after=5,every=1,count=1");
    for _ in 0..2 {
        assert!(matches!(square(&mut engine, 10).unwrap_err().downcast(), Ok(EngineError::Device(_))));
    }
}

#[test]
fn bad_text_names_its_cause() {
    for (text, cause) in [("melt", "'melt' is no fault"), ("flip,rate=1", "'rate=1'"), ("zero,seed=x", "whole number")]
    {
        assert!(text.parse::<Faults>().unwrap_err().to_string().contains(cause), "{text}");
    }
}
