//! A P-1 job, whose stage 2 may want another engine than stage 1.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use anyhow::Result;

use super::Job;
use crate::algo::{Background, pm1};
use crate::app::engines::{Request, WantedConvolution};
use crate::app::settings::work_folder;
use crate::checkpoint::{Checkpoint, Pm1State};
use crate::engine::Engine;
use crate::files;
use crate::task::{Outcome, Pm1Request};

impl<'a> Job<'a> {
    pub(super) fn pm1(&mut self, asked: Pm1Request) -> Result<Background<Outcome>> {
        let params = self.pm1_params(asked);
        let saved =
            if let Some(Checkpoint::Pm1(state)) = self.host.state.latest.as_deref() { Some(state) } else { None };
        let checked = pm1::has_short_stage1(self.task.exponent, self.pm1_request(asked), saved);
        // Building an engine takes seconds, so stage 2 keeps that of stage 1 where it can.
        let on_first_engine = self.supervised_for(Request { checked, ..self.request() }, |engine, host, saved| {
            let saved = if let Some(Checkpoint::Pm1(state)) = saved { Some(state) } else { None };
            let params = params(engine);
            let stage1 = pm1::run_stage1(engine, host, params, saved)?;
            match pm1::plan_stage2(engine, &stage1) {
                None => pm1::run_stage2(engine, host, params, &stage1, None).map(Break),
                Some(wanted) => Ok(Continue((stage1, wanted))),
            }
        })?;
        let outcome = match on_first_engine {
            Break(outcome) => outcome,
            Continue((stage1, wanted)) => {
                let convolution =
                    wanted.convolution.map(|(other, length)| WantedConvolution { size: other.size, length });
                self.supervised_for(Request { convolution, checked: true, ..self.request() }, |engine, host, saved| {
                    let saved =
                        if let Some(Checkpoint::Pm1(Pm1State::Stage2(state))) = saved { Some(state) } else { None };
                    let params = params(engine);
                    pm1::run_stage2(engine, host, params, &stage1, saved)
                })?
            }
        };
        self.export_stage1()?;
        Ok(outcome)
    }

    /// Writes the result of stage 1 for GMP-ECM, if the user wants it kept.
    fn export_stage1(&mut self) -> Result<()> {
        if let Some(Checkpoint::Pm1(Pm1State::Stage2(state))) = self.host.state.latest.as_deref()
            && self.runner.settings.saves.keep_stage1
        {
            // The cleanup keeps the newest save, which therefore has to be on the disk.
            self.host.flush()?;
            let write = || files::write_gmp_ecm_resume(work_folder(), self.task, state.b1, &state.base);
            let path = self.runner.retry.run(Duration::ZERO, write)?;
            log::info!("the result of stage 1 is in {}, for ecm -resume", path.display());
        }
        Ok(())
    }

    /// Fills the bounds that the line leaves open from the flags.
    fn pm1_request(&self, asked: Pm1Request) -> Pm1Request {
        let flags = &self.runner.settings.pm1;
        let b2 = asked.b2.filter(|&b2| b2 != Pm1Request::CHOSEN_B2).or(flags.b2).or(asked.b2);
        Pm1Request { b1: asked.b1.or(flags.b1), b2, ..asked }
    }

    /// Gives the parameters for any engine, whose memory the card's workers share.
    fn pm1_params(&self, asked: Pm1Request) -> impl Fn(&dyn Engine) -> pm1::Params<'a> + use<'a> {
        let (settings, task) = (self.runner.settings, self.task);
        let (flags, seat) = (&settings.pm1, self.runner.seat);
        let request = self.pm1_request(asked);
        move |engine| {
            let memory = engine.memory();
            let limits = settings.live.get().stage2_bytes;
            let limit = limits.get(seat).filter(|&bytes| bytes > 0).unwrap_or(u64::MAX) / limits.sharers(seat) as u64;
            let share = limit.min(memory.available / seat.on_card as u64);
            let buffers = flags.max_buffers.map_or(u64::MAX, |count| u64::from(count) * memory.per_prepared);
            pm1::Params {
                request,
                b2_ratio: flags.b2_ratio.map(f64::from),
                known_factors: &task.known_factors,
                block: settings.checks.block,
                max_memory: Some(share.min(buffers)),
                method: flags.method,
            }
        }
    }
}
