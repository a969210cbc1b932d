//! What the status files of a folder say, and what is wrong there.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::listing::{QueuedTask, RecentResult};
use super::new_primes;
use super::records::Status;
use crate::app::settings::QueueSettings;
use crate::files::{Discovery, Folder};
use crate::primenet::{Delivery, unaccepted};

pub struct Survey {
    pub folder: String,
    pub workers: Vec<Status>,
    pub new_primes: Vec<Discovery>,
    /// Each trouble once, although those of the whole folder are in every worker's status.
    pub troubles: BTreeSet<String>,
    pub queue: Vec<QueuedTask>,
    /// The results, newest first.
    pub results: Vec<RecentResult>,
}

impl Survey {
    /// Reads a folder. Its pool and its results file are those of its last run, unless `flags` name others.
    pub fn read(folder: &Path, flags: Option<&QueueSettings>) -> Result<Self> {
        let workers = Status::read_all(folder)?;
        let last_run = workers.first().map(|status| status.schedule.clone()).unwrap_or_default();
        let pool = flags.and_then(|flags| flags.pool.clone()).or(last_run.pool).map(|path| folder.join(path));
        let named = flags.and_then(|flags| flags.results.clone()).or(last_run.results).map(|path| folder.join(path));
        let (queue, results) =
            (QueuedTask::all(folder, &workers, pool.as_deref()), RecentResult::all(folder, named.as_deref()));
        let silence = if workers.iter().any(Status::is_silent) { cause_of_silence(folder) } else { "" };
        let of_workers = workers.iter().flat_map(|status| status.all_troubles(silence));
        let nobody = workers.is_empty().then(|| "no worker has run here; name a work folder".to_owned());
        let troubles = of_workers.chain(unaccepted::troubles(folder)).chain(nobody).collect();
        Ok(Self {
            folder: folder.display().to_string(),
            workers,
            new_primes: Discovery::all(folder),
            troubles,
            queue,
            results,
        })
    }

    /// The newest results, and any older ones that the server has refused.
    pub fn recent_results(&self) -> Vec<&RecentResult> {
        const NEWEST: usize = 10;
        let is_shown =
            |(index, result): &(usize, &RecentResult)| *index < NEWEST || result.sent == Some(Delivery::Refused);
        self.results.iter().enumerate().filter(is_shown).map(|(_, result)| result).collect()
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
    let queue: Vec<_> = surveys.iter().flat_map(|survey| with_folder(survey, &survey.queue)).collect();
    let results: Vec<_> = surveys.iter().flat_map(|survey| with_folder(survey, survey.recent_results())).collect();
    let all = json!({
        "version": 1, "workers": workers, "troubles": troubles, "new_primes": primes, "queue": queue, "results": results
    });
    format!("{all:#}\n")
}

fn with_folder<'a>(
    survey: &'a Survey,
    rows: impl IntoIterator<Item = impl Serialize> + 'a,
) -> impl Iterator<Item = Value> + 'a {
    rows.into_iter().map(|row| {
        let mut fields = json!(row);
        fields["folder"] = json!(survey.folder);
        fields
    })
}
