//! The host of a computation that stores nothing, such as `-verify`.

use std::time::Duration;

use anyhow::Result;

use crate::algo::{Host, Pace, Progress};
use crate::app::process::shutdown;
use crate::app::watch::Display;
use crate::checkpoint::Checkpoint;
use crate::math::Residue;

pub struct DisplayOnlyHost<'a> {
    pub pace: Pace,
    pub display: Display<'a>,
}

impl Host for DisplayOnlyHost<'_> {
    fn pace(&self) -> Pace {
        self.pace
    }

    fn report(&mut self, progress: &Progress) {
        self.display.show(progress);
    }

    fn advanced(&mut self, position: u64, step_time: Option<Duration>, eta: Option<Duration>) {
        self.display.advance(position, step_time, eta);
    }

    fn stop_requested(&mut self) -> bool {
        shutdown::is_requested()
    }

    fn save(&mut self, _: Checkpoint) -> Result<()> {
        Ok(())
    }

    fn keep_residue(&mut self, _: u32, _: Residue) -> Result<()> {
        Ok(())
    }

    fn residue(&mut self, _: u32) -> Option<Residue> {
        None
    }
}
