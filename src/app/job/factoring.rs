//! A P-1 job, whose stage 2 may want another engine than stage 1.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Job;
use crate::algo::{Background, pm1};
use crate::app::engines::{Request, WantedConvolution};
use crate::app::settings::work_folder;
use crate::checkpoint::{Checkpoint, Pm1State};
use crate::fft::{Arithmetic, Size};
use crate::files;
use crate::task::{Outcome, Pm1Request};

impl Job<'_> {
    pub(super) fn pm1(&mut self, asked: Pm1Request) -> Result<Background<Outcome>> {
        let mut request = self.request();
        let outcome = loop {
            match self.pm1_on(request, asked)? {
                pm1::Ending::AfterGcd(outcome) => break outcome,
                pm1::Ending::NeedsEngine { words, length } => {
                    let kind = self.host.state.fft.map(|fft| fft.kind);
                    let arithmetic = Arithmetic::ALL.into_iter().find(|arithmetic| Some(arithmetic.fft_type) == kind);
                    let arithmetic = arithmetic.context("only a transform offers other engines")?;
                    request.convolution = Some(WantedConvolution { size: Size::with_words(arithmetic, words), length });
                }
            }
        };
        if let Some(Checkpoint::Pm1(Pm1State::Stage2(state))) = self.host.state.latest.as_deref()
            && self.runner.settings.saves.keep_stage1
        {
            // The cleanup keeps the newest save, which therefore has to be on the disk.
            self.host.flush()?;
            let write = || files::write_gmp_ecm_resume(work_folder(), self.task, state.b1, &state.base);
            let path = self.runner.retry.run(Duration::ZERO, write)?;
            log::info!("the result of stage 1 is in {}, for ecm -resume", path.display());
        }
        Ok(outcome)
    }

    /// Bounds on the line win over those in the flags.
    fn pm1_on(&mut self, engine: Request, asked: Pm1Request) -> Result<pm1::Ending> {
        let (flags, sharing) = (&self.runner.settings.pm1, self.runner.workers.on_processor as u64);
        let b2 = asked.b2.filter(|&b2| b2 != Pm1Request::CHOSEN_B2).or(flags.b2).or(asked.b2);
        let job = pm1::Job {
            request: Pm1Request { b1: asked.b1.or(flags.b1), b2, ..asked },
            b2_ratio: flags.b2_ratio.map(f64::from),
            known_factors: &self.task.known_factors,
            block: self.runner.settings.checks.block,
            max_memory: None,
            method: flags.method,
            may_change_engine: engine.convolution.is_none(),
        };
        self.supervised_for(engine, |engine, host, state| {
            let state = if let Some(Checkpoint::Pm1(state)) = state { Some(state) } else { None };
            let memory = engine.memory();
            let share = flags.max_bytes.unwrap_or(u64::MAX).min(memory.available) / sharing;
            let buffers = flags.max_buffers.map_or(u64::MAX, |count| u64::from(count) * memory.per_prepared);
            pm1::run(engine, host, pm1::Job { max_memory: Some(share.min(buffers)), ..job }, state)
        })
    }
}
