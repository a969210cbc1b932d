//! OpenCL devices and the engine that runs on them. All of the crate's unsafe code is here.

mod buffers;
mod device;
mod driver;
mod engine;
mod kernels;
mod knobs;
mod known_answer;
mod legacy_knobs;
mod memory_test;
mod plan;
mod planner;
mod programs;
mod queue;
mod sensors;
mod source;

pub use device::{Device, ENVIRONMENT, Traits, devices};
pub use engine::{GpuEngine, Options};
pub use knobs::{KNOBS, Knob, Knobs};
pub use memory_test::MemoryTest;
pub use plan::Plan;
pub use programs::Compiler;
pub use sensors::Sensors;
pub use source::kernels_version;
