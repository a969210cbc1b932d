//! Settings that change while prpll runs, or that differ between its workers.

use chrono::{Days, Local};

use crate::harness::{Folder, NIMBLE, Run, eventually};
use crate::mock::Mock;
use crate::oracle;

fn day_after_tomorrow() -> String {
    (Local::now() + Days::new(2)).format("%A").to_string()
}

#[test]
fn a_saved_config_takes_effect_and_a_broken_one_is_a_trouble() {
    let folder = Folder::with_work("PRP=2000003\n");
    let mut run = folder.start(NIMBLE);
    run.wait_for_progress();
    folder.configure(&format!("-hours {} -workers 2", day_after_tomorrow()));
    run.wait_for("-workers is now 2, but that needs a restart");
    run.wait_for("paused outside -hours");

    for (broken, cause) in [("-throttle fast", "line 1"), ("-throttle 10,20,30", "has 3 values")] {
        folder.write("config.txt", format!("-engine cpu {broken}"));
        run.wait_for("the old settings stay");
        eventually("it is a trouble", || folder.status()["troubles"].to_string().contains(cause));
        assert_eq!(folder.status()["workers"][0]["state"], "paused");
    }
    folder.write("config.txt", "\u{feff}-ENGINE cpu\r\n");
    run.wait_for("-hours is no longer given");
    run.wait_for("the pause is over");
    eventually("the trouble is over", || folder.status()["troubles"].as_array().unwrap().is_empty());
}

#[test]
fn a_limit_on_the_temperature_comes_and_goes_within_a_task() {
    let folder = Folder::with_work("PRP=2000003\n");
    folder.write("sensors/hwmon/hwmon0/temp1_input", "85000\n");
    let mut command = folder.command(NIMBLE);
    command.env("PRPLL_SENSORS", folder.path("sensors"));
    let mut run = Run::start(command);
    run.wait_for_progress();
    folder.configure("-maxTemp 70");
    run.wait_for("the card is at 85 C");
    folder.configure("-maxTemp 90");
    run.wait_for("-maxTemp is now 90");
    run.wait_for_progress();
    assert_eq!(folder.read("gpuowl.log").matches("starting the").count(), 1);
}

#[test]
fn the_server_hears_of_a_new_kind_of_work_and_days_0_ends_the_run() {
    let mock = Mock::start(&[], "");
    let mut run = mock.folder.start("-workers 2");
    run.wait_for("cannot get work");
    mock.folder.configure("-workPref 4,100");
    eventually("each worker has its own", || mock.values("po", "c").ends_with(&["0".into(), "1".into()]));
    assert!(mock.values("po", "w").ends_with(&["4".into(), "150".into()]));
    mock.folder.configure("-days 0");
    run.ends_with(0);
}

#[test]
fn each_worker_runs_its_own_kind_of_first_test() {
    let mock = Mock::start(&["w=150&n=1277&saved=0", "w=150&n=1283&saved=0"], "");
    mock.folder.write("pause.txt", "");
    mock.folder.start("-workers 2 -workPref 150,100").wait_for("M1283 to");
    assert!(
        mock.folder.read("worktodo-0.txt").starts_with("PRP=")
            && mock.folder.read("worktodo-1.txt").starts_with("Test=")
    );
}

#[test]
fn each_worker_keeps_to_its_own_limits() {
    let folder = Folder::new();
    folder.write("worktodo-0.txt", "PRP=1277\n");
    folder.write("worktodo-1.txt", "PRP=1283\n");
    folder.run("-workers 2 -maxAlloc 1G,2G,3G", 2).says("-maxAlloc has 3 values");
    folder.write("sensors/hwmon/hwmon0/temp1_input", "85000\n");
    let mut command = folder.command("-workers 2 -maxTemp 70,90 -throttle 50,100 -maxAlloc 1G,0");
    command.env("PRPLL_SENSORS", folder.path("sensors"));
    Run::start(command).wait_for("M1283 is composite");
    assert!(!folder.has("results-0.txt"));
}

#[test]
fn unreserving_beside_a_running_prpll_stops_that_task() {
    let mock = Mock::start(&[], "");
    mock.folder.write("worktodo.txt", "PRP=2000003\nPRP=1277\nPRP=N/A,1283\n");
    let mut run = mock.folder.start(&format!("{NIMBLE} -days 0"));
    eventually("it has begun", || !mock.folder.list("2000003", ".prp").is_empty() && mock.count("ap") > 1);
    mock.folder.run("-unreserve all", 0).says("gave back the PRP of M1277").says("is kept");
    mock.folder.run("-unreserve 2000003", 0);
    run.wait_for("its assignment has been given back");
    run.ends_with(0);
    assert_eq!(mock.accepted("au").len(), 2);
    oracle::assert_right(&mock.folder.results(), &[1283]);
}

#[test]
fn a_laptop_pauses_on_its_battery_unless_told_otherwise() {
    let folder = Folder::new();
    folder.write("battery", "Discharging\n");
    folder.run("-prp 127 -onBattery", 0);
    let mut run = folder.start("-prp 1277");
    run.wait_for("on its battery");
    folder.write("battery", "Charging\n");
    run.ends_with(0);
}

#[test]
fn an_upload_that_is_held_to_a_rate_arrives_whole() {
    let mock = Mock::start(&[], "");
    mock.folder.run("-prp 4441 -proof 3 -uploadRate 1K/s", 0);
    assert!(mock.accepted("chunk").len() == 1 && mock.folder.list("proof", "").is_empty());
    mock.folder.run("-uploadRate 500", 2).says("with its unit");
}
