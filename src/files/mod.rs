//! Everything in the work directory. `docs/files.md` describes the formats.

pub mod archive;
mod cert;
mod discovery;
pub mod disk;
mod folder;
mod gmp_ecm;
mod lock;
mod names;
mod proofs;
mod results;
mod saves;
#[cfg(test)]
pub mod testing;
mod text;
mod work;

pub use cert::CertStart;
pub use discovery::{Discovery, PrimeTest};
pub use disk::write_atomically;
pub use folder::{Claim, Folder, FolderInUse};
pub use gmp_ecm::write_gmp_ecm_resume;
pub use lock::BRIEFLY;
pub use names::{WorkerFiles, files_of_all_workers, private_folder, proof_folder};
pub use proofs::{ProofHeader, ProofResidues, packed_length, publish_proof, read_proof, room_for_residues};
pub use results::{
    Content, FftUsed, Findings, PROGRAM_NAME, PROGRAM_VERSION, Reporter, ResultLine, ResultRecord, Verdict,
    all_results, append_line, read_results, results_of,
};
pub use saves::{NoUsableSave, RunFacts, Saved, Saves, has_begun, saves_without_work};
pub use text::TextStyle;
pub use work::line::{Aid, Entry, Registration, excerpt};
pub use work::{
    Assignments, BegunLines, Cleanup, FollowingTest, Loan, Loans, Next, Queue, QueueOptions, Snapshot, Standing,
    WorkFile, Worktodo, all_queued_tasks, is_queued, queued_entries, unread_work,
};
