//! A second process of this program, which compiles and launches new kernels so that a failing driver ends only it.
//!
//! The parent writes one job to a line, and the child answers each. The child leaves as soon as its input is closed,
//! so it does not outlive a parent that is killed.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result};

use super::card::Card;
use super::request::needs_new_process;
use super::variant::Variant;
use crate::gpu::{DriverFault, ENVIRONMENT, GpuEngine};
use crate::stop::{StopSignal, check_stop};

/// A child that is silent for this long has hung. A slow compiler on a busy computer needs a minute for one step.
const DEADLINE: Duration = Duration::from_secs(180);
/// Tests need not wait that long for a hang that they have injected.
const DEADLINE_OF_INJECTED_HANG: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(100);
/// A process that is stuck in a driver may not even die when it is killed.
const TIME_TO_DIE: Duration = Duration::from_secs(3);

/// The child's lines begin with this, since a driver may print lines of its own.
const MARK: &str = "prpll child: ";
const DONE: &str = "done";
const WORKING: &str = "working";
const ERROR: &str = "error ";
const FATAL: &str = "fatal ";
const LAUNCH: &str = "launch";

#[derive(Clone, Copy)]
pub enum Job {
    /// Puts the variant's program of this number in the cache.
    Compile(usize),
    /// Launches each of the variant's kernels.
    Launch,
}

pub enum Outcome {
    Done,
    /// The job could not be done, but did no harm. The parent will meet the same error, if it is not the child's alone.
    Error(String),
    /// The job would have ended or stalled the parent. This says how.
    Fatal(String),
}

pub struct Child {
    process: process::Child,
    answers: Receiver<String>,
}

impl Child {
    pub fn start(card: &Card, stop: StopSignal) -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["-compile", "-d", &card.device.number.to_string()]).env_clear().envs(ENVIRONMENT.clone());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (output, (sender, answers)) = (process.stdout.take().expect("the output is piped"), mpsc::channel());
        thread::spawn(move || {
            let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            let marked = |line: Vec<u8>| Some(String::from_utf8_lossy(&line).split_once(MARK)?.1.to_owned());
            lines.filter_map(marked).try_for_each(|answer| sender.send(answer))
        });
        let mut child = Self { process, answers };
        match child.outcome(DEADLINE, stop)? {
            Outcome::Done => Ok(child),
            Outcome::Error(why) | Outcome::Fatal(why) => anyhow::bail!(why),
        }
    }

    /// The only error is a request to stop.
    pub fn run(&mut self, job: Job, variant: &Variant, stop: StopSignal) -> Result<Outcome> {
        let job = match job {
            Job::Compile(number) => number.to_string(),
            Job::Launch => LAUNCH.to_owned(),
        };
        let input = self.process.stdin.as_mut().expect("the input is piped");
        if let Err(error) = input.write_all(format!("{job} {} {variant}\n", variant.options.profile).as_bytes()) {
            return Ok(Outcome::Error(error.to_string()));
        }
        let is_injected = DriverFault::of(&variant.plan) == Some(DriverFault::Hang);
        self.outcome(if is_injected { DEADLINE_OF_INJECTED_HANG } else { DEADLINE }, stop)
    }

    /// Time counts only poll by poll, so a suspended computer raises no false alarm.
    fn outcome(&mut self, deadline: Duration, stop: StopSignal) -> Result<Outcome> {
        let mut silence = Duration::ZERO;
        while silence < deadline {
            check_stop(stop)?;
            match self.answers.recv_timeout(POLL) {
                Ok(answer) if answer == WORKING => silence = Duration::ZERO,
                Ok(answer) if answer == DONE => return Ok(Outcome::Done),
                Ok(answer) => {
                    let fatal = answer.strip_prefix(FATAL).map(str::to_owned);
                    return Ok(fatal.map_or(Outcome::Error(answer), Outcome::Fatal));
                }
                Err(RecvTimeoutError::Timeout) => silence += POLL,
                Err(RecvTimeoutError::Disconnected) => {
                    // The signal that asks for a stop may have ended the child a moment before it arrives here.
                    thread::sleep(POLL);
                    check_stop(stop)?;
                    let status = self.end().map(|status| format!(" ({status})")).unwrap_or_default();
                    return Ok(Outcome::Fatal(format!("the driver crashed on its kernels{status}")));
                }
            }
        }
        Ok(Outcome::Fatal(format!("the driver hung on its kernels (no answer in {} s)", deadline.as_secs())))
    }

    fn end(&mut self) -> Option<process::ExitStatus> {
        let (_, start) = (self.process.kill(), Instant::now());
        while matches!(self.process.try_wait(), Ok(None)) && start.elapsed() < TIME_TO_DIE {
            thread::sleep(POLL / 20);
        }
        self.process.try_wait().ok()?
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}

/// What the child does.
pub fn serve(card: &Card) -> Result<()> {
    let (sender, jobs) = mpsc::channel();
    thread::spawn(move || {
        let _ = io::stdin().lines().map_while(Result::ok).try_for_each(|job| sender.send(job));
        // The usual way out would wait for the driver, which may have hung.
        crate::app::desktop::exit_at_once(0)
    });
    answer(DONE)?;
    for job in jobs {
        let mut engine = None;
        match do_job(card, &job, &mut engine) {
            Ok(()) => answer(DONE)?,
            Err(error) => {
                let is_fatal = needs_new_process(&error) || engine.as_ref().is_some_and(GpuEngine::has_hung);
                answer(&format!("{}{error:#}", if is_fatal { FATAL } else { ERROR }))?;
            }
        }
    }
    Ok(())
}

fn answer(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{MARK}{text}")?)
}

fn do_job(card: &Card, line: &str, engine: &mut Option<GpuEngine>) -> Result<()> {
    let (job, (profile, variant)) = (line.split_once(' '))
        .and_then(|(job, rest)| Some((job, rest.split_once(' ')?)))
        .context("a job has a kind, whether it is profiled, and a line of -measure")?;
    let Variant { plan, exponent, options } = Variant::parse(variant, &card.chooser())?.profiled(profile.parse()?);
    match job {
        LAUNCH => {
            let engine = engine.insert(GpuEngine::new(&card.compiler(), &plan, exponent, options)?);
            engine.launch_each_kernel(|| answer(WORKING))
        }
        number => GpuEngine::compile(&card.compiler(), &plan, exponent, options, number.parse()?),
    }
}
