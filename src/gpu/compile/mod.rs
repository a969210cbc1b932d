//! From a plan to programs: which kernels it needs, their text, their compilation and their cache.

mod cache;
mod code_version;
mod compiler;
mod injected_fault;
mod kernel_kind;
pub mod source;

pub use cache::Cache;
pub use compiler::{Compiler, Launcher, Programs};
pub use injected_fault::DriverFault;
pub use kernel_kind::{KernelKind, Operation, Options};
pub use source::fingerprint;
