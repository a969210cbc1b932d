use std::collections::BTreeSet;

use super::*;
use crate::app::engines::{EngineKind, MAX_EXPONENT};
use crate::gpu::{CARDS, Options, Unit, Vendor};

const EXPONENT: u32 = 136_279_841;
const M: u32 = 1 << 20;
const SMALL_CARD: Capabilities = Capabilities {
    compute_units: 60,
    max_group_size: 256,
    local_memory_bytes: 32 << 10,
    vendor: Vendor::Other,
    unit: Unit::unknown(64 << 10),
    ..Capabilities::H100
};

fn settings(engine: Option<EngineKind>, fft: &str) -> EngineSettings {
    EngineSettings { engine, fft: (!fft.is_empty()).then(|| fft.parse().unwrap()), ..Default::default() }
}

fn knobs(text: &str) -> Knobs {
    Knobs::parse(text).unwrap().0
}

fn tuned(shape: &str, used: &str, microseconds: f64) -> Tuned {
    Tuned { shape: shape.parse().unwrap(), knobs: knobs(used), microseconds, has_todays_kernels: true }
}

fn usual(settings: &EngineSettings, tuned: &[Tuned], exponent: u32) -> Plan {
    Chooser::new(settings, &Capabilities::H100, tuned).plan_for(&Request::whole_test(exponent)).unwrap()
}

fn first_job(settings: &EngineSettings, tuned: &[Tuned], exponent: u32, is_measured: bool) -> Candidates {
    let (device, request) = (Capabilities::of_card("rtx4090").unwrap(), Request::whole_test(exponent));
    let chooser = Chooser::new(settings, &device, tuned);
    Candidates::for_first_job(&chooser, &chooser.plan_for(&request).unwrap(), &request, is_measured)
}

#[test]
fn the_ranges_of_the_sizes_leave_no_gap_on_any_device() {
    for device in &[Capabilities::H100, SMALL_CARD] {
        for arithmetic in Arithmetic::ALL {
            let (settings, mut reached) = (EngineSettings::default(), 20_000);
            for size in Size::steps(arithmetic) {
                let plan = Chooser::new(&settings, device, &[]).plan_of_size(size);
                let plan = plan.unwrap_or_else(|| panic!("no plan of {size}"));
                assert!(plan.rows.group_size().max(plan.columns.group_size()) <= device.max_group_size);
                assert!(size.smallest_exponent() <= reached, "{size}");
                reached = size.largest_exponent(true);
            }
            assert!(reached >= MAX_EXPONENT);
        }
    }
}

#[test]
fn a_length_that_is_slower_than_the_next_is_used_only_when_it_is_named() {
    for (slow, next) in [(25 << 18, 13 << 19), (135 << 16, 35 << 18)] {
        let exponent = Size::with_words(Arithmetic::Fp64, slow).largest_exponent(false);
        assert_eq!(usual(&settings(None, ""), &[], exponent).shape.words(), next);
        assert_eq!(usual(&settings(None, &slow.to_string()), &[], exponent).shape.words(), slow);
    }
}

#[test]
fn no_common_card_needs_a_third_pass_for_an_exponent_of_100_million_digits() {
    for (name, card) in CARDS.iter().filter(|(_, card)| card.has_fp64 && card.local_memory_bytes >= 64 << 10) {
        let plan = Chooser::new(&EngineSettings::default(), card, &[]).plan_for(&Request::whole_test(332_192_831));
        assert_eq!(plan.unwrap().shape.middle, 1, "{name}");
    }
}

#[test]
fn fft_is_followed_where_it_suits_the_exponent() {
    let words = |fft| usual(&settings(None, fft), &[], EXPONENT).shape.words();
    assert_eq!(["8M", "+1", "1K:16:256", "16.16.8x16.16.8", "6M,8M-9M"].map(words), [8 * M; 5]);
    assert_eq!(["7M", "60M", "-1", "-0", "+0", "4K:33:1K"].map(words), [15 << 19; 6]);
}

#[test]
fn the_integer_engine_has_its_own_sizes_and_its_own_tuning() {
    let tuned = [tuned("16.16.8x14.8.8", "", 100.0), tuned("ntt:16.16.8x16.8.8", "", 160.0)];
    for fft in ["", "+0", "3.9M", "1:512:8:512", "ntt:4M"] {
        assert_eq!(usual(&settings(Some(EngineKind::Ntt), fft), &tuned, 147_000_011).shape, tuned[1].shape, "{fft}");
    }
    let (settings, request) = (settings(Some(EngineKind::Ntt), ""), Request::whole_test(147_000_011));
    let plan =
        Chooser::new(&settings, &Capabilities::H100, &[]).plan_for(&Request { min_words: Some(8 * M), ..request });
    assert_eq!(plan.unwrap().shape.words(), 4 * M);
}

#[test]
fn lanes_are_chosen_unless_they_are_named() {
    let size = |fft, exponent| usual(&settings(Some(EngineKind::Ntt), fft), &[], exponent).shape.size().to_string();
    assert_eq!(["", "2M", "NTT6:2m"].map(|fft| size(fft, 157_000_013)), ["ntt6:2.00M"; 3]);
    assert_eq!(["2M", "ntt5:2M", "3M"].map(|fft| size(fft, 100_000_007)), ["ntt4:2.00M", "ntt5:2.00M", "ntt:3.00M"]);
    assert_eq!(size("ntt:8.8.8.4x16.8.8", 125_000_003), "ntt:4.00M");
    // Three lanes cannot take this exponent at that length, and they are not silently made more.
    assert_eq!(size("ntt:4M", 157_000_013), "ntt6:2.00M");
}

#[test]
fn tuning_without_lanes_is_for_three() {
    let tuned = [tuned("ntt:8.8.8.4x8.8.8", "ROW_PAD=8", 80.0)];
    let pad = |exponent| usual(&settings(Some(EngineKind::Ntt), "2M"), &tuned, exponent).pad;
    assert_eq!([70_000_027, 157_000_013].map(pad), [8, 0]);
}

#[test]
fn a_new_card_times_other_numbers_of_lanes() {
    for exponent in [88_000_009, 100_000_007, 125_000_003, 147_000_011, 157_000_013, 195_000_023] {
        let Candidates { usual, rivals, .. } = first_job(&settings(Some(EngineKind::Ntt), ""), &[], exponent, false);
        let sizes: Vec<_> = usual.iter().chain(&rivals).map(|plan| plan.shape.size()).collect();
        let lanes: BTreeSet<_> = sizes.iter().map(|size| size.lanes).collect();
        let least_bytes = Size::suiting(Arithmetic::Ntt, exponent, false).map(Size::bytes).min();
        assert!(lanes.len() >= 3 && lanes.contains(&3) && sizes.len() <= 6, "{exponent}: {sizes:?}");
        assert!(sizes.iter().any(|size| Some(size.bytes()) == least_bytes), "{exponent}: {sizes:?}");
        assert!(sizes.iter().all(|size| size.exponents(false).contains(&exponent)));
    }
}

#[test]
fn use_beats_a_length_line_which_beats_tuning() {
    let tuned = [tuned("15.16.8x16.16.8", "ROW_PAD=8,KEEP=2,TILE_ROWS=4", 100.0)];
    let length_knobs = vec![(15 << 19, knobs("ROW_PAD=16,KEEP=4")), (8 * M, knobs("TILE_ROWS=1"))];
    let plan =
        usual(&EngineSettings { knobs: knobs("ROW_PAD=32"), length_knobs, ..Default::default() }, &tuned, EXPONENT);
    assert_eq!((&plan.shape, plan.pad, plan.keep, plan.tile_rows), (&tuned[0].shape, 32, 4, 4));
}

#[test]
fn a_job_leaves_its_usual_size_only_for_one_that_was_timed_as_faster() {
    let words = |tuned: &[Tuned]| usual(&settings(None, ""), tuned, EXPONENT).shape.words();
    let [own, longer] = ["15.16.8x16.16.8", "16.16.8x16.16.8"].map(|shape| move |time| tuned(shape, "", time));
    assert_eq!(words(&[own(100.0), longer(90.0)]), 8 * M);
    assert_eq!(words(&[own(100.0), longer(110.0)]), 15 << 19);
    assert_eq!(words(&[longer(90.0)]), 15 << 19);
    assert_eq!(words(&[own(100.0), Tuned { has_todays_kernels: false, ..longer(90.0) }]), 15 << 19);
}

#[test]
fn a_new_card_tries_other_shapes_and_lengths_within_the_flags() {
    let candidates = |fft, is_measured| first_job(&settings(None, fft), &[], EXPONENT, is_measured);
    let free = candidates("", false);
    let sizes: Vec<_> = free.rivals.iter().map(|plan| plan.shape.size()).collect();
    assert!(free.shapes > 1 && sizes.iter().any(|size| size.words == 8 * M), "{sizes:?}");
    assert!(sizes.iter().all(|size| size.exponents(false).contains(&EXPONENT)));
    let of_length = candidates("8M", false);
    assert!(of_length.rivals.is_empty() && of_length.shapes > 1);
    assert!(!candidates("16.16.8x16.16.8", false).offer_a_choice() && !candidates("", true).offer_a_choice());
}

#[test]
fn tuning_is_timed_again_only_if_the_kernels_have_changed() {
    let knobs = |has_todays_kernels, is_measured| {
        let tuned = [Tuned { has_todays_kernels, ..tuned("15.16.8x16.16.8", "ROW_PAD=8", 100.0) }];
        let Candidates { usual, rivals, .. } = first_job(&settings(None, ""), &tuned, EXPONENT, is_measured);
        usual.iter().chain(&rivals).map(|plan| plan.knobs.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(knobs(true, false), ["ROW_PAD=8"]);
    assert_eq!(knobs(false, true), ["ROW_PAD=8", ""]);
}

#[test]
fn a_kernel_that_spills_is_offered_more_registers() {
    let changes = |spilled_bytes| {
        let knobs = knobs("ROW_REGS=128,COLUMN_REGS=96");
        let plan = Plan::new(&"16.16.8x16.16.8".parse().unwrap(), &knobs, &Capabilities::H100).unwrap();
        let kernels = KernelKind::needed(&plan, EXPONENT, Options { squares_only: true, ..Options::default() });
        let squaring = kernels.into_iter().filter(|kernel| kernel.runs_in_every_squaring());
        let spills = squaring.map(|kernel| (kernel, spilled_bytes)).collect();
        more_registers(&plan, &Timing { res64: 0, microseconds: 100.0, spills })
    };
    assert_eq!(changes(200), [(Knob::RowRegisters, 168), (Knob::ColumnRegisters, 128)]);
    assert_eq!(changes(8), []);
}
