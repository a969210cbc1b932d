//! Runs the user's program once for each event, on a thread of its own and without a shell.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use process_wrap::std::{ChildWrapper, CommandWrap};

use super::spool::Event;
use crate::app::{desktop, shutdown};
use crate::gpu::ENVIRONMENT;

/// The file for the hook's own output. A hook may outlive this process, so it must not share its terminal or its pipes.
const OUTPUT: &str = "hook.log";
/// The time that a run gets to end before the next one starts beside it. So a quick hook sees the events in order.
const TURN: Duration = Duration::from_secs(2);
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_RUNNING: usize = 32;
/// The longest that the end of the process waits for a backlog of events. The next start gets the rest.
const TIME_TO_FINISH: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

pub struct Hook(Mutex<Option<(Sender<Event>, JoinHandle<()>)>>);

impl Hook {
    pub fn start(command: Vec<String>) -> Self {
        let (events, inbox) = mpsc::channel();
        let thread = thread::spawn(move || Runs { command, running: Vec::new() }.serve(&inbox));
        Self(Mutex::new(Some((events, thread))))
    }

    pub fn send(&self, event: Event) {
        if let Ok(Some((events, _))) = self.0.lock().as_deref() {
            let _ = events.send(event);
        }
    }

    /// Gives the waiting events their turns. Runs that have not ended by then go on by themselves.
    pub fn finish(&self) {
        let Some((events, thread)) = self.0.lock().ok().and_then(|mut open| open.take()) else { return };
        drop(events);
        let (_hold, started) = (shutdown::hold(), Instant::now());
        while !thread.is_finished() && started.elapsed() < TIME_TO_FINISH {
            thread::sleep(POLL);
        }
    }
}

struct Run {
    event: String,
    process: Box<dyn ChildWrapper>,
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
                Ok(event) => self.run(&event),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn run(&mut self, event: &Event) {
        self.wait_while(|running| running.len() >= MAX_RUNNING);
        match self.spawn(event.line.clone()) {
            Ok(process) => self.running.push(Run { event: event.name.clone(), process, started: Instant::now() }),
            Err(error) => log::warn!("-onEvent: cannot run {}: {error}", self.command[0]),
        }
        event.forget();
        // While an earlier run is overdue, the hook is known to be slow, and nothing is gained by waiting.
        self.wait_while(|running| running.first().is_some_and(|run| run.started.elapsed() < TURN));
    }

    fn wait_while(&mut self, condition: impl Fn(&[Run]) -> bool) {
        while condition(&self.running) {
            thread::sleep(POLL);
            self.collect();
        }
    }

    fn spawn(&self, line: String) -> io::Result<Box<dyn ChildWrapper>> {
        // A bare name would be looked for only on the PATH.
        let program = Path::new(&self.command[0]);
        let mut command = Command::new(if program.is_file() { std::path::absolute(program)? } else { program.into() });
        command.args(&self.command[1..]).env_clear().envs(ENVIRONMENT.clone());
        // A full disk is one of the things to be told of, so it must not keep the hook from running.
        let output = || OpenOptions::new().create(true).append(true).open(OUTPUT).map_or(Stdio::null(), Stdio::from);
        command.stdin(Stdio::piped()).stdout(output()).stderr(output());
        // In a group of its own, the hook is also safe from the Ctrl-C that stops the work that it tells of.
        let mut process = desktop::with_its_children(&mut CommandWrap::from(command)).spawn()?;

        // A long line would block until the hook reads it, which it may never do.
        let mut input = process.stdin().take().expect("the input is piped");
        let (written, wait) = mpsc::channel();
        thread::spawn(move || written.send(input.write_all(line.as_bytes())));
        let _ = wait.recv_timeout(TURN);
        Ok(process)
    }

    /// Forgets the runs that have ended, and ends those that hang, with all that they have started.
    fn collect(&mut self) {
        self.running.retain_mut(|Run { event, process, started }| match process.try_wait() {
            Ok(None) => {
                if started.elapsed() > TIME_LIMIT {
                    log::warn!("-onEvent: the run for \"{event}\" has taken a minute, so it is ended");
                    let _ = process.kill();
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

#[cfg(target_os = "linux")]
#[test]
fn the_time_limit_also_ends_what_a_hook_has_started() {
    use std::io::{BufRead, BufReader, Read};

    let mut command = Command::new("sh");
    command.args(["-c", "sleep 600 & echo started; wait"]).stdout(Stdio::piped());
    let mut process = desktop::with_its_children(&mut CommandWrap::from(command)).spawn().unwrap();
    let mut output = BufReader::new(process.stdout().take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    let overdue = Run { event: "result".into(), process, started: Instant::now() - 2 * TIME_LIMIT };
    Runs { command: Vec::new(), running: vec![overdue] }.collect();
    // The pipe ends only when the child, which shares it, has ended too.
    let (ended, wait) = mpsc::channel();
    thread::spawn(move || ended.send(output.read_to_end(&mut Vec::new())));
    assert_eq!(wait.recv_timeout(TIME_LIMIT).unwrap().unwrap(), 0);
}
