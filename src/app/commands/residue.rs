//! `-residue`: the residue after some iterations, without a shift or saves.

use anyhow::Result;

use crate::algo::bare;
use crate::app::engines::{self, Request};
use crate::app::job::Needs;
use crate::app::process::exit::Exit;
use crate::app::process::logger;
use crate::app::process::output::answer;
use crate::app::settings::Settings;
use crate::task::{Task, Work};

/// The engine has the kernels that a test would get. It is never replaced here, since the point is to see what it gives.
pub fn residue(settings: &Settings, task: &Task, iterations: u32) -> Result<Exit> {
    let (exponent, steps) = (task.exponent, iterations.into());
    let res64 = logger::about(exponent, || {
        let request = Request { steps, ..Needs::of(settings).request(task, 0) };
        let mut engine = engines::processors(&settings.engine)?[0].engine(&request, &|| false)?;
        if task.work == Work::Ll { bare::ll(engine.as_mut(), steps) } else { bare::prp(engine.as_mut(), steps) }
    })?;
    answer(&format!("{exponent} {iterations} {res64:016x}\n"))
}
