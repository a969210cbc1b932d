//! Every way of asking the program to stop.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use crate::harness::{Folder, Output, Run};
use crate::oracle;

/// The last line is a passed check with the right residue, and the next start goes on from it.
#[track_caller]
fn assert_saved(folder: &Folder, output: &Output) {
    let last = output.progress().pop().unwrap();
    assert_eq!((last.mark.as_str(), &last.res64), ("OK", &oracle::prp_after(44497, last.iteration)));
    folder.run("-prp 44497 -iters 1", 0).says(&format!("OK {:9} on-load: PRP, {}", last.iteration, last.res64));
}

#[test]
fn each_signal_gives_a_checked_save() {
    for signal in ["INT", "TERM", "HUP"] {
        let folder = Folder::new();
        // The tests themselves may be running under nohup.
        let mut run = Run::start(folder.command_under(&["env", "--default-signal=HUP"], "-prp 44497"));
        run.wait_for_progress();
        run.signal(signal);
        assert_saved(&folder, &run.ends_with(3));
    }
}

#[test]
fn the_stop_file_stops_once() {
    let folder = Folder::new();
    let mut run = folder.start("-ll 216091");
    run.wait_for_progress();
    folder.write("stop.txt", "");
    run.ends_with(3);
    assert!(!folder.has("stop.txt"));
    folder.run("-ll 216091 -iters 1", 0).says("resuming from");
}

#[test]
fn under_nohup_a_hang_up_is_ignored() {
    let folder = Folder::new();
    let mut run = Run::start(folder.command_under(&["nohup"], "-prp 10007"));
    run.wait_for_progress();
    run.signal("HUP");
    run.ends_with(0).says(oracle::M10007_RES64);
}

#[test]
fn a_second_interrupt_leaves_at_once() {
    let folder = Folder::new();
    // One block this long takes minutes, like a device that is stuck.
    let mut run = folder.start("-prp 6972593 -block 10000");
    run.wait_for("on-load");
    sleep(Duration::from_millis(200));
    run.signal("INT");
    run.wait_for("interrupt again");
    sleep(Duration::from_secs(1));
    run.signal("INT");
    run.ends_with(3).says("leaving at once");
    assert!(folder.list("6972593", "").is_empty());
}

#[test]
fn a_closed_output_pipe_loses_nothing() {
    let folder = Folder::new();
    let mut child =
        folder.command("-prp 10007 -log 100").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    assert!(child.wait().unwrap().success());
    assert_eq!(folder.only_result()["res64"], oracle::M10007_RES64);
}

#[test]
fn a_process_that_was_suspended_goes_on() {
    let folder = Folder::new();
    let mut run = folder.start("-prp 10007");
    run.wait_for_progress();
    run.signal("STOP");
    sleep(Duration::from_millis(300));
    run.signal("CONT");
    run.ends_with(0).says(oracle::M10007_RES64).never_says("Warning");
}

#[test]
fn a_stop_while_another_program_holds_the_lock_keeps_the_result() {
    let folder = Folder::with_work("PRP=1277\n");
    folder.write("worktodo.txt.lck", "");
    let mut run = folder.start("");
    run.wait_for("is composite");
    run.signal("TERM");
    run.ends_with(3);
    assert!(folder.results().is_empty());
    std::fs::remove_file(folder.path("worktodo.txt.lck")).unwrap();
    folder.run("", 0).never_says("on-load");
    oracle::assert_right(&folder.results(), &[1277]);
}

#[test]
fn the_set_up_of_either_stage_of_p_minus_1_answers_a_stop() {
    // Each of these set-ups takes minutes, and ends with a line that the test rules out.
    for (flags, begun, ended) in [
        ("-pm1 9941 -B1 1e9", "chance of a factor", "on-load"),
        ("-pm1 756839 -B1 11 -B2 1e10 -block 2", "on-load: P-1 stage 2", "stage 2 0."),
    ] {
        let folder = Folder::new();
        let mut run = folder.start(flags);
        run.wait_for(begun);
        sleep(Duration::from_millis(200));
        run.signal("TERM");
        run.ends_with(3).says("start again to go on").never_says(ended);
    }
}

#[test]
fn a_stop_does_not_wait_for_a_thread_that_is_stuck_with_nothing_to_save() {
    // Reading a pipe that nobody writes to never returns, like a call into a driver that has hung.
    let folder = Folder::new();
    assert!(std::process::Command::new("mkfifo").arg(folder.path("worktodo.txt")).status().unwrap().success());
    let mut run = folder.start("");
    run.wait_for("prpll ");
    // This returns once the worker has opened its end. An earlier signal would stop it before it is stuck.
    let _silent_writer = std::fs::File::options().write(true).open(folder.path("worktodo.txt")).unwrap();
    run.signal("TERM");
    run.ends_with(3).says("leaving at once");
}

#[test]
fn a_stop_saves_whatever_handlers_a_driver_has_installed() {
    // This library does what drivers do when they compile: it gives the signals a handler that ends the process.
    let folder = Folder::new();
    let thief = "#include <pthread.h>\n#include <signal.h>\n#include <unistd.h>\n\
        static void *steal(void *_) { for (;;) { signal(SIGTERM, _exit); signal(SIGINT, _exit); usleep(1000); } }\n\
        __attribute__((constructor)) static void start(void) {\n\
            sigset_t all, old; pthread_t thread; sigfillset(&all); pthread_sigmask(SIG_BLOCK, &all, &old);\n\
            pthread_create(&thread, 0, steal, 0); pthread_sigmask(SIG_SETMASK, &old, 0); }";
    folder.write("thief.c", thief);
    let mut compiler = std::process::Command::new("cc");
    assert!(
        compiler
            .args(["-shared", "-fPIC", "thief.c", "-o", "thief.so"])
            .current_dir(folder.path(""))
            .status()
            .unwrap()
            .success()
    );
    let mut command = folder.command("-prp 44497");
    command.env("LD_PRELOAD", folder.path("thief.so"));
    let mut run = Run::start(command);
    run.wait_for_progress();
    (0..3).for_each(|_| run.signal("TERM"));
    assert_saved(&folder, &run.ends_with(3));
}

#[test]
fn the_entry_point_of_the_container_starts_from_its_variables_and_saves_on_a_stop() {
    let mock = crate::mock::Mock::start(&["w=150&n=44497&saved=0"], "");
    let server =
        mock.folder.read("config.txt").split_whitespace().find(|word| word.starts_with("http")).unwrap().to_owned();
    mock.folder.write("config.txt", "");
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_prpll")).parent().unwrap().display();
    let mut command = std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tools/container-start"));
    command.current_dir(mock.folder.path("")).env("PATH", programs.to_string()).env("PRPLL_BATTERY", "none");
    command
        .env("PRPLL_USER", "Ada L")
        .env("PRPLL_WORK", "151")
        .env("PRPLL_FLAGS", format!("-engine cpu -server {server}"));
    let mut run = Run::start(command);
    run.wait_for_progress();
    run.signal("TERM");
    let output = run.ends_with(3);
    assert_eq!([mock.values("uc", "u"), mock.values("po", "w")], [["Ada L"], ["151"]]);
    mock.folder.write("config.txt", "-engine cpu");
    assert_saved(&mock.folder, &output);
}
