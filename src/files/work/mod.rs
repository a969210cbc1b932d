//! The work files: their text, the changes to them, and the queue that a worker makes of one.

mod additions;
mod assignments;
mod begun;
mod changed_bounds;
mod copies;
mod journal;
pub(super) mod line;
mod loans;
mod needless;
mod pool;
mod queue;
mod survey;
mod text;
mod transaction;

pub use assignments::{Assignments, Standing};
pub use begun::BegunLines;
pub use copies::Snapshot;
pub use loans::{Loan, Loans};
pub use needless::Past;
pub use queue::{Cleanup, FollowingTest, Next, Queue, QueueOptions};
pub use survey::{all_queued_tasks, is_queued, queued_entries, unread_work};
pub use text::Worktodo;
pub use transaction::WorkFile;
