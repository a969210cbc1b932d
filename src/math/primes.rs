//! The primes of an interval, by a segmented sieve.

use malachite::base::num::factorization::traits::Primes;

/// The count of numbers that are sieved at a time, which is small enough for a core's cache.
const SEGMENT: u64 = 1 << 18;

/// The primes above `after` and up to `last`, ascending.
pub fn primes(after: u64, last: u64) -> impl Iterator<Item = u64> {
    let sieving: Vec<u64> = u64::primes_less_than_or_equal_to(&last.isqrt()).collect();
    (after.max(1) + 1..=last).step_by(SEGMENT as usize).flat_map(move |first| {
        let mut is_prime = vec![true; SEGMENT.min(last - first + 1) as usize];
        for &prime in &sieving {
            let multiple = first.next_multiple_of(prime).max(prime * prime);
            is_prime
                .iter_mut()
                .skip((multiple - first) as usize)
                .step_by(prime as usize)
                .for_each(|flag| *flag = false);
        }
        (first..).zip(is_prime).filter_map(|(number, is_prime)| is_prime.then_some(number))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_trial_division(after: u64, last: u64) -> Vec<u64> {
        (after + 1..=last).filter(|&n| n > 1 && (2..=n.isqrt()).all(|divisor| n % divisor != 0)).collect()
    }

    #[test]
    fn every_small_interval_agrees_with_trial_division() {
        for after in 0..60 {
            for last in 0..130 {
                assert_eq!(primes(after, last).collect::<Vec<_>>(), by_trial_division(after, last), "{after}..{last}");
            }
        }
    }

    #[test]
    fn segments_join_and_large_numbers_work() {
        assert_eq!(primes(0, 1_000_000).count(), 78_498);
        let last = 10u64.pow(12);
        assert_eq!(primes(last - 100, last).collect::<Vec<_>>(), by_trial_division(last - 100, last));
    }
}
