//! `-setup`: a few questions whose answers become `config.txt`.

use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::config;
use super::primenet_flags::check_name;
use crate::app::Exit;
use crate::files;
use crate::gpu::{self, Device, ENVIRONMENT};

/// Each kind of work, and the flags that ask for it.
const WORK: [(&str, &str); 5] = [
    ("First-time tests from PrimeNet, each of which may find a new prime", "-primenet -workPref 150"),
    ("Double checks from PrimeNet, which take about a third as long", "-primenet -workPref 151"),
    ("Lucas-Lehmer double checks from PrimeNet", "-primenet -workPref 101"),
    ("P-1 factoring from PrimeNet, whose tasks are the shortest", "-primenet -workPref 4"),
    ("What I or AutoPrimeNet put in worktodo.txt", ""),
];
/// The answers replace these flags in an existing file.
const FLAGS_WITH_VALUE: [&str; 6] = ["user", "d", "device", "uid", "pci", "workpref"];
const SWITCH: &str = "primenet";

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Asks before it runs the setup. `Continue` means that the work is to begin.
pub fn offer(user: Option<&str>) -> Result<ControlFlow<Exit>> {
    let is_wanted = confirm("This folder has no settings and no work. Set prpll up now?", true)?;
    if is_wanted { run(user) } else { Ok(ControlFlow::Continue(())) }
}

/// `user` is the name that has been given before.
pub fn run(user: Option<&str>) -> Result<ControlFlow<Exit>> {
    ensure!(has_terminal(), "-setup needs a terminal; without one, write flags such as -user NAME in config.txt");
    let path = Path::new(config::NAME);
    let old_text = config::read_text(path)?;
    let devices = gpu::devices();

    println!("\nPress Enter to take the answer in brackets.\n");
    let user = ask("Your user name at mersenne.org", user.unwrap_or("ANONYMOUS"), user_name)?;
    let card = choose_card(&devices)?;
    println!("\nThe built-in PrimeNet client has been tested only against a stand-in for the server.");
    // A computer without a GPU would reserve assignments that it cannot finish.
    let usual_work = if devices.iter().any(|device| device.capabilities.is_gpu) { 0 } else { WORK.len() - 1 };
    let work = WORK[choose("The kind of work", &WORK.map(|(text, _)| text.to_owned()), usual_work)?].1;

    let text = with_settings(&old_text, &[&format!("-user \"{user}\""), &card, work]);
    files::write_atomically(path, text.as_bytes())?;
    println!("\nThe settings are in {}. prpll -h shows how to share the card.", std::path::absolute(path)?.display());

    if !card.is_empty() && confirm("Test the card now, for about a minute?", true)? && !selftest()? {
        return Ok(ControlFlow::Break(Exit::BadVerdict));
    }
    if work.is_empty() {
        println!("Put work in worktodo.txt, as worktodo.example shows, and start prpll again.");
    } else if confirm("Get work from PrimeNet and start now?", false)? {
        return Ok(ControlFlow::Continue(()));
    } else {
        println!("Start prpll again when you are ready.");
    }
    Ok(ControlFlow::Break(Exit::Finished))
}

fn user_name(text: &str) -> Result<String> {
    ensure!(!text.contains('"') && !text.starts_with('-'), "a name cannot start with a dash or hold a double quote");
    check_name(text).map(str::to_owned)
}

/// The flag for the card, which is empty if the work is left to the CPU.
fn choose_card(devices: &[Device]) -> Result<String> {
    let gpus = devices.iter().filter(|device| device.capabilities.is_gpu).count();
    if gpus == 0 {
        println!("\nNo GPU was found. Install its driver with OpenCL, and run prpll -setup again.");
    }
    if devices.is_empty() {
        return Ok(String::new());
    }
    let describe =
        |device: &Device| format!("{} ({} GB)", device.name, (device.capabilities.memory_bytes + (1 << 29)) >> 30);
    let each = devices.iter().map(|device| (describe(device), format!("-d {}", device.number)));
    let (names, flags): (Vec<_>, Vec<_>) =
        each.chain((gpus > 1).then(|| ("Every GPU".into(), "-d all".into()))).unzip();
    let best = devices.iter().min_by_key(|device| (!device.capabilities.is_gpu, device.capabilities.is_built_in));
    Ok(flags[choose("The card", &names, best.map_or(0, |device| device.number))?].clone())
}

/// The test has a process of its own, so that the work starts with a fresh driver.
fn selftest() -> Result<bool> {
    let mut command = Command::new(std::env::current_exe()?);
    Ok(command.arg("-selftest").env_clear().envs(ENVIRONMENT.clone()).status()?.success())
}

/// The old text without the flags that the answers replace, and then the new lines.
fn with_settings(old_text: &str, new_lines: &[&str]) -> String {
    let kept = old_text.lines().flat_map(|line| line.split('\r')).filter_map(|line| {
        let rest = without_replaced_flags(line);
        (rest == line || !rest.is_empty()).then_some(rest)
    });
    let new = new_lines.iter().filter(|line| !line.is_empty()).map(|line| line.to_string());
    let newline = if cfg!(windows) || old_text.contains('\r') { "\r\n" } else { "\n" };
    kept.chain(new).map(|line| line + newline).collect()
}

fn without_replaced_flags(line: &str) -> String {
    let (mut kept, mut rest, mut is_value) = (String::new(), line, false);
    while let Some((word, after)) = config::first_word(rest) {
        let flag = word.strip_prefix('-').map(|flag| flag.trim_start_matches('-')).unwrap_or_default();
        let (name, has_value) = flag.split_once('=').map_or((flag, false), |(name, _)| (name, true));
        let takes_value = name != "D" && FLAGS_WITH_VALUE.contains(&name.to_lowercase().as_str());
        if !(is_value || takes_value || name.eq_ignore_ascii_case(SWITCH)) {
            kept += &rest[..rest.len() - after.len()];
        }
        (rest, is_value) = (after, takes_value && !has_value);
    }
    let shorter = kept + rest;
    if shorter == line { shorter } else { shorter.trim().to_owned() }
}

/// Gives the index of the option.
fn choose(question: &str, options: &[String], usual: usize) -> Result<usize> {
    println!();
    options.iter().zip(1..).for_each(|(option, number)| println!("  {number}  {option}"));
    ask(question, &(usual + 1).to_string(), |text| {
        let index = text.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        index.filter(|&index| index < options.len()).with_context(|| format!("give a number up to {}", options.len()))
    })
}

fn confirm(question: &str, usual: bool) -> Result<bool> {
    ask(&format!("{question} (yes or no)"), if usual { "yes" } else { "no" }, |text| match &*text.to_lowercase() {
        "y" | "yes" => Ok(true),
        "n" | "no" => Ok(false),
        _ => anyhow::bail!("answer yes or no"),
    })
}

/// Asks until `read` accepts the answer.
fn ask<T>(question: &str, usual: &str, read: impl Fn(&str) -> Result<T>) -> Result<T> {
    loop {
        print!("{question} [{usual}]: ");
        io::stdout().flush()?;
        let mut line = String::new();
        ensure!(io::stdin().read_line(&mut line)? > 0, "the input ended before the setup did");
        match read(Some(line.trim()).filter(|text| !text.is_empty()).unwrap_or(usual)) {
            Ok(answer) => return Ok(answer),
            Err(error) => println!("Sorry: {error}."),
        }
    }
}

#[test]
fn the_answers_replace_their_own_flags_and_nothing_else() {
    let old =
        "# -user in a comment\r\n-USER \"Bob B\" -log 1000 # mine\r\n\r\n--primenet -d=1\r\n-D 210 -workPref 4\r\n";
    let new = "# -user in a comment\r\n-log 1000 # mine\r\n\r\n-D 210\r\n-user \"ada\"\r\n";
    assert_eq!(with_settings(old, &["-user \"ada\"", ""]), new);
    assert_eq!(with_settings(new, &["-user \"ada\"", ""]), new);
}
