//! Dickman's function ρ(u): the chance that a large number n has no prime factor above n^(1/u).

use std::sync::LazyLock;

const STEPS_PER_UNIT: usize = 128;
/// The end of the table. Beyond it ρ is below 10^−18.
const UNITS: usize = 15;

/// The values of ρ, from u·ρ(u) = ∫ρ over [u − 1, u] by the trapezoid rule. All terms are positive, so small values stay accurate.
static TABLE: LazyLock<Vec<f64>> = LazyLock::new(|| {
    let mut table = vec![1.0; STEPS_PER_UNIT + 1];
    for index in STEPS_PER_UNIT + 1..=UNITS * STEPS_PER_UNIT {
        let window = &table[index - STEPS_PER_UNIT..];
        table.push((window.iter().sum::<f64>() - window[0] / 2.0) / (index as f64 - 0.5));
    }
    table
});

pub fn rho(u: f64) -> f64 {
    let position = u.max(0.0) * STEPS_PER_UNIT as f64;
    match TABLE.get(position as usize..) {
        Some([below, above, ..]) => below + (above - below) * position.fract(),
        _ => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_known_values() {
        let known = [(0.5, 1.0), (1.7, 1.0 - 1.7f64.ln()), (3.0, 4.8608e-2), (5.0, 3.5472e-4), (10.0, 2.7702e-11)];
        for (u, expected) in known {
            assert!((rho(u) / expected - 1.0).abs() < 2e-3, "rho({u}) = {}", rho(u));
        }
        assert_eq!(rho(1e9), 0.0);
    }
}
