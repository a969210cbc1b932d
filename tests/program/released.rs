//! What released versions stored opens whole. `tests/released/README.md` says how the files were made.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::Folder;
use crate::mock::Mock;
use crate::oracle;

fn copy_of_0_1_0(name: &str, folder: &Folder) {
    folder.copy_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/0.1.0").join(name), "");
}

fn folder_of_0_1_0(name: &str) -> Folder {
    let folder = Folder::new();
    copy_of_0_1_0(name, &folder);
    folder
}

#[test]
fn each_kind_of_save_goes_on_with_all_that_it_holds() {
    let folder = folder_of_0_1_0("saves");
    for (flags, loaded) in [
        ("", "500 on-load: Cert"),
        ("-prp 1277 -proof 3", "700 on-load: PRP"),
        // This test has had an error, so by default it would go back to its verified term for the full check.
        ("-ll 1283 -llCheck jacobi", "700 on-load: LL"),
        ("-pm1 1289 -B2 1000", "700 on-load: P-1 stage 1"),
        ("-pm1 1297 -B2 200000", "19990 on-load: P-1 stage 2"),
    ] {
        folder.run(flags, 0).says(loaded).never_says("Warning");
    }
    let [cert, prp, ll, stage_1, stage_2] = &folder.results()[..] else { panic!("five results") };
    assert_eq!(cert["sha3-hash"], oracle::cert_hash(1291, 1000));
    assert_eq!(
        json!([prp["res64"], prp["errors"]["gerbicz"], prp["proof"]["power"]]),
        json!([oracle::prp(1277), 1, 3])
    );
    assert_eq!(json!([ll["res64"], ll["shift-count"], ll["error-code"]]), json!([oracle::ll(1283), 77, "00000010"]));

    let afresh = Folder::new();
    afresh.run("-pm1 1289 -B1 1000 -B2 1000", 0);
    afresh.run("-pm1 1297 -B1 30 -B2 200000", 0);
    let findings = |result: &Value| json!([result["b1"], result["b2"], result["factors"]]);
    assert_eq!(vec![findings(stage_1), findings(stage_2)], afresh.results().iter().map(findings).collect::<Vec<_>>());
}

#[test]
fn an_extension_of_stage_1_and_a_late_stage_2_go_on() {
    let folder = Folder::new();
    folder.copy_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/26.12.0/raised-bounds"), "");
    let output = folder.run("", 0);
    output.says("from B1=500 to B1=1663").says("300 on-load: P-1 stage 1").never_says("Warning");
    output.says("resuming from pm1-20441").never_says("stage 2 starts at");
    let mut results = folder.results();
    results.sort_by_key(|result| result["exponent"].as_u64());
    let found: Vec<_> = results.iter().map(|result| json!([result["factors"], result["b2-start"]])).collect();
    assert_eq!(found, [json!([["3474479417"], 10000]), json!([["54391425031"], null])]);
}

#[test]
fn a_residue_that_is_lost_from_an_old_test_is_computed_again() {
    let folder = folder_of_0_1_0("saves");
    std::fs::remove_file(folder.path("1277/proof/320")).unwrap();
    folder.run("-prp 1277 -proof 3", 0).says("again from 160").says("proof of power 3 is verified");
}

#[test]
fn the_status_and_the_history_are_shown() {
    let folder = folder_of_0_1_0("saves");
    folder.run("-status", 0).says("stopped  P-1 stage 2 M1297  9.99%     7.4").never_says("Warning");
    folder.run("-report", 0);
    assert!(folder.read("report.html").contains("Errors began at"));
}

#[test]
fn the_save_of_a_prime_is_kept_and_not_replayed() {
    let folder = folder_of_0_1_0("prime");
    folder.run("-ll 1279 -shift 77 -iters 600", 0).never_says("resuming");
    folder.run("-ll 1279", 0).says("600 on-load");
    assert!(folder.results()[1]["shift-count"] == 77 && folder.has("ll-1279/finished-1/1279-000000400.ll"));
}

#[test]
fn a_pending_result_is_written_and_a_pending_merge_completed() {
    let folder = folder_of_0_1_0("journal");
    let mut expected = folder.json_lines(".prpll/worktodo.txt.journal")[0]["result"].clone();
    expected["aid"] = "0123456789ABCDEF0123456789ABCDEF".into();
    folder.run("", 0).never_says("on-load");
    assert_eq!(folder.read("results.txt"), format!("{expected}\n"));
    assert!(folder.read("worktodo.txt").is_empty() && !folder.has("ll-1277") && !folder.has("worktodo.txt.lck"));

    for is_in_journal in [true, false] {
        let folder = folder_of_0_1_0("merge");
        if !is_in_journal {
            std::fs::remove_file(folder.path(".prpll/worktodo.txt.journal")).unwrap();
        }
        folder.run("", 0);
        oracle::assert_right(&folder.results(), &[127]);
    }
}

#[test]
fn the_client_keeps_its_registration_and_sends_just_what_was_left() {
    let mock = Mock::start(&[], "");
    copy_of_0_1_0("primenet", &mock.folder);
    let before: Value = serde_json::from_str(&mock.folder.read("primenet.json")).unwrap();
    mock.folder.run("-days 0", 0).never_says("Warning");
    assert!(before["guid"] == mock.values("uc", "g")[0] && before["hardware_id"] == mock.values("uc", "hg")[0]);
    assert_eq!((mock.values("ar", "n"), mock.accepted("chunk").len()), (vec!["1277".into()], 1));
}

#[test]
fn the_tuned_shape_is_used_on_the_same_device_and_driver() {
    let folder = folder_of_0_1_0("tuning");
    folder.write("config.txt", "-d 0");
    let first_shape = || folder.run("-info 1K", 0).never_says("Warning").0.lines().nth(1).unwrap().to_owned();
    let mut tuning: Value = serde_json::from_str(&folder.read("tuning.json")).unwrap();
    tuning["entries"][0]["device"] = "another card".into();
    folder.write("tuning.json", tuning.to_string());
    assert!(!first_shape().contains("4.4x8.4"));

    // The file names the computer that wrote it, so those two fields have to be replaced.
    let devices: Value = serde_json::from_slice(&folder.command("-devices json").output().unwrap().stdout).unwrap();
    (tuning["entries"][0]["device"], tuning["entries"][0]["driver"]) =
        (devices[0]["name"].clone(), devices[0]["driver"].clone());
    folder.write("tuning.json", tuning.to_string());
    assert!(first_shape().contains("4.4x8.4"));
}
