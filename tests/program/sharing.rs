//! Leaving the card, the disk and the time to the computer's owner.

use std::fs;

use serde_json::Value;

use crate::harness::{Folder, Run, eventually};
use crate::mock::Mock;
use crate::oracle;

fn state(folder: &Folder) -> Value {
    serde_json::from_str::<Value>(&folder.read("status-0.json")).unwrap_or_default()["state"].clone()
}

/// The card that `start_with_sensor` pretends to have.
fn set_temperature(folder: &Folder, celsius: u32) {
    folder.write("card/hwmon/hwmon0/temp1_input", format!("{celsius}000\n"));
}

fn start_with_sensor(folder: &Folder, flags: &str) -> Run {
    let mut command = folder.command(flags);
    command.env("PRPLL_SENSORS", folder.path("card"));
    Run::start(command)
}

#[test]
fn every_kind_of_task_outlasts_a_pause() {
    for flags in ["-prp 9941", "-ll 9941", "-pm1 9941 -B1 2000 -B2 2000"] {
        let folder = Folder::new();
        // The heat holds the task at its start, so that it cannot end before the pause is seen.
        set_temperature(&folder, 90);
        let mut run = start_with_sensor(&folder, &format!("{flags} -block 100 -maxTemp 70"));
        run.wait_for("above -maxTemp");
        folder.write("pause.txt", "");
        run.wait_for("paused until pause.txt is deleted");
        eventually("the status says so", || state(&folder) == "paused");
        folder.run("-status -check", 0);
        set_temperature(&folder, 40);
        assert!(folder.results().is_empty());

        fs::remove_file(folder.path("pause.txt")).unwrap();
        run.ends_with(0).says("the pause is over");
        assert_eq!(folder.only_result()["status"], if flags.contains("pm1") { "NF" } else { "P" });
    }
}

#[test]
fn a_pause_gives_up_the_device_and_loses_no_iteration() {
    let folder = Folder::on_device_0();
    let mut run = folder.start("-prp 21701 -engine fp64 -block 100 -throttle 5");
    run.wait_for_progress();
    for _ in 0..2 {
        folder.write("pause.txt", "");
        run.wait_for("paused until");
        let newest = folder.list("21701", ".prp").pop().unwrap();
        fs::remove_file(folder.path("pause.txt")).unwrap();
        run.wait_for(&format!("resuming from {newest}"));
        run.wait_for("FFT:");
        run.wait_for_progress();
    }
    folder.write("pause.txt", "");
    run.wait_for("paused until");
    folder.write("stop.txt", "");
    run.ends_with(3).never_says("EE ");
    assert!(folder.has("pause.txt"));
}

#[cfg(target_os = "linux")]
#[test]
fn the_work_waits_while_a_game_runs() {
    let folder = Folder::with_work("PRP=1,2,1277,-1\n");
    let name = format!("A-Long-Game-{}.exe", std::process::id());
    std::os::unix::fs::symlink("/bin/sleep", folder.path(&name)).unwrap();
    let mut game = std::process::Command::new(folder.path(&name)).arg("600").spawn().unwrap();
    let mut run = folder.start(&format!("-pauseWhile other,{}", name.to_lowercase().replace(".exe", "")));
    run.wait_for("paused while a-long-game");
    assert!(folder.results().is_empty());
    // A game that has ended and that nobody has waited for must not count.
    game.kill().unwrap();
    run.ends_with(0);
    game.wait().unwrap();
    oracle::assert_right(&folder.results(), &[1277]);
}

#[test]
fn throttled_work_gives_the_same_results() {
    let folder = Folder::with_work("PRP=1,2,1277,-1\nTest=1279\nPminus1=1,2,67,-1,100,3000\n");
    folder.run("-throttle 40% -maxTemp 70", 0).says("-maxTemp has no effect on CPU");
    let results = folder.results();
    oracle::assert_right(&results[..2], &[1277, 1279]);
    assert_eq!(results[2]["factors"][0], "193707721");
    for flags in ["-throttle 0", "-throttle 101", "-throttle 0.5", "-maxTemp 170"] {
        folder.run(flags, 2).says("give ");
    }
}

#[test]
fn a_hot_card_rests_until_it_is_cool_and_still_answers_a_stop() {
    let folder = Folder::new();
    set_temperature(&folder, 85);
    let mut run = start_with_sensor(&folder, "-prp 1277 -block 100 -maxTemp 70");
    run.wait_for("the card is at 85 C");
    folder.write("stop.txt", "");
    // Without the rest, this test would have ended long before the file is seen.
    run.ends_with(3);
    assert!(folder.results().is_empty());

    let mut run = start_with_sensor(&folder, "-prp 1277 -block 100 -maxTemp 70");
    run.wait_for("the card is at 85 C");
    set_temperature(&folder, 69);
    run.ends_with(0);
    oracle::assert_right(&folder.results(), &[1277]);
}

#[test]
fn the_finish_file_ends_the_run_after_one_task_and_outlasts_a_stop() {
    let folder = Folder::with_work("PRP=1,2,1277,-1\nPRP=1,2,1279,-1\n");
    folder.write("finish.txt", "");
    folder.run("-iters 200 -block 100", 0);
    assert!(folder.has("finish.txt") && folder.results().is_empty());
    folder.run("-wait", 0).says("as finish.txt asks");
    assert_eq!(folder.only_result()["exponent"], 1277);
    assert!(!folder.has("finish.txt") && folder.read("worktodo.txt") == "PRP=1,2,1279,-1\n");

    let mut run = folder.start("-wait");
    run.wait_for("waiting for work");
    folder.write("finish.txt", "");
    run.ends_with(0);
    assert!(!folder.has("finish.txt") && folder.results().len() == 2);
}

#[test]
fn a_finishing_run_sends_its_result_and_fetches_nothing() {
    let mock = Mock::start(&["w=150&n=1279"], "");
    mock.folder.write("worktodo.txt", "PRP=N/A,1,2,1277,-1\n");
    mock.folder.write("finish.txt", "");
    mock.folder.run("", 0);
    assert_eq!((mock.accepted("ar").len(), mock.count("ga")), (1, 0));
}

#[test]
fn primenet_is_asked_for_the_range_and_held_to_it() {
    let mock = Mock::start(&["w=150&n=2203", "w=150&n=1279"], "");
    let mut run = mock.folder.start("-minExp 1000 -maxExp 2e3");
    run.wait_for("outside -minExp and -maxExp");
    mock.wait_until_settled(1);
    assert_eq!(mock.folder.only_result()["exponent"], 1279);
    assert_eq!([&mock.values("ga", "min")[0], &mock.values("ga", "max")[0]], ["1000", "2000"]);
    assert_eq!(mock.accepted("au").len(), 1);
    mock.folder.run("-minExp 2000 -maxExp 1000", 2).says("-minExp is above -maxExp");
}

#[test]
fn the_residues_keep_within_the_disk_that_they_are_given() {
    let folder = Folder::new();
    folder.run("-prp 9941 -proof 6 -maxDisk 16K -keep proof", 0).says("raise -maxDisk");
    assert_eq!(folder.only_result()["proof"]["power"], 3);
    let sizes = folder.list("9941/proof", "").into_iter().map(|name| fs::metadata(folder.path(&name)).unwrap().len());
    assert!((1..=16 << 10).contains(&sizes.sum::<u64>()));
    folder.run("-prp 127 -maxDisk 20", 2).says("with its unit");
}

#[cfg(target_os = "linux")]
#[test]
fn a_game_that_renames_its_main_thread_is_still_seen() {
    let (folder, name) = (Folder::new(), format!("renamed-game-{}", std::process::id()));
    std::os::unix::fs::symlink("/bin/sh", folder.path(&name)).unwrap();
    let mut game = std::process::Command::new(folder.path(&name));
    game.args(["-c", "printf MainThread > /proc/$$/comm; echo renamed; read line"]).stdin(std::process::Stdio::piped());
    let mut game = Run::start(game);
    game.wait_for("renamed");
    folder.start(&format!("-prp 127 -pauseWhile {name}")).wait_for("paused while");
}
