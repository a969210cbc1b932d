use super::*;
use crate::app::engines::settings::EngineSettings;
use crate::app::engines::tuning::Tuned;
use crate::fft::Arithmetic;
use crate::gpu::{Capabilities, Options};

const EXPONENT: u32 = 136_279_841;

fn plans(settings: &EngineSettings, tuned: &[Tuned], is_measured: bool) -> Vec<Plan> {
    let (device, request) = (Capabilities::of_card("rtx4090").unwrap(), Request::whole_test(EXPONENT));
    let chooser = Chooser::new(settings, &device, tuned);
    candidates(&chooser, &chooser.first(&request).unwrap(), &request, is_measured)
}

#[test]
fn a_new_card_tries_other_shapes_and_lengths_within_the_flags() {
    let lengths = |fft: Option<&str>, is_measured| {
        let settings = EngineSettings { fft: fft.map(|text| text.parse().unwrap()), ..Default::default() };
        plans(&settings, &[], is_measured).iter().map(|plan| plan.shape.words()).collect::<Vec<_>>()
    };
    let free = lengths(None, false);
    assert!(free[..LIKELIEST_SHAPES] == [15 << 19; LIKELIEST_SHAPES] && free.contains(&(8 << 20)), "{free:?}");
    let suits =
        |&words: &u32| EngineSettings::default().exponents_of(Arithmetic::Fp64, words, false).contains(&EXPONENT);
    assert!(free.iter().all(suits));
    assert_eq!(lengths(Some("8M"), false), [8 << 20; SHAPES]);
    assert_eq!([lengths(Some("16.16.8x16.16.8"), false).len(), lengths(None, true).len()], [1, 1]);
}

#[test]
fn tuning_is_timed_again_only_if_the_kernels_have_changed() {
    let knobs = |has_todays_kernels, is_measured| {
        let (shape, knobs) = ("15.16.8x16.16.8".parse().unwrap(), Knobs::default().with(Knob::Pad, 8));
        let plans = plans(&EngineSettings::default(), &[Tuned { shape, knobs, has_todays_kernels }], is_measured);
        plans.iter().map(|plan| plan.knobs.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(knobs(true, false), ["ROW_PAD=8"]);
    assert_eq!(knobs(false, true), ["ROW_PAD=8", ""]);
}

#[test]
fn a_kernel_that_spills_is_offered_more_registers() {
    let caps = |asked: &str, spilled_bytes| {
        let settings = EngineSettings { knobs: Knobs::parse(asked).unwrap().0, ..Default::default() };
        let chooser = Chooser::new(&settings, &Capabilities::H100, &[]);
        let knobs = Knobs::parse("ROW_REGS=128,COLUMN_REGS=96").unwrap().0;
        let plan = Plan::new(&"16.16.8x16.16.8".parse().unwrap(), &knobs, &Capabilities::H100).unwrap();
        let parts = KernelKind::needed(&plan, EXPONENT, Options { squares_only: true, ..Options::default() });
        let squaring = parts.into_iter().filter(|part| part.runs_in_every_squaring());
        let roomier =
            with_more_registers(&chooser, &plan, &squaring.map(|part| (part, spilled_bytes)).collect::<Vec<_>>());
        roomier.iter().map(|plan| (plan.rows.registers, plan.columns.registers)).collect::<Vec<_>>()
    };
    assert_eq!(caps("", 200), [(168, 96), (128, 128), (168, 128)]);
    assert_eq!(caps("ROW_REGS=128", 200), [(128, 128)]);
    assert_eq!(caps("", 8), []);
}
