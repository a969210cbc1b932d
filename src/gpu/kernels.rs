//! A plan's kernels, bound to their tables and working buffers, and the launches that make up each pass.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable, bytes_of};

use super::Plan;
use super::buffers::zeroed;
use super::driver::{Arg, Buffer, Context, Kernel, Recording, Result};
use super::programs::Programs;
use super::queue::Queue;
use super::source::{Operation, PLAIN_THREADS, Part};
use crate::fft::twiddles::{self, ColumnPairs};
use crate::fft::{self, weights::Digits};

const CARRY_BYTES: usize = 8;
/// The length of `ROW_PARAMETERS` in `row.cl`; the number that a kernel reads or writes comes next.
const ROW_PARAMETERS: usize = 5;
const EXTRA_PARAMETER: usize = ROW_PARAMETERS + 5;
const OPERAND_PARAMETER: usize = 4;
const MAX_TRANSFER_GROUPS: u32 = 4096;
/// One less than the usual chain of 1,000 is a multiple of it.
pub const RECORDED_SQUARES: usize = 37;

/// `Extra` of `carry.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Extra {
    pub factor: u32,
    pub row: u32,
    pub word_of_row: u32,
    pub bit: u32,
}

impl Extra {
    pub const NONE: Self = Self { factor: 1, row: u32::MAX, word_of_row: 0, bit: 0 };
}

/// With its number of launches.
type Squares = (Box<dyn Recording>, u32);

pub struct Kernels {
    squares: Option<Squares>,
    passes: BTreeMap<Part, Kernel>,
    transfer: Kernel,
    wide_carry: bool,
    pair_bytes: u64,
    /// The transform between passes. Between chains it holds the words that cross the bus.
    pub data: Buffer,
    pub worst_roundoff: Buffer,
    pub checksum: Buffer,
    held: Vec<Buffer>,
}

fn pair_bytes(plan: &Plan) -> usize {
    2 * plan.shape.arithmetic.word_bytes as usize
}

fn point_bytes(plan: &Plan) -> usize {
    plan.shape.arithmetic.point_bytes() as usize
}

pub fn number_bytes(plan: &Plan) -> usize {
    plan.shape.points() as usize * pair_bytes(plan)
}

pub fn prepared_bytes(plan: &Plan) -> usize {
    (2 * plan.shape.column_pairs() * plan.shape.columns.points()) as usize * point_bytes(plan)
}

fn table<T: Pod>(context: &dyn Context, queue: &mut Queue, entries: &[T]) -> Result<Buffer> {
    let buffer = context.buffer(size_of_val(entries))?;
    queue.write(entries, &buffer)?;
    Ok(buffer)
}

impl Kernels {
    pub fn new(
        context: &dyn Context,
        queue: &mut Queue,
        plan: &Plan,
        programs: &Programs,
        exponent: u32,
    ) -> Result<Self> {
        let shape = &plan.shape;
        let (digits, pairs) = (Digits::new(exponent, shape.words()), ColumnPairs::new(shape));
        let tables = fft::tables(shape, exponent);
        let border_points = (plan.all_runs() * shape.width()) as usize;
        let data = zeroed(context, queue, plan.data_points() as usize * point_bytes(plan))?;
        let (worst_roundoff, checksum) = (zeroed(context, queue, 4)?, zeroed(context, queue, 4)?);
        let held = [
            table(context, queue, &tables.roots(&twiddles::of_rows(&shape.rows)))?,
            table(context, queue, &twiddles::last_stage_order(&shape.rows))?,
            table(context, queue, &tables.weights())?,
            zeroed(context, queue, border_points * pair_bytes(plan))?,
            zeroed(context, queue, border_points * CARRY_BYTES)?,
            zeroed(context, queue, 4 * plan.all_runs() as usize)?,
            table(context, queue, &pairs.sides)?,
            table(context, queue, &tables.roots(&twiddles::of_columns(&shape.columns)))?,
            table(context, queue, &tables.roots(&pairs.own_roots))?,
            table(context, queue, &tables.roots(&twiddles::of_middle(shape)))?,
        ];
        let [row_roots, order, weight_table, words, carries, arrivals, sides, column_roots, own_roots, middle_roots] =
            held.each_ref().map(Arg::Buffer);
        let (all, digits) = (Arg::Buffer(&data), Arg::Value(bytes_of(&digits)));
        let of_rows = [all, row_roots, order, weight_table, digits];
        // `data` stands in for the numbers and operands that come with each launch.
        let of_carry =
            [all, words, carries, arrivals, Arg::Buffer(&worst_roundoff), Arg::Value(bytes_of(&Extra::NONE))];
        let with_carry = [&of_rows[..], &of_carry].concat();
        let of_columns = [all, sides, column_roots, own_roots, all, all];

        let mut passes = BTreeMap::new();
        for (&part, program) in programs {
            let (function, groups, args): (_, _, &[Arg]) = match part {
                Part::RowsIn => ("rowsIn", shape.height(), &of_rows),
                Part::Rows { .. } => ("rows", plan.all_runs(), &with_carry),
                Part::Borders { .. } => ("borders", plan.all_runs(), &with_carry),
                Part::Columns(_) => ("columns", plan.column_groups(), &of_columns),
                Part::Middle { .. } => {
                    let of_a_lane = (shape.points() / shape.middle).div_ceil(PLAIN_THREADS);
                    ("middle", shape.arithmetic.lanes * of_a_lane, &[all, middle_roots])
                }
                Part::Transfer => continue,
            };
            let threads = part.line(plan).map_or(PLAIN_THREADS, |line| line.group_size());
            let mut kernel =
                Kernel::new(program.function(function)?, groups, threads, (part.name(), traffic(part, plan)));
            kernel.set(0, args);
            passes.insert(part, kernel);
        }

        let mut transfer =
            Kernel::new(programs[&Part::Transfer].function("transfer")?, 0, PLAIN_THREADS, (Part::Transfer.name(), 0));
        transfer.set(1, &[all, Arg::Buffer(&checksum)]);
        let wide_carry = !passes.contains_key(&Part::Rows { wide_carry: false, to_words: false });
        let squares = record_squares(queue, &mut passes, wide_carry)?;
        let pair_bytes = pair_bytes(plan) as u64;
        Ok(Self {
            squares,
            passes,
            transfer,
            wide_carry,
            pair_bytes,
            data,
            worst_roundoff,
            checksum,
            held: held.into(),
        })
    }

    pub fn passes(&self) -> impl Iterator<Item = (Part, &Kernel)> {
        self.passes.iter().map(|(&part, kernel)| (part, kernel))
    }

    pub fn bytes(&self) -> u64 {
        self.held.iter().chain([&self.data]).map(|buffer| buffer.bytes as u64).sum()
    }

    /// Launches the part if the plan has it, after setting each list of arguments from its number on.
    fn launch(&mut self, queue: &mut Queue, part: Part, settings: &[(usize, &[Arg])]) -> Result<()> {
        let Some(kernel) = self.passes.get_mut(&part) else {
            assert!(matches!(part, Part::Middle { .. } | Part::Borders { .. }), "{part:?} was not built");
            return Ok(());
        };
        for &(first, args) in settings {
            kernel.set(first, args);
        }
        queue.launch(kernel)
    }

    pub fn start_chain(&mut self, queue: &mut Queue, number: &Buffer) -> Result<()> {
        self.launch(queue, Part::RowsIn, &[(ROW_PARAMETERS, &[Arg::Buffer(number)])])
    }

    pub fn columns(&mut self, queue: &mut Queue, operation: Operation, operands: &[Arg]) -> Result<()> {
        self.launch(queue, Part::Middle { inverse: false }, &[])?;
        self.launch(queue, Part::Columns(operation), &[(OPERAND_PARAMETER, operands)])?;
        match operation {
            Operation::Prepare => Ok(()),
            _ => self.launch(queue, Part::Middle { inverse: true }, &[]),
        }
    }

    /// With a `result` to write, this ends the chain.
    pub fn rows(&mut self, queue: &mut Queue, extra: Extra, result: Option<Arg>) -> Result<()> {
        let to_words = result.is_some();
        let wide_carry = self.wide_carry || to_words || extra.factor != 1;
        let settings = [(ROW_PARAMETERS, result.as_slice()), (EXTRA_PARAMETER, &[Arg::Value(bytes_of(&extra))])];
        self.launch(queue, Part::Rows { wide_carry, to_words }, &settings)?;
        self.launch(queue, Part::Borders { to_words }, &settings)
    }

    pub fn has_recording(&self) -> bool {
        self.squares.is_some()
    }

    /// Does `RECORDED_SQUARES` squares within a chain at one go, or returns false if the driver cannot.
    pub fn replay_squares(&self, queue: &mut Queue) -> Result<bool> {
        let Some((recording, launches)) = &self.squares else { return Ok(false) };
        queue.replay(recording.as_ref(), *launches).map(|()| true)
    }

    /// Copies `count` points between a number and the start of `data`, and leaves their checksum.
    pub fn transfer(
        &mut self,
        queue: &mut Queue,
        number: &Buffer,
        first: u32,
        count: u32,
        to_host: bool,
    ) -> Result<()> {
        queue.stream.clear(&self.checksum)?;
        self.transfer.set(0, &[Arg::Buffer(number)]);
        self.transfer.set(3, &[&first, &count, &to_host.into()].map(|value| Arg::Value(bytes_of(value))));
        self.transfer.groups = count.div_ceil(PLAIN_THREADS).min(MAX_TRANSFER_GROUPS);
        self.transfer.traffic_bytes = 2 * u64::from(count) * self.pair_bytes;
        queue.launch(&mut self.transfer)
    }
}

fn record_squares(queue: &Queue, passes: &mut BTreeMap<Part, Kernel>, wide_carry: bool) -> Result<Option<Squares>> {
    let order = [
        Part::Middle { inverse: false },
        Part::Columns(Operation::Square),
        Part::Middle { inverse: true },
        Part::Rows { wide_carry, to_words: false },
        Part::Borders { to_words: false },
    ];
    let mut by_part: BTreeMap<_, _> = passes.iter_mut().collect();
    let mut step: Vec<&mut Kernel> = order.iter().filter_map(|part| by_part.remove(part)).collect();
    let recording = queue.stream.record(&mut step, RECORDED_SQUARES as u32)?;
    Ok(recording.map(|recording| (recording, (step.len() * RECORDED_SQUARES) as u32)))
}

/// The bytes that a launch has to move.
fn traffic(part: Part, plan: &Plan) -> u64 {
    let (points, point, pair) = (u64::from(plan.shape.points()), point_bytes(plan) as u64, pair_bytes(plan) as u64);
    match part {
        Part::RowsIn | Part::Rows { to_words: true, .. } => (point + pair) * points,
        Part::Borders { .. } => (point + pair + CARRY_BYTES as u64) * u64::from(plan.all_runs() * plan.shape.width()),
        Part::Columns(Operation::Multiply) => 3 * point * points,
        Part::Columns(Operation::MultiplyByDifference) => 4 * point * points,
        _ => 2 * point * points,
    }
}
