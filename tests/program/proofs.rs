//! Making and verifying proofs.

use std::fs;

use md5::{Digest, Md5};

use crate::harness::Folder;
use crate::oracle::{M10007_PROOF_MD5, M10007_RES64};

#[test]
fn the_proof_is_prplls_byte_for_byte_and_only_it_verifies() {
    let folder = Folder::new();
    folder.run("-prp 10007 -proof 4", 0);
    let mut proof = fs::read(folder.path("proof/10007-4.proof")).unwrap();
    assert_eq!(hex::encode(Md5::digest(&proof)), M10007_PROOF_MD5);
    assert_eq!(folder.only_result()["proof"]["md5"], M10007_PROOF_MD5);
    folder.run("-verify proof/10007-4.proof", 0).says(M10007_RES64);

    folder.flip_a_bit("proof/10007-4.proof");
    folder.run("-verify proof/10007-4.proof", 7).says("NOT a valid proof");
    folder.write("short", &proof[..6000]);
    folder.run("-verify short", 2).says("6000 bytes");
    proof[6309 - 1251..].fill(0);
    folder.write("zero", proof);
    folder.run("-verify zero", 2).says("zero residue");
    folder.write("absurd", "PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER=15\nNUMBER=M4294967291\n");
    folder.run("-verify absurd", 2);
    folder.run("-verify missing", 2).says("no such file");
}

#[test]
fn proofs_are_on_by_default_from_worktodo_and_the_command_line_alike() {
    let (queued, typed, without) = (Folder::with_work("PRP=1,2,4441,-1\n"), Folder::new(), Folder::new());
    queued.run("", 0);
    typed.run("-prp 4441", 0);
    without.run("-prp 4441 -proof 0", 0);
    assert!(queued.only_result()["proof"].is_object());
    assert_eq!(queued.only_result()["proof"], typed.only_result()["proof"]);
    assert!(without.only_result()["proof"].is_null() && !without.has("proof"));
}

#[test]
fn a_cofactor_proof_names_its_factors() {
    let folder = Folder::with_work("PRP=1,2,10007,-1,\"240169,60282169\"\n");
    folder.run("-proof 4", 0);
    // From an independent prover on GMP.
    assert_eq!(folder.only_result()["proof"]["md5"], "7e27541391caa79d1d86bd49f4b1342d");
    folder.run("-verify proof/10007-4.proof", 0).says("M10007/240169/60282169");
}

const ELSEWHERE: &str = "-prp 10007 -proof 4 -tmpDir elsewhere";

#[test]
fn a_lost_damaged_or_wrong_residue_is_computed_again() {
    let folder = Folder::new();
    folder.run(&format!("{ELSEWHERE} -iters 3000"), 0);
    let residue = |iteration| folder.path(&format!("elsewhere/10007/proof/{iteration}"));
    fs::rename(residue(626), residue(2502)).unwrap();
    folder.flip_a_bit("elsewhere/10007/proof/1251");
    folder.run(ELSEWHERE, 0).says("lacks 1 of").says("1251 is lost or damaged").says("2502 is wrong");
    assert_eq!(folder.only_result()["proof"]["md5"], M10007_PROOF_MD5);
    assert!(!folder.has("elsewhere/10007"));
}

#[test]
fn a_disk_that_is_away_for_a_while_costs_no_power() {
    // The lower power stands for a smaller disk under the mount point.
    for flags in ["-iters 3000", "-iters 3000 -proof 2", "-iters 3000 -proof 0"] {
        let folder = Folder::new();
        folder.run(&format!("{ELSEWHERE} -iters 3000"), 0);
        fs::rename(folder.path("elsewhere"), folder.path("away")).unwrap();
        folder.run(&format!("{ELSEWHERE} {flags}"), 0);
        let _ = fs::remove_dir_all(folder.path("elsewhere"));
        fs::rename(folder.path("away"), folder.path("elsewhere")).unwrap();
        folder.run(ELSEWHERE, 0).says("computing it again").never_says("again from 0");
        assert_eq!(folder.only_result()["proof"]["md5"], M10007_PROOF_MD5, "{flags}");
    }
}

#[test]
fn a_disk_that_never_comes_back_costs_no_power_and_iters_does_not_hinder_the_repair() {
    let folder = Folder::new();
    folder.run(&format!("{ELSEWHERE} -iters 10000"), 0);
    fs::remove_dir_all(folder.path("elsewhere")).unwrap();
    folder.run(&format!("{ELSEWHERE} -iters 200"), 0).says("again from 0");
    assert_eq!(folder.only_result()["proof"]["md5"], M10007_PROOF_MD5);
}

#[test]
fn a_higher_power_than_the_test_has_kept_residues_for_is_not_made_up_for() {
    let folder = Folder::new();
    folder.run("-prp 10007 -proof 4 -iters 3000", 0);
    folder.run("-prp 10007 -proof 6", 0).says("4 instead of 6").never_says("computing it again");
    assert_eq!(folder.only_result()["proof"]["md5"], M10007_PROOF_MD5);
}

#[test]
fn without_any_residue_the_result_is_still_reported() {
    let folder = Folder::new();
    folder.run("-prp 10007 -proof 0 -iters 6000", 0);
    folder.run("-prp 10007", 0).says("without a proof");
    assert_eq!(folder.only_result()["res64"], M10007_RES64);
    assert!(folder.only_result()["proof"].is_null());
}

#[test]
fn residues_stay_on_request() {
    let folder = Folder::new();
    folder.run("-prp 1277 -proof 2 -keep proof", 0);
    assert_eq!((folder.list("1277/proof", "").len(), folder.list("1277", ".prp").len()), (3, 0));
}

#[test]
fn building_can_be_timed_without_a_test() {
    let folder = Folder::new();
    folder.run("-timeProof 4441 -proof 3", 0).says("4441 proof of power 3 built from stand-in residues");
    assert_eq!(folder.list("", ""), ["config.txt"]);
}
