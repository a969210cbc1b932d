//! A device that makes errors or fails, by way of `PRPLL_FAULTS`.

use crate::harness::Folder;
use crate::oracle::{self, M10007_PROOF_MD5, M10007_RES64};

#[test]
fn random_errors_are_rolled_back_and_counted() {
    for faults in ["flip,seed=1,every=4000", "zero,seed=2,every=4000", "mixed,seed=3,every=3000"] {
        let folder = Folder::new();
        let output = folder.start_with_faults(faults, "-prp 10007 -proof 4 -block 100 -saveEvery 10ms").ends_with(0);
        let result = folder.only_result();
        assert_eq!([&result["res64"], &result["proof"]["md5"]], [M10007_RES64, M10007_PROOF_MD5], "{faults}");
        assert!(result["errors"]["gerbicz"].as_u64().unwrap() > 0, "{faults}");
        assert!(output.progress().iter().any(|line| line.mark == "EE"), "{faults}");
    }
}

#[test]
fn an_error_in_a_cert_is_repaired() {
    let folder = Folder::with_work("Cert=0123456789ABCDEF0123456789ABCDEF,1,2,4441,-1,1500\n");
    folder.write("M4441.cert", oracle::cert_start(4441));
    folder.start_with_faults("flip,after=900,every=1,count=1", "").ends_with(0).says(" EE ");
    assert_eq!(folder.only_result()["sha3-hash"], oracle::cert_hash(4441, 1500));
}

#[test]
fn a_zeroed_ll_residue_is_repaired_and_shows_in_the_error_code() {
    let folder = Folder::new();
    folder.start_with_faults("zero,after=900,every=1,count=1", "-ll 4441 -llCheck jacobi").ends_with(0);
    oracle::assert_right(&folder.results(), &[4441]);
    assert_eq!(folder.only_result()["error-code"], "00000010");
}

#[test]
fn a_fully_checked_ll_repairs_every_fault_and_counts_it() {
    for kind in ["flip", "skip", "repeat"] {
        let folder = Folder::new();
        let faults = format!("{kind},seed=1,after=900,every=600,count=3");
        folder.start_with_faults(&faults, "-ll 4441 -shift 0").ends_with(0).says(" EE ");
        oracle::assert_right(&folder.results(), &[4441]);
        let result = folder.only_result();
        let repairs = u32::from_str_radix(result["error-code"].as_str().unwrap(), 16).unwrap() >> 20;
        assert!(result["fully-checked"] == true && repairs > 0, "{result}");
    }
    Folder::new().run("-ll 4441 -llCheck gerbicz", 2).says("jacobi or full");
}

#[test]
fn a_fault_that_repeats_hides_no_factor_in_either_stage() {
    for method in ["pairing", "polynomial"] {
        let folder = Folder::with_work("Pminus1=1,2,4483,-1,400,30000\n");
        let run = folder.start_with_faults("persistent,after=1500,every=300", &format!("-stage2 {method}"));
        run.ends_with(0).says("on a safer engine").says("divisible by 5854799");
    }
    // This stage 1 is one block, whose Gerbicz check only does the same squarings again.
    for seed in 0..10 {
        let folder = Folder::with_work("Pminus1=1,2,20627,-1,59,59\n");
        folder.start_with_faults(&format!("persistent,every=100,seed={seed}"), "").ends_with(0).says("by 4322759137");
    }
}

#[test]
fn ll_is_fully_checked_unless_the_user_chooses_jacobi() {
    let folder = Folder::new();
    let is_fully_checked = |arguments| {
        folder.run(arguments, 0);
        folder.results().last().unwrap()["fully-checked"] == true
    };
    assert!(is_fully_checked("-ll 2203") && !is_fully_checked("-ll 2281 -llCheck jacobi"));
}

#[test]
fn a_device_that_fails_once_is_tried_again_from_the_last_save() {
    let folder = Folder::new();
    let output = folder.start_with_faults("device,after=2000,every=1,count=1", "-prp 4441").ends_with(0);
    output.says("trying again").says("OK       400 on-load");
    oracle::assert_right(&folder.results(), &[4441]);
}

#[test]
fn a_dead_device_is_given_up_and_does_not_stop_the_other_workers() {
    let folder = Folder::new();
    folder.write("worktodo-0.txt", "PRP=1277\n");
    folder.write("worktodo-1.txt", "PRP=4441\n");
    folder.start_with_faults("1:device,after=1000,every=1", "-workers 2").ends_with(4).says("[1] Error: giving up");
    oracle::assert_right(&folder.results(), &[1277]);
    folder.run("-status", 0).says("failed");
    folder.run("-workers 2", 0).says("[1] 4441 resuming");
    oracle::assert_right(&folder.results(), &[1277, 4441]);
}

#[test]
fn a_misspelt_fault_is_refused() {
    Folder::new().start_with_faults("flop", "-prp 127").ends_with(2).says("PRPLL_FAULTS");
}

#[test]
fn an_engine_that_cannot_be_trusted_gives_way_to_a_safer_one() {
    let cases = [("persistent,after=1000", "twice with the same residue", 2), ("roundoff,after=1000", "round-off", 0)];
    for (faults, symptom, failed_checks) in cases {
        let folder = Folder::new();
        folder.start_with_faults(faults, "-prp 4441").ends_with(0).says(symptom).says("on a safer engine");
        oracle::assert_right(&folder.results(), &[4441]);
        assert!(folder.only_result()["errors"]["gerbicz"].as_u64().unwrap() >= failed_checks, "{faults}");
    }
}

#[test]
fn a_fatal_error_of_the_driver_makes_all_workers_save_and_the_program_start_anew() {
    let folder = Folder::new();
    folder.write("work/config.txt", "-engine cpu -workers 2");
    folder.write("work/worktodo-0.txt", "PRP=21701\n");
    folder.write("work/worktodo-1.txt", "PRP=10007\n");
    let output = folder.start_with_faults("1:fatal,after=5000,every=1,count=1", "-dir work").ends_with(0);
    output.says("starts anew").says("[0] 21701 resuming").says("[1] 10007 resuming").never_says("start again");
    assert_eq!(folder.json_lines("work/results-0.txt")[0]["status"], "P");
    oracle::assert_right(&folder.json_lines("work/results-1.txt"), &[10007]);
}

#[test]
fn a_driver_that_fails_in_every_process_is_given_up() {
    let folder = Folder::new();
    let output = folder.start_with_faults("fatal,after=1000,every=1", "-prp 10007").ends_with(4);
    assert_eq!(output.says("giving up").0.matches("starts anew").count(), 3);
    folder.run("-prp 10007", 0).says("resuming from").says(M10007_RES64);
}

#[test]
fn a_faulty_engine_is_not_blamed_on_the_saves() {
    for (faults, code) in [("persistent,every=50", 0), ("zero,every=10", 4)] {
        let folder = Folder::new();
        folder.run("-prp 4441 -iters 2000", 0);
        folder.start_with_faults(faults, "-prp 4441 -iters 200").ends_with(code).says("on a safer engine");
        assert!(folder.list("4441", ".bad").is_empty(), "{faults}");
        folder.run("-prp 4441", 0).says(&format!("OK      {} on-load", if code == 0 { 2200 } else { 2000 }));
    }
}

/// Faults in the device's own buffers and launches, by way of `PRPLL_DEVICE_FAULT`.
mod on_the_device {
    use crate::harness::{Folder, Output, Run};
    use crate::oracle;

    fn run(folder: &Folder, fault: &str, flags: &str) -> Output {
        let mut command = folder.command(&format!("-engine fp64 {flags}"));
        command.env("PRPLL_DEVICE_FAULT", fault);
        let output = Run::start(command).ends_with(0);
        output.says("injecting a fault on the device");
        output
    }

    /// One test, since all of it needs the same few kernels.
    #[test]
    fn ll_stage_2_and_a_proof_are_repaired_and_lasting_damage_leads_to_a_safer_plan() {
        for (fault, is_lasting) in [
            ("transform,after=2400,count=20", false),
            ("skip,after=2400", false),
            ("repeat,after=2401", false),
            ("tables,after=2900,count=40", true),
        ] {
            let output = run(&Folder::new(), fault, "-ll 21701 -iters 2000 -saveEvery 1ms");
            let last = output.says(" EE ").progress().pop().unwrap();
            assert_eq!((last.mark, last.res64), ("OK".into(), oracle::ll_after(21701, last.iteration)), "{fault}");
            assert_eq!(output.0.contains("on a safer engine"), is_lasting, "{fault}:\n{}", output.0);
        }

        let pairing = "-pm1 20021 -B1 30 -B2 4651 -maxAlloc 2M -block 20 -stage2 pairing";
        run(&Folder::new(), "operand,after=300,count=10", pairing).says(" EE ").says("divisible by 24769300487");
        let polynomial = "-pm1 21557 -B1 30 -B2 220529 -maxAlloc 2M -block 20 -stage2 polynomial";
        run(&Folder::new(), "ring,after=500,count=10", polynomial).says(" EE ").says("divisible by 28523661919");

        // The test's own engine multiplies too seldom to reach this fault, so it strikes the proof's.
        let folder = Folder::new();
        let output = run(&folder, "operand,after=100,count=10", "-prp 10007 -proof 4");
        output.says("a part of the proof is built again").never_says("failed its verification");
        let result = folder.only_result();
        assert!(result["proof"]["md5"] == oracle::M10007_PROOF_MD5 && result["injected-faults"] == true, "{result}");
    }
}
