use std::fs;

use serde_json::{Value, json};

use super::*;
use crate::math::Residue;
use crate::task::{ErrorCounts, Outcome, Pm1Request, ProofSummary, ResidueType, Task, Work};

fn json_for(task: &Task, outcome: Outcome) -> Value {
    let json =
        ResultRecord::new(task, &outcome, Some(FftUsed { kind: "FP64", words: 512 }), &Reporter::default()).to_json();
    let read_back = ResultLine::parse(&json.to_string(), Path::new("")).unwrap();
    assert_eq!(read_back.record().unwrap().to_json().to_string(), json.to_string());
    json
}

#[test]
fn a_cofactor_result_has_its_factors_residues_and_proof() {
    let known_factors = vec![240_169u32.into(), 60_282_169u32.into()];
    let task = Task { known_factors, ..Task::new(10007, Work::Prp(ResidueType::Cofactor)) };
    let residue = Residue::new(10007, 1u32).rotate_left(2047).sub(&Residue::new(10007, 2u32));
    let errors = ErrorCounts { gerbicz: 20, ..Default::default() };
    let proof = Some(ProofSummary { power: 4, md5: [0xab; 16] });
    let result = json_for(&task, Outcome::Prp { probable_prime: false, residue, errors, proof });
    assert_eq!(result["status"], "C");
    assert_eq!(result["res64"], "fffffffffffffffe");
    assert_eq!(result["res2048"], format!("7{}e", "f".repeat(510)));
    assert_eq!(result["residue-type"], 5);
    assert_eq!(result["known-factors"], json!(["240169", "60282169"]));
    assert_eq!((&result["errors"]["gerbicz"], &result["error-code"]), (&json!(20), &json!("00F00000")));
    assert_eq!(result["proof"], json!({"version": 2, "power": 4, "hashsize": 64, "md5": "ab".repeat(16)}));
    assert_eq!(result["program"]["name"], "prpll");
    assert!(result["program"]["version"].as_str().unwrap().ends_with("-rs"));
}

#[test]
fn each_kind_has_the_fields_that_primenet_needs_and_no_empty_ones() {
    let errors = ErrorCounts { jacobi: 2, roundoff: 100, repeatable: 3, ..Default::default() };
    let ll = json_for(
        &Task::new(127, Work::Ll),
        Outcome::Ll { prime: true, res64: 0, shift: 5, errors, fully_checked: true },
    );
    assert_eq!((&ll["status"], &ll["shift-count"], &ll["error-code"]), (&json!("P"), &json!(5), &json!("03003F20")));

    let hash = std::array::from_fn(|index| index as u8);
    let cert = json_for(&Task::new(127, Work::Cert { squarings: 9 }), Outcome::Cert { hash, errors });
    assert!(cert["sha3-hash"].as_str().unwrap().starts_with("1f1e1d") && cert["squarings"] == 9);

    let task = Task::new(67, Work::Pm1(Pm1Request::default()));
    let found = json_for(
        &task,
        Outcome::Pm1 { factors: vec![193_707_721u32.into()], b1: 9, b2: Some(99), b2_start: None, errors },
    );
    assert!(found["status"] == "F" && found["factors"] == json!(["193707721"]) && found["b2"] == 99);
    let none = json_for(&task, Outcome::Pm1 { factors: vec![], b1: 9, b2: None, b2_start: None, errors });
    assert_eq!(none["status"], "NF");
    assert!(["factors", "b2", "user", "known-factors"].iter().all(|name| none.get(name).is_none()));
}

#[test]
fn names_stay_text_on_one_line() {
    let user = "Zoë \"z\"\n\\";
    let reporter = Reporter { user: Some(user.into()), computer: Some(String::new()), uid: None };
    let outcome = Outcome::Ll { prime: true, res64: 0, shift: 0, errors: ErrorCounts::default(), fully_checked: false };
    let line = ResultRecord::new(&Task::new(127, Work::Ll), &outcome, None, &reporter).to_json().to_string();
    assert!(!line.contains('\n') && !line.contains("computer"));
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["user"], user);
}

#[test]
fn a_line_torn_anywhere_is_completed() {
    let dir = tempfile::tempdir().unwrap();
    let (path, line) = (dir.path().join("results.txt"), r#"{"n":1}"#);
    // The same line earlier in the file is an older result, and an unended one is somebody's note.
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let cases = [
        ("", "", "\n"),
        ("{\"n\":1}\n", "", "\n"),
        ("a note", "\n", "\n"),
        ("a note\r\n", "", "\r\n"),
        ("\u{feff}a note\r\n", "", "\r\n"),
    ];
    for (before, joint, ending) in cases {
        let encode = |text: &str| if before.starts_with('\u{feff}') { utf16(text) } else { text.into() };
        let (offset, whole) = (encode(before).len(), encode(&format!("{before}{joint}{line}{ending}")));
        for length in offset..=whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            append_once(&path, offset as u64, line).unwrap();
            assert_eq!(fs::read(&path).unwrap(), whole, "{before:?} cut at {length}");
        }
    }
}

#[test]
fn results_that_cannot_be_read_are_told_from_notes_and_from_those_of_other_programs() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("results.txt");
    let ours = r#"{"status":"C","program":{"name":"prpll","version":"0.1.0-rs"}}"#;
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (bytes, expected) in [
        (format!("a note\n{}", &ours[..20]).into_bytes(), None),
        (ours.replace("-rs", "").into_bytes(), Some("another program")),
        (ours.into(), Some("is damaged")),
        ([b"a note\n".to_vec(), utf16(ours)].concat(), Some("encoding")),
        ([utf16("\u{feff}a note\r\n"), ours.into()].concat(), Some("encoding")),
        ([utf16("\u{feff}a note\r\n"), format!("\n{ours}").into()].concat(), Some("encoding")),
    ] {
        fs::write(&path, bytes).unwrap();
        let found = read_results([path.clone()], |_| true).unwrap().pop().map(|line| match line.content {
            Content::Unreadable(why) => why,
            Content::OfAnotherProgram => "another program".into(),
            Content::Ours(_) => "ours".into(),
        });
        assert!(
            found.is_some() == expected.is_some() && found.zip(expected).is_none_or(|(why, part)| why.contains(part))
        );
    }
}

#[test]
fn rubbish_from_a_power_cut_a_replaced_file_and_later_lines_do_not_spoil_the_line() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("results.txt");
    for (found, offset, expected) in
        [("a\n\0\0", 2, "a\n\0\0\n{}\n"), ("", 50, "{}\n"), ("{}\n", 50, "{}\n"), ("{}\nlater\n", 0, "{}\nlater\n")]
    {
        fs::write(&path, found).unwrap();
        append_once(&path, offset, "{}").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), expected);
    }
}
