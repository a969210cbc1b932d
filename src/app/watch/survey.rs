//! What the status files of a folder say, and what is wrong there.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::new_primes;
use super::records::Status;
use crate::files::{Discovery, Folder};
use crate::primenet::unaccepted;

pub struct Survey {
    pub folder: String,
    pub workers: Vec<Status>,
    pub new_primes: Vec<Discovery>,
    /// Each trouble once, although those of the whole folder are in every worker's status.
    pub troubles: BTreeSet<String>,
}

impl Survey {
    pub fn read(folder: &Path) -> Result<Self> {
        let workers = Status::read_all(folder)?;
        let silence = if workers.iter().any(Status::is_silent) { cause_of_silence(folder) } else { "" };
        let of_workers = workers.iter().flat_map(|status| status.all_troubles(silence));
        let nobody = workers.is_empty().then(|| "no worker has run here; name a work folder".to_owned());
        let troubles = of_workers.chain(unaccepted::troubles(folder)).chain(nobody).collect();
        Ok(Self { folder: folder.display().to_string(), workers, new_primes: Discovery::all(folder), troubles })
    }
}

fn cause_of_silence(folder: &Path) -> &'static str {
    const NEARLY_FULL: u64 = 1 << 20;
    if fs4::available_space(folder).is_ok_and(|free| free < NEARLY_FULL) {
        "the disk is full; free some space"
    } else if Folder::is_in_use(folder) {
        "prpll is running here, but it is suspended or cannot write to the disk"
    } else {
        "it was killed, or its computer is down"
    }
}

/// The surveys as JSON. Each worker has the fields of its status file, its folder, and a state that may also be `silent`.
pub fn json(surveys: &[Survey]) -> String {
    let worker = |survey: &Survey, status: &Status| {
        let mut fields = json!(status);
        (fields["folder"], fields["state"]) = (json!(survey.folder), json!(status.state_name()));
        fields
    };
    let workers: Vec<Value> =
        surveys.iter().flat_map(|survey| survey.workers.iter().map(move |status| worker(survey, status))).collect();
    let of_folder = |survey: &Survey| -> Vec<Value> {
        survey.troubles.iter().map(|message| json!({"folder": survey.folder, "message": message})).collect()
    };
    let troubles: Vec<Value> = surveys.iter().flat_map(of_folder).collect();
    let prime = |survey: &Survey, prime: &Discovery| {
        let (confirmed, message) =
            (prime.confirmation().map(|test| test.is_prime), new_primes::message(prime).join(" "));
        json!({"folder": survey.folder, "exponent": prime.exponent, "confirmed": confirmed, "message": message})
    };
    let primes: Vec<Value> =
        surveys.iter().flat_map(|survey| survey.new_primes.iter().map(move |it| prime(survey, it))).collect();
    format!("{:#}\n", json!({"version": 1, "workers": workers, "troubles": troubles, "new_primes": primes}))
}
