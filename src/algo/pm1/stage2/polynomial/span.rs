//! The numbers that one value of the polynomial covers, as plain data.
//!
//! Value k covers kD − s for each offset s. The offsets have each remainder modulo the stride D once, leaving out those
//! with a small prime factor. They are the sums of one term from each of a few progressions, which is what lets the
//! polynomial be built from shifted copies of smaller ones.

use std::ops::Range;

use crate::algo::pm1::stage2::interval::Interval;

/// The primes that strides are made of. A stride is the product of the first few, times at most `MAX_REPEATS`.
const PRIMES: [u64; 5] = [2, 3, 5, 7, 11];
const MAX_REPEATS: u32 = 16;

/// The numbers 0, `step`, 2·`step` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progression {
    pub step: u64,
    pub count: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub stride: u64,
    /// The largest prime whose multiples are left out. Stage 1 must have covered it.
    pub largest_prime: u64,
    pub least_offset: u64,
    /// The progressions whose sums give the offsets. The longest comes last, where it needs the least memory.
    pub progressions: Vec<Progression>,
}

impl Span {
    pub fn all() -> impl Iterator<Item = Self> {
        (1..=PRIMES.len()).flat_map(|primes| (1..=MAX_REPEATS).map(move |times| Self::new(&PRIMES[..primes], times)))
    }

    /// Builds the span whose stride is R times `repeats`.
    ///
    /// If R is the product of the primes, the sums of (R/p)·{1, …, p − 1} are the remainders that are coprime to R.
    fn new(primes: &[u64], repeats: u32) -> Self {
        let product: u64 = primes.iter().product();
        let of_primes = primes.iter().map(|&prime| Progression { step: product / prime, count: prime as u32 - 1 });
        let mut progressions: Vec<_> = of_primes.collect();
        let least_offset = progressions.iter().map(|progression| progression.step).sum();
        progressions.push(Progression { step: product, count: repeats });
        progressions.sort_by_key(|progression| progression.count);
        let largest_prime = primes[primes.len() - 1];
        Self { stride: product * u64::from(repeats), largest_prime, least_offset, progressions }
    }

    /// The number of offsets.
    pub fn degree(&self) -> u32 {
        self.progressions.iter().map(|progression| progression.count).product()
    }

    pub fn longest(&self) -> Progression {
        self.progressions[self.progressions.len() - 1]
    }

    fn largest_offset(&self) -> u64 {
        let widths = self.progressions.iter().map(|&Progression { step, count }| step * u64::from(count - 1));
        self.least_offset + widths.sum::<u64>()
    }

    /// The k of all values that cover a part of the interval.
    pub fn values(&self, Interval { after, last }: Interval) -> Range<u64> {
        (after + 1 + self.least_offset).div_ceil(self.stride)..(last + 1 + self.largest_offset()).div_ceil(self.stride)
    }

    /// The bound up to which the values before `next` cover the interval.
    pub fn covered_to(&self, interval: Interval, next: u64) -> u64 {
        (next * self.stride).saturating_sub(self.largest_offset() + 1).clamp(interval.after, interval.last)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::math::primes;

    #[test]
    fn every_stride_covers_every_prime_that_it_claims_from_any_start() {
        let mut random = fastrand::Rng::with_seed(1);
        for span in Span::all().flat_map(|span| [span.clone(), span.clone(), span]) {
            let shifted = |sums: Vec<u64>, &Progression { step, count }: &Progression| {
                (0..u64::from(count)).flat_map(|term| sums.iter().map(move |sum| sum + term * step)).collect()
            };
            let offsets = span.progressions.iter().fold(vec![span.least_offset], shifted);
            assert_eq!(offsets.len(), span.degree() as usize);
            let after = span.largest_prime + random.u64(..10u64.pow(random.clone().u32(..12)));
            let interval = Interval { after, last: after + random.u64(1..6 * span.stride) };
            let mut left: BTreeSet<u64> = primes(interval.after, interval.last).collect();
            let mut covered_to = span.covered_to(interval, span.values(interval).start);
            assert!(left.first().is_none_or(|&prime| prime > covered_to), "{span:?} in {interval:?}");
            for k in span.values(interval) {
                assert!(covered_to < interval.last, "a needless value of {span:?}");
                for offset in &offsets {
                    left.remove(&(k * span.stride).abs_diff(*offset));
                }
                covered_to = span.covered_to(interval, k + 1);
                assert!(left.first().is_none_or(|&prime| prime > covered_to), "{span:?} in {interval:?}");
            }
            assert_eq!(covered_to, interval.last);
        }
    }
}
