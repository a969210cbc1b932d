//! `-setup`: a few questions whose answers go into `config.txt`. In a folder that is in use, Enter changes nothing.

mod config_text;
mod prompt;

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::config;
use super::primenet_flags::check_name;
use crate::app::{Exit, engines};
use crate::gpu::{self, Device, ENVIRONMENT};
use crate::{files, primenet};
use config_text::{ConfigText, WrittenFlag};
pub use prompt::has_terminal;
use prompt::{ask, choose, confirm};

/// The kinds of work from PrimeNet that are offered, with their numbers for `-workPref`.
const PRIMENET_WORK: [(&str, &str); 4] = [
    ("First-time tests from PrimeNet, each of which may find a new prime", "150"),
    ("Double checks from PrimeNet, which take about a third as long", "151"),
    ("Lucas-Lehmer double checks from PrimeNet", "101"),
    ("P-1 factoring from PrimeNet, whose tasks are the shortest", "4"),
];
const OWN_WORK: &str = "What I or AutoPrimeNet put in worktodo.txt";
const NO_NAME: &str = "ANONYMOUS";

// The flags that each question is about.
const USER: &[&str] = &["user"];
const CARD: &[&str] = &["d", "device", "uid", "pci"];
const PRIMENET: &[&str] = &["primenet"];
const WORK_PREFERENCE: &[&str] = &["workPref"];

/// Whether the folder has neither settings nor work. The files of a release do not count.
pub fn is_new_folder() -> bool {
    let is_work = |name: &str| name.starts_with("worktodo") && name != "worktodo.example";
    let names = files::disk::list(Path::new("")).unwrap_or_default();
    !names.iter().any(|(name, _)| is_work(name) || name.eq_ignore_ascii_case(config::NAME))
}

/// Asks before it runs the setup. `Continue` means that the work is to begin.
pub fn offer(arguments: &[OsString]) -> Result<ControlFlow<Exit>> {
    let is_wanted = confirm("This folder has no settings and no work. Set prpll up now?", true)?;
    if is_wanted { run(arguments) } else { Ok(ControlFlow::Continue(())) }
}

/// Runs the setup for a program that was started with these arguments. `Continue` means that the work is to begin.
pub fn run(arguments: &[OsString]) -> Result<ControlFlow<Exit>> {
    ensure!(has_terminal(), "-setup needs a terminal; without one, write flags such as -user NAME in config.txt");
    let (mut setup, devices) = (Setup::read(arguments)?, gpu::devices());
    let old = setup.text.clone();

    println!("\nPress Enter to take the answer in brackets.\n");
    setup.ask_user(false)?;
    setup.ask_card(&devices)?;
    setup.ask_work(&devices)?;
    let uses_primenet = setup.present(PRIMENET).is_some();
    if uses_primenet {
        setup.make_user_fit_primenet()?;
    }
    setup.write_changes(&old)?;

    if !devices.is_empty() && confirm("Test the card now, for about a minute?", true)? && !selftest()? {
        return Ok(ControlFlow::Break(Exit::BadVerdict));
    }
    if !uses_primenet {
        println!("Put work in worktodo.txt, as worktodo.example shows, and start prpll again.");
    } else if confirm("Get work from PrimeNet and start now?", false)? {
        return Ok(ControlFlow::Continue(()));
    } else {
        println!("Start prpll again when you are ready.");
    }
    Ok(ControlFlow::Break(Exit::Finished))
}

struct Setup {
    /// The folder's `config.txt`, with the answers so far.
    text: ConfigText,
    /// The pool's `config.txt`, which the folder's overrides and the setup never changes.
    pool_text: Option<ConfigText>,
    /// The `-pool` of the command line, as arguments.
    pool_arguments: Vec<OsString>,
    typed_user: Option<String>,
    /// Whether there are no settings to keep, so that Enter takes the usual answers.
    is_new: bool,
}

impl Setup {
    fn read(arguments: &[OsString]) -> Result<Self> {
        let (text, typed) = (ConfigText::read(Path::new(""))?, super::dashes::parse(arguments)?.folder);
        let pool = super::pool(&text.parse()?, arguments)?;
        Ok(Self {
            is_new: is_new_folder() && pool.is_none(),
            pool_text: pool.as_deref().map(ConfigText::read).transpose()?,
            pool_arguments: typed.pool.into_iter().flat_map(|pool| ["-pool".into(), pool.into()]).collect(),
            typed_user: typed.user,
            text,
        })
    }

    fn present(&self, names: &[&str]) -> Option<WrittenFlag> {
        self.text.last(names).or_else(|| self.pool_text.as_ref()?.last(names))
    }

    /// Asks for the name. The present one is accepted as it is, unless PrimeNet has to take it.
    fn ask_user(&mut self, is_for_primenet: bool) -> Result<()> {
        let present = self.present(USER).map(|flag| flag.value).filter(|_| !is_for_primenet);
        let usual = present.as_deref().or(self.typed_user.as_deref()).unwrap_or(NO_NAME);
        let name = ask("Your user name at mersenne.org", usual, |name| {
            if Some(name) != present.as_deref() {
                ensure!(
                    !name.contains('"') && !name.starts_with('-'),
                    "a name cannot start with a dash or hold a double quote"
                );
                check_name(name)?;
            }
            Ok(name.to_owned())
        })?;
        // A folder without a name stays so, because AutoPrimeNet adds its own only to results that have none.
        if is_for_primenet || name != present.as_deref().unwrap_or(NO_NAME) {
            self.set_user(&name);
        }
        Ok(())
    }

    fn make_user_fit_primenet(&mut self) -> Result<()> {
        match self.present(USER).map(|flag| check_name(&flag.value).err()) {
            None => self.set_user(NO_NAME),
            Some(Some(complaint)) => {
                println!("\n{complaint}.");
                self.ask_user(true)?;
            }
            Some(None) => {}
        }
        Ok(())
    }

    fn set_user(&mut self, name: &str) {
        self.text.set(USER, &format!("-user \"{name}\""));
    }

    fn ask_card(&mut self, devices: &[Device]) -> Result<()> {
        let gpus = devices.iter().filter(|device| device.capabilities.is_gpu).count();
        if gpus == 0 {
            println!("\nNo GPU was found. Install its driver with OpenCL, and run prpll -setup again.");
        }
        let rank = |index: &usize| (!devices[*index].capabilities.is_gpu, devices[*index].capabilities.is_built_in);
        let Some(best) = (0..devices.len()).min_by_key(rank) else { return Ok(()) };
        let mut options: Vec<_> = devices.iter().map(|device| (describe(device), device.number.to_string())).collect();
        options.extend((gpus > 1).then(|| ("Every GPU".into(), "all".into())));

        let present = self.present(CARD);
        let is_present = |value: &str| {
            present.as_ref().is_some_and(|flag| flag.name.starts_with('d') && flag.value.eq_ignore_ascii_case(value))
        };
        let as_now = present
            .as_ref()
            .map_or("the card that prpll picks".into(), |flag| format!("-{} {}", flag.name, flag.value));
        let texts: Vec<_> = options.iter().map(|(text, _)| text.as_str()).collect();
        let listed = options.iter().position(|(_, value)| is_present(value));
        if let Some(index) = self.choose_change("The card", &texts, best, listed.ok_or(as_now))? {
            self.text.set(CARD, &format!("-d {}", options[index].1));
        }
        Ok(())
    }

    fn ask_work(&mut self, devices: &[Device]) -> Result<()> {
        let uses_primenet = self.present(PRIMENET).is_some();
        if primenet::autoprimenet_serves(Path::new("")) {
            println!("\nAutoPrimeNet serves this folder, so the kind of work is set there.");
            if uses_primenet && confirm("prpll refuses -primenet beside AutoPrimeNet. Remove that flag?", true)? {
                self.leave_primenet()?;
            }
            return Ok(());
        }
        println!("\nThe built-in PrimeNet client has been tested only against a stand-in for the server.");
        let texts: Vec<_> = PRIMENET_WORK.iter().map(|(text, _)| *text).chain([OWN_WORK]).collect();
        let own_work = PRIMENET_WORK.len();
        let present = match self.present(WORK_PREFERENCE) {
            _ if !uses_primenet => Ok(own_work),
            Some(flag) => (PRIMENET_WORK.iter().position(|(_, number)| *number == flag.value))
                .ok_or_else(|| format!("work from PrimeNet with -workPref {}", flag.value)),
            None => Err("the work that PrimeNet has on record for this computer".into()),
        };
        // A computer without a GPU would reserve assignments that it cannot finish.
        let usual = if devices.iter().any(|device| device.capabilities.is_gpu) { 0 } else { own_work };
        match self.choose_change("The kind of work", &texts, usual, present)?.map(|index| PRIMENET_WORK.get(index)) {
            Some(Some((_, number))) => {
                if !uses_primenet {
                    self.text.set(PRIMENET, "-primenet");
                }
                self.text.set(WORK_PREFERENCE, &format!("-workPref {number}"));
            }
            Some(None) => self.leave_primenet()?,
            None => {}
        }
        Ok(())
    }

    fn leave_primenet(&mut self) -> Result<()> {
        self.text.remove(PRIMENET);
        ensure!(self.present(PRIMENET).is_none(), "-primenet is in the pool's config.txt; remove it there");
        Ok(())
    }

    /// Gives the index of the chosen option, or None if the present setting is to stay. That setting is one of the
    /// options, or else a text that becomes one. `usual` is the option that Enter takes in a new folder.
    fn choose_change(
        &self,
        question: &str,
        options: &[&str],
        usual: usize,
        present: Result<usize, String>,
    ) -> Result<Option<usize>> {
        if self.is_new {
            return choose(question, options, usual).map(Some);
        }
        let as_now = present.as_ref().err().map(|text| format!("As now: {text}"));
        let present = present.unwrap_or(options.len());
        let options: Vec<_> = options.iter().copied().chain(as_now.as_deref()).collect();
        Ok(Some(choose(question, &options, present)?).filter(|&index| index != present))
    }

    fn write_changes(&self, old: &ConfigText) -> Result<()> {
        let (path, bytes) = (Path::new(config::NAME), self.text.encode());
        if bytes == old.encode() && !self.is_new {
            println!("\nThe settings stay as they are.");
            return Ok(());
        }
        self.check(old).context("config.txt stays as it was, because prpll would refuse the new settings")?;
        files::write_atomically(path, &bytes)?;
        println!(
            "\nThe settings are in {}. prpll -h shows how to share the card.",
            std::path::absolute(path)?.display()
        );
        Ok(())
    }

    /// Finds what a start with the new settings would refuse.
    fn check(&self, old: &ConfigText) -> Result<()> {
        let settings = super::settle_with(self.text.parse()?, &self.pool_arguments)?;
        let has_two_clients = settings.primenet.is_some() && primenet::autoprimenet_serves(Path::new(""));
        ensure!(!has_two_clients, "-primenet cannot be used beside AutoPrimeNet");
        let card = |text: &ConfigText| text.last(CARD).map(|flag| (flag.name, flag.value));
        if card(&self.text) != card(old) {
            engines::processors(&settings.engine)?;
        }
        Ok(())
    }
}

fn describe(device: &Device) -> String {
    format!("{} ({:.0} GB)", device.name, device.capabilities.memory_bytes as f64 / f64::from(1 << 30))
}

/// Runs the self-test in a process of its own, so that the work starts with a fresh driver.
fn selftest() -> Result<bool> {
    let mut command = Command::new(std::env::current_exe()?);
    Ok(command.arg("-selftest").env_clear().envs(ENVIRONMENT.clone()).status()?.success())
}
