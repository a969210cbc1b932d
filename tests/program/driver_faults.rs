//! Drivers that crash, hang, are killed or need a new process. The fault spares the safer plan, which all these tests share.

use crate::harness::{Folder, Run};
use crate::oracle;

const JOB: &str = "-prp 21701 -residue 50";

fn start(folder: &Folder, fault: &str, flags: &str) -> Run {
    let mut command = folder.command(flags);
    command.env("PRPLL_DRIVER_FAULT", fault).env("PRPLL_CACHE", folder.path("cache"));
    Run::start(command)
}

/// One test, so that the safer plan is compiled only once.
#[test]
fn a_failing_driver_costs_a_warning_and_a_safer_plan_and_is_remembered() {
    let (folder, residue) = (Folder::on_device_0(), oracle::prp_after(21701, 50));
    let run = |fault, flags, code| start(&folder, fault, flags).ends_with(code);
    run("crash", JOB, 0).says("the driver crashed").says("NO_ASM").says(&residue).never_says("earlier run");
    run("crash", "-prp 21701 -iters 100 -block 100", 0).says("in an earlier run, the driver crashed").says("NO_ASM");
    run("crash", "-selftest 1s", 0).says("the driver crashed").says(" 0 wrong");
    folder.write("variants.txt", "21701\n21701 - FUSED=0,NO_ASM,CARRY64\n");
    run("crash", "-measure variants.txt", 7).says("the driver crashed").says("microseconds");

    // A child that something else has ended says nothing against the plan, so the next start tries that again.
    for _ in 0..2 {
        run("kill", JOB, 0).says("once more").says("was ended").says(&residue).never_says("earlier run");
    }

    run("hang", JOB, 0).says("the driver hung").says(&residue).never_says("earlier run");
    run("hang", JOB, 0).says("in an earlier run, the driver hung").says(&residue);

    run("fatal", JOB, 4).says("an injected fatal error").never_says("safer");
    run("fatal", JOB, 0).says("in an earlier run").says("NO_ASM").says(&residue);
}
