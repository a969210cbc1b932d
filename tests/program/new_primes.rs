//! Finding a prime, with M1279 hidden from the list of known ones.

use std::collections::HashSet;
use std::fs;

use num_bigint::BigUint;
use serde_json::{Value, json};

use crate::harness::{Folder, Output, Run};
use crate::mock::Mock;

const NEWS: &str = "NEW MERSENNE PRIME: M1279";

#[track_caller]
fn run_hidden(folder: &Folder, flags: &str, code: i32) -> Output {
    let mut command = folder.command(flags);
    command.env("PRPLL_HIDE_PRIMES", "127, 1279");
    Run::start(command).ends_with(code)
}

fn new_primes(folder: &Folder) -> Value {
    serde_json::from_str::<Value>(&run_hidden(folder, "-status -format json", 0).0).unwrap()["new_primes"].take()
}

#[test]
fn a_new_prime_is_on_the_disk_before_its_proof_and_is_told_of_ever_after() {
    let folder = Folder::with_work("PRP=1,2,1279,-1\n");
    folder.write("proof-tmp", "a file, so that no proof can be written");
    let output = run_hidden(&folder, "-proof 2", 5);
    output.says("tell nobody else").says("prpll -confirm 1279").never_says("known Mersenne prime");
    assert!(output.0.find(NEWS).unwrap() < output.0.find("building the proof").unwrap());
    assert!(folder.results().is_empty() && folder.read("gpuowl.log").contains(NEWS));
    run_hidden(&folder, "-status", 0).says(NEWS).says("prpll -confirm 1279");

    fs::remove_file(folder.path("proof-tmp")).unwrap();
    run_hidden(&folder, "-proof 2", 0).says("M1279 is a probable prime!");
    assert_eq!(folder.json_lines("prime-1279/tests.jsonl").len(), 1);
    assert!(run_hidden(&folder, "-ll 131", 0).0.lines().last().unwrap().contains(NEWS));
    run_hidden(&folder, "-status -format prometheus", 0).says("prpll_new_primes{folder=\".\"} 1");
    run_hidden(&folder, "-report", 0);
    assert!(folder.read("report.html").contains(NEWS));
    assert_eq!(serde_json::from_str::<Value>(&folder.read("status-0.json")).unwrap()["new_primes"], json!([1279]));

    folder.write("prime-1279/tests.jsonl", "damaged");
    assert_eq!(new_primes(&folder)[0]["exponent"], 1279);
    // A version that knows the prime says no more of it.
    folder.run("-status", 0).never_says(NEWS);
}

#[cfg(unix)]
#[test]
fn the_hook_hears_of_a_new_prime_at_once_with_its_result_and_at_each_start() {
    let folder = Folder::with_work("PRP=1,2,1279,-1\nTest=521\n");
    folder.write("config.txt", "-engine cpu -onEvent \"sh -c 'cat >> events.jsonl'\"");
    run_hidden(&folder, "", 0);
    run_hidden(&folder, "", 0);
    let events = folder.json_lines("events.jsonl").into_iter().filter(|event| event["event"] == "prime");
    let summary = |it: Value| json!([it["exponent"], it["known"], it["occasion"], it["result"]["status"]]);
    let expected = json!([
        [1279, false, "found", null],
        [1279, false, "result", "P"],
        [521, true, "result", "P"],
        [1279, false, "reminder", null]
    ]);
    assert_eq!(events.map(summary).collect::<Value>(), expected);
}

#[test]
fn a_save_from_shortly_before_the_end_is_kept_and_others_can_finish_it() {
    for (test, name, own_folder) in [("-prp", "1279-000001200.prp", "1279"), ("-ll", "1279-000001200.ll", "ll-1279")] {
        let (finder, verifier) = (Folder::new(), Folder::new());
        run_hidden(&finder, &format!("{test} 1279 -save 1"), 0).says(NEWS);
        verifier.copy_in(&finder.path(&format!("prime-1279/{name}")), &format!("{own_folder}/{name}"));
        verifier.run(&format!("{test} 1279 -proof 0"), 0).says("1200 on-load").says("prime!");
    }
}

#[test]
fn a_new_prime_is_sent_and_its_files_outlast_the_upload_and_a_second_test() {
    let mock = Mock::start(&[], "");
    mock.folder.write("worktodo.txt", "PRP=N/A,1279\n");
    run_hidden(&mock.folder, "-days 0 -proof 2", 0);
    assert_eq!((mock.values("ar", "r"), mock.accepted("chunk").len()), (vec!["151".into()], 1));
    run_hidden(&mock.folder, "-prp 1279 -proof 0", 0);
    assert_eq!(mock.folder.list("1279/proof", "").len(), 3);
    assert!(mock.folder.has("1279/finished-1/1279-000001200.prp"));
    mock.folder.run("-verify prime-1279/1279-2.proof", 0).says("gives a probable prime");
}

#[test]
fn a_known_prime_is_named_as_known_and_is_sent_only_if_it_was_assigned() {
    let mock = Mock::start(&[], "");
    mock.folder.write("worktodo.txt", format!("PRP=N/A,1279\nTest={},521\nTest=N/A,131\n", "A".repeat(32)));
    let settings = mock.folder.read("config.txt");
    mock.folder.write("config.txt", "-engine cpu");
    let output = mock.folder.run("-proof 2", 0);
    output.says("M1279 is a probable prime!").says("M1279 is a known Mersenne prime").never_says("NEW");

    mock.folder.write("config.txt", settings);
    mock.folder.run("-days 0", 0).says("M1279 is a known prime and was not assigned");
    let calls = mock.calls().into_iter().filter(|call| call["call"] == "ar");
    assert_eq!(calls.map(|call| call["fields"]["n"].clone()).collect::<Vec<_>>(), ["521", "521", "131"]);
    mock.folder.run("-days 0", 0).never_says("M1279");
    assert!(mock.count("upload") == 0 && mock.folder.has("proof/1279-2.proof") && !mock.folder.has("prime-1279"));
    mock.folder.run("-report", 0);
    assert!(mock.folder.read("report.html").contains("<td>known prime</td>"));
}

/// The iterations and residues that `-confirm` has printed.
fn interim_residues(output: &Output) -> Vec<(u32, String)> {
    let parse = |line: &str| {
        let (iteration, res64) = line.split_once("interim residue at iteration ")?.1.split_once(": ")?;
        Some((iteration.parse().unwrap(), res64.to_owned()))
    };
    output.0.lines().filter_map(parse).collect()
}

/// Those of M1279, from the definition.
fn true_residues() -> Vec<(u32, String)> {
    let modulus = (BigUint::from(1u32) << 1279) - 1u32;
    let terms = std::iter::successors(Some(BigUint::from(4u32)), |term| Some((term * term - 2u32) % &modulus));
    let round = (0..=1200).zip(terms).skip(100).step_by(100);
    round.map(|(iteration, term)| (iteration, format!("{:016x}", term.iter_u64_digits().next().unwrap()))).collect()
}

#[test]
fn a_confirmation_is_independent_and_fully_checked_and_resumes_from_its_own_saves() {
    let folder = Folder::new();
    run_hidden(&folder, "-ll 1279 -shift 5", 0);
    run_hidden(&folder, "-ll 1279 -shift 5 -iters 600", 0);
    folder.write("config.txt", "-engine cpu -shift 5 -llCheck jacobi");
    let first = run_hidden(&folder, "-confirm 1279 -iters 450", 0);
    first.never_says("resuming").never_says("left alone");
    assert_eq!(new_primes(&folder)[0]["confirmed"], Value::Null);
    let second = run_hidden(&folder, "-confirm 1279", 0);
    second.says("450 on-load").says("M1279 is prime!").says("-confirm agrees");
    assert_eq!([interim_residues(&first), interim_residues(&second)].concat(), true_residues());
    assert_eq!(new_primes(&folder)[0]["confirmed"], true);

    run_hidden(&folder, "-confirm 1279", 0).never_says("resuming");
    let results = folder.results();
    let shifts: HashSet<_> = results.iter().map(|result| result["shift-count"].as_u64()).collect();
    assert!(shifts.len() == 3 && results[1..].iter().all(|it| it["status"] == "P" && it["fully-checked"] == true));
    run_hidden(&folder, "-ll 1279", 0).says("600 on-load");
}

#[test]
fn a_confirmation_repairs_faults_and_leaves_a_test_in_progress_alone() {
    let folder = Folder::new();
    folder.run("-ll 1279 -llCheck jacobi -iters 600", 0);
    folder.copy_in(&folder.path("ll-1279"), "confirm-1279");
    folder.run("-confirm 1279", 2).says("not fully checked");
    let output = folder.start_with_faults("flip,after=300,every=400,count=2", "-confirm 1279").ends_with(0);
    output.says("EE ").says("M1279 is a known Mersenne prime");
    assert_eq!(interim_residues(&output), true_residues());
    folder.run("-ll 1279 -llCheck jacobi", 0).says("600 on-load");
}

#[test]
fn a_confirmation_can_fail_and_never_confirms_itself() {
    let folder = Folder::new();
    run_hidden(&folder, "-confirm 1279", 0).says("is not confirmed yet");
    let false_alarm = folder.read("prime-1279/tests.jsonl").replace(":1279,", ":1277,");
    folder.write("prime-1277/tests.jsonl", false_alarm);
    run_hidden(&folder, "-confirm 1277", 7).says("M1277 is composite").says("has found it COMPOSITE");
    let verdicts: Vec<_> = new_primes(&folder).as_array().unwrap().iter().map(|it| it["confirmed"].clone()).collect();
    assert_eq!(verdicts, [json!(false), Value::Null]);
    assert!(folder.has("confirm-1277/1277-000001200.ll"));

    folder.run("-confirm 1281", 2).says("1281 is not prime");
    folder.run("-confirm 1279 -from 600", 2).says("-from");
    for exponent in [2, 3, 5] {
        folder.run(&format!("-confirm {exponent}"), 0).says("is prime!");
    }
}
