//! The text of each program: a header of constants, then the files of `kernels/` that its kernel needs.
//! Of the exponent it holds at most the remainder by one radix, so a few builds serve a whole length.

use std::fmt::Write;

use sha2::{Digest, Sha256};

use super::{KernelKind, Operation};
use crate::fft::twiddles::{self, ColumnPairs};
use crate::fft::{self, Arithmetic, Constant, Tables, butterflies, check_weights, weights};
use crate::gpu::plan::LinePlan;
use crate::gpu::{Capabilities, Plan};

macro_rules! files {
    ($($name:literal),*) => { &[$(include_str!(concat!("../../../kernels/", $name, ".cl"))),*] };
}

const FOR_ALL: &[&str] = files!("lib/platform", "lib/digits", "lib/layout");
const FOR_STREAMS: &[&str] = files!("lib/stream");
const FOR_BUTTERFLIES: &[&str] = files!("lib/odd_butterfly", "lib/butterfly");
const FOR_LINES: &[&str] = files!("lib/line", "lib/stages");
const FOR_ROWS: &[&str] = files!("lib/runs", "lib/row", "lib/carry");

/// The file with an arithmetic's numbers, and the files with its words and their weights.
fn files_of(arithmetic: Arithmetic) -> [&'static [&'static str]; 2] {
    match arithmetic {
        Arithmetic::Fp64 => [files!("arith/f64"), files!("arith/f64_words", "arith/f64_weights")],
        Arithmetic::Ntt => [files!("arith/ntt"), files!("arith/ntt_words", "arith/ntt_weights")],
    }
}

pub fn fingerprint(texts: &[&str]) -> String {
    hex::encode(&Sha256::digest(texts.join("\0"))[..16])
}

pub fn of_memory_test(threads: u32) -> String {
    let mut header = Header::default();
    header.define([("NVIDIA", 0), ("PTX", 0), ("GROUP_SIZE", threads)]);
    header.0 + &(files!("lib/platform", "passes/memory") as &[&str]).concat()
}

#[cfg(test)]
pub fn of_integer_butterflies(tables: &dyn Tables, radix: u32) -> String {
    let mut header = Header::default();
    header.define([("NVIDIA", 0), ("PTX", 0), ("GROUP_SIZE", crate::gpu::plan::PLAIN_THREADS)]);
    header.define([("LANES", 3)]);
    header.butterflies(tables, &[radix]);
    header.0 + FOR_ALL[0] + &[files_of(Arithmetic::Ntt)[0], FOR_BUTTERFLIES].concat().concat()
}

impl KernelKind {
    pub fn source(self, plan: &Plan, exponent: u32, device: &Capabilities) -> String {
        let (mut header, tables) = (Header::default(), &*fft::tables(&plan.shape, exponent));
        header.platform_and_layout(plan, device.nvidia_capability().is_some());
        let line_on_amd = self.line(plan).filter(|_| plan.amd_assembly);
        header.define([("AMD_WAVES", line_on_amd.map_or(0, |line| line.waves_per_part(device)))]);
        match self.line(plan) {
            Some(line) => header.line(line, tables),
            None => header.define([("GROUP_SIZE", plan.plain_threads)]),
        }
        let [numbers, weights] = files_of(plan.shape.arithmetic);
        let (transforms, rows) = (&[numbers, FOR_STREAMS, FOR_BUTTERFLIES].concat(), &[weights, FOR_ROWS].concat());
        let mut sums: &[&str] = &[];
        if plan.checked && matches!(self, Self::Rows { .. } | Self::TabledRows { .. } | Self::Borders { .. }) {
            header.define([("CHECKED", 1)]);
            header.tables(vec![check_weights::point_table(plan.shape.rows.radices()[0], exponent)]);
            sums = files!("lib/step_check");
        }
        let files: &[&[&str]] = match self {
            Self::RowsIn => {
                header.rows(plan, tables, exponent, false, false);
                &[transforms, FOR_LINES, rows, files!("passes/rows_in")]
            }
            Self::Rows { wide_carry, to_words } => {
                header.rows(plan, tables, exponent, wide_carry, to_words);
                &[transforms, FOR_LINES, rows, sums, files!("passes/rows")]
            }
            Self::TabledRows { wide_carry } => {
                header.rows(plan, tables, exponent, wide_carry, false);
                header.define([("TABLED", 1)]);
                &[transforms, FOR_LINES, rows, sums, files!("passes/rows")]
            }
            Self::Borders { to_words } => {
                header.rows(plan, tables, exponent, true, to_words);
                &[transforms, FOR_LINES, rows, sums, files!("passes/borders")]
            }
            Self::Columns(operation) => {
                header.columns(plan, operation);
                &[transforms, FOR_LINES, files!("lib/product", "passes/columns")]
            }
            Self::Convolve => {
                header.tables(plan.convolution.iter().map(|across| tables.reciprocal(across.line.points())).collect());
                header.define([("TWIDDLE_FROM", 1)]);
                &[transforms, FOR_LINES, files!("lib/product", "passes/convolve")]
            }
            Self::Middle { inverse } => {
                header.butterflies(tables, &[plan.shape.middle]);
                header.define([("DIRECTION", inverse.into())]);
                &[transforms, files!("passes/middle")]
            }
            Self::Transfer => &[files!("passes/transfer")],
        };
        FOR_ALL.iter().chain(files.iter().copied().flatten()).fold(header.0, |text, file| text + "\n" + file)
    }
}

#[derive(Default)]
struct Header(String);

impl Header {
    fn define<const N: usize>(&mut self, constants: [(&str, u32); N]) {
        for (name, value) in constants {
            let _ = writeln!(self.0, "#define {name} {value}");
        }
    }

    fn tables(&mut self, constants: Vec<Constant>) {
        for (name, initialiser) in constants {
            let _ = writeln!(self.0, "#define {name} {initialiser}");
        }
    }

    fn platform_and_layout(&mut self, plan: &Plan, nvidia: bool) {
        self.define([
            ("NVIDIA", nvidia.into()),
            ("PTX", plan.ptx),
            ("KEEP", plan.keep),
            ("WORD_LIMBS", plan.shape.size().word_limbs()),
            ("CARRY_LIMBS", plan.shape.size().carry_limbs()),
            ("LANES", plan.shape.lanes),
            ("AMD_ASSEMBLY", plan.amd_assembly.into()),
            ("WIDTH", plan.shape.width()),
            ("HEIGHT", plan.shape.height()),
            ("MIDDLE", plan.shape.middle),
            ("SEGMENT", plan.segment()),
            ("TILE_ROWS", plan.tile_rows),
            ("TILE_COLUMNS", plan.tile_columns),
            ("PAD", plan.pad),
        ]);
    }

    fn line(&mut self, plan: &LinePlan, tables: &dyn Tables) {
        let radices = plan.line.radices();
        let radix = |stage: usize| radices.get(stage).copied().unwrap_or(1);
        self.define([
            ("GROUP_SIZE", plan.group_size()),
            ("LINES", plan.layout.lines),
            ("THREADS", plan.threads),
            ("POINTS", plan.points),
            ("MOST_TURNS", plan.points / radices.iter().min().unwrap_or(&1)),
            ("SIDES", plan.sides),
            ("STAGES", radices.len() as u32),
            ("RADIX_0", radix(0)),
            ("RADIX_1", radix(1)),
            ("RADIX_2", radix(2)),
            ("RADIX_3", radix(3)),
            ("HALF_EXCHANGE", plan.layout.half_exchange.into()),
            ("LOCAL_CARRY", plan.layout.local_carry.into()),
            ("LOCAL_TWIDDLES", plan.layout.local_twiddles.into()),
            ("COPIED_TWIDDLES", plan.copied_twiddles()),
            ("ENDS_WITHIN_WARPS", plan.ends_within_warps().into()),
            ("GAP_EVERY", plan.gap_every()),
            ("SLOTS", plan.slots()),
            ("MULTIPLY_FROM", radices.len() as u32 - plan.multiplied_stages),
        ]);
        self.butterflies(tables, radices);
    }

    fn butterflies(&mut self, tables: &dyn Tables, radices: &[u32]) {
        let [a, b] = butterflies::factors(radices[0]);
        self.define([("FACTOR_A", a), ("FACTOR_B", b), ("MOST_RADIX", radices.iter().copied().max().unwrap_or(1))]);
        self.tables(tables.butterfly_constants([a, b]));
    }

    fn rows(&mut self, plan: &Plan, tables: &dyn Tables, exponent: u32, wide_carry: bool, to_words: bool) {
        self.tables(tables.weight_constants());
        self.define([
            ("POINT_STEP", weights::point_step(exponent, plan.shape.rows.radices()[0])),
            ("ROLL_LANES", plan.roll_lanes.into()),
            ("ROLL_PHASES", plan.roll_phases.into()),
            ("TWIDDLE_FROM", 1),
            ("LAST_TWIDDLES_SPARE", twiddles::LAST_TWIDDLES_SPARE),
            ("ROW_PREFETCH", plan.row_prefetch.into()),
            ("RUNS", plan.runs),
            ("FUSED", plan.fused.into()),
            ("WIDE_CARRY", wide_carry.into()),
            ("TO_WORDS", to_words.into()),
        ]);
    }

    fn columns(&mut self, plan: &Plan, operation: Operation) {
        let rows = &plan.shape.rows;
        self.define([
            ("TWIDDLE_FROM", 0),
            ("COLUMN_PREFETCH", plan.column_prefetch),
            ("OPERATION", operation as u32),
            ("OWN_ROOTS", ColumnPairs::own_roots_each(&plan.shape.columns)),
            ("IRREGULAR_EVERY", rows.parts_before(rows.last_stage())),
        ]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::{Knobs, Options};

    /// OpenCL C 1.2 has no variadic macros. PoCL accepts them, and NVIDIA's compiler does not.
    #[test]
    fn no_kernel_has_a_variadic_macro() {
        for shape in ["8.8x2x7.4", "ntt6:8.8x2x7.4"] {
            let options = Options { checked: true, ..Options::default() };
            let plan = Plan::new(&shape.parse().unwrap(), &Knobs::parse("FUSED=0").unwrap().0, &Capabilities::H100);
            let plan = options.applied_to(&plan.unwrap().with_convolution(32, &Capabilities::H100).unwrap());
            for kind in KernelKind::needed(&plan, 300_007, options) {
                let source = kind.source(&plan, 300_007, &Capabilities::H100);
                assert!(!source.lines().any(|line| line.starts_with("#define") && line.contains("...")), "{kind:?}");
            }
        }
    }

    /// PoCL has doubles even when they are hidden, so it would not object.
    #[test]
    fn the_integer_kernels_have_no_floating_point() {
        let has_floating_point = |shape: &str| {
            let plan =
                Plan::new(&shape.parse().unwrap(), &Knobs::parse("FUSED=0").unwrap().0, &Capabilities::H100).unwrap();
            let text: String = KernelKind::needed(&plan, 200_003, Options::default())
                .iter()
                .map(|kind| kind.source(&plan, 200_003, &Capabilities::H100))
                .collect();
            let code = text.lines().filter_map(|line| line.split("//").next());
            let mut words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '.'));
            words.any(|word| {
                ["double", "float", "fp64"].contains(&word.trim_end_matches(['2', '3', '8']))
                    || word.contains('.') && word.parse::<f64>().is_ok()
            })
        };
        assert!(has_floating_point("8.8x2x7.4") && !has_floating_point("ntt:8.8x2x7.4"));
    }
}
