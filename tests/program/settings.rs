//! `config.txt`, and files as people really save them.

use serde_json::json;

use crate::harness::Folder;
use crate::oracle;

#[test]
fn the_pool_yields_to_the_folder_and_the_folder_to_the_command_line() {
    let folder = Folder::new();
    folder.write("pool/config.txt", "-user pool -cpu pool -shift 5 -engine cpu\n");
    folder.write("work/config.txt", "-pool ../pool\n-user local -cpu local\n");
    folder.run("-dir work -user typed -ll 127", 0);
    let result = &folder.json_lines("work/results.txt")[0];
    assert_eq!(json!([result["user"], result["computer"], result["shift-count"]]), json!(["typed", "local", 5]));
}

#[test]
fn untidy_files_give_the_same_results() {
    let folder =
        Folder::with_work("\u{feff}# mine\r\n\r\n  prp = N/A, 1,2,1277,-1 \r\n[Worker #1]\r\nDOUBLECHECK=1279,70,1");
    folder.write("config.txt", "\u{feff}# mine\r\n\r\n  -ENGINE CPU\t-User \"Ada L\" # me\r\n--proof=0");
    folder.run("", 0);
    let results = folder.results();
    oracle::assert_right(&results, &[1277, 1279]);
    assert!(results.iter().all(|result| result["user"] == "Ada L" && result["proof"].is_null()));
    assert_eq!(folder.read("worktodo.txt"), "\u{feff}# mine\r\n\r\n[Worker #1]\r\n");
}

#[test]
fn a_mistake_in_the_config_names_its_line_and_leaves_the_help_working() {
    let folder = Folder::new();
    folder.write("config.txt", "-user ada\n-logg 1000\n");
    folder.run("-prp 127", 2).says("config.txt: line 2").says("-log?");
    folder.run("-h", 0).says("\n  -prp <E>").says("Exit codes").never_says("--");
    folder.run("-version", 0).says(concat!("prpll ", env!("CARGO_PKG_VERSION"), "-rs"));
}

#[test]
fn flags_of_gpuowl_that_mean_nothing_here_get_a_note() {
    let folder = Folder::new();
    let output = folder.run("-prp 127 -autoverify 9 -mprimeDir x -D 210 -jacobi 1000 -nospin -cleanup -v", 0);
    assert_eq!(output.0.matches("has no effect").count(), 4);
    assert_eq!(folder.read("gpuowl.log").matches("has no effect").count(), 4);
}

#[test]
fn the_ending_that_windows_hides_is_accepted_or_named() {
    let folder = Folder::with_work("PRP=1277\nPRP=1283\n");
    for name in ["pause.txt", "finish.txt", "config.txt", "worktodo.txt", "worktodo-0.add"] {
        folder.write(&format!("{name}.txt"), if name.starts_with("worktodo") { "PRP=127\n" } else { "" });
    }
    let mut run = folder.start("");
    run.wait_for("paused until pause.txt.txt is deleted");
    folder.write("stop.txt.txt", "");
    let output = run.ends_with(3);
    output.says("rename it to config.txt").says("rename it to worktodo.txt").says("rename it to worktodo-0.add");
    assert_eq!(output.0.matches("Warning").count(), 3);

    std::fs::remove_file(folder.path("pause.txt.txt")).unwrap();
    folder.run("", 0);
    oracle::assert_right(&folder.results(), &[1277]);
    assert!(!folder.has("finish.txt.txt") && folder.has("worktodo.txt.txt"));
}
