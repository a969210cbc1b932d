use super::*;
use crate::engine::conformance;
use crate::gpu::{Device, KNOBS, Knobs};

fn check(shape: &str, knobs: &str) {
    let compiler = Arc::new(Compiler::new(&Device::for_tests(), None));
    let plan = Plan::new(&shape.parse().unwrap(), &Knobs::parse(knobs).unwrap().0, &compiler.device.traits).unwrap();
    for exponent in [limits::smallest_exponent(plan.shape.words()) + 100, plan.largest_exponent(false)].map(limits::prime_at_most) {
        let t = std::time::Instant::now();
        let mut engine = GpuEngine::new(&compiler, &plan, exponent, Options::default()).unwrap();
        eprintln!("built {:?}", t.elapsed());
        engine.check_known_answer().unwrap();
        eprintln!("kat {:?}", t.elapsed());
        conformance::check(&mut engine);
    }
}

#[test]
fn adhoc() {
    for item in std::env::var("SHAPES").unwrap().split(';') {
        let (shape, knobs) = item.split_once(' ').unwrap_or((item, ""));
        eprintln!("{item}");
        check(shape, knobs);
    }
}

#[test]
fn dumpsrc() {
    let item = std::env::var("SHAPES").unwrap();
    let (shape, knobs) = item.split_once(' ').unwrap_or((&item, ""));
    let plan = Plan::new(&shape.parse().unwrap(), &Knobs::parse(knobs).unwrap().0, &crate::gpu::Traits::H100).unwrap();
    for part in Part::needed(&plan, false, false) {
        let name: String = format!("{part:?}").chars().filter(|c| c.is_alphanumeric()).collect();
        let source = part.source(&plan, 136279841, true);
        std::fs::write(format!("/tmp/sass/{name}.h"), &source[..source.find("// All that differs").unwrap()]).unwrap();
    }
}
