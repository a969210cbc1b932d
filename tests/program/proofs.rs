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

#[test]
fn a_lost_or_damaged_residue_lowers_the_power() {
    let folder = Folder::new();
    let flags = "-prp 10007 -proof 4 -tmpDir elsewhere";
    folder.run(&format!("{flags} -iters 3000"), 0);
    fs::remove_file(folder.path("elsewhere/10007/proof/626")).unwrap();
    folder.flip_a_bit("elsewhere/10007/proof/1251");
    folder.run(flags, 0).says("3 instead of 4").says("from 3 to 2");
    assert_eq!(folder.only_result()["res64"], M10007_RES64);
    folder.run("-verify proof/10007-2.proof", 0);
    assert!(!folder.has("elsewhere/10007"));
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
