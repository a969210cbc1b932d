//! Builds and times many plans, for `-tune`, `-selftest` and `-measure`.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::choice::Chooser;
use super::{EngineSettings, FftChoice, Processor, Request, precompile};
use crate::engine::{Engine, Reg, Step};
use crate::fft::{Arithmetic, limits};
use crate::gpu::{GpuEngine, Knobs, Options, Plan};
use crate::math::Residue;

/// Enough squarings of 3 to fill any number with random words, and some more.
const WARM_UP: usize = 64;
const ALL_STEPS: &str = "products";

pub struct Variant {
    pub plan: Plan,
    pub exponent: u32,
    /// Whether it is for more than plain squares.
    pub all_steps: bool,
}

impl Variant {
    /// Reads `EXPONENT [FFT [USE]] [products]`, with `-` for the usual transform. The exponent stands for the largest
    /// prime up to it, and may be beyond the limit of a transform that is named.
    pub fn parse(line: &str, chooser: &Chooser) -> Result<Self> {
        let mut fields: Vec<&str> = line.split_whitespace().collect();
        let all_steps = fields.pop_if(|last| last.eq_ignore_ascii_case(ALL_STEPS)).is_some();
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
            Some(choice) if choice.words().is_some() => chooser.named(choice),
            _ => chooser.first(&Request { exponent, ..Request::default() }),
        };
        let plan = plan.filter(|plan| {
            limits::conceivable_exponents(plan.shape.arithmetic, plan.shape.words()).contains(&exponent)
        });
        Ok(Self { plan: plan.context("the transform does not suit the device or the exponent")?, exponent, all_steps })
    }

    pub fn options(&self, processor: &Processor) -> Result<Options> {
        Ok(Options { profile: processor.chooser()?.settings.profile, squares_only: !self.all_steps })
    }

    /// Doubles compile in a few seconds, about as long as it takes to start processes for it.
    pub fn precompile(&self, processor: &Processor) -> Result<()> {
        match self.plan.shape.arithmetic {
            Arithmetic::Fp64 => Ok(()),
            Arithmetic::Ntt => precompile::all(processor, std::slice::from_ref(self)),
        }
    }

    pub fn engine(&self, processor: &Processor) -> Result<GpuEngine> {
        GpuEngine::new(&processor.compiler()?, &self.plan, self.exponent, self.options(processor)?)
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} {} {}",
            self.exponent,
            self.plan.shape,
            self.plan.knobs,
            if self.all_steps { ALL_STEPS } else { "" }
        )
    }
}

/// A number that looks random, the same on every engine that is right.
pub fn warm_up(engine: &mut dyn Engine) -> Result<Reg> {
    let mut x = engine.load(&Residue::new(engine.exponent(), 3u32))?;
    engine.run(&mut x, &[Step::Square; WARM_UP])?;
    engine.finish()?;
    Ok(x)
}

/// Microseconds a step, over a chain that takes at least `at_least`.
pub fn time(engine: &mut dyn Engine, x: &mut Reg, step: Step, at_least: Duration) -> Result<f64> {
    let mut count = 32;
    loop {
        let start = Instant::now();
        engine.run(x, &vec![step; count])?;
        engine.finish()?;
        let took = start.elapsed();
        if took >= at_least {
            return Ok(took.as_secs_f64() * 1e6 / count as f64);
        }
        count = (count as f64 * (1.15 * at_least.div_duration_f64(took)).clamp(1.5, 100.0)) as usize;
    }
}
