//! Turns a driver's answers into [`Capabilities`]. Only the standard queries have to be answered.

use opencl3::device::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device};

use crate::gpu::driver::cuda;
use crate::gpu::driver::opencl::text;
use crate::gpu::{Capabilities, Unit, Vendor};

/// Tests set this variable to hide the double precision of every device.
const HIDE_FP64: &str = "PRPLL_HIDE_FP64";

/// AMD's standard answer of 256 holds only for kernels that do not state their group size.
const AMD_MAX_GROUP_SIZE: usize = 1024;
/// The targets of AMD's built-in graphics. Its Linux driver does not always say that they share the host's memory.
const AMD_BUILT_IN: [u32; 10] = [0x902, 0x909, 0x90c, 0x1033, 0x1035, 0x1036, 0x1103, 0x1150, 0x1152, 0x1153];
/// Where a driver does not say whether a GPU is built in, it is taken to be if it has no more units than this.
const BUILT_IN_UNITS: u32 = 8;
const SUB_GROUP_SIZES_INTEL: u32 = 0x4108;

pub fn has_extension(raw: &Device, name: &str) -> bool {
    raw.extensions().is_ok_and(|extensions| text(&extensions).split_whitespace().any(|extension| extension == name))
}

pub fn vendor(raw: &Device) -> opencl3::Result<Vendor> {
    Ok(if raw.dev_type()? & CL_DEVICE_TYPE_GPU == 0 {
        Vendor::Other
    } else if has_extension(raw, "cl_nv_device_attribute_query") {
        Vendor::Nvidia { capability: 10 * raw.compute_capability_major_nv()? + raw.compute_capability_minor_nv()? }
    } else if has_extension(raw, "cl_amd_device_attribute_query") {
        Vendor::Amd { target: amd_target(text(&raw.name()?)) }
    } else if has_extension(raw, "cl_intel_required_subgroup_size") {
        Vendor::Intel
    } else {
        Vendor::Other
    })
}

pub fn capabilities(raw: &Device, vendor: Vendor, pci: Option<&str>) -> opencl3::Result<Capabilities> {
    let local_memory_bytes = raw.local_mem_size()?.try_into().unwrap_or(u32::MAX);
    let mut capabilities = Capabilities {
        is_gpu: raw.dev_type()? & CL_DEVICE_TYPE_GPU != 0,
        is_cpu: raw.dev_type()? & CL_DEVICE_TYPE_CPU != 0,
        has_fp64: has_extension(raw, "cl_khr_fp64") && std::env::var_os(HIDE_FP64).is_none(),
        compute_units: raw.max_compute_units()?,
        max_group_size: raw.max_work_group_size()? as u32,
        local_memory_bytes,
        memory_bytes: raw.global_mem_size()?,
        largest_buffer_bytes: raw.max_mem_alloc_size()?,
        is_built_in: false,
        cache_bytes: None,
        vendor,
        unit: Unit::unknown(local_memory_bytes),
    };
    match vendor {
        Vendor::Nvidia { capability } => {
            capabilities.unit = Unit::nvidia(capability);
            // NVIDIA's OpenCL gives the sum of the first-level caches.
            capabilities.cache_bytes = pci.and_then(cuda::cache_bytes);
            // It also names a quarter of the memory as the largest buffer, but CUDA has no such limit.
            capabilities.largest_buffer_bytes = capabilities.memory_bytes;
        }
        Vendor::Amd { target } => {
            capabilities.unit = Unit::amd(target);
            let largest = raw.max_work_group_size_amd().unwrap_or(AMD_MAX_GROUP_SIZE);
            capabilities.max_group_size = capabilities.max_group_size.max(largest as u32);
        }
        Vendor::Intel => {
            capabilities.unit = intel_unit(raw);
            // The driver counts vector engines, but a group has a whole Xe-core's local memory.
            capabilities.compute_units = capabilities.compute_units.div_ceil(capabilities.unit.parts);
            capabilities.cache_bytes = raw.global_mem_cache_size().ok();
        }
        Vendor::Other => {}
    }
    capabilities.is_built_in = capabilities.is_gpu
        && (matches!(vendor, Vendor::Amd { target } if AMD_BUILT_IN.contains(&target))
            || raw.host_unified_memory().unwrap_or(capabilities.compute_units <= BUILT_IN_UNITS));
    Ok(capabilities)
}

/// AMD's driver names a device by its target, as in `gfx906:sramecc+:xnack-`. Failing that, a card's own name may show
/// its series. The cards that only have code names, such as Ellesmere, are all of the GCN family.
fn amd_target(name: &str) -> u32 {
    const GCN: u32 = 0x900;
    const SERIES: [(&str, u32); 7] = [
        ("rx9", 0x1201),
        ("rx76", 0x1102),
        ("rx7", 0x1100),
        ("rx6", 0x1030),
        ("780m", 0x1103),
        ("mi2", 0x90a),
        ("radeon7", 0x906),
    ];
    let name = name.to_lowercase().replace(' ', "");
    let digits = name.split_once("gfx").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_hexdigit()).next());
    let of_series = || SERIES.iter().find(|(series, _)| name.contains(series)).map(|&(_, target)| target);
    digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()).or_else(of_series).unwrap_or(GCN)
}

/// What the driver does not tell is taken from an Arc A770.
fn intel_unit(raw: &Device) -> Unit {
    let sizes = raw.get_data(SUB_GROUP_SIZES_INTEL).unwrap_or_default();
    let narrowest = sizes.as_chunks().0.iter().map(|&bytes| usize::from_ne_bytes(bytes) as u32).min();
    let or = |answer: Option<u32>, usual| answer.filter(|&count| count > 0).unwrap_or(usual);
    Unit::intel(
        or(raw.device_num_eus_per_sub_slice_intel().ok(), 16),
        or(raw.device_num_threads_per_eu_intel().ok(), 8),
        or(narrowest, 8),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_radeon_is_known_by_its_target_or_its_series() {
        let names = ["gfx906:sramecc+:xnack-", "gfx90a", "gfx1100", "Radeon RX 6900 XT", "Radeon 780M", "Ellesmere"];
        assert_eq!(names.map(amd_target), [0x906, 0x90a, 0x1100, 0x1030, 0x1103, 0x900]);
    }
}
