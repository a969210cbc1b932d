//! The `-use` names of gpuowl and PRPLL, which users' old config.txt files are full of.

use super::{Knob, Knobs};

const NAMES: &str = "\
    DEBUG STATS ORIG_X2 INLINE_X2 FMA_X2 ORIG_SQ ORIG_PAIRSQ ORIG_PAIRMUL ALT_RESTRICT TEST_KERNEL \
    OLD_FFT8 NEW_FFT8 NEWEST_FFT8 OLD_FFT5 NEW_FFT5 NEWEST_FFT5 OLD_FFT10 NEW_FFT10 NEWEST_FFT10 NO_OMOD \
    UNROLL_WIDTH NO_UNROLL_WIDTH UNROLL_W UNROLL_H IN_WG IN_SIZEX OUT_WG OUT_SIZEX IN_SPACING OUT_SPACING \
    CARRY32 CARRYM32 CARRYM64 ORIG_SLOWTRIG NEW_SLOWTRIG ROCM_SLOWTRIG NO_P2_FUSED_TAIL FAST_BARRIER INPLACE PAD \
    MIDDLE_IN_LDS_TRANSPOSE MIDDLE_OUT_LDS_TRANSPOSE TAIL_KERNELS TAIL_TRIGS TAIL_TRIGS31 TAIL_TRIGS32 TAIL_TRIGS61 \
    TABMUL_CHAIN TABMUL_CHAIN31 TABMUL_CHAIN32 TABMUL_CHAIN61 ZEROHACK_W ZEROHACK_H MODM31 LOADS STORES WMUL MULTI_Q \
    L2_STRIPING SHUFL_BYTES_W GRAPHS L1CUDA NOREG BIGLIT NONTEMPORAL MERGED_MIDDLE";

/// gpuowl 6.11 had a family of names that begin with each of these.
const FAMILIES: [&str; 3] = ["WORKINGIN", "WORKINGOUT", "T2_SHUFFLE"];

pub fn names() -> impl Iterator<Item = &'static str> {
    NAMES.split_whitespace()
}

pub fn is_known(name: &str) -> bool {
    names().any(|known| known == name) || FAMILIES.iter().any(|family| name.starts_with(family))
}

/// Our setting of the same meaning, if there is one.
pub fn equivalent(name: &str, value: u32) -> Option<Knobs> {
    const BYTES_PER_POINT: u32 = 16;
    let (knob, value) = match (name, value) {
        ("CARRY32", 1) => (Knob::Carry64, 0),
        ("STATS", 1..) => (Knob::Watch, 1),
        ("TABMUL_CHAIN", _) => (Knob::RowTwiddles, value),
        ("SHUFL_BYTES_W", 8 | 16) => (Knob::RowHalf, u32::from(value == 8)),
        ("NONTEMPORAL", _) => (Knob::Cache, value),
        ("PAD", _) => (Knob::Pad, value / BYTES_PER_POINT),
        _ => return None,
    };
    knob.definition().values.contains(&value).then(|| Knobs::default().with(knob, value))
}
