//! OpenCL devices and the engine that runs on them. All unsafe code is in `opencl` and `sensors`.

mod buffers;
mod device;
mod engine;
mod kernels;
mod knobs;
mod known_answer;
mod legacy_knobs;
mod opencl;
mod plan;
mod planner;
mod programs;
mod queue;
mod sensors;
mod source;

pub use device::{Device, Traits, devices};
pub use engine::GpuEngine;
pub use knobs::{KNOBS, Knob, Knobs};
pub use plan::Plan;
pub use planner::{Job, Planner};
pub use programs::Compiler;
pub use queue::KernelTime;
pub use sensors::Sensors;
