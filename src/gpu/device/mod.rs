//! Which OpenCL devices there are, and the names and ids of each.

mod free_memory;
mod query;
mod sensors;

use std::ffi::OsString;
use std::sync::{LazyLock, Mutex};

use opencl3::device::CL_DEVICE_TYPE_ALL;
use serde::Serialize;

pub use self::sensors::Sensors;
use super::driver::opencl::{OpenCl, text};
use super::{Capabilities, Vendor};
use crate::engine::EngineError;

/// The environment as it was before OpenCL started. One loader cuts `OCL_ICD_FILENAMES` short in place, so that a child
/// process would find only the first driver.
pub static ENVIRONMENT: LazyLock<Vec<(OsString, OsString)>> = LazyLock::new(|| std::env::vars_os().collect());

/// Tests set this variable to have the kernels of a CPU device compiled by children and cached, as a GPU's are.
const CACHE_CPU_KERNELS: &str = "PRPLL_CACHE_CPU_KERNELS";

#[derive(Clone, Debug, Serialize)]
pub struct Device {
    /// The device's place in the list, which `-d` takes.
    pub number: usize,
    /// The place of its OpenCL platform among all platforms. Each installed driver is one platform.
    pub platform: usize,
    /// The PCI id of the chip's maker, which every driver reports alike.
    #[serde(skip)]
    pub vendor_id: u32,
    #[serde(skip)]
    pub(super) raw: opencl3::device::Device,
    pub name: String,
    pub driver: String,
    /// AMD's `unique_id` if the card has one, and otherwise the UUID.
    pub unique_id: Option<String>,
    pub uuid: Option<String>,
    /// The PCI address, such as `0000:0c:00.0`.
    pub pci: Option<String>,
    #[serde(flatten)]
    pub capabilities: Capabilities,
}

/// All devices, GPUs first and otherwise in the drivers' order. A broken platform hides no other.
pub fn devices() -> Vec<Device> {
    // PoCL tells a second thread that it has no device while the first is still starting it.
    static ASKING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = ASKING.lock();
    LazyLock::force(&ENVIRONMENT);
    let platforms = opencl3::platform::get_platforms().unwrap_or_default();
    let mut devices = Vec::new();
    for (place, platform) in platforms.iter().enumerate() {
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        devices.extend(ids.into_iter().flat_map(|id| Device::query(id.into(), place)));
    }
    devices.sort_by_key(|device| !device.capabilities.is_gpu);
    devices.into_iter().enumerate().map(|(number, device)| Device { number, ..device }).collect()
}

impl Device {
    fn query(raw: opencl3::device::Device, platform: usize) -> opencl3::Result<Self> {
        let (has, vendor) = (|name| query::has_extension(&raw, name), query::vendor(&raw)?);
        let is_amd = matches!(vendor, Vendor::Amd { .. });
        let pci = if has("cl_khr_pci_bus_info") {
            raw.pcibusinfokhr_intel().ok().map(|at| (at.pci_domain, at.pci_bus, at.pci_device, at.pci_function))
        } else if is_amd {
            raw.topology_amd().ok().map(|at| (0, at.bus.into(), at.device.into(), at.function.into()))
        } else if matches!(vendor, Vendor::Nvidia { .. }) {
            raw.pci_bus_id_nv().ok().zip(raw.pci_slot_id_nv().ok()).map(|(bus, slot)| (0, bus, slot >> 3, slot & 7))
        } else {
            None
        };
        let pci = pci.map(|(domain, bus, device, function)| format!("{domain:04x}:{bus:02x}:{device:02x}.{function}"));
        let uuid = has("cl_khr_device_uuid").then(|| raw.uuid_khr().ok()).flatten().map(hex::encode);
        let board_name = is_amd.then(|| raw.board_name_amd().ok()).flatten().filter(|name| !text(name).is_empty());
        Ok(Self {
            number: 0,
            platform,
            vendor_id: raw.vendor_id().unwrap_or(0),
            raw,
            name: text(&board_name.unwrap_or(raw.name()?)).trim().to_owned(),
            driver: text(&raw.driver_version()?).to_owned(),
            unique_id: pci.as_deref().and_then(sensors::amd_unique_id).or(uuid.clone()),
            uuid,
            capabilities: query::capabilities(&raw, vendor, pci.as_deref())?,
            pci,
        })
    }

    pub(super) fn open(&self) -> Result<OpenCl, EngineError> {
        OpenCl::open(&self.raw, &self.capabilities)
    }

    /// Whether the driver is that of the chip's maker, and not a third party's such as Mesa or Microsoft's OpenCLOn12.
    pub fn has_own_driver(&self) -> bool {
        self.capabilities.vendor != Vendor::Other
    }

    /// Among several drivers of one card, the one with the least rank is used. Those that tell no address are the oldest.
    pub fn driver_rank(&self) -> impl Ord + use<> {
        (!self.has_own_driver(), self.pci.is_none(), self.platform)
    }

    /// Whether `other` is this same GPU under a worse driver. If either driver tells no PCI address, a GPU of the same
    /// maker is taken to be the same, since two workers on one card are worse than a card that has to be named.
    pub fn is_better_view_of(&self, other: &Self) -> bool {
        let is_same_card = match (&self.pci, &other.pci) {
            (Some(own), Some(others)) => own == others,
            _ => self.vendor_id == other.vendor_id,
        };
        let are_gpus = self.capabilities.is_gpu && other.capabilities.is_gpu;
        are_gpus && is_same_card && self.platform != other.platform && self.driver_rank() < other.driver_rank()
    }

    /// Whether compiled kernels go to the kernel cache. PoCL keeps a cache of its own, and compiles everything a second
    /// time when it is asked for a binary.
    pub fn caches_binaries(&self) -> bool {
        !self.capabilities.is_cpu || std::env::var_os(CACHE_CPU_KERNELS).is_some()
    }

    /// Whether this is either of the device's ids, in any letter case or as `nvidia-smi -L` spells it.
    pub fn has_id(&self, id: &str) -> bool {
        let id = id.to_lowercase().replace('-', "");
        [&self.unique_id, &self.uuid].into_iter().flatten().any(|own| own == id.trim_start_matches("gpu"))
    }

    /// Whether this is the device's address. The domain may be left out, or have more leading zeros.
    pub fn has_pci_address(&self, address: &str) -> bool {
        let numbers =
            |text: &str| text.rsplit([':', '.']).map(|part| u32::from_str_radix(part, 16).ok()).collect::<Vec<_>>();
        let asked = numbers(address);
        asked.len() >= 3 && self.pci.as_deref().is_some_and(|own| numbers(own).starts_with(&asked))
    }
}

#[cfg(test)]
impl Device {
    /// A device that can be chosen and planned for, but not opened.
    pub fn stand_in(name: &str, capabilities: Capabilities) -> Self {
        let (raw, name, driver) = (opencl3::device::Device::new(std::ptr::null_mut()), name.into(), String::new());
        let (unique_id, uuid, pci) = (None, None, None);
        Self { number: 0, platform: 0, vendor_id: 0, raw, name, driver, unique_id, uuid, pci, capabilities }
    }

    pub fn for_tests() -> Self {
        let found = devices().into_iter().find(|device| device.capabilities.has_fp64);
        found.expect("the kernel tests need an OpenCL device with FP64; tools/test installs PoCL")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_ask_at_once_all_find_the_devices() {
        let threads = [(); 8].map(|()| std::thread::spawn(|| devices().len()));
        assert!(threads.into_iter().all(|thread| thread.join().unwrap() > 0));
    }

    #[test]
    fn a_card_is_found_by_its_ids_as_users_spell_them() {
        let card = Device {
            unique_id: Some("3c9a1f0e5d72b684".into()),
            uuid: Some("0123456789abcdef0123456789abcdef".into()),
            pci: Some("0000:0c:00.0".into()),
            ..Device::stand_in("card", Capabilities::H100)
        };
        assert!(card.has_id("3C9A1F0E5D72B684") && card.has_id("GPU-01234567-89ab-cdef-0123-456789abcdef"));
        assert!(!card.has_id("3c9a") && !card.has_id(""));
        assert!(["0c:00.0", "0000:0C:00.0", "00000000:0c:00.0"].iter().all(|address| card.has_pci_address(address)));
        assert!(!["0d:00.0", "0001:0c:00.0", "00.0", "", "x:00.0"].iter().any(|address| card.has_pci_address(address)));
    }
}
