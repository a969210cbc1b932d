//! What the status files of a folder say, and what is wrong there.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::new_primes;
use super::records::{State, Status};
use crate::files::Discovery;

pub struct Survey {
    pub folder: String,
    pub workers: Vec<Status>,
    pub new_primes: Vec<Discovery>,
}

impl Survey {
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(Self {
            folder: folder.display().to_string(),
            workers: Status::read_all(folder)?,
            new_primes: Discovery::all(folder),
        })
    }

    /// Each trouble once, although those of the PrimeNet client are in every worker's status.
    pub fn troubles(&self) -> BTreeSet<String> {
        let of_worker = |status: &Status| {
            let ending = match status.state {
                _ if status.is_silent() => Some("has not been heard from; it was killed, or its computer is down"),
                State::Failed if status.troubles.is_empty() => Some("has failed; its log says why"),
                _ => None,
            };
            status.troubles.clone().into_iter().chain(ending.map(|what| format!("worker {} {what}", status.worker)))
        };
        let nobody = self.workers.is_empty().then(|| "no worker has run here; name a work folder".to_owned());
        self.workers.iter().flat_map(of_worker).chain(nobody).collect()
    }
}

/// Each worker has the fields of its status file, its folder, and a state that may also be `silent`.
pub fn json(surveys: &[Survey]) -> String {
    let worker = |survey: &Survey, status: &Status| {
        let mut fields = json!(status);
        (fields["folder"], fields["state"]) = (json!(survey.folder), json!(status.state_name()));
        fields
    };
    let workers: Vec<Value> =
        surveys.iter().flat_map(|survey| survey.workers.iter().map(move |status| worker(survey, status))).collect();
    let of_folder = |survey: &Survey| -> Vec<Value> {
        survey.troubles().iter().map(|message| json!({"folder": survey.folder, "message": message})).collect()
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
