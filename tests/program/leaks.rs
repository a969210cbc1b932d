//! Nothing leaves the machine that the user would not expect.

use crate::harness::{AID, Folder};
use crate::mock::Mock;

#[test]
fn the_name_of_the_folder_is_in_no_result_and_no_request() {
    let mock = Mock::start(&[], "");
    let name = mock.folder.path("").file_name().unwrap().to_str().unwrap().to_owned();
    mock.run_offline("-ll 131", 0);
    assert!(!mock.folder.read("results.txt").contains(&name));
    // Earlier releases did write it.
    mock.folder
        .write("results.txt", mock.folder.read("results.txt").replacen('{', &format!("{{\"uid\":\"{name}\","), 1));
    mock.folder.run("-days 0", 0);
    assert!(mock.accepted("ar").len() == 1 && !mock.folder.read("calls.jsonl").contains(&name));
}

#[cfg(unix)]
#[test]
fn no_assignment_id_reaches_the_hook_the_status_or_the_report() {
    let folder = Folder::with_work(&format!("PRP={AID}0,127\nPRP=1,2,{AID},-1\nTest={AID},1277\n"));
    folder.write("hook.sh", "cat >> events.jsonl");
    folder.write("config.txt", "-engine cpu -onEvent \"sh hook.sh\"");
    std::os::unix::fs::symlink("/dev/full", folder.path("results.txt")).unwrap();
    folder.run("", 5);
    std::fs::remove_file(folder.path("results.txt")).unwrap();
    folder.run("", 2);
    folder.run("-report", 0);
    assert!(folder.only_result()["aid"] == AID && folder.read("events.jsonl").contains("res64"));
    for name in ["events.jsonl", "status-0.json", "report.html"] {
        assert!(folder.read(name).contains("skipping") && !folder.read(name).contains(&AID[..20]), "{name}");
    }
}

#[test]
fn a_result_of_injected_faults_is_marked_and_goes_only_from_a_test_to_its_stand_in() {
    let mock = Mock::start(&[], "");
    mock.folder.start_with_faults("flip,count=0", "-ll 1277 -iters 400").ends_with(0);
    mock.folder.run("-ll 1277", 8).says("made under PRPLL_FAULTS");
    let result = mock.folder.only_result();
    assert!(result["injected-faults"] == true && mock.count("ar") == 0);
    // AutoPrimeNet sends the lines that have this text.
    assert!(!result.to_string().contains("\"prpll\""));
    mock.folder.start_with_faults("flip,count=0", "-days 0").ends_with(0);
    mock.assert_each_result_arrived_once();
}

#[test]
fn the_example_lines_are_never_registered() {
    let mock = Mock::start(&[], "");
    mock.folder.write("worktodo.txt", include_str!("../../worktodo.example"));
    mock.folder.run("-days 0 -proof 0", 0);
    assert_eq!((mock.folder.results().len(), mock.count("ra")), (4, 0));
}
