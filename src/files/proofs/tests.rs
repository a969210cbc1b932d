use tempfile::tempdir;

use super::*;

const E: u32 = 10007;

fn task() -> Task {
    Task::new(E, Work::Prp(ResidueType::Fermat))
}

fn proof() -> Proof {
    Proof { last: Residue::random(E, 0), middles: (1..=4).map(|seed| Residue::random(E, seed)).collect() }
}

#[test]
fn proofs_come_back_and_never_replace_a_different_one() {
    let dir = tempdir().unwrap();
    let known_factors = vec![240_169u32.into(), 60_282_169u32.into()];
    let cofactor = Task { known_factors, ..Task::new(E, Work::Prp(ResidueType::Cofactor)) };
    let summaries = [&task(), &task(), &cofactor].map(|task| publish_proof(dir.path(), task, &proof()).unwrap());
    let [(_, second), (name, first)] = &disk::list(&proof_folder(dir.path())).unwrap()[..] else { panic!() };
    assert_eq!(name, "10007-4.proof");
    for (path, task, summary, length) in [(first, task(), summaries[0], 6309), (second, cofactor, summaries[2], 6325)] {
        let bytes = fs::read(path).unwrap();
        assert_eq!((bytes.len(), ProofSummary { power: 4, md5: Md5::digest(&bytes).into() }), (length, summary));
        assert_eq!(read_proof(path, E).unwrap(), (task, proof()));
    }
}

#[test]
fn what_cannot_be_a_valid_proof_is_refused_with_its_cause() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("a.proof");
    let header = "PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER=1\nNUMBER=M13\n";
    let refusal = |header: &str, body: &[u8]| {
        fs::write(&path, [header.as_bytes(), body].concat()).unwrap();
        format!("{:#}", read_proof(&path, 15).unwrap_err())
    };
    for (from, to, cause) in [
        ("PRP", "prp", "does not start"),
        ("\n", "\r\n", "does not start"),
        ("N=2", "N=1", "VERSION=1"),
        ("64", "32", "HASHSIZE=32"),
        ("R=1", "R=8x2", "POWER=8x2"),
        ("R=1", "R=0", "POWER=0"),
        ("R=1", "R=4000000000", "POWER=4000000000"),
        ("NUMBER", "BASE=5\nNUMBER", "bases"),
        ("M13", "M4294967291", "calls for"),
        ("M13", "M4294967309", "2^32"),
        ("M13", "M16", "limit"),
        ("M13", "M15", "not prime"),
        ("M13", "M13/7", "not a factor"),
        ("M13\n", "M13", "NUMBER"),
    ] {
        let message = refusal(&header.replace(from, to), &[1; 4]);
        assert!(message.contains(cause), "{message}");
    }
    for (body, cause) in
        [(&[1, 1, 0, 0][..], "zero"), (&[255, 31, 1, 1], "zero"), (&[1, 32, 1, 1], "bits"), (&[1; 5], "calls for")]
    {
        assert!(refusal(header, body).contains(cause), "{body:?}");
    }
}

#[test]
fn residues_are_checked_in_either_layout_and_gpuowls_stay() {
    let (dir, tmp) = (tempdir().unwrap(), tempdir().unwrap());
    let (residues, value) = (ProofResidues::new(dir.path(), Some(tmp.path()), E), Residue::random(E, 1));
    let mut gpuowls = with_crc(&value);
    gpuowls.rotate_left(4);
    disk::write(&dir.path().join("10007/proof/1251"), &gpuowls).unwrap();
    disk::write(&dir.path().join("10007/10007-000002000.prp"), b"OWL PRP 12 10007 2000\n").unwrap();
    residues.save(2502, &value).unwrap();
    gpuowls[9] ^= 1;
    disk::write(&tmp.path().join("10007/proof/3753"), &gpuowls).unwrap();

    let found = [1251, 2502, 3753, 5004].map(|k| (residues.has(k), residues.load(k) == Some(value.clone())));
    assert_eq!(found, [(true, true), (true, true), (true, false), (false, false)]);
    assert!(residues.room().unwrap() >= 2 * residues.bytes_each());
    disk::discard(&residues.leftovers().unwrap());
    assert!(residues.has(1251) && disk::list(tmp.path()).unwrap().is_empty());
}

#[test]
#[ignore = "needs the files that PRPLL wrote, in PRPLL_REFERENCE"]
fn prplls_own_files_are_read_and_its_proof_is_written_back_unchanged() {
    let reference = PathBuf::from(std::env::var_os("PRPLL_REFERENCE").expect("PRPLL_REFERENCE is not set"));
    let (reference, dir) = (reference.join("vectors/prpll-v8"), tempdir().unwrap());
    let (task, proof) = read_proof(&reference.join("800011-5.proof"), u32::MAX).unwrap();
    let summary = publish_proof(dir.path(), &task, &proof).unwrap();
    assert_eq!(hex::encode(summary.md5), "2de9c79d06a7a8326946175a77b62970");
    // The low bits of 3^(2^100004) are from GMP.
    let first_residue = ProofResidues::new(&reference, None, 800_029).load(100_004).unwrap();
    assert_eq!(first_residue.res64(), 0x74e0_0807_e59a_953a);
    for (work, name) in [(task.work, "800029/800029-000790000.prp"), (Work::Ll, "ll-800029/800029-000790000.ll")] {
        disk::write(&dir.path().join(name), &fs::read(reference.join(name)).unwrap()).unwrap();
        assert!(Saves::new(dir.path(), &Task::new(800_029, work), 1).newest().unwrap().is_some());
    }
}
