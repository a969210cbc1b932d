//! What planning needs to know of a device, as plain data.

use serde::{Serialize, Serializer};

use super::Unit;
use crate::fft::Arithmetic;

/// The maker of a GPU's driver and compiler. A CPU, or a card under a third party's driver, is `Other`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// `capability` is 90 for an H100.
    Nvidia {
        capability: u32,
    },
    /// `target` is the number of the gfx target in hexadecimal: 0x90a for gfx90a, and 0x1100 for gfx1100.
    Amd {
        target: u32,
    },
    Intel,
    Other,
}

impl Vendor {
    fn nvidia_capability(self) -> Option<u32> {
        if let Self::Nvidia { capability } = self { Some(capability) } else { None }
    }
}

fn as_nvidia_capability<S: Serializer>(vendor: &Vendor, serializer: S) -> Result<S::Ok, S::Error> {
    vendor.nvidia_capability().serialize(serializer)
}

#[derive(Clone, Debug, Serialize)]
pub struct Capabilities {
    pub is_gpu: bool,
    pub is_cpu: bool,
    pub has_fp64: bool,
    /// The number of compute units, each of which is like `unit`.
    pub compute_units: u32,
    /// The largest work-group, for a kernel that states its group size.
    pub max_group_size: u32,
    /// The local memory of one work-group, as the driver reports it.
    pub local_memory_bytes: u32,
    pub memory_bytes: u64,
    #[serde(skip)]
    pub largest_buffer_bytes: u64,
    #[serde(rename = "nvidia_capability", serialize_with = "as_nvidia_capability")]
    pub vendor: Vendor,
    /// Whether it is a CPU's built-in graphics.
    pub is_built_in: bool,
    /// The last-level cache, if the driver tells its size.
    pub cache_bytes: Option<u64>,
    #[serde(skip)]
    pub unit: Unit,
}

impl Capabilities {
    /// A large card, for naming limits where no device is at hand.
    pub const H100: Self = Self::nvidia(90, 132, 80, 50 << 10);

    pub(super) const fn nvidia(capability: u32, compute_units: u32, gigabytes: u64, cache_kilobytes: u64) -> Self {
        Self {
            is_gpu: true,
            is_cpu: false,
            has_fp64: true,
            compute_units,
            max_group_size: 1024,
            local_memory_bytes: 48 << 10,
            memory_bytes: gigabytes << 30,
            largest_buffer_bytes: gigabytes << 30,
            is_built_in: false,
            cache_bytes: Some(cache_kilobytes << 10),
            vendor: Vendor::Nvidia { capability },
            unit: Unit::nvidia(capability),
        }
    }

    pub fn nvidia_capability(&self) -> Option<u32> {
        self.vendor.nvidia_capability()
    }

    /// Whether the planner's defaults were measured on this chip, which is that of the H100 and the H200.
    pub fn is_measured(&self) -> bool {
        self.vendor == Self::H100.vendor
    }

    pub fn can_run(&self, arithmetic: Arithmetic) -> bool {
        self.has_fp64 || arithmetic.is_integer
    }
}
