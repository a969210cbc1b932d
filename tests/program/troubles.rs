//! Whatever keeps a worker from working, or has cost it work, shows in the status with its cause and is an event.

use std::fs;

use crate::harness::{Folder, Run, eventually};

fn with_hook(folder: Folder) -> Folder {
    folder.write("hook.sh", "cat >> events.jsonl");
    folder.write("config.txt", "-engine cpu -onEvent \"sh hook.sh\"");
    folder
}

#[track_caller]
fn wait_for_trouble(folder: &Folder, text: &str) {
    let is_told = |line: &str| line.contains(r#""event":"error""#) && line.contains(text);
    eventually(text, || {
        folder.read("status-0.json").contains(text) && folder.read("events.jsonl").lines().any(is_told)
    });
    folder.run("-status -check", 7).says(text);
}

fn wait_until_well(folder: &Folder) {
    eventually("the trouble is over", || folder.read("status-0.json").contains(r#""troubles": []"#));
}

#[test]
fn a_stale_lock_is_a_trouble_until_it_is_deleted() {
    let folder = with_hook(Folder::with_work("PRP=1009\n"));
    folder.write("results.txt.lck", "");
    let _run = folder.start("-wait");
    wait_for_trouble(&folder, "waiting for results.txt.lck");
    fs::remove_file(folder.path("results.txt.lck")).unwrap();
    wait_until_well(&folder);
}

#[test]
fn a_start_from_the_beginning_after_damaged_saves_is_a_trouble_until_they_are_deleted() {
    let folder = with_hook(Folder::with_work("PRP=1277\n"));
    folder.run("-iters 200 -block 100", 0);
    folder.list("1277", ".prp").iter().for_each(|name| folder.flip_a_bit(name));
    let _run = folder.start("-wait");
    wait_for_trouble(&folder, "starts from the beginning");
    folder.list("1277", ".bad").iter().for_each(|name| fs::remove_file(folder.path(name)).unwrap());
    wait_until_well(&folder);
}

#[test]
fn an_idle_worker_beside_work_that_it_does_not_read_is_a_trouble() {
    for name in ["work-0.txt", "worktodo-1.txt", "worktodo-2.add", "worktodo.txt.txt", "worktodo.ini"] {
        let folder = with_hook(Folder::new());
        folder.write(name, "PRP=127\n");
        folder.run("", 0).says(name);
        wait_for_trouble(&folder, name);
    }
}

#[test]
fn a_failure_to_start_is_a_trouble() {
    let folder = with_hook(Folder::with_work("PRP=1009\n"));
    folder.run("-iters 100", 0);
    folder.start_with_faults("nonsense", "").ends_with(2);
    wait_for_trouble(&folder, "is no fault");
    folder.configure("-log often");
    folder.run("", 2);
    folder.run("-status -check", 7).says("config.txt: line 2");
    folder.run("-report", 0);
}

#[test]
fn a_worker_that_has_nothing_to_do_takes_up_work_again_while_another_runs() {
    let folder = Folder::new();
    folder.write("worktodo-0.txt", "PRP=1009\nPRP=1013\n");
    folder.write("worktodo-1.txt", "PRP=2000003\n");
    folder.write("finish.txt", "");
    let mut run = folder.start("-workers 2 -throttle 20 -proof 0 -block 10");
    run.wait_for("taking no more work");
    fs::remove_file(folder.path("finish.txt")).unwrap();
    run.wait_for("M1013 is composite");
    folder.write("worktodo-0.add", "PRP=1019\n");
    run.wait_for("M1019 is composite");
}

#[cfg(target_os = "linux")]
#[test]
fn a_worker_that_cannot_write_its_status_is_not_taken_for_dead() {
    let folder = with_hook(Folder::new());
    let mut run = folder.start("-wait");
    eventually("there is a status", || folder.read("status-0.json").contains("waiting"));
    run.signal("STOP");
    let mut status: serde_json::Value = serde_json::from_str(&folder.read("status-0.json")).unwrap();
    status["updated_unix_seconds"] = 1.into();
    folder.write("status-0.json", status.to_string());
    folder.run("-status -check", 7).says("cannot write to the disk");

    // No new file can be made under this name, as on a full disk.
    fs::create_dir(folder.path("status-0.new")).unwrap();
    run.signal("CONT");
    folder.write("worktodo.add", "PRP=10005\n");
    run.wait_for("is not prime");
    wait_for_trouble(&folder, "10005 is not prime");
}

#[cfg(target_os = "linux")]
#[test]
fn results_are_written_where_files_can_be_neither_linked_nor_renamed_without_replacing() {
    let folder = Folder::with_work("PRP=1009\n");
    let cloud_drive = [
        "strace",
        "-f",
        "-o",
        "calls",
        "-e",
        "trace=renameat2,link,linkat",
        "-e",
        "inject=renameat2,link,linkat:error=EINVAL",
    ];
    Run::start(folder.command_under(&cloud_drive, "")).ends_with(0);
    assert!(folder.read("calls").contains("INJECTED") && folder.results().len() == 1);
}
