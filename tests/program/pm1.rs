//! P-1 from flags and from each kind of line.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Folder, Output, kill_until_done};

/// Exponent, B1, B2 and factor. The bounds are the least that find the factor, computed with GMP.
const ROWS: [(u32, u32, u32, &str); 12] = [
    (20021, 30, 4651, "24769300487"),
    (20359, 1031, 1031, "5709315089"),
    (20369, 1171, 1171, "5724503761"),
    (20441, 30, 21247, "3474479417"),
    (20551, 30, 42457, "57587231263"),
    (20627, 59, 59, "4322759137"),
    (20641, 43, 43, "2245534391"),
    (20663, 30, 7211, "3576021433"),
    (21107, 30, 3557, "2552638367"),
    (21143, 103, 103, "36219988729"),
    (21377, 1663, 1663, "54391425031"),
    (21401, 907, 907, "14907422977"),
];
const METHODS: [&str; 2] = ["pairing", "polynomial"];
const AID: &str = "0123456789ABCDEF0123456789ABCDEF";

fn folder_with_all_rows() -> Folder {
    Folder::with_work(&ROWS.map(|(exponent, b1, b2, _)| format!("Pminus1=1,2,{exponent},-1,{b1},{b2}\n")).concat())
}

fn summary(result: &Value) -> Value {
    json!([result["exponent"], result["status"], result["b1"], result["b2"], result["factors"]])
}

/// The number of values that stage 2 says that it holds on the device.
fn operands(output: &Output) -> u32 {
    output.0.split_once(" operands").unwrap().0.rsplit(' ').next().unwrap().parse().unwrap()
}

#[track_caller]
fn assert_all_rows_found(folder: &Folder) {
    let mut found: Vec<_> = folder.results().iter().map(summary).collect();
    found.sort_by_key(|row| row[0].as_u64());
    let expected = ROWS.map(|(exponent, b1, b2, factor)| json!([exponent, "F", b1, (b2 > b1).then_some(b2), [factor]]));
    assert_eq!(found, expected);
    assert_eq!(folder.read("worktodo.txt"), "");
    assert!(folder.list("", "").iter().all(|name| !name.starts_with("pm1-")));
}

#[test]
fn known_factors_are_found_at_their_least_bounds_through_kills() {
    for method in METHODS {
        let folder = folder_with_all_rows();
        let kills = kill_until_done(&folder, &format!("-saveEvery 5ms -block 50 -stage2 {method}"), 1);
        assert!(kills >= 3, "only {kills} kills");
        assert_all_rows_found(&folder);
    }
}

#[test]
fn known_factors_are_found_through_faults() {
    for method in METHODS {
        let (folder, flags) = (folder_with_all_rows(), format!("-saveEvery 20ms -block 50 -stage2 {method}"));
        folder.start_with_faults("mixed,seed=1,every=1500,count=2", &flags).ends_with(0).says(" EE ");
        assert_all_rows_found(&folder);
        assert!(folder.results().iter().any(|result| result["error-code"] != "00000000"));
    }
}

#[test]
fn a_polynomial_moves_to_a_longer_transform_and_is_resumed_by_pairing() {
    let folder = Folder::with_work("Pminus1=1,2,21557,-1,30,220529\n");
    let flags = "-engine fp64 -block 20 -maxAlloc 2M -throttle 90";
    let output = folder.run(&format!("{flags} -stage2 Polynomial -iters 2000"), 0);
    output.says("FFT: 1K").says("FFT: 1.25K").says("a polynomial of degree").never_says("Warning");
    assert_eq!(output.0.matches("chance of a factor").count(), 1, "the bounds are chosen once");
    assert!(folder.results().is_empty());
    folder.run("-stage2 pairing", 0).says("resuming").never_says("polynomial").says("divisible by 28523661919");
}

#[test]
fn a_polynomial_that_does_not_fit_gives_way_to_pairing() {
    let output = Folder::new().run("-pm1 20021 -B1 30 -B2 4651 -stage2 polynomial -maxBufs 20", 0);
    output.says("so stage 2 pairs primes").says("divisible by 24769300487");
    Folder::new().run("-pm1 20021 -stage2 fast", 2).says("pairing or polynomial");
}

#[test]
fn bounds_come_from_the_line_and_else_from_the_flags() {
    let folder = Folder::with_work("B1=30,B2=4650;Pfactor=1,2,20021,-1,30,1\n");
    folder.run("-B1 31 -B2 100", 0);
    folder.run("-pm1 20021 -B1 31 -rB2 151", 0).says("M20021 is divisible by 24769300487");
    folder.run("-pm1 1277 -B1 1e3 -B2 2e4", 0).says("P-1 found no factor of M1277");
    let results = folder.results();
    assert_eq!([&results[0]["b1"], &results[0]["b2"]], [30, 4650]);
    assert_eq!(summary(&results[1]), json!([20021, "F", 31, 4681, ["24769300487"]]));
    assert_eq!(summary(&results[2]), json!([1277, "NF", 1000, 20000, null]));
}

#[test]
fn a_b2_of_zero_is_chosen_and_one_up_to_b1_ends_with_stage_1() {
    for (line, flags, b2) in [
        ("Pminus1=1,2,1277,-1,100,0,71", "", Some(3000)),
        ("B1=100,B2=0;PFactor=1277", "-B2 0", Some(3000)),
        ("B1=100;Pfactor=1277", "-B2 0 -rB2 7", Some(700)),
        ("Pminus1=1,2,1277,-1,100,0", "-B2 900", Some(900)),
        ("Pminus1=1,2,1277,-1,100,1", "-B2 900", None),
        ("Pminus1=1,2,1277,-1,100,100", "", None),
    ] {
        let folder = Folder::with_work(line);
        folder.run(flags, 0);
        assert_eq!(summary(&folder.only_result()), json!([1277, "NF", 100, b2, null]), "{line}");
    }
}

#[test]
fn a_line_with_doubtful_bounds_stays_and_the_others_run() {
    let doubtful = "Pminus1=1,2,20021,-1,100,6,000\nPminus1=1,2,20021,-1,100,1e13\n";
    let folder = Folder::with_work(&format!("{doubtful}Pminus1=1,2,20021,-1,30,5000,4000\n"));
    folder.run("", 2).says("without commas").says("B2 must be at most");
    assert_eq!(folder.read("worktodo.txt"), doubtful);
    let result = folder.only_result();
    assert_eq!(json!([result["factors"], result["b2-start"]]), json!([["24769300487"], 4000]));
}

#[test]
fn stage_2_keeps_within_the_memory_that_it_is_given() {
    // A value takes 160 bytes, so the first limit is that of 32 values.
    let operands_with = |limit| operands(&Folder::new().run(&format!("-pm1 1277 -B1 100 -B2 1e5 {limit}"), 0));
    assert!(operands_with("-maxAlloc 0.005M") < 32 && operands_with("-maxBufs 32") < 32 && operands_with("") > 32);
}

#[test]
fn without_bounds_they_are_chosen_and_announced() {
    let folder = Folder::with_work("Pfactor=1,2,21701,-1,30,2\n");
    folder.run("", 0).says("chance of a factor").says("ETA");
    assert_eq!(folder.only_result()["status"], "NF");
}

#[test]
fn a_test_follows_its_pm1_unless_that_finds_a_factor() {
    let lines =
        format!("B1=59,B2=59;PRP=1,2,20627,-1,30,1\nB1=100,B2=1000;PRP={AID},1,2,1277,-1,30,2\nB1=50;Test=1279,30,0\n");
    let folder = Folder::with_work(&lines);
    folder.run("", 0);
    let mut results = folder.results();
    results.sort_by_key(|result| result["exponent"].as_u64());
    let found: Vec<_> = results.iter().map(|r| json!([r["exponent"], r["worktype"], r["status"], r["aid"]])).collect();
    let expected = [
        json!([1277, "P-1", "NF", AID]),
        json!([1277, "PRP-3", "C", AID]),
        json!([1279, "P-1", "NF", null]),
        json!([1279, "LL", "P", null]),
        json!([20627, "P-1", "F", null]),
    ];
    assert_eq!(found, expected);
    assert_eq!(folder.read("worktodo.txt"), "");
}

#[test]
fn when_all_factors_appear_at_once_they_are_split() {
    let folder = Folder::new();
    folder.run("-pm1 67 -B1 8539 -B2 8539", 0);
    assert_eq!(folder.only_result()["factors"], json!(["193707721", "761838257287"]));
}

#[test]
fn a_restart_with_other_bounds_and_less_memory_reports_what_was_covered() {
    let folder = Folder::new();
    folder.run("-pm1 20441 -B1 2000 -B2 5000 -iters 1000", 0);
    let output = folder.run("-pm1 20441 -B1 30 -B2 21247 -maxBufs 24", 0);
    assert!(operands(output.says("keeping B1=2000")) < 24);
    assert_eq!(summary(&folder.only_result()), json!([20441, "F", 2000, 21247, ["3474479417"]]));
}

#[test]
fn the_next_task_runs_during_a_gcd_and_a_kill_then_redoes_the_gcd() {
    // The GCD of numbers this long takes seconds, and the test after it a few milliseconds.
    let folder = Folder::with_work("Pminus1=1,2,6972593,-1,2,2\nPRP=127\n");
    let mut run = folder.start("-block 2");
    run.wait_for("PRP of M127");
    drop(run);
    assert!(folder.results().iter().all(|result| result["exponent"] == 127));
    folder.run("", 0).says("resuming from pm1-6972593").never_says("stage 1");
    assert_eq!(folder.results().iter().filter(|result| result["status"] == "NF").count(), 1);
}

#[test]
fn iters_stops_stage_2() {
    let folder = Folder::with_work("Pminus1=1,2,20551,-1,30,42457\n");
    folder.run("-iters 500 -block 50", 0).says("stage 2").says("stopped").never_says("Cert");
    assert!(folder.results().is_empty());
    folder.run("", 0).says("divisible by 57587231263");
}

#[test]
fn higher_bounds_build_on_what_was_kept() {
    for keep in ["-noclean", "-keep stage1", "-keep Stage1,proof"] {
        let folder = Folder::with_work(
            &["10,10", "100,1000", "100,5000"].map(|b| format!("Pminus1=1,2,20021,-1,{b}\n")).concat(),
        );
        folder.run(keep, 0).says("extending stage 1 from B1=10 to B1=100").says("1000 on-load: P-1 stage 2");
        let found: Vec<_> = folder.results().iter().map(summary).collect();
        let factor = json!([20021, "F", 100, 5000, ["24769300487"]]);
        assert_eq!(found, [json!([20021, "NF", 10, null, null]), json!([20021, "NF", 100, 1000, null]), factor]);
        assert_eq!(folder.list("pm1-20021", ".save").len() == 1, keep != "-noclean");
    }
}

#[test]
fn a_b1_that_is_raised_between_two_starts_is_reached_through_kills() {
    let folder = Folder::with_work("Pminus1=1,2,21377,-1,500,500\n");
    folder.run("-iters 200 -block 50", 0).says("stopped");
    folder.write("worktodo.txt", "Pminus1=1,2,21377,-1,1663,1663\n");
    kill_until_done(&folder, "-saveEvery 5ms -block 50", 1);
    assert_eq!(summary(&folder.only_result()), json!([21377, "F", 1663, null, ["54391425031"]]));
}

#[test]
fn a_line_that_is_changed_while_it_runs_is_followed() {
    // The first B2 would take days.
    let folder = Folder::with_work("Pminus1=1,2,21377,-1,30,1e12\n");
    let mut run = folder.start("-saveEvery 50ms -maxBufs 40");
    run.wait_for("on-load: P-1 stage 2");
    folder.write("worktodo.txt", "Pminus1=1,2,21377,-1,1663,1663\r\n");
    run.ends_with(0).says("other bounds now").says("extending stage 1 from B1=30 to B1=1663");
    assert_eq!(summary(&folder.only_result()), json!([21377, "F", 1663, null, ["54391425031"]]));
}

#[test]
fn a_line_that_is_raised_after_the_last_save_stays_with_its_saves() {
    let pminus1 = |bounds| format!("Pminus1=1,2,20021,-1,{bounds}\n");
    let before_test = |bounds| format!("{bounds};PRP=1,2,20021,-1,30,1\n");
    for (before, after, results) in [
        (pminus1("10,100"), pminus1("30,4651"), 2),
        (pminus1("30,100"), pminus1("30,4651"), 2),
        (pminus1("30,6000,30,5900"), pminus1("30,6000"), 2),
        (before_test("B1=10,B2=10"), before_test("B1=30,B2=4651"), 2),
        (pminus1("30,100"), pminus1("20,50"), 1),
    ] {
        // The lock holds the result back until the line has been changed.
        let folder = Folder::with_work(&before);
        folder.write("worktodo.txt.lck", "");
        let mut run = folder.start("");
        run.wait_for("P-1 found no factor");
        folder.write("worktodo.txt", &after);
        std::fs::remove_file(folder.path("worktodo.txt.lck")).unwrap();
        run.ends_with(0);
        let found: Vec<_> = folder.results().iter().map(|result| result["status"].clone()).collect();
        assert_eq!(found, ["NF", "F"][..results], "{after}");
        assert!(folder.read("worktodo.txt").is_empty() && !folder.has("pm1-20021"));
    }
}

#[test]
fn stage_2_begins_at_b2_start_and_the_result_says_so() {
    let run = |bounds: &str| {
        let folder = Folder::with_work(&format!("Pminus1=1,2,20021,-1,{bounds}\n"));
        folder.run("", 0);
        let result = folder.only_result();
        json!([result["status"], result["b2"], result["b2-start"], result["b2-end"]])
    };
    assert_eq!(run("30,5000,30,4651"), json!(["F", 5000, 4651, 5000]));
    assert_eq!(run("30,7000,30,6000"), json!(["NF", null, 6000, 7000]));
    assert_eq!(run("30,5000,30,6000"), json!(["NF", null, null, null]));
    for start in [0, 30, 31] {
        assert_eq!(run(&format!("30,5000,30,{start}")), json!(["F", 5000, null, null]));
    }

    let folder = Folder::with_work("Pminus1=1,2,20021,-1,30,1000\nPminus1=1,2,20021,-1,30,2000,30,1000\n");
    folder.run("-keep stage1", 0);
    assert_eq!(summary(&folder.results()[1]), json!([20021, "NF", 30, 2000, null]), "the two ranges join");
}

/// The output of the real GMP-ECM when it goes on from a file to these bounds.
fn gmp_ecm(folder: &Folder, file: &str, bounds: [&str; 2]) -> Output {
    let output = Command::new("ecm").arg("-resume").arg(folder.path(file)).args(bounds).output();
    let output = output.expect("GMP-ECM is installed, as tools/test sees to");
    Output(String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn gmp_ecm_goes_on_from_the_result_of_stage_1() {
    let lines = ["20021,-1,30,30", "20359,-1,500,500", "20359,-1,1000,1000", "10007,-1,30,30,20,\"240169\""];
    let folder = Folder::with_work(&lines.map(|line| format!("Pminus1=1,2,{line}\n")).concat());
    folder.run("-keep stage1", 0).says("stage1/20021-30.resume");
    assert!(folder.results().iter().all(|result| result["status"] == "NF"));
    gmp_ecm(&folder, "stage1/20021-30.resume", ["30", "4651"]).says("Factor found in step 2: 24769300487");
    gmp_ecm(&folder, "stage1/20359-1000.resume", ["1031", "1"]).says("Factor found in step 1: 5709315089");
    let both_other_factors = (60282169u64 * 136255313).to_string();
    gmp_ecm(&folder, "stage1/10007-30.resume", ["300", "1"]).says(&format!("step 1: {both_other_factors}\n"));

    // This shows that GMP-ECM does judge the checksum.
    folder.write("changed", folder.read("stage1/20021-30.resume").replace("B1=30", "B1=31"));
    gmp_ecm(&folder, "changed", ["31", "4651"]).says("bad checksum").never_says("Factor found");
}
