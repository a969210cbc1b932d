//! The kernels under Oclgrind, which reports the races and divergent barriers that PoCL hides.
//!
//! It knows of no order between work-groups, so it cannot judge the fused carry's hand-over, and these run unfused.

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

fn run_without_reports(flags: &str) -> Output {
    assert!(Path::new(DRIVER).exists(), "Oclgrind is missing; tools/test installs it");
    let folder = Folder::new();
    let mut command = folder.command(&format!("-engine fp64 -use FUSED=0 {flags}"));
    command.envs(SETTINGS).env("PRPLL_CACHE", folder.path("cache"));
    let output = Run::start(command).ends_with(0);
    let is_report = |paragraph: &&str| paragraph.contains("Kernel: ") || paragraph.contains("Function: ");
    let reports: Vec<_> =
        output.0.split("\n\n").filter(is_report).filter(|text| !text.contains(HARMLESS_READ)).collect();
    assert!(reports.is_empty(), "{} reports, the first being:\n{}", reports.len(), reports[0]);
    output.says("on Oclgrind").never_says("Warning");
    output
}

/// The known-answer test before the iterations runs every kernel.
fn assert_no_reports(flags: &str) {
    run_without_reports(&format!("-prp 20011 -residue 20 {flags}")).says(&oracle::prp_after(20011, 20));
}

#[test]
#[ignore = "takes a minute"]
fn a_convolution_has_no_race() {
    run_without_reports("-pm1 10007 -B1 2 -B2 20 -block 2 -stage2 polynomial -maxBufs 30").says("a polynomial");
}

#[test]
#[ignore = "takes half a minute"]
fn two_passes_have_no_race() {
    assert_no_reports("-fft 8.2x8.4");
}

#[test]
#[ignore = "takes half a minute"]
fn three_passes_with_half_exchanges_have_no_race() {
    assert_no_reports("-fft 4.4x2x4.4 -use ROW_HALF=1,COLUMN_HALF=1,LOCAL_CARRY=1");
}

#[test]
#[ignore = "takes a minute"]
fn integer_lanes_and_phases_in_their_loops_have_no_race() {
    assert_no_reports("-engine ntt -fft 8.8x6.2 -use ROLL=3");
}
