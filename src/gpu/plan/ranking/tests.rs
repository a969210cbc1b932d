//! Plans for cards that are not at hand.

use super::*;
use crate::fft::Arithmetic;
use crate::gpu::{CARDS, Knob, Vendor};

const FIRST_TESTS: [(Arithmetic, u32); 2] = [(Arithmetic::Fp64, 8 << 20), (Arithmetic::Ntt, 4 << 20)];

fn usual(card: &str, (arithmetic, words): (Arithmetic, u32), knobs: &str) -> Plan {
    Plan::all(
        Size::with_words(arithmetic, words),
        &Knobs::parse(knobs).unwrap().0,
        &Capabilities::of_card(card).unwrap(),
    )
    .remove(0)
}

#[test]
fn on_every_card_the_planned_groups_fit_a_unit_and_the_runs_fill_the_card() {
    for (name, card) in CARDS {
        for length in FIRST_TESTS.into_iter().filter(|&(arithmetic, _)| card.can_run(arithmetic)) {
            let plan = usual(name, length, "");
            for line in [&plan.rows, &plan.wide_rows, &plan.columns] {
                let groups = line.groups_per_unit(card);
                assert!(groups * line.local_bytes() <= card.unit.local_bytes, "{name}: {line:?}");
                assert!(
                    groups * line.group_size() * line.registers.min(card.unit.max_thread_registers)
                        <= card.unit.registers,
                    "{name}: {line:?}"
                );
            }
            let at_once = card.compute_units * plan.rows.groups_per_unit(card);
            assert!(10 * plan.all_runs() >= 7 * plan.all_runs().next_multiple_of(at_once), "{name}: {plan:?}");
            assert!(plan.shape.middle == 1 && plan.all_runs() < plan.shape.height(), "{name}: {plan:?}");
        }
    }
}

#[test]
fn no_registers_are_given_up_for_a_group_that_local_memory_has_no_room_for() {
    for (name, card) in CARDS.iter().filter(|(_, card)| card.nvidia_capability().is_some()) {
        for plan in FIRST_TESTS.map(|length| usual(name, length, "")) {
            for line in [plan.rows, plan.columns] {
                let Some(&registers) = Knob::RowRegisters.definition().values.iter().find(|&&cap| cap > line.registers)
                else {
                    continue;
                };
                let roomier = LinePlan { registers, ..line.clone() };
                assert!(roomier.groups_per_unit(card) < line.groups_per_unit(card), "{name}: {line:?}");
            }
        }
    }
}

#[test]
fn a_short_transform_gives_up_no_registers_for_groups_that_it_does_not_have() {
    let (card, plan) = (Capabilities::of_card("h100").unwrap(), usual("h100", (Arithmetic::Fp64, 704 << 10), ""));
    assert_eq!(plan.rows.groups_per_unit(&card), plan.shape.height().div_ceil(card.compute_units));
    assert!(plan.rows.registers >= 128 && plan.columns.layout.local_twiddles, "{plan:?}");
    assert!(!plan.rows.layout.half_exchange && !plan.columns.layout.half_exchange, "{plan:?}");
}

#[test]
fn a_card_with_little_local_memory_keeps_its_carries_in_registers() {
    let has_local_carry = |card| usual(card, FIRST_TESTS[1], "").rows.layout.local_carry;
    assert_eq!(["rtx2080ti", "rtx4090"].map(has_local_carry), [false, true]);
}

#[test]
fn an_h100_held_to_a_geforce_gets_the_kernels_of_one() {
    let (held, geforce) = (usual("h100", FIRST_TESTS[1], "GEFORCE"), usual("rtx4090", FIRST_TESTS[1], ""));
    assert_eq!((held.ptx, held.rows, held.columns), (geforce.ptx, geforce.rows, geforce.columns));
}

#[test]
fn only_a_large_cache_gets_the_next_rows_early() {
    assert_eq!(["rtx3080", "rtx4090"].map(|card| usual(card, FIRST_TESTS[1], "").row_prefetch), [false, true]);
}

/// PoCL's compiler crashes on such loops, for example in an LL test of 3021377 at this length.
#[test]
fn a_cpu_gets_no_loops_around_barriers() {
    let rolls = |device: &Capabilities| {
        let plan = Plan::all("ntt:256K".parse().unwrap(), &Knobs::parse("ROLL=3").unwrap().0, device).remove(0);
        [plan.roll_lanes, plan.roll_phases]
    };
    assert_eq!(rolls(&Capabilities::H100), [true; 2]);
    assert_eq!(
        rolls(&Capabilities { is_gpu: false, is_cpu: true, vendor: Vendor::Other, ..Capabilities::H100 }),
        [false; 2]
    );
}

#[test]
fn plans_keep_to_a_kernels_own_limit_of_threads() {
    for (allowed, size) in [(32, "ntt:1M"), (32, "512K"), (100, "ntt:4M"), (8, "ntt:16K")] {
        let plans = Plan::all(size.parse().unwrap(), &Knobs::default().within_threads(allowed), &Capabilities::H100);
        let most_threads = |plan: &Plan| plan.rows.group_size().max(plan.columns.group_size()).max(plan.plain_threads);
        assert!(!plans.is_empty() && plans.iter().all(|plan| most_threads(plan) <= allowed), "{size}");
    }
}

/// CUDA refuses to assemble this shape with its carries in local memory.
#[test]
fn only_the_exchanges_use_more_local_memory_than_the_driver_reports() {
    let plan = Plan::new(&"ntt4:8.8.8.8x16.8.8".parse().unwrap(), &Knobs::default(), &Capabilities::H100).unwrap();
    assert!(!plan.rows.layout.local_carry);
}
