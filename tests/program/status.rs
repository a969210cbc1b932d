//! The status as other programs read it.

use serde_json::{Value, json};

use crate::harness::{Folder, eventually};

fn status(folder: &Folder) -> Value {
    serde_json::from_str(&folder.read("status-0.json")).unwrap_or_default()
}

fn edit_status(folder: &Folder, field: &str, value: Value) {
    let mut status = status(folder);
    status[field] = value;
    folder.write("status-0.json", status.to_string());
}

#[test]
fn the_status_moves_between_log_lines() {
    let folder = Folder::new();
    let mut run = folder.start("-prp 216091 -block 100 -log 1000000");
    run.wait_for_progress();
    eventually("it has passed the last log line", || status(&folder)["task"]["steps_done"].as_u64() > Some(200));
    let task = &status(&folder)["task"];
    let steps_left = task["steps_total"].as_f64().unwrap() - task["steps_done"].as_f64().unwrap();
    let expected = steps_left * task["microseconds_per_step"].as_f64().unwrap() / 1e6;
    assert!((task["eta_seconds"].as_f64().unwrap() / expected - 1.0).abs() < 0.01, "{task}");
    folder.write("stop.txt", "");
    assert_eq!(run.ends_with(3).progress().len(), 2);
}

#[test]
fn json_and_prometheus_have_every_worker_and_keep_text_as_text() {
    let folder = Folder::new();
    folder.run("-prp 1277 -block 100 -iters 400", 0);
    edit_status(&folder, "device", json!("A \"card\"\\\nname"));
    let answer: Value = serde_json::from_str(&folder.run("-status -format JSON", 0).0).unwrap();
    let worker = &answer["workers"][0];
    assert_eq!(json!([worker["folder"], worker["state"], worker["task"]["steps_done"]]), json!([".", "stopped", 400]));
    assert_eq!(json!([worker["device"], answer["troubles"]]), json!(["A \"card\"\\\nname", []]));

    let metrics = folder.run("-status . . -format prometheus", 0);
    metrics.says(r#"device="A \"card\"\\\nname",state="stopped",stage="PRP"} 1"#).never_says("remaining");
    assert_eq!(metrics.0.matches("prpll_task_exponent{folder=\".\",worker=\"0\"} 1277\n").count(), 1);
    folder.run("-status -format xml", 2);
    folder.run("-format json", 2).says("-status");
}

#[test]
fn the_check_fails_for_each_kind_of_trouble() {
    let folder = Folder::new();
    folder.run("-status -check", 7).says("no worker has run here");
    let troubles = [
        ("troubles", json!(["PrimeNet: cannot send a result"]), "cannot send"),
        ("state", json!("failed"), "has failed"),
        ("state", json!("working"), "has not been heard from"),
    ];
    for (field, value, complaint) in troubles {
        folder.run("-prp 127", 0);
        edit_status(&folder, "updated_unix_seconds", json!(1_000_000));
        folder.run("-status -check", 0).never_says("Trouble");
        edit_status(&folder, field, value);
        folder.run("-status", 0).says(complaint);
        folder.run("-status -check -format json", 7).says(complaint);
        folder.run("-status -check -format prometheus", 7).says("prpll_troubles{folder=\".\"} 1");
    }
}

#[test]
fn a_report_on_a_folder_is_written_into_it() {
    let folder = Folder::new();
    folder.write("far/config.txt", "-engine cpu -results mine.txt");
    folder.run("-dir far -prp 1279", 0);
    folder.run("-report far", 0);
    assert!(folder.read("far/report.html").contains("1279") && !folder.has("report.html"));
}
