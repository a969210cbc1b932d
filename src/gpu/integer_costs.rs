//! How long an integer transform is expected to take, from the instructions that it runs. The shares for waiting
//! are rough, from `-measure` runs on an H100.

use super::line_plan::LinePlan;
use super::{Plan, Traits};

/// Instructions for each point.
const TWIDDLE: f64 = 54.0;
const EXCHANGE: f64 = 8.0;
const CARRY: f64 = 200.0;
const PRODUCT: f64 = 110.0;
const THIRD_PASS: f64 = 120.0;
const INSTRUCTIONS_IN_A_MICROSECOND: f64 = 1.5e7;
const LAUNCH_MICROSECONDS: f64 = 3.0;
const LOCAL_BYTES_OF_A_UNIT: u32 = 227 << 10;

fn butterfly(radix: u32) -> f64 {
    let of_odd = match radix >> radix.trailing_zeros() {
        3 => 35.0,
        7 => 80.0,
        9 => 85.0,
        _ => 0.0,
    };
    of_odd + [0.0, 8.0, 16.0, 36.0, 75.0][radix.trailing_zeros() as usize]
}

fn twiddles(radix: u32) -> f64 {
    TWIDDLE * f64::from(radix - 1) / f64::from(radix)
}

/// For each point, there and back, with the idle lanes of a warp counted too.
fn instructions(plan: &LinePlan) -> f64 {
    let of_stage = |(stage, (&radix, turn_size)): (usize, (&u32, u32))| {
        let turns = plan.all_points() / turn_size;
        // A column's last twiddles are computed, for both sides at once.
        let layers = match (plan.sides, stage) {
            (1, 0) => 0.0,
            (2, _) if stage == plan.line.last_stage() => 1.7,
            _ => 1.0,
        };
        (butterfly(radix) + layers * twiddles(radix) + EXCHANGE) * f64::from(turns.next_multiple_of(32))
            / f64::from(turns)
    };
    2.0 * plan.line.radices().iter().zip(plan.turn_sizes()).enumerate().map(of_stage).sum::<f64>()
}

/// A unit with few groups or few busy threads has nothing to do while they wait.
fn slowness(plan: &LinePlan, local_bytes: u32) -> f64 {
    let groups = plan.groups_per_unit().min(LOCAL_BYTES_OF_A_UNIT / local_bytes).max(1);
    let busy_threads = groups * plan.all_points() / plan.turn_sizes().max().unwrap_or(1);
    let overflows_the_instruction_cache = f64::from(plan.points > 12);
    1.0 + 0.3 / f64::from(groups * groups) + 30.0 / f64::from(busy_threads) + 0.45 * overflows_the_instruction_cache
}

pub fn microseconds(plan: &Plan, device: &Traits) -> f64 {
    let shape = &plan.shape;
    let unevenness = |lines: u32| f64::from(lines.next_multiple_of(device.compute_units)) / f64::from(lines);
    let rows = (instructions(&plan.rows) + CARRY) * slowness(&plan.rows, plan.row_bytes()) * unevenness(shape.height());
    let columns = (instructions(&plan.columns) + PRODUCT)
        * slowness(&plan.columns, plan.column_bytes())
        * unevenness(shape.column_groups());
    let middle =
        if shape.middle > 1 { 2.0 * (butterfly(shape.middle) + twiddles(shape.middle) + THIRD_PASS) } else { 0.0 };
    let launches = if shape.middle > 1 { 4.0 } else { 2.0 };
    f64::from(shape.points()) * (rows + columns + middle) / INSTRUCTIONS_IN_A_MICROSECOND
        + launches * LAUNCH_MICROSECONDS
}
