//! The tools that run on a GPU, tried here on stand-ins for the programs that they judge.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::harness::Folder;

/// Runs Python beside the tools, with `program` as the path of this shell script, and gives all that it prints.
fn with_stand_in(script: &str, python: &str) -> String {
    let folder = Folder::new();
    folder.write("program", format!("#!/bin/sh\n{script}"));
    fs::set_permissions(folder.path("program"), Permissions::from_mode(0o755)).unwrap();
    let done = Command::new("python3")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tools"))
        .args(["-B", "-c", &format!("import pathlib, sys; program = pathlib.Path(sys.argv[1]); {python}")])
        .arg(folder.path("program"))
        .output()
        .expect("the tools need Python 3; tools/test installs it");
    String::from_utf8([done.stdout, done.stderr].concat()).unwrap()
}

/// The stand-in is sed, which like PRPLL buffers what it writes to a pipe. It is killed before it would flush that.
#[test]
fn the_benchmark_reads_a_peer_that_buffers_its_log() {
    let peer = "exec 2>/dev/null; (echo '13466917     20000 efca5223ba34c322 30.0'; echo '13466917     40000 17827f31bf66e03c 26.0'; sleep 11) |
                timeout -s KILL 10 sed ''";
    let printed = with_stand_in(peer, "import benchmark; print(benchmark.peer_run(program, 13466917, 0, '', None))");
    assert_eq!(printed, "{'peer_microseconds': 26.0}\n");
}

#[test]
fn a_factor_that_the_other_method_found_fails_the_check() {
    let verdict = |warning: &str| {
        let prpll = format!("echo '{warning}'; echo '{{\"factors\": [\"7\"]}}' > results.txt");
        let python = "import gpu_check, program as tool; table = program.with_name('table'); \
                      table.write_text('exponent\\tb1\\tb2\\tfactor\\n86304839\\t2\\t9\\t7'); \
                      gpu_check.passes(list(gpu_check.factors(tool.Program(program), table))[-1])";
        with_stand_in(&prpll, python)
    };
    assert_eq!(verdict(""), "ok P-1 of M86304839 with -stage2 polynomial\n");
    assert!(verdict("Warning: a polynomial does not fit, so stage 2 pairs primes").starts_with("FAILED"));
}
