//! The variants that `-use` selects. This one table feeds the flag, its help, the tuner and the tests.

mod legacy;

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, bail};

use super::Capabilities;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Knob {
    TileRows,
    TileColumns,
    Pad,
    Run,
    RowRegisters,
    ColumnRegisters,
    Points,
    RowHalf,
    ColumnHalf,
    ColumnPairs,
    ColumnTwiddles,
    Roll,
    LocalCarry,
    RowLocalTwiddles,
    ColumnLocalTwiddles,
    Keep,
    RowPrefetch,
    ColumnPrefetch,
    Fused,
    Cuda,
    Carry64,
    NoAsm,
    Spin,
    MaxGroup,
    MaxLocal,
    Geforce,
}

pub struct Definition {
    pub knob: Knob,
    pub name: &'static str,
    pub values: &'static [u32],
    /// Whether `-tune` tries its values.
    pub tuned: bool,
    /// Whether `-use help` leaves it out, because only developers have a use for it.
    pub hidden: bool,
    pub help: &'static str,
}

const fn tuned(knob: Knob, name: &'static str, values: &'static [u32], help: &'static str) -> Definition {
    Definition { knob, name, values, tuned: true, hidden: false, help }
}

const fn untuned(knob: Knob, name: &'static str, values: &'static [u32], help: &'static str) -> Definition {
    Definition { knob, name, values, tuned: false, hidden: false, help }
}

const fn hidden(knob: Knob, name: &'static str, values: &'static [u32], help: &'static str) -> Definition {
    Definition { hidden: true, ..untuned(knob, name, values, help) }
}

/// The definitions, in the order of [`Knob`].
#[rustfmt::skip]
pub const KNOBS: &[Definition] = &[
    tuned(Knob::TileRows, "TILE_ROWS", &[1, 2, 4], "rows in a contiguous tile of memory"),
    tuned(Knob::TileColumns, "TILE_COLUMNS", &[2, 4], "columns in a tile"),
    tuned(Knob::Pad, "ROW_PAD", &[0, 8, 16, 32, 64], "points of padding after each row of tiles"),
    tuned(Knob::Run, "RUN", &[0, 1, 2, 3, 4, 5, 6, 8, 16], "rows that a group takes in turn; 0 just fills the device"),
    tuned(Knob::RowRegisters, "ROW_REGS", &[64, 80, 96, 128, 168, 255], "register cap of the rows kernel, on NVIDIA"),
    tuned(Knob::ColumnRegisters, "COLUMN_REGS", &[64, 80, 96, 128, 168, 255], "likewise for the columns kernel"),
    tuned(Knob::Points, "POINTS", &[4, 8, 16, 18, 20], "points that a thread holds, where the radices leave a choice"),
    tuned(Knob::RowHalf, "ROW_HALF", &[0, 1], "rows exchange real and imaginary parts in turn, in half the local memory"),
    tuned(Knob::ColumnHalf, "COLUMN_HALF", &[0, 1], "likewise for columns"),
    tuned(Knob::ColumnPairs, "COLUMN_PAIRS", &[1, 2], "pairs of columns that a group takes, with integers"),
    tuned(Knob::ColumnTwiddles, "COLUMN_TWIDDLES", &[0, 1, 2], "last stages of a column that compute some twiddles and read fewer"),
    tuned(Knob::Roll, "ROLL", &[0, 1, 2, 3], "on a GPU, loops that shorten the rows kernel: 1 over the lanes, 2 over its phases, 3 both"),
    tuned(Knob::LocalCarry, "LOCAL_CARRY", &[0, 1], "keep carries in local memory, not in registers"),
    tuned(Knob::RowLocalTwiddles, "ROW_LOCAL_TWIDDLES", &[0, 1], "keep the twiddles of a row's inner stages there, with doubles"),
    tuned(Knob::ColumnLocalTwiddles, "COLUMN_LOCAL_TWIDDLES", &[0, 1], "keep those of a column's last stage there"),
    tuned(Knob::Keep, "KEEP", &[0, 1, 2, 4, 6, 8, 10, 12], "sixteenths of the data to hold in the second-level cache, from Ampere on"),
    tuned(Knob::RowPrefetch, "ROW_PREFETCH", &[0, 1], "fetch the next row into that cache, on NVIDIA"),
    tuned(Knob::ColumnPrefetch, "COLUMN_PREFETCH", &[0, 64, 96, 128, 192, 256], "likewise the columns of the group this far ahead, with doubles from Hopper on"),
    tuned(Knob::Fused, "FUSED", &[0, 1], "finish the carry within the rows kernel, where the device has a fence for it"),
    untuned(Knob::Cuda, "CUDA", &[0, 1], "on NVIDIA, launch the kernels through CUDA's driver"),
    untuned(Knob::Carry64, "CARRY64", &[0, 1], "64-bit carries even where 32 bits are enough, as a CPU has by default"),
    untuned(Knob::NoAsm, "NO_ASM", &[0, 1], "no inline assembly, and so none of what is only for NVIDIA, nor a fused carry there"),
    untuned(Knob::Spin, "SPIN", &[0, 1], "wait for the device in a busy loop, not by sleeping"),
    untuned(Knob::MaxGroup, "MAX_GROUP", &[8, 16, 32, 64, 128, 256, 512, 1024], "the largest work-group to plan with"),
    untuned(Knob::MaxLocal, "MAX_LOCAL", &[16, 32, 48, 64, 96], "the most KB of local memory to plan with"),
    hidden(Knob::Geforce, "GEFORCE", &[0, 1], "on NVIDIA, plan for the units and the instructions of an RTX 4090 at most"),
];

impl Knob {
    pub fn definition(self) -> &'static Definition {
        &KNOBS[self as usize]
    }
}

/// The knobs that have been given a value. The planner chooses the others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Knobs(BTreeMap<Knob, u32>);

impl Knobs {
    pub fn get(&self, knob: Knob) -> Option<u32> {
        self.0.get(&knob).copied()
    }

    pub fn with(mut self, knob: Knob, value: u32) -> Self {
        self.0.insert(knob, value);
        self
    }

    pub fn without(mut self, others: &Self) -> Self {
        self.0.retain(|knob, _| !others.0.contains_key(knob));
        self
    }

    /// Merges two sets of knobs. Where both have a value, `other`'s wins.
    pub fn overridden_by(mut self, other: &Self) -> Self {
        self.0.extend(&other.0);
        self
    }

    /// Lowers `MAX_GROUP` to the threads that a driver allows a kernel, or as near to that as it goes.
    pub fn within_threads(self, allowed: u32) -> Self {
        let (values, asked) = (Knob::MaxGroup.definition().values, self.get(Knob::MaxGroup).unwrap_or(allowed));
        let largest = values.iter().rfind(|&&value| value <= allowed.min(asked));
        self.with(Knob::MaxGroup, *largest.unwrap_or(&values[0]))
    }

    pub(super) fn max_group_size(&self, device: &Capabilities) -> u32 {
        self.get(Knob::MaxGroup).unwrap_or(u32::MAX).min(device.max_group_size)
    }

    /// Reads `A,B=2`. Also returns the names that have no effect here, such as most of gpuowl's and PRPLL's.
    pub fn parse(text: &str) -> Result<(Self, Vec<String>)> {
        let (mut knobs, mut foreign) = (Self::default(), Vec::new());
        for item in text.split([',', ' ', '\t']).filter(|item| !item.is_empty()) {
            let (name, value) = item.split_once('=').unwrap_or((item, "1"));
            let (name, number) = (name.to_uppercase(), value.parse::<u32>().ok());
            if let Some(definition) = KNOBS.iter().find(|definition| definition.name == name) {
                let Some(number) = number.filter(|number| definition.values.contains(number)) else {
                    bail!("{name} cannot be \"{value}\": its values are {:?}", definition.values);
                };
                knobs = knobs.with(definition.knob, number);
            } else if let Some(equivalent) = number.and_then(|number| legacy::equivalent(&name, number)) {
                knobs = knobs.overridden_by(&equivalent);
            } else if legacy::is_known(&name) {
                foreign.push(name);
            } else {
                let names = KNOBS.iter().map(|definition| definition.name).chain(legacy::names());
                let nearest = names.min_by_key(|known| strsim::damerau_levenshtein(known, &name)).unwrap_or_default();
                bail!("there is no setting {name}: did you mean {nearest}? -use help lists them");
            }
        }
        Ok((knobs, foreign))
    }
}

impl fmt::Display for Knobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items: Vec<_> = self.0.iter().map(|(knob, value)| format!("{}={value}", knob.definition().name)).collect();
        f.pad(&items.join(","))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_value_of_the_table_reads_back() {
        for definition in KNOBS {
            assert_eq!(definition.knob.definition().name, definition.name);
            for &value in definition.values {
                let knobs = Knobs::default().with(definition.knob, value);
                assert_eq!(Knobs::parse(&knobs.to_string().to_lowercase()).unwrap(), (knobs, vec![]));
            }
        }
    }

    #[test]
    fn other_programs_names_are_mapped_or_set_aside() {
        let (knobs, foreign) =
            Knobs::parse("INPLACE=1,SHUFL_BYTES_W=8,PAD=256,NOASM,WORKINGIN1A,T2_SHUFFLE_WIDTH").unwrap();
        assert_eq!(knobs.to_string(), "ROW_PAD=16,ROW_HALF=1,NO_ASM=1");
        assert_eq!(foreign, ["INPLACE", "WORKINGIN1A", "T2_SHUFFLE_WIDTH"]);
    }

    /// A stored `tuning.json` may name these.
    #[test]
    fn deleted_settings_are_set_aside() {
        let (knobs, foreign) = Knobs::parse("CACHE=0,RUN=2,ROW_TWIDDLES=2,START_PREFETCH=1,WATCH=0").unwrap();
        assert_eq!((knobs.to_string().as_str(), foreign.len()), ("RUN=2", 4));
    }

    #[test]
    fn mistakes_get_the_remedy() {
        let message = |text| Knobs::parse(text).unwrap_err().to_string();
        assert!(message("TILE_ROW=2").contains("did you mean TILE_ROWS?"));
        assert!(message("TILE_ROWS=3").contains("[1, 2, 4]"));
        assert!(message("FUSED=yes").contains("[0, 1]"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_is_refused_or_reads_back(text in "((RUN|PAD|keep|WMUL|é|)(=[0-9x-]{0,11})?[, ]){0,3}") {
            if let Ok((knobs, _)) = Knobs::parse(&text) {
                prop_assert_eq!(Knobs::parse(&knobs.to_string()).unwrap().0, knobs);
            }
        }
    }
}
