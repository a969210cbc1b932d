//! Several workers, several processes, and waiting for work.

use crate::harness::{Folder, kill_until_done};
use crate::oracle;

#[test]
fn each_worker_has_its_own_files_and_signs_its_lines() {
    let folder = Folder::new();
    folder.write("worktodo-0.txt", "PRP=1277\n");
    folder.write("worktodo-1.txt", "Test=1283\n");
    folder.run("-workers 2", 0).says("[0] 1277 M1277 is composite").says("[1] 1283 M1283 is composite");
    oracle::assert_right(&folder.json_lines("results-0.txt"), &[1277]);
    oracle::assert_right(&folder.json_lines("results-1.txt"), &[1283]);
    assert!(folder.read("gpuowl-1.log").contains("M1283") && !folder.read("gpuowl-1.log").contains("M1277"));
}

#[test]
fn two_workers_take_turns_at_one_exponent() {
    let folder = Folder::new();
    folder.write("worktodo-0.txt", "PRP=4441\n");
    folder.write("worktodo-1.txt", "PRP=4441\n");
    folder.run("-workers 2", 0).never_says("Warning");
    oracle::assert_right(&folder.results(), &[4441, 4441]);
}

#[test]
fn a_pool_is_shared_by_workers_and_processes_through_kills() {
    let exponents: Vec<_> = oracle::primes_from(1500).take(40).collect();
    let (pool, folders) = (Folder::with_work(&oracle::mixed_lines(&exponents)), [Folder::new(), Folder::new()]);
    let flags = &format!("-workers 2 -pool {}", pool.path("").display());
    std::thread::scope(|scope| {
        for (folder, seed) in folders.iter().zip(1..) {
            scope.spawn(move || assert!(kill_until_done(folder, flags, seed) > 0));
        }
    });
    oracle::assert_right(&folders.each_ref().map(Folder::results).concat(), &exponents);
    assert_eq!(pool.read("worktodo.txt"), "");
}

#[test]
fn wait_picks_up_new_work_under_either_name() {
    let folder = Folder::new();
    let mut run = folder.start("-wait");
    run.wait_for("waiting for work in worktodo.txt");
    folder.write("worktodo.add", "PRP=1277");
    run.wait_for("waiting for work in worktodo.txt");
    folder.write("worktodo-0.txt", "PRP=1283\n");
    run.wait_for("waiting for work in worktodo-0.txt");
    folder.write("stop.txt", "");
    run.ends_with(3);
    oracle::assert_right(&folder.json_lines("results.txt"), &[1277]);
    oracle::assert_right(&folder.json_lines("results-0.txt"), &[1283]);
}

#[test]
fn work_that_no_worker_reads_is_pointed_out() {
    let folder = Folder::with_work("PRP=1277\n");
    folder.write("worktodo-0.txt", "");
    folder.write("worktodo-1.txt", "PRP=1283\n");
    folder.write("worktodo-2.txt", "");
    folder.run("", 0).says("worktodo.txt has work").says("worktodo-1.txt has work").never_says("worktodo-2.txt");
}

#[test]
fn prime95s_headings_and_settings_are_named() {
    let folder = Folder::with_work("\u{feff}[Worker #1]\r\nPRP=1277\r\n[Worker #2]\r\nPRP=1283\r\n");
    folder.write("prime.txt", "V5UserID=ada\n");
    folder.write("p0004441", "a save of Prime95's");
    folder.run("", 0).says("has [Worker] headings").says("prime.txt is not read").says("p0004441 is left alone");
    oracle::assert_right(&folder.results(), &[1277, 1283]);
}
