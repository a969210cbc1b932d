//! `-confirm`: an LL test that has as little as possible in common with the test that found the prime.

use std::iter;

use anyhow::{Result, ensure};

use super::earlier_results;
use crate::algo::{Halt, Host, ll};
use crate::app::engines::Avoid;
use crate::app::settings::{Settings, work_folder};
use crate::checkpoint::LlState;
use crate::engine::Engine;
use crate::fft::Arithmetic;
use crate::files::{Discovery, Findings};
use crate::task::Outcome;

/// A tiny exponent may have no shift left that is new, so the search for one has an end.
const SHIFT_DRAWS: usize = 1000;

#[derive(Clone, Copy)]
pub struct Confirmation {
    pub avoid: Avoid,
    /// The shift for a test that begins now. A test that resumes keeps its own.
    shift: u32,
}

impl Confirmation {
    /// Chooses an arithmetic and a shift that neither the record of the prime nor the folder's results have used.
    pub fn plan(settings: &Settings, exponent: u32) -> Self {
        let results = earlier_results::of(settings, exponent);
        let tests = Discovery::new(work_folder(), exponent).tests();
        let prime_results = results.iter().filter(|result| result.is_mersenne_prime());
        let mut fft_types = tests.iter().map(|test| &test.fft_type).chain(prime_results.map(|result| &result.fft_type));
        let found_with = fft_types.next().and_then(Option::as_deref);
        let finder = found_with.and_then(Arithmetic::of_fft_type);

        let result_shifts = results.iter().filter_map(|result| match result.findings {
            Findings::Ll { shift_count, .. } => Some(shift_count),
            _ => None,
        });
        let used: Vec<_> = tests.iter().filter_map(|test| test.shift).chain(result_shifts).collect();
        let mut draws = iter::repeat_with(|| fastrand::u32(1..exponent)).take(SHIFT_DRAWS);
        let shift = draws.find(|shift| !used.contains(shift)).unwrap_or(1);
        Self { avoid: finder.map_or(Avoid::Usual, Avoid::Arithmetic), shift }
    }

    pub fn run(self, engine: &mut dyn Engine, host: &mut dyn Host, state: Option<LlState>) -> Result<Outcome> {
        let is_checked = |state: &LlState| state.fully_checked && state.verified.as_ref() == Some(&state.latest);
        ensure!(
            state.as_ref().is_none_or(is_checked),
            Halt::BadSave("its test was not fully checked, so it can confirm nothing")
        );
        let shift = state.as_ref().map_or(self.shift, |state| state.shift);
        log::info!("confirming with the shift {shift}; interim residues are without it, and 4 is iteration 0");
        ll::run(engine, host, Some(shift), ll::Check::Full, state)
    }
}

/// The distance between interim residues: the power of ten that gives from 10 to 99 of them.
pub fn interim_step(exponent: u32) -> u32 {
    10u32.pow(exponent.ilog10().saturating_sub(1))
}
