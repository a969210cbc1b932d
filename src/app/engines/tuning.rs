//! `tuning.json`: what `-tune` found, by device, driver, kernels and length.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::fft::Shape;
use crate::files::write_atomically;
use crate::gpu::{Device, Knobs, kernels_version};

pub const FILE: &str = "tuning.json";
const VERSION: u32 = 1;

pub struct Tuned {
    pub shape: Shape,
    pub knobs: Knobs,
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
    let usable = || -> Result<Vec<Tuned>> {
        let (current, outdated): (Vec<_>, Vec<_>) = (read()?.entries.into_iter())
            .filter(|entry| entry.device == device.name)
            .partition(|entry| entry.driver == device.driver && entry.kernels == kernels_version());
        if !outdated.is_empty() {
            log::info!("{FILE} has results for another driver or other kernels, which are not used; -tune renews them");
        }
        current
            .iter()
            .map(|entry| Ok(Tuned { shape: entry.shape.parse()?, knobs: Knobs::parse(&entry.knobs)?.0 }))
            .collect()
    };
    usable().unwrap_or_else(|error| {
        log::warn!("{FILE} is not used: {error:#}; delete it and run -tune again");
        Vec::new()
    })
}

pub fn save(device: &Device, shape: &Shape, knobs: &Knobs, microseconds: f64) -> Result<()> {
    let (mut contents, words) = (read()?, shape.words());
    contents.entries.retain(|entry| entry.device != device.name || entry.words != words);
    contents.entries.push(Entry {
        device: device.name.clone(),
        driver: device.driver.clone(),
        kernels: kernels_version(),
        words,
        shape: shape.to_string(),
        knobs: knobs.to_string(),
        microseconds: (microseconds * 100.0).round() / 100.0,
    });
    let text = serde_json::to_string_pretty(&contents)? + "\n";
    write_atomically(Path::new(FILE), text.as_bytes()).with_context(|| format!("cannot write {FILE}"))
}
