//! OpenCL devices and the engine that runs on them. Each folder builds on those before it:
//!
//! - `plan` decides how a transform runs on a kind of card. It is plain data and needs no device.
//! - `device` and `driver` find the cards and talk to OpenCL and CUDA.
//! - `compile` turns a plan into programs.
//! - `engine` launches those programs.

mod compile;
mod device;
mod driver;
mod engine;
mod memory_test;
mod plan;

pub use compile::{Cache, Compiler, DriverFault, KernelKind, Options, fingerprint};
pub use device::{Device, ENVIRONMENT, Sensors, devices};
pub use engine::{GpuEngine, ThreadLimit};
pub use memory_test::MemoryTest;
pub use plan::{CARDS, Capabilities, KNOBS, Knob, Knobs, Plan, Unit, Vendor};
