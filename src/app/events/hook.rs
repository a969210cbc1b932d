//! Runs the user's program once for each event, on a thread of its own and without a shell.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::gpu::ENVIRONMENT;

/// The hook's own output goes here. It may outlive this process, so it must not share its terminal or its pipes.
const OUTPUT: &str = "hook.log";
/// A run gets this long to end before the next one starts beside it. So a quick hook sees the events in order.
const TURN: Duration = Duration::from_secs(2);
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_RUNNING: usize = 32;
/// The end of the process waits no longer than this for a backlog of events.
const TIME_TO_FINISH: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

/// An event's name and its line.
type Event = (&'static str, String);

pub struct Hook(Mutex<Option<(Sender<Event>, JoinHandle<()>)>>);

impl Hook {
    pub fn start(command: Vec<String>) -> Self {
        let (events, inbox) = mpsc::channel();
        let thread = thread::spawn(move || Runs { command, running: Vec::new() }.serve(&inbox));
        Self(Mutex::new(Some((events, thread))))
    }

    pub fn send(&self, name: &'static str, line: String) {
        if let Ok(Some((events, _))) = self.0.lock().as_deref() {
            let _ = events.send((name, line));
        }
    }

    /// Runs that have not ended by then go on by themselves.
    pub fn finish(&self) {
        let Some((events, thread)) = self.0.lock().ok().and_then(|mut open| open.take()) else { return };
        drop(events);
        let started = Instant::now();
        while !thread.is_finished() && started.elapsed() < TIME_TO_FINISH {
            thread::sleep(POLL);
        }
    }
}

struct Run {
    event: &'static str,
    process: Child,
    started: Instant,
}

struct Runs {
    command: Vec<String>,
    running: Vec<Run>,
}

impl Runs {
    fn serve(mut self, inbox: &Receiver<Event>) {
        loop {
            let received = inbox.recv_timeout(TURN / 4);
            self.collect();
            match received {
                Ok((event, line)) => self.run(event, line),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn run(&mut self, event: &'static str, line: String) {
        if self.running.len() >= MAX_RUNNING {
            return log::warn!("-onEvent: {MAX_RUNNING} runs have not ended, so the event \"{event}\" is left out");
        }
        match self.spawn(line) {
            Ok(process) => self.running.push(Run { event, process, started: Instant::now() }),
            Err(error) => return log::warn!("-onEvent: cannot run {}: {error}", self.command[0]),
        }
        // While an earlier run is overdue, the hook is known to be slow, and nothing is gained by waiting.
        while self.running.first().is_some_and(|run| run.started.elapsed() < TURN) {
            thread::sleep(POLL);
            self.collect();
        }
    }

    fn spawn(&self, line: String) -> io::Result<Child> {
        // A bare name would be looked for only on the PATH.
        let program = Path::new(&self.command[0]);
        let mut command = Command::new(if program.is_file() { std::path::absolute(program)? } else { program.into() });
        command.args(&self.command[1..]).env_clear().envs(ENVIRONMENT.clone());
        // The interrupt that stops the work must not end the hook that tells of it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        // A full disk is one of the things to be told of, so it must not keep the hook from running.
        let output = || OpenOptions::new().create(true).append(true).open(OUTPUT).map_or(Stdio::null(), Stdio::from);
        let mut process = command.stdin(Stdio::piped()).stdout(output()).stderr(output()).spawn()?;

        // A long line would block until the hook reads it, which it may never do.
        let mut input = process.stdin.take().expect("the input is piped");
        let (written, wait) = mpsc::channel();
        thread::spawn(move || written.send(input.write_all(line.as_bytes())));
        let _ = wait.recv_timeout(TURN);
        Ok(process)
    }

    /// Forgets the runs that have ended, and ends those that hang.
    fn collect(&mut self) {
        self.running.retain_mut(|Run { event, process, started }| match process.try_wait() {
            Ok(None) => {
                if started.elapsed() > TIME_LIMIT {
                    log::warn!("-onEvent: the run for \"{event}\" has taken a minute, so it is ended");
                    let _ = process.kill().and_then(|()| process.wait());
                    return false;
                }
                true
            }
            Ok(Some(status)) if !status.success() => {
                log::warn!("-onEvent: the run for \"{event}\" ended with {status}; its output is in {OUTPUT}");
                false
            }
            _ => false,
        });
    }
}
