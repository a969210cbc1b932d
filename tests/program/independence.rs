//! A new test of an exponent owes nothing to an earlier one, and a test that has ended is not run again by mistake.

use std::fs;

use crate::harness::{Folder, eventually};
use crate::oracle;

#[test]
fn a_second_test_starts_anew_and_the_first_ones_saves_are_kept() {
    for (flags, saves) in [("-ll 4423", "ll-4423"), ("-prp 4423", "4423"), ("-ll 4441 -noclean", "ll-4441")] {
        let folder = Folder::new();
        folder.run(&format!("{flags} -shift 5"), 0);
        let kept: Vec<_> = folder.list(saves, "").iter().filter_map(|name| fs::read(folder.path(name)).ok()).collect();
        assert!(!kept.is_empty());
        folder.run(&format!("{flags} -shift 77 -iters 1000"), 0).never_says("resuming");
        folder.run(flags, 0).says("OK      1000 on-load");
        let moved = folder.list(&format!("{saves}/finished-1"), "");
        assert_eq!(moved.iter().map(|name| fs::read(folder.path(name)).unwrap()).collect::<Vec<_>>(), kept);
        let [first, second] = &folder.results()[..] else { panic!("two results") };
        assert!(first["res64"] == second["res64"] && (second["worktype"] != "LL" || second["shift-count"] == 77));
    }
}

#[test]
fn another_programs_save_serves_one_test_only() {
    let folder = Folder::new();
    folder.run("-prp 4441 -iters 1000 -proof 0", 0);
    // A file of gpuowl 6 is ours without the checksum, under another name and header.
    let ours = fs::read(folder.path("4441/4441-000001000.prp")).unwrap();
    let residue = &ours[ours.iter().position(|&byte| byte == b'\n').unwrap() + 5..][..556];
    let header = format!("OWL PRP 10 4441 1000 200 {} 0\n", oracle::prp_after(4441, 1000));
    fs::remove_dir_all(folder.path("4441")).unwrap();
    folder.write("4441/4441.owl", [header.as_bytes(), residue].concat());
    folder.run("-prp 4441", 0).says("resuming from 4441/4441.owl");
    folder.run("-prp 4441", 0).says("belongs to a test that has finished").never_says("resuming");
    oracle::assert_right(&folder.results(), &[4441, 4441]);
}

#[test]
fn from_still_reaches_the_saves_of_a_prime() {
    let folder = Folder::new();
    folder.run("-prp 4423", 0);
    folder.run("-prp 4423 -from 4423", 0).says("OK      4400 on-load");
}

#[test]
fn a_command_that_was_killed_at_its_end_is_not_run_again_but_another_is() {
    for (first, second, results) in [
        ("-prp 1277", "-prp 1277", 1),
        ("-pm1 1277 -B1 50", "-pm1 1277 -B1 50", 1),
        ("-pm1 1277 -B1 50", "-pm1 1277 -B1 60", 2),
        ("-ll 1277 -shift 1", "-ll 1277 -shift 2", 2),
        ("-prp 1277", "-ll 1277", 2),
    ] {
        let folder = Folder::new();
        folder.write("results.txt.lck", "");
        let run = folder.start(first);
        eventually("the result is in the journal", || folder.has(".prpll/worktodo.txt.journal"));
        drop(run);
        fs::remove_file(folder.path("results.txt.lck")).unwrap();
        folder.run(second, 0);
        assert_eq!(folder.results().len(), results, "{first}, then {second}");
    }
}

#[test]
fn a_result_in_the_journal_of_a_worker_that_no_longer_runs_is_written() {
    let folder = Folder::new();
    folder.write("worktodo-1.txt", "PRP=1277\n");
    folder.write("results-1.txt.lck", "");
    let run = folder.start("-workers 2");
    eventually("the result is in the journal", || folder.has(".prpll/worktodo-1.txt.journal"));
    drop(run);
    fs::remove_file(folder.path("results-1.txt.lck")).unwrap();
    folder.run("", 0).never_says("has work");
    oracle::assert_right(&folder.results(), &[1277]);
}
