//! What the folder's results files say of an exponent.

use crate::app::settings::{Settings, work_folder};
use crate::files::{self, ResultLine, ResultRecord};

/// The results of this program, of all workers. Files that cannot be read have none.
pub fn of(settings: &Settings, exponent: u32) -> Vec<ResultRecord> {
    let paths = files::files_of_all_workers(work_folder(), "results").unwrap_or_default();
    let (paths, digits) = (paths.into_iter().chain(settings.queue.results.clone()), exponent.to_string());
    let lines = files::read_results(paths, |line| line.contains(&digits)).unwrap_or_default();
    lines.iter().filter_map(ResultLine::record).filter(|result| result.exponent == exponent).cloned().collect()
}
