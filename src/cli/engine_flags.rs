//! The flags that choose devices, transforms and kernel variants.

use anyhow::Result;
use clap::Args;

use crate::app::engines::{DeviceCommand, EngineKind, EngineSettings};

#[derive(Args, Debug)]
#[command(next_help_heading = "Devices and transforms")]
pub struct EngineFlags {
    /// Devices by their number in -devices, such as 0 or 0,1, or "all" for every GPU
    #[arg(long, alias = "d", value_name = "N")]
    device: Option<String>,
    /// Force an engine
    #[arg(long, ignore_case = true)]
    engine: Option<EngineKind>,
}

impl EngineFlags {
    /// `length_lines` are the `!` lines of config.txt, without the `!`.
    pub fn settle(self, _length_lines: &[String]) -> Result<EngineSettings> {
        Ok(EngineSettings { engine: self.engine, command: None::<DeviceCommand> })
    }
}
