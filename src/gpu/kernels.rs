//! A plan's kernels, bound to their tables and working buffers, and the launches that make up each pass.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable, bytes_of};

use super::Plan;
use super::buffers::zeroed;
use super::opencl::{Arg, Buffer, Context, RawQueue, Result};
use super::plan::ELEM_BYTES;
use super::programs::Programs;
use super::queue::{Kernel, Queue};
use super::source::{Operation, PLAIN_THREADS, Part};
use crate::fft::twiddles::{self, ColumnGroups};
use crate::fft::weights::{self, Digits};

const WORD_PAIR_BYTES: usize = 8;
/// The length of `ROW_PARAMETERS` in `row.cl`; the number that a kernel reads or writes comes next.
const ROW_PARAMETERS: u32 = 5;
const EXTRA_PARAMETER: u32 = ROW_PARAMETERS + 5;
const OPERAND_PARAMETER: u32 = 4;
const MAX_TRANSFER_GROUPS: u32 = 4096;

/// `Extra` of `carry.cl`.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Extra {
    pub factor: i32,
    pub row: u32,
    pub word_of_row: u32,
    pub amount: i32,
}

impl Extra {
    pub const NONE: Self = Self { factor: 1, row: u32::MAX, word_of_row: 0, amount: 0 };
}

pub struct Kernels {
    /// With the `Extra` that each last had, since setting an argument costs as much as a part of a launch.
    passes: BTreeMap<Part, (Kernel, Extra)>,
    transfer: Kernel,
    subtract: Kernel,
    wide_carry: bool,
    /// The transform between passes. Between chains it holds the words that cross the bus.
    pub data: Buffer,
    pub worst_roundoff: Buffer,
    pub checksum: Buffer,
    held: Vec<Buffer>,
}

pub fn number_bytes(plan: &Plan) -> usize {
    plan.shape.points() as usize * WORD_PAIR_BYTES
}

pub fn prepared_bytes(plan: &Plan) -> usize {
    (2 * plan.shape.column_groups() * plan.shape.columns.points()) as usize * ELEM_BYTES as usize
}

fn table<T: Pod>(context: &Context, queue: &RawQueue, entries: &[T]) -> Result<Buffer> {
    let buffer = context.buffer(size_of_val(entries))?;
    queue.write(entries, &buffer)?;
    Ok(buffer)
}

impl Kernels {
    pub fn new(context: &Context, queue: &RawQueue, plan: &Plan, programs: &Programs, exponent: u32) -> Result<Self> {
        let shape = &plan.shape;
        let (digits, groups) = (Digits::new(exponent, shape.words()), ColumnGroups::new(shape));
        let border_bytes = (plan.all_runs() * shape.width()) as usize * WORD_PAIR_BYTES;
        let data = zeroed(context, queue, plan.data_points() as usize * ELEM_BYTES as usize)?;
        let (worst_roundoff, checksum) = (zeroed(context, queue, 4)?, zeroed(context, queue, 4)?);
        let held = [
            table(context, queue, &twiddles::of_rows(&shape.rows))?,
            table(context, queue, &twiddles::last_stage_order(&shape.rows))?,
            table(context, queue, &weights::table(exponent, shape))?,
            zeroed(context, queue, border_bytes)?,
            zeroed(context, queue, border_bytes)?,
            zeroed(context, queue, 4 * plan.all_runs() as usize)?,
            table(context, queue, &groups.places)?,
            table(context, queue, &twiddles::of_columns(&shape.columns))?,
            table(context, queue, &groups.own_roots)?,
            table(context, queue, &twiddles::of_middle(shape))?,
        ];
        let [row_roots, order, weight_table, words, carries, arrivals, places, column_roots, own_roots, middle_roots] =
            held.each_ref().map(Arg::Buffer);
        let (all, digits) = (Arg::Buffer(&data), Arg::Value(bytes_of(&digits)));
        let of_rows = [all, row_roots, order, weight_table, digits];
        // `data` stands in for the numbers and operands that come with each launch.
        let of_carry = [all, words, carries, arrivals, Arg::Buffer(&worst_roundoff), Arg::Value(bytes_of(&Extra::NONE))];
        let with_carry = [&of_rows[..], &of_carry].concat();
        let of_columns = [all, places, column_roots, own_roots, all, all];

        let mut passes = BTreeMap::new();
        for (&part, program) in programs {
            let (function, groups, args): (_, _, &[Arg]) = match part {
                Part::RowsIn => ("rowsIn", shape.height(), &of_rows),
                Part::Rows { .. } => ("rows", plan.all_runs(), &with_carry),
                Part::Borders { .. } => ("borders", plan.all_runs(), &with_carry),
                Part::Columns(_) => ("columns", shape.column_groups(), &of_columns),
                Part::Middle { .. } => ("middle", (shape.points() / shape.middle).div_ceil(PLAIN_THREADS), &[all, middle_roots]),
                Part::Words => continue,
            };
            let (name, bytes) = describe(part, plan);
            let threads = part.line(plan).map_or(PLAIN_THREADS, |line| line.threads);
            let mut kernel = Kernel { raw: program.kernel(function)?, name, groups, threads, bytes };
            kernel.raw.set(0, args)?;
            passes.insert(part, (kernel, Extra::NONE));
        }

        let on_words = |name, numbers: u64| {
            let (groups, bytes) = (shape.points().div_ceil(PLAIN_THREADS), numbers * number_bytes(plan) as u64);
            programs[&Part::Words].kernel(name).map(|raw| Kernel { raw, name, groups, threads: PLAIN_THREADS, bytes })
        };
        let (mut transfer, mut subtract) = (on_words("transfer", 2)?, on_words("subtract", 3)?);
        transfer.raw.set(1, &[all, Arg::Buffer(&checksum)])?;
        subtract.raw.set(3, &[digits])?;
        let wide_carry = !passes.contains_key(&Part::Rows { wide_carry: false, to_words: false });
        Ok(Self { passes, transfer, subtract, wide_carry, data, worst_roundoff, checksum, held: held.into() })
    }

    pub fn bytes(&self) -> u64 {
        self.held.iter().chain([&self.data]).map(|buffer| buffer.bytes as u64).sum()
    }

    /// Launches the part if the plan has it, after setting the arguments from number `first` on.
    fn launch(&mut self, queue: &mut Queue, part: Part, first: u32, buffers: &[&Buffer], extra: Extra) -> Result<()> {
        let Some((kernel, last_extra)) = self.passes.get_mut(&part) else {
            assert!(matches!(part, Part::Middle { .. } | Part::Borders { .. }), "{part:?} was not built");
            return Ok(());
        };
        for (index, buffer) in (first..).zip(buffers) {
            kernel.raw.set(index, &[Arg::Buffer(buffer)])?;
        }
        if std::mem::replace(last_extra, extra) != extra {
            kernel.raw.set(EXTRA_PARAMETER, &[Arg::Value(bytes_of(&extra))])?;
        }
        queue.launch(kernel)
    }

    pub fn start_chain(&mut self, queue: &mut Queue, number: &Buffer) -> Result<()> {
        self.launch(queue, Part::RowsIn, ROW_PARAMETERS, &[number], Extra::NONE)
    }

    pub fn columns(&mut self, queue: &mut Queue, operation: Operation, operands: &[&Buffer]) -> Result<()> {
        self.launch(queue, Part::Middle { inverse: false }, 0, &[], Extra::NONE)?;
        self.launch(queue, Part::Columns(operation), OPERAND_PARAMETER, operands, Extra::NONE)?;
        match operation {
            Operation::Prepare => Ok(()),
            _ => self.launch(queue, Part::Middle { inverse: true }, 0, &[], Extra::NONE),
        }
    }

    /// With a `result` to write, this ends the chain.
    pub fn rows(&mut self, queue: &mut Queue, extra: Extra, result: Option<&Buffer>) -> Result<()> {
        let to_words = result.is_some();
        let wide_carry = self.wide_carry || to_words || extra.factor != 1;
        self.launch(queue, Part::Rows { wide_carry, to_words }, ROW_PARAMETERS, result.as_slice(), extra)?;
        self.launch(queue, Part::Borders { to_words }, ROW_PARAMETERS, result.as_slice(), extra)
    }

    pub fn subtract(&mut self, queue: &mut Queue, difference: &Buffer, x: &Buffer, y: &Buffer) -> Result<()> {
        self.subtract.raw.set(0, &[difference, x, y].map(Arg::Buffer))?;
        queue.launch(&self.subtract)
    }

    /// Copies `count` points between a number and the start of `data`, and leaves their checksum.
    pub fn transfer(&mut self, queue: &mut Queue, number: &Buffer, first: u32, count: u32, to_host: bool) -> Result<()> {
        queue.raw.fill(&self.checksum, 0)?;
        self.transfer.raw.set(0, &[Arg::Buffer(number)])?;
        self.transfer.raw.set(3, &[&first, &count, &to_host.into()].map(|value| Arg::Value(bytes_of(value))))?;
        self.transfer.groups = count.div_ceil(PLAIN_THREADS).min(MAX_TRANSFER_GROUPS);
        self.transfer.bytes = 2 * u64::from(count) * WORD_PAIR_BYTES as u64;
        queue.launch(&self.transfer)
    }
}

/// The name that `-time` shows, and the bytes that a launch has to move.
fn describe(part: Part, plan: &Plan) -> (&'static str, u64) {
    let (name, bytes_per_point) = match part {
        Part::RowsIn => ("rows in", 24),
        Part::Rows { to_words: true, .. } => ("rows out", 24),
        Part::Rows { wide_carry: true, .. } => ("rows wide", 32),
        Part::Rows { .. } => ("rows", 32),
        Part::Borders { .. } => return ("borders", 32 * u64::from(plan.all_runs() * plan.shape.width())),
        Part::Columns(Operation::Square) => ("columns square", 32),
        Part::Columns(Operation::Multiply) => ("columns multiply", 48),
        Part::Columns(Operation::MultiplyByDifference) => ("columns difference", 64),
        Part::Columns(Operation::Prepare) => ("columns prepare", 32),
        Part::Middle { .. } => ("middle", 32),
        Part::Words => ("words", 16),
    };
    (name, bytes_per_point * u64::from(plan.shape.points()))
}
