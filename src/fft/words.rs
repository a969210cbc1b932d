//! Between residues and balanced words. Word j of N begins at bit ⌈jE/N⌉.
//!
//! A word is a signed number in one or more limbs of 32 bits, with the lowest limb first, as the kernels hold it.

use malachite::base::num::conversion::traits::WrappingFrom;
use malachite::{Integer, Natural};

use super::size::Size;
use crate::math::Residue;

/// How many words at each end of a number [`Words::res64`] looks at.
pub const END_WORDS: u32 = 16;

/// How the numbers of one exponent are cut into words.
#[derive(Clone, Copy)]
pub struct Words {
    exponent: u32,
    pub count: u32,
    /// The limbs of each word.
    pub limbs: usize,
}

impl Words {
    pub fn new(exponent: u32, size: Size) -> Self {
        Self { exponent, count: size.words, limbs: size.word_limbs() as usize }
    }

    /// The bits of each word, from word `first` on.
    fn sizes(self, first: u32) -> impl Iterator<Item = u32> {
        let (small, extra) = (self.exponent / self.count, self.exponent % self.count);
        let mut fraction = (u64::from(first) * u64::from(self.count - extra) % u64::from(self.count)) as u32;
        (first..self.count).map(move |_| {
            let big = fraction < extra;
            fraction = fraction + u32::from(big) * self.count - extra;
            small + u32::from(big)
        })
    }

    /// The word that holds a bit, and the bit's place in it.
    pub fn locate(self, bit: u32) -> (u32, u32) {
        let word = u64::from(bit) * u64::from(self.count) / u64::from(self.exponent);
        (word as u32, bit - (word * u64::from(self.exponent)).div_ceil(self.count.into()) as u32)
    }

    /// A word ends within its top two limbs. These are the limbs below them.
    fn low_limbs(self) -> usize {
        self.limbs.saturating_sub(2)
    }

    /// The limbs of all the words of a residue. A proof splits a thousand residues, so this has to be quick.
    pub fn split(self, value: &Residue) -> Vec<u32> {
        let (bytes, mut position) = (value.to_le_bytes(self.exponent as usize / 8 + 8), 0);
        let mut take = |bits: u32| {
            let window = i64::from_le_bytes(*bytes[position / 8..].first_chunk().expect("there are spare bytes"));
            let taken = window >> (position % 8) & ((1 << bits) - 1);
            position += bits as usize;
            taken
        };
        let (mut limbs, mut carry) = (vec![0; self.count as usize * self.limbs], 0);
        for (word, bits) in limbs.chunks_exact_mut(self.limbs).zip(self.sizes(0)) {
            let (low, top) = word.split_at_mut(self.low_limbs());
            let top_bits = bits - 32 * low.len() as u32;
            for limb in low {
                let sum = take(32) + carry;
                (*limb, carry) = (sum as u32, sum >> 32);
            }
            let digit = take(top_bits) + carry;
            carry = i64::from(digit >= 1 << (top_bits - 1));
            let balanced = digit - (carry << top_bits);
            top[0] = balanced as u32;
            if let Some(upper) = top.get_mut(1) {
                *upper = (balanced >> 32) as u32;
            }
        }
        let lowest = &mut limbs[..self.limbs];
        write(lowest, read(lowest) + i128::from(carry));
        limbs
    }

    /// The residue of all the words, which may have any size and sign.
    pub fn join(self, limbs: &[u32]) -> Residue {
        let mut joined = Vec::with_capacity(self.exponent.div_ceil(64) as usize + 1);
        let (mut pending, mut pending_bits) = (0i128, 0);
        let mut put = |digit: i128, bits: u32| {
            pending += digit << pending_bits;
            pending_bits += bits;
            if pending_bits >= 64 {
                joined.push(pending as u64);
                (pending, pending_bits) = (pending >> 64, pending_bits - 64);
            }
        };
        // The low limbs are put one by one, so that `pending` cannot overflow.
        let low_limbs = self.low_limbs();
        for (word, bits) in limbs.chunks_exact(self.limbs).zip(self.sizes(0)) {
            word[..low_limbs].iter().for_each(|&limb| put(limb.into(), 32));
            put(read(&word[low_limbs..]), bits - 32 * low_limbs as u32);
        }
        // What is left above the top bit wraps round to the bottom, since 2^E is 1.
        let beyond = pending >> pending_bits;
        joined.push((pending - (beyond << pending_bits)) as u64);
        let (value, wrapped) = (Natural::from_owned_limbs_asc(joined), Natural::from(beyond.unsigned_abs()));
        let reduced = match beyond < 0 {
            false => value + wrapped,
            true if value >= wrapped => value - wrapped,
            true => Residue::modulus(self.exponent) - (wrapped - value),
        };
        Residue::new(self.exponent, reduced)
    }

    /// The low 64 bits, from the words at both ends. None if the top ones leave open how often the value wraps round.
    pub fn res64(self, top: &[u32], bottom: &[u32]) -> Option<u64> {
        let value_and_bits = |first: u32, limbs: &[u32]| {
            let words = limbs.chunks_exact(self.limbs).zip(self.sizes(first));
            words.fold((Integer::from(0), 0), |(sum, shift), (word, bits)| {
                (sum + (Integer::from(read(word)) << shift), shift + bits)
            })
        };
        let (high, bits) = value_and_bits(self.count - END_WORDS, top);
        // The words below move `high` by less than this either way.
        let doubt = Integer::from(1) << (32 * self.limbs as u32 - self.exponent / self.count);
        let (fewest, most) = ((&high - &doubt) >> bits, (high + doubt) >> bits);
        (fewest == most).then(|| u64::wrapping_from(&(value_and_bits(0, bottom).0 + most)))
    }
}

fn read(word: &[u32]) -> i128 {
    let (&top, below) = word.split_last().expect("a word has a limb");
    below.iter().rfold((top as i32).into(), |value, &limb| value << 32 | i128::from(limb))
}

fn write(word: &mut [u32], mut value: i128) {
    for limb in word {
        (*limb, value) = (value as u32, value >> 32);
    }
}

/// What the `transfer` kernel computes of the limbs that cross the bus.
pub fn checksum(limbs: &[u32]) -> u32 {
    let terms = limbs.iter().zip(0u32..).map(|(&limb, i)| limb.wrapping_add(1).wrapping_mul(2 * i + 1));
    terms.fold(0, u32::wrapping_add)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use num_bigint::{BigInt, BigUint};

    use super::*;

    /// Each number of limbs, with the bits that such a word may have.
    const WIDTHS: [(usize, Range<u32>); 4] = [(1, 8..24), (2, 8..56), (3, 33..86), (4, 65..101)];

    fn by_definition(words: Words, limbs: &[u32]) -> BigUint {
        let modulus: BigInt = (BigInt::from(1) << words.exponent) - 1;
        let start = |j: usize| (j * words.exponent as usize).div_ceil(words.count as usize);
        let value = |word: &[u32]| BigInt::from_signed_bytes_le(bytemuck::cast_slice(word));
        let sum: BigInt = limbs.chunks(words.limbs).enumerate().map(|(j, word)| value(word) << start(j)).sum();
        ((sum % &modulus + &modulus) % &modulus).to_biguint().unwrap()
    }

    fn as_big(value: &Residue) -> BigUint {
        BigUint::from_bytes_le(&value.to_le_bytes(value.exponent().div_ceil(8) as usize))
    }

    #[test]
    fn words_are_balanced_and_have_the_value_of_the_residue() {
        let mut random = fastrand::Rng::with_seed(3);
        for (seed, (limbs, bits)) in (0..800).zip(WIDTHS.iter().cycle()) {
            let count = 32 * random.u32(1..5);
            let exponent = random.u32(bits.start * count..bits.end * count) | 1;
            let (words, small) = (Words { exponent, count, limbs: *limbs }, |value: u32| Residue::new(exponent, value));
            for value in [Residue::random(exponent, seed), small(0), small(3), small(0).sub(&small(1))] {
                let split = words.split(&value);
                assert!(
                    split.chunks(*limbs).zip(words.sizes(0)).all(|(word, bits)| read(word).abs() <= 1 << (bits - 1))
                );
                assert_eq!(by_definition(words, &split), as_big(&value));
                assert_eq!(words.join(&split), value);
            }
        }
    }

    #[test]
    fn words_of_any_size_give_their_residue_and_its_low_bits() {
        let mut random = fastrand::Rng::with_seed(4);
        for (limbs, bits) in WIDTHS {
            let mut answered = 0;
            for _ in 0..1000 {
                let words = Words { exponent: random.u32(bits.start * 64..bits.end * 64) | 1, count: 64, limbs };
                let (shift, share) = (random.usize(128 - 32 * limbs..128), random.f64());
                let mut all = vec![0; 64 * limbs];
                for word in all.chunks_mut(limbs) {
                    write(word, if random.f64() < share { random.i128(..) >> shift } else { 0 });
                }
                let (value, end) = (words.join(&all), END_WORDS as usize * limbs);
                assert_eq!(as_big(&value), by_definition(words, &all));
                if let Some(low) = words.res64(&all[all.len() - end..], &all[..end]) {
                    assert_eq!(low, value.res64());
                    answered += 1;
                }
            }
            assert!(answered > 500);
        }
    }
}
