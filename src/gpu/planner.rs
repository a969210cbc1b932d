//! Chooses among the shapes of a length without running any.

use super::plan::LinePlan;
use super::{Knobs, Plan, Traits};
use crate::fft::Shape;

impl Plan {
    /// The plans that the device can hold for a length, from the one expected to be fastest. They have a third pass
    /// only if none without it fits.
    pub fn all(words: u32, knobs: &Knobs, device: &Traits) -> Vec<Self> {
        let fitting =
            |third_pass| Shape::all(words, third_pass).into_iter().filter_map(|shape| Self::new(&shape, knobs, device));
        let mut plans: Vec<Self> = fitting(false).collect();
        if plans.is_empty() {
            plans.extend(fitting(true));
        }
        plans.sort_by_cached_key(|plan| (1e3 * plan.expected_microseconds()) as u64);
        plans
    }

    /// Of the rows and the columns on an H100, where the factors were set by `-measure` runs of 55 shapes.
    fn expected_microseconds(&self) -> f64 {
        const BEST_PASS_PER_MEBIWORD: f64 = 7.3;
        let Shape { rows, columns, .. } = &self.shape;
        let best_pass = BEST_PASS_PER_MEBIWORD * f64::from(self.shape.words()) / f64::from(1 << 20);
        let narrow = if rows.points() < 1280 { 1.12 } else { 1.0 };
        // The last stage reads the most twiddles, and a radix of 8 suits its accesses best.
        let last = |radix: u32| 1.0 + 0.08 * f64::from(radix.ilog2().abs_diff(3));
        self.rows.microseconds(best_pass * narrow * last(rows.last_radix()))
            + self.columns.microseconds(best_pass * last(columns.last_radix()))
    }
}

impl LinePlan {
    fn microseconds(&self, at_best: f64) -> f64 {
        let radices = self.line.radices();
        let held = self.threads.next_multiple_of(32) * if self.points > 8 { self.points.max(16) } else { 8 };
        let idle = 1.0 - f64::from(self.all_points()) / f64::from(held);
        let uneven = if radices.iter().any(|&radix| radix < 4) { 1.02 } else { 1.0 };
        // A unit overlaps one group's loads with another's arithmetic.
        let alone = if self.groups_per_unit() < 2 { 1.15 } else { 1.0 };
        let throughput = at_best * (1.0 + 0.5 * idle) * 1.2f64.powi(radices.len().max(3) as i32 - 3) * uneven * alone;
        // A short transform does not fill the device, and takes as long as one thread does.
        let latency = 1.2 + 0.1 * f64::from(self.points) * radices.len() as f64;
        throughput.hypot(latency)
    }
}
