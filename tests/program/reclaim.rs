//! Giving back the lines that a dead computer drew from a pool.

use std::fs;

use crate::harness::Folder;
use crate::oracle;

const LINE: &str = "PRP=0123456789ABCDEF0123456789ABCDEF,1,2,1277,-1\n";

/// The folder `dead` has drawn the line and begun its test.
fn with_drawn_line() -> Folder {
    let folder = Folder::new();
    folder.write("pool/config.txt", "-engine cpu -block 100");
    folder.write("pool/worktodo.txt", LINE);
    folder.write("dead/config.txt", "-pool ../pool");
    folder.write("alive/config.txt", "-pool ../pool");
    folder.run("-dir dead -iters 200", 0);
    assert_eq!(folder.read("pool/worktodo.txt"), "");
    folder
}

#[test]
fn a_line_comes_back_although_its_computer_is_gone() {
    let folder = with_drawn_line();
    fs::remove_dir_all(folder.path("dead")).unwrap();
    let list = folder.run("-pool pool -reclaim", 0).says("M1277, drawn at").0.clone();
    let computer = list.split(" by ").nth(1).unwrap().split(' ').next().unwrap();

    folder.run("-pool pool -reclaim 1279", 2);
    folder.run(&format!("-dir alive -reclaim {computer}"), 0).says("Given back: M1277");
    folder.run("-pool pool -reclaim 1277", 2);
    assert_eq!(folder.read("pool/worktodo.txt"), LINE);

    folder.run("-dir alive", 0);
    oracle::assert_right(&folder.json_lines("alive/results.txt"), &[1277]);
    folder.run("-pool pool -reclaim", 0).says("No worker has a line");
}

#[test]
fn a_computer_that_comes_back_does_not_run_the_line_too() {
    let folder = with_drawn_line();
    folder.run("-pool pool -reclaim M1277", 0);
    folder.run("-dir alive", 0);
    folder.run("-dir dead", 0).says("has been given back");
    assert!(folder.has("alive/results.txt") && !folder.has("dead/results.txt"));
    assert!(folder.list("pool/.prpll/drawn", "").is_empty());
}

#[test]
fn a_worker_that_is_seen_to_run_keeps_its_line() {
    let folder = with_drawn_line();
    folder.write("dead/pause.txt", "");
    let mut run = folder.start("-dir dead");
    run.wait_for("paused");
    folder.run("-pool pool -reclaim 1277", 6).says("M1277 is not given back");
    assert_eq!(folder.read("pool/worktodo.txt"), "");
    folder.run("-reclaim", 2).says("add -pool");
}
