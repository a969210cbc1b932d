//! Temperature, power and clock, where the driver tells them: through NVML, or amdgpu's files in sysfs.

use std::ffi::{CString, c_char, c_void};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use libloading::Library;

use super::{Device, Vendor};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sensors {
    pub celsius: Option<f64>,
    pub watts: Option<f64>,
    pub megahertz: Option<f64>,
}

impl Sensors {
    /// For tests: this variable names a folder like amdgpu's, whose readings then stand for those of any processor.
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

fn nvml_paths() -> Vec<PathBuf> {
    if !cfg!(windows) {
        return vec!["libnvidia-ml.so.1".into()];
    }
    // Today's drivers put the library with the system's own. Older ones have it in a folder that is not searched.
    let older = env::var_os("ProgramW6432").map(|root| Path::new(&root).join(r"NVIDIA Corporation\NVSMI\nvml.dll"));
    ["nvml.dll".into()].into_iter().chain(older).collect()
}

static NVML: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: this is the driver's own library, and the function has the signature that nvml.h gives it.
    unsafe {
        let library = nvml_paths().into_iter().find_map(|path| Library::new(path).ok())?;
        let status = library.get::<unsafe extern "C" fn() -> i32>("nvmlInit_v2").ok()?();
        (status == 0).then_some(library)
    }
});

/// NVML's library, and its handle for the card.
fn nvml_card(pci: &str) -> Option<(&'static Library, *mut c_void)> {
    type Find = unsafe extern "C" fn(*const c_char, *mut *mut c_void) -> i32;
    let (library, address, mut card) = (NVML.as_ref()?, CString::new(pci).ok()?, std::ptr::null_mut());
    // SAFETY: the signature is that of nvml.h, and the pointers are to live locals.
    let status =
        unsafe { library.get::<Find>("nvmlDeviceGetHandleByPciBusId_v2").ok()?(address.as_ptr(), &raw mut card) };
    (status == 0).then_some((library, card))
}

pub fn nvidia_free_memory(pci: &str) -> Option<u64> {
    type Read = unsafe extern "C" fn(*mut c_void, *mut [u64; 3]) -> i32;
    let ((library, card), mut answer) = (nvml_card(pci)?, [0; 3]);
    // SAFETY: the signature is that of nvml.h, whose `nvmlMemory_t` is three numbers of 64 bits.
    let status = unsafe { library.get::<Read>("nvmlDeviceGetMemoryInfo").ok()?(card, &raw mut answer) };
    let [_total, free, _used] = answer;
    (status == 0).then_some(free)
}

fn from_nvml(pci: &str) -> Option<Sensors> {
    type Read = unsafe extern "C" fn(*mut c_void, *mut u32) -> i32;
    type ReadOneOf = unsafe extern "C" fn(*mut c_void, u32, *mut u32) -> i32;
    let (library, card) = nvml_card(pci)?;
    let reading = |call: &dyn Fn(*mut u32) -> Option<i32>| {
        let mut value = 0;
        (call(&raw mut value)? == 0).then(|| f64::from(value))
    };
    // SAFETY: the signatures are those of nvml.h, and each call writes one value through a pointer to a live local.
    unsafe {
        // Sensor 0 and clock 0 are those of the GPU itself.
        let first_of = |name: &str| reading(&|value| Some(library.get::<ReadOneOf>(name).ok()?(card, 0, value)));
        let milliwatts = reading(&|value| Some(library.get::<Read>("nvmlDeviceGetPowerUsage").ok()?(card, value)));
        Some(Sensors {
            celsius: first_of("nvmlDeviceGetTemperature"),
            watts: milliwatts.map(|milliwatts| milliwatts / 1e3),
            megahertz: first_of("nvmlDeviceGetClockInfo"),
        })
    }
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
