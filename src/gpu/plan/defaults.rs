//! What the planner does for each arithmetic unless it is told otherwise. All of it was measured on an H100, but for
//! the registers that other vendors' compilers take, which are from `tools/cards.py`.

use super::line::{Layout, LinePlan};
use crate::fft::{Arithmetic, Line};

/// The register cap from which a thread of doubles has room for its carries.
const ROOMY_REGISTERS: u32 = 168;

pub struct Defaults {
    /// The points that a thread should hold, given the line and its number of sides.
    pub points: fn(&Line, u32) -> u32,
    /// The lowest register cap at which a kernel spills little.
    pub least_registers: fn(&LinePlan) -> u32,
    /// The registers with which other vendors' compilers spill next to nothing.
    pub free_registers: fn(&LinePlan) -> u32,
    /// A higher register cap that rows may take if they have over 8 points to a thread and a unit still holds three
    /// groups.
    pub roomy_registers: Option<u32>,
    /// The layouts to choose from, the fastest first. The second argument says whether the device is a GPU.
    pub layouts: fn(&LinePlan, bool) -> Vec<Layout>,
    /// The number of resident points that keeps a unit busy. Beyond it, more registers are worth more than another
    /// group.
    pub enough_points: fn(&LinePlan) -> u32,
    /// How many of the columns' last stages compute some of their twiddles.
    pub column_twiddles: u32,
    /// Whether the kernels wait for memory more than for arithmetic, so that Hopper's ways to steer its cache pay.
    pub waits_for_memory: bool,
    /// How much faster the last work-groups on a compute unit run once the others have finished, from 0 to 1.
    pub tail_speedup: f64,
    pub row_costs: Costs,
    pub column_costs: Costs,
}

/// The model by which shapes are ranked. `best` is the microseconds for 2^20 words of one lane. Each of the other
/// numbers but `full_points` is the share of time that a drawback adds.
pub struct Costs {
    pub best: f64,
    /// The points that the registers of a large thread, which has over 8 points, would have room for.
    pub full_points: u32,
    pub idle_registers: f64,
    /// The cost of each doubling of the line past 1024 points.
    pub doubling: f64,
    pub fourth_stage: f64,
    /// The cost of having few groups on a unit, which overlaps one group's loads with another's arithmetic.
    pub two_groups_to_a_unit: f64,
    pub one_group_to_a_unit: f64,
    /// The cost of each doubling between the last radix and 8.
    pub last_radix: f64,
    /// The cost of each pair of points in the butterflies of the odd factors.
    pub odd_pair: f64,
    pub over_ten_points: f64,
    /// The weight of load imbalance: at 1.0, a busiest unit with 10% more rows than the average adds 10% to the time.
    pub unevenness: f64,
}

impl Defaults {
    pub fn of(arithmetic: Arithmetic) -> &'static Self {
        match arithmetic {
            Arithmetic::Fp64 => &DOUBLES,
            Arithmetic::Ntt => &INTEGERS,
        }
    }
}

const LOCAL_CARRY: Layout = Layout { local_carry: true, ..Layout::PLAIN };
const HALF: Layout = Layout { half_exchange: true, ..Layout::PLAIN };

/// Local memory is taken from the first-level cache, which needs room for all the data that is on its way. So where a
/// unit holds much data, half exchanges are faster than whole ones.
fn rows_of_doubles(plan: &LinePlan, is_gpu: bool) -> Vec<Layout> {
    let with_carry = |half_exchange| Layout { half_exchange, local_carry: true, ..Layout::PLAIN };
    let layouts = match plan.registers >= ROOMY_REGISTERS {
        true => vec![Layout::PLAIN, HALF],
        false => vec![with_carry(is_gpu && plan.points > 8), with_carry(true), HALF],
    };
    // With three stages the inner twiddles are few.
    let choices = [plan.line.radices().len() == 3, false];
    layouts.into_iter().flat_map(|layout| choices.map(|local_twiddles| Layout { local_twiddles, ..layout })).collect()
}

/// Columns of four stages gain nothing by local twiddles.
fn columns_of_doubles(plan: &LinePlan) -> Vec<Layout> {
    let half_exchange = plan.line.points() > 1024;
    let with_twiddles =
        (plan.line.radices().len() < 4).then_some(Layout { local_twiddles: true, half_exchange, ..Layout::PLAIN });
    let whole = (plan.local_bytes() <= 48 << 10).then_some(Layout::PLAIN);
    with_twiddles.into_iter().chain(whole).chain([HALF]).collect()
}

/// The costs are a fit, to about 5%, of `-measure` runs of 59 shapes.
const DOUBLES: Defaults = Defaults {
    points: |line, sides| match line.radices() {
        // Two butterflies of 9 to a thread make room for a third group in a unit.
        [9, 16, 8] if sides == 2 => 18,
        _ if sides * line.points() > 1024 => 16,
        _ => 8,
    },
    least_registers: |plan| if plan.points <= 8 { 80 } else { 128 },
    free_registers: |plan| if plan.is_row() { 16 * plan.points } else { 12 * plan.points },
    roomy_registers: Some(ROOMY_REGISTERS),
    layouts: |plan, is_gpu| if plan.is_row() { rows_of_doubles(plan, is_gpu) } else { columns_of_doubles(plan) },
    enough_points: |_| u32::MAX,
    column_twiddles: 1,
    waits_for_memory: true,
    tail_speedup: 0.9,
    row_costs: Costs {
        best: 7.4,
        full_points: 16,
        idle_registers: 0.54,
        doubling: 0.0,
        fourth_stage: 0.12,
        two_groups_to_a_unit: 0.05,
        one_group_to_a_unit: 0.35,
        last_radix: 0.05,
        odd_pair: 0.0,
        over_ten_points: 0.0,
        unevenness: 0.47,
    },
    column_costs: Costs {
        best: 6.2,
        full_points: 16,
        idle_registers: 0.34,
        doubling: 0.0,
        fourth_stage: 0.15,
        two_groups_to_a_unit: 0.18,
        one_group_to_a_unit: 0.42,
        last_radix: 0.07,
        odd_pair: 0.0,
        over_ten_points: 0.0,
        unevenness: 0.0,
    },
};

/// The registers that a thread of the rows kernel needs beyond those of three lanes, for its points and their carries.
fn for_extra_lanes(plan: &LinePlan) -> u32 {
    let for_carries = if plan.layout.local_carry { 0 } else { plan.size.carry_limbs() - 2 };
    plan.points * (2 * (plan.size.lanes - 3) + for_carries)
}

/// The costs are a fit, to about 10%, of `-measure` runs of 70 shapes.
const INTEGERS: Defaults = Defaults {
    points: |line, _| match line.radices()[0] {
        // With several of these small butterflies to a thread, no thread is idle in the later stages.
        3 => 9,
        5 => 10,
        _ => 8,
    },
    least_registers: |plan| match (plan.is_row(), plan.points, plan.layout.local_carry) {
        (true, ..=8, true) if plan.size.lanes >= 6 => 168,
        (true, ..=8, true) => 80 + for_extra_lanes(plan),
        (true, ..=8, false) | (true, ..=10, true) => 96 + for_extra_lanes(plan),
        (true, ..=10, false) => 128 + for_extra_lanes(plan),
        (true, ..) => 168 + for_extra_lanes(plan),
        (false, ..=10, _) => 64,
        (false, ..) => 96,
    },
    free_registers: |plan| match plan.is_row() {
        true => plan.points * if plan.layout.local_carry { 16 } else { 20 } + for_extra_lanes(plan),
        false => 8 * plan.points.max(8),
    },
    roomy_registers: None,
    layouts: |plan, _| match plan.is_row() {
        true if plan.size.lanes == 3 => vec![LOCAL_CARRY, Layout::PLAIN],
        true => vec![LOCAL_CARRY, Layout { half_exchange: true, ..LOCAL_CARRY }, Layout::PLAIN],
        // Memory moves 32 bytes at least, which in a row is two pairs of columns.
        false => vec![Layout { lines: 2, ..Layout::PLAIN }, Layout::PLAIN],
    },
    enough_points: |plan| match (plan.is_row(), plan.points) {
        (true, ..=8) if plan.size.lanes == 3 => 4096,
        (true, _) => 3072,
        (false, _) => 7680,
    },
    column_twiddles: 0,
    waits_for_memory: false,
    tail_speedup: 0.6,
    row_costs: Costs {
        best: 6.0,
        full_points: 9,
        idle_registers: 0.65,
        doubling: 0.035,
        fourth_stage: 0.09,
        two_groups_to_a_unit: 0.0,
        one_group_to_a_unit: 0.15,
        last_radix: 0.0,
        odd_pair: 0.07,
        over_ten_points: 0.17,
        unevenness: 1.0,
    },
    column_costs: Costs {
        best: 6.0,
        full_points: 9,
        idle_registers: 0.8,
        doubling: 0.14,
        fourth_stage: 0.12,
        two_groups_to_a_unit: 0.03,
        one_group_to_a_unit: 0.2,
        last_radix: 0.03,
        odd_pair: 0.08,
        over_ten_points: 0.0,
        unevenness: 0.0,
    },
};
