//! How one work-group transforms its lines: its threads, registers and local memory.

use super::Capabilities;
use crate::fft::twiddles::ColumnPairs;
use crate::fft::{Line, Size};

const WARP: u32 = 32;
/// The room for the few flags that the rows kernel keeps in local memory.
const FLAG_BYTES: u32 = 64;

/// A group's use of local memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    /// The number of lines that the group transforms side by side.
    pub lines: u32,
    /// Whether an exchange moves one part of the points after the other, in half the memory.
    pub half_exchange: bool,
    /// Whether a row's carries lie in local memory, and not in registers.
    pub local_carry: bool,
    /// Whether a row's inner twiddles, or a column's last ones, are copied to local memory. A load from the first-level
    /// cache has to wait behind the loads of other groups' data, and one from local memory does not.
    pub local_twiddles: bool,
}

impl Layout {
    pub const PLAIN: Self = Self { lines: 1, half_exchange: false, local_carry: false, local_twiddles: false };
}

#[derive(Clone, Debug, PartialEq)]
pub struct LinePlan {
    pub size: Size,
    pub line: Line,
    /// The polynomials of a line: 1 for a row, 2 for a column's U and V.
    pub sides: u32,
    /// The threads of one line.
    pub threads: u32,
    /// The most points that a thread holds in any stage.
    pub points: u32,
    /// How many of the last stages compute some of their twiddles.
    pub multiplied_stages: u32,
    pub layout: Layout,
    /// The registers of a thread. On NVIDIA this is a cap, and elsewhere what the compiler needs so as not to spill.
    pub registers: u32,
}

impl LinePlan {
    /// Chooses the threads and their points. The layout and the registers are left to `Fitting`.
    pub fn new(size: Size, line: &Line, sides: u32, least_points: u32, multiplied_stages: u32) -> Self {
        let mut plan = Self {
            size,
            line: line.clone(),
            sides,
            threads: 0,
            points: 0,
            multiplied_stages: multiplied_stages.min(line.last_stage() as u32),
            layout: Layout::PLAIN,
            registers: 0,
        };
        let budget = plan.turn_sizes().max().unwrap_or(1).max(least_points);
        let threads =
            plan.turn_sizes().map(|size| (plan.all_points() / size).div_ceil(budget / size)).max().unwrap_or(1);
        plan.threads = threads.next_multiple_of(if threads > WARP { WARP } else { sides });
        plan.points =
            plan.turn_sizes().map(|size| (plan.all_points() / size).div_ceil(plan.threads) * size).max().unwrap_or(1);
        plan
    }

    pub fn is_row(&self) -> bool {
        self.sides == 1
    }

    /// The points of one line, on all its sides.
    pub fn all_points(&self) -> u32 {
        self.sides * self.line.points()
    }

    /// The points that a thread takes at a time in each stage.
    fn turn_sizes(&self) -> impl Iterator<Item = u32> {
        let last = self.line.last_stage();
        self.line
            .radices()
            .iter()
            .enumerate()
            .map(move |(stage, radix)| radix * if stage == last { self.sides } else { 1 })
    }

    pub fn group_size(&self) -> u32 {
        self.threads * self.layout.lines
    }

    /// Whether no point goes to another warp in the last exchange. A row's last stage takes its butterflies out of order.
    pub fn ends_within_warps(&self) -> bool {
        let (last, block) = (self.line.last_stage(), self.sides * self.line.last_radix());
        // If the last two stages have equally large turns, `block` neighbouring threads exchange points only among
        // themselves.
        let is_square = !self.is_row() && last > 1 && self.line.radices()[last - 1] == block;
        is_square && self.threads.is_multiple_of(block) && block * self.layout.lines <= WARP
    }

    fn slot_bytes(&self) -> u32 {
        self.size.arithmetic.element_bytes >> u32::from(self.layout.half_exchange)
    }

    /// The slots between two gaps. Local memory's banks span 128 bytes, and in the last stage each thread has a block
    /// of its own.
    pub fn gap_every(&self) -> u32 {
        (self.sides * self.line.last_radix()).max(128 / (self.layout.lines * self.slot_bytes()))
    }

    pub fn slots(&self) -> u32 {
        (self.all_points() + self.all_points() / self.gap_every()) * self.layout.lines
    }

    pub fn exchange_bytes(&self) -> u32 {
        self.slots() * self.slot_bytes()
    }

    /// How many twiddles a line keeps in local memory. A column always has those of its inner stages there, since it
    /// turns them by its own roots.
    pub fn copied_twiddles(&self) -> u32 {
        let (last, radix) = (self.line.last_stage(), self.line.last_radix());
        let inner = (2..=last).map(|stage| self.line.parts_before(stage)).sum();
        // Input 0 has no twiddle, and those of the inputs after 4 may be computed.
        let last_inputs = if self.multiplied_stages > 0 { (radix - 1).min(4) } else { radix - 1 };
        match (self.is_row(), self.layout.local_twiddles) {
            (true, false) => 0,
            (true, true) | (false, false) => inner,
            (false, true) => inner + last_inputs * self.line.parts_before(last),
        }
    }

    pub fn local_bytes(&self) -> u32 {
        let (own_roots, of_rows) = match self.is_row() {
            true => (0, u32::from(self.layout.local_carry) * self.size.carry_bytes() * self.all_points() + FLAG_BYTES),
            false => (ColumnPairs::own_roots_each(&self.line), 0),
        };
        // An array may not be empty, so that of the twiddles has a spare entry.
        let roots = self.layout.lines * (self.copied_twiddles() + 1 + own_roots);
        self.exchange_bytes() + roots * self.size.arithmetic.element_bytes + of_rows
    }

    /// Whether a unit has too few registers for a thread or for one group, so that the compiler has to spill.
    pub fn lacks_registers(&self, device: &Capabilities) -> bool {
        let unit = &device.unit;
        let most = unit.max_thread_registers.next_multiple_of(unit.register_step);
        device.is_gpu && (self.registers > most || unit.groups(self.group_size(), self.registers, 0) == 0)
    }

    /// The waves that the resident groups put into the fullest part of a unit.
    pub fn waves_per_part(&self, device: &Capabilities) -> u32 {
        (self.groups_per_unit(device) * self.group_size().div_ceil(device.unit.wave)).div_ceil(device.unit.parts)
    }

    /// How many groups a compute unit holds at once. A compiler that has no cap spills until there is room for one.
    pub fn groups_per_unit(&self, device: &Capabilities) -> u32 {
        let groups = device.unit.groups(self.group_size(), self.registers, self.local_bytes());
        match device.nvidia_capability() {
            Some(_) => groups,
            None if device.is_cpu => 1,
            None => groups.max(1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fft::Shape;

    /// Follows each point as `line.cl` gives out the turns, since only NVIDIA's cards would show a mistake.
    fn keeps_points_in_their_warps(plan: &LinePlan) -> bool {
        let (stride, radix) = (2 * plan.line.last_radix(), plan.line.radices()[plan.line.last_stage() - 1]);
        let warp_of = |turn: u32| turn % plan.threads * plan.layout.lines / WARP;
        let turn_before = |point: u32| point / (stride * radix) * stride + point % stride;
        (0..plan.all_points()).all(|point| warp_of(turn_before(point)) == warp_of(point / stride))
    }

    #[test]
    fn warps_go_their_own_way_only_where_they_keep_their_points() {
        let mut found = 0;
        for later in ["4.2", "8.4", "16.8", "8.8", "16.4", "2.4.2", "4.8.4"] {
            for (first, points) in (2..=16).flat_map(|first| [8, 9, 10, 16, 18, 20].map(|points| (first, points))) {
                let shape: Shape = format!("ntt:4.4x{first}.{later}").parse().unwrap();
                for lines in [1, 2, 4, 8] {
                    let plan = LinePlan::new(shape.size(), &shape.columns, 2, points, 0);
                    let plan = LinePlan { layout: Layout { lines, ..Layout::PLAIN }, ..plan };
                    assert!(!plan.ends_within_warps() || keeps_points_in_their_warps(&plan), "{plan:?}");
                    found += u32::from(plan.ends_within_warps());
                }
            }
        }
        assert!(found > 500, "{found}");
    }
}
