//! This computer's registration. Every transaction goes through here, and repairs the registration if told to.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::client::Client;
use super::settings::DAY;
use super::transport::{Fields, MAX_REPLY_BYTES, Refused, Reply, code, fields, optional};
use crate::files::{PROGRAM_NAME, PROGRAM_VERSION, disk};
use crate::stop::Stopped;

pub const FILE: &str = "primenet.json";
const VERSION: u32 = 1;
const FIRST_PRP_TESTS: u32 = 150;
const DEFAULT_DAYS_OF_WORK: f64 = 3.0;

/// The limit that keeps a server which always wants a new registration from getting an endless stream of computers.
const MAX_NEW_GUIDS_A_DAY: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// The credential: whoever has it can act as this computer.
    guid: String,
    hardware_id: String,
    /// The user's name as the server spells it.
    pub user: Option<String>,
    /// The server's count of changes to the options. It is None until they have been sent.
    options_counter: Option<u32>,
    days_of_work: f64,
    /// Whether a request has gone out that may have made an assignment, which is in no work file yet.
    awaits_assignment: bool,
    /// The preference for PRP tests that the server was given in place of the user's preference for LL tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    preference_in_place_of_ll: Option<u32>,
}

impl Record {
    pub fn read(client: &Client) -> Result<Option<Self>> {
        let path = client.path(FILE);
        let Some(bytes) = disk::read(&path, MAX_REPLY_BYTES)? else { return Ok(None) };
        // The parser's own message could quote the GUID.
        let record = serde_json::from_slice::<Self>(&bytes).ok().filter(|record| record.version == VERSION);
        let complaint = || {
            format!("{} is damaged or from a later version; restore it, or delete it to register anew", path.display())
        };
        record.map(Some).with_context(complaint)
    }
}

pub struct Account {
    client: Arc<Client>,
    record: Record,
    /// Whether the options were changed on the web site.
    has_new_options: bool,
    new_guids: Vec<Instant>,
    last_message: Option<String>,
}

impl Account {
    pub fn load(client: &Arc<Client>) -> Result<Self> {
        let record = Record::read(client)?.unwrap_or_else(|| Record {
            version: VERSION,
            guid: random_id(),
            hardware_id: random_id(),
            user: None,
            options_counter: None,
            days_of_work: DEFAULT_DAYS_OF_WORK,
            awaits_assignment: false,
            preference_in_place_of_ll: None,
        });
        Ok(Self { client: client.clone(), record, has_new_options: false, new_guids: Vec::new(), last_message: None })
    }

    pub fn days_of_work(&self) -> f64 {
        self.client.wishes().days_of_work.unwrap_or(self.record.days_of_work)
    }

    /// Whether a worker's first PRP tests are to be run as LL tests.
    pub fn wants_ll_tests(&self, worker: usize) -> bool {
        let own = self.client.wishes().work_preference.get(self.client.computer.seat(worker));
        own.map_or(self.record.preference_in_place_of_ll, in_place_of_ll).is_some()
    }

    pub fn awaits_assignment(&self) -> bool {
        self.record.awaits_assignment
    }

    pub fn set_awaits_assignment(&mut self, awaits: bool) -> Result<()> {
        self.record.awaits_assignment = awaits;
        self.store()
    }

    /// Registers the computer, or brings its description up to date.
    pub fn register(&mut self) -> Result<()> {
        // The GUID is on the disk before the server hears of it.
        self.store()?;
        let reply = match self.send("uc", &self.description()?) {
            Err(error) if matches!(Refused::code_of(&error), Some(code::UNREGISTERED | code::OTHER_HARDWARE)) => {
                self.renew_guid(error)?;
                self.send("uc", &self.description()?)
            }
            other => other,
        }?;
        if let Some(guid) = reply.get("g") {
            ensure!(guid.len() == 32 && hex::decode(guid).is_ok(), "the server sent a damaged GUID");
            self.record.guid = guid.to_owned();
        }
        let user = reply.get("u").filter(|user| user.len() <= 20 && !user.contains(char::is_control));
        let user = user.unwrap_or(&self.client.settings.user);
        if self.record.user.as_deref() != Some(user) {
            log::info!("PrimeNet: this computer is registered to {user}");
        }
        self.record.user = Some(user.to_owned());
        self.has_new_options |= self.record.options_counter.is_some_and(|known| reply.number("od") > Some(known));
        self.store()
    }

    /// Sends the options. Flags win over the web site, and the web site over the defaults.
    pub fn send_options(&mut self) -> Result<()> {
        self.exchange_options(Self::call)
    }

    /// Makes a transaction. If the server first wants a new registration, it gets one.
    pub fn call(&mut self, transaction: &str, fields: &Fields) -> Result<Reply> {
        let error = match self.send(transaction, fields) {
            Err(error) => error,
            reply => return reply,
        };
        match Refused::code_of(&error) {
            Some(code::UNREGISTERED | code::OTHER_HARDWARE) => self.renew_guid(error)?,
            Some(code::OPTIONS_MISMATCH) => self.record.options_counter = None,
            Some(code::STALE_COMPUTER) => {}
            _ => return Err(error),
        }
        // These errors lose their codes, which must not be taken for the answer to the transaction.
        if let Err(error) = self.register().and_then(|()| self.exchange_options(Self::send)) {
            bail!("registering again failed: {error:#}");
        }
        self.send(transaction, fields)
    }

    fn exchange_options(&mut self, call: fn(&mut Self, &str, &Fields) -> Result<Reply>) -> Result<()> {
        if self.has_new_options {
            let stored = call(self, "po", &Fields::new())?;
            self.record.preference_in_place_of_ll.take_if(|sent| stored.number("w").is_some_and(|now| now != *sent));
            let days = stored.number("DaysOfWork");
            self.record.days_of_work = days.map_or(self.record.days_of_work, f64::from);
            self.has_new_options = false;
        }
        let (wishes, is_first) = (self.client.wishes(), self.record.options_counter.is_none());
        let days = wishes.days_of_work.filter(|_| wishes.fetches_work());
        self.record.days_of_work = days.unwrap_or(self.record.days_of_work);
        let preference = match wishes.work_preference.0[..] {
            [] => is_first.then(|| self.record.preference_in_place_of_ll.unwrap_or(FIRST_PRP_TESTS)),
            [for_all] => {
                self.record.preference_in_place_of_ll = in_place_of_ll(for_all);
                Some(in_place_of_ll(for_all).unwrap_or(for_all))
            }
            _ => {
                self.record.preference_in_place_of_ll = None;
                None
            }
        };
        // The server gives P-1 work only to computers that declare memory for it.
        let memory = is_first.then(system).transpose()?.map(|system| system.total_memory() >> 20);
        let options = [
            fields!["nw" = self.client.computer.workers.len()],
            optional("w", preference),
            optional("DaysOfWork", (is_first || days.is_some()).then(|| self.record.days_of_work.ceil())),
            optional("DayMemory", memory),
            optional("NightMemory", memory),
        ];
        let mut reply = call(self, "po", &options.concat())?;
        for worker in (0..self.client.computer.workers.len()).filter(|_| wishes.work_preference.0.len() > 1) {
            let own = wishes.work_preference.get(self.client.computer.seat(worker));
            let own = optional("w", own.map(|own| in_place_of_ll(own).unwrap_or(own)));
            reply = call(self, "po", &[fields!["c" = worker], own].concat())?;
        }
        self.record.options_counter = Some(reply.number("od").unwrap_or(0));
        self.store()
    }

    fn send(&mut self, transaction: &str, fields: &Fields) -> Result<Reply> {
        // This filler is what AutoPrimeNet sends for every GPU program. It is no signature, and claims no trust.
        let query = [
            fields!["px" = "GIMPS", "v" = "0.95", "t" = transaction, "g" = self.record.guid],
            fields.clone(),
            fields!["ss" = "19191919", "sh" = "ABCD".repeat(8)],
        ];
        let Client { settings, transport, .. } = &*self.client;
        let reply = Reply::parse(&transport.get(settings.server.transactions()?, &query.concat(), MAX_REPLY_BYTES)?);
        match &reply {
            Err(error) if matches!(Refused::code_of(error), Some(code::ACCESS_DENIED | code::OBSOLETE_CLIENT)) => {
                self.client.give_up(&error.to_string());
                bail!(Stopped)
            }
            Ok(reply) if transaction != "ar" && reply.message().is_some() && reply.message() != self.last_message => {
                self.last_message = reply.message().inspect(|message| log::info!("PrimeNet says: {message}"));
            }
            _ => {}
        }
        reply
    }

    fn renew_guid(&mut self, cause: anyhow::Error) -> Result<()> {
        self.new_guids.retain(|time| time.elapsed() < DAY);
        ensure!(self.new_guids.len() < MAX_NEW_GUIDS_A_DAY, "{cause}, even after new registrations");
        log::warn!("PrimeNet: {cause}; registering as a new computer");
        self.new_guids.push(Instant::now());
        (self.record.guid, self.record.options_counter) = (random_id(), None);
        self.store()
    }

    fn description(&self) -> Result<Fields> {
        let platform = match std::env::consts::OS {
            "windows" => "Windows64",
            "macos" => "Mac OS X 64-bit",
            _ => "Linux64",
        };
        let (Client { settings, computer, .. }, system) = (&*self.client, system()?);
        let is_allowed = |c: &char| c.is_ascii_alphanumeric() || " _@+,./:()<>=!-".contains(*c);
        let device: String = computer.device.chars().filter(is_allowed).take(64).collect();
        let description = fields![
            "hg" = self.record.hardware_id,
            "a" = format!("{platform},{PROGRAM_NAME},v{PROGRAM_VERSION}"),
            "c" = format!("{device:.<4}"),
            "f" = "",
            // These say nothing of a GPU, but an L2 of 256 KiB or less would get no LL work.
            "L1" = 8,
            "L2" = 512,
            "np" = system.cpus().len().max(computer.workers.len()),
            "hp" = 1,
            "m" = system.total_memory() >> 20,
            "s" = system.cpus().first().map(|cpu| cpu.frequency()).filter(|&mhz| mhz > 0).unwrap_or(1000),
            "h" = computer.view.hours_per_day().round().clamp(1.0, 24.0),
            "r" = 1000,
            "u" = settings.user,
        ];
        Ok([description, optional("cn", settings.computer.as_ref())].concat())
    }

    fn store(&self) -> Result<()> {
        disk::write_privately(&self.client.path(FILE), &serde_json::to_vec_pretty(&self.record)?)
    }
}

/// The preference to send for first LL tests: the PRP tests of the same size, which are then run as LL. So does AutoPrimeNet.
fn in_place_of_ll(preference: u32) -> Option<u32> {
    [(100, FIRST_PRP_TESTS), (102, 152), (104, 153)].into_iter().find_map(|(ll, prp)| (ll == preference).then_some(prp))
}

fn system() -> Result<System> {
    let cpus = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing().with_frequency());
    System::new_with_specifics(cpus.with_memory(MemoryRefreshKind::nothing().with_ram()))
        .context("cannot describe this computer")
}

/// Makes 32 hex digits that cannot be guessed: the hasher's key comes from the operating system's secure source.
fn random_id() -> String {
    let hasher = RandomState::new();
    format!("{:016x}{:016x}", hasher.hash_one(0), hasher.hash_one(1))
}
