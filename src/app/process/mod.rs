//! The process as a whole: its log, its answers and its exit code, and the ways in which it stops or starts anew.

pub mod desktop;
pub mod exit;
pub mod logger;
pub mod output;
pub mod restart;
pub mod shutdown;
pub mod typed_names;
