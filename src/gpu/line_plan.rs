//! How one work-group transforms one line: its threads, registers and local memory.

use std::ops::RangeInclusive;

use crate::fft::{Arithmetic, Line};

pub const TIGHT_REGISTERS: u32 = 80;
pub const ROOMY_REGISTERS: u32 = 168;
const WARP: u32 = 32;
const NVIDIA_REGISTERS_PER_UNIT: u32 = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub struct LinePlan {
    pub arithmetic: Arithmetic,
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
    /// The stages that share their code in a loop, if they are more than one.
    pub rolled: RangeInclusive<u32>,
}

impl LinePlan {
    pub fn new(arithmetic: Arithmetic, line: &Line, sides: u32, least_points: u32, multiplied_stages: u32) -> Self {
        let mut plan = Self {
            arithmetic,
            line: line.clone(),
            sides,
            threads: 0,
            points: 0,
            half_exchange: false,
            multiplied_stages: multiplied_stages.min(line.last_stage() as u32),
            registers: 0,
            rolled: 0..=0,
        };
        let budget = plan.turn_sizes().max().unwrap_or(1).max(least_points);
        let threads =
            plan.turn_sizes().map(|size| (plan.all_points() / size).div_ceil(budget / size)).max().unwrap_or(1);
        plan.threads = threads.next_multiple_of(if threads > WARP { WARP } else { sides });
        plan.points =
            plan.turn_sizes().map(|size| (plan.all_points() / size).div_ceil(plan.threads) * size).max().unwrap_or(1);
        plan.registers = match (arithmetic, plan.points) {
            (Arithmetic::Fp64, ..=8) => TIGHT_REGISTERS,
            (Arithmetic::Fp64, _) => 128,
            // Room for a third group is worth a few spills to the columns, whose groups do not last.
            (Arithmetic::Ntt, ..=9) if sides == 2 => {
                let leaves_three = |registers: &u32| 3 * registers * plan.threads <= NVIDIA_REGISTERS_PER_UNIT;
                [128, 96, TIGHT_REGISTERS].into_iter().find(leaves_three).unwrap_or(128)
            }
            (Arithmetic::Ntt, ..=9) => 128,
            (Arithmetic::Ntt, _) => ROOMY_REGISTERS,
        };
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

    /// The most stages in a row that have one radix, one turn for every thread, and all their twiddles in a table.
    /// With threads that sit out the loop, PoCL 3.1 makes a wrong kernel.
    pub fn stages_alike(&self) -> RangeInclusive<u32> {
        let radices = self.line.radices();
        let tabled = radices.len() - (self.multiplied_stages as usize).max(self.sides as usize - 1);
        let (mut longest, mut first) = (0..=0, 0);
        for alike in radices[..tabled].chunk_by(|a, b| a == b) {
            let stages = first..=first + alike.len() as u32 - 1;
            first = stages.end() + 1;
            if alike.len() > longest.clone().count() && self.all_points() / alike[0] == self.threads {
                longest = stages;
            }
        }
        longest
    }

    pub fn slot_bytes(&self) -> u32 {
        if self.half_exchange { 8 } else { self.arithmetic.point_bytes() }
    }

    /// Local memory's banks span 128 bytes, and in the last stage each thread has a block of its own.
    pub fn gap_every(&self) -> u32 {
        (self.sides * self.line.last_radix()).max(128 >> self.slot_bytes().trailing_zeros())
    }

    pub fn slots(&self) -> u32 {
        self.all_points() + self.all_points() / self.gap_every()
    }

    pub fn groups_per_unit(&self) -> u32 {
        (NVIDIA_REGISTERS_PER_UNIT / (self.registers * self.threads.next_multiple_of(WARP))).min(32)
    }
}
