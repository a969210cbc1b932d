//! A shape with every knob settled for one device: plain data, from which the kernels' constants follow.

use super::line_plan::{LinePlan, ROOMY_REGISTERS, TIGHT_REGISTERS};
use super::{Knob, Knobs, Traits};
use crate::fft::twiddles::ColumnGroups;
use crate::fft::{Arithmetic, Line, Shape};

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
    /// The local memory that a group may use.
    local_bytes: u32,
    pub force_wide_carry: bool,
    pub watch: bool,
    pub cache: bool,
    pub keep: u32,
    /// The compute capability if inline PTX is in use, else 0.
    pub ptx: u32,
    pub row_prefetch: u32,
    pub column_prefetch: u32,
    pub start_prefetch: bool,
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
            let points = value(Knob::Points, usual_points(shape.arithmetic, line, sides));
            let plan = LinePlan::new(shape.arithmetic, line, sides, points, twiddles);
            let cap = knobs.get(registers).filter(|_| device.nvidia_capability.is_some());
            let rolled =
                if flag(Knob::Roll, shape.arithmetic == Arithmetic::Ntt) { plan.stages_alike() } else { 0..=0 };
            LinePlan { registers: cap.unwrap_or(plan.registers), rolled, ..plan }
        };
        // The integer transform waits for its arithmetic, so nothing pays that saves loads or hastens them.
        let fp64 = u32::from(shape.arithmetic == Arithmetic::Fp64);
        let mut plan = Self {
            shape: shape.clone(),
            knobs: knobs.clone(),
            rows: line(&shape.rows, 1, value(Knob::RowTwiddles, 0), Knob::RowRegisters),
            columns: line(&shape.columns, 2, value(Knob::ColumnTwiddles, fp64), Knob::ColumnRegisters),
            tile_rows: value(Knob::TileRows, 2).min(shape.columns.stride(0)),
            tile_columns: value(Knob::TileColumns, 2),
            pad: value(Knob::Pad, 0),
            runs: 1,
            fused: flag(Knob::Fused, true) && (ptx != 0 || device.is_cpu),
            local_carry: true,
            local_bytes: local_memory(knobs, device, ptx),
            force_wide_carry: flag(Knob::Carry64, false),
            watch: flag(Knob::Watch, true),
            cache,
            keep: if cache && ptx >= 80 { value(Knob::Keep, fp64 * usual_keep(shape, ptx)) } else { 0 },
            ptx,
            row_prefetch: if ptx >= 90 { value(Knob::RowPrefetch, fp64) } else { 0 },
            column_prefetch: if ptx >= 90 { value(Knob::ColumnPrefetch, fp64 * 128) } else { 0 },
            start_prefetch: ptx >= 90
                && shape.middle == 1
                && flag(Knob::StartPrefetch, usual_start_prefetch(shape, ptx)),
            cuda: ptx != 0 && flag(Knob::Cuda, true),
            spin: flag(Knob::Spin, false),
        };
        plan.share_out_rows(device);
        (device.can_run(shape.arithmetic) && plan.fit(device)).then_some(plan)
    }

    fn share_out_rows(&mut self, device: &Traits) {
        let with = |registers| LinePlan { registers, ..self.rows.clone() };
        let (roomy, tight) = (with(ROOMY_REGISTERS), with(TIGHT_REGISTERS));
        let load = |rows: &LinePlan| self.rows_per_unit(rows, self.runs_for(rows, device), device);
        let free = device.nvidia_capability.is_some() && self.knobs.get(Knob::RowRegisters).is_none();
        let better = match self.shape.arithmetic {
            // Fewer groups with more registers each are as fast, and may divide the rows among the units more evenly.
            Arithmetic::Fp64 => (self.rows.points > 8 && roomy.groups_per_unit() >= 3).then_some((roomy, 1.0)),
            // A third group gains a tenth, but may divide them less evenly.
            Arithmetic::Ntt => (self.rows.points == 8 && tight.groups_per_unit() == 3).then_some((tight, 1.1)),
        };
        if let Some((rows, _)) = better.filter(|(rows, gain)| free && load(rows) < gain * load(&self.rows)) {
            self.rows = rows;
        }
        self.runs = self.runs_for(&self.rows, device);
    }

    /// Long runs have fewer borders, and runs that just fill the device leave none of it idle.
    fn runs_for(&self, rows: &LinePlan, device: &Traits) -> u32 {
        let segment = self.segment();
        if let Some(rows_per_group @ 1..) = self.knobs.get(Knob::Run) {
            return segment.div_ceil(rows_per_group);
        }
        let (at_once, segments) = (device.compute_units * groups_at_once(rows, device), self.shape.height() / segment);
        let filling = (1..=4).map(|waves| (waves * at_once / segments).clamp(1, segment));
        let fewest_as_short = filling.map(|most| segment.div_ceil(segment.div_ceil(most)));
        let load = |runs| self.rows_per_unit(rows, runs, device);
        fewest_as_short.min_by(|&a, &b| load(a).total_cmp(&load(b))).unwrap_or(1)
    }

    /// The time that the rows kernel holds a compute unit, in rows.
    pub(super) fn rows_per_unit(&self, rows: &LinePlan, runs: u32, device: &Traits) -> f64 {
        const ROWS_PER_BORDER: f64 = 0.4;
        let (segment, per_unit) = (self.segment(), groups_at_once(rows, device));
        let waves = (self.shape.height() / segment * runs).div_ceil(device.compute_units * per_unit);
        f64::from(waves * per_unit) * (f64::from(segment.div_ceil(runs)) + ROWS_PER_BORDER)
    }

    /// Gives up what was not asked for, step by step, until the lines fit the device. False if they never do.
    fn fit(&mut self, device: &Traits) -> bool {
        let knobs = self.knobs.clone();
        let flag = |knob, default| knobs.get(knob).map_or(default, |value| value != 0);
        let local_bytes = self.local_bytes;
        self.columns.half_exchange = flag(Knob::ColumnHalf, self.column_bytes() > local_bytes.min(48 << 10));

        // On a GPU, local memory that is left over serves as cache for the twiddles; four groups would leave too little.
        let roomy = self.rows.registers >= ROOMY_REGISTERS;
        for (half, local_carry) in [(device.is_gpu && !roomy, !roomy), (true, !roomy), (true, false)] {
            self.rows.half_exchange = flag(Knob::RowHalf, half);
            self.local_carry = flag(Knob::LocalCarry, local_carry);
            if self.row_bytes() <= local_bytes {
                break;
            }
        }

        let max_group = knobs.get(Knob::MaxGroup).unwrap_or(u32::MAX).min(device.max_group_size);
        let has_registers = |line: &LinePlan| device.nvidia_capability.is_none() || line.groups_per_unit() > 0;
        let launches = [&self.rows, &self.columns].iter().all(|line| line.threads <= max_group && has_registers(line));
        launches && self.row_bytes().max(self.column_bytes()) <= local_bytes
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

    pub fn twiddle_tables(&self) -> u32 {
        1 + u32::from(self.shape.has_real_roots())
    }

    /// Wide carries are too many for the registers. They go to local memory, with half exchanges if they need the room.
    pub fn for_wide_carry(&self) -> Self {
        let mut plan = self.clone();
        plan.local_carry = self.knobs.get(Knob::LocalCarry).is_none_or(|value| value != 0);
        plan.rows.half_exchange |= plan.row_bytes() > self.local_bytes && self.knobs.get(Knob::RowHalf).is_none();
        if plan.row_bytes() <= self.local_bytes { plan } else { self.clone() }
    }

    pub(super) fn row_bytes(&self) -> u32 {
        let carry_bytes = u32::from(self.local_carry) * 8;
        self.rows.slots() * self.rows.slot_bytes() + self.shape.width() * carry_bytes + 64
    }

    pub(super) fn column_bytes(&self) -> u32 {
        let roots = self.twiddle_tables() * self.turned_twiddles() + ColumnGroups::own_roots_each(&self.shape.columns);
        self.columns.slots() * self.columns.slot_bytes() + roots * self.shape.arithmetic.point_bytes()
    }

    /// Whether the two make the same kernels, whichever knobs led to them.
    pub fn runs_like(&self, other: &Self) -> bool {
        *self == Self { knobs: self.knobs.clone(), ..other.clone() }
    }
}

fn usual_points(arithmetic: Arithmetic, line: &Line, sides: u32) -> u32 {
    match line.radices() {
        [3, ..] if arithmetic == Arithmetic::Ntt => 9,
        _ if arithmetic == Arithmetic::Ntt => 8,
        // Two butterflies of 9 to a thread make room for a third group in a unit.
        [9, 16, 8] if sides == 2 => 18,
        _ if sides * line.points() > 1024 => 16,
        _ => 8,
    }
}

fn groups_at_once(line: &LinePlan, device: &Traits) -> u32 {
    if device.is_cpu { 1 } else { line.groups_per_unit().max(1) }
}

/// An H100's cache holds about 20 MB from pass to pass, beside what streams through it. No other has been measured.
fn usual_keep(shape: &Shape, ptx: u32) -> u32 {
    let sixteenths = 16 * (20 << 20) / (shape.points() * shape.arithmetic.point_bytes());
    let mut listed = Knob::Keep.definition().values.iter();
    if ptx == 90 && sixteenths < 16 { *listed.rfind(|&&value| value <= sixteenths.max(1)).unwrap_or(&0) } else { 0 }
}

/// Where it has been measured to gain.
fn usual_start_prefetch(shape: &Shape, ptx: u32) -> bool {
    let lines = [shape.rows.radices(), shape.columns.radices()];
    ptx == 90 && shape.arithmetic == Arithmetic::Fp64 && lines == [[16, 16, 8]; 2]
}

/// From Ampere on, NVIDIA's driver reports 48 KB and allows 99. The known-answer test shows whether that holds, and the
/// portable plan that follows a failure does not count on it.
fn local_memory(knobs: &Knobs, device: &Traits, ptx: u32) -> u32 {
    let allowed = if ptx >= 80 { 99 << 10 } else { device.local_memory_bytes };
    knobs.get(Knob::MaxLocal).map_or(allowed, |kilobytes| allowed.min(kilobytes << 10))
}
