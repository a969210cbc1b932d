//! OpenCL devices and the engine that runs on them.

mod buffers;
mod cache;
mod cards;
mod defaults;
mod device;
mod driver;
mod driver_fault;
mod engine;
#[cfg(test)]
mod field_tests;
mod first_launches;
mod fitting;
mod free_memory;
mod kernels;
mod knobs;
mod known_answer;
mod line_plan;
mod memory_test;
mod plan;
mod planner;
mod programs;
mod query;
mod queue;
mod recordings;
mod runs;
mod sensors;
mod source;
mod squaring;
mod traits;
mod unit;

pub use cache::Cache;
pub use cards::CARDS;
pub use device::{Device, ENVIRONMENT, devices};
pub use driver_fault::DriverFault;
pub use engine::GpuEngine;
pub use knobs::{KNOBS, Knob, Knobs};
pub use memory_test::MemoryTest;
pub use plan::Plan;
pub use programs::Compiler;
pub use sensors::Sensors;
pub use source::{Options, Part, fingerprint};
pub use traits::{Traits, Vendor};
pub use unit::Unit;
