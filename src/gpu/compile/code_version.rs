//! The kernels that run in every plain squaring, and so decide a plan's speed.

use super::compiler::Recipe;
use super::{KernelKind, Options, fingerprint};
use crate::fft::{convolution, limits};
use crate::gpu::{Capabilities, Plan};

impl Plan {
    pub fn squaring_kernels(&self, device: &Capabilities, exponent: u32) -> Vec<Recipe> {
        let all = KernelKind::needed(self, exponent, Options { squares_only: true, ..Options::default() });
        let squaring = all.into_iter().filter(|kind| kind.runs_in_every_squaring());
        squaring.map(|kind| Recipe::new(device, self, exponent, kind)).collect()
    }

    /// The kernels that a polynomial stage 2 adds, for the longest convolution that the device can hold.
    pub fn convolving_kernels(&self, device: &Capabilities, exponent: u32) -> Vec<Recipe> {
        let lines = convolution::lines(self.shape.size());
        let longest = lines.filter_map(|line| self.with_convolution(line.points(), device)).last();
        longest
            .iter()
            .flat_map(|plan| KernelKind::FOR_RINGS.map(|kind| Recipe::new(device, plan, exponent, kind)))
            .collect()
    }

    /// A fingerprint of the squaring kernels' code, which neither a comment nor the layout of the text changes.
    pub fn code_version(&self, device: &Capabilities) -> String {
        let exponent = limits::prime_at_most(self.shape.size().largest_exponent(true));
        let sources: String = self.squaring_kernels(device, exponent).into_iter().map(|kernel| kernel.source).collect();
        fingerprint(&[&bare_code(&sources)])
    }
}

/// The text without its comments and its white space.
fn bare_code(source: &str) -> String {
    let without_line_comments: String = source.lines().filter_map(|line| line.split("//").next()).collect();
    let outside_blocks =
        without_line_comments.split("/*").map(|piece| piece.split_once("*/").map_or(piece, |cut| cut.1));
    outside_blocks.flat_map(str::split_whitespace).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::Knobs;

    #[test]
    fn the_version_follows_the_code_and_not_its_comments() {
        assert_eq!(bare_code("// Adds.\nx = a +\n  b;  // The sum.\n"), bare_code("x = a /* first */ + b;"));
        let version = |knobs| {
            let plan = Plan::new(&"8.4x4.4".parse().unwrap(), &Knobs::parse(knobs).unwrap().0, &Capabilities::H100);
            plan.unwrap().code_version(&Capabilities::H100)
        };
        assert!(version("") == version("SPIN=1") && version("") != version("ROW_PAD=8"));
    }
}
