//! Chooses among the shapes of a length without running any.

use super::plan::LinePlan;
use super::{Knobs, Plan, Traits};
use crate::fft::Shape;

impl Plan {
    /// The plans that the device can hold for a length, from the one expected to be fastest.
    pub fn all(words: u32, knobs: &Knobs, device: &Traits) -> Vec<Self> {
        let plans = Shape::all(words).into_iter().filter_map(|shape| Self::new(&shape, knobs, device));
        let mut rated: Vec<_> = plans.map(|plan| (plan.expected_cost(device), plan)).collect();
        rated.sort_by(|a, b| a.0.total_cmp(&b.0));
        rated.into_iter().map(|(_, plan)| plan).collect()
    }

    fn expected_cost(&self, device: &Traits) -> f64 {
        let middle = if self.shape.middle > 1 { 12.0 } else { 0.0 };
        let border = 0.4 * f64::from(self.all_runs()) / f64::from(self.shape.height());
        self.rows.cost(self.all_runs(), device) * (1.0 + border) + self.columns.cost(self.shape.column_groups(), device) + middle
    }
}

impl LinePlan {
    fn cost(&self, groups: u32, device: &Traits) -> f64 {
        let lanes = f64::from(self.threads.next_multiple_of(32));
        let used = f64::from(self.all_points()) / (lanes * f64::from(self.points.max(8).next_power_of_two().min(16)));
        let stages = self.line.radices().len() as f64;
        let crowding = if self.groups_per_unit() < 2 { 1.25 } else { 1.0 };
        let filled = (f64::from(groups) * lanes / f64::from(device.compute_units * 384)).min(1.0);
        (4.0 + stages + 0.5 * f64::from(self.half_exchange)) * crowding / used.sqrt() / filled.sqrt()
    }
}
