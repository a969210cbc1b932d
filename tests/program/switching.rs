//! The settings and the files that users of PRPLL, gpuowl and CUDALucas bring along.

use crate::harness::Folder;

#[test]
fn their_settings_run_with_at_most_a_note() {
    let lines = [
        "-use PAD,PAD_SIZE=32,ROE1,LDSPAD_W=1,MM2_CHAIN=3,CARRYM64,STATS=0x3,A_NAME_OF_NEXT_YEAR",
        "-use -proof -yield 1 -unsafeMath -flush 100 -ctune IN_WG=256,128;OUT_WG=64 -notime -profile",
        "-fft 7M-8M -od 0.5",
        "-fft 256:13:1K,8M -od 100",
        "-fft 1:512:8:512:202",
        "-fft 4K:16:1K -od -2.5",
        "-fft 2 -maxAlloc 0 -maxBufs 0 -B1 0 -rB2 0 -iters 0 -save 0",
        "! 1:512:8:512 TAIL_TRIGS31=1\n! 4K:16:1K IN_WG=128\n! 512:15:512\n// -fft six\n; mine",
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
    let plan = |flags: &str| folder.run(&format!("-card rtx4090 -prp 136279841 {flags}"), 0);
    assert_eq!(plan("-fft 6M-9M").never_says("does not suit").0, plan("-fft 7.5M").0);
    assert_eq!(plan("-fft 6M,8M").0, plan("-fft 8M").0);
    assert_eq!(plan("-fft 1:512:16:512:202").says("ntt:").0, plan("-engine ntt -fft 8M").0);
    plan("-fft 512:16:512:202").never_says("ntt:");
    plan("-fft 1:512:16:512 -engine fp64").never_says("ntt:");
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
