//! The known hashes are those of files that PRPLL v8.0 and gpuowl 6 write for M10007 at iteration 1000.

use std::fs;

use md5::{Digest, Md5};
use sha2::Sha256;
use tempfile::{TempDir, tempdir};

use super::*;
use crate::checkpoint::{LlErrors, LlState, LlTerm, Pm1State, PrpState, Stage1Result, Stage2State};
use crate::files::testing::failing;
use crate::math::Residue;
use crate::task::{Pm1Request, ResidueType};

const E: u32 = 10007;
const PRP: Work = Work::Prp(ResidueType::Fermat);

fn saves(dir: &TempDir, work: Work) -> Saves {
    Saves::new(dir.path(), &Task::new(E, work), 3)
}

fn chain(iteration: u32) -> PrpState {
    let (mut x, mut product) = (Residue::new(E, 3u32), Residue::new(E, 1u32));
    for k in 0..iteration {
        if k % 200 == 0 {
            product = product.mul(&x);
        }
        x = x.square();
    }
    PrpState { iteration, block: 200, product, res64: x.res64(), errors: 0 }
}

fn prp(iteration: u32) -> Checkpoint {
    Checkpoint::Prp(chain(iteration))
}

fn term(iteration: u32) -> LlTerm {
    let value = (0..iteration).fold(Residue::new(E, 4u32), |s, _| s.square().sub(&Residue::new(E, 2u32)));
    LlTerm { iteration, value }
}

fn ll(iteration: u32, shift: u32) -> Checkpoint {
    Checkpoint::Ll(LlState {
        latest: term(iteration),
        verified: None,
        fully_checked: false,
        shift,
        errors: LlErrors::default(),
    })
}

fn words(residue: &Residue) -> Vec<u8> {
    residue.to_le_bytes(format::residue_length(E))
}

fn put(dir: &TempDir, name: &str, header: &str, body: &[u8]) -> PathBuf {
    let path = dir.path().join(name);
    disk::write(&path, &[header.as_bytes(), body].concat()).unwrap();
    path
}

fn names(dir: &TempDir, folder: &str) -> Vec<String> {
    disk::list(&dir.path().join(folder)).unwrap().into_iter().map(|(name, _)| name).collect()
}

fn newest(dir: &TempDir, work: Work) -> Checkpoint {
    saves(dir, work).newest().unwrap().unwrap().state
}

#[test]
fn files_begin_with_the_very_bytes_of_prplls_and_those_alone_are_read() {
    for (state, seconds, length, md5) in [
        (prp(1000), 1.5, 1341, "73b3c41079843158bc97e0b93f83996c"),
        (ll(1000, 0), 2.25, 1301, "5ff5a32548142829133b9d1cb2eed2bb"),
    ] {
        let bytes = format::encode(&state, seconds, RunFacts::default());
        assert_eq!(hex::encode(Md5::digest(&bytes[..length])), md5);
        assert_eq!(format::decode(E, &bytes[..length]).unwrap(), (state, seconds));
    }
}

fn one_of_each_kind() -> [(Work, Checkpoint); 7] {
    let errors = LlErrors { jacobi: 1, full_check: 3, roundoff: 2, repeatable: 1 };
    let (base, product) = (Residue::random(E, 1), Residue::random(E, 2));
    let from = Some(Stage1Result { b1: 5, base: base.clone(), errors: 2 });
    let (pm1, stage2) = (
        Work::Pm1(Pm1Request::default()),
        Stage2State { b1: 9, base, covered_after: 9, covered_to: 1 << 40, product, errors: 3 },
    );
    [
        (PRP, Checkpoint::Prp(PrpState { errors: 7, ..chain(400) })),
        (
            Work::Ll,
            Checkpoint::Ll(LlState {
                latest: term(9),
                verified: Some(term(0)),
                fully_checked: true,
                shift: 77,
                errors,
            }),
        ),
        (Work::Cert { squarings: 500 }, Checkpoint::Cert(chain(200))),
        (pm1, Checkpoint::Pm1(Pm1State::Stage1 { b1: 9, from: None, chain: chain(200) })),
        (pm1, Checkpoint::Pm1(Pm1State::Stage1 { b1: 9, from, chain: chain(200) })),
        (pm1, Checkpoint::Pm1(Pm1State::Stage2(Stage2State { covered_after: 1 << 35, ..stage2.clone() }))),
        (pm1, Checkpoint::Pm1(Pm1State::Stage2(stage2))),
    ]
}

#[test]
fn every_kind_comes_back_and_leaves_nothing_behind() {
    let dir = tempdir().unwrap();
    for (work, state) in one_of_each_kind() {
        saves(&dir, work).save(&state, 12.5, RunFacts::default()).unwrap();
        let saved = saves(&dir, work).newest().unwrap().unwrap();
        assert_eq!((saved.state, saved.seconds), (state, Some(12.5)));
    }
    for (work, _) in one_of_each_kind() {
        disk::discard(&saves(&dir, work).leftovers().unwrap());
    }
    assert!(names(&dir, "").is_empty());
}

#[test]
fn every_changed_byte_and_every_cut_is_noticed() {
    for (work, state) in one_of_each_kind() {
        let bytes = format::encode(&state, 1.0, RunFacts::default());
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 1 << (at % 8);
            assert!(format::decode(E, &changed).is_err(), "{work:?} changed at {at}");
            // Cut exactly before the trailer, it is a sound file of PRPLL's.
            let is_prplls = matches!(work, PRP | Work::Ll) && bytes[at..].starts_with(b"PRPLL-RS 1");
            assert_eq!(format::decode(E, &bytes[..at]).is_ok(), is_prplls, "{work:?} cut at {at}");
        }
    }
}

#[test]
fn generations_are_kept_and_damaged_ones_set_aside() {
    let dir = tempdir().unwrap();
    for iteration in [0, 200, 400, 600, 800, 800] {
        saves(&dir, PRP).save(&prp(iteration), 1.0, RunFacts::default()).unwrap();
    }
    assert_eq!(names(&dir, "10007"), ["10007-000000400.prp", "10007-000000600.prp", "10007-000000800.prp"]);
    let up_to = |iteration| {
        let mut saves = saves(&dir, PRP);
        saves.ignore_beyond(iteration);
        saves.newest().ok().map(|saved| saved.map(|saved| saved.state))
    };
    assert_eq!([up_to(799), up_to(399), up_to(0)], [Some(Some(prp(600))), None, Some(None)]);
    put(&dir, "10007/10007-000000800.prp", "", b"");
    put(&dir, "10007/10007-000000600.prp", "", &format::encode(&ll(600, 0), 1.0, RunFacts::default()));

    let mut saves = saves(&dir, PRP);
    let saved = saves.newest().unwrap().unwrap();
    assert_eq!(saved.state, prp(400));
    saves.reject(&saved.path, "its res64 is wrong").unwrap();
    assert!(saves.newest().unwrap_err().is::<NoUsableSave>());
    disk::discard(&saves.leftovers().unwrap());
    assert_eq!(names(&dir, "10007").iter().filter(|name| name.ends_with(".prp.bad")).count(), 3);
    assert!(self::saves(&dir, PRP).newest().unwrap().is_none());
    saves.save(&prp(400), 1.0, RunFacts::default()).unwrap();
    assert_eq!(saves.newest().unwrap().unwrap().state, prp(400));
}

#[test]
fn a_later_versions_file_is_refused_and_left_in_place() {
    let dir = tempdir().unwrap();
    let mut bytes = [&format::encode(&prp(1000), 1.5, RunFacts::default())[..1341], b"PRPLL-RS 2\n"].concat();
    bytes.extend(Sha256::digest(&bytes));
    let path = put(&dir, "10007/10007-000001000.prp", "", &bytes);
    assert!(saves(&dir, PRP).newest().unwrap_err().to_string().contains("later version") && path.exists());
}

#[test]
fn a_save_that_fails_or_is_killed_harms_no_other() {
    let (old, new) = (prp(200), prp(400));
    for fail_at in 0.. {
        let dir = tempdir().unwrap();
        let saves = Saves::new(dir.path(), &Task::new(E, PRP), 1);
        saves.save(&old, 1.0, RunFacts::default()).unwrap();
        let Some(saved) = failing(fail_at..u32::MAX, || saves.save(&new, 2.0, RunFacts::default())) else {
            return assert!(fail_at > 2);
        };
        let found = newest(&dir, PRP);
        assert!(found == new || found == old && saved.is_err(), "at {fail_at}");
        saves.save(&prp(600), 3.0, RunFacts::default()).unwrap();
        assert_eq!(names(&dir, "10007"), ["10007-000000600.prp"]);
    }
}

#[test]
fn an_ll_test_that_goes_back_supersedes_what_came_after() {
    let dir = tempdir().unwrap();
    for iteration in [10, 20, 30, 15] {
        saves(&dir, Work::Ll).save(&ll(iteration, 5), 1.0, RunFacts::default()).unwrap();
    }
    assert_eq!(names(&dir, "ll-10007"), ["10007-000000010.ll", "10007-000000015.ll"]);
}

#[test]
fn prplls_unverified_save_is_used_and_then_replaced() {
    let dir = tempdir().unwrap();
    saves(&dir, PRP).save(&prp(200), 1.0, RunFacts::default()).unwrap();
    put(&dir, "10007/10007-unverified.prp", "", &format::encode(&prp(1000), 1.5, RunFacts::default())[..1341]);
    assert_eq!(newest(&dir, PRP), prp(1000));
    saves(&dir, PRP).save(&prp(1200), 2.0, RunFacts::default()).unwrap();
    assert_eq!(names(&dir, "10007"), ["10007-000000200.prp", "10007-000001200.prp"]);
}

#[test]
fn older_formats_are_taken_over_and_left_as_they_are() {
    let (product, value) = (words(&chain(1000).product), words(&term(1000).value));
    for (name, header) in [
        ("10007/10007.owl", "OWL PRP 9 10007 1000 200 00daa82abf1895cf\n"),
        ("10007/10007-old.owl", "OWL PRP 10 10007 1000 200 00daa82abf1895cf 0\n"),
        ("10007/1000.owl", "OWL PRP 11 10007 1000 200 00daa82abf1895cf 0 5 6 7 8 9\n"),
        ("10007/10007-000001000.prp", "OWL PRP 12 10007 1000 200 00daa82abf1895cf 0 296814525\n"),
        ("10007/10007.ll.owl", "OWL LL 1 10007 1000 0 707baed2c86cd269\n"),
    ] {
        let is_ll = header.contains("LL");
        let (work, body) = if is_ll { (Work::Ll, &value) } else { (PRP, &product) };
        let state = |iteration| if is_ll { ll(iteration, 0) } else { prp(iteration) };
        let dir = tempdir().unwrap();
        put(&dir, "10007/10007.p1.owl", "OWL P1 1\n", b"");
        let path = put(&dir, name, header, body);
        assert_eq!(newest(&dir, work), state(1000), "{name}");
        for iteration in [1000, 1200, 1400, 1600, 1800] {
            saves(&dir, work).save(&state(iteration), 1.0, RunFacts::default()).unwrap();
        }
        assert_eq!(newest(&dir, work), state(1800), "{name}");
        disk::discard(&saves(&dir, work).leftovers().unwrap());
        assert_eq!(fs::read(&path).unwrap(), [header.as_bytes(), body].concat());

        put(&dir, name, header, &body[1..]);
        assert!(saves(&dir, work).newest().unwrap_err().is::<NoUsableSave>() && path.exists(), "{name}");
    }
    let dir = tempdir().unwrap();
    put(&dir, "ll-10007/10007-000001000.ll", "OWL LL 1 E=10007 k=1000 CRC=2927973908\n", &value);
    assert_eq!(newest(&dir, Work::Ll), ll(1000, 0));
}

#[test]
fn cudalucas_files_give_the_unshifted_term_and_the_first_shift() {
    let file = |iteration: u32, checksum: &dyn Fn(&[u8]) -> u32| {
        let shift = (0..iteration).fold(123, |shift, _| 2 * shift % E);
        let mut bytes = words(&term(iteration).value.rotate_left(shift));
        bytes.extend([E, 512, iteration + 1, shift, 1000, 0, 0, 0, 0].iter().flat_map(|word| word.to_le_bytes()));
        bytes.extend(checksum(&bytes).to_le_bytes());
        bytes
    };
    let crc = |bytes: &[u8]| {
        let step = |crc: u32, _| (crc << 1) ^ if crc >> 31 == 1 { 0x04c1_1db7 } else { 0 };
        bytes.iter().fold(0, |crc, &byte| (0..8).fold(crc ^ (u32::from(byte) << 24), step))
    };
    let sum =
        |bytes: &[u8]| bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).fold(0, u32::wrapping_add);
    assert_eq!(crc(b"123456789"), 0x89a1_897f);

    let dir = tempdir().unwrap();
    put(&dir, "c10007", "", &file(1000, &crc));
    put(&dir, "t10007", "", &file(500, &sum));
    assert_eq!(newest(&dir, Work::Ll), ll(1000, 123));
    put(&dir, "c10007", "", &file(1000, &|_| 1));
    assert_eq!(newest(&dir, Work::Ll), ll(500, 123));
    assert_eq!(names(&dir, ""), ["c10007", "t10007"]);
}

#[test]
fn a_save_that_cannot_be_read_is_neither_set_aside_nor_deleted() {
    let dir = tempdir().unwrap();
    for iteration in [10, 20] {
        saves(&dir, Work::Ll).save(&ll(iteration, 5), 1.0, RunFacts::default()).unwrap();
    }
    // Reading a folder fails for every user, as a file without rights or on a failing disk does.
    let make_unreadable = |name: &str| {
        let path = dir.path().join("ll-10007").join(name);
        fs::remove_file(&path).and_then(|()| fs::create_dir(&path)).unwrap();
    };
    make_unreadable("10007-000000020.ll");
    assert_eq!(newest(&dir, Work::Ll), ll(10, 5));
    saves(&dir, Work::Ll).save(&ll(10, 5), 1.0, RunFacts::default()).unwrap();
    make_unreadable("10007-000000010.ll");
    let mut saves = saves(&dir, Work::Ll);
    saves.allow_starting_over();
    assert!(saves.newest().unwrap_err().is::<std::io::Error>());
    assert_eq!(names(&dir, "ll-10007"), ["10007-000000010.ll", "10007-000000020.ll"]);
}

#[test]
fn a_save_that_cannot_be_read_when_its_test_ends_is_not_replayed_later() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("ll-10007/10007-000000010.ll");
    fs::create_dir_all(&path).unwrap();
    let (note, text) = saves(&dir, Work::Ll).finished_note(true).unwrap().unwrap();
    disk::write(&note, text.as_bytes()).unwrap();
    fs::remove_dir(&path).unwrap();
    saves(&dir, Work::Ll).save(&ll(10, 5), 1.0, RunFacts::default()).unwrap();

    assert!(saves(&dir, Work::Ll).newest().unwrap().is_none());
    saves(&dir, Work::Ll).save(&ll(10, 77), 1.0, RunFacts::default()).unwrap();
    assert_eq!(newest(&dir, Work::Ll), ll(10, 77));
}
