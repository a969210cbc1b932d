//! The settings and the files that users of PRPLL, gpuowl and CUDALucas bring along.

use serde_json::Value;

use crate::harness::Folder;
use crate::oracle;

#[test]
fn their_settings_run_with_at_most_a_note() {
    let lines = [
        "-use PAD,PAD_SIZE=32,ROE1,LDSPAD_W=1,MM2_CHAIN=3,CARRYM64,STATS=0x3,A_NAME_OF_NEXT_YEAR",
        "-use -proof -yield 1 -unsafeMath -flush 100 -ctune IN_WG=256,128;OUT_WG=64 -notime -profile",
        "-fft 7M-8M -od 0.5 -noclean 1 -smallest 1 -workers 1",
        "-fft 256:13:1K,8M -od 100",
        "-fft 1:512:8:512:202",
        "-fft 4K:16:1K -od -2.5",
        "-fft 2 -maxAlloc 0 -maxBufs 0 -B1 0 -rB2 0 -iters 0 -save 0",
        "! 1:512:8:512 TAIL_TRIGS31=1\n! 4K:16:1K IN_WG=128\n! 512:15:512\n// -fft six\n; mine",
        "-prpPm1 1000,20000 -pm1TestsSaved 1.02 -mprimeDir ../mprime -autoverify 9 -v 10 -cache -roe -cofactor",
        "-maxalloc 8G -tmpdir . -binary a.bin -nospin -cpu attic -carry short -block 500 -proof 13 -keep proof -od -5",
        "-polite 0 -f 4096K -c 10000 -x 1000 -threads 256 128 -k",
    ];
    for line in lines {
        let folder = Folder::with_work("PRP=1,2,127,-1\n");
        folder.write("config.txt", format!("{line}\n"));
        folder.run("-engine cpu", 0).never_says("Error");
        assert_eq!(folder.only_result()["status"], "P", "{line}");
    }
}

#[test]
fn a_range_gives_its_shortest_length_that_fits_and_an_integer_spec_gives_integers() {
    let folder = Folder::new();
    folder.write("config.txt", "");
    let shapes = |flags: &str| -> Vec<String> {
        let output = folder.command(&format!("-card rtx4090 -prp 136279841 {flags}")).output().unwrap();
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
        answer["plans"].as_array().unwrap().iter().map(|plan| plan["shape"].as_str().unwrap().into()).collect()
    };
    assert_eq!(shapes("-engine fp64 -fft 6M-9M"), shapes("-engine fp64 -fft 7.5M"));
    assert_eq!(shapes("-engine fp64 -fft 6M,8M"), shapes("-engine fp64 -fft 8M"));
    assert_ne!(shapes("-engine fp64 -fft 6M,8M"), shapes("-engine fp64"));
    assert_eq!(shapes("-fft 1:512:8:512:202"), shapes("-engine ntt -fft 4M"));
    assert_eq!(shapes("-fft 512:16:512:202"), shapes("-fft 8M"));
    assert_eq!(shapes("-fft 1:512:16:512 -engine fp64"), shapes("-fft 8M -engine fp64"));
    folder.run("-info 7M-8M", 0).says("7.00M").says("8.00M");
}

#[test]
fn a_proof_is_found_by_its_exponent() {
    let folder = Folder::new();
    folder.run("-prp 1279", 0);
    folder.run("-verify 1279", 0).says("is a valid proof");
    folder.run("-verify 127", 2);
}

#[test]
fn the_settings_of_cudalucas_are_not_passed_over_in_silence() {
    let folder = Folder::new();
    folder.write("old/CUDALucas.ini", "DeviceNumber=1\n");
    folder.run("-dir old -engine cpu -ll 127", 0).says("CUDALucas.ini is not read");
}

#[test]
fn a_save_that_cannot_be_used_is_named_and_kept() {
    let names = ["1277.owl", "1277-temp.owl", "c1277.ll", "1277/1277.p1.owl", "savefiles/s1277.500.0a1b", "p1277"];
    let folder = Folder::with_work("PRP=1,2,1277,-1\n");
    names.iter().chain(&["12770.owl"]).for_each(|name| folder.write(name, "OWL PRP 7 1277 400 0 400\n"));
    let output = folder.run("", 0);
    for name in names {
        output.says(&format!("{name} is left alone"));
        assert!(folder.has(name), "{name}");
    }
    output.says("12770.owl is left alone: it holds saves for M12770");
    oracle::assert_right(&folder.results(), &[1277]);
}

#[test]
fn a_save_of_gpuowl_6_5_beside_the_work_file_is_used() {
    let (ours, theirs) = (Folder::new(), Folder::with_work("PRP=1,2,1277,-1\n"));
    let last = ours.run("-prp 1277 -block 200 -iters 800", 0).progress().pop().unwrap();
    let save = std::fs::read(ours.path(&ours.list("1277", ".prp").pop().unwrap())).unwrap();
    // The same residue follows the header in both formats, in ours after a checksum of four bytes.
    let residue = &save[save.iter().position(|&byte| byte == b'\n').unwrap() + 5..][..160];
    theirs.write("1277.owl", [format!("OWL PRP 9 1277 800 200 {}\n", last.res64).as_bytes(), residue].concat());
    theirs.run("", 0).says("resuming from 1277.owl").never_says("left alone");
    oracle::assert_right(&theirs.results(), &[1277]);
}
