//! The built-in PrimeNet client, against the mock.

use std::fs;

use md5::{Digest, Md5};
use serde_json::{Value, json};

use crate::harness::{eventually, kill_until_done};
use crate::mock::Mock;

const LL: &str = "w=101&n=1277&sf=60&p1=1";
const PRP: &str = "w=150&n=4423&sf=60&saved=0";
const CERT: &str = "w=200&n=10007&ns=500";
/// Runs for far longer than any test.
const LONG: &str = "w=150&n=2000003&sf=60&saved=0";

fn guid(mock: &Mock) -> String {
    serde_json::from_str::<Value>(&mock.folder.read("primenet.json")).unwrap()["guid"].as_str().unwrap().to_owned()
}

#[test]
fn every_kind_of_work_is_fetched_done_and_reported() {
    let offers = [
        CERT,
        PRP,
        LL,
        "w=100&n=607&sf=60&p1=1",
        "w=150&n=10007&sf=99&saved=0&base=3&rt=5&kf=240169,60282169",
        "w=3&n=67&B1=100&B2=3000",
        "w=150&n=1619&sf=30&saved=1",
    ];
    let mock = Mock::start(&offers, "");
    let _run = mock.folder.start("-certWork -workPref 151 -days 1.5 -proof 4 -B1 20 -B2 100");
    mock.wait_until_settled(8);
    mock.assert_each_result_arrived_once();

    let summary = |fields: &Value| ["n", "r", "d"].map(|name| fields[name].as_str().unwrap()).join(" ");
    let mut results: Vec<_> = mock.accepted("ar").iter().map(summary).collect();
    results.sort();
    let expected =
        ["10007 150 1", "10007 200 1", "1277 100 1", "1619 150 1", "1619 5 0", "4423 151 1", "607 101 1", "67 2 1"];
    assert_eq!(results, expected);
    // The oracle's hash of 3^(2^500) mod M10007, and its proof for the cofactor.
    assert_eq!(mock.values("ar", "s3"), ["9fd1b7e30e3209f57c6503ff98e449e66148982d1943adbf3ff1c8c579ea730a"]);
    assert!(mock.values("chunk", "DataMD5").contains(&"7e27541391caa79d1d86bd49f4b1342d".to_owned()));
    assert_eq!(mock.accepted("chunk").len(), 3);
    assert_eq!([mock.values("po", "w"), mock.values("po", "DaysOfWork")], [["151"], ["2"]]);
    assert_eq!([mock.values("ga", "min"), mock.values("ga", "max")], [vec!["50000000"], vec![]]);
    assert!(mock.values("uc", "a")[0].ends_with(&format!(",prpll,v{}-rs", env!("CARGO_PKG_VERSION"))));
}

#[test]
fn no_fault_of_the_network_loses_or_repeats_anything() {
    let calls = ["uc", "po", "ga", "ar", "start", "upload", "chunk"];
    for kinds in [["dropped", "html"], ["huge", "cut"], ["lost", "3"], ["11", "13"]] {
        let faults = calls.map(|call| format!("{call}:{} {call}:{}", kinds[0], kinds[1])).join(" ");
        let mock = Mock::start(&[PRP, CERT], &faults);
        let _run = mock.folder.start("-certWork -proof 3");
        mock.wait_until_settled(2);
        mock.assert_each_result_arrived_once();
        assert_eq!(mock.accepted("chunk").len(), 1, "{kinds:?}");
        let was_struck = |name| mock.calls().iter().any(|call| call["call"] == name && call["fault"] == kinds[0]);
        assert!(calls.into_iter().all(was_struck), "{kinds:?}");
        assert!(!mock.folder.read("gpuowl.log").contains(&guid(&mock)));
    }
}

#[test]
fn an_assignment_whose_reply_was_lost_is_recovered() {
    let mock = Mock::start(&[LL], "ga:lost");
    let _run = mock.folder.start("");
    mock.wait_until_settled(1);
    assert_eq!(mock.values("ga", "a"), ["0", "1"]);
}

#[test]
fn a_silent_server_holds_up_neither_the_work_nor_a_stop() {
    let mock = Mock::start(&[], "uc:timeout uc:timeout");
    mock.folder.write("worktodo.txt", "Test=N/A,523\n");
    let mut run = mock.folder.start("");
    run.wait_for("is composite");
    eventually("the call is made", || mock.count("uc") == 1);
    mock.folder.write("stop.txt", "");
    run.ends_with(3);

    let _run = mock.folder.start("-serverTimeout 2s");
    mock.wait_until_settled(1);
    assert!(mock.folder.read("gpuowl.log").contains("timeout"));
}

#[test]
fn each_error_code_either_refuses_a_result_for_good_or_has_it_offered_again() {
    let ended = [40, 43, 45, 47, 48];
    let kept = [3, 4, 5, 7, 11, 13, 21, 44, 46, 99];
    let faults: Vec<_> = ended.iter().chain(&kept).map(|code| format!("ar:{code}")).collect();
    let mock = Mock::start(&[], &faults.join(" "));
    let exponents = [11, 23, 29, 37, 41, 43, 47, 53, 59, 67];
    mock.folder.write("worktodo.txt", exponents.map(|exponent| format!("Test=N/A,{exponent}\n")).concat());
    let _run = mock.folder.start("");
    mock.wait_until_settled(exponents.len() - ended.len());
    eventually("the status has the others", || mock.folder.read("status-0.json").matches("was refused").count() == 5);
    let mut arrived = mock.values("ar", "n");
    arrived.sort();
    assert_eq!(arrived, ["43", "47", "53", "59", "67"]);
}

#[test]
fn the_registration_is_repaired_on_request_but_not_without_end() {
    for (code, guids) in [(30, 4), (33, 4), (32, 1), (34, 1)] {
        let mock = Mock::start(&[], &format!("ar:{code} ").repeat(10));
        mock.folder.write("worktodo.txt", "Test=N/A,131\n");
        let _run = mock.folder.start("");
        mock.wait_until_settled(1);
        let mut registered = mock.values("uc", "g");
        assert!(registered.len() > 1);
        registered.dedup();
        assert_eq!(registered.len(), guids, "code {code}");
    }
}

#[test]
fn a_client_that_is_turned_away_keeps_its_results_and_calls_no_more() {
    for code in [9, 31] {
        let mock = Mock::start(&[], &format!("ar:{code}"));
        mock.folder.write("worktodo.txt", "Test=N/A,131\nTest=N/A,523\n");
        mock.folder.run("-days 0", 8).says("no more calls");
        mock.folder.run("-status", 0).says(&format!("(code {code})"));
        assert_eq!(mock.count("ar"), 1);
        mock.folder.run("-days 0", 0);
        mock.assert_each_result_arrived_once();
        mock.folder.run("-status", 0).never_says("Trouble");
    }
}

#[test]
fn kills_lose_no_result_and_no_proof() {
    let mock = Mock::start(&[], "");
    mock.folder.write("worktodo.txt", "PRP=N/A,2207\nTest=N/A,1277\nPRP=N/A,3221\nPminus1=N/A,1,2,67,-1,100,3000\n");
    assert!(kill_until_done(&mock.folder, "-days 0 -proof 3", 6) > 0);
    mock.wait_until_settled(4);
    mock.assert_each_result_arrived_once();
    assert_eq!((mock.accepted("chunk").len(), mock.count("ga")), (2, 0));
}

#[test]
fn a_large_proof_goes_in_even_chunks_and_resumes() {
    let mock = Mock::start(&[], "upload:401 upload:500 chunk:none chunk:507 chunk:lost");
    let mut proof = b"PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER=7\nNUMBER=M8388617\n".to_vec();
    let mut random = fastrand::Rng::with_seed(1);
    proof.extend((0..8 * 8_388_617usize.div_ceil(8)).map(|_| random.u8(..)));
    mock.folder.write("proof/8388617-7.proof", &proof);
    let result = json!({
        "status": "C", "exponent": 8_388_617, "worktype": "PRP-3", "res64": "0123456789abcdef", "residue-type": 1,
        "error-code": "00000000", "proof": {"power": 7, "md5": hex::encode(Md5::digest(&proof))},
        "program": {"name": "prpll", "version": "0.1.0-rs"},
    });
    mock.folder.write("results-3.txt", result.to_string());
    let _run = mock.folder.start("-noclean");
    mock.wait_until_settled(1);
    assert_eq!(mock.values("chunk", "DataSize"), ["2796227", "2796227", "2796226"]);
    assert!(fs::read(mock.folder.path("uploaded/8388617-7.proof")).unwrap() == proof);
}

#[test]
fn useless_offers_go_back_and_never_reach_the_queue() {
    let offers = ["w=2&n=127", "w=150&n=10005", "w=150&n=127%0DPRP=521", "w=200&n=../x&ns=1", LL];
    let mock = Mock::start(&offers, "");
    let _run = mock.folder.start("-certWork");
    mock.wait_until_settled(1);
    eventually("all go back", || mock.accepted("au").len() == 4);
    assert_eq!(mock.folder.only_result()["exponent"], 1277);
}

#[test]
fn a_cert_whose_start_value_never_comes_whole_goes_back() {
    let mock = Mock::start(&[CERT], &"start:cut start:garbled ".repeat(10));
    let _run = mock.folder.start("-certWork");
    let has_gone_back = || mock.accepted("au").len() == 1 && mock.folder.read("worktodo.txt").is_empty();
    eventually("it goes back or is run", || has_gone_back() || mock.folder.has("results.txt"));
    assert!(has_gone_back() && !mock.folder.has("M10007.cert") && !mock.folder.has("results.txt"));
}

#[test]
fn lines_are_registered_reported_on_and_given_back() {
    let mock = Mock::start(&[], "ra:none ra:44");
    let (unknown, kept) = ("A".repeat(32), "# mine\r\nTest=N/A,521\r\n");
    mock.folder.write(
        "worktodo.txt",
        format!("PRP=1,2,2000003,-1\r\n# mine\r\nTest=521\r\nTest={unknown},607\r\nPfactor=1,2,1277,-1,60,2"),
    );
    let run = mock.folder.start("-days 0 -proof 0 -block 10 -log 10");
    let has_begun = |fields: &Value| fields["stage"] == "PRP" && fields["p"] != "0.0000" && fields["e"] != "604800";
    eventually("progress is reported", || mock.accepted("ap").iter().any(has_begun));
    eventually("it has a save", || !mock.folder.list("2000003", ".prp").is_empty());
    eventually("the unknown line goes", || !mock.folder.read("worktodo.txt").contains(&unknown));
    drop(run);

    assert_eq!(mock.values("ra", "w"), ["150", "4"]);
    mock.folder.run("-unreserve 521", 2);
    mock.folder.run("-unreserve 1277", 0);
    assert!(mock.folder.read("worktodo.txt").ends_with(&format!(",1,2,2000003,-1\r\n{kept}")));
    mock.folder.run("-unreserve all", 0).says("has begun, so it is kept; -unreserve 2000003");
    mock.folder.run("-unreserve 2000003", 0);
    assert_eq!((mock.accepted("au").len(), &*mock.folder.read("worktodo.txt")), (2, kept));
}

#[test]
fn a_begun_test_goes_on_when_the_server_disowns_it_and_enough_work_is_enough() {
    let mock = Mock::start(&[LONG, LONG, LL], "");
    let mut run = mock.folder.start("-days 0.001 -proof 0 -block 10 -log 10 -saveEvery 1s");
    run.wait_for_progress();
    eventually("its end is known", || mock.values("ap", "e").iter().filter(|&end| end != "604800").count() > 2);
    assert_eq!(mock.accepted("ga").len(), 1);

    mock.folder.write("worktodo.txt", format!("PRP={},2000003\n", "A".repeat(32)));
    run.wait_for("goes on since it has begun");
}

#[test]
fn a_line_that_has_saves_stays_when_the_server_disowns_it_even_if_it_is_not_running() {
    let (mock, earlier) = (Mock::start(&[], ""), crate::harness::Folder::new());
    earlier.run("-prp 4441 -iters 400", 0);
    mock.folder.copy_in(&earlier.path("4441"), "4441");
    mock.folder.write("worktodo.txt", format!("PRP=N/A,2000003\nPRP={},4441\n", "A".repeat(32)));
    mock.folder.start("-days 0").wait_for("PrimeNet: the PRP of M4441 goes on since it has begun");
}

#[test]
fn options_changed_on_the_web_site_stand() {
    let mock = Mock::start(&[], "");
    let record = || serde_json::from_str::<Value>(&mock.folder.read("primenet.json")).unwrap();
    mock.folder.start("-days 5 -workPref 101").wait_for("cannot get work");
    // To the client, it now looks as if the server's five days were set after its own two.
    let mut older = record();
    (older["options_counter"], older["days_of_work"]) = (json!(0), json!(2));
    mock.folder.write("primenet.json", older.to_string());
    mock.folder.start("").wait_for("cannot get work");
    assert_eq!((record()["days_of_work"].as_f64(), mock.values("po", "w")), (Some(5.0), vec!["101".into()]));
}

#[test]
fn each_worker_gets_work_of_its_own() {
    let mock = Mock::start(&[LONG, LL], "");
    let _run = mock.folder.start("-workers 2 -proof 0");
    mock.wait_until_settled(1);
    assert_eq!([mock.values("ga", "c"), mock.values("po", "nw")], [vec!["0", "1"], vec!["2"]]);
    assert!(mock.folder.read("worktodo-0.txt").contains("2000003") && mock.folder.has("results-1.txt"));
}

#[test]
fn the_guid_is_private_and_lasts() {
    let mock = Mock::start(&[], "uc:html");
    let output = mock.folder.run("-ll 131 -verbose", 0);
    output.never_says(&guid(&mock));
    mock.folder.run("-ll 523", 0);
    mock.assert_each_result_arrived_once();
    assert!(mock.values("uc", "g").iter().all(|sent| *sent == guid(&mock)));
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(fs::metadata(mock.folder.path("primenet.json")).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn autoprimenets_folder_is_refused_and_what_it_sent_is_not_sent_again() {
    let mock = Mock::start(&[], "");
    mock.folder.write("prime.ini", "");
    mock.folder.run("", 2).says("AutoPrimeNet");
    fs::remove_file(mock.folder.path("prime.ini")).unwrap();
    mock.folder.run("-user a_name_of_21_letters_", 2).says("-user");
    assert!(mock.calls().is_empty());

    let elsewhere = crate::harness::Folder::new();
    elsewhere.run("-ll 131", 0);
    for name in ["results.txt", "results_sent.txt"] {
        mock.folder.write(name, elsewhere.read("results.txt"));
    }
    mock.folder.run("-days 0", 0);
    assert_eq!((mock.count("uc"), mock.count("ar")), (1, 0));
}

#[test]
fn first_ll_tests_are_asked_for_as_prp_tests_and_a_shift_is_never_asked_for() {
    let mock = Mock::start(&[PRP], "");
    mock.folder.run("-workPref 156 -days 0", 0).says("155 is asked for");
    let run = mock.folder.start("-workPref 102 -days 0 -wait");
    eventually("the preference is stored", || mock.folder.read("primenet.json").contains("in_place_of_ll"));
    drop(run);
    let _run = mock.folder.start("");
    mock.wait_until_settled(1);
    assert_eq!(mock.folder.only_result()["worktype"], "LL");
    assert!(mock.values("po", "w").iter().all(|sent| ["152", "155"].contains(&sent.as_str())));
}

#[test]
fn a_request_for_work_gives_the_disk_and_a_paused_worker_asks_for_no_cert() {
    let mock = Mock::start(&[CERT, LL], "");
    mock.folder.write("pause.txt", "");
    let _run = mock.folder.start("-certWork -maxDisk 1G -workers 2");
    eventually("progress is reported", || mock.count("ap") > 1);
    assert_eq!([mock.values("ga", "disk"), mock.values("ga", "cert")], [vec!["0.500"], vec![]]);
    fs::remove_file(mock.folder.path("pause.txt")).unwrap();
    mock.wait_until_settled(2);
}

#[test]
fn a_redirect_is_followed() {
    let mock = Mock::start(&[], "uc:moved ar:moved");
    mock.folder.run("-ll 131", 0).never_says("Warning");
    mock.assert_each_result_arrived_once();
}
