//! The integer transform's two fields, and the roots and constants that its kernels need of them.

use super::twiddles::{Form, Root};

pub const LARGE_BITS: u32 = 61;
pub const SMALL_BITS: u32 = 31;
/// Both fields have a root of unity of this order, and every transform's length divides it.
const ORDER: u64 = 63 << 31;
/// A power of a root is the product of two from tables, one of them below this.
const FINE_POWERS: u64 = 1 << 12;

/// x + iy modulo 2^BITS − 1.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Complex<const BITS: u32>(u64, u64);

impl<const BITS: u32> Complex<BITS> {
    const PRIME: u64 = (1 << BITS) - 1;
    const ONE: Self = Self(1, 0);
    const HALF: Self = Self(1 << (BITS - 1), 0);

    fn plus(self, other: Self) -> Self {
        Self((self.0 + other.0) % Self::PRIME, (self.1 + other.1) % Self::PRIME)
    }

    fn minus(self, other: Self) -> Self {
        self.plus(Self(Self::PRIME - other.0, Self::PRIME - other.1))
    }

    fn conjugate(self) -> Self {
        Self(self.0, (Self::PRIME - self.1) % Self::PRIME)
    }

    fn times(self, other: Self) -> Self {
        let sum_of_products = |[a, b, c, d]: [u64; 4]| {
            let sum = u128::from(a) * u128::from(b) + u128::from(c) * u128::from(d);
            ((sum as u64 & Self::PRIME) + (sum >> BITS) as u64) % Self::PRIME
        };
        Self(
            sum_of_products([self.0, other.0, self.conjugate().1, other.1]),
            sum_of_products([self.0, other.1, self.1, other.0]),
        )
    }

    fn power(self, exponent: u64) -> Self {
        let bits = (0..u64::BITS - exponent.leading_zeros()).rev();
        bits.fold(Self::ONE, |x, bit| x.times(x).times(if exponent >> bit & 1 == 1 { self } else { Self::ONE }))
    }

    fn over_real(self, divisor: u64) -> Self {
        self.times(Self(divisor, 0).power(Self::PRIME - 2))
    }

    /// Of all roots of that order, one with the eighth root that the butterflies have: √½ (1 − i).
    fn root_of_unity(order: u64) -> Self {
        let sqrt_half = 1 << (BITS / 2);
        let cofactor = ((Self::PRIME - 1) / 63, (Self::PRIME + 1) / (1 << 31));
        let suits = |root: &Self| {
            root.power(ORDER / 8) == Self(sqrt_half, Self::PRIME - sqrt_half)
                && [3, 7].iter().all(|prime| root.power(ORDER / prime) != Self::ONE)
        };
        // The group's order is (PRIME − 1)(PRIME + 1).
        let mut candidates = (1..).map(|x| Self(x, 1).power(cofactor.0).power(cofactor.1));
        candidates.find(suits).expect("a field has a generator").power(ORDER / order)
    }

    fn balanced(value: u64) -> i64 {
        value as i64 - if value > Self::PRIME / 2 { Self::PRIME as i64 } else { 0 }
    }
}

struct Powers<const BITS: u32> {
    order: u64,
    fine: Vec<Complex<BITS>>,
    coarse: Vec<Complex<BITS>>,
    one_over_order: Complex<BITS>,
}

impl<const BITS: u32> Powers<BITS> {
    fn new(order: u64) -> Self {
        let powers_of = |root: Complex<BITS>, count| {
            std::iter::successors(Some(Complex::ONE), |power| Some(power.times(root))).take(count as usize).collect()
        };
        let root = Complex::root_of_unity(order);
        let (fine, coarse) =
            (powers_of(root, FINE_POWERS), powers_of(root.power(FINE_POWERS), order.div_ceil(FINE_POWERS)));
        Self { order, fine, coarse, one_over_order: Complex::ONE.over_real(order) }
    }

    fn at(&self, power: u64) -> Complex<BITS> {
        self.coarse[(power / FINE_POWERS) as usize].times(self.fine[(power % FINE_POWERS) as usize])
    }

    fn of(&self, root: Root) -> Complex<BITS> {
        let power = u64::from(root.power) * (self.order / u64::from(root.order));
        match root.form {
            Form::Plain | Form::NearOne => self.at(power),
            Form::Scaled => self.at(power).times(self.one_over_order),
            Form::ForInverse => self.at((self.order - power) % self.order).conjugate(),
        }
    }
}

/// As `Root` of `kernels/arith/ntt.cl`, for a transform of so many points.
pub fn table(roots: &[Root], points: u32) -> Vec<u32> {
    let (large, small) = (Powers::<LARGE_BITS>::new(points.into()), Powers::<SMALL_BITS>::new(points.into()));
    let limbs = |value| {
        let value = Complex::<LARGE_BITS>::balanced(value);
        let low = value << 33 >> 33;
        [low as u32, ((value - low) >> 31) as u32]
    };
    let entry = |&root| {
        let (large, small) = (large.of(root), small.of(root));
        [limbs(large.0), limbs(large.1), [2 * small.0 as u32, 2 * small.1 as u32]]
    };
    roots.iter().flat_map(entry).flatten().collect()
}

/// `Scalar` of `kernels/arith/ntt.cl`.
pub type Scalar = [i64; 2];

fn scalar(large: Complex<LARGE_BITS>, small: Complex<SMALL_BITS>) -> Scalar {
    [Complex::<LARGE_BITS>::balanced(large.0), small.0 as i64]
}

/// The cosine and the tangent of a sixteenth of a turn.
pub fn sixteenth() -> [Scalar; 2] {
    fn of_field<const BITS: u32>() -> [Complex<BITS>; 2] {
        let Complex(cos, sin) = Complex::<BITS>::root_of_unity(16).conjugate();
        [Complex(cos, 0), Complex(sin, 0).over_real(cos)]
    }
    let (large, small) = (of_field(), of_field());
    [0, 1].map(|index| scalar(large[index], small[index]))
}

/// `ROTATIONS` of `kernels/arith/ntt_odd.cl`.
pub fn rotations(radix: u32) -> Vec<[Scalar; 3]> {
    fn of_field<const BITS: u32>(radix: u64, power: u64) -> [Complex<BITS>; 3] {
        let [up, down] = [power, radix - power].map(|power| Complex::root_of_unity(radix).power(power));
        [up, up.plus(down).times(Complex::HALF), up.minus(down).times(Complex::HALF)]
    }
    let of_power = |power| {
        let (large, small) = (of_field(radix.into(), power), of_field(radix.into(), power));
        [0, 1, 2].map(|part| scalar(large[part], small[part]))
    };
    (0..radix.into()).map(of_power).collect()
}

/// The N-th root of 2 modulo 2^`bits` − 1 is 2^shift. This is that shift over `bits`, in units of 2^−32.
pub fn weight_step(bits: u32, words: u32) -> u32 {
    let shift = (1..bits).find(|shift| shift * (words % bits) % bits == 1).expect("no length has such a factor");
    (((u64::from(shift) << 32) + u64::from(bits / 2)) / u64::from(bits)) as u32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fft::{Arithmetic, lengths};

    fn check_roots<const BITS: u32>() {
        let root = Complex::<BITS>::root_of_unity(ORDER);
        assert_eq!(root.power(ORDER), Complex::ONE);
        assert!([2, 3, 7].iter().all(|prime| root.power(ORDER / prime) != Complex::ONE));
        let (even, odd) = (root.power(63), root.power(1 << 31));
        assert_eq!(even.times(even.conjugate()), Complex::ONE);
        assert_eq!(odd, odd.conjugate());

        let (order, mut random) = (7 << 21, fastrand::Rng::with_seed(1));
        let powers = Powers::<BITS>::new(order);
        for power in (0..200).map(|_| random.u64(..order)) {
            assert_eq!(powers.at(power), root.power(ORDER / order * power));
        }
    }

    #[test]
    fn the_roots_have_their_orders_and_their_conjugates() {
        check_roots::<LARGE_BITS>();
        check_roots::<SMALL_BITS>();
    }

    /// The arithmetic of `shiftOf` in `ntt_weights.cl`, whose error is largest at the longest lengths.
    #[test]
    fn the_fixed_point_shifts_of_the_weights_are_exact() {
        let mut random = fastrand::Rng::with_seed(2);
        for words in lengths::of(Arithmetic::Ntt) {
            for bits in [LARGE_BITS, SMALL_BITS] {
                let step = weight_step(bits, words);
                let shift_of =
                    |n: u32, step| (u64::from(n.wrapping_mul(step).wrapping_add(1 << 25)) * u64::from(bits)) >> 32;
                for n in (words - 200..words).chain((0..200).map(|_| random.u32(..words))) {
                    assert_eq!(shift_of(n, step) * u64::from(words) % u64::from(bits), u64::from(n % bits));
                    assert_eq!((shift_of(n, step) + shift_of(n, step.wrapping_neg())) % u64::from(bits), 0);
                }
            }
        }
    }
}
