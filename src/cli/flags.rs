//! The flags. One declaration serves the command line, `config.txt` and the help.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, value_parser};

use super::engine_flags::EngineFlags;
use super::primenet_flags::{self, PrimenetFlags};
use super::retired::RetiredFlags;
use super::sharing_flags::SharingFlags;
use super::values;
use crate::algo::{ll, pm1};
use crate::app::settings::StatusFormat;
use crate::per_worker::PerWorker;
use crate::primenet::Selection;

#[derive(Parser, Debug)]
#[command(
    name = "prpll",
    about = "Tests Mersenne numbers 2^E - 1 for primality, on a GPU.\n\
             With no task named, it works through worktodo.txt and writes to results.txt.\n\
             Any flag may also go in config.txt; the command line wins.",
    disable_help_flag = true,
    args_override_self = true
)]
pub struct Flags {
    #[command(flatten)]
    pub action: ActionFlags,
    #[command(flatten)]
    pub folder: FolderFlags,
    #[command(flatten)]
    pub sharing: SharingFlags,
    #[command(flatten)]
    pub test: TestFlags,
    #[command(flatten)]
    pub pm1: Pm1Flags,
    #[command(flatten)]
    pub engine: EngineFlags,
    #[command(flatten)]
    pub primenet: PrimenetFlags,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub retired: RetiredFlags,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "In place of worktodo")]
pub struct ActionFlags {
    /// Ask for your user name, your card and the kind of work, and write config.txt
    #[arg(long, group = "action")]
    pub setup: bool,
    /// Run the probable-prime test of 2^E - 1
    #[arg(long, value_name = "E", value_parser = values::exponent, group = "action")]
    pub prp: Option<u32>,
    /// Run the Lucas-Lehmer test of 2^E - 1
    #[arg(long, value_name = "E", value_parser = values::exponent, group = "action")]
    pub ll: Option<u32>,
    /// Confirm a prime by an independent, fully checked Lucas-Lehmer test, on the card's other engine
    #[arg(long, value_name = "E", value_parser = values::exponent, group = "action")]
    pub confirm: Option<u32>,
    /// Search for a factor of 2^E - 1 by P-1
    #[arg(long, value_name = "E", value_parser = values::exponent, group = "action")]
    pub pm1: Option<u32>,
    /// With -prp or -ll: run N bare iterations, write no file, and print "E N res64"
    #[arg(long, value_name = "N", value_parser = values::whole::<u32>)]
    pub residue: Option<u32>,
    /// Check a PRP proof, or that of an exponent in proof/
    #[arg(long, value_name = "FILE", group = "action")]
    pub verify: Option<PathBuf>,
    /// Time the arithmetic of building a proof for 2^E - 1, on stand-in residues
    #[arg(long = "timeProof", value_name = "E", value_parser = values::exponent, group = "action")]
    pub time_proof: Option<u32>,
    /// Show the workers, the queue and the recent results of these folders
    #[arg(long, value_name = "DIR", num_args = 0.., group = "action")]
    pub status: Option<Vec<PathBuf>>,
    /// With -status: table, json or prometheus
    #[arg(long, value_name = "NAME", ignore_case = true, hide_possible_values = true)]
    pub format: Option<StatusFormat>,
    /// With -status: exit with 7 if a worker or the PrimeNet client is in trouble
    #[arg(long)]
    pub check: bool,
    /// List the lines that workers have drawn from -pool, or give back those of an exponent or a dead computer
    #[arg(long, value_name = "E|COMPUTER", group = "action")]
    pub reclaim: Option<Option<String>>,
    /// Give up on the results for an exponent, or "all", that PrimeNet has not accepted
    #[arg(long, value_name = "E", value_parser = primenet_flags::selection, group = "action")]
    pub dismiss: Option<Selection>,
    /// Finish what has begun, give the rest back, send everything, and say when the machine may be switched off
    #[arg(long, group = "action")]
    pub leave: bool,
    /// Move the task for E, with its saves and proof residues, into one file [default: M<E>.prpll.tar]
    #[arg(long, value_names = ["E", "FILE"], num_args = 1..=2, action = ArgAction::Set, group = "action")]
    pub export: Option<Vec<String>>,
    /// Check a file of -export, and queue its task
    #[arg(long, value_name = "FILE", group = "action")]
    pub import: Option<PathBuf>,
    /// Run the program of -onEvent once with a test event, and say how that went
    #[arg(long = "testEvent", group = "action")]
    pub test_event: bool,
    /// Write a page with the queue, the results, and plots; for a work folder, its report.html
    #[arg(long, value_name = "FILE|DIR", num_args = 0..=1, default_missing_value = "report.html", group = "action")]
    pub report: Option<PathBuf>,
    /// Show the most useful flags, on one screen
    #[arg(long = "h")]
    pub short_help: bool,
    /// Show this help, the devices and the transform lengths
    #[arg(long)]
    pub help: bool,
    /// Show the version
    #[arg(long)]
    pub version: bool,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Work and results")]
pub struct FolderFlags {
    /// Work in this folder; other paths are relative to it
    #[arg(long)]
    pub dir: Option<PathBuf>,
    /// Your PrimeNet user name, for results
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// This computer's name, for results
    #[arg(long, value_name = "NAME")]
    pub cpu: Option<String>,
    /// Write results to this file
    #[arg(long, value_name = "FILE")]
    pub results: Option<PathBuf>,
    /// Tasks at once on each device; worker N has worktodo-N.txt and results-N.txt
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=16))]
    pub workers: u8,
    /// When a worker has no work, take a line from DIR/worktodo.txt; also read DIR/config.txt
    #[arg(long, value_name = "DIR", aliases = ["poolDir", "masterDir"])]
    pub pool: Option<PathBuf>,
    /// Take the smallest exponent first
    #[arg(long)]
    pub smallest: bool,
    /// Wait for new work instead of exiting
    #[arg(long)]
    pub wait: bool,
    /// Save and exit after N more iterations
    #[arg(long, value_name = "N", value_parser = values::whole::<u64>)]
    pub iters: Option<u64>,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Checks, saves and proofs")]
pub struct TestFlags {
    /// Block size of the Gerbicz check in a new test: a divisor of 10000 [default: 1000]
    #[arg(long, value_name = "N", value_parser = values::block)]
    pub block: Option<u32>,
    /// The shift of a new LL test [default: random]
    #[arg(long, value_name = "N", value_parser = values::whole::<u32>)]
    pub shift: Option<u32>,
    /// How LL is checked: full, or jacobi, which is faster but misses half of all faults
    #[arg(long = "llCheck", value_name = "CHECK", default_value = "full", value_parser = values::ll_check)]
    pub ll_check: ll::Check,
    /// The longest time between saves, such as 90s or 1h
    #[arg(long = "saveEvery", value_name = "TIME", default_value = "10m", value_parser = values::duration)]
    pub save_every: Duration,
    /// How many save files to keep for a task
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = values::whole::<usize>)]
    pub save: usize,
    /// Keep the save files and proof residues of finished tasks
    #[arg(long, overrides_with = "cleanup")]
    pub noclean: bool,
    /// Delete them, which is the default
    #[arg(long)]
    pub cleanup: bool,
    /// Go on from the newest save at or before iteration K
    #[arg(long, value_name = "K", value_parser = values::whole::<u32>)]
    pub from: Option<u32>,
    /// Proof power up to 13, or 0 for no proof [default: the best that fits the disk]
    #[arg(long, value_name = "P", value_parser = value_parser!(u32).range(0..=13))]
    pub proof: Option<Option<u32>>,
    /// Keep proof residues under this folder
    #[arg(long = "tmpDir", value_name = "DIR")]
    pub tmp_dir: Option<PathBuf>,
    /// The most disk for proof residues, such as 10G, shared by the workers; the proof's power is lowered to fit
    #[arg(long = "maxDisk", value_name = "SIZE", value_parser = values::disk_space)]
    pub max_disk: Option<u64>,
    /// Keep "proof", the proof residues of a finished test, or "stage1" of a P-1, for higher bounds and GMP-ECM
    #[arg(long, value_name = "WHAT", value_parser = ["proof", "stage1"], value_delimiter = ',')]
    #[arg(ignore_case = true, hide_possible_values = true)]
    pub keep: Vec<String>,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "P-1")]
pub struct Pm1Flags {
    /// The bound of stage 1 [default: chosen to save the most time]
    #[arg(long = "B1", value_name = "N", value_parser = values::whole::<u64>)]
    pub b1: Option<u64>,
    /// The bound of stage 2; 0 lets prpll choose, and 1 to B1 means no stage 2
    #[arg(long = "B2", value_name = "N", value_parser = values::whole::<u64>)]
    pub b2: Option<u64>,
    /// B2 as a multiple of B1
    #[arg(long = "rB2", value_name = "R", value_parser = values::whole::<u32>)]
    pub b2_ratio: Option<u32>,
    /// The most device memory for stage 2, such as 800M or 7.5G, shared by a device's workers
    #[arg(long = "maxAlloc", value_name = "SIZE,...", value_parser = |text: &str| PerWorker::parse(text, values::memory))]
    pub max_alloc: Option<PerWorker<u64>>,
    /// The most values that stage 2 holds on the device
    #[arg(long = "maxBufs", value_name = "N", value_parser = values::whole::<u32>)]
    pub max_buffers: Option<u32>,
    /// The method of stage 2: pairing or polynomial [default: the faster one for the memory]
    #[arg(long, value_name = "METHOD", value_parser = values::stage2_method)]
    pub stage2: Option<pm1::MethodKind>,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Iterations between progress lines
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = values::positive::<u32>)]
    pub log: u32,
    /// Log more (also -v)
    #[arg(long, alias = "v", value_name = "LEVEL", num_args = 0..=1, default_missing_value = "1")]
    pub verbose: Option<u32>,
    /// Show no progress bar
    #[arg(long)]
    pub nospin: bool,
    /// Run this program, without a shell, with a line of JSON as its input: at each result, error, start, stop and more
    #[arg(long = "onEvent", value_name = "COMMAND")]
    pub on_event: Option<String>,
}
