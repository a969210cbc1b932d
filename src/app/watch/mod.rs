//! A view of what is going on: progress lines, each worker's status and history, and the table and page made from them.

mod clock;
pub mod forecast;
mod listing;
mod monitor;
pub mod new_primes;
mod plot;
mod progress;
mod prometheus;
mod records;
mod report;
mod status;
mod survey;
mod table;

pub use listing::RecentResult;
pub use monitor::Monitor;
pub use progress::{Display, verdict};
pub use records::{State, Status};
pub use report::write_report;
pub use status::show_status;
