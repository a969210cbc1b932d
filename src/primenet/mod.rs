//! A PrimeNet client that runs beside the workers. They share nothing but files, so it can never hold them up.
//!
//! One thread keeps the queues filled and reports on them. Another uploads proofs, which can take hours.

mod account;
mod assignments;
mod chore;
mod queues;
mod results;
mod server;
mod transport;
mod upload;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};

use crate::files::{self, Folder, WorkerFiles};
use account::Account;
use chore::Chore;
use queues::Queues;
use results::Submitter;
pub use server::Server;
use transport::Transport;

const TICK: Duration = Duration::from_millis(250);
const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug)]
pub struct Settings {
    pub server: Server,
    pub user: String,
    pub computer: Option<String>,
    /// For these two, None leaves the choice that was last made, here or on PrimeNet's web site.
    pub work_preference: Option<u32>,
    pub days_of_work: Option<f64>,
    /// The share of time for Cert work, in percent.
    pub cert_share: Option<u32>,
    pub check_in: Duration,
    pub timeout: Duration,
    pub keep_proofs: bool,
    /// What to do in place of any work.
    pub give_back: Option<GiveBack>,
}

impl Settings {
    pub fn fetches_work(&self) -> bool {
        self.days_of_work != Some(0.0)
    }
}

/// What the client needs to know of the workers.
pub struct Crew {
    pub folder: Arc<Folder>,
    pub workers: Vec<WorkerFiles>,
    pub device: String,
    pub max_exponent: u32,
    /// What a worker is doing now.
    pub progress: fn(worker: usize) -> Option<Progress>,
}

pub struct Progress {
    pub exponent: u32,
    pub stage: Stage,
    pub steps_done: u64,
    pub steps_total: u64,
    pub seconds_per_step: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The squarings of a PRP test, an LL test or a Cert.
    Squarings,
    Pm1Stage1,
    Pm1Stage2,
    Proof,
}

/// What both threads work with.
struct Client {
    settings: Settings,
    crew: Crew,
    transport: Transport,
}

pub struct Service {
    client: Arc<Client>,
    /// In the order in which they end: a proof can go only after its result.
    threads: [(Arc<AtomicBool>, JoinHandle<()>); 2],
}

impl Service {
    pub fn start(settings: Settings, crew: Crew) -> Result<Self> {
        let client = Client::new(settings, crew)?;
        let account = Account::load(&client)?;
        let spawn = |work: Box<dyn FnOnce(&AtomicBool) + Send>| {
            let closing = Arc::new(AtomicBool::new(false));
            (closing.clone(), thread::spawn(move || work(&closing)))
        };
        let (keeper, uploader) = (client.clone(), client.clone());
        let threads = [
            spawn(Box::new(move |closing| keep_queues(&keeper, account, closing))),
            spawn(Box::new(move |closing| upload_proofs(&uploader, closing))),
        ];
        Ok(Self { client, threads })
    }

    /// Tries once to send what is left. After a request to stop it only lets a call that is nearly done end.
    pub fn finish(self, stop_requested: &dyn Fn() -> bool) {
        const GRACE: Duration = Duration::from_secs(1);
        let mut stopped_at = None;
        for (closing, thread) in &self.threads {
            while !thread.is_finished() && stopped_at.is_none_or(|at: Instant| at.elapsed() < GRACE) {
                if stop_requested() {
                    self.client.transport.hang_up();
                    stopped_at.get_or_insert_with(Instant::now);
                }
                closing.store(true, Ordering::Relaxed);
                thread::sleep(TICK / 10);
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GiveBack {
    All,
    Exponent(u32),
}

/// Gives assignments back and removes their lines. Returns how many there were.
pub fn give_back(settings: Settings, crew: Crew, which: GiveBack) -> Result<usize> {
    let client = Client::new(settings, crew)?;
    ensure!(
        client.path(account::FILE).exists(),
        "-primenet has not run in this folder; give the work back on the web site"
    );
    let mut account = Account::load(&client)?;
    Queues::new(&client).give_back(&mut account, which)
}

impl Client {
    fn new(settings: Settings, crew: Crew) -> Result<Arc<Self>> {
        let client = Self { transport: Transport::new(&settings.server, settings.timeout), settings, crew };
        client.check_sole_client()?;
        Ok(Arc::new(client))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.crew.folder.dir().join(name)
    }

    /// Two clients would each send every result, and each fill the queues.
    fn check_sole_client(&self) -> Result<()> {
        let remedy = "leave out -primenet, or stop AutoPrimeNet for good and move prime.ini away";
        ensure!(!self.path("prime.ini").exists(), "AutoPrimeNet serves this folder; {remedy}");
        Ok(())
    }

    /// Calls `round` at every tick, saying whether a watched file has changed and whether the round is the last.
    fn repeat(&self, watched: &[PathBuf], closing: &AtomicBool, mut round: impl FnMut(bool, bool)) {
        let stamp = |path| fs::metadata(path).ok().map(|file| (file.len(), file.modified().ok()));
        let mut before: Vec<Option<(u64, Option<SystemTime>)>> = Vec::new();
        while !self.transport.has_hung_up() {
            if let Err(error) = self.check_sole_client() {
                log::error!("{error}");
                return self.transport.hang_up();
            }
            let is_last = closing.load(Ordering::Relaxed);
            let now: Vec<_> = watched.iter().map(stamp).collect();
            round(now != before, is_last);
            if is_last {
                return;
            }
            before = now;
            thread::sleep(TICK);
        }
    }
}

fn keep_queues(client: &Arc<Client>, mut account: Account, closing: &AtomicBool) {
    let check_in = client.settings.check_in;
    let chore = |what, period| Chore::new(what, period, check_in);
    let mut register = chore("register this computer", DAY);
    let mut options = chore("send the work preferences", DAY);
    let mut submit = chore("send results", check_in);
    let mut register_lines = chore("register work lines", check_in);
    let mut fetch = chore("get work", check_in.min(MINUTE));
    let mut fetch_certs = chore("get Cert work", check_in);
    let mut start_values = chore("get the start value of a Cert", check_in);
    // By then the speed is known.
    let mut report = chore("report progress", check_in).first_after(check_in.min(2 * MINUTE));

    let (mut submitter, mut queues) = (Submitter::new(client), Queues::new(client));
    let watched: Vec<_> = client.crew.workers.iter().flat_map(|files| [&files.work, &files.results]).cloned().collect();
    client.repeat(&watched, closing, |changed, is_last| {
        if is_last {
            let is_registered = register.has_succeeded() || register.run_now(|| account.register());
            let _ = is_registered && submit.run_now(|| submitter.submit(&mut account));
            return;
        }
        register.run_if_due(false, || account.register());
        if !register.has_succeeded() {
            return;
        }
        options.run_if_due(false, || account.send_options());
        submit.run_if_due(changed, || submitter.submit(&mut account));
        register_lines.run_if_due(changed, || queues.register_lines(&mut account));
        if options.has_succeeded() && client.settings.fetches_work() {
            fetch.run_if_due(changed, || queues.fill(&mut account));
            fetch_certs.run_if_due(false, || queues.ask_for_certs(&mut account));
        }
        start_values.run_if_due(changed, || queues.get_start_values(&mut account));
        report.run_if_due(queues.take_news(), || queues.report_progress(&mut account));
    });
}

fn upload_proofs(client: &Client, closing: &AtomicBool) {
    let mut upload = Chore::new("upload proofs", client.settings.check_in, client.settings.check_in);
    let watched =
        [files::proof_folder(client.crew.folder.dir()), client.path(results::SENT_FILE), client.path(account::FILE)];
    client.repeat(&watched, closing, |changed, is_last| {
        if is_last {
            upload.run_now(|| upload::upload_all(client));
        } else {
            upload.run_if_due(changed, || upload::upload_all(client));
        }
    });
}
