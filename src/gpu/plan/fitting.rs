//! Fits a shape's lines into a device's compute units, by choosing their layouts and their registers.

use super::defaults::Defaults;
use super::line::{Layout, LinePlan};
use super::runs::RowDistribution;
use super::{Capabilities, Knob, Knobs};
use crate::fft::{Line, Shape};

/// The bytes that a group reads from each entry of a ring. The entries lie far apart, so it takes several neighbouring
/// lines to have this much.
const RING_PIECE_BYTES: u32 = 64;

pub struct Fitting<'a> {
    pub shape: &'a Shape,
    pub knobs: &'a Knobs,
    pub device: &'a Capabilities,
    pub defaults: &'a Defaults,
    pub tile_rows: u32,
    /// The local memory that a group may use.
    pub local_bytes: u32,
}

impl Fitting<'_> {
    /// The plan of the rows, or None if no layout fits.
    pub fn rows(&self) -> Option<LinePlan> {
        let line = self.line(&self.shape.rows, 1, 0);
        let asked = self.cap(Knob::RowRegisters);
        let usual = self.fit(&line, asked)?;

        // Fewer groups with more registers each may divide the rows among the units more evenly.
        let is_free = self.device.nvidia_capability().is_some() && asked.is_none() && line.points > 8;
        let roomy = self.defaults.roomy_registers.filter(|_| is_free).and_then(|cap| self.fit(&line, Some(cap)));
        let load = |rows: &LinePlan| self.distribution(rows).rows_per_unit(self.runs(rows));
        Some(roomy.filter(|rows| rows.groups_per_unit(self.device) >= 3 && load(rows) < load(&usual)).unwrap_or(usual))
    }

    pub fn columns(&self) -> Option<LinePlan> {
        let twiddles = self.knobs.get(Knob::ColumnTwiddles).unwrap_or(self.defaults.column_twiddles);
        self.fit(&self.line(&self.shape.columns, 2, twiddles), self.cap(Knob::ColumnRegisters))
    }

    pub fn convolution(&self, line: &Line) -> Option<LinePlan> {
        let arithmetic = self.shape.arithmetic;
        let plan = LinePlan::new(self.shape.size(), line, 2, 8, 0);
        // The window and the filter fill half of the registers.
        let registers = plan.points * arithmetic.element_bytes;
        let most_lines = RING_PIECE_BYTES / arithmetic.element_bytes;
        let divide = |lines: &u32| lines.is_power_of_two() && self.shape.columns.points().is_multiple_of(*lines);
        let layouts = (1..=most_lines)
            .rev()
            .filter(divide)
            .flat_map(|lines| [false, true].map(|half_exchange| Layout { lines, half_exchange, ..Layout::PLAIN }));
        let mut plans = layouts.map(|layout| LinePlan { layout, registers, ..plan.clone() });
        plans.find(|plan| self.launches(plan) && !plan.lacks_registers(self.device))
    }

    /// The plan of the rows kernel with wide carries. It moves them to local memory, and takes half exchanges if they
    /// need the room. It is `rows` itself if a unit would then hold fewer groups, or if the carries are wide already.
    pub fn with_wide_carry(&self, rows: &LinePlan) -> LinePlan {
        let halves = if self.shape.arithmetic.is_integer { &[][..] } else { &[rows.layout.half_exchange, true] };
        let mut plans = halves.iter().map(|&half_exchange| {
            let layout = Layout { half_exchange, local_carry: true, ..rows.layout };
            LinePlan { layout: self.as_asked(layout, rows), ..rows.clone() }
        });
        let groups = |plan: &LinePlan| plan.groups_per_unit(self.device);
        plans.find(|plan| self.launches(plan) && groups(plan) >= groups(rows)).unwrap_or_else(|| rows.clone())
    }

    pub fn runs(&self, rows: &LinePlan) -> u32 {
        let distribution = self.distribution(rows);
        match self.knobs.get(Knob::Run) {
            Some(rows_per_group @ 1..) => distribution.segment.div_ceil(rows_per_group),
            _ => distribution.best_runs(),
        }
    }

    fn distribution(&self, rows: &LinePlan) -> RowDistribution {
        distribution(self.shape, self.tile_rows, rows, self.device)
    }

    fn line(&self, line: &Line, sides: u32, multiplied_stages: u32) -> LinePlan {
        let points = self.knobs.get(Knob::Points).unwrap_or((self.defaults.points)(line, sides));
        LinePlan::new(self.shape.size(), line, sides, points, multiplied_stages)
    }

    /// The register cap that a knob asks for. Only NVIDIA's compiler takes one.
    fn cap(&self, knob: Knob) -> Option<u32> {
        self.knobs.get(knob).filter(|_| self.device.nvidia_capability().is_some())
    }

    /// Chooses the first of the layouts that keep a unit busiest. Unless there is a `cap`, a thread then gets the most
    /// registers that leave the unit as busy.
    fn fit(&self, line: &LinePlan, cap: Option<u32>) -> Option<LinePlan> {
        let is_capped = self.device.nvidia_capability().is_some();
        let registers = if is_capped { self.defaults.least_registers } else { self.defaults.free_registers };
        let with = |layout| {
            let plan = LinePlan { layout, ..line.clone() };
            LinePlan { registers: cap.unwrap_or(registers(&plan)), ..plan }
        };
        let layouts = (self.defaults.layouts)(&with(Layout::PLAIN), self.device.is_gpu);
        let plans = layouts.into_iter().map(|layout| with(self.as_asked(layout, line)));
        let plan = plans.filter(|plan| self.launches(plan)).rev().max_by_key(|plan| self.busyness(plan))?;

        let caps = Knob::RowRegisters.definition().values.iter().filter(|_| is_capped && cap.is_none());
        let mut roomier =
            caps.filter(|&&cap| cap >= plan.registers).map(|&registers| LinePlan { registers, ..plan.clone() });
        Some(roomier.rfind(|roomier| self.busyness(roomier) >= self.busyness(&plan)).unwrap_or(plan))
    }

    /// How busy a plan keeps a unit: first by the points that it holds, up to what is enough, and then by whether it
    /// has a second group to work on while one waits.
    fn busyness(&self, plan: &LinePlan) -> (u32, bool) {
        let groups = plan.groups_per_unit(self.device).min(self.groups_to_fill(plan));
        // A CPU runs one group at a time, and gains nothing by another layout.
        let enough = if self.device.is_cpu { 0 } else { (self.defaults.enough_points)(plan) };
        ((groups * plan.layout.lines * plan.all_points()).min(enough), groups > 1)
    }

    /// The groups that the transform has for each unit. Room for more than that is better spent on registers.
    fn groups_to_fill(&self, plan: &LinePlan) -> u32 {
        let lines = if plan.is_row() { self.shape.height() } else { plan.size.lanes * self.shape.column_pairs() };
        lines.div_ceil(plan.layout.lines * self.device.compute_units)
    }

    fn as_asked(&self, layout: Layout, line: &LinePlan) -> Layout {
        let flag = |knob, default| self.knobs.get(knob).map_or(default, |value| value != 0);
        if line.is_row() {
            let local_carry = flag(Knob::LocalCarry, layout.local_carry);
            // The lanes of integers would need too much room.
            let local_twiddles = flag(Knob::RowLocalTwiddles, layout.local_twiddles) && line.size.lanes == 1;
            Layout { half_exchange: flag(Knob::RowHalf, layout.half_exchange), local_carry, local_twiddles, ..layout }
        } else {
            let lines = self.knobs.get(Knob::ColumnPairs).filter(|_| line.size.lanes > 1).unwrap_or(layout.lines);
            let local_twiddles = flag(Knob::ColumnLocalTwiddles, layout.local_twiddles);
            Layout { half_exchange: flag(Knob::ColumnHalf, layout.half_exchange), lines, local_twiddles, ..layout }
        }
    }

    fn launches(&self, plan: &LinePlan) -> bool {
        plan.group_size() <= self.knobs.max_group_size(self.device)
            && plan.local_bytes() <= self.local_bytes
            // CUDA can extend only one array beyond what the driver reports, and that is the one for the exchanges.
            && plan.local_bytes() - plan.exchange_bytes() <= self.device.local_memory_bytes
            && plan.groups_per_unit(self.device) > 0
    }
}

pub fn distribution(shape: &Shape, tile_rows: u32, rows: &LinePlan, device: &Capabilities) -> RowDistribution {
    let segment = shape.columns.stride(0) / tile_rows;
    RowDistribution {
        segment,
        segments: shape.height() / segment,
        units: device.compute_units,
        groups_per_unit: rows.groups_per_unit(device),
        tail_speedup: Defaults::of(shape.arithmetic).tail_speedup,
    }
}
