//! Runs the user's program once for each event, on a thread of its own and without a shell.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use process_wrap::std::{ChildWrapper, CommandWrap};

use super::spool::Event;
use crate::app::process::{desktop, shutdown};
use crate::app::settings::LiveSettings;
use crate::gpu::ENVIRONMENT;
use crate::live::Live;

/// The file for the hook's own output. A hook may outlive this process, so it must not share its terminal or its pipes.
const OUTPUT: &str = "hook.log";
/// The time that a run gets to end before the next one starts beside it. So a quick hook sees the events in order.
const TURN: Duration = Duration::from_secs(2);
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_RUNNING: usize = 32;
/// The longest that the end of the process waits for a backlog of events. The next start gets the rest.
const TIME_TO_FINISH: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

pub struct Hook {
    settings: Live<LiveSettings>,
    /// The way to the hook's thread. It is None once the process is ending.
    open: Mutex<Option<(Sender<Event>, JoinHandle<()>)>>,
}

impl Hook {
    pub fn start(settings: Live<LiveSettings>) -> Self {
        let ((events, inbox), runs) = (mpsc::channel(), HookRuns { settings: settings.clone(), running: Vec::new() });
        Self { settings, open: Mutex::new(Some((events, thread::spawn(move || runs.serve(&inbox))))) }
    }

    pub fn is_set(&self) -> bool {
        self.settings.get().on_event.is_some()
    }

    pub fn send(&self, event: Event) {
        if let Ok(Some((events, _))) = self.open.lock().as_deref() {
            let _ = events.send(event);
        }
    }

    /// Gives the waiting events their turns. Runs that have not ended by then go on by themselves.
    pub fn finish(&self) {
        let Some((events, thread)) = self.open.lock().ok().and_then(|mut open| open.take()) else { return };
        drop(events);
        let (_hold, started) = (shutdown::hold(), Instant::now());
        while !thread.is_finished() && started.elapsed() < TIME_TO_FINISH {
            thread::sleep(POLL);
        }
    }
}

/// Runs the hook for one event, and waits for its end.
pub fn run_once(command: &[String], line: String) -> Result<()> {
    let mut run = HookRun::start(command, "test", line)?;
    loop {
        if let Some(ending) = run.ending() {
            return ending;
        }
        thread::sleep(POLL);
    }
}

struct HookRuns {
    settings: Live<LiveSettings>,
    running: Vec<HookRun>,
}

impl HookRuns {
    fn serve(mut self, inbox: &Receiver<Event>) {
        loop {
            let received = inbox.recv_timeout(TURN / 4);
            self.collect();
            match received {
                Ok(event) => self.run(&event),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn run(&mut self, event: &Event) {
        self.wait_while(|running| running.len() >= MAX_RUNNING);
        match self.settings.get().on_event.map(|command| HookRun::start(&command, &event.name, event.line.clone())) {
            Some(Ok(run)) => self.running.push(run),
            Some(Err(error)) => log::warn!("-onEvent: {error:#}"),
            None => {}
        }
        event.forget();
        // While an earlier run is overdue, the hook is known to be slow, and nothing is gained by waiting.
        self.wait_while(|running| running.first().is_some_and(|run| run.started.elapsed() < TURN));
    }

    fn wait_while(&mut self, condition: impl Fn(&[HookRun]) -> bool) {
        while condition(&self.running) {
            thread::sleep(POLL);
            self.collect();
        }
    }

    /// Forgets the runs that have ended, and names those that have failed.
    fn collect(&mut self) {
        let warn = |error: &anyhow::Error| log::warn!("-onEvent: {error:#}");
        self.running.retain_mut(|run| run.ending().map(|ending| ending.inspect_err(warn)).is_none());
    }
}

/// One run of the user's program.
struct HookRun {
    event: String,
    process: Box<dyn ChildWrapper>,
    started: Instant,
}

impl HookRun {
    fn start(words: &[String], event: &str, line: String) -> Result<Self> {
        // A bare name would be looked for only on the PATH.
        let program = Path::new(&words[0]);
        let mut command = Command::new(if program.is_file() { std::path::absolute(program)? } else { program.into() });
        command.args(&words[1..]).env_clear().envs(ENVIRONMENT.clone());
        // A full disk is one of the things to be told of, so it must not keep the hook from running.
        let output = || OpenOptions::new().create(true).append(true).open(OUTPUT).map_or(Stdio::null(), Stdio::from);
        command.stdin(Stdio::piped()).stdout(output()).stderr(output());
        // In a group of its own, the hook is also safe from the Ctrl-C that stops the work that it tells of.
        let process = desktop::with_its_children(&mut CommandWrap::from(command)).spawn();
        let mut process = process.with_context(|| format!("cannot run {}", words[0]))?;

        // A long line would block until the hook reads it, which it may never do.
        let mut input = process.stdin().take().expect("the input is piped");
        let (written, wait) = mpsc::channel();
        thread::spawn(move || written.send(input.write_all(line.as_bytes())));
        let _ = wait.recv_timeout(TURN);
        Ok(Self { event: event.to_owned(), process, started: Instant::now() })
    }

    /// None while it runs. A run that hangs is ended, with all that it has started.
    fn ending(&mut self) -> Option<Result<()>> {
        let event = &self.event;
        Some(match self.process.try_wait() {
            Ok(None) if self.started.elapsed() < TIME_LIMIT => return None,
            Ok(None) => {
                let _ = self.process.kill();
                Err(anyhow!("the run for \"{event}\" has taken a minute, so it is ended"))
            }
            Ok(Some(status)) if !status.success() => {
                Err(anyhow!("the run for \"{event}\" ended with {status}; its output is in {OUTPUT}"))
            }
            _ => Ok(()),
        })
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_time_limit_also_ends_what_a_hook_has_started() {
    use std::io::{BufRead, BufReader, Read};

    let mut command = Command::new("sh");
    command.args(["-c", "sleep 600 & echo started; wait"]).stdout(Stdio::piped());
    let mut process = desktop::with_its_children(&mut CommandWrap::from(command)).spawn().unwrap();
    let mut output = BufReader::new(process.stdout().take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    let mut overdue = HookRun { event: "result".into(), process, started: Instant::now() - 2 * TIME_LIMIT };
    assert!(overdue.ending().unwrap().is_err());
    // The pipe ends only when the child, which shares it, has ended too.
    let (ended, wait) = mpsc::channel();
    thread::spawn(move || ended.send(output.read_to_end(&mut Vec::new())));
    assert_eq!(wait.recv_timeout(TIME_LIMIT).unwrap().unwrap(), 0);
}
