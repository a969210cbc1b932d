//! `-export` and `-import`.

use std::fs;

use crate::harness::{AID, Folder};
use crate::mock::Mock;
use crate::oracle;

fn carry_over(from: &Folder, to: &Folder, exponent: u32, flags: &str) {
    from.run(&format!("-export {exponent} {} {flags}", to.path("").display()), 0).says("has left this folder");
    to.run(&format!("-import M{exponent}.prpll.tar"), 0).says("is queued in");
}

#[test]
fn a_moved_test_goes_on_with_its_assignment_and_its_whole_proof() {
    let (from, to) = (Folder::with_work(&format!("# mine\r\nPRP={AID},4441\r\nTest=127\r\n")), Folder::new());
    fs::create_dir(from.path("disk")).unwrap();
    from.run("-iters 3000 -proof 4 -tmpDir disk", 0);
    carry_over(&from, &to, 4441, "-tmpDir disk");
    assert!(from.read("worktodo.txt") == "# mine\r\nTest=127\r\n" && !from.has("4441") && !from.has("disk/4441"));
    to.run("-import M4441.prpll.tar", 2).says("already");
    to.run("-proof 4", 0).says("3000 on-load").never_says("Warning");
    oracle::assert_right(&to.results(), &[4441]);
    assert!(to.only_result()["aid"] == AID && to.only_result()["proof"]["power"] == 4);
    to.run("-import M4441.prpll.tar", 2).says("has finished");

    from.write("worktodo.txt", format!("PRP={AID},4441\n"));
    from.run("", 2).says("has been moved away");
}

#[test]
fn every_other_kind_of_task_moves_too() {
    for line in ["Test=4441", "Pminus1=1,2,4441,-1,2000,9000", "Cert=1,2,4441,-1,3000"] {
        let (from, to) = (Folder::with_work(line), Folder::new());
        from.write("M4441.cert", [&[3][..], &[0; 555]].concat());
        from.run("-iters 1000", 0);
        carry_over(&from, &to, 4441, "");
        to.run("", 0).says("resuming from");
        assert_eq!(to.results().len(), 1, "{line}");
    }
}

#[test]
fn a_p_minus_1_that_stays_behind_does_not_close_the_assignment_of_a_moved_test() {
    let mock = Mock::start(&[], "");
    mock.folder.write("worktodo.txt", "B1=20,B2=100;PRP=1,2,2377,-1,30,1\n");
    mock.folder.write("pause.txt", "");
    mock.folder.start("").wait_for("registered the");
    fs::remove_file(mock.folder.path("pause.txt")).unwrap();
    mock.folder.write("finish.txt", "");
    mock.run_offline("", 0);
    carry_over(&mock.folder, &Folder::new(), 2377, "");
    mock.folder.run("-days 0", 0);
    assert_eq!(mock.values("ar", "d"), ["0"]);
}

#[test]
fn a_move_that_cannot_be_made_changes_nothing() {
    let folder = Folder::with_work("PRP=2000003\n");
    folder.run("-export 1277", 2).says("no work file here has a line");
    folder.run("-import config.txt", 2).says("cannot import");
    folder.run("-import nothing.tar", 2);
    folder.run("-export 2000003 config.txt", 2).says("move it away");
    folder.run("-export 2000003 config.txt/below-a-file", 5);
    let mut run = folder.start("-block 10 -proof 0");
    run.wait_for("on-load");
    folder.run("-export 2000003", 6);
    assert_eq!((&*folder.read("worktodo.txt"), &*folder.read("config.txt")), ("PRP=2000003\n", "-engine cpu\n"));
}
