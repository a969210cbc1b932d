//! The kernels under Oclgrind, which reports the races and divergent barriers that PoCL hides.
//!
//! It knows of no order between work-groups, so it cannot judge the fused carry's hand-over, and these run unfused.
//! It interprets every thread, so the transforms are short, with just a few threads to a line.

use std::path::Path;

use crate::harness::{Folder, Output, Run};
use crate::oracle;

const DRIVER: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
const SETTINGS: [(&str, &str); 6] = [
    ("OCL_ICD_VENDORS", DRIVER),
    ("OCLGRIND_DATA_RACES", "1"),
    ("OCLGRIND_UNIFORM_WRITES", "1"),
    ("OCLGRIND_CHECK_API", "1"),
    ("OCLGRIND_MAX_ERRORS", "1000000"),
    // Optimising or inlining leaves LLVM intrinsics that it cannot interpret.
    ("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable -Dalways_inline=noinline"),
];
/// A stale value here only costs an `atomic_max` that was not needed.
const HARMLESS_READ: &str = "found.worstBefore = *worstRoundoff;";

fn start(folder: &Folder, flags: &str) -> Run {
    assert!(Path::new(DRIVER).exists(), "Oclgrind is missing; tools/test installs it");
    let mut command = folder.command(&format!("-engine fp64 -use FUSED=0,CARRY64=0 {flags}"));
    command.envs(SETTINGS).env("PRPLL_CACHE", folder.path("cache"));
    Run::start(command)
}

fn assert_clean(output: &Output) {
    let is_report = |paragraph: &&str| paragraph.contains("Kernel: ") || paragraph.contains("Function: ");
    let reports: Vec<_> =
        output.0.split("\n\n").filter(is_report).filter(|text| !text.contains(HARMLESS_READ)).collect();
    assert!(reports.is_empty(), "{} reports, the first being:\n{}", reports.len(), reports[0]);
    output.says("on Oclgrind").never_says("Warning");
}

/// The known-answer test before the iteration runs every kernel.
fn assert_no_reports(flags: &str, residue: String) {
    assert_clean(start(&Folder::new(), flags).ends_with(0).says(&residue));
}

/// The known-answer test has run a convolution by the time that stage 2 begins, so the slow rest is left out.
#[test]
#[ignore = "is slow"]
fn a_convolution_has_no_race() {
    let folder = Folder::new();
    folder.run("-pm1 8209 -B1 2 -B2 2 -keep stage1", 0);
    let mut run = start(
        &folder,
        "-pm1 8209 -B1 2 -B2 20 -stage2 polynomial -maxBufs 30 -fft 4.4x8.2 -use COLUMN_LOCAL_TWIDDLES=1",
    );
    run.wait_for("with a polynomial");
    run.signal("INT");
    assert_clean(&run.ends_with(3));
}

/// Only a run of three rows or more can race from one row to the next.
#[test]
#[ignore = "is slow"]
fn two_passes_with_long_runs_have_no_race() {
    assert_no_reports("-prp 9941 -residue 1 -fft 4.4x2.8 -use RUN=4", oracle::prp_after(9941, 1));
}

#[test]
#[ignore = "is slow"]
fn twiddles_in_local_memory_have_no_race() {
    let flags = "-prp 9941 -residue 1 -fft 4.2.2x4.2.2 -use ROW_LOCAL_TWIDDLES=1,COLUMN_LOCAL_TWIDDLES=1";
    assert_no_reports(flags, oracle::prp_after(9941, 1));
}

#[test]
#[ignore = "is slow"]
fn three_passes_with_half_exchanges_and_the_full_check_have_no_race() {
    let flags = "-ll 9941 -llCheck full -iters 1 -fft 4.4x2x4.2 -use ROW_HALF=1,COLUMN_HALF=1,LOCAL_CARRY=1";
    assert_no_reports(flags, oracle::ll_after(9941, 1));
}

#[test]
#[ignore = "is slow"]
fn integer_lanes_and_phases_in_their_loops_have_no_race() {
    let flags = "-prp 9941 -residue 1 -engine ntt -fft 4.4x3.4 -use RUN=4,TILE_ROWS=1,ROLL=3";
    assert_no_reports(flags, oracle::prp_after(9941, 1));
}

/// The exponent is at the top of the shape's range.
#[test]
#[ignore = "is slow"]
fn six_lanes_have_no_race() {
    let flags = "-prp 10601 -residue 1 -engine ntt -fft ntt6:4.2x2.4 -use RUN=4,TILE_ROWS=1,ROLL=3";
    assert_no_reports(flags, oracle::prp_after(10_601, 1));
}
