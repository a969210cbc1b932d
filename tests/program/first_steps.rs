//! A new user's first steps: the help, the setup and the benchmark.

use std::fs::{self, File};

use crate::harness::{Folder, Output, Run};
use crate::mock::Mock;

/// Runs the program at a terminal, where `answers` are typed.
#[cfg(unix)]
fn start_at_a_terminal(folder: &Folder, flags: &str, answers: &str) -> Run {
    const TERMINAL: &str = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    folder.write("answers", answers);
    let mut command = folder.command_under(&["python3", "-c", TERMINAL], flags);
    command.stdin(File::open(folder.path("answers")).unwrap());
    Run::start(command)
}

#[cfg(unix)]
#[track_caller]
fn at_a_terminal(folder: &Folder, flags: &str, answers: &str, code: i32) -> Output {
    start_at_a_terminal(folder, flags, answers).ends_with(code)
}

fn empty_folder() -> Folder {
    let folder = Folder::new();
    fs::remove_file(folder.path("config.txt")).unwrap();
    folder
}

#[test]
fn the_short_help_fits_a_screen_and_the_long_one_has_its_flags() {
    let folder = Folder::new();
    let (short, long) = (folder.run("-h", 0).0, folder.run("-help", 0));
    assert!(short.lines().count() < 24 && short.lines().all(|line| line.len() < 80), "{short}");
    for flag in short.lines().filter_map(|line| line.strip_prefix("  -")?.split(' ').next()) {
        long.says(&format!("\n  -{flag} "));
    }
    long.says("Exit codes:").says("Transforms and their largest exponents");
}

#[cfg(unix)]
#[test]
fn a_start_in_an_empty_folder_leads_through_the_setup_to_work() {
    let mock = Mock::start(&["w=150&n=21701"], "");
    let settings = mock.folder.read("config.txt");
    let server = settings.split(' ').find(|word| word.starts_with("http://127.0.0.1:")).unwrap();
    fs::remove_file(mock.folder.path("config.txt")).unwrap();

    let answers = "\na name that is far too long\nAda L\n1\n9\n2\nno\nYES\n";
    let flags = format!("-server {server} -engine cpu -iters 1000");
    at_a_terminal(&mock.folder, &flags, answers, 0).says("1 to 20 ASCII").says("a number up to 5").says("M21701");
    assert_eq!(mock.folder.read("config.txt"), "-user \"Ada L\"\n-d 0\n-primenet\n-workPref 151\n");
    assert_eq!(mock.values("uc", "u"), ["Ada L"]);
    assert!(mock.values("po", "w").contains(&"151".into()));
}

#[cfg(unix)]
#[test]
fn the_setup_keeps_other_settings_and_offers_the_self_test() {
    let folder = Folder::new();
    folder.write("config.txt", "\u{feff}-user bob -log 500 # mine\r\n");
    at_a_terminal(&folder, "-setup", "\n1\n5\nn\n", 0).says("[bob]").says("Put work in worktodo.txt");
    // The self-test takes a minute, and stops when its terminal goes.
    start_at_a_terminal(&folder, "-setup", "\n1\n5\n\n").wait_for("Testing ");
    assert_eq!(folder.read("config.txt"), "\u{feff}-user bob -log 500 # mine\r\n-d 0\r\n");
}

#[cfg(unix)]
#[test]
fn enter_keeps_every_setting() {
    for settings in [
        &b"-user ada\n-primenet\n-workPref 161\n"[..],
        b"-USER=ada --primenet -device 0 # caf\xe9\r\n// -workPref 150",
        b"-primenet -workPref 4 -user \"Ada L\" -uid 7f -days 1\n",
        "-user Ad\u{e8}le -workPref 151 -d 0,1\n; -primenet\n".as_bytes(),
        b"-pool pool\n",
        b"",
    ] {
        let folder = Folder::new();
        folder.write("config.txt", settings);
        folder.write("pool/config.txt", "-user ada -primenet -d all\n");
        at_a_terminal(&folder, "-setup", "\n\n\nno\nno\n", 0).says("stay as they are");
        assert_eq!(fs::read(folder.path("config.txt")).unwrap(), settings);
    }
}

#[cfg(unix)]
#[test]
fn the_setup_writes_nothing_that_a_start_would_refuse() {
    let after_setup = |settings: &str, has_autoprimenet: bool, answers: &str, code: i32, remark: &str| {
        let folder = Folder::new();
        folder.write("config.txt", settings);
        if has_autoprimenet {
            folder.write("prime.ini", "");
        }
        at_a_terminal(&folder, "-setup", &format!("{answers}no\nno\n"), code).says(remark);
        folder.read("config.txt")
    };
    assert_eq!(after_setup("", true, "ada\n\n", 0, "AutoPrimeNet serves"), "-user \"ada\"\n");
    assert_eq!(after_setup("-user a -primenet\n", true, "\n\n\n", 0, "Remove that flag"), "-user a\n");
    assert_eq!(after_setup("-primenet\n", false, "\n\n\n", 0, "are in"), "-primenet\n-user \"ANONYMOUS\"\n");
    let renamed = after_setup("-user Ad\u{e8}le\n", false, "\n\n4\nAdele\n", 0, "ASCII");
    assert_eq!(renamed, "-user \"Adele\"\n-primenet\n-workPref 4\n");
    for settings in ["-cpu a-name-that-is-far-too-long\n", "-checkIn 1m\n"] {
        assert_eq!(after_setup(settings, false, "\n\n1\n", 2, "stays as it was"), settings);
    }
}

#[cfg(unix)]
#[test]
fn nothing_is_asked_without_a_terminal_or_a_reason() {
    let folder = empty_folder();
    folder.run("", 0).says("no work in").never_says("yes or no");
    folder.run("-setup", 2).says("needs a terminal");
    at_a_terminal(&folder, "-prp 127", "", 0).never_says("yes or no");
    at_a_terminal(&folder, "", "n\n", 0).says("yes or no").says("no work in");
    at_a_terminal(&folder, "-setup", "ada\n\u{4}", 2).says("ended before the setup did");
    assert!(!folder.has("config.txt"));
}

#[test]
fn the_benchmark_is_one_block_with_speed_and_energy() {
    let folder = Folder::on_device_0();
    folder.write("card/hwmon/hwmon0/power1_input", "200000000");
    let mut command = folder.command("-bench 22679 -selftest 1s -engine fp64");
    let output = command.env("PRPLL_SENSORS", folder.path("card")).output().unwrap();
    let block = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{block}");

    let starts: Vec<_> = block.lines().filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(starts, ["Version:", "Card:", "Driver:", "Self-test:", "exponent", "22679"]);
    assert!(block.contains("Self-test: PASSED") && block.contains(env!("CARGO_PKG_VERSION")), "{block}");
    let row: Vec<_> = block.trim_end().lines().last().unwrap().split_whitespace().collect();
    let [microseconds, joules, watts] = [2, 3, 4].map(|column| row[column].parse::<f64>().unwrap());
    assert!(row[1] == "fp64" && watts == 200.0 && (joules - watts * microseconds / 1e6).abs() < 1e-4, "{block}");
}
