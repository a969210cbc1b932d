//! Work that cannot reach PrimeNet holds up no other, is never done twice, and is named.

use std::fs;

use crate::harness::{AID, FACTORED, Folder, eventually};
use crate::mock::Mock;
use crate::oracle;

/// Runs the lines with no client, as if PrimeNet were switched on later.
fn finish_offline(mock: &Mock, lines: &str) {
    let offline = Folder::with_work(lines);
    offline.run("-proof 2", 0);
    for name in offline.list("proof", "").iter().map(String::as_str).chain(["results.txt"]) {
        mock.folder.write(name, fs::read(offline.path(name)).unwrap());
    }
}

#[test]
fn refused_and_damaged_proofs_are_named_and_hold_up_no_other() {
    let mock = Mock::start(&[], "upload:401");
    let expired = [1009, 1013, 1019].map(|exponent| format!("PRP={exponent:032},{exponent}\n")).concat();
    finish_offline(&mock, &format!("{expired}PRP=1021\nPRP=1031\nPRP=1033\nPRP=1039\n"));
    mock.folder.flip_a_bit("proof/1031-2.proof");
    mock.folder.write("proof/1033-2.proof", "PRP PRO");
    let output = mock.folder.run("-days 0 -checkIn 1h", 8);
    assert_eq!((mock.values("upload", "Exponent"), mock.accepted("chunk").len()), (vec!["1039".into()], 1));
    for output in [output, mock.folder.run("-status", 0)] {
        output.says("1021-2.proof is not uploaded: the server").says("1031-2.proof is not uploaded: it is damaged");
        output.says("1033-2.proof is not uploaded").says("result of M1009 was refused");
    }
    mock.folder.list("proof", "").iter().for_each(|name| fs::remove_file(mock.folder.path(name)).unwrap());
    mock.folder.run("-dismiss all", 0);
    mock.folder.run("-days 0", 0);
}

#[test]
fn a_tests_result_never_overtakes_that_of_its_p_minus_1() {
    let mock = Mock::start(&[], "ar:dropped ar:html");
    finish_offline(&mock, &format!("B1=20,B2=100;PRP={},1,2,1277,-1,30,1\n", "A".repeat(32)));
    mock.folder.start("-days 0 -wait").wait_for("PRP-3 result of M1277");
    let kinds = mock.calls().into_iter().filter(|call| call["call"] == "ar").map(|call| call["fields"]["r"].clone());
    assert_eq!(kinds.collect::<Vec<_>>(), ["5", "5", "5", "150"]);
}

#[test]
fn the_exit_code_tells_of_results_that_a_dead_server_has_not_got() {
    for call in ["uc", "ar", "upload"] {
        let mock = Mock::start(&[], &format!("{call}:dropped ").repeat(200));
        mock.folder.run("-days 0", 0);
        mock.folder.run("-prp 1277", 8).says("not all work has reached PrimeNet");
        mock.folder.run("-status", 0).says("Trouble in .: PrimeNet: cannot");
        oracle::assert_right(&mock.folder.results(), &[1277]);
        mock.run_offline("", if call == "upload" { 0 } else { 8 });
    }
}

#[test]
fn a_damaged_registration_stops_no_computing_and_the_client_starts_once_it_is_gone() {
    let mock = Mock::start(&[], "");
    mock.folder.write("primenet.json", "{\"vers");
    mock.folder.run("-ll 131", 8).says("is composite").says("primenet.json is damaged");
    let _run = mock.folder.start("-wait -days 0");
    let is_named = || mock.folder.read("status-0.json").contains("primenet.json is damaged");
    eventually("the status names it", || is_named() && mock.folder.read("status-0.json").contains("waiting"));
    fs::remove_file(mock.folder.path("primenet.json")).unwrap();
    mock.wait_until_settled(1);
    eventually("the status is clear again", || !is_named());
}

#[test]
fn a_line_whose_registration_was_lost_gets_its_assignment_all_the_same() {
    let mock = Mock::start(&[], "ra:lost");
    mock.folder.write("worktodo.txt", "PRP=1,2,2000003,-1\n");
    let mut run = mock.folder.start("-days 0 -proof 0 -block 10");
    run.wait_for("registered the PRP");
    assert_eq!((mock.count("ra"), mock.folder.read("worktodo.txt").len()), (1, "PRP=,1,2,2000003,-1\n".len() + 32));
}

#[test]
fn an_assignment_whose_line_has_finished_without_it_is_given_back_and_not_run_again() {
    let mock = Mock::start(&[], &format!("ra:lost {}", "ga:dropped ".repeat(5)));
    // The worker leaves the line alone while a task from the command line runs.
    mock.folder.write("worktodo.txt", "PRP=1,2,1277,-1\n");
    mock.folder.start("-prp 2000003 -checkIn 1h").wait_for("cannot register work lines");
    mock.run_offline("-proof 0", 0);
    mock.folder.start("").wait_for("which has a result already");
    assert_eq!((mock.folder.results().len(), &*mock.folder.read("worktodo.txt")), (1, ""));
}

#[test]
fn a_start_value_that_is_damaged_after_its_download_is_fetched_again() {
    let mock = Mock::start(&["w=200&n=10007&ns=500"], "");
    mock.folder.run("-certWork -iters 100 -block 100", 0);
    mock.folder.flip_a_bit("M10007.cert");
    let _run = mock.folder.start("");
    mock.wait_until_settled(1);
    assert_eq!((mock.values("ar", "s3"), mock.count("start")), (vec![oracle::cert_hash(10007, 500)], 2));
    assert!(mock.folder.list("cert-10007", ".bad").is_empty());
}

#[test]
fn only_the_last_result_closes_an_assignment() {
    let mock = Mock::start(&[], "");
    mock.folder.write("worktodo.txt", "Pminus1=1,2,20021,-1,30,100\n");
    mock.folder.write("pause.txt", "");
    mock.folder.start("").wait_for("registered the P-1");
    fs::remove_file(mock.folder.path("pause.txt")).unwrap();
    let line = mock.folder.read("worktodo.txt");
    mock.folder.write("worktodo.txt", format!("{line}{}", line.replace(",100\n", ",5000\n")));
    mock.run_offline("", 0);
    mock.folder.run("-days 0", 0);
    assert_eq!([mock.values("ar", "r"), mock.values("ar", "d")], [["5", "2"], ["0", "1"]]);
}

#[test]
fn a_factor_or_a_prime_that_is_refused_for_its_assignment_goes_without_it() {
    for (line, fault) in [
        (format!("Pminus1={AID},{FACTORED}"), ""),
        (format!("Test={AID},1279"), "ar:40"),
        (format!("Test={AID},607"), "ar:47"),
    ] {
        let mock = Mock::start(&[], fault);
        finish_offline(&mock, &line);
        mock.folder.run("-days 0", 0).says("without its assignment");
        assert_eq!(mock.values("ar", "k"), ["0"]);
    }
}

#[test]
fn a_refused_result_stays_a_trouble_until_it_is_dismissed_or_accepted() {
    let mock = Mock::start(&[], "");
    let folder = &mock.folder;
    finish_offline(&mock, &format!("PRP={AID},1277"));
    folder.run("-days 0", 8).says("-resend 1277").says("-dismiss 1277");
    folder.write("results.txt", "");
    folder.run("-days 0", 8);
    mock.run_offline("", 8);
    folder.run("-status -check", 7).says("result of M1277 was refused");
    folder.run("-report", 0);
    assert!(folder.read("report.html").contains("M1277 was refused") && mock.count("ar") == 1);

    folder.run("-dismiss 1279", 2);
    folder.run("-dismiss 1277", 0);
    folder.run("-status -check", 0);
    folder.run("-days 0", 0);

    folder.run("-resend 1277", 0);
    assert_eq!((mock.values("ar", "k"), mock.accepted("chunk").len()), (vec!["0".into()], 1));
    folder.run("-resend all", 2);
}

#[test]
fn a_running_client_resends_on_request() {
    let mock = Mock::start(&[], "ar:48");
    mock.folder.write("worktodo.txt", "Test=N/A,131\n");
    let mut run = mock.folder.start("-days 0 -wait -checkIn 1h");
    run.wait_for("was refused");
    mock.folder.run("-resend all", 0).says("is running here");
    mock.wait_until_settled(1);
}
