//! `tuning.json`: what `-tune` found, by device, driver and size.
//!
//! An entry is a shape and settings, which any kernels can follow, so it outlives a change of the kernels. It may then
//! no longer be the fastest, and the first long job times it again.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::fft::{Shape, Size};
use crate::files::write_atomically;
use crate::gpu::{Device, Knobs, Plan};

pub const FILE: &str = "tuning.json";
const VERSION: u32 = 1;

pub struct Tuned {
    pub shape: Shape,
    pub knobs: Knobs,
    pub microseconds: f64,
    /// Whether the kernels that were timed are those that its shape and knobs give today.
    pub has_todays_kernels: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Contents {
    version: u32,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    device: String,
    driver: String,
    kernels: String,
    words: u32,
    shape: String,
    #[serde(rename = "use")]
    knobs: String,
    microseconds: f64,
}

impl Entry {
    fn size(&self) -> Option<Size> {
        self.shape.parse().ok().map(|shape: Shape| shape.size())
    }

    fn tuned(&self, device: &Device) -> Result<Tuned> {
        let (shape, knobs) = (self.shape.parse()?, Knobs::parse(&self.knobs)?.0);
        let has_todays_kernels = self.kernels == code_version(device, &shape, &knobs);
        Ok(Tuned { shape, knobs, microseconds: self.microseconds, has_todays_kernels })
    }
}

fn code_version(device: &Device, shape: &Shape, knobs: &Knobs) -> String {
    Plan::new(shape, knobs, &device.capabilities)
        .map(|plan| plan.code_version(&device.capabilities))
        .unwrap_or_default()
}

pub fn read() -> Result<Contents> {
    let contents = match fs::read(FILE) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Ok(Contents { version: VERSION, entries: Vec::new() });
        }
        bytes => serde_json::from_str::<Contents>(&encoding_rs::UTF_8.decode(&bytes?).0)?,
    };
    ensure!(contents.version == VERSION, "it is of version {}, and this program knows {VERSION}", contents.version);
    Ok(contents)
}

/// Tuning only ever buys speed, so a file that cannot be used stops nothing.
pub fn load(device: &Device) -> Vec<Tuned> {
    let entries = read().map(|contents| contents.entries).unwrap_or_else(|error| {
        log::warn!("{FILE} is not used: {error:#}; delete it and run -tune again");
        Vec::new()
    });
    let own = entries.into_iter().filter(|entry| entry.device == device.name);
    let (current, outdated): (Vec<_>, Vec<_>) = own.partition(|entry| entry.driver == device.driver);
    if !outdated.is_empty() {
        log::info!("{FILE} has results for another driver, which are not used; -tune renews them");
    }
    let usable = |entry: &Entry| {
        let warn = |error: &_| log::warn!("{FILE} is not used for {}: {error:#}; run -tune again", entry.shape);
        entry.tuned(device).inspect_err(warn).ok()
    };
    current.iter().filter_map(usable).collect()
}

pub fn save(device: &Device, shape: &Shape, knobs: &Knobs, microseconds: f64) -> Result<()> {
    let (mut contents, words) = (read()?, shape.words());
    contents.entries.retain(|entry| entry.device != device.name || entry.size() != Some(shape.size()));
    contents.entries.push(Entry {
        device: device.name.clone(),
        driver: device.driver.clone(),
        kernels: code_version(device, shape, knobs),
        words,
        shape: shape.to_string(),
        knobs: knobs.to_string(),
        microseconds: (microseconds * 100.0).round() / 100.0,
    });
    let text = serde_json::to_string_pretty(&contents)? + "\n";
    write_atomically(Path::new(FILE), text.as_bytes()).with_context(|| format!("cannot write {FILE}"))
}
