//! Chooses the devices, and makes engines on them.
//!
//! `device_choice` turns the `settings` into processors, each of which is a `card` or the CPU. A card answers a
//! `request` by choosing among `plans`, and has the chosen one built in the `sandbox`.

pub mod card;
mod device_choice;
pub mod plans;
mod processor;
mod request;
pub mod sandbox;
mod settings;

pub use device_choice::MissingDevice;
pub use processor::{Processor, processors};
pub use request::{Avoid, MAX_EXPONENT, Refusal, Request, USUAL_EXPONENT, WantedConvolution, is_final};
pub use settings::{DeviceChoice, DeviceCommand, DeviceName, EngineKind, EngineSettings, FftChoice};
