//! The plans whose kernels are tested. A build takes PoCL some ten seconds, and longer with each lane, so each case
//! varies many things at once.

use crate::fft::Arithmetic;
use crate::gpu::{Capabilities, KNOBS, Knob, Knobs, Options, Plan, Unit, Vendor};

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub shape: &'a str,
    pub knobs: &'a str,
    /// Whether the kernels keep the sums of the step check.
    pub checked: bool,
    /// The length of a convolution that is built too. Between them the cases have every radix of one.
    pub convolution: Option<u32>,
}

impl<'a> Case<'a> {
    pub const fn new(shape: &'a str, knobs: &'a str) -> Self {
        Self { shape, knobs, checked: false, convolution: None }
    }

    pub const fn checked(self) -> Self {
        Self { checked: true, ..self }
    }

    const fn and_convolution(self, length: u32) -> Self {
        Self { convolution: Some(length), ..self }
    }

    pub fn options(self) -> Options {
        Options { checked: self.checked, ..Options::default() }
    }

    pub fn plan(self, device: &Capabilities) -> Plan {
        Plan::new(&self.shape.parse().unwrap(), &Knobs::parse(self.knobs).unwrap().0, device).unwrap()
    }
}

pub const LONG_ROWS: Case =
    Case::new("16.16.8x15.2", "RUN=0,TILE_ROWS=1,ROW_PAD=0,CARRY64=0,FUSED=1,ROW_LOCAL_TWIDDLES=1");
pub const LONG_COLUMNS: Case =
    Case::new("4.4x16.16.8", "POINTS=16,RUN=4,TILE_ROWS=2,COLUMN_HALF=1,COLUMN_TWIDDLES=1,SPIN=0");
pub const UNFUSED: Case = Case::new(
    "12.4.2x3x5.4.2",
    "RUN=2,FUSED=0,ROW_HALF=1,COLUMN_LOCAL_TWIDDLES=1,LOCAL_CARRY=0,ROW_PAD=8,TILE_COLUMNS=4,CARRY64=0",
)
.checked()
.and_convolution(56);
pub const IDLE_TURNS: Case =
    Case::new("9.8.2x7.8.4", "POINTS=18,RUN=3,ROW_PAD=16,COLUMN_LOCAL_TWIDDLES=0,COLUMN_TWIDDLES=2,CARRY64=1");
pub const SHORT_RUNS: Case =
    Case::new("14.2.4x13.4", "POINTS=8,TILE_ROWS=4,ROW_PAD=32,COLUMN_TWIDDLES=0,SPIN=1,CARRY64=0").checked();
pub const FOUR_STAGES: Case = Case::new(
    "10.2.2.2x2.2.8.2",
    "POINTS=20,RUN=5,ROW_PAD=64,ROW_HALF=0,COLUMN_HALF=0,TILE_COLUMNS=2,ROW_LOCAL_TWIDDLES=1,COLUMN_LOCAL_TWIDDLES=1",
);
pub const ODD_THIRD_PASS: Case = Case::new("8.8x11x6.16.2", "RUN=6,ROW_LOCAL_TWIDDLES=0,LOCAL_CARRY=1");
pub const SMALL_GROUPS: Case = Case::new("4.2x16x2.16.2", "RUN=1,MAX_GROUP=8");
pub const LONG_RUNS: Case = Case::new("4.2x16x2.16.2", "RUN=16").and_convolution(640);

pub const ODD_INTEGERS: Case = Case::new("ntt:6.2.4x7.4", "POINTS=4,COLUMN_PAIRS=2,COLUMN_LOCAL_TWIDDLES=1,CARRY64=0")
    .checked()
    .and_convolution(96);
pub const UNFUSED_INTEGERS: Case = Case::new(
    "ntt:4.2x3x9.4.2",
    "RUN=8,FUSED=0,ROW_HALF=1,COLUMN_HALF=1,COLUMN_PAIRS=1,LOCAL_CARRY=0,ROW_PAD=8,CARRY64=1",
)
.checked()
.and_convolution(32);
pub const FOUR_LANES: Case =
    Case::new("ntt4:4.2x16.8", "POINTS=4,COLUMN_TWIDDLES=1,TILE_ROWS=1,TILE_COLUMNS=2,CARRY64=1").checked();
pub const FIVE_LANES: Case = Case::new("ntt5:4.2x3x4.4.2", "POINTS=4,RUN=2,FUSED=0,LOCAL_CARRY=0,CARRY64=1").checked();
pub const SIX_LANES: Case = Case::new("ntt6:4.2x4.4.2", "POINTS=4,RUN=3,CARRY64=0").checked().and_convolution(32);
pub const SEVEN_LANES: Case = Case::new("ntt7:4.2x4.4.2", "POINTS=4,RUN=2,ROW_HALF=1,CARRY64=1").checked();

const ALL: [Case; 15] = [
    LONG_ROWS,
    LONG_COLUMNS,
    UNFUSED,
    IDLE_TURNS,
    SHORT_RUNS,
    FOUR_STAGES,
    ODD_THIRD_PASS,
    SMALL_GROUPS,
    LONG_RUNS,
    ODD_INTEGERS,
    UNFUSED_INTEGERS,
    FOUR_LANES,
    FIVE_LANES,
    SIX_LANES,
    SEVEN_LANES,
];

/// These knobs change nothing but on a GPU, where `tools/gpu_check.py` tries each of their values. Oclgrind runs the
/// loops of `ROLL` too.
const GPU_ONLY: [Knob; 9] = [
    Knob::Roll,
    Knob::NoAsm,
    Knob::Geforce,
    Knob::RowRegisters,
    Knob::ColumnRegisters,
    Knob::Keep,
    Knob::RowPrefetch,
    Knob::ColumnPrefetch,
    Knob::Cuda,
];
/// These knobs only rule plans out, and give a kernel no code of their own.
const LIMITS: [Knob; 2] = [Knob::MaxGroup, Knob::MaxLocal];

/// A value counts only in a case where the knob makes a difference to the plan.
#[test]
fn the_cases_cover_every_knob_radix_and_number_of_lanes() {
    let cpu = Capabilities {
        is_gpu: false,
        is_cpu: true,
        compute_units: 2,
        local_memory_bytes: 1 << 20,
        vendor: Vendor::Other,
        unit: Unit::unknown(1 << 20),
        ..Capabilities::H100
    };
    let plans = ALL.map(|case| case.plan(&cpu));
    for definition in KNOBS.iter().filter(|row| !GPU_ONLY.contains(&row.knob) && !LIMITS.contains(&row.knob)) {
        let depends_on_it = |plan: &&Plan| {
            let with = |&value| Plan::new(&plan.shape, &plan.knobs.clone().with(definition.knob, value), &cpu);
            definition.values.iter().filter_map(with).any(|other| !other.runs_like(plan))
        };
        let covered: Vec<_> =
            plans.iter().filter(depends_on_it).filter_map(|plan| plan.knobs.get(definition.knob)).collect();
        assert!(
            definition.values.iter().all(|value| covered.contains(value)),
            "{} has only {covered:?}",
            definition.name
        );
    }
    let radices = |Plan { shape, .. }: &Plan| [shape.rows.radices(), shape.columns.radices(), &[shape.middle]].concat();
    assert!((2..=16).all(|radix| plans.iter().any(|plan| radices(plan).contains(&radix))));
    assert!(Arithmetic::Ntt.lanes.clone().all(|lanes| plans.iter().any(|plan| plan.shape.lanes == lanes)));
}
