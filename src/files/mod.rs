//! Everything in the work directory. `docs/files.md` describes the formats.

mod disk;
mod folder;
mod journal;
mod line;
mod lock;
mod names;
mod pool;
mod proofs;
mod queue;
mod results;
mod saves;
#[cfg(test)]
mod testing;
mod worktodo;

pub use disk::{is_disk_full, write_atomically};
pub use folder::{Claim, Folder, FolderInUse};
pub use lock::Stopped;
pub use names::{WorkerFiles, cert_start_file};
pub use proofs::{ProofResidues, publish_proof, read_cert_start, read_proof};
pub use queue::{Next, Queue, QueueOptions, queued_tasks};
pub use results::{FftUsed, PROGRAM_NAME, PROGRAM_VERSION, Reporter, result_json};
pub use saves::{NoUsableSave, Saved, Saves};
