//! Chooses among the shapes of a length without running any.

use super::as_planned;
use super::defaults::{Costs, Defaults};
use super::line::LinePlan;
use super::{Capabilities, Knobs, Plan};
use crate::fft::{Shape, Size, butterflies};

/// The shapes that were fastest on an H100 or an H200, for sizes where the estimate may choose another.
/// `tools/sweep.py` finds them.
const MEASURED_FASTEST: &str = include_str!("fastest_shapes.txt");

/// The share of time that a kernel loses when its device has too few registers for a thread.
const SPILLS: f64 = 0.3;

impl Plan {
    /// The plans that the device can hold for a size, from the one expected to be fastest. They have a third
    /// pass only if none without it fits.
    pub fn all(size: Size, knobs: &Knobs, device: &Capabilities) -> Vec<Self> {
        let fitting = |shapes: Vec<Shape>| shapes.into_iter().filter_map(|shape| Self::new(&shape, knobs, device));
        let mut others: Vec<Self> = fitting(Shape::all(size, false)).collect();
        if others.is_empty() {
            others.extend(fitting(Shape::all(size, true)));
        }
        others.sort_by_cached_key(|plan| (1e3 * plan.expected_microseconds(device)) as u64);

        let listed = MEASURED_FASTEST.lines().map(|line| line.parse::<Shape>().expect("the list holds shapes"));
        // Other vendors' units are too unlike an H100's for its winners to mean much.
        let applies = |shape: &Shape| device.nvidia_capability().is_some() && shape.size() == size;
        let measured: Vec<_> = listed.filter(applies).collect();
        others.retain(|plan| !measured.contains(&plan.shape));
        fitting(measured).chain(others).collect()
    }

    /// The time of the rows and the columns, if each unit of the device were as fast as an H100's.
    fn expected_microseconds(&self, device: &Capabilities) -> f64 {
        let (device, defaults) = (&as_planned(device, &self.knobs), Defaults::of(self.shape.arithmetic));
        let mebiwords = f64::from(self.shape.lanes * self.shape.words()) / f64::from(1 << 20);
        let even_share = f64::from(self.shape.height()) / f64::from(device.compute_units);
        let unevenness = (self.rows_per_unit(device) / even_share).min(2.0) - 1.0;
        self.rows.microseconds(&defaults.row_costs, mebiwords, unevenness, device)
            + self.columns.microseconds(&defaults.column_costs, mebiwords, 0.0, device)
    }
}

impl LinePlan {
    fn microseconds(&self, costs: &Costs, mebiwords: f64, unevenness: f64, device: &Capabilities) -> f64 {
        let (radices, groups) = (self.line.radices(), self.groups_per_unit(device));
        let room = if self.points > 8 { self.points.max(costs.full_points) } else { 8 };
        let held = self.threads.next_multiple_of(32) * room;
        // A butterfly of 9 is made of those of 3.
        let pairs_of = |&factor: &u32| if factor == 9 { 2 } else { factor % 2 * (factor / 2) };
        let odd_pairs: u32 = butterflies::factors(radices[0]).iter().map(pairs_of).sum();
        let drawbacks = [
            costs.unevenness * unevenness,
            costs.idle_registers * (1.0 - f64::from(self.all_points()) / f64::from(held)),
            (1.0 + costs.doubling).powf((f64::from(self.line.points()) / 1024.0).log2()) - 1.0,
            costs.fourth_stage * f64::from(radices.len() == 4),
            costs.two_groups_to_a_unit * f64::from(groups == 2),
            costs.one_group_to_a_unit * f64::from(groups < 2),
            costs.last_radix * f64::from(self.line.last_radix().ilog2().abs_diff(3)),
            costs.odd_pair * f64::from(odd_pairs),
            costs.over_ten_points * f64::from(self.points > 10),
            SPILLS * f64::from(self.lacks_registers(device)),
            // A tie goes to the line whose stages are most alike.
            0.001 * f64::from(radices.iter().max().unwrap_or(&1) - radices.iter().min().unwrap_or(&1)),
        ];
        let throughput = drawbacks.iter().fold(costs.best * mebiwords, |time, share| time * (1.0 + share));
        // A short transform does not fill the device, and takes as long as one thread does.
        throughput.hypot(1.5 + 0.1 * f64::from(self.points) * radices.len() as f64)
    }
}

#[cfg(test)]
mod tests;
