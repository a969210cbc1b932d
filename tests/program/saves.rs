//! Going on after a stop, a kill, damage or a full disk.

use crate::harness::{Folder, kill_until_done};
use crate::oracle::{self, M10007_PROOF_MD5, M10007_RES64};

const LINE: &str = "PRP=1,2,10007,-1\n";

fn stopped_at_2000() -> Folder {
    let folder = Folder::with_work(LINE);
    folder.run("-iters 2000 -block 500 -proof 4", 0);
    assert_eq!(folder.list("10007", ".prp"), ["10007/10007-000001000.prp", "10007/10007-000002000.prp"]);
    folder
}

#[test]
fn iters_stops_and_the_next_start_goes_on() {
    let folder = stopped_at_2000();
    assert_eq!((folder.read("worktodo.txt").as_str(), folder.results().len()), (LINE, 0));
    folder.run("-proof 4", 0).says("OK      2000 on-load");
    assert_eq!(folder.only_result()["proof"]["md5"], M10007_PROOF_MD5);
}

#[test]
fn iters_counts_across_tasks() {
    let folder = Folder::with_work(&format!("PRP=1,2,997,-1\n{LINE}"));
    folder.run("-iters 3000 -block 100", 0);
    assert_eq!(folder.list("10007", ".prp").last().unwrap(), "10007/10007-000002000.prp");
}

#[test]
fn from_goes_back_to_an_older_save() {
    let folder = stopped_at_2000();
    folder.run("-from 1500", 0).says("OK      1000 on-load");
    assert_eq!(folder.only_result()["res64"], M10007_RES64);
}

#[test]
fn saves_come_by_the_clock_and_only_the_newest_are_kept() {
    let folder = Folder::new();
    folder.run("-prp 10007 -block 100 -iters 1000 -saveEvery 1us -save 2", 0);
    assert_eq!(folder.list("10007", ".prp"), ["10007/10007-000000900.prp", "10007/10007-000001000.prp"]);
}

#[test]
fn noclean_keeps_the_saves_of_a_finished_test() {
    let folder = Folder::new();
    folder.run("-prp 1277 -noclean", 0);
    assert!(!folder.list("1277", ".prp").is_empty());
}

#[test]
fn a_damaged_save_is_set_aside_for_the_one_before() {
    let folder = stopped_at_2000();
    folder.flip_a_bit("10007/10007-000002000.prp");
    folder.run("", 0).says("cannot use 10007/10007-000002000.prp").says("OK      1000 on-load");
    assert_eq!(folder.only_result()["res64"], M10007_RES64);
    assert!(folder.has("10007/10007-000002000.prp.bad"));
}

#[test]
fn a_save_that_only_the_arithmetic_shows_wrong_is_set_aside_too() {
    let folder = stopped_at_2000();
    let name = "10007/10007-000002000.prp";
    let bytes = std::fs::read(folder.path(name)).unwrap();
    // Without our trailer it is PRPLL's file, whose CRC does not cover the header.
    let header_length = bytes.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    let header = str::from_utf8(&bytes[..header_length]).unwrap();
    let header = header.replace(&oracle::prp_after(10007, 2000), "0123456789abcdef");
    folder.write(name, [header.as_bytes(), &bytes[header_length..][..4 + 1252]].concat());
    folder.run("", 0).says("does not match its res64").says("OK      1000 on-load");
    assert_eq!(folder.only_result()["res64"], M10007_RES64);
}

#[test]
fn with_no_usable_save_the_files_stay_and_other_work_goes_on() {
    let folder = stopped_at_2000();
    folder.write("10007/10007-000001000.prp", "");
    folder.flip_a_bit("10007/10007-000002000.prp");
    folder.write("worktodo.add", "PRP=127\n");
    folder.run("", 2).says("no save of the PRP of M10007 is usable");
    assert_eq!(folder.only_result()["exponent"], 127);
    assert_eq!((folder.list("10007", ".bad").len(), folder.read("worktodo.txt").as_str()), (2, LINE));
    folder.run("", 0).says("starts from the beginning");
    assert_eq!(folder.results()[1]["res64"], M10007_RES64);
}

#[test]
fn under_wait_a_test_with_no_usable_save_starts_again() {
    let folder = stopped_at_2000();
    folder.list("10007", ".prp").iter().for_each(|name| folder.flip_a_bit(name));
    let mut run = folder.start("-wait");
    run.wait_for("starts from the beginning");
    run.wait_for(M10007_RES64);
}

#[test]
fn after_kills_at_any_moment_each_result_is_written_once() {
    let exponents: Vec<_> = oracle::primes_from(2000).take(24).collect();
    let folder = Folder::with_work(&oracle::mixed_lines(&exponents));
    let kills = kill_until_done(&folder, "-saveEvery 2ms -block 50", 1);
    assert!(kills >= 3 && folder.read("gpuowl.log").contains("resuming from"), "{kills} kills, or no save was used");
    let results = folder.results();
    oracle::assert_right(&results, &exponents);
    assert!(results.iter().all(|result| result["worktype"] == "LL" || result["proof"].is_object()));
    assert_eq!(folder.list("proof", "").len(), 16);
    assert_eq!(folder.read("worktodo.txt"), "");
}

/// A limit on file size stands in for a full disk, since it needs no privileges.
#[cfg(target_os = "linux")]
mod full_disk {
    use std::process::Command;

    use super::*;
    use crate::harness::Run;

    fn limit_file_size(run: &Run, bytes: &str) {
        let arguments = [format!("--pid={}", run.id()), format!("--fsize={bytes}:")];
        assert!(Command::new("prlimit").args(arguments).status().unwrap().success());
    }

    #[test]
    fn at_the_start_it_is_an_error_that_harms_no_save() {
        let folder = stopped_at_2000();
        let before = folder.list("10007", "");
        Run::start(folder.command_under(&["prlimit", "--fsize=1000"], "")).ends_with(5).says("the disk is full");
        assert_eq!(folder.list("10007", ""), before);
        folder.run("-proof 4", 0).says("OK      2000 on-load");
        assert_eq!(folder.only_result()["proof"]["md5"], M10007_PROOF_MD5);
    }

    #[test]
    fn later_the_work_goes_on_and_the_writing_catches_up() {
        let folder = Folder::new();
        let mut run = folder.start("-prp 86243 -saveEvery 50ms -block 100 -proof 9");
        run.wait_for_progress();
        run.wait_for_progress();
        limit_file_size(&run, "1000");
        run.wait_for("the disk is full");
        (0..5).for_each(|_| run.wait_for_progress());
        limit_file_size(&run, "unlimited");
        run.wait_for("writing works again");
        run.signal("TERM");
        run.ends_with(3);
        folder.run("-prp 86243 -proof 9 -iters 100", 0).never_says("Warning");
    }

    #[test]
    fn a_stop_that_cannot_be_saved_says_so() {
        let folder = Folder::new();
        let mut run = folder.start("-prp 86243 -log 500");
        run.wait_for_progress();
        run.wait_for_progress();
        limit_file_size(&run, "1000");
        run.signal("TERM");
        run.ends_with(5).says("the disk is full").never_says("start again to go on");
    }

    #[test]
    fn a_result_that_cannot_be_written_is_written_by_the_next_start() {
        let folder = Folder::with_work("PRP=1,2,1277,-1\n");
        let earlier = "{}\n".repeat(3300);
        folder.write("results.txt", &earlier);
        Run::start(folder.command_under(&["prlimit", "--fsize=10000"], "")).ends_with(5).says("the disk is full");
        assert_eq!(folder.read("results.txt"), earlier);
        assert_eq!(folder.read("worktodo.txt"), "PRP=1,2,1277,-1\n");
        folder.run("", 0).never_says("on-load");
        oracle::assert_right(&folder.results()[3300..], &[1277]);
    }
}
