//! The queue with its dates, and the recent results, in `-status` and the report.

use serde_json::{Value, json};

use crate::harness::{AID, Folder, NIMBLE, eventually};
use crate::mock::Mock;

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn every_queued_task_has_its_kind_its_progress_and_its_date() {
    let folder = Folder::with_work(&format!("PRP={AID},4441\nPRP=1,2,8887,-1,60,1\nFactor=127,1,2\n"));
    folder.write("worktodo-1.txt", "Test=521\n");
    assert_eq!(column(&folder.status()["queue"], "end_unix_seconds"), json!([null, null, null]));
    folder.run("-iters 2000 -block 100", 0);

    let queue = &folder.status()["queue"];
    assert_eq!(
        [column(queue, "worker"), column(queue, "kind")],
        [json!([1, 0, 0]), json!(["LL", "PRP", "P-1 and PRP"])]
    );
    assert_eq!(queue[1]["percent"].as_f64().unwrap().round(), 45.0);
    assert!(queue[1]["end_unix_seconds"].as_i64().unwrap() < queue[2]["end_unix_seconds"].as_i64().unwrap());
    folder.run("-status", 0).says("P-1 and PRP of M8887").says("45.03%").never_says(AID);
    folder.run("-report", 0);
    assert!(folder.read("report.html").contains("<td>PRP of M4441</td><td>45.03%</td><td>20"));
}

#[test]
fn primenet_is_told_the_dates_of_the_status_and_the_real_hours() {
    let mock = Mock::start(&[], "");
    mock.folder.write("worktodo.txt", "PRP=2000003\n");
    mock.run_offline(&format!("{NIMBLE} -iters 100"), 0);
    // During a pause the speed stays as it is, and so do the dates.
    mock.folder.write("pause.txt", "");
    let seconds_with = |hours: &str| {
        let (reports, _run) = (mock.count("ap"), mock.folder.start(&format!("-days 0 {hours}")));
        let has_hours = || mock.folder.status()["workers"][0]["schedule"]["hours"].is_string() != hours.is_empty();
        eventually("the status is up to date", has_hours);
        let reports = reports.max(mock.count("ap"));
        eventually("progress is reported", || mock.count("ap") > reports + 1);
        let before = chrono::Utc::now().timestamp();
        let shown = mock.folder.status()["queue"][0]["end_unix_seconds"].as_i64().unwrap() - before;
        let told: i64 = mock.values("ap", "e").last().unwrap().parse().unwrap();
        // Only the time that this test itself takes lies between the two.
        assert!((shown - told).abs() < 120, "{shown} {told}");
        told
    };
    let tomorrow = (chrono::Local::now() + chrono::Days::new(2)).format("%a");
    assert!(seconds_with(&format!("-hours {tomorrow} -throttle 60")) > seconds_with("") + 20 * 3600);
    assert_eq!(mock.values("uc", "h"), ["2", "24"]);
}

#[test]
fn each_result_says_whether_it_and_its_proof_have_been_sent() {
    let mock = Mock::start(&[], "");
    mock.folder.write("worktodo.txt", format!("PRP=N/A,1277\nPRP={AID},1283\nTest=N/A,1279\n"));
    mock.run_offline("", 0);
    let states = || {
        let results = &mock.folder.status()["results"];
        json!([column(results, "sent"), column(results, "proof")])
    };
    assert_eq!(states(), json!([["not needed", "not sent", "not sent"], [null, "not sent", "not sent"]]));
    mock.folder.run("-days 0", 8).never_says("have been sent");
    assert_eq!(states(), json!([["not needed", "refused", "sent"], [null, "not sent", "sent"]]));
    mock.folder.run("-status", 0).says("Recent results").says("refused");
    mock.folder.run("-resend all", 0);
    mock.folder.run("-days 0", 0).says("all results and proofs have been sent");
}
