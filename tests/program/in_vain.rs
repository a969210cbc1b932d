//! No work is done twice, out of its turn, or for a number that is known to be composite.

use std::fs;

use crate::harness::{AID, FACTORED, Folder, Run, eventually};
use crate::mock::Mock;
use crate::oracle;

fn kinds(folder: &Folder) -> Vec<String> {
    folder
        .results()
        .iter()
        .map(|result| format!("{} {}", result["worktype"].as_str().unwrap(), result["exponent"]))
        .collect()
}

#[test]
fn a_finished_assignment_is_not_run_again_even_after_the_results_were_emptied() {
    for line in [format!("PRP={AID},1277"), format!("Test={AID},1277"), format!("Pminus1={AID},1,2,1277,-1,20,100")] {
        let folder = Folder::with_work(&line);
        folder.run("", 0);
        folder.write("results.txt", "");
        folder.write("worktodo.add", format!("{}\n", line.to_lowercase()));
        folder.run("", 0).says("has been finished here");
        assert_eq!(folder.read("results.txt") + &folder.read("worktodo.txt"), "");
    }
}

#[test]
fn a_line_that_comes_back_keeps_only_the_work_that_is_new() {
    let folder = Folder::with_work(&format!("Pminus1={AID},1,2,1277,-1,20,100\n"));
    folder.run("", 0);
    folder
        .write("worktodo.txt", format!("Pminus1={AID},1,2,1277,-1,20,200\nB1=20,B2=200;PRP={AID},1,2,1277,-1,30,1\n"));
    folder.run("", 0).says("is left out");
    assert_eq!(kinds(&folder), ["P-1 1277", "P-1 1277", "PRP-3 1277"]);
}

#[test]
fn an_assignment_that_was_given_back_is_not_run() {
    let mock = Mock::start(&[], "");
    mock.folder.run("-days 0", 0);
    let line = format!("PRP={AID},1277\n");
    mock.folder.write("worktodo.txt", &line);
    mock.folder.run("-unreserve all", 0);
    mock.folder.write("worktodo.txt", &line);
    mock.run_offline("", 0).says("has been given back");
    assert!(mock.folder.results().is_empty());
}

#[test]
fn a_moved_test_is_not_fetched_again_and_runs_only_if_its_saves_come_back() {
    let mock = Mock::start(&["w=150&n=4441&sf=60&saved=0"], "ga:none ga:lost");
    let folder = &mock.folder;
    folder.run("-iters 400 -throttle 5", 0);
    let line = folder.read("worktodo.txt");
    folder.write("worktodo.txt", "");
    fs::rename(folder.path("4441"), folder.path("elsewhere")).unwrap();
    let mut run = folder.start("");
    eventually("the server has listed its assignments", || mock.values("ga", "a").contains(&"1".into()));
    run.wait_for("code 40");
    assert_eq!(folder.read("worktodo.txt"), "");
    drop(run);

    folder.write("worktodo.txt", &line);
    mock.run_offline("", 2).says("has been moved away");
    fs::rename(folder.path("elsewhere"), folder.path("4441")).unwrap();
    mock.run_offline("", 0).says("resuming from");
    oracle::assert_right(&folder.results(), &[4441]);
}

#[test]
fn a_test_from_the_command_line_finishes_the_line_that_asks_for_it() {
    for (flag, line) in [("-prp", format!("PRP={AID},1,2,4441,-1,60,1")), ("-ll", format!("DoubleCheck={AID},4441"))] {
        let folder = Folder::new();
        folder.write("worktodo-1.txt", format!("{line}\n"));
        folder.run(&format!("{flag} 4441"), 0);
        assert!(folder.json_lines("results-1.txt")[0]["aid"] == AID && folder.read("worktodo-1.txt").is_empty());
    }
}

#[test]
fn a_test_from_the_command_line_leaves_its_saves_to_another_kind_of_prp_line() {
    let folder = Folder::with_work("PRP=1,2,10007,-1,\"240169\"\n");
    folder.run("-iters 8000", 0);
    folder.run("-prp 10007", 0).says("the saves are kept");
    folder.run("-iters 3000", 0);
    assert_eq!(folder.results()[1]["known-factors"][0], "240169");
}

#[test]
fn a_factor_ends_the_tests_of_its_number_and_gives_their_assignments_back() {
    let mock = Mock::start(&[], "");
    let tests = format!("PRP={AID},20021\nTest=N/A,20021\n");
    mock.folder.write("worktodo.txt", format!("Pminus1=N/A,{FACTORED}\nTest=N/A,131\n{tests}"));
    mock.folder.write("worktodo-3.txt", "PRPDC=N/A,20021\n");
    mock.folder
        .run("-days 0 -checkIn 1h", 0)
        .says("because a factor has been found")
        .says("gave back the test of M20021");
    assert_eq!((mock.count("au"), &*mock.folder.read("worktodo-3.txt")), (1, ""));

    mock.folder.write("worktodo.txt", "PRP=N/A,20021\nPRP=N/A,1,2,20021,-1,\"24769300487\"\n");
    mock.run_offline("-iters 1", 0)
        .says("starting the PRP of M20021/24769300487")
        .never_says("starting the PRP of M20021\n");
}

#[test]
fn no_later_line_overtakes_a_test() {
    let later = "Pminus1=1,2,1009,-1,5,5\nPRP=1013\n";
    let begun = Folder::with_work("PRP=4441\n");
    begun.run("-iters 400", 0);
    let new = Folder::new();
    for folder in [&begun, &new] {
        folder.write("worktodo.txt", format!("B1=2,B2=2;PRP=1,2,4441,-1,60,1\n{later}"));
        folder.run("", 0);
    }
    assert_eq!(kinds(&begun)[..2], ["P-1 4441", "PRP-3 4441"]);
    assert_eq!(kinds(&new).last().unwrap(), "PRP-3 1013");

    let folder = Folder::with_work("PRP=4441\n");
    folder.run("-iters 400", 0);
    folder.write("worktodo.add", "PRP=1013\nPRP=1009\n");
    folder.run("-smallest", 0);
    assert_eq!(kinds(&folder), ["PRP-3 4441", "PRP-3 1009", "PRP-3 1013"]);
}

#[test]
fn work_that_cannot_run_here_is_neither_kept_nor_registered() {
    let mock = Mock::start(&["w=150&n=147000011&sf=80&saved=0"], "");
    let config = mock.folder.read("config.txt").replace("-engine cpu", "");
    mock.folder.write("config.txt", config);
    mock.folder.write("worktodo.txt", format!("PRP={AID},136279841\nPRP=82589933\n"));
    mock.folder.write("no-drivers/none", "");
    let mut command = mock.folder.command("-checkIn 1h");
    command.env("OCL_ICD_VENDORS", mock.folder.path("no-drivers"));
    let mut run = Run::start(command);
    run.wait_for("gave back the PRP of M136279841");
    assert_eq!((mock.count("ra"), &*mock.folder.read("worktodo.txt")), (0, "PRP=82589933\n"));
    mock.folder.write("worktodo.txt", "");
    run.wait_for("M147000011 cannot run here");
    eventually("the offer goes back", || mock.accepted("au").len() == 1);
}
