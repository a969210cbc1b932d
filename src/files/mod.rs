//! Everything in the work directory. `docs/files.md` describes the formats.

mod additions;
mod cert;
mod changed_bounds;
mod discovery;
pub mod disk;
mod folder;
mod gmp_ecm;
mod journal;
mod line;
mod loans;
mod lock;
mod names;
mod pool;
mod proofs;
mod queue;
mod results;
mod saves;
#[cfg(test)]
pub mod testing;
mod text;
mod work_file;
mod worktodo;

pub use cert::CertStart;
pub use discovery::{Discovery, PrimeTest};
pub use disk::write_atomically;
pub use folder::{Claim, Folder, FolderInUse};
pub use gmp_ecm::write_gmp_ecm_resume;
pub use line::{Aid, Entry, Registration, excerpt};
pub use loans::{Loan, Loans};
pub use lock::BRIEFLY;
pub use names::{WorkerFiles, files_of_all_workers, proof_folder};
pub use proofs::{ProofHeader, ProofResidues, packed_length, publish_proof, read_proof};
pub use queue::{Cleanup, Next, Queue, QueueOptions, all_queued_tasks, queued_tasks};
pub use results::{
    Content, FftUsed, Findings, PROGRAM_NAME, PROGRAM_VERSION, Reporter, ResultLine, ResultRecord, Verdict,
    append_line, read_results,
};
pub use saves::{NoUsableSave, Saved, Saves};
pub use work_file::WorkFile;
pub use worktodo::Worktodo;
