//! Finds running programs by the names that users know them by.

use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// Linux cuts the name of a process to this many bytes.
const LINUX_NAME_BYTES: usize = 15;

/// The first of these names that a process other than this one has.
pub fn find_running(names: &[String]) -> Option<&str> {
    if names.is_empty() {
        return None;
    }
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
    let others = system.processes().values().filter(|process| process.pid().as_u32() != std::process::id());
    let alive = others.filter(|process| process.status() != ProcessStatus::Zombie);
    let running: Vec<_> = alive.map(|process| process.name().to_string_lossy()).collect();
    names.iter().map(String::as_str).find(|wanted| running.iter().any(|name| is_same_program(wanted, name)))
}

/// Letter case, a folder and the ending `.exe` make no difference.
fn is_same_program(wanted: &str, process: &str) -> bool {
    let plain = |name: &str| {
        let file = name.rsplit(['/', '\\']).next().unwrap_or(name).to_lowercase();
        file.strip_suffix(".exe").unwrap_or(&file).to_owned()
    };
    let may_be_cut = cfg!(target_os = "linux") && process.len() == LINUX_NAME_BYTES;
    plain(wanted) == plain(process) || may_be_cut && (plain(wanted) + ".exe").starts_with(&process.to_lowercase())
}

#[test]
fn names_match_as_users_type_them() {
    assert!(["game", "GAME.EXE", r"C:\Games\Game.exe"].iter().all(|wanted| is_same_program(wanted, "Game.exe")));
    assert!(["gam", "game2", "exe"].iter().all(|wanted| !is_same_program(wanted, "Game.exe")));
    assert_eq!(is_same_program("Cyberpunk2077", "Cyberpunk2077.e"), cfg!(target_os = "linux"));
}
