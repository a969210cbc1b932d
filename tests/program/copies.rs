//! A copy of a work folder that is taken during a run, as by rsync or rclone, resumes elsewhere.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use crate::harness::{Folder, eventually};
use crate::oracle;

/// Copies one entry after another, in any order and with pauses. Files may vanish or change meanwhile.
fn copy_slowly(from: &Path, to: &Path, random: &mut fastrand::Rng) {
    let mut entries: Vec<_> = fs::read_dir(from).into_iter().flatten().flatten().collect();
    random.shuffle(&mut entries);
    fs::create_dir_all(to).unwrap();
    for entry in entries {
        sleep(Duration::from_millis(random.u64(0..15)));
        match fs::read(entry.path()) {
            Ok(bytes) => fs::write(to.join(entry.file_name()), bytes).unwrap(),
            Err(_) if entry.path().is_dir() => copy_slowly(&entry.path(), &to.join(entry.file_name()), random),
            Err(_) => {}
        }
    }
}

#[test]
fn copies_that_are_taken_under_load_end_with_each_result_once() {
    let is_prime = |n: &u32| (2..*n).all(|divisor| !n.is_multiple_of(divisor));
    let exponents: Vec<u32> = (1400..1700).filter(is_prime).collect();
    let line = |exponent: &u32| format!("{}={exponent}\n", if exponent % 4 == 1 { "PRP" } else { "Test" });
    let folder = Folder::with_work(&exponents.iter().map(line).collect::<String>());
    folder.configure("-proof 0 -block 100");
    folder.write("results.txt", "");
    let (_run, mut random) = (folder.start("-saveEvery 5ms -throttle 50"), fastrand::Rng::with_seed(1));
    let copies: Vec<_> = (1..=6)
        .map(|number| {
            eventually("the work goes on", || folder.read("results.txt").lines().count() >= 4 * number);
            let copy = Folder::new();
            copy_slowly(&folder.path(""), &copy.path(""), &mut random);
            copy
        })
        .collect();
    for copy in copies {
        copy.run("", 0);
        let mut results = copy.results();
        results.sort_by_key(|result| result["exponent"].as_u64());
        oracle::assert_right(&results, &exponents);
    }
}

#[test]
fn a_task_that_ends_between_any_two_files_of_a_copy_has_one_result() {
    let folder = Folder::with_work("B1=20,B2=100;PRP=1,2,1277,-1,30,1\nPRP=2000003\n");
    folder.configure("-proof 0 -block 10");
    folder.write("results.txt", "");
    folder.write("worktodo.txt.lck", "");
    let mut run = folder.start("");
    run.wait_for("no factor");
    let (before, after) = (Folder::new(), Folder::new());
    eventually("the result is in the journal", || folder.has(".prpll/worktodo.txt.journal"));
    before.copy_in(&folder.path(""), "");
    fs::remove_file(folder.path("worktodo.txt.lck")).unwrap();
    run.wait_for("starting the PRP of M2000003");
    drop(run);
    after.copy_in(&folder.path(""), "");

    for choice in 0..8 {
        let copy = Folder::new();
        for (bit, name) in [".prpll", "results.txt", "worktodo.txt"].into_iter().enumerate() {
            copy.copy_in(&[&before, &after][choice >> bit & 1].path(name), name);
        }
        copy.start("-proof 0 -block 10").wait_for("starting the PRP of M2000003");
        let kinds: Vec<_> = copy.results().iter().map(|result| result["worktype"].clone()).collect();
        assert!(kinds == ["P-1", "PRP-3"] && copy.read("worktodo.txt") == "PRP=2000003\n", "{choice}: {kinds:?}");
    }

    // In the folder itself, a missing line is the user's own doing.
    folder.write("worktodo.txt", "");
    folder.run("", 0).says("no work in");
}
