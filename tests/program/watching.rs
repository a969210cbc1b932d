//! The status file, the table and the page.

use serde_json::{Value, json};

use crate::harness::{Folder, eventually};

fn status(folder: &Folder) -> Value {
    serde_json::from_str(&folder.read("status-0.json")).unwrap_or_default()
}

#[test]
fn the_status_follows_a_run_from_outside_its_folder() {
    let (folder, other) = (Folder::new(), Folder::new());
    let run = folder.start("-prp 216091 -log 100");
    eventually("the status has a speed", || status(&folder)["task"]["microseconds_per_step"].is_number());
    let running = status(&folder);
    assert_eq!(json!([running["version"], running["state"], running["pid"]]), json!([1, "working", run.id()]));
    assert!(running["task"]["eta_seconds"].as_f64().unwrap() > 0.0);

    other.run("-prp 127", 0);
    other.run(&format!("-status . {}", folder.path("").display()), 0).says("finished").says("working   PRP M216091");
    folder.write("stop.txt", "");
    let last = run.ends_with(3).progress().pop().unwrap();
    let stopped = status(&folder);
    assert_eq!(json!([stopped["state"], stopped["task"]["steps_done"]]), json!(["stopped", last.iteration]));
}

#[test]
fn a_worker_that_died_is_not_shown_as_working() {
    let folder = Folder::new();
    folder.run("-prp 127", 0);
    let mut old = status(&folder);
    (old["state"], old["updated_unix_seconds"]) = (json!("working"), json!(1_000_000_000));
    folder.write("status-0.json", old.to_string());
    folder.write("status-1.json", "{\"vers");
    folder.run("-status", 0).says("silent").says("status-1.json is damaged");
}

#[test]
fn the_report_shows_errors_and_keeps_text_as_text() {
    let folder = Folder::with_work("PRP=4441\n");
    folder.start_with_faults("flip,after=900,every=1,count=1", "-user <script>alert(1)</script>").ends_with(0);
    folder.write("worktodo.txt", "PRP=0123456789ABCDEF0123456789ABCDEF,1,2,216091,-1\n");
    folder.run("-report", 0);
    let page = folder.read("report.html");
    for part in ["&lt;script&gt;alert(1)", "Errors began at", "<svg", "<td>4441</td>", "PRP of M216091"] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
    for part in ["<script", "src=", "href=", "0123456789ABCDEF"] {
        assert!(!page.contains(part), "{part} is in {page}");
    }
}
