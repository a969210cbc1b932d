use std::fs;

use tempfile::TempDir;

use super::*;
use crate::checkpoint::{Checkpoint, PrpState};
use crate::files::RunFacts;
use crate::files::testing::failing;
use crate::math::Residue;

const E: u32 = 1277;
const LINE: &str = "PRP=0123456789ABCDEF0123456789ABCDEF,1277";

fn place(dir: &TempDir) -> Place<'_> {
    Place { dir: dir.path(), tmp_dir: None, max_exponent: 10_000 }
}

fn save(dir: &TempDir, iteration: u32) {
    let state = PrpState { iteration, block: 100, product: Residue::new(E, 5u32), res64: 7, errors: 0 };
    let task = Entry::parse(LINE).unwrap().task;
    Saves::new(dir.path(), &task, 4).save(&Checkpoint::Prp(state), 1.0, RunFacts::default()).unwrap();
}

fn begun_test() -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("worktodo.txt"), format!("{LINE}\n")).unwrap();
    save(&dir, 400);
    ProofResidues::new(dir.path(), None, E).save(320, &Residue::new(E, 9u32)).unwrap();
    dir
}

/// The files that a user sees, with their contents.
fn files_in(dir: &Path) -> Vec<(String, Vec<u8>)> {
    let with_content = |(name, path): (String, PathBuf)| match fs::read(&path) {
        Ok(bytes) => vec![(name, bytes)],
        Err(_) => files_in(&path).into_iter().map(|(inner, bytes)| (format!("{name}/{inner}"), bytes)).collect(),
    };
    disk::list(dir).unwrap().into_iter().filter(|(name, _)| name != ".prpll").flat_map(with_content).collect()
}

fn run_export(dir: &TempDir, archive: &Path) -> Result<Vec<Task>> {
    export(&place(dir), E, archive, &|_| Ok(()), &|| false)
}

fn run_import(dir: &TempDir, archive: &Path) -> Result<(Vec<Task>, PathBuf)> {
    import(&place(dir), archive, &|_| Ok(()), &|| false)
}

#[track_caller]
fn assert_refused(archive: &Path) {
    let dir = TempDir::new().unwrap();
    assert!(run_import(&dir, archive).unwrap_err().is::<CannotMove>());
    assert!(disk::list(dir.path()).unwrap().is_empty());
}

#[test]
fn a_kill_at_any_moment_of_a_move_loses_nothing_and_the_same_command_completes_it() {
    for kill_at in 0.. {
        let (from, to, way) = (begun_test(), TempDir::new().unwrap(), TempDir::new().unwrap());
        let (before, archive) = (files_in(from.path()), way.path().join("test.tar"));
        let first = failing(kill_at..u32::MAX, || run_export(&from, &archive));
        WorkFile::new(from.path().join("worktodo.txt")).clear_stale_locks().unwrap();
        run_export(&from, &archive).unwrap();
        assert_eq!(files_in(from.path()), [("worktodo.txt".to_owned(), Vec::new())], "at {kill_at}");

        let second = failing(kill_at..u32::MAX, || run_import(&to, &archive));
        WorkFile::new(to.path().join("worktodo.txt")).clear_stale_locks().unwrap();
        let again = run_import(&to, &archive);
        assert!(again.is_ok() || again.is_err_and(|error| error.to_string().contains("already")), "at {kill_at}");
        assert_eq!(files_in(to.path()), before, "at {kill_at}");
        if first.is_none() && second.is_none() {
            return assert!(kill_at > 15);
        }
    }
}

#[test]
fn any_changed_byte_and_any_cut_is_refused_with_nothing_written() {
    let (from, way) = (begun_test(), TempDir::new().unwrap());
    let archive = way.path().join("test.tar");
    run_export(&from, &archive).unwrap();
    let (whole, mut random) = (fs::read(&archive).unwrap(), fastrand::Rng::with_seed(1));
    for at in (0..300).map(|_| random.usize(..whole.len())).chain([whole.len() - 1]) {
        let mut changed = whole.clone();
        changed[at] ^= 1 << (at % 8);
        for bytes in [&changed, &whole[..at], &whole[..at / 512 * 512], &[&whole, &whole[..=at]].concat()] {
            fs::write(&archive, bytes).unwrap();
            assert_refused(&archive);
        }
    }
}

#[test]
fn a_hostile_archive_with_a_right_checksum_is_refused() {
    let (source, way) = (begun_test(), TempDir::new().unwrap());
    let (archive, save) =
        (way.path().join("test.tar"), fs::read(source.path().join("1277/1277-000000400.prp")).unwrap());
    let forge = |lines: &[&str], files: &[(&str, &[u8])]| {
        let manifest = Manifest::new(E, lines.iter().map(ToString::to_string).collect());
        let mut writer = ArchiveWriter::create(&archive, &manifest).unwrap();
        files.iter().for_each(|(name, bytes)| writer.add(name, bytes).unwrap());
        writer.finish().unwrap();
    };
    for name in ["config.txt", "1277/hook.sh", "1277/1277-000000500.prp", "ll-1277/1277-000000400.ll", "1277/proof/5"] {
        forge(&[LINE], &[(name, &save)]);
        assert_refused(&archive);
    }
    for lines in [&[][..], &["PRP=1279"], &["PRP=1277\nPRP=1279"], &["-onEvent evil"], &[LINE; 21]] {
        forge(lines, &[]);
        assert_refused(&archive);
    }
    let name = "1277/1277-000000400.prp";
    for files in [&[(name, &save[..]); 2][..], &[(name, &save[1..])], &[(name, &[0; 1 << 20])]] {
        forge(&[LINE], files);
        assert_refused(&archive);
    }
    // The tar library does not write such names, so they are put to the check directly.
    let saves = Saves::new(source.path(), &Entry::parse(LINE).unwrap().task, 1);
    for name in [
        "../1277/1277-000000400.prp",
        "/1277/1277-000000400.prp",
        "1277/../../1277-000000400.prp",
        "1277\\..\\1277.owl",
    ] {
        assert!(saves.place_for(name, &save).unwrap().is_none(), "{name}");
    }
}

#[test]
fn an_older_archive_never_takes_the_place_of_newer_work() {
    let (dir, way) = (begun_test(), TempDir::new().unwrap());
    let archive = way.path().join("test.tar");
    run_export(&dir, &archive).unwrap();
    run_import(&dir, &archive).unwrap();
    save(&dir, 800);
    let before = files_in(dir.path());
    assert!(run_export(&dir, &archive).unwrap_err().is::<CannotMove>());
    fs::write(dir.path().join("worktodo.txt"), "").unwrap();
    assert!(run_import(&dir, &archive).unwrap_err().to_string().contains("another save"));
    assert_eq!(files_in(dir.path())[..3], before[..3]);
}
