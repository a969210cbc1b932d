//! Keeps the work files and the server's list of assignments in step.

mod certs;
mod progress;
mod recovery;
mod release;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::account::Account;
use super::assignments::{registration, work_line};
use super::client::Client;
use super::items::each;
use super::settings::{Computer, DAY, Forecast};
use super::transport::{Fields, Refused, Reply, code, fields, optional};
use crate::files::{
    self, Aid, Assignments, BegunLines, CertStart, Claim, Entry, Registration, Standing, WorkFile, Worktodo, disk,
};
use crate::task::Work;

/// The most lines that are fetched for a worker, however short they seem.
const MAX_QUEUED: usize = 20;

/// Only the first lines of a file are registered, so that a long list does not flood the server.
const MAX_REGISTERED: usize = 100;

pub struct Queues {
    client: Arc<Client>,
    workers: Vec<ServedWorker>,
    /// Whether there are assignments whose progress the server has not had yet.
    has_news: bool,
    failed_downloads: HashMap<Aid, u32>,
}

struct ServedWorker {
    file: WorkFile,
    next_cert: Instant,
}

impl Client {
    /// The lines that we can run, once any change in the file's journal is complete.
    fn entries(&self, file: &WorkFile) -> Result<Vec<Entry>> {
        let stop = || self.transport.is_closed();
        let text = file.open(&stop).and_then(|_transaction| file.read())?;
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

    /// Whether any line has this ID, once the changes in the journals are complete.
    pub(super) fn is_queued(&self, aid: &Aid) -> Result<bool> {
        let Computer { folder, pool, .. } = &self.computer;
        self.all_entries().and_then(|_| files::is_queued(folder.dir(), pool.as_deref(), aid))
    }

    fn assignments(&self) -> Result<Assignments> {
        Assignments::read(self.computer.folder.dir())
    }

    /// Notes that the line has been here, so that it is not fetched again after the user has moved it elsewhere.
    fn note_queued(&self, entry: &Entry) -> Result<()> {
        let mut assignments = self.assignments()?;
        if assignments.standing_of(entry).is_none() { assignments.set_for(entry, Standing::Queued) } else { Ok(()) }
    }

    fn has_begun(&self, entry: &Entry) -> bool {
        BegunLines::read(self.computer.folder.dir()).has(entry)
    }

    /// Keeps the workers from a line, so that it can be removed. None if work has gone into it, or is going into it.
    fn claim_unless_begun(&self, entry: &Entry) -> Option<Claim> {
        // A line that has begun must not be claimed even for a moment, or its worker would take a later one.
        let claim = (!self.has_begun(entry)).then(|| self.computer.folder.claim(entry.task.clone()))??;
        (!self.has_begun(entry)).then_some(claim)
    }

    fn edit(&self, file: &WorkFile, edit: impl FnOnce(&mut Worktodo)) -> Result<()> {
        file.open(&|| self.transport.is_closed())?.edit(edit)
    }

    /// Removes the line of an assignment that is no longer ours.
    fn remove_line(&self, file: &WorkFile, entry: &Entry) -> Result<()> {
        self.assignments()?.set_for(entry, Standing::GivenBack)?;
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
        let worker = |work| ServedWorker { file: WorkFile::new(work), next_cert: Instant::now() };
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
                    // The server gives a test only if its proof fits on this much disk, in GiB.
                    let disk = self.client.computer.view.proof_bytes().map(|bytes| bytes as f64 / f64::from(1 << 30));
                    let disk = optional("disk", disk.map(|disk| format!("{disk:.3}")));
                    self.ask(account, worker, [optional("min", self.client.wishes().min_exponent), disk].concat())?;
                }
            }
        }
        Ok(())
    }

    /// Gets an AID for each line that has none, or marks it `N/A`.
    pub fn register_lines(&mut self, account: &mut Account) -> Result<()> {
        if self.client.computer.view.is_leaving() {
            return Ok(());
        }
        let mut open = Vec::new();
        for (worker, ServedWorker { file, .. }) in self.workers.iter().enumerate() {
            let entries = self.client.entries(file)?.into_iter().take(MAX_REGISTERED);
            let can_run = |entry: &Entry| self.client.computer.view.check_can_run(worker, &entry.task).is_ok();
            let is_open = |entry: &Entry| entry.registration == Registration::Open && can_run(entry);
            open.extend(entries.filter(is_open).map(|entry| (worker, entry)));
        }
        each(open, |(worker, entry)| self.register_line(account, worker, &entry))
    }

    /// Whether the worker's lines end sooner than wanted. Until its speed is known, one task is enough.
    fn wants_work(&self, worker: usize, wanted_seconds: f64) -> Result<bool> {
        let forecasts = self.forecast(worker)?;
        let is_idle = forecasts.iter().all(|forecast| is_cert(&forecast.entry));
        let is_short =
            forecasts.last().and_then(Forecast::seconds_to_end).is_some_and(|end| (end as f64) < wanted_seconds);
        Ok(forecasts.len() < MAX_QUEUED && (is_idle || is_short) && !self.client.computer.view.is_finishing())
    }

    fn ask(&mut self, account: &mut Account, worker: usize, details: Fields) -> Result<Entry> {
        account.set_awaits_assignment(true)?;
        let request = [fields!["c" = worker], details, optional("max", self.client.wishes().max_exponent)].concat();
        let reply = account.call("ga", &request);
        if reply.as_ref().is_err_and(Refused::is_lasting) {
            account.set_awaits_assignment(false)?;
        }
        let accepted = self.accept(account, worker, &reply?)?;
        account.set_awaits_assignment(false)?;
        accepted.context("the server's offer was of no use (check -workPref, -minExp and -maxExp)")
    }

    /// Puts an assignment in the worker's file. One that is of no use is given back, and the inner error says why.
    fn accept(&mut self, account: &mut Account, worker: usize, reply: &Reply) -> Result<Result<Entry>> {
        let (aid, queued) = (aid_in(reply)?, self.client.all_entries()?);
        ensure!(queued.iter().all(|(_, other)| other.aid() != Some(&aid)), "the server repeats an assignment");
        let line = work_line(&aid, reply, self.client.computer.max_exponent, account.wants_ll_tests(worker));
        let (line, entry) = match line.and_then(|(line, entry)| Ok((line, self.check_offer(worker, entry, &queued)?))) {
            Ok(work) => work,
            Err(why) => {
                log::warn!("PrimeNet: giving an assignment back: {why:#}");
                return unreserve(account, &aid).map(|()| Err(why));
            }
        };
        if is_cert(&entry) {
            self.prepare_cert(&entry)?;
        }
        self.client.edit(&self.workers[worker].file, |text| text.append(line.as_bytes()))?;
        self.client.note_queued(&entry)?;
        log::info!("PrimeNet: added the {} to {}", entry.task, self.workers[worker].file.path().display());
        self.has_news = true;
        Ok(Ok(entry))
    }

    fn check_offer(&self, worker: usize, entry: Entry, queued: &[(WorkFile, Entry)]) -> Result<Entry> {
        let task = &entry.task;
        ensure!(self.client.wishes().allows(task), "the {task} is outside -minExp and -maxExp");
        // Two Certs of one exponent would need the same file for their start values.
        let is_twin = |other: &Entry| is_cert(other) && other.task.exponent == task.exponent;
        ensure!(!is_cert(&entry) || !queued.iter().any(|(_, other)| is_twin(other)), "a {task} is queued already");
        self.client.computer.view.check_can_run(worker, task).with_context(|| format!("the {task} cannot run here"))?;
        Ok(entry)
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
            Some(aid) => {
                self.client.assignments()?.set(&aid, entry.task.exponent, Standing::Queued)?;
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
