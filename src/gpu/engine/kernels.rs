//! A plan's kernels, bound to their tables and working buffers, and the launches that make up each pass.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable, bytes_of};

use super::injector::{Injector, Place};
use super::ledger::{SLOTS, Slot};
use crate::fft::twiddles::{self, ColumnPairs};
use crate::fft::{self, check_weights, convolution, weights::Digits};
use crate::gpu::Plan;
use crate::gpu::compile::Programs;
use crate::gpu::compile::{KernelKind, Operation};
use crate::gpu::driver::buffers::zeroed;
use crate::gpu::driver::queue::Queue;
use crate::gpu::driver::{Arg, Buffer, Context, Kernel, Result};

/// The length of `ROW_PARAMETERS` in `row.cl`; the number that a kernel reads or writes comes next.
const ROW_PARAMETERS: usize = 5;
const EXTRA_PARAMETER: usize = ROW_PARAMETERS + 4;
const SLOT_PARAMETER: usize = EXTRA_PARAMETER + 2;
const OPERAND_PARAMETER: usize = 4;
/// A convolution gets one launch for this many points of its line, since a desktop ends launches that take seconds.
const POINTS_OF_A_LAUNCH: u32 = 8;
const MAX_TRANSFER_GROUPS: u32 = 4096;
/// The steps of a recording. The usual chain of 1,000 steps is then 27 recordings and a last step.
pub const RECORDED_STEPS: usize = 37;

/// The kernels' type `Extra`, from `carry.cl`: what a step does besides the product.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Extra {
    pub factor: u32,
    pub row: u32,
    pub word_of_row: u32,
    pub bit: u32,
    /// The slot of the log in which a checked step leaves its sums.
    pub log_slot: u32,
}

impl Extra {
    pub const NONE: Self = Self { factor: 1, row: u32::MAX, word_of_row: 0, bit: 0, log_slot: 0 };
}

/// One of the prepared numbers in a ring. A single one is a ring with a count of 1.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub ring: &'a Buffer,
    pub place: u32,
    pub count: u32,
}

/// Where launches go: to the device, or into a recording.
pub trait Launches {
    fn launch(&mut self, kernel: &mut Kernel) -> Result<()>;
    /// The queue, if the launches go straight to the device.
    fn as_queue(&mut self) -> Option<&mut Queue> {
        None
    }
}

impl Launches for Queue {
    fn launch(&mut self, kernel: &mut Kernel) -> Result<()> {
        Queue::launch(self, kernel)
    }

    fn as_queue(&mut self) -> Option<&mut Queue> {
        Some(self)
    }
}

pub struct Kernels {
    pub injector: Option<Injector>,
    /// The sums of the checked steps.
    pub log: Buffer,
    /// The [`Extra`] of each step of a recording.
    pub extras: Buffer,
    passes: BTreeMap<KernelKind, Kernel>,
    transfer: Kernel,
    wide_carry: bool,
    pair_bytes: u64,
    /// The transform between passes. Between chains it holds the words that cross the bus.
    pub data: Buffer,
    pub worst_roundoff: Buffer,
    pub checksum: Buffer,
    carries: Buffer,
    /// The tables of roots and weights.
    tables: Vec<Buffer>,
    /// The other buffers that the kernels are bound to.
    held: Vec<Buffer>,
}

fn pair_bytes(plan: &Plan) -> usize {
    8 * plan.shape.size().word_limbs() as usize
}

fn point_bytes(plan: &Plan) -> usize {
    plan.shape.size().point_bytes() as usize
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
        let extras = zeroed(context, queue, RECORDED_STEPS * size_of::<Extra>())?;
        let log = zeroed(context, queue, if plan.checked { SLOTS } else { 1 } * size_of::<Slot>())?;
        let check_weights =
            plan.checked.then(|| table(context, queue, &check_weights::table(shape, exponent))).transpose()?;
        let numbers = [
            table(context, queue, &tables.roots(&twiddles::of_rows(&shape.rows)))?,
            table(context, queue, &tables.weights())?,
            table(context, queue, &tables.roots(&twiddles::of_columns(&shape.columns)))?,
            table(context, queue, &tables.roots(&pairs.own_roots))?,
            table(context, queue, &tables.roots(&twiddles::of_middle(shape)))?,
        ];
        let held = [
            table(context, queue, &twiddles::last_stage_order(&shape.rows))?,
            table(context, queue, &pairs.sides)?,
            zeroed(context, queue, 4 * plan.all_runs() as usize)?,
        ];
        let carries = zeroed(context, queue, border_points * shape.size().carry_bytes() as usize)?;
        let [row_roots, weight_table, column_roots, own_roots, middle_roots] = numbers.each_ref().map(Arg::Buffer);
        let [order, sides, arrivals] = held.each_ref().map(Arg::Buffer);
        let (all, digits) = (Arg::Buffer(&data), Arg::Value(bytes_of(&digits)));
        let of_rows = [all, row_roots, order, weight_table, digits];
        // `data` stands in for the numbers and operands that come with each launch.
        let of_carry = [all, Arg::Buffer(&carries), arrivals, Arg::Buffer(&worst_roundoff)];
        let of_step = [Arg::Value(bytes_of(&Extra::NONE)), Arg::Buffer(&extras), Arg::Value(bytes_of(&0u32))];
        let of_check: Vec<_> = check_weights.iter().flat_map(|weights| [weights, &log].map(Arg::Buffer)).collect();
        let with_carry = [&of_rows[..], &of_carry, &of_step, &of_check].concat();
        let no_entry = Arg::Value(bytes_of(&0u32));
        let of_columns = [all, sides, column_roots, own_roots, all, all, no_entry, no_entry, no_entry, no_entry];
        let across = plan.convolution.iter().map(|across| tables.roots(&convolution::roots(shape, &across.line)));
        let ring_roots = across.map(|roots| table(context, queue, &roots)).collect::<Result<Vec<_>>>()?;

        let mut passes = BTreeMap::new();
        for (&kind, program) in programs {
            let (function, groups, args): (_, _, &[Arg]) = match kind {
                KernelKind::RowsIn => ("rowsIn", shape.height(), &of_rows),
                KernelKind::Rows { .. } | KernelKind::TabledRows { .. } => ("rows", plan.all_runs(), &with_carry),
                KernelKind::Borders { .. } => ("borders", plan.all_runs(), &with_carry),
                KernelKind::Columns(_) => ("columns", plan.column_groups(), &of_columns),
                KernelKind::Middle { .. } => {
                    let of_a_lane = (shape.points() / shape.middle).div_ceil(plan.plain_threads);
                    ("middle", shape.lanes * of_a_lane, &[all, middle_roots])
                }
                KernelKind::Convolve => ("convolve", 0, &[Arg::Buffer(&ring_roots[0])]),
                KernelKind::Transfer => continue,
            };
            let threads = kind.threads(plan);
            let mut kernel =
                Kernel::new(program.function(function)?, groups, threads, (kind.name(), traffic(kind, plan)));
            kernel.set(0, args);
            passes.insert(kind, kernel);
        }

        let mut transfer = Kernel::new(
            programs[&KernelKind::Transfer].function("transfer")?,
            0,
            plan.plain_threads,
            (KernelKind::Transfer.name(), 0),
        );
        transfer.set(1, &[all, Arg::Buffer(&checksum)]);
        let wide_carry = !passes.contains_key(&KernelKind::Rows { wide_carry: false, to_words: false });
        let pair_bytes = pair_bytes(plan) as u64;
        Ok(Self {
            injector: None,
            log,
            carries,
            extras,
            passes,
            transfer,
            wide_carry,
            pair_bytes,
            data,
            worst_roundoff,
            checksum,
            tables: numbers.into_iter().chain(ring_roots).chain(check_weights).collect(),
            held: held.into(),
        })
    }

    pub fn all(&self) -> impl Iterator<Item = (KernelKind, &Kernel)> {
        self.passes.iter().map(|(&kind, kernel)| (kind, kernel)).chain([(KernelKind::Transfer, &self.transfer)])
    }

    pub fn bytes(&self) -> u64 {
        self.tables.iter().chain(&self.held).chain([&self.data, &self.carries]).map(|buffer| buffer.bytes as u64).sum()
    }

    pub fn has(&self, kind: KernelKind) -> bool {
        self.passes.contains_key(&kind)
    }

    /// Launches a kernel if the plan has it. Each of the `settings` is the index of a parameter and the arguments from
    /// there on.
    fn launch(&mut self, to: &mut dyn Launches, kind: KernelKind, settings: &[(usize, &[Arg])]) -> Result<()> {
        let Some(kernel) = self.passes.get_mut(&kind) else {
            assert!(matches!(kind, KernelKind::Middle { .. } | KernelKind::Borders { .. }), "{kind:?} was not built");
            return Ok(());
        };
        for &(first, args) in settings {
            kernel.set(first, args);
        }
        let (Some(injector), Some(queue)) = (&mut self.injector, to.as_queue()) else { return to.launch(kernel) };
        let given = settings.iter().flat_map(|(_, args)| *args);
        let given = given.filter_map(|arg| if let Arg::Buffer(buffer) = arg { Some(*buffer) } else { None });
        let targets: Vec<&Buffer> = match (injector.place, kind) {
            (Place::Words, KernelKind::RowsIn)
            | (Place::Operand, KernelKind::Columns(Operation::Multiply | Operation::MultiplyByDifference))
            | (Place::Ring, KernelKind::Columns(Operation::Spread | Operation::Take) | KernelKind::Convolve) => {
                given.collect()
            }
            (Place::Transform, _) if kind != KernelKind::RowsIn => vec![&self.data],
            (Place::Carries, KernelKind::Borders { .. }) => vec![&self.carries],
            (Place::Tables, _) => self.tables.iter().collect(),
            _ => Vec::new(),
        };
        injector.launch(queue, kernel, &targets)
    }

    pub fn start_chain(&mut self, to: &mut dyn Launches, number: &Buffer) -> Result<()> {
        self.launch(to, KernelKind::RowsIn, &[(ROW_PARAMETERS, &[Arg::Buffer(number)])])
    }

    pub fn columns(&mut self, to: &mut dyn Launches, operation: Operation, operands: &[Arg]) -> Result<()> {
        if operation != Operation::Take {
            self.launch(to, KernelKind::Middle { inverse: false }, &[])?;
        }
        self.launch(to, KernelKind::Columns(operation), &[(OPERAND_PARAMETER, operands)])?;
        if operation != Operation::Prepare {
            self.launch(to, KernelKind::Middle { inverse: true }, &[])?;
        }
        Ok(())
    }

    pub fn columns_with_entries(
        &mut self,
        to: &mut dyn Launches,
        operation: Operation,
        [a, b]: [Entry; 2],
    ) -> Result<()> {
        let places = [a.place, a.count, b.place, b.count];
        let places = places.each_ref().map(|value| Arg::Value(bytes_of(value)));
        self.columns(to, operation, &[&[a.ring, b.ring].map(Arg::Buffer)[..], &places].concat())
    }

    /// Convolves the filter with the window of `width` entries from `start` on.
    pub fn convolve(&mut self, queue: &mut Queue, plan: &Plan, start: Entry, width: u32, filter: Entry) -> Result<()> {
        let across = plan.convolution.as_ref().expect("it was built");
        let lines = plan.shape.lanes * plan.shape.column_pairs() * plan.shape.columns.points();
        let (groups, launches) = (lines / across.layout.lines, across.line.points().div_ceil(POINTS_OF_A_LAUNCH));
        for first in (0..groups).step_by(groups.div_ceil(launches) as usize) {
            let kernel = self.passes.get_mut(&KernelKind::Convolve).expect("it was built");
            kernel.traffic_bytes = 2 * u64::from(width) * prepared_bytes(plan) as u64 / u64::from(launches);
            kernel.groups = groups.div_ceil(launches).min(groups - first);
            let numbers =
                [&start.count, &filter.count, &start.place, &width, &first].map(|value| Arg::Value(bytes_of(value)));
            self.launch(
                queue,
                KernelKind::Convolve,
                &[(1, &[start.ring, filter.ring].map(Arg::Buffer)), (3, &numbers)],
            )?;
        }
        Ok(())
    }

    /// Launches the pass over the rows. If there is a `result` to write, this ends the chain.
    pub fn rows(&mut self, to: &mut dyn Launches, extra: Extra, result: Option<Arg>) -> Result<()> {
        let to_words = result.is_some();
        let wide_carry = self.wide_carry || to_words || extra.factor != 1;
        let settings = [(ROW_PARAMETERS, result.as_slice()), (EXTRA_PARAMETER, &[Arg::Value(bytes_of(&extra))])];
        self.launch(to, KernelKind::Rows { wide_carry, to_words }, &settings)?;
        self.launch(to, KernelKind::Borders { to_words }, &settings)
    }

    /// Launches the pass over the rows for a sum of many products, which needs the wide carry.
    pub fn rows_of_a_sum(&mut self, to: &mut dyn Launches, extra: Extra) -> Result<()> {
        let settings = [(EXTRA_PARAMETER, &[Arg::Value(bytes_of(&extra))][..])];
        self.launch(to, KernelKind::Rows { wide_carry: true, to_words: false }, &settings)?;
        self.launch(to, KernelKind::Borders { to_words: false }, &settings)
    }

    /// Launches the pass over the rows for the step that has this slot in `extras`.
    pub fn tabled_rows(&mut self, to: &mut dyn Launches, wide_carry: bool, slot: u32) -> Result<()> {
        self.launch(to, KernelKind::TabledRows { wide_carry }, &[(SLOT_PARAMETER, &[Arg::Value(bytes_of(&slot))])])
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
        self.transfer.groups = count.div_ceil(self.transfer.threads).min(MAX_TRANSFER_GROUPS);
        self.transfer.traffic_bytes = 2 * u64::from(count) * self.pair_bytes;
        queue.launch(&mut self.transfer)
    }
}

/// The bytes that a launch has to move.
fn traffic(kind: KernelKind, plan: &Plan) -> u64 {
    let (points, point, pair) = (u64::from(plan.shape.points()), point_bytes(plan) as u64, pair_bytes(plan) as u64);
    match kind {
        KernelKind::RowsIn | KernelKind::Rows { to_words: true, .. } => (point + pair) * points,
        KernelKind::Borders { .. } => {
            (point + pair + u64::from(plan.shape.size().carry_bytes()))
                * u64::from(plan.all_runs() * plan.shape.width())
        }
        KernelKind::Columns(Operation::Multiply) => 3 * point * points,
        KernelKind::Columns(Operation::MultiplyByDifference | Operation::Spread) => 4 * point * points,
        _ => 2 * point * points,
    }
}
