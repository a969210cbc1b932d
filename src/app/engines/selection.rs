//! Which of the devices the settings ask for.

use anyhow::{Result, bail, ensure};

use super::request::Refusal;
use super::settings::{DeviceChoice, EngineSettings};
use crate::fft::Arithmetic;
use crate::gpu::Device;

/// None, if no device is named and there is no GPU.
pub fn select(settings: &EngineSettings, all: Vec<Device>) -> Result<Vec<Device>> {
    let missing = |what: String| {
        let remedy = if all.is_empty() {
            "no OpenCL device was found: install your GPU's OpenCL driver"
        } else {
            "-devices lists them"
        };
        Refusal(format!("there is no {what}; {remedy}"))
    };
    let each = |names: &[String], kind: &str, has: fn(&Device, &str) -> bool| {
        let find = |name: &String| {
            all.iter().find(|device| has(device, name)).ok_or_else(|| missing(format!("device with the {kind} {name}")))
        };
        names.iter().map(find).collect::<Result<Vec<_>, _>>()
    };
    let can_run =
        |device: &Device| settings.arithmetic().is_none_or(|arithmetic| device.capabilities.can_run(arithmetic));
    let with_fp64 = if settings.arithmetic() == Some(Arithmetic::Fp64) { " with double precision" } else { "" };
    let mut gpus: Vec<_> = all.iter().filter(|device| device.capabilities.is_gpu && can_run(device)).collect();
    // Built-in graphics without double precision is too weak to be worth a worker beside a GPU that has it.
    if gpus.iter().any(|gpu| gpu.capabilities.has_fp64) {
        gpus.retain(|gpu| gpu.capabilities.has_fp64 || !gpu.capabilities.is_built_in);
    }
    let chosen: Vec<&Device> = match &settings.devices {
        DeviceChoice::FirstGpu if gpus.is_empty() && settings.engine.is_some() => {
            vec![all.iter().find(|device| can_run(device)).ok_or_else(|| missing(format!("device{with_fp64}")))?]
        }
        DeviceChoice::FirstGpu => gpus
            .into_iter()
            .min_by_key(|gpu| (gpu.capabilities.is_built_in, !gpu.capabilities.has_fp64))
            .into_iter()
            .collect(),
        DeviceChoice::AllGpus => {
            ensure!(!gpus.is_empty(), missing(format!("GPU{with_fp64}")));
            gpus
        }
        DeviceChoice::Numbers(numbers) => {
            let find = |&number: &usize| all.get(number).ok_or_else(|| missing(format!("device {number}")));
            numbers.iter().map(find).collect::<Result<_, _>>()?
        }
        DeviceChoice::Ids(ids) => each(ids, "id", Device::has_id)?,
        DeviceChoice::PciAddresses(addresses) => each(addresses, "PCI address", Device::has_pci_address)?,
    };
    if let Some(device) = chosen.iter().find(|device| !can_run(device)) {
        bail!(Refusal(format!("{} has no double precision (cl_khr_fp64); use -engine ntt", device.name)));
    }
    Ok(chosen.into_iter().cloned().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::engines::settings::EngineKind;
    use crate::gpu::Capabilities;

    fn names(devices: DeviceChoice, engine: Option<EngineKind>, kinds: &[&str]) -> Result<Vec<String>> {
        let device = |(number, kind): (usize, &&str)| {
            let mut device = Device::for_tests();
            (device.name, device.unique_id) = (format!("{kind}{number}"), Some(format!("a{number}")));
            (device.capabilities.is_gpu, device.capabilities.has_fp64) = (*kind != "cpu", *kind != "weak");
            device.capabilities.is_built_in = *kind == "weak";
            device.capabilities = Capabilities::of_card(kind).unwrap_or(device.capabilities);
            device
        };
        let settings = EngineSettings { devices, engine, ..Default::default() };
        Ok(select(&settings, kinds.iter().enumerate().map(device).collect())?
            .into_iter()
            .map(|device| device.name)
            .collect())
    }

    #[test]
    fn cards_are_chosen_as_asked() {
        let kinds = ["weak", "gpu", "gpu", "cpu"];
        assert_eq!(names(DeviceChoice::FirstGpu, None, &kinds).unwrap(), ["gpu1"]);
        assert_eq!(names(DeviceChoice::AllGpus, None, &kinds).unwrap(), ["gpu1", "gpu2"]);
        assert_eq!(names(DeviceChoice::Numbers(vec![3, 1]), None, &kinds).unwrap(), ["cpu3", "gpu1"]);
        assert_eq!(names(DeviceChoice::Ids(vec!["A2".into()]), None, &kinds).unwrap(), ["gpu2"]);
        assert!(names(DeviceChoice::FirstGpu, None, &["cpu"]).unwrap().is_empty());
        assert_eq!(names(DeviceChoice::FirstGpu, Some(EngineKind::Fp64), &["cpu"]).unwrap(), ["cpu0"]);
        assert_eq!(names(DeviceChoice::FirstGpu, Some(EngineKind::Ntt), &["cpu"]).unwrap(), ["cpu0"]);
        assert_eq!(names(DeviceChoice::FirstGpu, None, &["weak", "cpu"]).unwrap(), ["weak0"]);
        assert_eq!(names(DeviceChoice::AllGpus, None, &["weak", "weak"]).unwrap(), ["weak0", "weak1"]);
        assert_eq!(names(DeviceChoice::Numbers(vec![0]), None, &kinds).unwrap(), ["weak0"]);
    }

    #[test]
    fn built_in_graphics_is_not_chosen_over_a_card() {
        assert_eq!(names(DeviceChoice::FirstGpu, None, &["radeon780m", "rtx4090"]).unwrap(), ["rtx40901"]);
        assert_eq!(names(DeviceChoice::FirstGpu, None, &["radeon780m", "a770"]).unwrap(), ["a7701"]);
        assert_eq!(names(DeviceChoice::AllGpus, None, &["irisxe", "a770", "h100"]).unwrap(), ["a7701", "h1002"]);
    }

    #[test]
    fn a_card_that_was_asked_for_is_never_replaced() {
        let message = |choice, kinds| names(choice, None, kinds).unwrap_err().downcast::<Refusal>().unwrap().0;
        assert!(message(DeviceChoice::Numbers(vec![0, 1]), &["gpu"]).contains("no device 1"));
        assert!(message(DeviceChoice::Numbers(vec![0]), &[]).contains("OpenCL driver"));
        let without_fp64 = names(DeviceChoice::Numbers(vec![0]), Some(EngineKind::Fp64), &["weak"]);
        assert!(without_fp64.unwrap_err().to_string().contains("cl_khr_fp64"));
        assert!(message(DeviceChoice::Ids(vec!["b".into()]), &["gpu"]).contains("id b"));
        assert!(message(DeviceChoice::AllGpus, &["cpu"]).contains("no GPU"));
    }
}
