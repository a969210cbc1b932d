//! Keeps the work files and the server's list of assignments in step.

mod certs;
mod progress;
mod recovery;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::account::Account;
use super::assignments::{registration, work_line};
use super::client::Client;
use super::items::each;
use super::settings::{DAY, GiveBack};
use super::transport::{Fields, Refused, Reply, code, fields};
use crate::files::{self, Aid, CertStart, Entry, Registration, WorkFile, Worktodo, disk};
use crate::task::Work;

/// Nothing is fetched for a worker with this many lines, however short they seem.
const MAX_QUEUED: usize = 20;

/// Lines further down a file are registered when they come nearer, so that a long list does not flood the server.
const MAX_REGISTERED: usize = 100;

pub struct Queues {
    client: Arc<Client>,
    workers: Vec<Worker>,
    /// There are assignments whose progress the server has not had yet.
    has_news: bool,
    failed_downloads: HashMap<Aid, u32>,
}

struct Worker {
    file: WorkFile,
    /// Seconds for a squaring, divided by the exponent, which makes it nearly the same for all.
    pace: Option<f64>,
    next_cert: Instant,
}

impl Client {
    /// The lines that we can run, once any change in the file's journal is complete.
    fn entries(&self, file: &WorkFile) -> Result<Vec<Entry>> {
        let stop = || self.transport.is_closed();
        let text = file.open(&stop).and_then(|_session| file.read())?;
        Ok(text
            .entries()
            .map(|(entry, _)| entry)
            .filter(|entry| entry.check(self.computer.max_exponent).is_ok())
            .collect())
    }

    /// The lines of all the folder's work files, those of workers that are not running included.
    pub(super) fn all_entries(&self) -> Result<Vec<(WorkFile, Entry)>> {
        let mut all = Vec::new();
        for file in files::files_of_all_workers(self.computer.folder.dir(), "worktodo")?.into_iter().map(WorkFile::new)
        {
            all.extend(self.entries(&file)?.into_iter().map(|entry| (file.clone(), entry)));
        }
        Ok(all)
    }

    fn edit(&self, file: &WorkFile, edit: impl FnOnce(&mut Worktodo)) -> Result<()> {
        file.open(&|| self.transport.is_closed())?.edit(edit)
    }

    fn remove_line(&self, file: &WorkFile, entry: &Entry) -> Result<()> {
        self.edit(file, |text| {
            if let Some((_, span)) = text.find(entry).filter(|(found, _)| found.aid() == entry.aid()) {
                text.remove(span);
            }
        })?;
        if is_cert(entry) {
            self.cert_start(entry).files().iter().try_for_each(|file| disk::remove(file))
        } else {
            Ok(())
        }
    }

    fn cert_start(&self, entry: &Entry) -> CertStart {
        CertStart::new(self.computer.folder.dir(), entry.task.exponent)
    }
}

impl Queues {
    pub fn new(client: &Arc<Client>) -> Self {
        let worker = |work| Worker { file: WorkFile::new(work), pace: None, next_cert: Instant::now() };
        let workers = client.computer.workers.iter().map(|files| worker(files.work.clone())).collect();
        Self { client: client.clone(), workers, has_news: false, failed_downloads: HashMap::new() }
    }

    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// Fetches work until each worker has enough. Idle workers come first, in case the server runs out.
    pub fn fill(&mut self, account: &mut Account) -> Result<()> {
        for wanted_seconds in [0.0, account.days_of_work() * DAY.as_secs_f64()] {
            for worker in 0..self.workers.len() {
                for _ in 0..MAX_QUEUED {
                    self.recover(account)?;
                    if !self.wants_work(worker, wanted_seconds)? {
                        break;
                    }
                    let least = self.client.settings.min_exponent.map(|least| fields!["min" = least]);
                    self.ask(account, worker, least.unwrap_or_default())?;
                }
            }
        }
        Ok(())
    }

    /// Gets an AID for each line that has none, or marks it `N/A`.
    pub fn register_lines(&mut self, account: &mut Account) -> Result<()> {
        let mut open = Vec::new();
        for (worker, Worker { file, .. }) in self.workers.iter().enumerate() {
            let entries = self.client.entries(file)?.into_iter().take(MAX_REGISTERED);
            open.extend(entries.filter(|entry| entry.registration == Registration::Open).map(|entry| (worker, entry)));
        }
        each(open, |(worker, entry)| self.register_line(account, worker, &entry))
    }

    pub fn give_back(&self, account: &mut Account, which: GiveBack) -> Result<usize> {
        let mut count = 0;
        for (file, entry) in self.client.all_entries()? {
            if let Some(aid) =
                entry.aid().filter(|_| [GiveBack::All, GiveBack::Exponent(entry.task.exponent)].contains(&which))
            {
                unreserve(account, aid).with_context(|| format!("cannot give back the {}", entry.task))?;
                self.client.remove_line(&file, &entry)?;
                log::info!("PrimeNet: gave back the {}", entry.task);
                count += 1;
            }
        }
        Ok(count)
    }

    /// Until a worker's speed is known, one task is enough.
    fn wants_work(&mut self, worker: usize, wanted_seconds: f64) -> Result<bool> {
        let forecasts = self.forecast(worker)?;
        let is_idle = forecasts.iter().all(|forecast| is_cert(&forecast.entry));
        let is_short = forecasts.last().and_then(|last| last.seconds_to_end).is_some_and(|end| end < wanted_seconds);
        Ok(forecasts.len() < MAX_QUEUED && (is_idle || is_short) && !(self.client.computer.is_finishing)())
    }

    fn ask(&mut self, account: &mut Account, worker: usize, wishes: Fields) -> Result<Entry> {
        account.set_awaits_assignment(true)?;
        let most = self.client.settings.max_exponent.map(|most| fields!["max" = most]);
        let request = [fields!["c" = worker], wishes, most.unwrap_or_default()].concat();
        let reply = account.call("ga", &request);
        if reply.as_ref().is_err_and(Refused::is_lasting) {
            account.set_awaits_assignment(false)?;
        }
        let accepted = self.accept(account, worker, &reply?)?;
        account.set_awaits_assignment(false)?;
        accepted.context("the server's offer was of no use; check -workPref, -minExp and -maxExp")
    }

    /// Puts an assignment in the worker's file, or else gives it back.
    fn accept(&mut self, account: &mut Account, worker: usize, reply: &Reply) -> Result<Option<Entry>> {
        let aid = aid_in(reply)?;
        let (line, entry) = match work_line(&aid, reply, self.client.computer.max_exponent, account.wants_ll_tests()) {
            Ok(work) => work,
            Err(error) => {
                log::warn!("PrimeNet: giving an assignment back: {error}");
                return unreserve(account, &aid).map(|()| None);
            }
        };
        let queued = self.client.all_entries()?;
        ensure!(queued.iter().all(|(_, other)| other.aid() != Some(&aid)), "the server repeats an assignment");
        if !self.client.settings.allows(&entry.task) {
            log::warn!("PrimeNet: giving the {} back: it is outside -minExp and -maxExp", entry.task);
            return unreserve(account, &aid).map(|()| None);
        }
        if is_cert(&entry) && !self.prepare_cert(&entry, &queued)? {
            return unreserve(account, &aid).map(|()| None);
        }
        self.client.edit(&self.workers[worker].file, |text| text.append(line.as_bytes()))?;
        log::info!("PrimeNet: added the {} to {}", entry.task, self.workers[worker].file.path().display());
        self.has_news = true;
        Ok(Some(entry))
    }

    fn register_line(&mut self, account: &mut Account, worker: usize, entry: &Entry) -> Result<()> {
        let Some(request) = registration(entry) else { return Ok(()) };
        // The server may have registered this very line before, and would refuse to do so again.
        self.recover(account)?;
        let file = self.workers[worker].file.clone();
        if !self.client.entries(&file)?.contains(entry) {
            return Ok(());
        }
        account.set_awaits_assignment(true)?;
        let aid = match account.call("ra", &[fields!["c" = worker], request].concat()) {
            Ok(reply) => Some(aid_in(&reply)?),
            Err(error) => {
                account.set_awaits_assignment(Refused::code_of(&error).is_none())?;
                let Some(code::BAD_PARAMETER | code::NO_ASSIGNMENT | code::BAD_ASSIGNMENT_TYPE) =
                    Refused::code_of(&error)
                else {
                    bail!(error)
                };
                log::warn!("PrimeNet: the {} will run without an assignment: {error}", entry.task);
                None
            }
        };
        self.mark_registered(account, &file, entry, aid)?;
        account.set_awaits_assignment(false)
    }

    /// Writes the AID, or else `N/A`, into the line. If the line has gone meanwhile, the assignment is given back.
    fn mark_registered(
        &mut self,
        account: &mut Account,
        file: &WorkFile,
        entry: &Entry,
        aid: Option<Aid>,
    ) -> Result<()> {
        let mut is_marked = false;
        self.client.edit(file, |text| {
            if let Some((line, span)) = text.find(entry).filter(|(line, _)| line.registration == Registration::Open) {
                text.rewrite(span, line.mark_registered(aid.as_ref()));
                is_marked = true;
            }
        })?;
        match aid {
            Some(aid) if !is_marked => unreserve(account, &aid)?,
            Some(_) => {
                log::info!("PrimeNet: registered the {}", entry.task);
                self.has_news = true;
            }
            None => {}
        }
        Ok(())
    }
}

fn unreserve(account: &mut Account, aid: &Aid) -> Result<()> {
    match account.call("au", &fields!["k" = aid]) {
        Err(error) if Refused::code_of(&error) != Some(code::UNKNOWN_AID) => Err(error),
        _ => Ok(()),
    }
}

fn aid_in(reply: &Reply) -> Result<Aid> {
    reply.get("k").unwrap_or_default().parse().context("the server sent a damaged assignment")
}

fn is_cert(entry: &Entry) -> bool {
    matches!(entry.task.work, Work::Cert { .. })
}
