//! What a task asks of its engine.

use crate::algo::ll;
use crate::app::engines::Request;
use crate::app::settings::Settings;
use crate::task::{Pm1Request, Task, Work};

/// The settings that decide which engine a task needs, and for how long.
#[derive(Clone, Copy)]
pub struct Needs {
    b1: Option<u64>,
    ll_check: ll::Check,
    pub step_limit: Option<u64>,
}

impl Needs {
    pub fn of(settings: &Settings) -> Self {
        Self { b1: settings.pm1.b1, ll_check: settings.checks.ll_check, step_limit: settings.step_limit }
    }

    /// The request for a task that has come to `iteration`.
    pub fn request(self, task: &Task, iteration: u32) -> Request {
        let Task { exponent, work, min_fft_words, .. } = *task;
        let length: u64 = match work {
            Work::Prp(_) | Work::Ll => exponent.into(),
            Work::Cert { squarings } => squarings.into(),
            // Stage 1 takes 1.44·B1 squarings and stage 2 about as long. A B1 that we choose is near E/100.
            Work::Pm1(Pm1Request { b1, .. }) => b1.or(self.b1).unwrap_or(u64::from(exponent) / 100).saturating_mul(3),
        };
        Request {
            exponent,
            steps: length.saturating_sub(iteration.into()).min(self.step_limit.unwrap_or(u64::MAX)),
            unchecked: work == Work::Ll && self.ll_check == ll::Check::Jacobi,
            checked: work == Work::Ll && self.ll_check == ll::Check::Full,
            min_words: min_fft_words,
            ..Request::default()
        }
    }
}
