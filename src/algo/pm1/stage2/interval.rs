//! A range of numbers for stage 2 to cover.

use crate::checkpoint::Stage2State;

/// The numbers above `after` and up to `last`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub after: u64,
    pub last: u64,
}

impl Interval {
    pub fn is_empty(self) -> bool {
        self.last <= self.after
    }

    /// The part of the interval that the saved stage 2 has not covered.
    pub fn left_by(self, saved: &Stage2State) -> Self {
        if self.continues(saved) { Self { after: saved.covered_to, ..self } } else { self }
    }

    /// Whether the saved stage 2 can go on over this interval without leaving a gap.
    pub fn continues(self, saved: &Stage2State) -> bool {
        (saved.covered_after..=saved.covered_to).contains(&self.after)
    }
}
