//! Chooses devices and engines, and runs the commands that are about them.
//!
//! `selection` picks the devices. For a job, a `processor` asks `faster_engine` for the arithmetic, `fastest_plan` for
//! the plan and `choice` for the safer plans behind it. `screening` lets no plan near this process before a `child`
//! process has survived it.

mod bench;
mod card;
mod child;
mod choice;
mod commands;
mod comparison;
mod faster_engine;
mod fastest_plan;
mod listing;
mod measure;
mod notes;
mod offline;
mod processor;
mod request;
mod screening;
mod selection;
mod selftest;
mod settings;
mod size_list;
mod timing;
mod tune;
mod tuning;
mod variant;

pub use commands::run_command;
pub use listing::help_tables;
pub use processor::{Processor, processors};
pub use request::{Avoid, MAX_EXPONENT, Refusal, Request, WantedConvolution};
pub use settings::{DeviceChoice, DeviceCommand, EngineKind, EngineSettings, FftChoice};
