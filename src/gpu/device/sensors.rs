//! Temperature, power and clock, where the driver tells them: through NVML, or amdgpu's files in sysfs.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};

use super::{Device, Vendor};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sensors {
    pub celsius: Option<f64>,
    pub watts: Option<f64>,
    pub megahertz: Option<f64>,
}

impl Sensors {
    /// The readings in the folder that `PRPLL_SENSORS` names, which is like amdgpu's. Tests use it for any processor.
    pub fn stand_in() -> Option<Self> {
        from_sysfs(Path::new(&env::var_os("PRPLL_SENSORS")?))
    }
}

impl Device {
    pub fn sensors(&self) -> Sensors {
        let read = |pci: &str| match self.capabilities.vendor {
            Vendor::Nvidia { .. } => from_nvml(pci),
            _ => from_sysfs(&sysfs(pci)),
        };
        Sensors::stand_in().or_else(|| read(self.pci.as_deref()?)).unwrap_or_default()
    }
}

fn sysfs(pci: &str) -> PathBuf {
    Path::new("/sys/bus/pci/devices").join(pci)
}

pub fn amd_unique_id(pci: &str) -> Option<String> {
    Some(fs::read_to_string(sysfs(pci).join("unique_id")).ok()?.trim().to_lowercase()).filter(|id| !id.is_empty())
}

fn from_sysfs(card: &Path) -> Option<Sensors> {
    let monitor = fs::read_dir(card.join("hwmon")).ok()?.next()?.ok()?.path();
    let read =
        |name: &str, unit: f64| Some(fs::read_to_string(monitor.join(name)).ok()?.trim().parse::<f64>().ok()? / unit);
    Some(Sensors {
        celsius: read("temp1_input", 1e3),
        watts: read("power1_average", 1e6).or_else(|| read("power1_input", 1e6)),
        megahertz: read("freq1_input", 1e6),
    })
}

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| {
    Nvml::init().ok().or_else(|| {
        // Older drivers for Windows keep the library in a folder that is not searched.
        let library = Path::new(&env::var_os("ProgramW6432")?).join(r"NVIDIA Corporation\NVSMI\nvml.dll");
        Nvml::builder().lib_path(library.as_os_str()).init().ok()
    })
});

pub fn nvidia_free_memory(pci: &str) -> Option<u64> {
    Some(NVML.as_ref()?.device_by_pci_bus_id(pci).ok()?.memory_info().ok()?.free)
}

fn from_nvml(pci: &str) -> Option<Sensors> {
    let card = NVML.as_ref()?.device_by_pci_bus_id(pci).ok()?;
    Some(Sensors {
        celsius: card.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
        watts: card.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1e3),
        megahertz: card.clock_info(Clock::Graphics).ok().map(f64::from),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sysfs_readings_come_in_their_units() {
        let card = tempfile::tempdir().unwrap();
        assert_eq!(from_sysfs(card.path()), None);
        let monitor = card.path().join("hwmon/hwmon3");
        fs::create_dir_all(&monitor).unwrap();
        fs::write(monitor.join("temp1_input"), "61000\n").unwrap();
        fs::write(monitor.join("power1_input"), "187500000\n").unwrap();
        assert_eq!(from_sysfs(card.path()), Some(Sensors { celsius: Some(61.0), watts: Some(187.5), megahertz: None }));
    }
}
