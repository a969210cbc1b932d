//! The `-use` names of gpuowl and PRPLL, which users' old config.txt files are full of.

use super::{KNOBS, Knob, Knobs};

/// Those programs' names that are one letter away from one of ours.
const LOOKALIKES: [&str; 1] = ["CARRYM64"];

pub fn names() -> impl Iterator<Item = &'static str> {
    LOOKALIKES.into_iter()
}

/// Whether a name is taken for one of those programs'. They accept any name, and their kernels have read hundreds over
/// the years, so only a slip of one letter from one of ours is not.
pub fn is_known(name: &str) -> bool {
    let is_slip = KNOBS.iter().any(|ours| strsim::damerau_levenshtein(ours.name, name) <= 1);
    !is_slip || LOOKALIKES.contains(&name)
}

/// Our setting of the same meaning, if there is one.
pub fn equivalent(name: &str, value: u32) -> Option<Knobs> {
    const BYTES_PER_POINT: u32 = 16;
    let (knob, value) = match (name, value) {
        ("NOASM", _) => (Knob::NoAsm, value),
        ("CARRY32", 1) => (Knob::Carry64, 0),
        ("SHUFL_BYTES_W", 8 | 16) => (Knob::RowHalf, u32::from(value == 8)),
        ("PAD" | "PAD_SIZE", _) => (Knob::Pad, value / BYTES_PER_POINT),
        _ => return None,
    };
    knob.definition().values.contains(&value).then(|| Knobs::default().with(knob, value))
}
