//! Finds running programs by the names that users know them by.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use wildmatch::WildMatch;

/// The length to which Linux cuts the name of a process.
const LINUX_NAME_BYTES: usize = 15;

/// The first of these names that a process of another program has.
pub fn find_running(names: &[String]) -> Option<&str> {
    if names.is_empty() {
        return None;
    }
    let mut system = System::new().ok()?;
    let facts = ProcessRefreshKind::nothing().without_tasks().with_exe(UpdateKind::Always).with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, facts);
    // A wildcard must not match the children that compile for us, or each start of one would end it.
    let is_ours =
        |process: &Process| [Some(process.pid()), process.parent()].contains(&sysinfo::get_current_pid().ok());
    let others = system.processes().values().filter(|process| !is_ours(process));
    let alive = others.filter(|process| process.status() != ProcessStatus::Zombie);
    let running: Vec<_> = alive.flat_map(names_of).map(OsStr::to_string_lossy).collect();
    names.iter().map(String::as_str).find(|wanted| running.iter().any(|name| is_same_program(wanted, name)))
}

/// The names that a process goes by. On Linux its own is that of its main thread, which many games change. Under Wine
/// its file is Wine's, and only the first word of its command line names the game.
fn names_of(process: &Process) -> impl Iterator<Item = &OsStr> {
    let (file, command) = (process.exe().map(Path::as_os_str), process.cmd().first().map(OsString::as_os_str));
    [Some(process.name()), file, command].into_iter().flatten()
}

/// Compares two names. Letter case, a folder and the ending `.exe` make no difference, and `*` and `?` are wildcards.
fn is_same_program(wanted: &str, process: &str) -> bool {
    let plain = |name: &str| {
        let file = name.rsplit(['/', '\\']).next().unwrap_or(name).to_lowercase();
        file.strip_suffix(".exe").unwrap_or(&file).to_owned()
    };
    let may_be_cut = cfg!(target_os = "linux") && process.len() == LINUX_NAME_BYTES;
    WildMatch::new(&plain(wanted)).matches(&plain(process))
        || may_be_cut && (plain(wanted) + ".exe").starts_with(&process.to_lowercase())
}

#[test]
fn names_match_as_users_type_them() {
    assert!(["game", "GAME.EXE", r"C:\Games\Game.exe"].iter().all(|wanted| is_same_program(wanted, "Game.exe")));
    assert!(["ga*", "*.exe", "g?me", "*A*E"].iter().all(|wanted| is_same_program(wanted, "Game.exe")));
    assert!(["gam", "game2", "exe", "game?", "a*"].iter().all(|wanted| !is_same_program(wanted, "Game.exe")));
    assert_eq!(is_same_program("Cyberpunk2077", "Cyberpunk2077.e"), cfg!(target_os = "linux"));
}
