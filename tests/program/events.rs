//! `-onEvent`, with hooks that are shell scripts.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::harness::{Folder, NIMBLE, Run, eventually};
use crate::mock::Mock;

const RECORD: &str = "cat >> events.jsonl";

fn install_hook(folder: &Folder, script: &str) {
    folder.write("my hook.sh", script);
    folder.write("config.txt", folder.read("config.txt") + "\n-onEvent \"sh 'my hook.sh' 'a; b' $HOME\"\n");
}

fn events(folder: &Folder) -> Vec<Value> {
    folder.read("events.jsonl").lines().flat_map(serde_json::from_str).collect()
}

/// The names of the events, without those that every run has.
fn names(folder: &Folder) -> Vec<String> {
    let all = events(folder).into_iter().map(|event| event["event"].as_str().unwrap().to_owned());
    all.filter(|name| name != "start" && name != "stop").collect()
}

#[test]
fn each_event_is_one_line_and_text_stays_text() {
    let folder = Folder::with_work("PRP=1,2,1277,-1\nTest=1279\nPRP=1,2,67,-1,\"193707721\"\n");
    install_hook(&folder, &format!("{RECORD}; echo \"$1|$2\" > arguments"));
    let user = "$(touch${IFS}x)`;\"'\\";
    folder.run(&format!("-user {user}"), 0);
    folder.run("-pm1 67 -B1 100 -B2 3000", 0);
    assert_eq!(names(&folder), ["result", "result", "prime", "result", "idle", "result", "factor"]);

    let events = events(&folder);
    let told: Vec<_> = events.iter().filter(|it| it["event"] == "result").map(|it| it["result"].clone()).collect();
    assert_eq!(told, folder.results());
    assert!(events[3]["exponent"] == 1279 && events[3]["message"] == "M1279 is prime!" && told[0]["user"] == user);
    assert!(folder.read("arguments") == "a; b|$HOME\n" && !folder.has("x"));
}

#[test]
fn a_program_in_the_work_folder_needs_no_path_and_no_quotes() {
    let folder = Folder::new();
    folder.write("my hook", format!("#!/bin/sh\n{RECORD}"));
    fs::set_permissions(folder.path("my hook"), fs::Permissions::from_mode(0o755)).unwrap();
    folder.write("config.txt", "-engine cpu -onEvent \"my hook\"");
    let run = folder.start("-wait");
    eventually("it is idle", || names(&folder) == ["idle"]);
    folder.write("worktodo.add", "Test=1277\n");
    eventually("it is idle again", || names(&folder) == ["idle", "result", "idle"]);
    drop(run);
}

#[test]
fn errors_of_every_kind_are_events() {
    let has_error = |folder: &Folder, text: &str| {
        events(folder).iter().any(|it| it["event"] == "error" && it["message"].as_str().unwrap().contains(text))
    };
    let folder = Folder::with_work("PRP=1,2,10001,-1\n");
    install_hook(&folder, RECORD);
    folder.run("", 2);
    folder.run("-prp 127 -d 99", 4);
    folder.start_with_faults("flip,after=300,every=1,count=1", "-prp 1277 -block 100").ends_with(0);
    folder.start_with_faults("device,after=300,count=1", "-prp 1277 -block 100").ends_with(0);
    for text in ["10001 is not prime", "no device 99", "a check of M1277 has failed", "the device failed"] {
        assert!(has_error(&folder, text), "{text}: {:?}", events(&folder));
    }

    let mock = Mock::start(&[], "");
    install_hook(&mock.folder, RECORD);
    let _run = mock.folder.start("");
    eventually("PrimeNet's trouble is told", || has_error(&mock.folder, "cannot get work"));
}

#[test]
fn a_result_that_a_later_start_writes_is_an_event_too() {
    let folder = Folder::with_work("Test=1279\n");
    install_hook(&folder, RECORD);
    fs::create_dir(folder.path("results.txt")).unwrap();
    folder.run("", 5);
    assert_eq!(names(&folder), ["error"]);
    fs::remove_dir(folder.path("results.txt")).unwrap();
    folder.run("", 0);
    assert_eq!(names(&folder), ["error", "result", "prime", "idle"]);
}

#[test]
fn a_hook_that_fails_or_hangs_holds_nothing_up() {
    let work = "Test=1277\nTest=1279\n";
    let folder = Folder::with_work(work);
    folder.run("-onEvent no-such-program", 0).says("cannot run no-such-program");

    folder.write("worktodo.txt", work);
    install_hook(&folder, "echo broken >&2; exit 3");
    folder.run("", 0).says("exit status: 3");
    assert!(folder.read("hook.log").contains("broken"));

    // Each run lasts until the test's folder is deleted.
    folder.write("worktodo.txt", work);
    install_hook(&folder, &format!("{RECORD}; while [ -e config.txt ]; do sleep 1; done"));
    folder.run("", 0).never_says("so it is ended");
    eventually("every event has come", || names(&folder).len() == 4);
    assert_eq!(folder.results().len(), 6);
}

#[test]
fn events_that_wait_outlast_a_stop_and_a_kill() {
    for is_killed in [false, true] {
        let folder = Folder::with_work("Test=1277\nPminus1=1,2,67,-1,100,3000\n");
        install_hook(&folder, &format!("{RECORD}; sleep 1.5"));
        let mut run = folder.start("-wait");
        run.wait_for("waiting for work");
        if is_killed {
            drop(run);
            install_hook(&folder, RECORD);
            folder.run("", 0);
        } else {
            folder.write("stop.txt", "");
            run.ends_with(3);
        }
        assert!(names(&folder).contains(&"factor".into()), "{:?}", names(&folder));
        assert!(folder.list(".prpll/events", "").is_empty());
    }
}

#[test]
fn a_start_a_pause_and_a_stop_are_events_and_a_hook_can_come_later() {
    let folder = Folder::with_work("PRP=2000003\n");
    let mut run = folder.start(NIMBLE);
    run.wait_for_progress();
    install_hook(&folder, RECORD);
    run.wait_for("-onEvent is now");
    folder.write("pause.txt", "");
    run.wait_for("paused");
    fs::remove_file(folder.path("pause.txt")).unwrap();
    run.wait_for("the pause is over");
    folder.write("stop.txt", "");
    run.ends_with(3);
    folder.run("-prp 131", 0);
    let all: Vec<_> =
        events(&folder).iter().map(|it| format!("{} {}", it["event"].as_str().unwrap(), it["exit_code"])).collect();
    assert_eq!(all, ["pause null", "resume null", "stop 3", "start null", "result null", "stop 0"]);
}

#[test]
fn the_test_event_shows_whether_the_hook_works() {
    let folder = Folder::new();
    folder.run("-testEvent", 2).says("needs -onEvent");
    install_hook(&folder, RECORD);
    folder.run("-testEvent", 0);
    assert_eq!(names(&folder), ["test"]);
    folder.run("-testEvent -onEvent false", 7).says("hook.log");
}

/// Runs the example hook against a server that gives these answers, and returns all that the server was sent.
fn notify(option: &str, answers: &'static str) -> String {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let (folder, address) = (Folder::new(), server.local_addr().unwrap());
    folder.write("notify.py", include_str!("../../tools/notify.py"));
    folder.configure(&format!("-onEvent \"python3 notify.py {option}{address}\""));
    let heard = std::thread::spawn(move || {
        let (mut connection, mut heard) = (server.accept().unwrap().0, String::new());
        connection.write_all(answers.as_bytes()).and_then(|()| connection.read_to_string(&mut heard)).map(|_| heard)
    });
    let mut command = folder.command("-testEvent");
    command.env("no_proxy", "127.0.0.1");
    Run::start(command).ends_with(0);
    heard.join().unwrap().unwrap()
}

#[test]
fn the_example_hook_posts_and_mails() {
    let posted = notify("--url http://", "HTTP/1.1 204 No Content\r\n\r\n");
    assert!(posted.starts_with("POST / ") && posted.contains(r#""text": "prpll test: this is a test"#), "{posted}");
    let mailed =
        notify("--mail ada@a.invalid --smtp ", "220 x\r\n250 x\r\n250 x\r\n250 x\r\n354 x\r\n250 x\r\n221 x\r\n");
    assert!(mailed.contains("<ada@a.invalid>") && mailed.contains("Subject: prpll test: this is a test"), "{mailed}");
}
