//! All that an engine is built from, and its form as a line of `-measure`.

use std::fmt;

use anyhow::{Context, Result};

use super::choice::Chooser;
use super::request::Request;
use super::settings::{EngineSettings, FftChoice};
use crate::fft::limits;
use crate::gpu::{Knobs, Options, Plan};

const ALL_STEPS: &str = "products";
const WITH_PRODUCT: &str = "checked";
const CONVOLVE: &str = "convolve=";

pub struct Variant {
    pub plan: Plan,
    pub exponent: u32,
    pub options: Options,
}

impl Variant {
    pub fn for_all_steps(plan: &Plan, exponent: u32) -> Self {
        Self { plan: plan.clone(), exponent, options: Options::default() }
    }

    pub fn for_squares(plan: &Plan, exponent: u32) -> Self {
        Self { plan: plan.clone(), exponent, options: Options { squares_only: true, ..Options::default() } }
    }

    /// With the kernels of a fully checked LL too.
    pub fn with_product(self, with_product: bool) -> Self {
        Self { options: Options { with_product, ..self.options }, ..self }
    }

    pub fn profiled(self, profile: bool) -> Self {
        Self { options: Options { profile, ..self.options }, ..self }
    }

    /// Reads `EXPONENT [FFT [USE]] [products] [checked] [convolve=LENGTH]`, with `-` for the usual transform. The exponent
    /// stands for the largest prime up to it, and may be beyond the limit of a transform that is named.
    pub fn parse(line: &str, chooser: &Chooser) -> Result<Self> {
        let mut fields: Vec<&str> = line.split_whitespace().collect();
        let convolve = fields.pop_if(|last| last.to_lowercase().starts_with(CONVOLVE));
        let length =
            convolve.map(|field| field[CONVOLVE.len()..].parse().context("convolve= takes a number")).transpose()?;
        let with_product = fields.pop_if(|last| last.eq_ignore_ascii_case(WITH_PRODUCT)).is_some();
        let all_steps =
            with_product | length.is_some() | fields.pop_if(|last| last.eq_ignore_ascii_case(ALL_STEPS)).is_some();
        let exponent = fields.first().and_then(|text| text.parse().ok()).context("it needs an exponent first")?;
        let exponent = limits::prime_at_most(exponent);
        let fft = fields
            .get(1)
            .filter(|&&text| text != "-")
            .map(|text| text.parse::<FftChoice>()?.for_engine(chooser.settings.engine))
            .transpose()?;
        let knobs = Knobs::parse(&fields.get(2..).unwrap_or_default().join(","))?.0;
        let settings = EngineSettings {
            fft,
            knobs: chooser.settings.knobs.clone().overridden_by(&knobs),
            ..chooser.settings.clone()
        };
        // What the line names is measured as it stands, whatever tuning has found.
        let chooser = Chooser::new(&settings, chooser.device, &[]);
        let plan = match &settings.fft {
            Some(choice) if !choice.lengths().is_empty() => chooser.named(choice),
            _ => chooser.first(&Request { exponent, ..Request::default() }),
        };
        let plan = plan.filter(|plan| {
            limits::conceivable_exponents(plan.shape.arithmetic, plan.shape.words()).contains(&exponent)
        });
        let plan = plan.context("the transform does not suit the device or the exponent")?;
        let plan = match length {
            Some(length) => {
                plan.with_convolution(length, chooser.device).context("it has no convolution of that length")?
            }
            None => plan,
        };
        Ok(Self {
            plan,
            exponent,
            options: Options { profile: settings.profile, squares_only: !all_steps, with_product },
        })
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = if self.options.squares_only { "" } else { ALL_STEPS };
        let product = if self.options.with_product { WITH_PRODUCT } else { "" };
        write!(f, "{} {} {} {steps} {product}", self.exponent, self.plan.shape, self.plan.knobs)?;
        self.plan.convolution.iter().try_for_each(|across| write!(f, " {CONVOLVE}{}", across.line.points()))
    }
}

/// The plan as `-fft` and `-use` would ask for it.
pub fn describe(plan: &Plan) -> String {
    if plan.knobs == Default::default() {
        plan.shape.to_string()
    } else {
        format!("{} -use {}", plan.shape, plan.knobs)
    }
}
