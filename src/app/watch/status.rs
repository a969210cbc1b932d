//! `-status`: the workers of some folders, as a table or for other programs.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::survey::{self, Survey};
use super::{prometheus, table};
use crate::app::failure::bad_input;
use crate::app::process::exit::Exit;
use crate::app::process::output::answer;
use crate::app::settings::StatusFormat;

/// Prints the status. With `check`, any trouble shows in the exit code.
pub fn show_status(folders: &[PathBuf], format: StatusFormat, check: bool) -> Result<Exit> {
    // Prometheus refuses a series that comes twice.
    let mut seen = HashSet::new();
    let folders = folders.iter().filter(|folder| seen.insert(*folder));
    let surveys = folders.map(|folder| Survey::read(folder, None)).collect::<Result<Vec<_>>>().map_err(bad_input)?;
    answer(&match format {
        StatusFormat::Table => table::text(&surveys),
        StatusFormat::Json => survey::json(&surveys),
        StatusFormat::Prometheus => prometheus::text(&surveys),
    })?;
    Ok(Exit::for_verdict(!check || surveys.iter().all(|survey| survey.troubles.is_empty())))
}
