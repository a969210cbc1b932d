use super::*;
use crate::app::engines::request::MAX_EXPONENT;
use crate::app::engines::settings::EngineKind;
use crate::fft::{Shape, limits};
use crate::gpu::{CARDS, Unit};

const SMALL_CARD: Capabilities = Capabilities {
    compute_units: 60,
    max_group_size: 256,
    local_memory_bytes: 32 << 10,
    vendor: Vendor::Other,
    unit: Unit::unknown(64 << 10),
    ..Capabilities::H100
};

fn attempts(settings: &EngineSettings, tuned: &[Tuned], request: Request) -> Vec<Plan> {
    let chooser = Chooser::new(settings, &Capabilities::H100, tuned);
    chooser.attempts_from(chooser.first(&request).unwrap(), &request)
}

fn prp(exponent: u32) -> Request {
    Request { exponent, ..Request::default() }
}

#[test]
fn the_ranges_of_the_lengths_leave_no_gap_on_any_device() {
    let without_fp64 = [Capabilities::H100, SMALL_CARD].map(|device| Capabilities { has_fp64: false, ..device });
    for device in [Capabilities::H100, SMALL_CARD].iter().chain(&without_fp64) {
        let settings = EngineSettings::default();
        let chooser = Chooser::new(&settings, device, &[]);
        let largest = |words| limits::largest_exponent(chooser.arithmetic, words, true);
        let mut reached = 20_000;
        for words in lengths::of(chooser.arithmetic) {
            let plan = chooser.named(&FftChoice::Words(words)).unwrap_or_else(|| panic!("no plan of {words} words"));
            assert!(plan.rows.group_size().max(plan.columns.group_size()) <= device.max_group_size);
            assert_eq!(plan.shape.arithmetic == Arithmetic::Fp64, device.has_fp64);
            assert!(limits::smallest_exponent(words) <= reached && largest(words) > reached, "{words}");
            reached = largest(words);
        }
        assert!(reached >= MAX_EXPONENT);
    }
}

#[test]
fn a_length_that_is_slower_than_the_next_is_used_only_when_it_is_named() {
    let settings = EngineSettings::default();
    let chooser = Chooser::new(&settings, &Capabilities::H100, &[]);
    for (slow, next) in [(25 << 18, 13 << 19), (135 << 16, 9 << 20)] {
        let request = prp(limits::largest_exponent(Arithmetic::Fp64, slow, false));
        assert_eq!(chooser.first(&request).unwrap().shape.words(), next);
        assert_eq!(chooser.named(&FftChoice::Words(slow)).unwrap().shape.words(), slow);
    }
}

#[test]
fn no_common_card_needs_a_third_pass_for_an_exponent_of_100_million_digits() {
    for (name, card) in CARDS.iter().filter(|(_, card)| card.has_fp64 && card.local_memory_bytes >= 64 << 10) {
        let plan = Chooser::new(&EngineSettings::default(), card, &[]).first(&prp(332_192_831)).unwrap();
        assert_eq!(plan.shape.middle, 1, "{name}");
    }
}

#[test]
fn each_step_of_caution_is_safer_until_none_is_left() {
    let settings = EngineSettings::default();
    let first_at = |caution| attempts(&settings, &[], Request { caution, ..prp(136_279_841) }).into_iter().next();
    let [usual, longer, plain, longest] = [0, 1, 2, 3].map(|caution| first_at(caution).unwrap());
    assert_eq!([&usual, &longer, &plain].map(|plan| plan.shape.words()), [15 << 19, 8 << 20, 8 << 20]);
    assert!(usual.fused && !plain.fused && plain.ptx == 0 && longest.shape.words() > 8 << 20);
    assert_eq!(first_at(4), None);
    assert!(!attempts(&settings, &[], Request { caution: 1, ..prp(MAX_EXPONENT) }).is_empty());
}

#[test]
fn a_failure_under_cuda_leads_first_to_the_same_kernels_under_opencl() {
    let plans = attempts(&EngineSettings::default(), &[], prp(136_279_841));
    assert_eq!([plans[0].cuda, plans[1].cuda], [true, false]);
    let same_code = |plan: &Plan| plan.code_version(&Capabilities::H100) == plans[0].code_version(&Capabilities::H100);
    assert!(same_code(&plans[1]) && !same_code(&plans[2]));
}

#[test]
fn where_no_longer_length_suits_other_shapes_are_left() {
    let plans = attempts(&EngineSettings::default(), &[], prp(limits::smallest_exponent(1 << 10)));
    let [.., plain, other, last] = &plans[..] else { panic!("{plans:?}") };
    assert!(plans.iter().all(|plan| plan.shape.words() == 1 << 10));
    assert!(plain.shape != other.shape && other.shape != last.shape && last.ptx == 0);
}

#[test]
fn the_plain_plan_of_a_radeon_keeps_to_the_standard_group_size() {
    let (settings, radeon) = (EngineSettings::default(), Capabilities::of_card("radeon7").unwrap());
    let (chooser, request) = (Chooser::new(&settings, &radeon, &[]), prp(332_192_831));
    let plans = chooser.attempts_from(chooser.first(&request).unwrap(), &request);
    let threads = |plan: &Plan| plan.rows.group_size().max(plan.columns.group_size());
    assert!(threads(&plans[0]) > 256 && threads(&plans[1]) <= 256);
}

#[test]
fn fft_is_followed_where_it_suits_the_exponent() {
    let words = |fft: &str| {
        let settings = EngineSettings { fft: Some(fft.parse().unwrap()), ..Default::default() };
        attempts(&settings, &[], prp(136_279_841))[0].shape.words()
    };
    assert_eq!(["8M", "+1", "1K:16:256", "16.16.8x16.16.8"].map(words), [8 << 20; 4]);
    assert_eq!(["7M", "60M", "-1"].map(words), [15 << 19; 3]);
}

#[test]
fn the_integer_engine_has_its_own_lengths_and_its_own_tuning() {
    let tuned = ["16.16.8x14.8.8", "ntt:16.16.8x16.8.8"].map(|shape| Tuned {
        shape: shape.parse().unwrap(),
        knobs: Knobs::default(),
        has_todays_kernels: true,
    });
    let shape = |fft: Option<&str>, request| {
        let fft = fft.map(|text| text.parse().unwrap());
        attempts(&EngineSettings { engine: Some(EngineKind::Ntt), fft, ..Default::default() }, &tuned, request)[0]
            .shape
            .clone()
    };
    let usual = shape(None, Request { min_words: Some(15 << 19), ..prp(136_279_841) });
    assert_eq!((usual.arithmetic, usual.words()), (Arithmetic::Ntt, 4 << 20));
    assert_eq!(shape(None, prp(110_000_017)).words(), 3 << 20);
    for fft in ["+0", "3.9M", "1:512:8:512"] {
        assert_eq!(shape(Some(fft), prp(136_279_841)), tuned[1].shape);
    }
}

#[test]
fn use_beats_a_length_line_which_beats_tuning() {
    let knobs = |text| Knobs::parse(text).unwrap().0;
    let shape: Shape = "15.16.8x16.16.8".parse().unwrap();
    let tuned =
        [Tuned { shape: shape.clone(), knobs: knobs("ROW_PAD=8,KEEP=2,TILE_ROWS=4"), has_todays_kernels: true }];
    let length_knobs = vec![(15 << 19, knobs("ROW_PAD=16,KEEP=4")), (8 << 20, knobs("TILE_ROWS=1"))];
    let settings = EngineSettings { knobs: knobs("ROW_PAD=32"), length_knobs, ..Default::default() };
    let plan = &attempts(&settings, &tuned, prp(136_279_841))[0];
    assert_eq!((&plan.shape, plan.pad, plan.keep, plan.tile_rows), (&shape, 32, 4, 4));
}
