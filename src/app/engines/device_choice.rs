//! Which of the devices the settings ask for.

use anyhow::{Result, bail, ensure};

use super::request::Refusal;
use super::settings::{DeviceChoice, DeviceName, EngineSettings};
use crate::fft::Arithmetic;
use crate::gpu::Device;

/// A device that was asked for is not there. Its driver may not be loaded yet, so a later start may find it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct MissingDevice(String);

/// The list is empty only if no device is named and there is no GPU.
pub fn choose_devices(settings: &EngineSettings, all: &[Device]) -> Result<Vec<Device>> {
    let missing = |what: String| {
        let remedy = match all {
            [] => "no OpenCL device was found: install your GPU's OpenCL driver",
            _ => "-devices lists them",
        };
        MissingDevice(format!("there is no {what}; {remedy}"))
    };
    let can_run = |device: &&Device| settings.arithmetic().is_none_or(|asked| device.capabilities.can_run(asked));
    let capable: Vec<_> = all.iter().filter(can_run).collect();
    let gpus = gpus_worth_a_worker(&capable);
    let chosen: Vec<&Device> = match &settings.devices {
        DeviceChoice::BestGpu if gpus.is_empty() && settings.engine.is_some() => {
            vec![capable.first().copied().or(all.first()).ok_or_else(|| missing("device".into()))?]
        }
        DeviceChoice::BestGpu => {
            let drawbacks =
                |gpu: &&Device| (gpu.capabilities.is_built_in, !gpu.has_own_driver(), !gpu.capabilities.has_fp64);
            gpus.into_iter().min_by_key(drawbacks).into_iter().collect()
        }
        DeviceChoice::AllGpus => {
            let with_fp64 = if settings.arithmetic() == Some(Arithmetic::Fp64) { " with double precision" } else { "" };
            ensure!(!gpus.is_empty(), missing(format!("GPU{with_fp64}")));
            gpus
        }
        DeviceChoice::Named(names) => {
            let found = |name| find(name, all).ok_or_else(|| missing(format!("device {name}")));
            names.iter().map(found).collect::<Result<_, _>>()?
        }
    };
    if let Some(device) = chosen.iter().find(|device| !can_run(device)) {
        bail!(Refusal(format!("{} has no double precision (cl_khr_fp64); use -engine ntt", device.name)));
    }
    Ok(chosen.into_iter().cloned().collect())
}

/// Each card once, under its best driver.
fn gpus_worth_a_worker<'a>(devices: &[&'a Device]) -> Vec<&'a Device> {
    let is_duplicate = |device: &Device| devices.iter().any(|other| other.is_better_view_of(device));
    let mut gpus: Vec<_> =
        devices.iter().copied().filter(|gpu| gpu.capabilities.is_gpu && !is_duplicate(gpu)).collect();
    // Built-in graphics without double precision is too weak to be worth a worker beside a GPU that has it.
    if gpus.iter().any(|gpu| gpu.capabilities.has_fp64) {
        gpus.retain(|gpu| gpu.capabilities.has_fp64 || !gpu.capabilities.is_built_in);
    }
    gpus
}

fn find<'a>(name: &DeviceName, all: &'a [Device]) -> Option<&'a Device> {
    let under_best_driver = |matches: &dyn Fn(&Device) -> bool| {
        all.iter().filter(|device| matches(device)).min_by_key(|device| device.driver_rank())
    };
    match name {
        DeviceName::Number(number) => all.get(*number),
        DeviceName::OnPlatform { platform, number } => {
            all.iter().filter(|device| device.platform == *platform).nth(*number)
        }
        DeviceName::Id(id) => under_best_driver(&|device| device.has_id(id)),
        DeviceName::PciAddress(address) => under_best_driver(&|device| device.has_pci_address(address)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::engines::settings::EngineKind;
    use crate::gpu::{Capabilities, Vendor};
    use DeviceChoice::{AllGpus, BestGpu, Named};

    /// Each kind is "cpu", "gpu", "weak" or the name of a known card. All are on one platform.
    fn devices(kinds: &[&str]) -> Vec<Device> {
        let device = |(number, &kind): (usize, &&str)| {
            let (is_gpu, has_fp64, is_built_in) = (kind != "cpu", kind != "weak", kind == "weak");
            let plain = Capabilities { is_gpu, has_fp64, is_built_in, ..Capabilities::H100 };
            let mut device = Device::stand_in(&format!("{kind}{number}"), Capabilities::of_card(kind).unwrap_or(plain));
            device.unique_id = Some(format!("a{number}"));
            device
        };
        kinds.iter().enumerate().map(device).collect()
    }

    fn chosen(devices: DeviceChoice, engine: Option<EngineKind>, all: &[Device]) -> Result<Vec<String>> {
        let settings = EngineSettings { devices, engine, ..Default::default() };
        Ok(choose_devices(&settings, all)?.into_iter().map(|device| device.name).collect())
    }

    fn names(choice: DeviceChoice, kinds: &[&str]) -> Vec<String> {
        chosen(choice, None, &devices(kinds)).unwrap()
    }

    fn numbers(text: &str) -> DeviceChoice {
        text.parse().unwrap()
    }

    #[test]
    fn cards_are_chosen_as_asked() {
        let kinds = ["weak", "gpu", "gpu", "cpu"];
        assert_eq!(names(BestGpu, &kinds), ["gpu1"]);
        assert_eq!(names(AllGpus, &kinds), ["gpu1", "gpu2"]);
        assert_eq!(names(numbers("3,1"), &kinds), ["cpu3", "gpu1"]);
        assert_eq!(names(numbers("0"), &kinds), ["weak0"]);
        assert_eq!(names(Named(vec![DeviceName::Id("A2".into())]), &kinds), ["gpu2"]);
        assert!(names(BestGpu, &["cpu"]).is_empty());
        for engine in [EngineKind::Fp64, EngineKind::Ntt] {
            assert_eq!(chosen(BestGpu, Some(engine), &devices(&["cpu"])).unwrap(), ["cpu0"]);
        }
        assert_eq!(names(BestGpu, &["weak", "cpu"]), ["weak0"]);
        assert_eq!(names(AllGpus, &["weak", "weak"]), ["weak0", "weak1"]);
    }

    #[test]
    fn built_in_graphics_is_not_chosen_over_a_card() {
        assert_eq!(names(BestGpu, &["radeon780m", "rtx4090"]), ["rtx40901"]);
        assert_eq!(names(BestGpu, &["radeon780m", "a770"]), ["a7701"]);
        assert_eq!(names(AllGpus, &["irisxe", "a770", "h100"]), ["a7701", "h1002"]);
    }

    #[test]
    fn a_card_under_two_drivers_counts_once_and_its_maker_wins() {
        const AMD: u32 = 0x1002;
        let view = |name: &str, platform, vendor_id, pci: Option<&str>| {
            let own = Capabilities::of_card("rx7900xtx").unwrap();
            let vendor = if name.starts_with("own") { own.vendor } else { Vendor::Other };
            let mut device = Device::stand_in(name, Capabilities { vendor, ..own });
            (device.platform, device.vendor_id, device.pci) = (platform, vendor_id, pci.map(str::to_owned));
            device
        };
        let [first, second] = [Some("0000:0c:00.0"), Some("0000:0d:00.0")];
        let all = [
            view("without address", 0, AMD, None),
            view("mesa first", 1, AMD, first),
            view("mesa second", 1, AMD, second),
            view("other maker", 1, 0x8086, None),
            view("own first", 2, AMD, first),
            view("own again", 3, AMD, first),
        ];
        let names = |choice| chosen(choice, None, &all).unwrap();
        assert_eq!(names(AllGpus), ["mesa second", "other maker", "own first"]);
        assert_eq!(names(BestGpu), ["own first"]);
        assert_eq!(names(Named(vec![DeviceName::PciAddress("0c:00.0".into())])), ["own first"]);
        assert_eq!(names(numbers("0,1:1,2:0")), ["without address", "mesa second", "own first"]);
    }

    #[test]
    fn a_card_that_was_asked_for_is_never_replaced() {
        let missing = |choice, kinds| chosen(choice, None, &devices(kinds)).unwrap_err().downcast::<MissingDevice>();
        assert!(missing(numbers("0,1"), &["gpu"]).unwrap().0.contains("no device 1"));
        assert!(missing(numbers("1:0"), &["gpu"]).unwrap().0.contains("no device 1:0"));
        assert!(missing(numbers("0"), &[]).unwrap().0.contains("OpenCL driver"));
        assert!(missing(Named(vec![DeviceName::Id("b".into())]), &["gpu"]).unwrap().0.contains("id b"));
        assert!(missing(AllGpus, &["cpu"]).unwrap().0.contains("no GPU"));
        let without_fp64 = chosen(numbers("0"), Some(EngineKind::Fp64), &devices(&["weak"]));
        assert!(without_fp64.unwrap_err().downcast::<Refusal>().unwrap().0.contains("cl_khr_fp64"));
    }
}
