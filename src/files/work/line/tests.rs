use proptest::prelude::*;

use super::*;
use crate::files::Worktodo;

const AID: &str = "0123456789ABCDEF0123456789ABCDEF";

fn parse(line: &str) -> Entry {
    Entry::parse(&line.replace("AID", AID)).unwrap_or_else(|error| panic!("{line}: {error}"))
}

fn pm1(b1: Option<u64>, b2: Option<u64>, factored_bits: Option<f64>, tests_saved: f64) -> Work {
    Work::Pm1(Pm1Request { b1, b2, b2_start: None, factored_bits, tests_saved })
}

fn text(bytes: &[u8]) -> Worktodo {
    Worktodo::from(bytes.to_vec())
}

#[test]
fn every_form_gives_its_work() {
    let prp = Work::Prp(ResidueType::Fermat);
    for (line, work) in [
        ("PRP=AID,1,2,10007,-1,77,0", prp),
        ("PRPDC=N/A,1,2,10007,-1,77.5,0,3,1", prp),
        ("prp = n/a , 1 , 2 , 10007 , -1", prp),
        ("PRP=0,1,2,10007,-1,77", prp),
        ("PRP=,1,2,10007,-1,99,0,3,5", prp),
        ("PRP=10007", prp),
        ("PRP=1,2,10007,-1,77,0,", prp),
        ("PRP=AID,10007", prp),
        ("10007", prp),
        ("10007,70", prp),
        ("B1=500;PRP=1,2,10007,-1,77,0", prp),
        ("PRP=1,2,10007,-1,99,0,3,4", Work::Prp(ResidueType::EulerPlus)),
        ("PRP=1,2,10007,-1,\"240169, 60282169\"", Work::Prp(ResidueType::Cofactor)),
        ("PRP=AID,1,2,10007,-1,99,0,3,5,\"240169\"", Work::Prp(ResidueType::Cofactor)),
        ("PRP=AID,1,2,10007,-1,77,1.3", pm1(None, None, Some(77.0), 1.3)),
        ("B1=500,B2=9000;PRP=1,2,10007,-1,77,2", pm1(Some(500), Some(9000), Some(77.0), 2.0)),
        ("Test=10007", Work::Ll),
        ("Test=AID,10007,74", Work::Ll),
        ("DoubleCheck=AID,10007,74,1", Work::Ll),
        ("Test=10007,74,0", pm1(None, None, Some(74.0), 1.3)),
        ("DoubleCheck=10007,74,0", pm1(None, None, Some(74.0), 1.0)),
        ("CERT=AID,1,2,10007,-1,79", Work::Cert { squarings: 79 }),
        ("Pfactor=AID,1,2,10007,-1,77,2,\"240169\"", pm1(None, None, Some(77.0), 2.0)),
        ("b2=9000; PFactor=10007", pm1(None, Some(9000), None, 1.0)),
        ("B1=0,B2=0;PFactor=10007", pm1(None, Some(0), None, 1.0)),
        ("Pfactor=10007,70,1", pm1(None, None, Some(70.0), 1.0)),
        ("Pminus1=1,2,10007,-1,5e6,0", pm1(Some(5_000_000), Some(0), None, 1.0)),
        ("PMinus1=AID,1,2,10007,-1,100,2000,60,100,\"240169\"", pm1(Some(100), Some(2000), Some(60.0), 1.0)),
    ] {
        let task = parse(line).next_task();
        assert_eq!((task.exponent, task.work), (10007, work), "{line}");
        task.check().unwrap();
    }
}

/// Prime95 and AutoPrimeNet leave out each field that has its default value.
#[test]
fn lines_as_prime95_and_autoprimenet_write_them_are_read() {
    for id in ["", "N/A,", "AID,", "AID,FFT2=1M,", "FFT=20480,EXT=mk,", "N/A,EXT=1,"] {
        for factors in ["", ",\"240169\""] {
            for (tail, bits, b2_start) in [
                ("", None, None),
                (",77", Some(77.0), None),
                (",250", Some(250.0), None),
                (",2000000", None, Some(2_000_000)),
                (",77,2000000", Some(77.0), Some(2_000_000)),
            ] {
                for b2 in [0, 3_000_000] {
                    let task = parse(&format!("Pminus1={id}1,2,10007,-1,50000,{b2}{tail}{factors}")).task;
                    let request = Pm1Request { b1: Some(50_000), b2: Some(b2), b2_start, ..Pm1Request::default() };
                    assert_eq!(task.work, Work::Pm1(Pm1Request { factored_bits: bits, ..request }), "{id}{tail}");
                }
            }
            for line in ["PRPDC=ID1,2,10007,-1", "PRP=ID1,2,10007,-1,99,100,0,5", "Pfactor=ID1,2,10007,-1,0,0.5"] {
                parse(&(line.replace("ID", id) + factors)).check(10007).unwrap();
            }
        }
        for line in ["Test=ID10007", "DoubleCheck=ID10007,0,0", "Cert=ID1,2,10007,-1,79"] {
            assert_eq!(parse(&line.replace("ID", id)).task.exponent, 10007);
        }
    }
}

#[test]
fn work_for_other_programs_is_told_from_a_mistake() {
    for line in [
        "Factor=10007,60,61",
        "AdvancedFactor=10007,10009,60,61",
        "AdvancedTest=10007",
        "ECM=1,2,991,-1,50000",
        "ECM2=N/A,1,2,4096,1,50000,0,100,\"114689\"",
        "ECMSTAGE2=1,2,991,-1,\"curves.save\",0",
        "ecmstage2n = \"a;b.save\"",
        "Pplus1=1,2,991,-1,50000,0,1",
        "B1=50000;Factor=10007,60,61",
        "PRP=1,2,10007,1,\"3\"",
        "Pminus1=5,3,1000,2,50000,0,100",
    ] {
        assert!(Entry::parse(line).unwrap_err().is::<NotOurs>(), "{line}");
    }
}

#[test]
fn bounds_that_can_be_read_in_two_ways_are_refused() {
    for (bounds, cause) in [
        ("100,6,000", "without commas"),
        ("100,5,000,000", "without commas"),
        ("100,6,500", "6,500 can be one number or two"),
        ("1000,25,100,70", "25,100 can be"),
        ("10,000,500000", "without commas"),
        ("10,500,2000000", "10,500 can be"),
        ("10,500,0", "10,500 can be"),
        ("10,500,30,500", "can be one number"),
        ("1,250,500,37,500,500,77", "can be one number"),
        ("100,90000,70,40,500", "40,500 can be"),
        ("100,90000,40,500", "40,500 can be"),
        ("100,6.000", "thousands or a fraction"),
        ("500K,15000000,70", "whole number"),
        ("100,2,5e6", "above B2"),
        ("100,5000,150", "a depth or the start"),
        ("100,5000,240169", "in quotes"),
        ("100,500000,70,240169", "in quotes"),
    ] {
        let error = Entry::parse(&format!("Pminus1=1,2,10007,-1,{bounds}")).expect_err(bounds).to_string();
        assert!(error.contains(cause), "{bounds}: {error}");
    }
    for bounds in ["10,100", "30,100,30", "100,900,100.0", "100,5000,71,400", "100,5000,150,0"] {
        let entry = Entry::parse(&format!("Pminus1=1,2,10007,-1,{bounds}"));
        assert!(entry.is_ok(), "{bounds}: {entry:?}");
    }
}

#[test]
fn no_message_quotes_an_aid_or_half_of_one() {
    let digits = "9".repeat(32);
    for line in ["PRP=AID", "PRP=AID0,1,2,127,-1", "Test=127,AID", "Test=AID 127", "Test=AIDK,127", "B1=AID;PRP=127"] {
        for aid in [AID, &AID[1..], &AID.to_lowercase(), &digits, &AID.replace("F0", "F 0")] {
            let line = line.replace("AID", aid);
            let error = Entry::parse(&line).err().map(|error| format!("{error:#}")).unwrap_or_default();
            let said = (error + &excerpt(&line)).to_uppercase();
            assert!(!said.contains(&aid[..12].to_uppercase()), "{said}");
        }
    }
    assert_eq!(excerpt("PRP=1,2,67,-1,\"761838257287\"\0"), "PRP=1,2,67,-1,\"761838257287\"\u{fffd}");
}

#[test]
fn an_aid_is_known_by_its_length() {
    assert_eq!(parse(&format!("Test={},127", "1".repeat(32))).aid().unwrap().to_string(), "1".repeat(32));
    assert_eq!(parse(&format!("Test={},127", AID.to_lowercase())).aid().unwrap().to_string(), AID);
    assert_eq!(parse("Test=127,1").registration, Registration::Open);
    assert_eq!(parse("Test=0,127").registration, Registration::Declined);
}

#[test]
fn fft_lengths_are_minimums_in_words() {
    for (line, words) in [("PRP=AID,FFT2=6.5M,1,2,127,-1", 13 << 19), ("Test=127,6272K,74,1", 6272 << 10)] {
        assert_eq!((parse(line).task.exponent, parse(line).task.min_fft_words), (127, Some(words)));
    }
}

#[test]
fn a_line_that_cannot_be_run_as_written_is_refused_with_its_cause() {
    let long = format!("PRP={}", "1".repeat(MAX_LINE_BYTES));
    for (line, cause) in [
        ("PRP=1,2,10007,-1,99,0,5,1", "base 5"),
        ("PRP=1,2,10007,-1,99,0,3,6", "residue type 6"),
        ("PRP=1,2,10007,-1,99,0,3,1,\"240169\"", "with known factors"),
        ("PRP=1,2,10007,-1,240169", "in quotes"),
        ("PRP=1,2,10007,-1,\"240169", "pair of quotes"),
        ("PRP=1,2,10007,-1,\"240171\"", "240171 is not a factor"),
        ("PRP=1,2,10007,-1,\"1\"", "1 is not a factor"),
        ("PRP=1,2,10007,-1,\"0\"", "0 is not a factor"),
        ("PRP=1,2,10007,-1,\"240169,240169\"", "overlap"),
        ("PRP=1,2,11,-1,\"23,89\"", "no cofactor"),
        ("PRP=1,2,10007,1", "only Mersenne"),
        ("PRP=ABCDEF,1,2,10007,-1", "32 hex digits"),
        ("PRP=136,279,841", "fields are not"),
        ("PRP=10007,70", "fields are not"),
        ("Test=127,1,1,1", "fields are not"),
        ("Test=127,70,2", "0 or 1"),
        ("Test=11,113", "without commas"),
        ("PRP=10005", "not prime"),
        ("PRP=0", "not prime"),
        ("PRP=4294977303", "below 2^32"),
        ("PRP=", "exponent"),
        ("Test=127,\"3\"", "only PRP and P-1"),
        ("Cert=1,2,127,-1,0", "above 0"),
        ("Pminus1=1,2,127,-1,0,100", "B1 must be from 2"),
        ("Pminus1=1,2,127,-1,100,1e13", "B2 must be at most"),
        ("B1=2e9;PRP=1,2,127,-1,70,1", "B1 must be from 2"),
        ("Pminus1=1,2,127,-1,100", "lacks a bound"),
        ("Pminus1=1,2,20,021,-1,100,5000", "exponent without commas"),
        ("B1=50;Pminus1=1,2,127,-1,100,5000", "differ"),
        ("B1=50,B2=6,000;Pfactor=127", "no commas"),
        ("B1=50,B1=60;Pfactor=127", "twice"),
        ("Pminus1=1,2,127,-1,1.5,100", "whole number"),
        ("PRP=1,2,127,-1,NaN", "depth"),
        ("PRP=127;PRP=521", "semicolon"),
        ("\"PRP=127\"", "does not start with"),
        ("Factor=127,60,61", "another program"),
        ("Verify=a.proof", "-verify"),
        (&long, "limit"),
    ] {
        let error = Entry::parse(line).and_then(|entry| entry.check(u32::MAX)).expect_err(line).to_string();
        assert!(error.contains(cause), "{line}: {error}");
    }
}

#[test]
fn comments_sections_and_blank_lines_are_not_lines() {
    let text = text(b"\xef\xbb\xbf# a\r\n\r\n[Worker #1]\n  // b\n\\\\ c\n; d\n\tPRP=127 # caf\xe9\rTest=521");
    let lines: Vec<_> = text.lines().map(|line| (line.number, line.parse().unwrap().task.exponent)).collect();
    assert_eq!(lines, [(7, 127), (8, 521)]);
}

#[test]
fn rewriting_touches_one_field() {
    let mut text = text(b"\xef\xbb\xbf prp= 1,2,127,-1,77, 1.3 # \xff\r\nTest=0,521,70,0");
    for index in 0..2 {
        let (entry, span) = text.entries().nth(index).unwrap();
        text.rewrite(span, entry.mark_pm1_done().unwrap());
        let (entry, span) = text.entries().nth(index).unwrap();
        text.rewrite(span, entry.mark_registered([None, Some(&AID.parse().unwrap())][index]));
    }
    let expected = [b"\xef\xbb\xbf prp=N/A, 1,2,127,-1,77, 0 # \xff\r\nTest=", AID.as_bytes(), b",521,70,1"].concat();
    assert_eq!(text.bytes(), expected);
}

proptest! {
    #![proptest_config(crate::files::testing::seeded())]

    #[test]
    fn no_text_causes_a_panic(
        line in "(B1=[0-9e]{0,3};)?(PRP|Test|Cert|Pfactor|Pminus1|é)?=?(1,2,127,-1)?([0-9,\"=;K./ é-]|FFT2=|N/A){0,20}",
    ) {
        if let Ok(entry) = Entry::parse(&line) {
            let mut registered = line.clone();
            let (span, aid) = entry.mark_registered(Some(&AID.parse().unwrap()));
            registered.replace_range(span, &aid);
            prop_assert_eq!(Entry::parse(&registered).unwrap().next_task(), entry.next_task());
            let _ = entry.task.check();
        }
    }

    #[test]
    fn bounds_with_separators_of_thousands_are_never_misread(
        b1 in 2..3_000_000u64, ratio in 1..400u64, depth in "(,7[0-9])?", mark in "[,.]", marked: [bool; 2],
    ) {
        let write = |bound: u64, is_marked: bool| {
            let digits = bound.to_string().into_bytes();
            let groups: Vec<_> = digits.rchunks(3).rev().map(|group| str::from_utf8(group).unwrap()).collect();
            groups.join(if is_marked { &mark } else { "" })
        };
        let line = format!("Pminus1=1,2,10007,-1,{},{}{depth}", write(b1, marked[0]), write(b1 * ratio, marked[1]));
        if let Ok(Entry { task: Task { work: Work::Pm1(request), .. }, .. }) = Entry::parse(&line) {
            prop_assert_eq!((request.b1, request.b2), (Some(b1), Some(b1 * ratio)), "{}", line);
        }
    }

    #[test]
    fn case_and_blanks_change_nothing(blank in "[ \t\u{a0}]{0,3}", upper: bool) {
        let clean = format!("B1=500;PRPDC={AID},FFT2=1M,1,2,10007,-1,77,1,3,5,\"240169,60282169\"");
        let spaced = ["=", ",", ";"].iter().fold(clean.clone(), |line, mark| line.replace(mark, &format!("{blank}{mark}{blank}")));
        let entry = parse(&if upper { spaced.to_uppercase() } else { spaced.to_lowercase() });
        prop_assert_eq!((entry.next_task(), entry.registration), (parse(&clean).next_task(), parse(&clean).registration));
    }

    #[test]
    fn removing_a_line_keeps_all_other_bytes(mut before: Vec<u8>, after: Vec<u8>, ending in "\r?\n") {
        before.push(b'\n');
        let mut text = text(&[&before[..], b" PRP=10007 # mine", ending.as_bytes(), &after].concat());
        let (_, span) = text.find(&parse("PRP=1,2,10007,-1")).unwrap();
        text.remove(span);
        prop_assert_eq!(text.bytes(), [before, after].concat());
    }
}
