//! The fields of the integer transform: which primes a length gets, and complex numbers modulo one of them.

use malachite::base::num::arithmetic::traits::{Lcm, ModInverse, ModPow};
use malachite::base::num::factorization::traits::IsPrime;

use super::size::Size;

/// The bound on the primes, 2^28.6. An `int` holds 5.28 such primes, which is room for 8 reduced terms and their slack.
const LARGEST_PRIME: u32 = 406_872_000;
/// The kernels' reciprocal of a smaller prime would have too many bits.
const SMALLEST_PRIME: u32 = 1 << 26;
/// The length of the table of fine powers. Each power of the root of unity is a fine one times a coarse one.
const FINE_POWERS: u32 = 1 << 12;

/// The order of the root of unity that a length needs. The butterflies have constants up to a sixteenth of a turn.
pub fn order_for(words: u32) -> u32 {
    (words / 2).lcm(16)
}

/// A prime for each lane: the largest that are −1 modulo that order, from the largest down. None if there are too few.
pub fn primes(size: Size) -> Option<Vec<u32>> {
    let (order, lanes) = (order_for(size.words), size.lanes as usize);
    let candidates = (SMALLEST_PRIME.div_ceil(order)..=LARGEST_PRIME / order).rev().map(|times| times * order - 1);
    Some(candidates.filter(IsPrime::is_prime).take(lanes).collect::<Vec<_>>()).filter(|primes| primes.len() == lanes)
}

/// x + iy, with both parts from 0 to the prime.
pub type Complex = [u64; 2];

pub struct Field {
    pub prime: u64,
    order: u32,
    fine: Vec<Complex>,
    coarse: Vec<Complex>,
    root_of_two: u64,
}

impl Field {
    /// Makes the field of one of the length's [`primes`].
    pub fn new(prime: u32, words: u32) -> Self {
        let (prime, order) = (u64::from(prime), order_for(words));
        // The order of 2 divides (p − 1)/2, which shares no factor with the length.
        let one_nth = (u64::from(words) % (prime / 2)).mod_inverse(prime / 2).expect("they share no factor");
        let root_of_two = 2.mod_pow(one_nth, prime);
        let mut field = Self { prime, order, fine: Vec::new(), coarse: Vec::new(), root_of_two };
        let root = field.root_of_unity();
        field.fine = field.powers(root, FINE_POWERS.min(order));
        field.coarse = field.powers(field.power(root, FINE_POWERS.into()), order.div_ceil(FINE_POWERS));
        field
    }

    pub fn times(&self, a: u64, b: u64) -> u64 {
        a * b % self.prime
    }

    pub fn over(&self, a: u64, b: u64) -> u64 {
        self.times(a, (b % self.prime).mod_inverse(self.prime).expect("no divisor is a multiple of the prime"))
    }

    pub fn minus(&self, a: u64) -> u64 {
        (self.prime - a) % self.prime
    }

    /// The representative of `a` that lies within half the prime of zero.
    pub fn balanced(&self, a: u64) -> i32 {
        (a as i64 - if a > self.prime / 2 { self.prime as i64 } else { 0 }) as i32
    }

    /// The root of unity that stands for exp(−2πi `power` / `order`).
    pub fn root(&self, power: u32, order: u32) -> Complex {
        let power = power % order * (self.order / order);
        self.product(self.coarse[(power / FINE_POWERS) as usize], self.fine[(power % FINE_POWERS) as usize])
    }

    /// The weight that stands for 2^(`n` / N), where N is the length.
    pub fn weight(&self, n: u32) -> u64 {
        self.root_of_two.mod_pow(u64::from(n), self.prime)
    }

    fn product(&self, [a, b]: Complex, [c, d]: Complex) -> Complex {
        [(a * c + (self.prime - b) * d) % self.prime, (a * d + b * c) % self.prime]
    }

    fn power(&self, base: Complex, exponent: u64) -> Complex {
        let bits = (0..u64::BITS - exponent.leading_zeros()).rev();
        let factor = |bit: u32| if exponent >> bit & 1 == 1 { base } else { [1, 0] };
        bits.fold([1, 0], |x, bit| self.product(self.product(x, x), factor(bit)))
    }

    fn powers(&self, base: Complex, count: u32) -> Vec<Complex> {
        std::iter::successors(Some([1, 0]), |&power| Some(self.product(power, base))).take(count as usize).collect()
    }

    /// Finds a root of the full order whose quarter turn is −i, as the butterflies assume.
    fn root_of_unity(&self) -> Complex {
        let order = u64::from(self.order);
        let mut candidates = (1..).map(|x| self.power([x, 1], (self.prime * self.prime - 1) / order));
        let suits = |&root: &Complex| {
            let falls_short = |&factor: &u64| order % factor == 0 && self.power(root, order / factor) == [1, 0];
            self.power(root, order / 4) == [0, self.prime - 1] && ![3, 5, 7, 11, 13].iter().any(falls_short)
        };
        candidates.find(suits).expect("a field has a generator")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fft::Arithmetic;

    #[test]
    fn the_roots_have_their_orders_and_their_conjugates_for_inverses() {
        let mut random = fastrand::Rng::with_seed(1);
        for words in [1024, 1792, 15 << 18, 13 << 18, 4 << 20, 135 << 16, 30 << 20] {
            for prime in primes(Size::with_words(Arithmetic::Ntt, words)).unwrap() {
                let (field, points) = (Field::new(prime, words), words / 2);
                assert_eq!(field.weight(words), 2);
                let [a, b] = [(); 2].map(|()| random.u32(..points));
                assert_eq!(field.product(field.root(a, points), field.root(b, points)), field.root(a + b, points));
                let [x, y] = field.root(a, points);
                assert_eq!(field.product([x, y], [x, field.minus(y)]), [1, 0]);
                assert!((2..16).filter(|factor| points % factor == 0).all(|factor| field.root(1, factor) != [1, 0]));
            }
        }
    }
}
