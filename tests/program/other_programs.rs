//! Files that PRPLL v8.0 wrote on a GPU. They are outside the repository, in the folder that `PRPLL_REFERENCE` names.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::harness::Folder;

/// Copies a file or a folder of PRPLL's into the work folder.
fn fetch(folder: &Folder, name: &str) {
    folder.copy_in(&reference().join(name), name);
}

fn reference() -> PathBuf {
    Path::new(&env::var_os("PRPLL_REFERENCE").expect("PRPLL_REFERENCE is set")).join("vectors/prpll-v8")
}

#[test]
#[ignore = "needs PRPLL_REFERENCE"]
fn prplls_prp_test_is_finished_with_its_proof() {
    let folder = Folder::with_work("PRP=1,2,800029,-1\n");
    fetch(&folder, "800029");
    folder
        .run("-engine fp64", 0)
        .says("OK    790000 on-load")
        .says("building the proof of power 3")
        .says("the proof of power 3 is verified")
        .never_says("computing it again");
    assert_eq!(folder.only_result()["res64"], "dd372b81f66f378c");
}

#[test]
#[ignore = "needs PRPLL_REFERENCE"]
fn prplls_ll_test_is_finished_under_its_users_settings() {
    let folder = Folder::with_work("DoubleCheck=800029,70,1\n");
    ["ll-800029", "config.txt", "tune.txt"].iter().for_each(|name| fetch(&folder, name));
    folder.run("-engine fp64", 0).says("OK    790000 on-load");
    assert_eq!(folder.only_result()["res64"], "f3466439fdfe417a");
    for name in ["config.txt", "tune.txt"] {
        assert_eq!(folder.read(name), fs::read_to_string(reference().join(name)).unwrap());
    }
}

#[test]
#[ignore = "needs PRPLL_REFERENCE"]
fn prplls_proof_verifies() {
    let folder = Folder::new();
    fetch(&folder, "800011-5.proof");
    folder.run("-verify 800011-5.proof -engine fp64", 0).says("composite, res64 622fb55f1d328cff");
}
