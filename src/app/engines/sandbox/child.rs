//! A second process of this program, which compiles and launches new kernels so that a failing driver ends only it.
//!
//! The parent writes each [`Order`] as a line of JSON, and the child answers likewise. The child leaves as soon as its
//! input is closed, so it does not outlive a parent that is killed.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::EngineSpec;
use crate::app::engines::card::Card;
use crate::app::engines::request::needs_new_process;
use crate::app::process::desktop;
use crate::gpu::{Capabilities, DriverFault, ENVIRONMENT, GpuEngine, Knobs, Options, Plan};
use crate::stop::{StopSignal, check_stop};

/// A child that is silent for this long has hung. A slow compiler on a busy computer needs a minute for one step.
const DEADLINE: Duration = Duration::from_secs(180);
/// Tests need not wait that long for a hang that they have injected.
const DEADLINE_OF_INJECTED_HANG: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(100);
/// A process that is stuck in a driver may not even die when it is killed.
const TIME_TO_DIE: Duration = Duration::from_secs(3);
/// The child's answers begin with this, since a driver may print lines of its own.
const MARK: &str = "prpll child: ";
const LEAST_SCRATCH_BYTES: u64 = 16 << 20;
/// Compilers abort when the disk or the memory is full. These are the words in which they and the systems say so.
const SHORTAGES: [&str; 8] = [
    "no space left",
    "not enough space",
    "quota exceeded",
    "file too large",
    "out of memory",
    "out_of_host_memory",
    "bad_alloc",
    "cannot allocate memory",
];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Action {
    /// Puts the engine's program of this number in the cache.
    Compile { program: usize },
    /// Launches each of the engine's kernels.
    Launch,
}

/// An action, with what the child needs to make the same [`EngineSpec`].
#[derive(Serialize, Deserialize)]
struct Order {
    action: Action,
    exponent: u32,
    shape: String,
    knobs: String,
    convolution: Option<u32>,
    options: Options,
}

impl Order {
    fn new(action: Action, &EngineSpec { ref plan, exponent, options }: &EngineSpec) -> Self {
        let convolution = plan.convolution.as_ref().map(|across| across.line.points());
        Self { action, exponent, shape: plan.shape.to_string(), knobs: plan.knobs.to_string(), convolution, options }
    }

    fn plan(&self, device: &Capabilities) -> Result<Plan> {
        let plan = Plan::new(&self.shape.parse()?, &Knobs::parse(&self.knobs)?.0, device);
        let plan = match self.convolution {
            Some(length) => plan.and_then(|plan| plan.with_convolution(length, device)),
            None => plan,
        };
        plan.context("the device cannot hold the plan")
    }
}

/// What the child writes.
#[derive(Serialize, Deserialize)]
enum Answer {
    StillWorking,
    Done,
    Error(String),
    /// The driver has failed in a way that would have ended or stalled the parent.
    Fatal(String),
}

/// What has become of an order.
#[derive(Debug)]
pub enum Reply {
    Done,
    /// The order could not be carried out, but did no harm.
    Error(String),
    Died(Death),
}

#[derive(Debug)]
pub struct Death {
    pub how: String,
    /// This is false if the child was killed, or ran out of disk or memory. That says nothing against the plan.
    pub is_drivers_fault: bool,
}

pub struct Child {
    process: process::Child,
    /// Both its output and its errors.
    lines: Receiver<String>,
}

impl Child {
    pub fn start(card: &Card, stop: StopSignal) -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["-compile", "-d", &card.device.number.to_string()]).env_clear().envs(ENVIRONMENT.clone());
        let mut child = Self::spawn(command)?;
        match child.reply(DEADLINE, stop)? {
            Reply::Done => Ok(child),
            Reply::Error(how) | Reply::Died(Death { how, .. }) => bail!(how),
        }
    }

    fn spawn(mut command: Command) -> io::Result<Self> {
        let ((reader, writer), (sender, lines)) = (io::pipe()?, mpsc::channel());
        let process = command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        thread::spawn(move || {
            let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Ok(Self { process, lines })
    }

    pub fn run(&mut self, action: Action, spec: &EngineSpec, stop: StopSignal) -> Result<Reply> {
        let order = serde_json::to_string(&Order::new(action, spec))? + "\n";
        // If the child is gone, the reply says how it died.
        let _ = self.process.stdin.as_mut().expect("the input is piped").write_all(order.as_bytes());
        let is_injected = DriverFault::of(&spec.plan) == Some(DriverFault::Hang);
        self.reply(if is_injected { DEADLINE_OF_INJECTED_HANG } else { DEADLINE }, stop)
    }

    /// Time counts only poll by poll, so a computer that is suspended does not pass the deadline.
    fn reply(&mut self, deadline: Duration, stop: StopSignal) -> Result<Reply> {
        let (mut silence, mut shortage) = (Duration::ZERO, None);
        let (how, is_drivers_fault) = loop {
            check_stop(stop)?;
            match self.lines.recv_timeout(POLL) {
                Ok(line) => match line.split_once(MARK).map(|(_, json)| serde_json::from_str(json)).transpose()? {
                    Some(Answer::StillWorking) => silence = Duration::ZERO,
                    Some(Answer::Done) => return Ok(Reply::Done),
                    Some(Answer::Error(why)) => return Ok(Reply::Error(why)),
                    Some(Answer::Fatal(how)) => break (how, true),
                    None => shortage = shortage.or(tells_of_shortage(&line).then_some(line)),
                },
                Err(RecvTimeoutError::Timeout) if silence < deadline => silence += POLL,
                Err(RecvTimeoutError::Timeout) => {
                    break (format!("the driver hung on its kernels (no answer in {} s)", deadline.as_secs()), true);
                }
                Err(RecvTimeoutError::Disconnected) => {
                    // The signal that asks for a stop may have ended the child a moment before it arrives here.
                    thread::sleep(POLL);
                    check_stop(stop)?;
                    break match self.end() {
                        Some(status) if is_crash(status) => {
                            (format!("the driver crashed on its kernels ({status})"), true)
                        }
                        Some(status) => (format!("the process that compiled its kernels was ended ({status})"), false),
                        None => ("the process that compiled its kernels does not end".into(), false),
                    };
                }
            }
        };
        Ok(Reply::Died(match shortage {
            Some(line) => Death { how: format!("the compiler gave up: {}", line.trim()), is_drivers_fault: false },
            None => Death { how, is_drivers_fault: is_drivers_fault && !is_scratch_disk_full() },
        }))
    }

    fn end(&mut self) -> Option<ExitStatus> {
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

/// Whether the disk for temporary files is full. Compilers write there, and some fail without saying why.
pub fn is_scratch_disk_full() -> bool {
    fs4::available_space(env::temp_dir()).is_ok_and(|bytes| bytes < LEAST_SCRATCH_BYTES)
}

/// Whether a message says that the disk or the memory is full.
pub fn tells_of_shortage(message: &str) -> bool {
    let message = message.to_lowercase();
    SHORTAGES.iter().any(|words| message.contains(words))
}

/// Whether the process died of a fault in its own code. SIGBUS does not count, since a full disk causes it too.
#[cfg(unix)]
fn is_crash(status: ExitStatus) -> bool {
    use nix::libc::{SIGABRT, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    use std::os::unix::process::ExitStatusExt;
    matches!(status.signal(), Some(SIGSEGV | SIGABRT | SIGILL | SIGFPE | SIGTRAP))
}

/// Whether the process died of a fault in its own code: an access violation, an illegal instruction, a division by
/// zero, a stack overflow, a corrupt heap or an abort.
#[cfg(windows)]
fn is_crash(status: ExitStatus) -> bool {
    const FAULTS: [u32; 6] = [0xC000_0005, 0xC000_001D, 0xC000_0094, 0xC000_00FD, 0xC000_0374, 0xC000_0409];
    status.code().is_some_and(|code| FAULTS.contains(&code.cast_unsigned()))
}

/// The child's side: it carries out orders until its input is closed.
pub fn serve_parent(card: &Card) -> Result<()> {
    let (sender, orders) = mpsc::channel();
    thread::spawn(move || {
        let _ = io::stdin().lines().map_while(Result::ok).try_for_each(|order| sender.send(order));
        // The usual way out would wait for the driver, which may have hung.
        desktop::exit_at_once(0)
    });
    send(&Answer::Done)?;
    for order in orders {
        let mut engine = None;
        send(&match carry_out(card, &order, &mut engine) {
            Ok(()) => Answer::Done,
            Err(error) if needs_new_process(&error) || engine.as_ref().is_some_and(GpuEngine::has_hung) => {
                Answer::Fatal(format!("{error:#}"))
            }
            Err(error) => Answer::Error(format!("{error:#}")),
        })?;
    }
    Ok(())
}

fn send(answer: &Answer) -> Result<()> {
    Ok(writeln!(io::stdout(), "{MARK}{}", serde_json::to_string(answer)?)?)
}

/// The engine is left with the caller, which asks it after an error whether it has hung.
fn carry_out(card: &Card, order: &str, engine: &mut Option<GpuEngine>) -> Result<()> {
    let order: Order = serde_json::from_str(order)?;
    let (compiler, plan) = (card.compiler(), order.plan(&card.device.capabilities)?);
    let Order { action, exponent, options, .. } = order;
    match action {
        Action::Compile { program } => GpuEngine::compile(&compiler, &plan, exponent, options, program),
        Action::Launch => {
            // A slow compiler may need longer than the deadline for all the programs together.
            for program in 0..GpuEngine::program_names(&compiler, &plan, exponent, options)?.len() {
                GpuEngine::compile(&compiler, &plan, exponent, options, program)?;
                send(&Answer::StillWorking)?;
            }
            let engine = engine.insert(GpuEngine::new(&compiler, &plan, exponent, options)?);
            engine.launch_each_kernel(|| send(&Answer::StillWorking))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_gives_the_child_the_parents_plan() {
        let (device, knobs) = (&Capabilities::H100, Knobs::parse("ROW_PAD=8,NO_ASM").unwrap().0);
        let plan = Plan::new(&"16.16.8x16.16.8".parse().unwrap(), &knobs, device).unwrap();
        for plan in [plan.with_convolution(256, device).unwrap(), plan] {
            let json = serde_json::to_string(&Order::new(Action::Launch, &EngineSpec::for_squares(&plan, 7))).unwrap();
            let order: Order = serde_json::from_str(&json).unwrap();
            assert!(order.plan(device).unwrap() == plan && order.options.squares_only, "{json}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn only_a_crash_or_a_hang_is_held_against_a_plan() {
        let is_drivers_fault = |script: &str, seconds| {
            let mut command = Command::new("sh");
            command.args(["-c", &format!("ulimit -c 0; {script}; exit 1")]);
            match Child::spawn(command).unwrap().reply(Duration::from_secs(seconds), &|| false).unwrap() {
                Reply::Died(death) => death.is_drivers_fault,
                reply => panic!("{script}: {reply:?}"),
            }
        };
        for signal in ["KILL", "TERM", "INT", "HUP", "XCPU", "XFSZ", "BUS"] {
            assert!(!is_drivers_fault(&format!("kill -{signal} $$"), 60), "{signal}");
        }
        for words in ["ld: final link failed: No space left on device", "what(): std::bad_alloc"] {
            assert!(!is_drivers_fault(&format!("echo '{words}' >&2; kill -ABRT $$"), 60), "{words}");
        }
        assert!(!is_drivers_fault("exit 3", 60));
        assert!(is_drivers_fault("echo 'Assertion failed' >&2; kill -ABRT $$", 60));
        assert!(is_drivers_fault("kill -SEGV $$", 60));
        assert!(is_drivers_fault("read never", 0));
    }
}
