//! Roots of unity and of two to about 57 bits, so that a table entry suffers one rounding and is the same on every
//! platform. Accurate tables buy bits per word.

const FRACTION_BITS: u32 = 60;
const QUARTER_PI: Fixed = Fixed(0x0c90_fdaa_2216_8c23);
const LN_2: Fixed = Fixed(0x0b17_217f_7d1c_f79b);

/// A number between −8 and 8.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fixed(i64);

impl Fixed {
    pub const ONE: Self = Self(1 << FRACTION_BITS);

    pub fn times(self, other: Self) -> Self {
        Self(((i128::from(self.0) * i128::from(other.0) + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS) as i64)
    }

    /// This number times `numerator` / `denominator`.
    pub fn part(self, numerator: i64, denominator: u64) -> Self {
        Self((i128::from(self.0) * i128::from(numerator) / i128::from(denominator)) as i64)
    }

    pub fn over(self, other: Self) -> Self {
        Self(
            ((i128::from(self.0) << FRACTION_BITS) / i128::from(other.0)).try_into().expect("the quotient is in range"),
        )
    }

    pub fn to_f64(self) -> f64 {
        self.0 as f64 / Self::ONE.0 as f64
    }

    /// The error that rounding to a double adds to this number.
    pub fn rounding_error(self) -> f64 {
        Self(Self::from_f64(self.to_f64()).0 - self.0).to_f64()
    }

    pub fn from_f64(value: f64) -> Self {
        Self((value * Self::ONE.0 as f64).round() as i64)
    }

    /// This number times 1 + `tiny`.
    pub fn stretched(self, tiny: f64) -> Self {
        Self(self.0 + Self::from_f64(self.to_f64() * tiny).0)
    }

    pub fn less_one(self) -> f64 {
        Self(self.0 - Self::ONE.0).to_f64()
    }
}

impl std::ops::Neg for Fixed {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// The terms x^k / k! of the exponential series, summed by k modulo 4.
fn exponential_series(x: Fixed) -> [i64; 4] {
    let mut sums = [0; 4];
    let mut term = Fixed::ONE;
    for k in 1.. {
        sums[(k - 1) as usize % 4] += term.0;
        term = Fixed((2 * term.times(x).0 + term.0.signum() * k) / (2 * k));
        if term.0.abs() <= 1 {
            break;
        }
    }
    sums
}

/// 2^(`numerator` / `denominator`), for a power between −1 and 1.
pub fn power_of_two(numerator: i64, denominator: u64) -> Fixed {
    Fixed(exponential_series(LN_2.part(numerator, denominator)).iter().sum())
}

/// The cosine and sine of `k` / `n` of a turn. The angle is folded into the first octant with integers, exactly.
pub fn cos_sin(k: u64, n: u64) -> (Fixed, Fixed) {
    let (octant, rest) = (8 * (k % n) / n, 8 * (k % n) % n);
    let from_axis = if octant % 2 == 0 { rest } else { n - rest };
    let sums = exponential_series(QUARTER_PI.part(from_axis as i64, n));
    let (near, far) = (Fixed(sums[0] - sums[2]), Fixed(sums[1] - sums[3]));
    let (cos, sin) = if matches!(octant, 0 | 3 | 4 | 7) { (near, far) } else { (far, near) };
    (if (2..6).contains(&octant) { -cos } else { cos }, if octant >= 4 { -sin } else { sin })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An eighth of a double's last place at 1.
    const TOLERANCE: i64 = 1 << (FRACTION_BITS - 55);

    #[test]
    fn roots_of_unity_multiply_as_their_angles_add() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let n = random.u64(1..1 << 26);
            let (j, k) = (random.u64(..n), random.u64(..n));
            let ((a, b), (c, d), (cos, sin)) = (cos_sin(j, n), cos_sin(k, n), cos_sin(j + k, n));
            assert!((a.times(c).0 - b.times(d).0 - cos.0).abs() < TOLERANCE, "{j} + {k} of {n}");
            assert!((a.times(d).0 + b.times(c).0 - sin.0).abs() < TOLERANCE, "{j} + {k} of {n}");
            assert!((b.to_f64() - (std::f64::consts::TAU * j as f64 / n as f64).sin()).abs() < 1e-14);
        }
    }

    #[test]
    fn roots_of_two_multiply_to_two() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let n = random.i64(1..1 << 27);
            let k = random.i64(0..n);
            let power = |k| power_of_two(k, n as u64);
            assert!((power(k).times(power(n - k)).0 - 2 * Fixed::ONE.0).abs() < TOLERANCE, "{k} of {n}");
            assert!((power(k).times(power(-k)).0 - Fixed::ONE.0).abs() < TOLERANCE, "{k} of {n}");
        }
    }

    #[test]
    fn known_values_are_correctly_rounded() {
        assert_eq!(cos_sin(1, 8).0.to_f64(), std::f64::consts::FRAC_1_SQRT_2);
        assert_eq!(cos_sin(1, 12).1.to_f64(), 0.5);
        assert_eq!(cos_sin(3, 4), (Fixed(0), -Fixed::ONE));
        assert_eq!(power_of_two(1, 2).to_f64(), std::f64::consts::SQRT_2);
        assert_eq!(power_of_two(0, 5), Fixed::ONE);
    }
}
