//! `-residue`: the residue after some iterations, without checks or saves.

use anyhow::Result;

use crate::algo::bare;
use crate::app::engines::{self, Request};
use crate::app::process::exit::Exit;
use crate::app::process::logger;
use crate::app::process::output::answer;
use crate::app::settings::Settings;
use crate::task::{Task, Work};

/// The engine is never replaced here, since the point is to see what it gives.
pub fn residue(settings: &Settings, task: &Task, iterations: u32) -> Result<Exit> {
    let (exponent, steps) = (task.exponent, iterations.into());
    let unchecked = task.work == Work::Ll;
    let res64 = logger::about(exponent, || {
        let request = Request { exponent, steps, unchecked, ..Request::default() };
        let mut engine = engines::processors(&settings.engine)?[0].engine(&request, &|| false)?;
        if unchecked { bare::ll(engine.as_mut(), steps) } else { bare::prp(engine.as_mut(), steps) }
    })?;
    answer(&format!("{exponent} {iterations} {res64:016x}\n"))
}
