//! Whole runs on the real kernels. `-engine fp64` takes a GPU if there is one, and PoCL otherwise.

use std::process::Command;

use crate::harness::{Folder, Run};
use crate::oracle;

#[test]
fn a_known_prime_is_found_with_its_proof() {
    let folder = Folder::with_work("PRP=1,2,21701,-1\n");
    folder.run("-engine fp64", 0).says("FFT: ").says("M21701 is a probable prime!");
    let result = folder.only_result();
    assert_eq!(result["fft-type"], "FP64");
    assert!(result["fft-length"].is_number() && result["proof"].is_object());
}

#[test]
fn a_test_moves_between_engines_and_transforms() {
    for (flag, expected) in [("-prp", oracle::prp_after as fn(u32, u32) -> String), ("-ll", oracle::ll_after)] {
        let folder = Folder::new();
        for (engine, iteration) in [("cpu", 1000), ("fp64", 2000), ("fp64 -fft +1", 3000), ("cpu", 4000)] {
            let last = folder.run(&format!("{flag} 21701 -iters 1000 -engine {engine}"), 0).progress().pop().unwrap();
            assert_eq!((last.iteration, last.res64), (iteration, expected(21701, iteration)), "{flag} on {engine}");
        }
    }
}

#[test]
fn high_roundoff_leads_to_a_longer_transform() {
    let output =
        Folder::new().start_with_faults("roundoff,after=100", "-prp 21701 -engine fp64 -iters 2000").ends_with(0);
    let transforms: Vec<_> =
        output.0.lines().filter_map(|line| line.split_once("FFT: ")).map(|(_, rest)| rest).collect();
    assert!(transforms.len() == 2 && transforms[0] != transforms[1], "{}", output.0);
    assert_eq!(output.progress().pop().unwrap().res64, oracle::prp_after(21701, 2000));
}

/// A command that has to compile every kernel afresh.
fn with_cold_caches(folder: &Folder, flags: &str) -> Command {
    let mut command = folder.command(flags);
    command.env("PRPLL_CACHE", folder.path("cache")).env("POCL_CACHE_DIR", folder.path("pocl"));
    command
}

#[test]
fn workers_share_a_card_and_a_cold_cache() {
    let folder = Folder::new();
    folder.write("pool/worktodo.txt", "Pminus1=1,2,20021,-1,30,4651\n".repeat(2) + "Pminus1=1,2,20663,-1,30,7211\n");
    let command = with_cold_caches(&folder, "-engine fp64 -d 0 -workers 2 -pool pool -maxAlloc 4M -block 100");
    Run::start(command).ends_with(0).never_says("Warning");
    let mut factors: Vec<_> = folder.results().iter().map(|result| result["factors"][0].to_string()).collect();
    factors.sort();
    assert_eq!(factors, ["\"24769300487\"", "\"24769300487\"", "\"3576021433\""]);
}

/// This takes the way that every GPU takes: children compile into the cache, and the parent only loads from it.
#[test]
fn children_compile_into_the_cache_and_a_later_start_needs_none() {
    let folder = Folder::on_device_0();
    folder.write("squares.txt", "21701\n");
    let measure = || {
        let mut command = with_cold_caches(&folder, "-measure squares.txt -verbose");
        command.env("PRPLL_CACHE_CPU_KERNELS", "1");
        let output = Run::start(command).ends_with(0);
        output.says(&oracle::prp_after(21701, 64)).never_says("could not try").never_says("Warning");
        output.0.matches("a child process has compiled").count()
    };
    let compiled = measure();
    let binaries = folder.list("cache", "").iter().filter(|name| !name.contains('-')).count();
    assert!(compiled > 1 && compiled == binaries, "{compiled} and {binaries}");
    assert_eq!(measure(), 0);
}

/// Compilers install signal handlers of their own, so this compiles afresh.
#[cfg(target_os = "linux")]
#[test]
fn a_signal_gives_a_checked_save_after_the_compiler_has_run() {
    let folder = Folder::new();
    let mut run = Run::start(with_cold_caches(&folder, "-engine fp64 -prp 216091 -block 100"));
    run.wait_for_progress();
    run.signal("TERM");
    assert_eq!(run.ends_with(3).progress().pop().unwrap().mark, "OK");
}

#[test]
fn when_one_of_two_cards_dies_the_other_empties_the_pool() {
    let folder = Folder::new();
    folder.write("pool/worktodo.txt", "Pminus1=1,2,20021,-1,30,4651\nPminus1=1,2,20627,-1,59,59\n");
    folder.write("worktodo-1.txt", "PRP=1,2,21701,-1\n");
    let mut command = folder.command("-engine fp64 -d 0,1 -pool pool -block 100");
    command.env("POCL_DEVICES", "pthread pthread").env("PRPLL_FAULTS", "1:device,every=1");
    Run::start(command).ends_with(4).says("[1] Error: giving up");
    assert_eq!(
        folder.json_lines("results-0.txt").iter().map(|result| &result["status"]).collect::<Vec<_>>(),
        ["F", "F"]
    );
    assert_eq!(folder.read("worktodo-1.txt"), "PRP=1,2,21701,-1\n");
}
