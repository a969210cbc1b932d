//! Whole runs on the integer transform, and the choice between it and doubles.

use std::process::Command;

use crate::harness::{Folder, Run};
use crate::oracle;

/// What PoCL gets for 1K words, which leaves `-tune` nothing to compile.
const SHAPE: &str = "8.2x8.4";
const USUAL_KNOBS: &str = "TILE_ROWS=2,TILE_COLUMNS=4,ROW_PAD=0,RUN=0,POINTS=8,ROW_HALF=0,COLUMN_HALF=0,\
                           COLUMN_LOCAL_TWIDDLES=0,COLUMN_TWIDDLES=0,LOCAL_CARRY=1,FUSED=1,ROLL=1,COLUMN_PAIRS=2";

fn without_fp64(folder: &Folder, arguments: &str) -> Command {
    let mut command = folder.command(arguments);
    command.env("PRPLL_HIDE_FP64", "1");
    command
}

/// One test, since all of it needs the same kernels and they take half a minute to compile. Its exponents are alike
/// modulo the first radix, so they share them.
#[test]
fn integers_do_every_kind_of_work_on_a_device_without_fp64() {
    let folder = Folder::on_device_0();
    folder.write("worktodo.txt", "PRP=1,2,21701,-1\nTest=9941\nPminus1=1,2,20021,-1,30,4651\n");
    Run::start(without_fp64(&folder, "-maxAlloc 4M")).ends_with(0).says("is verified").never_says("Warning");
    let results = folder.results();
    assert_eq!(results.iter().map(|result| &result["status"]).collect::<Vec<_>>(), ["P", "P", "F"]);
    assert!(results.iter().all(|result| result["fft-type"] == "NTT"));
    Run::start(without_fp64(&folder, "-engine fp64 -prp 21701")).ends_with(2).says("use -engine ntt");

    let cert = Folder::on_device_0();
    cert.write("worktodo.txt", "Cert=0123456789ABCDEF0123456789ABCDEF,1,2,10037,-1,500\n");
    cert.write("M10037.cert", oracle::cert_start(10037));
    Run::start(without_fp64(&cert, "")).ends_with(0).says(&format!("ntt:{SHAPE}"));
    assert_eq!(cert.only_result()["sha3-hash"], oracle::cert_hash(10037, 500));

    Run::start(without_fp64(&folder, "-selftest 1s")).ends_with(0).says("integer transform").says("PASSED");
    let tune = format!("-tune ntt -prp 21701 -fft {SHAPE} -use {USUAL_KNOBS}");
    Run::start(without_fp64(&folder, &tune)).ends_with(0);
    assert!(folder.read("tuning.json").contains(&format!("ntt:{SHAPE}")));

    // A GPU squares with the narrow carry, which a CPU has to be asked for.
    for (flag, expected) in
        [("-use CARRY64=0 -prp", oracle::prp_after as fn(u32, u32) -> String), ("-ll", oracle::ll_after)]
    {
        let folder = Folder::new();
        for (engine, iteration) in [("fp64", 1000), ("ntt", 2000), ("fp64", 3000)] {
            let arguments = format!("{flag} 21701 -iters 1000 -engine {engine}");
            let command = if engine == "ntt" { without_fp64(&folder, &arguments) } else { folder.command(&arguments) };
            let last = Run::start(command).ends_with(0).progress().pop().unwrap();
            assert_eq!((last.iteration, last.res64), (iteration, expected(21701, iteration)), "{flag} on {engine}");
        }
    }
}

#[test]
#[ignore = "is slow"]
fn a_long_test_has_the_engines_timed_once() {
    let folder = Folder::on_device_0();
    let start = || {
        let mut command = folder.command("-prp 1257787 -block 100");
        command.env("PRPLL_CACHE", folder.path("cache"));
        let mut run = Run::start(command);
        run.wait_for_progress();
        run.signal("TERM");
        run.ends_with(3)
    };
    let first = start();
    first.says("us with fp64 and").says("us with ntt, so the engine is");
    let chosen = if first.0.contains("the engine is ntt") { "K ntt:" } else { "FFT: 64K" };
    first.says(chosen);
    start().never_says("the engine is").says(chosen);
}

#[test]
fn a_shape_that_the_engine_cannot_take_is_refused() {
    let folder = Folder::new();
    folder.run("-engine fp64 -fft NTT:8.8x8.8 -prp 216091", 2).says("is an integer transform");
}
