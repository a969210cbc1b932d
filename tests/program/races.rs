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

fn start(folder: &Folder, flags: &str) -> Run {
    assert!(Path::new(DRIVER).exists(), "Oclgrind is missing; tools/test installs it");
    let mut command = folder.command(&format!("-engine fp64 -use FUSED=0 {flags}"));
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

/// The known-answer test before the iterations runs every kernel.
fn assert_no_reports(flags: &str) {
    let folder = Folder::new();
    let output = start(&folder, &format!("-prp 20011 -residue 20 {flags}")).ends_with(0);
    assert_clean(output.says(&oracle::prp_after(20011, 20)));
}

/// The known-answer test has run a convolution by the time that stage 2 begins, so the slow rest is left out.
#[test]
#[ignore = "takes a minute"]
fn a_convolution_has_no_race() {
    let folder = Folder::new();
    folder.run("-pm1 10007 -B1 2 -B2 2 -keep stage1", 0);
    let mut run = start(&folder, "-pm1 10007 -B1 2 -B2 20 -stage2 polynomial -maxBufs 30");
    run.wait_for("with a polynomial");
    run.signal("INT");
    assert_clean(&run.ends_with(3));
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
