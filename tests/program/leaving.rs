//! `-leave`, alone and beside a running prpll.

use crate::harness::{AID, Folder, eventually, kill_until_done};
use crate::mock::Mock;

const SAFE: &str = "may now be switched off or destroyed";

/// A folder whose first line has begun its P-1, and whose two other assignments have not begun.
fn with_a_begun_line() -> Mock {
    let mock = Mock::start(&["w=150&n=2377&sf=30&saved=1", "w=150&n=1283&saved=0", "w=101&n=1277&sf=60&p1=1"], "");
    mock.folder.configure("-B1 400 -B2 400 -block 100 -proof 3");
    mock.folder.write("worktodo.txt", "PRP=N/A,1009\n");
    mock.run_offline("", 0);
    mock.folder.write("pause.txt", "");
    mock.folder.start("").wait_for("M1277 to");
    std::fs::remove_file(mock.folder.path("pause.txt")).unwrap();
    mock.run_offline("-B1 400 -B2 400 -block 100 -iters 200", 0);
    mock
}

#[track_caller]
fn assert_all_is_settled(mock: &Mock) {
    let of_2377 = mock.folder.results().into_iter().filter(|result| result["exponent"] == 2377);
    assert_eq!(of_2377.map(|result| result["worktype"].clone()).collect::<Vec<_>>(), ["P-1", "PRP-3"]);
    mock.assert_each_result_arrived_once();
    assert_eq!((mock.accepted("au").len(), mock.accepted("chunk").len(), mock.folder.results().len()), (2, 2, 3));
    assert!(mock.folder.read("worktodo.txt").is_empty() && !mock.folder.has("leave.txt"));
}

#[test]
fn leaving_finishes_a_line_gives_the_rest_back_and_sends_everything() {
    let mock = with_a_begun_line();
    mock.folder.run("-leave", 0).says(SAFE);
    assert_all_is_settled(&mock);
}

#[test]
fn leaving_outlasts_kills() {
    let mock = with_a_begun_line();
    assert!(kill_until_done(&mock.folder, "-leave", 3) > 0);
    assert_all_is_settled(&mock);
}

#[test]
fn leaving_works_beside_a_running_prpll() {
    let mock = with_a_begun_line();
    mock.folder.write("pause.txt", "");
    let mut running = mock.folder.start("");
    running.wait_for("paused");
    let leaving = mock.folder.start("-leave");
    eventually("the rest goes back at once", || mock.accepted("au").len() == 2);
    std::fs::remove_file(mock.folder.path("pause.txt")).unwrap();
    running.ends_with(0).says(SAFE);
    leaving.ends_with(0).says(SAFE);
    assert_all_is_settled(&mock);
}

#[test]
fn it_is_never_called_safe_while_anything_would_be_lost() {
    let folder = Folder::with_work(&format!("PRP=1277\nPRP={AID},1283\n"));
    folder.run("-iters 200 -block 100", 0);
    let output = folder.run("-leave", 8);
    output.says("Do NOT destroy").says("result of M1277").says("proof of M1277").says("M1283 is still reserved");
    assert_eq!(folder.results().len(), 1);

    let mock = Mock::start(&[], &"ar:dropped ".repeat(200));
    mock.run_offline("-ll 1277", 0);
    mock.folder.run("-leave", 8).never_says(SAFE);
    assert!(mock.folder.has("leave.txt") && mock.count("ga") == 0);
}

#[test]
fn a_pause_does_not_hold_up_a_leave_that_has_nothing_to_finish() {
    let mock = Mock::start(&["w=150&n=1283&saved=0"], "");
    mock.folder.write("pause.txt", "");
    let mut running = mock.folder.start("");
    running.wait_for("added the PRP");
    mock.folder.write("leave.txt.txt", "");
    running.ends_with(0).says(SAFE);
    assert_eq!(mock.accepted("au").len(), 1);
}

#[test]
fn the_two_lines_of_one_assignment_are_finished_together() {
    let mock = Mock::start(&["w=150&n=2377&saved=0"], "");
    mock.folder.write("pause.txt", "");
    mock.folder.start("").wait_for("added the PRP");
    std::fs::remove_file(mock.folder.path("pause.txt")).unwrap();
    let test = mock.folder.read("worktodo.txt");
    mock.folder.write("worktodo.txt", format!("Pminus1={},1,2,2377,-1,400,400\n{test}", &test[4..36]));
    mock.run_offline("-block 100 -iters 200", 0);
    mock.folder.run("-unreserve all", 0).says("is kept");
    mock.folder.run("-leave", 0).says(SAFE);
    assert_eq!((mock.values("ar", "d"), mock.count("au")), (vec!["0".into(), "1".into()], 0));
}
