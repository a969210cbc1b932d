//! What the folder's results files say of an exponent.

use crate::app::settings::{Settings, work_folder};
use crate::files::{self, ResultRecord};

/// The results of this program, of all workers. Files that cannot be read have none.
pub fn of(settings: &Settings, exponent: u32) -> Vec<ResultRecord> {
    files::results_of(work_folder(), settings.queue.results.as_deref(), exponent).unwrap_or_default()
}
