//! Common cards as their drivers should describe them, so that plans can be made for a card that is not at hand.

use super::{Capabilities, Unit, Vendor};

pub const CARDS: &[(&str, Capabilities)] = &[
    ("gtx1080ti", Capabilities::nvidia(61, 28, 11, 2816)),
    ("rtx2080ti", Capabilities::nvidia(75, 68, 11, 5632)),
    ("rtx3060", Capabilities::nvidia(86, 28, 12, 3 << 10)),
    ("rtx3080", Capabilities::nvidia(86, 68, 10, 5 << 10)),
    ("rtx4060", Capabilities::nvidia(89, 24, 8, 24 << 10)),
    ("rtx4090", Capabilities::nvidia(89, 128, 24, 72 << 10)),
    ("rtx5090", Capabilities::nvidia(120, 170, 32, 96 << 10)),
    ("h100", Capabilities::H100),
    ("radeon7", amd(0x906, 60, 16)),
    ("mi210", amd(0x90a, 104, 64)),
    ("rx6900xt", amd(0x1030, 40, 16)),
    ("rx7900xtx", amd(0x1100, 48, 24)),
    ("rx9070xt", amd(0x1201, 32, 16)),
    ("radeon780m", Capabilities { is_built_in: true, ..amd(0x1103, 6, 8) }),
    ("a770", intel(Unit::intel(16, 8, 8), 32, 16, 16 << 10)),
    (
        "b580",
        Capabilities {
            has_fp64: true,
            local_memory_bytes: 128 << 10,
            ..intel(Unit::intel(8, 8, 16), 20, 12, 18 << 10)
        },
    ),
    ("irisxe", Capabilities { is_built_in: true, max_group_size: 512, ..intel(Unit::intel(16, 7, 8), 6, 8, 3840) }),
];

impl Capabilities {
    /// The card of this name in [`CARDS`].
    pub fn of_card(name: &str) -> Option<Self> {
        CARDS.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, capabilities)| capabilities.clone())
    }
}

/// A Radeon. Its `cache_bytes` are unknown, since AMD's driver tells only the size of the first-level cache.
const fn amd(target: u32, compute_units: u32, gigabytes: u64) -> Capabilities {
    Capabilities {
        compute_units,
        local_memory_bytes: 64 << 10,
        memory_bytes: gigabytes << 30,
        largest_buffer_bytes: gigabytes << 30,
        cache_bytes: None,
        vendor: Vendor::Amd { target },
        unit: Unit::amd(target),
        ..Capabilities::H100
    }
}

const fn intel(unit: Unit, compute_units: u32, gigabytes: u64, cache_kilobytes: u64) -> Capabilities {
    Capabilities {
        has_fp64: false,
        compute_units,
        local_memory_bytes: 64 << 10,
        memory_bytes: gigabytes << 30,
        largest_buffer_bytes: 4 << 30,
        cache_bytes: Some(cache_kilobytes << 10),
        vendor: Vendor::Intel,
        unit,
        ..Capabilities::H100
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are the vendors' own.
    #[test]
    fn the_units_have_their_published_sizes() {
        let kilobytes =
            |name| Capabilities::of_card(name).map(|card| (card.unit.registers >> 8, card.unit.local_bytes >> 10));
        assert_eq!(["gtx1080ti", "rtx2080ti", "rtx5090"].map(kilobytes), [(256, 96), (256, 64), (256, 100)].map(Some));
        assert_eq!(["mi210", "rx6900xt", "rx7900xtx"].map(kilobytes), [(512, 64), (512, 128), (768, 128)].map(Some));
        assert_eq!(["a770", "b580", "irisxe"].map(kilobytes), [(512, 128), (512, 128), (448, 128)].map(Some));
    }
}
