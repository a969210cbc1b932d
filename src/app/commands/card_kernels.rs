//! `-card NAME`: the kernels that a card would get, as JSON, for compiling them without having the card.

use anyhow::Result;
use serde_json::json;

use crate::app::engines::plans::Chooser;
use crate::app::engines::{EngineSettings, Refusal, Request};
use crate::gpu::{CARDS, Capabilities, Vendor};

pub fn json(name: &str, settings: &EngineSettings, exponent: u32) -> Result<String> {
    let names = || CARDS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let device = Capabilities::of_card(name).ok_or_else(|| Refusal(format!("-card takes one of {}", names())))?;
    let plan_for = |arithmetic| {
        let plan =
            Chooser::new(settings, &device, &[]).of(arithmetic).plan_with_warning(&Request::whole_test(exponent))?;
        Some(json!({
            "engine": arithmetic.name(), "shape": plan.shape.to_string(),
            "kernels": plan.squaring_kernels(&device, exponent),
            "stage2_kernels": plan.convolving_kernels(&device, exponent),
        }))
    };
    let plans: Vec<_> = settings.allowed_arithmetics().filter_map(plan_for).collect();
    let target = match device.vendor {
        Vendor::Nvidia { capability } => Some(format!("sm_{capability}")),
        Vendor::Amd { target } => Some(format!("gfx{target:x}")),
        Vendor::Intel | Vendor::Other => None,
    };
    Ok(serde_json::to_string_pretty(&json!({ "target": target, "unit": device.unit, "plans": plans }))?)
}
