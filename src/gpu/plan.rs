//! A shape with every knob settled for one device: plain data, from which the kernels' constants follow.

use super::{Knob, Knobs, Traits};
use crate::fft::twiddles::ColumnGroups;
use crate::fft::{Line, Shape};

pub const ELEM_BYTES: u32 = 16;
const ROOMY_REGISTERS: u32 = 168;
const WARP: u32 = 32;
const NVIDIA_REGISTERS_PER_UNIT: u32 = 1 << 16;

/// How a group works on one line.
#[derive(Clone, Debug, PartialEq)]
pub struct LinePlan {
    pub line: Line,
    /// Polynomials that the group transforms together: 1 for a row, 2 for a column's U and V.
    pub sides: u32,
    pub threads: u32,
    /// The most that a thread holds in any stage.
    pub points: u32,
    pub half_exchange: bool,
    /// How many of the last stages compute some of their twiddles.
    pub multiplied_stages: u32,
    pub registers: u32,
}

impl LinePlan {
    fn new(line: &Line, sides: u32, least_points: u32, multiplied_stages: u32) -> Self {
        let mut plan = Self {
            line: line.clone(),
            sides,
            threads: 0,
            points: 0,
            half_exchange: false,
            multiplied_stages: multiplied_stages.min(line.last_stage() as u32),
            registers: 0,
        };
        let budget = plan.turn_sizes().max().unwrap_or(1).max(least_points);
        let threads =
            plan.turn_sizes().map(|size| (plan.all_points() / size).div_ceil(budget / size)).max().unwrap_or(1);
        plan.threads = threads.next_multiple_of(if threads > WARP { WARP } else { sides });
        plan.points =
            plan.turn_sizes().map(|size| (plan.all_points() / size).div_ceil(plan.threads) * size).max().unwrap_or(1);
        plan.registers = if plan.points <= 8 { 80 } else { 128 };
        plan
    }

    pub fn all_points(&self) -> u32 {
        self.sides * self.line.points()
    }

    /// For each stage, the points that a thread takes at a time.
    pub fn turn_sizes(&self) -> impl Iterator<Item = u32> {
        let last = self.line.last_stage();
        self.line
            .radices()
            .iter()
            .enumerate()
            .map(move |(stage, radix)| radix * if stage == last { self.sides } else { 1 })
    }

    fn slot_bytes(&self) -> u32 {
        ELEM_BYTES >> u32::from(self.half_exchange)
    }

    /// Local memory's banks span 128 bytes, and in the last stage each thread has a block of its own.
    pub fn gap_every(&self) -> u32 {
        (self.sides * self.line.last_radix()).max(128 / self.slot_bytes())
    }

    pub fn slots(&self) -> u32 {
        self.all_points() + self.all_points() / self.gap_every()
    }

    pub fn groups_per_unit(&self) -> u32 {
        (NVIDIA_REGISTERS_PER_UNIT / (self.registers * self.threads.next_multiple_of(WARP))).min(32)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub shape: Shape,
    /// Those that were asked for. With the shape and the device they make this plan again.
    pub knobs: Knobs,
    pub rows: LinePlan,
    pub columns: LinePlan,
    pub tile_rows: u32,
    pub tile_columns: u32,
    pub pad: u32,
    /// Into how many runs each segment of rows is cut.
    pub runs: u32,
    pub fused: bool,
    pub local_carry: bool,
    pub force_wide_carry: bool,
    pub watch: bool,
    pub cache: bool,
    pub keep: u32,
    /// The compute capability if inline PTX is in use, else 0.
    pub ptx: u32,
    pub row_prefetch: u32,
    pub column_prefetch: u32,
    pub cuda: bool,
    pub spin: bool,
}

impl Plan {
    /// None if the device cannot hold it.
    pub fn new(shape: &Shape, knobs: &Knobs, device: &Traits) -> Option<Self> {
        let value = |knob, default| knobs.get(knob).unwrap_or(default);
        let flag = |knob, default: bool| value(knob, default.into()) != 0;
        let ptx = device.nvidia_capability.filter(|_| !flag(Knob::NoAsm, false)).unwrap_or(0);
        let cache = flag(Knob::Cache, true) && ptx != 0;
        let line = |line: &Line, sides, twiddles: u32, registers| {
            let points = value(Knob::Points, if sides * line.points() > 1024 { 16 } else { 8 });
            let plan = LinePlan::new(line, sides, points, twiddles);
            let cap = knobs.get(registers).filter(|_| device.nvidia_capability.is_some());
            LinePlan { registers: cap.unwrap_or(plan.registers), ..plan }
        };
        let mut plan = Self {
            shape: shape.clone(),
            knobs: knobs.clone(),
            rows: line(&shape.rows, 1, value(Knob::RowTwiddles, 0), Knob::RowRegisters),
            columns: line(&shape.columns, 2, value(Knob::ColumnTwiddles, 1), Knob::ColumnRegisters),
            tile_rows: value(Knob::TileRows, 2).min(shape.columns.stride(0)),
            tile_columns: value(Knob::TileColumns, 2),
            pad: value(Knob::Pad, 0),
            runs: 1,
            fused: flag(Knob::Fused, true) && (ptx != 0 || device.is_cpu),
            local_carry: true,
            force_wide_carry: flag(Knob::Carry64, false),
            watch: flag(Knob::Watch, true),
            cache,
            keep: if cache && ptx >= 80 { value(Knob::Keep, usual_keep(shape, ptx)) } else { 0 },
            ptx,
            row_prefetch: if ptx >= 90 { value(Knob::RowPrefetch, 1) } else { 0 },
            column_prefetch: if ptx >= 90 { value(Knob::ColumnPrefetch, 128) } else { 0 },
            cuda: ptx != 0 && flag(Knob::Cuda, true),
            spin: flag(Knob::Spin, false),
        };
        // Fewer groups with more registers each are as fast, and may divide the rows among the units more evenly.
        let runs = |rows: &LinePlan| plan.choose_runs(rows, value(Knob::Run, 0), device);
        let roomy = LinePlan { registers: ROOMY_REGISTERS, ..plan.rows.clone() };
        let free =
            device.nvidia_capability.is_some() && knobs.get(Knob::RowRegisters).is_none() && plan.rows.points > 8;
        let use_roomy = free && roomy.groups_per_unit() >= 3 && runs(&roomy).1 < runs(&plan.rows).1;
        let rows = if use_roomy { roomy } else { plan.rows.clone() };
        (plan.runs, plan.rows) = (runs(&rows).0, rows);

        // What was not asked for gives way, step by step, until the lines fit. On a GPU, local memory that is left over
        // serves as cache for the twiddles.
        let local_bytes = local_memory(knobs, device, ptx);
        let roomy = plan.rows.registers >= ROOMY_REGISTERS;
        plan.columns.half_exchange = flag(Knob::ColumnHalf, plan.column_bytes() > local_bytes.min(48 << 10));
        for (half, local_carry) in
            [(false, !roomy), (true, !roomy), (true, false)].into_iter().skip(usize::from(device.is_gpu && !roomy))
        {
            (plan.rows.half_exchange, plan.local_carry) =
                (flag(Knob::RowHalf, half), flag(Knob::LocalCarry, local_carry));
            if plan.row_bytes() <= local_bytes {
                break;
            }
        }

        let max_group = value(Knob::MaxGroup, u32::MAX).min(device.max_group_size);
        let launches = |line: &LinePlan| {
            line.threads <= max_group && (device.nvidia_capability.is_none() || line.groups_per_unit() > 0)
        };
        let fits = plan.row_bytes().max(plan.column_bytes()) <= local_bytes;
        (fits && launches(&plan.rows) && launches(&plan.columns)).then_some(plan)
    }

    /// Long runs have fewer borders, and runs that just fill the device leave none of it idle. Also gives the time that
    /// a unit is held, in rows.
    fn choose_runs(&self, rows: &LinePlan, rows_per_group: u32, device: &Traits) -> (u32, f64) {
        const ROWS_PER_BORDER: f64 = 0.4;
        let (segment, segments) = (self.segment(), self.shape.height() / self.segment());
        let per_unit = if device.is_cpu { 1 } else { rows.groups_per_unit().max(1) };
        let time = |runs: u32| {
            let waves = (segments * runs).div_ceil(device.compute_units * per_unit);
            f64::from(waves * per_unit) * (f64::from(segment.div_ceil(runs)) + ROWS_PER_BORDER)
        };
        let filling = (1..=4).map(|waves| (waves * device.compute_units * per_unit / segments).clamp(1, segment));
        let candidates = filling.map(|most| segment.div_ceil(segment.div_ceil(most)));
        let best = candidates.min_by(|&a, &b| time(a).total_cmp(&time(b))).unwrap_or(1);
        let runs = if rows_per_group > 0 { segment.div_ceil(rows_per_group) } else { best };
        (runs, time(runs))
    }

    pub fn segment(&self) -> u32 {
        self.shape.columns.stride(0) / self.tile_rows
    }

    pub fn all_runs(&self) -> u32 {
        self.shape.height() / self.segment() * self.runs
    }

    pub fn data_points(&self) -> u32 {
        self.shape.points() + self.shape.height() / self.tile_rows * self.pad
    }

    /// The twiddles of the columns' inner stages, which each group turns by its own roots.
    pub fn turned_twiddles(&self) -> u32 {
        let columns = &self.shape.columns;
        (2..=columns.last_stage()).map(|stage| columns.parts_before(stage)).sum::<u32>().max(1)
    }

    /// Wide carries are too many for the registers. They take the room that half exchanges free, where there is any.
    pub fn for_wide_carry(&self) -> Self {
        let mut plan = self.clone();
        if !self.rows.half_exchange
            && [Knob::RowHalf, Knob::LocalCarry].iter().all(|&knob| self.knobs.get(knob).is_none())
        {
            (plan.rows.half_exchange, plan.local_carry) = (true, true);
        }
        plan
    }

    fn row_bytes(&self) -> u32 {
        let carry_bytes = u32::from(self.local_carry) * 8;
        self.rows.slots() * self.rows.slot_bytes() + self.shape.width() * carry_bytes + 64
    }

    fn column_bytes(&self) -> u32 {
        let roots = self.turned_twiddles() + ColumnGroups::own_roots_each(&self.shape.columns);
        self.columns.slots() * self.columns.slot_bytes() + roots * ELEM_BYTES
    }

    /// Whether the two make the same kernels, whichever knobs led to them.
    pub fn runs_like(&self, other: &Self) -> bool {
        *self == Self { knobs: self.knobs.clone(), ..other.clone() }
    }
}

/// An H100's cache holds about 20 MB from pass to pass, beside what streams through it. No other has been measured.
fn usual_keep(shape: &Shape, ptx: u32) -> u32 {
    let sixteenths = 16 * (20 << 20) / (shape.points() * ELEM_BYTES);
    if ptx == 90 && sixteenths < 16 { sixteenths.max(1) } else { 0 }
}

/// From Ampere on, NVIDIA's driver reports 48 KB and allows 99. The known-answer test shows whether that holds, and the
/// portable plan that follows a failure does not count on it.
fn local_memory(knobs: &Knobs, device: &Traits, ptx: u32) -> u32 {
    let allowed = if ptx >= 80 { 99 << 10 } else { device.local_memory_bytes };
    knobs.get(Knob::MaxLocal).map_or(allowed, |kilobytes| allowed.min(kilobytes << 10))
}
