//! `tuning.json`: what `-tune` found, by device, driver, kernels, arithmetic and length.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::fft::{Arithmetic, Shape};
use crate::files::write_atomically;
use crate::gpu::{Device, Knobs, kernels_version};

pub const FILE: &str = "tuning.json";
const VERSION: u32 = 1;
/// Released sources whose tuning still holds, since their shapes and settings square as fast today.
const KERNELS_AS_FAST: [&str; 3] =
    ["33a027981f1a9aca1d17c3129f662959", "9ec99760bba4df2d367a3ec2ca5de5bd", "5a133a6b1988e2341383fe6aed1ab4d4"];

pub struct Tuned {
    pub shape: Shape,
    pub knobs: Knobs,
}

impl Tuned {
    pub fn is_for(&self, arithmetic: Arithmetic, words: u32) -> bool {
        self.shape.arithmetic == arithmetic && self.shape.words() == words
    }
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
    fn arithmetic(&self) -> Arithmetic {
        self.shape.parse().map_or(Arithmetic::Fp64, |shape: Shape| shape.arithmetic)
    }

    fn has_todays_kernels(&self) -> bool {
        self.kernels == kernels_version(self.arithmetic()) || KERNELS_AS_FAST.contains(&self.kernels.as_str())
    }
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
            .partition(|entry| entry.driver == device.driver && entry.has_todays_kernels());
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
    contents
        .entries
        .retain(|entry| entry.device != device.name || (entry.arithmetic(), entry.words) != (shape.arithmetic, words));
    contents.entries.push(Entry {
        device: device.name.clone(),
        driver: device.driver.clone(),
        kernels: kernels_version(shape.arithmetic),
        words,
        shape: shape.to_string(),
        knobs: knobs.to_string(),
        microseconds: (microseconds * 100.0).round() / 100.0,
    });
    let text = serde_json::to_string_pretty(&contents)? + "\n";
    write_atomically(Path::new(FILE), text.as_bytes()).with_context(|| format!("cannot write {FILE}"))
}
