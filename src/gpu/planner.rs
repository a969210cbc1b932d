//! Chooses among the shapes of a length without running any.

use super::line_plan::LinePlan;
use super::{Knobs, Plan, Traits};
use crate::fft::{Arithmetic, Shape};

/// The shapes that were fastest on an H100, for lengths where the estimate may choose another. `tools/sweep.py` finds them.
const MEASURED_FASTEST: &str = include_str!("fastest_shapes.txt");

impl Plan {
    /// The plans that the device can hold for a length, from the one expected to be fastest. With doubles they
    /// have a third pass only if none without it fits.
    pub fn all(arithmetic: Arithmetic, words: u32, knobs: &Knobs, device: &Traits) -> Vec<Self> {
        let fitting = |shapes: Vec<Shape>| shapes.into_iter().filter_map(|shape| Self::new(&shape, knobs, device));
        let mut others: Vec<Self> = fitting(Shape::all(arithmetic, words, false)).collect();
        if others.is_empty() || arithmetic == Arithmetic::Ntt {
            others.extend(fitting(Shape::all(arithmetic, words, true)));
        }
        others.sort_by_cached_key(|plan| (1e3 * plan.expected_microseconds(device)) as u64);

        let listed = MEASURED_FASTEST.lines().map(|line| line.parse::<Shape>().expect("the list holds shapes"));
        let measured: Vec<_> =
            listed.filter(|shape| (shape.arithmetic, shape.words()) == (arithmetic, words)).collect();
        others.retain(|plan| !measured.contains(&plan.shape));
        fitting(measured).chain(others).collect()
    }

    /// Of the rows and the columns on an H100. The factors are a fit, to about 5%, of `-measure` runs of 59 shapes.
    fn expected_microseconds(&self, device: &Traits) -> f64 {
        if self.shape.arithmetic == Arithmetic::Ntt {
            return super::integer_costs::microseconds(self, device);
        }
        let mebiwords = f64::from(self.shape.words()) / f64::from(1 << 20);
        let even_share = f64::from(self.shape.height()) / f64::from(device.compute_units);
        let unevenness = (self.rows_per_unit(&self.rows, self.runs, device) / even_share).min(2.0) - 1.0;
        self.rows.microseconds(&ROWS, mebiwords * (1.0 + 0.47 * unevenness))
            + self.columns.microseconds(&COLUMNS, mebiwords)
    }
}

/// Microseconds for 2^20 words at best, and the share that each drawback adds.
struct Costs {
    best: f64,
    idle_registers: f64,
    fourth_stage: f64,
    /// A unit overlaps one group's loads with another's arithmetic.
    two_groups_to_a_unit: f64,
    one_group_to_a_unit: f64,
    /// For each doubling between the last radix and 8.
    last_radix: f64,
}

const ROWS: Costs = Costs {
    best: 7.4,
    idle_registers: 0.54,
    fourth_stage: 0.12,
    two_groups_to_a_unit: 0.05,
    one_group_to_a_unit: 0.35,
    last_radix: 0.05,
};

const COLUMNS: Costs = Costs {
    best: 6.2,
    idle_registers: 0.34,
    fourth_stage: 0.15,
    two_groups_to_a_unit: 0.18,
    one_group_to_a_unit: 0.42,
    last_radix: 0.07,
};

impl LinePlan {
    fn microseconds(&self, costs: &Costs, mebiwords: f64) -> f64 {
        let radices = self.line.radices();
        let held = self.threads.next_multiple_of(32) * if self.points > 8 { self.points.max(16) } else { 8 };
        let drawbacks = [
            costs.idle_registers * (1.0 - f64::from(self.all_points()) / f64::from(held)),
            costs.fourth_stage * f64::from(radices.len() == 4),
            costs.two_groups_to_a_unit * f64::from(self.groups_per_unit() == 2),
            costs.one_group_to_a_unit * f64::from(self.groups_per_unit() < 2),
            costs.last_radix * f64::from(self.line.last_radix().ilog2().abs_diff(3)),
            // Among equals, the one whose stages are most alike.
            0.001 * f64::from(radices.iter().max().unwrap_or(&1) - radices.iter().min().unwrap_or(&1)),
        ];
        let throughput = drawbacks.iter().fold(costs.best * mebiwords, |time, share| time * (1.0 + share));
        // A short transform does not fill the device, and takes as long as one thread does.
        throughput.hypot(1.5 + 0.1 * f64::from(self.points) * radices.len() as f64)
    }
}
