//! Each mistake gets its cause, its remedy and its exit code, and nothing else is tested instead.

use crate::harness::Folder;

#[test]
fn bad_flags_are_refused_before_any_file_is_written() {
    let cases = [
        ("-prp 10001", "10001 is not prime"),
        ("-ll 1", "from 2 to"),
        ("-prp 1000000007", "limit of 1000000000"),
        ("-prp 4294967423", "limit of 1000000000"),
        ("-prp", "value is required"),
        ("-prp 127 -ll 127", "cannot be used with"),
        ("-residue 10", "add -prp E"),
        ("-prp 127 -block 300", "divisor of 10000"),
        ("-prp 127 -log 0", "at least 1"),
        ("-prp 127 -proof 14", "0..=13"),
        ("-prp 127 -saveEvery 10", "with its unit"),
        ("-pm1 127 -B1 1", "B1 must be"),
        ("-workers 0", "1..=16"),
        ("-smalest", "did you mean -smallest?"),
        ("216091", "prpll -h"),
        ("-dir nowhere", "create the folder"),
        ("-pool nowhere", "correct -pool"),
        ("-status nowhere", "nowhere"),
    ];
    let folder = Folder::new();
    for (flags, complaint) in cases {
        folder.run(flags, 2).says(complaint);
        assert_eq!(folder.list("", ""), ["config.txt"], "{flags}");
    }
}

#[test]
fn bad_lines_are_named_once_and_kept() {
    let bad = ["PRP=1,2,10001,-1", "PRP=1,2,1000000007,-1", "PRP=1,2,1063,-1,\"7\"", "PRP=3,2,127,1", "PRP=1,2,"];
    let folder = Folder::with_work(&format!("{}\nPRP=127\nPRP=521\n", bad.join("\n")));
    let output = folder.run("", 2);
    for line in bad {
        assert_eq!(output.0.matches(&format!("{line}:")).count(), 1, "{line} in\n{}", output.0);
    }
    assert_eq!(folder.read("worktodo.txt"), bad.join("\n") + "\n");
    assert_eq!(folder.results().len(), 2);
    folder.run("-status", 0).says("Trouble in .: skipping line 1 and 3 more of worktodo.txt: the exponent 10001");
}

#[test]
fn work_for_other_programs_is_no_error() {
    let folder = Folder::with_work("Factor=N/A,216091,60,61\r\nPRP=127\r\n");
    folder.run("", 0).says("Factor=");
    assert_eq!(folder.read("worktodo.txt"), "Factor=N/A,216091,60,61\r\n");
}

#[test]
fn with_no_work_it_says_where_it_looked() {
    Folder::new().run("", 0).says("worktodo.txt; add a line such as PRP=");
}

#[test]
fn a_second_process_is_refused_and_a_kill_leaves_no_lock() {
    let folder = Folder::new();
    let mut first = folder.start("-prp 216091");
    first.wait_for("on-load");
    folder.run("-prp 127", 6).says("another prpll is running");
    drop(first);
    folder.run("-prp 127", 0);
}

#[test]
fn oversized_files_are_refused() {
    let folder = Folder::new();
    std::fs::File::create(folder.path("worktodo.txt")).unwrap().set_len(1 << 30).unwrap();
    folder.run("", 2).says("limit");
    folder.write("worktodo.txt", format!("PRP={}\nPRP=127\n", "1".repeat(1 << 20)));
    assert!(folder.run("", 2).says("M127 is a probable prime").0.len() < 10_000);
    folder.write("config.txt", "-log 1000\n".repeat(10_000));
    folder.run("", 2).says("limit of 65536 bytes");
}

#[test]
fn a_worktodo_of_100_000_lines_is_worked_on() {
    let folder = Folder::with_work(&format!("{}{}", "PRP=1,2,997,-1\n", "PRP=1,2,216091,-1,77,0\n".repeat(100_000)));
    folder.run("-iters 1100 -block 100", 0);
    assert_eq!((folder.results().len(), folder.read("worktodo.txt").lines().count()), (1, 100_000));
}
