//! A shape with every knob settled for one device: plain data, from which the kernels' constants follow.

mod capabilities;
mod defaults;
mod fitting;
mod knobs;
mod known_cards;
mod line;
mod ranking;
mod runs;
mod unit;

pub use self::capabilities::{Capabilities, Vendor};
use self::defaults::Defaults;
use self::fitting::{Fitting, distribution};
pub use self::knobs::{KNOBS, Knob, Knobs};
pub use self::known_cards::CARDS;
pub use self::line::LinePlan;
pub use self::unit::Unit;
use crate::fft::{Line, Shape, convolution};

/// The group size of the kernels that work point by point, where the device allows it.
pub const PLAIN_THREADS: u32 = 64;
/// The least that memory moves at a time. A tile has this many bytes in each of its rows.
const SECTOR_BYTES: u32 = 32;
/// The compute capability that `-use GEFORCE` holds a newer card to.
const ADA: u32 = 89;
/// The bytes that an H100's cache can hold from pass to pass, beside what streams through it. No other card has been
/// measured.
const KEPT_BYTES: u32 = 20 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub shape: Shape,
    /// The knobs that were asked for. Together with the shape and the device, they make this plan again.
    pub knobs: Knobs,
    pub rows: LinePlan,
    /// The rows kernel with 64-bit carries, which are too many for the registers.
    pub wide_rows: LinePlan,
    pub columns: LinePlan,
    /// The line across the entries of a ring, for an engine that is to convolve.
    pub convolution: Option<LinePlan>,
    /// The group size of the kernels that work point by point.
    pub plain_threads: u32,
    pub tile_rows: u32,
    pub tile_columns: u32,
    pub pad: u32,
    /// The number of runs into which each segment of rows is cut.
    pub runs: u32,
    pub roll_lanes: bool,
    pub roll_phases: bool,
    pub fused: bool,
    pub force_wide_carry: bool,
    /// Whether the carry keeps the sums of the step check. An engine sets this from its options.
    pub checked: bool,
    pub keep: u32,
    /// The compute capability if inline PTX is in use, else 0.
    pub ptx: u32,
    pub amd_assembly: bool,
    pub row_prefetch: bool,
    pub column_prefetch: u32,
    pub cuda: bool,
    pub spin: bool,
}

impl Plan {
    /// Plans a shape, or gives None if the device cannot hold it.
    pub fn new(shape: &Shape, knobs: &Knobs, device: &Capabilities) -> Option<Self> {
        let value = |knob, default| knobs.get(knob).unwrap_or(default);
        let flag = |knob, default: bool| value(knob, default.into()) != 0;
        let (device, defaults) = (&as_planned(device, knobs), Defaults::of(shape.arithmetic));
        let ptx = device.nvidia_capability().filter(|_| !flag(Knob::NoAsm, false)).unwrap_or(0);
        let tile_rows = value(Knob::TileRows, 2).min(shape.columns.stride(0));
        let fitting =
            Fitting { shape, knobs, device, defaults, tile_rows, local_bytes: local_memory(knobs, device, ptx) };
        let (rows, columns) = (fitting.rows()?, fitting.columns()?);

        let steers_cache = defaults.waits_for_memory && ptx >= 90;
        let usual_keep = if steers_cache && device.is_measured() { usual_keep(shape) } else { 0 };
        // PoCL miscompiles barriers in such loops, or takes minutes over them.
        let roll = if device.is_gpu { value(Knob::Roll, usual_roll(&rows, device)) } else { 0 };
        let row_prefetch = steers_cache || !defaults.waits_for_memory && has_cache_for_next_rows(&rows, device);
        device.can_run(shape.arithmetic).then(|| Self {
            shape: shape.clone(),
            knobs: knobs.clone(),
            wide_rows: fitting.with_wide_carry(&rows),
            plain_threads: PLAIN_THREADS.min(knobs.max_group_size(device)),
            tile_rows,
            tile_columns: value(Knob::TileColumns, SECTOR_BYTES / shape.arithmetic.element_bytes),
            pad: value(Knob::Pad, 0),
            runs: fitting.runs(&rows),
            roll_lanes: roll & 1 != 0 && shape.lanes > 1,
            roll_phases: roll & 2 != 0,
            fused: flag(Knob::Fused, true) && (ptx != 0 || device.is_cpu),
            // A CPU gains little by the narrow carry, and takes long to compile a further kernel for it.
            force_wide_carry: flag(Knob::Carry64, device.is_cpu),
            keep: if ptx >= 80 { value(Knob::Keep, usual_keep) } else { 0 },
            ptx,
            amd_assembly: matches!(device.vendor, Vendor::Amd { .. }) && !flag(Knob::NoAsm, false),
            row_prefetch: ptx != 0 && flag(Knob::RowPrefetch, row_prefetch),
            column_prefetch: if steers_cache {
                value(Knob::ColumnPrefetch, groups_ahead(shape, &columns, device))
            } else {
                0
            },
            cuda: ptx != 0 && flag(Knob::Cuda, true),
            spin: flag(Knob::Spin, false),
            rows,
            columns,
            convolution: None,
            checked: false,
        })
    }

    /// This plan with a convolution, or None if the device or the arithmetic has none of that length.
    pub fn with_convolution(&self, length: u32, device: &Capabilities) -> Option<Self> {
        let line = convolution::lines(self.shape.size()).find(|line| line.points() == length)?;
        Some(Self { convolution: Some(self.fit(&line, device)?), ..self.clone() })
    }

    /// How this plan would run a convolution's line.
    pub(super) fn fit(&self, line: &Line, device: &Capabilities) -> Option<LinePlan> {
        let Self { shape, knobs, tile_rows, ptx, .. } = self;
        let (device, defaults) = (&as_planned(device, knobs), Defaults::of(shape.arithmetic));
        let local_bytes = local_memory(knobs, device, *ptx);
        Fitting { shape, knobs, device, defaults, tile_rows: *tile_rows, local_bytes }.convolution(line)
    }

    pub fn segment(&self) -> u32 {
        self.shape.columns.stride(0) / self.tile_rows
    }

    pub fn all_runs(&self) -> u32 {
        self.shape.height() / self.segment() * self.runs
    }

    /// The time that the rows kernel holds the busiest unit, in rows.
    fn rows_per_unit(&self, device: &Capabilities) -> f64 {
        distribution(&self.shape, self.tile_rows, &self.rows, device).rows_per_unit(self.runs)
    }

    pub fn column_groups(&self) -> u32 {
        self.shape.lanes * self.shape.column_pairs().div_ceil(self.columns.layout.lines)
    }

    pub fn data_points(&self) -> u32 {
        self.shape.points() + self.shape.height() / self.tile_rows * self.pad
    }

    /// Whether the two make the same kernels, whichever knobs led to them.
    pub fn runs_like(&self, other: &Self) -> bool {
        *self == Self { knobs: self.knobs.clone(), ..other.clone() }
    }
}

/// The device, or as much of it as a GeForce has if that was asked for.
fn as_planned(device: &Capabilities, knobs: &Knobs) -> Capabilities {
    match device.nvidia_capability() {
        Some(ADA..) if knobs.get(Knob::Geforce) == Some(1) => {
            Capabilities { vendor: Vendor::Nvidia { capability: ADA }, unit: Unit::nvidia(ADA), ..device.clone() }
        }
        _ => device.clone(),
    }
}

/// The default of `ROLL`. Lanes make the rows kernel too long for the instruction cache, unless its phases share their
/// code. If a thread has over 32 points in all its lanes, or the card has another vendor's smaller cache, the lanes
/// have to share theirs too.
fn usual_roll(rows: &LinePlan, device: &Capabilities) -> u32 {
    match rows.size.lanes {
        1 => 0,
        lanes if rows.points * lanes <= 32 && device.nvidia_capability().is_some() => 2,
        _ => 3,
    }
}

/// Whether `ROW_PREFETCH` pays with integers. Fetching the next rows into a small cache would only push out those that
/// are being written.
fn has_cache_for_next_rows(rows: &LinePlan, device: &Capabilities) -> bool {
    let points = device.compute_units * rows.groups_per_unit(device) * rows.all_points();
    device.cache_bytes.is_some_and(|bytes| bytes >= 2 * u64::from(points * rows.size.point_bytes()))
}

/// The default of `COLUMN_PREFETCH`. Columns that are in the cache anyway need no fetching. Otherwise the distance
/// grows with the groups that are in work at once.
fn groups_ahead(shape: &Shape, columns: &LinePlan, device: &Capabilities) -> u32 {
    match columns.groups_per_unit(device) {
        _ if shape.size().bytes() <= KEPT_BYTES => 0,
        ..=1 => 96,
        2 => 128,
        _ => 256,
    }
}

fn usual_keep(shape: &Shape) -> u32 {
    let sixteenths = 16 * KEPT_BYTES / (shape.size().bytes());
    let mut listed = Knob::Keep.definition().values.iter();
    if sixteenths < 16 { *listed.rfind(|&&value| value <= sixteenths.max(1)).unwrap_or(&0) } else { 0 }
}

/// The local memory that a group may use. From Ampere on, NVIDIA's driver reports 48 KB and allows 99. The known-answer
/// test shows whether that holds, and the plain plan that follows a failure does not count on it.
fn local_memory(knobs: &Knobs, device: &Capabilities, ptx: u32) -> u32 {
    let allowed = if ptx >= 80 { 99 << 10 } else { device.local_memory_bytes };
    knobs.get(Knob::MaxLocal).map_or(allowed, |kilobytes| allowed.min(kilobytes << 10))
}
