//! The flags and commands that are about devices. `-d 0` is a GPU if there is one, and PoCL otherwise.
//!
//! PoCL takes seconds to build a transform and then caches it, so most of these use the same one.

use serde_json::{Value, json};

use crate::harness::{Folder, Output, Run};
use crate::oracle;

const EXPONENT: u32 = 21701;
/// Fixing these leaves `-tune` one knob to try.
const FIXED_KNOBS: &str = "TILE_ROWS=1,TILE_COLUMNS=2,ROW_PAD=0,RUN=0,POINTS=8,ROW_HALF=0,COLUMN_HALF=0,\
                           ROW_LOCAL_TWIDDLES=0,COLUMN_LOCAL_TWIDDLES=0,COLUMN_TWIDDLES=0,LOCAL_CARRY=0";

fn json_answer(folder: &Folder, flags: &str) -> Value {
    let output = folder.command(flags).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_right_residue(folder: &Folder, flags: &str) -> Output {
    let output = folder.run(&format!("-prp {EXPONENT} -residue 50 {flags}"), 0);
    output.says(&format!("{EXPONENT} 50 {}", oracle::prp_after(EXPONENT, 50))).never_says("safer");
    output
}

#[test]
fn devices_are_listed_for_people_and_for_scripts() {
    let folder = Folder::on_device_0();
    let devices = json_answer(&folder, "-devices json");
    assert_eq!(json!([devices[0]["number"], devices[0]["has_fp64"]]), json!([0, true]));
    let name = devices[0]["name"].as_str().unwrap();
    folder.run("-devices", 0).says(name);
    folder.run("-help", 0).says(name).says("7.50M");
}

#[test]
fn a_missing_device_is_an_error_and_nothing_else_is_used() {
    let folder = Folder::on_device_0();
    for flags in ["-d 99", "-d 0,99", "-d 0:99", "-uid 0123abcd", "-pci fe:1f.7"] {
        folder.run(&format!("{flags} -prp 127"), 4).says("-devices lists them");
    }
    folder.run("-d 0: -prp 127", 2).says("PLATFORM:DEVICE");
    assert!(folder.results().is_empty());
}

#[test]
fn a_device_may_be_named_by_its_platform() {
    let folder = Folder::on_device_0();
    let platform = &json_answer(&folder, "-devices json")[0]["platform"];
    folder.run(&format!("-d {platform}:0 -prp 127"), 0).says("probable prime");
}

/// Oclgrind's device is the only one at hand that calls itself a GPU.
#[cfg(target_os = "linux")]
#[test]
fn a_card_under_two_drivers_gets_one_worker() {
    let folder = Folder::with_work("PRP=1,2,127,-1\n");
    folder.write("config.txt", "-d all -proof 0\n");
    for name in ["first", "second"] {
        // The loader takes each library once, so each file needs a copy of its own.
        folder.copy_in("/usr/lib/oclgrind/liboclgrind-rt-icd.so".as_ref(), &format!("vendors/{name}.so"));
        folder.write(&format!("vendors/{name}.icd"), folder.path(&format!("vendors/{name}.so")).to_str().unwrap());
    }
    let run = |flags| {
        let mut command = folder.command(flags);
        command.env("OCL_ICD_VENDORS", folder.path("vendors"));
        Run::start(command).ends_with(0)
    };
    run("-devices").says("taken for the same card as 0");
    run("").says("probable prime");
    assert_eq!(folder.list("", ".json"), ["status-0.json"]);
}

#[cfg(target_os = "linux")]
#[test]
fn without_opencl_the_cpu_does_small_jobs_and_refuses_long_ones() {
    let folder = Folder::with_work("PRP=1,2,136279841,-1\nPRP=1277\n");
    folder.write("config.txt", "-proof 0\n");
    let run = |flags, code| {
        let mut command = folder.command(flags);
        command.env("OCL_ICD_VENDORS", folder.path("nothing"));
        Run::start(command).ends_with(code)
    };
    run("", 2).says("no GPU").says("days on the CPU");
    run("-wait", 4).says("the work needs one");
    oracle::assert_right(&folder.results(), &[1277]);
    assert_eq!(folder.read("worktodo.txt"), "PRP=1,2,136279841,-1\n");
    // The driver may only not be loaded yet, so this is the code on which a service starts again.
    for flags in ["-d 0", "-d all", "-engine ntt"] {
        run(flags, 4).says("OpenCL driver");
    }
}

#[test]
fn a_confirmation_avoids_the_arithmetic_that_a_stored_result_names() {
    for (fft_type, other) in [("M31+M61", "fp64"), ("NTT", "fp64"), ("FP64", "ntt")] {
        let folder = Folder::on_device_0();
        let mut result: Value = serde_json::from_str(include_str!("../released/0.1.0/prime/results.txt")).unwrap();
        (result["exponent"], result["fft-type"]) = (json!(EXPONENT), json!(fft_type));
        folder.write("results.txt", format!("{result}\n"));
        let mut run = folder.start(&format!("-confirm {EXPONENT}"));
        run.wait_for(&format!("the engine is {other}, because the prime was found with"));
    }
}

#[test]
fn info_lists_lengths_and_their_limits() {
    let output = Folder::on_device_0().run("-info 512:15:512:202", 0);
    let row: Vec<_> = output.0.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row[..2], ["7.50M", "7864320"]);
    assert!(row[4].parse::<u32>().unwrap() > 136_279_841);
    Folder::on_device_0().run("-info seven", 2).says("-info");
}

#[test]
fn use_lists_its_knobs_and_knows_other_programs_names_from_mistakes() {
    let folder = Folder::on_device_0();
    folder.run("-use help", 0).says("FUSED").says("MAX_LOCAL");
    folder.run("-use FUSSED=0 -prp 127", 2).says("did you mean FUSED?");
    folder.run("-use RUN=7 -prp 127", 2).says("RUN");
    folder.write("config.txt", "-d 0 -use MERGED_MIDDLE,WORKINGIN5\r\n! 1K:13:256 IN_WG=128\r\n! 1K SPIN=1 # mine\r\n");
    let output = assert_right_residue(&folder, "");
    assert_eq!(output.says("SPIN=1").0.matches("Warning").count(), 1);
}

#[test]
fn the_limits_of_a_small_device_are_kept() {
    let folder = Folder::on_device_0();
    assert_right_residue(&folder, "-use MAX_GROUP=64,MAX_LOCAL=16");
    folder.run("-info 7.5M -use MAX_GROUP=256,MAX_LOCAL=32", 0).says("7864320");
}

#[test]
fn the_kernels_of_a_card_are_shown_without_the_card() {
    let card = json_answer(&Folder::new(), "-card rx7900xtx -engine fp64");
    assert_eq!([&card["target"], &card["plans"][0]["engine"]], ["gfx1100", "fp64"]);
    assert!(card["plans"][0]["kernels"][0]["source"].as_str().unwrap().contains("#define NVIDIA 0"));
    Folder::new().run("-card voodoo2", 2).says("rtx4090");
}

#[test]
fn time_prints_each_kernel() {
    Folder::on_device_0()
        .run(&format!("-prp {EXPONENT} -iters 100 -block 100 -time"), 0)
        .says("rows")
        .says("columns")
        .says("GB/s");
}

#[test]
fn the_selftest_gives_a_verdict() {
    Folder::on_device_0().run("-selftest 1s", 0).says("memory").says("22679").says(" 0 wrong").says("PASSED");
    Folder::on_device_0().run("-selftest 1s -fft 60M", 0).says("does not suit").says("PASSED");
    Folder::on_device_0().run("-selftest 10", 2).says("with its unit");
}

#[test]
fn measure_gives_a_line_of_json_for_each_variant() {
    let folder = Folder::on_device_0();
    folder.write("variants.txt", format!("# the default\r\n{EXPONENT}\r\n"));
    let line = json_answer(&folder, "-measure variants.txt");
    assert_eq!([&line["exponent"], &line["words"]], [EXPONENT, 1024]);
    assert!(line["microseconds"].as_f64().unwrap() > 0.0);
    assert!((0.01..0.45).contains(&line["roundoff_mean"].as_f64().unwrap()), "{line}");
    folder.write("variants.txt", format!("{EXPONENT} checked\n"));
    let line = json_answer(&folder, "-measure variants.txt");
    assert!(line["is_sound"] == true && line["checked_microseconds"].as_f64().unwrap() > 0.0, "{line}");
    folder.write("variants.txt", "many\n");
    folder.run("-measure variants.txt", 2).says("many");
}

#[test]
fn tuning_is_saved_found_again_and_distrusted_when_stale() {
    let folder = Folder::on_device_0();
    folder.write("tune.txt", " 193.3 512:15:512:202:0 # 142438560\n");
    folder
        .run(&format!("-tune -prp {EXPONENT} -fft 8.2x8.4 -use {FIXED_KNOBS}"), 0)
        .says("repeatability")
        .says("FUSED=");
    assert_eq!(folder.read("tune.txt"), " 193.3 512:15:512:202:0 # 142438560\n");
    let mut tuning: Value = serde_json::from_str(&folder.read("tuning.json")).unwrap();
    assert!(!tuning.to_string().contains("TILE_COLUMNS"), "the user's own -use was saved: {tuning}");

    // Tuning from other kernels is timed once against the untuned plan. The search has compiled both.
    (tuning["entries"][0]["use"], tuning["entries"][0]["kernels"]) = (json!("FUSED=0"), json!("other kernels"));
    folder.write("tuning.json", tuning.to_string());
    let long_job = || {
        let mut command = folder.command(&format!("-prp {EXPONENT} -residue 50 -fft 8.2x8.4 -use {FIXED_KNOBS}"));
        command.env("PRPLL_CACHE", folder.path("cache")).env("PRPLL_ALWAYS_COMPARE", "1");
        let output = Run::start(command).ends_with(0);
        output.says(&oracle::prp_after(EXPONENT, 50)).never_says("Warning");
        output.0
    };
    let (first, second) = (long_job(), long_job());
    let winner = first.split_once("the fastest of 2 plans is ").expect(&first).1;
    assert!(!second.contains("the fastest") && second.contains("FUSED=0") == winner.contains("FUSED=0"), "{second}");

    tuning["entries"][0]["use"] = json!("TILE_COLUMNS=2");
    folder.write("tuning.json", tuning.to_string());
    assert_right_residue(&folder, "").says("TILE_COLUMNS=2");
    let mut unreadable = tuning["entries"][0].clone();
    unreadable["shape"] = json!("8x");
    tuning["entries"].as_array_mut().unwrap().push(unreadable);
    folder.write("tuning.json", tuning.to_string());
    assert_right_residue(&folder, "").says("not used for 8x").says("TILE_COLUMNS=2");
    tuning["entries"][0]["driver"] = json!("an older one");
    folder.write("tuning.json", tuning.to_string());
    assert_right_residue(&folder, "").says("another driver").never_says("TILE_COLUMNS");
    folder.write("tuning.json", "{\"version\":");
    assert_right_residue(&folder, "").says("tuning.json is not used");
}
