//! How the rows are shared out among groups. A run is the consecutive rows that one group takes.

/// The cost of a border, as a share of a row's time.
const ROWS_PER_BORDER: f64 = 0.4;

/// The rows of a transform, and the room that a device has for their groups.
pub struct RowDistribution {
    /// The rows of a segment. Every segment is cut into runs in the same way.
    pub segment: u32,
    pub segments: u32,
    pub units: u32,
    pub groups_per_unit: u32,
    /// The arithmetic's `Defaults::tail_speedup`.
    pub tail_speedup: f64,
}

impl RowDistribution {
    /// The best number of runs to a segment. Long runs have fewer borders, and runs that just fill the device leave
    /// none of it idle.
    pub fn best_runs(&self) -> u32 {
        let at_once = self.units * self.groups_per_unit;
        let filling = (1..=4).map(|waves| (waves * at_once / self.segments).clamp(1, self.segment));
        let with_fewest_as_short = filling.flat_map(|most| [self.segment.div_ceil(self.segment.div_ceil(most)), most]);
        with_fewest_as_short.min_by(|&a, &b| self.rows_per_unit(a).total_cmp(&self.rows_per_unit(b))).unwrap_or(1)
    }

    /// The time that the rows kernel holds the busiest unit, in rows.
    pub fn rows_per_unit(&self, runs: u32) -> f64 {
        let groups = self.segments * runs;
        let time_of = |group: u32| {
            let is_long = group / self.segments < self.segment % runs;
            f64::from(self.segment / runs + u32::from(is_long)) + ROWS_PER_BORDER
        };
        // The long runs start first, and the units take the groups in turn.
        let own_work: f64 = (0..groups).step_by(self.units as usize).map(time_of).sum();
        let whole_waves = groups.div_ceil(self.units * self.groups_per_unit) * self.groups_per_unit;
        self.tail_speedup * own_work + (1.0 - self.tail_speedup) * f64::from(whole_waves) * time_of(0)
    }
}
