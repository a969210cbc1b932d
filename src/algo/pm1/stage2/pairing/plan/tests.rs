use std::collections::BTreeSet;

use malachite::base::num::factorization::traits::IsPrime;

use super::*;

/// Follows the plan as stage 2 does, and checks every claim of coverage. Returns the number of pair products.
fn follow(plan: PairingPlan, after: u64, last: u64) -> usize {
    let table = plan.table().concat();
    let mut left: BTreeSet<u64> = (after + 1..=last).filter(u64::is_prime).collect();
    let (mut covered_to, mut products) = (after, 0);
    let positions = (plan.nearest_centre(after + 1)..).step_by(plan.stride as usize);
    for (centre, position) in plan.segments(after, last).flatten().zip(positions) {
        for &entry in &centre.entries {
            let j = table[usize::from(entry)];
            assert!(left.remove(&(position + j)) | left.remove(&position.abs_diff(j)), "a needless product");
        }
        assert!(covered_to <= centre.covered_to && left.first().is_none_or(|&prime| prime > centre.covered_to));
        (covered_to, products) = (centre.covered_to, products + centre.entries.len());
    }
    assert_eq!((covered_to, left.len()), (last, 0), "{plan:?} from {after}");
    products
}

#[test]
fn the_strides_are_described_correctly() {
    for (stride, largest_prime, row_length) in STRIDES {
        assert_eq!((2..stride).rev().find(|n| n.is_prime() && stride % n == 0), Some(largest_prime));
        assert_eq!((1..stride / 2).filter(|&j| j.coprime_with(stride)).count(), row_length);
    }
}

#[test]
fn every_prime_is_covered_whatever_the_edges() {
    for after in 2..70 {
        for last in (after + 1..200).chain([997, 1000]) {
            for room in [2, 30] {
                follow(PairingPlan::choose(after, last, room).unwrap(), after, last);
            }
        }
    }
}

#[test]
fn every_stride_covers_every_prime_from_any_resume_point_and_across_segments() {
    let mut random = fastrand::Rng::with_seed(1);
    for (stride, _, row_length) in STRIDES {
        for _ in 0..4 {
            let plan =
                PairingPlan { stride, row_length, table_length: random.usize(row_length..5 * row_length), batch: 1 };
            let after = random.u64(11..100_000);
            follow(plan, after, after + random.u64(1..(3 * CENTRES_PER_SEGMENT * stride).min(300_000)));
        }
    }
    follow(
        PairingPlan::choose(10u64.pow(12) - 50_000, 10u64.pow(12), 500).unwrap(),
        10u64.pow(12) - 50_000,
        10u64.pow(12),
    );
}

#[test]
fn shapes_fit_their_room() {
    assert_eq!([0, 1].map(|room| PairingPlan::choose(1000, 30_000, room)), [None, None]);
    for room in (2..200).chain([1100, 100_000]) {
        let plan = PairingPlan::choose(1_000_000, 30_000_000, room).unwrap();
        assert!(plan.table_length + plan.batch <= room);
    }
}

#[test]
fn the_estimate_is_close_to_the_plan() {
    let (after, last) = (1_000_000, 4_000_000);
    for room in [5, 30, 200, 1100] {
        let plan = PairingPlan::choose(after, last, room).unwrap();
        let (planned, estimated) = (follow(plan, after, last) as f64, plan.pair_products(after, last));
        assert!((planned / estimated - 1.0).abs() < 0.05, "{plan:?}: {planned} against {estimated}");
    }
}
