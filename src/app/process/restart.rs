//! Starting the program anew, which is the only cure for a fatal error of the CUDA driver.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::exit::Exit;
use crate::gpu::ENVIRONMENT;

/// The time of good work after which a device's earlier failures are forgotten.
pub const RECOVERED_AFTER: Duration = Duration::from_secs(30 * 60);
const MAX_RESTARTS: u64 = 3;
/// The variable in which each process tells the next one how many restarts in a row have led to it.
const COUNT_VARIABLE: &str = "PRPLL_RESTARTS";

struct Start {
    program: Option<PathBuf>,
    folder: Option<PathBuf>,
    time: Instant,
    restarts: u64,
}

static START: LazyLock<Start> = LazyLock::new(|| Start {
    program: env::current_exe().ok(),
    folder: env::current_dir().ok(),
    time: Instant::now(),
    restarts: env::var(COUNT_VARIABLE).ok().and_then(|count| count.parse().ok()).unwrap_or(0),
});

/// Notes the folder and the program's path. This must come before `-dir` changes the current folder.
pub fn remember_start() {
    LazyLock::force(&START);
}

/// The number of restarts in a row that have led to this process.
pub fn count() -> u64 {
    START.restarts
}

pub fn is_allowed() -> bool {
    recent_restarts() < MAX_RESTARTS
}

fn recent_restarts() -> u64 {
    if START.time.elapsed() > RECOVERED_AFTER { 0 } else { count() }
}

/// Runs the same command line in a new process. The caller must have released the work folder.
pub fn start_anew() -> Result<Exit> {
    let start = || {
        let mut command = Command::new(START.program.as_ref().context("the program's file is not known")?);
        command.args(env::args_os().skip(1));
        command.current_dir(START.folder.as_ref().context("the folder that it was started in is not known")?);
        command.env_clear().envs(ENVIRONMENT.clone()).env(COUNT_VARIABLE, (recent_restarts() + 1).to_string());
        replace_this_process(command)
    };
    start().context("cannot start prpll anew; start it again yourself to go on")
}

/// Replaces this process by the new one. It keeps its number, so a service manager or a batch system notices nothing.
#[cfg(unix)]
fn replace_this_process(mut command: Command) -> Result<Exit> {
    Err(std::os::unix::process::CommandExt::exec(&mut command).into())
}

/// Runs the new process and passes on its exit code, because Windows cannot replace a process.
#[cfg(not(unix))]
fn replace_this_process(mut command: Command) -> Result<Exit> {
    Ok(Exit::from_code(command.status()?.code()))
}
