//! A PrimeNet client that runs beside the workers. It gets their work and their results through files, so
//! it can never hold them up.
//!
//! One thread keeps the queues filled and reports on them. Another uploads proofs, which can take hours.

mod account;
mod assignments;
mod client;
mod delivery;
mod items;
mod queues;
mod recurring;
mod results;
mod server;
mod settings;
mod transport;
pub mod unaccepted;
mod upload;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::files::{self, Assignments};
use crate::stop::StopSignal;
use account::Account;
pub use client::autoprimenet_serves;
use client::{Client, TICK};
pub use delivery::{Deliveries, Delivery};
use queues::Queues;
use recurring::Recurring;
use results::Submitter;
pub use server::Server;
use settings::DAY;
pub use settings::{ClientTroubles, Computer, Errand, Forecast, Selection, Settings, Wishes, WorkerView};
use unaccepted::Unaccepted;
use upload::Uploader;

const MINUTE: Duration = Duration::from_secs(60);

pub struct Service {
    client: Arc<Client>,
    /// Each thread with the flag that ends it. The uploader ends last, because a proof can go only after its result.
    threads: [(Arc<AtomicBool>, JoinHandle<()>); 2],
}

impl Service {
    pub fn start(settings: Settings, computer: Computer, troubles: ClientTroubles) -> Result<Self> {
        let client = Client::new(settings, computer, troubles)?;
        let spawn = |work: fn(&Arc<Client>, &AtomicBool)| {
            let (client, closing) = (client.clone(), Arc::new(AtomicBool::new(false)));
            let is_closing = closing.clone();
            let run = move || {
                if catch_unwind(AssertUnwindSafe(|| work(&client, &is_closing))).is_err() {
                    client.give_up("the client has crashed");
                }
            };
            (closing, thread::spawn(run))
        };
        Ok(Self { threads: [spawn(keep_queues), spawn(upload_proofs)], client })
    }

    /// Tries to send what is left. After a request to stop, a call that is under way gets only a second to end.
    pub fn finish(self, stop_requested: StopSignal) {
        const GRACE: Duration = Duration::from_secs(1);
        let mut stopped_at = None;
        for (closing, thread) in &self.threads {
            while !thread.is_finished() && stopped_at.is_none_or(|at: Instant| at.elapsed() < GRACE) {
                if stop_requested() {
                    self.client.transport.close();
                    stopped_at.get_or_insert_with(Instant::now);
                }
                closing.store(true, Ordering::Relaxed);
                thread::sleep(TICK / 10);
            }
        }
    }
}

/// Gives assignments back and removes their lines. Returns how many lines were selected.
pub fn give_back(settings: Settings, computer: Computer, which: Selection) -> Result<usize> {
    let client = Client::new(settings, computer, ClientTroubles::default())?;
    ensure!(
        client.path(account::FILE).exists(),
        "-primenet has not run in this folder; give the work back on the web site"
    );
    let mut account = Account::load(&client)?;
    Queues::new(&client).give_back(&mut account, &mut Submitter::new(&client), which)
}

fn keep_queues(client: &Arc<Client>, closing: &AtomicBool) {
    let check_in = client.settings.check_in;
    let recurring = |what, period| Recurring::new(what, period, client, &client.troubles.others);
    let mut load = Recurring::new("start the client", DAY, client, &client.troubles.unsent);
    let mut register = recurring("register this computer", DAY);
    let mut options = recurring("send the work preferences", DAY);
    let mut submit = Recurring::new("send results", check_in, client, &client.troubles.unsent);
    let mut register_lines = recurring("register work lines", check_in);
    let mut release = recurring("give back needless work", check_in);
    let mut fetch = recurring("get work", check_in.min(MINUTE));
    let mut fetch_certs = recurring("get Cert work", check_in);
    let mut start_values = recurring("get the start value of a Cert", check_in);
    // The first report waits until the speed is known.
    let mut report = recurring("report progress", check_in).first_after(check_in.min(2 * MINUTE));

    let (mut submitter, mut queues) = (Submitter::new(client), Queues::new(client));
    let (workers, dir) = (&client.computer.workers, client.computer.folder.dir());
    let mut watched: Vec<_> = workers.iter().flat_map(|files| [&files.work, &files.results]).cloned().collect();
    watched.extend([Assignments::file(dir), Unaccepted::folder(dir)]);
    let circumstances = || {
        let view = &client.computer.view;
        (client.wishes(), view.hours_per_day(), view.is_leaving(), view.is_finishing())
    };
    let (mut loaded, mut before) = (None, circumstances());
    client.repeat(&watched, closing, |has_changed_file, is_last| {
        let now = circumstances();
        let has_new_settings = now != std::mem::replace(&mut before, now.clone());
        let changed = has_changed_file || has_new_settings;
        if has_new_settings {
            [&mut register, &mut options, &mut fetch, &mut report].into_iter().for_each(Recurring::make_due);
        }
        if loaded.is_none() {
            load.run_if_due(false, || Account::load(client).map(|account| loaded = Some(account)));
        }
        let Some(account) = &mut loaded else { return };
        // An errand only sends, and leaves the queues and the computer's description as they are.
        if client.settings.errand.is_some() {
            if is_last {
                submit.run_for_the_last_time(|| submitter.submit(account));
            }
            return;
        }
        if is_last {
            if register.has_succeeded() || register.run_for_the_last_time(|| account.register()) {
                submit.run_for_the_last_time(|| submitter.submit(account));
                release.run_now(|| queues.release_needless(account, &mut submitter));
            } else {
                submit.run_now(|| submitter.note_delay());
            }
            return;
        }
        register.run_if_due(false, || account.register());
        if !register.has_succeeded() {
            if changed {
                let _ = submitter.note_delay();
            }
            return;
        }
        options.run_if_due(false, || account.send_options());
        submit.run_if_due(changed, || submitter.submit(account));
        release.run_if_due(changed, || queues.release_needless(account, &mut submitter));
        register_lines.run_if_due(changed, || queues.register_lines(account));
        if options.has_succeeded() && client.wishes().fetches_work() {
            fetch.run_if_due(changed, || queues.fill(account));
            fetch_certs.run_if_due(false, || queues.ask_for_certs(account));
        }
        start_values.run_if_due(changed, || queues.get_start_values(account));
        report.run_if_due(queues.take_news(), || queues.report_progress(account));
    });
    // The client may have given up, or have had no account, with results still unsent.
    let _ = submitter.note_delay();
}

fn upload_proofs(client: &Arc<Client>, closing: &AtomicBool) {
    let mut upload = Recurring::new("upload proofs", client.settings.check_in, client, &client.troubles.unsent);
    let mut uploader = Uploader::new(client);
    let watched = [
        files::proof_folder(client.computer.folder.dir()),
        client.path(results::SENT_FILE),
        client.path(account::FILE),
    ];
    client.repeat(&watched, closing, |changed, is_last| {
        if is_last {
            upload.run_for_the_last_time(|| uploader.upload_all());
        } else {
            upload.run_if_due(changed, || uploader.upload_all());
        }
    });
}
