//! Between residues and balanced words. Word j of N begins at bit ⌈jE/N⌉.

use bytemuck::Pod;
use malachite::Natural;

use crate::math::Residue;

/// How many words at each end of a number `res64` looks at.
pub const END_WORDS: u32 = 16;

/// `Word` of `kernels/digits.cl`.
pub trait Word: Pod + Default + Into<i64> {
    fn wrapping_from(value: i64) -> Self;
}

impl Word for i32 {
    fn wrapping_from(value: i64) -> Self {
        value as i32
    }
}

impl Word for i64 {
    fn wrapping_from(value: i64) -> Self {
        value
    }
}

/// The bits of each word, from word `first` on.
fn sizes(exponent: u32, words: u32, first: u32) -> impl Iterator<Item = u32> {
    let (small, extra) = (exponent / words, exponent % words);
    let mut fraction = (u64::from(first) * u64::from(words - extra) % u64::from(words)) as u32;
    (first..words).map(move |_| {
        let big = fraction < extra;
        fraction = fraction + u32::from(big) * words - extra;
        small + u32::from(big)
    })
}

/// The word that holds a bit, and the bit's place in it.
pub fn locate(exponent: u32, words: u32, bit: u32) -> (u32, u32) {
    let word = u64::from(bit) * u64::from(words) / u64::from(exponent);
    (word as u32, bit - (word * u64::from(exponent)).div_ceil(words.into()) as u32)
}

pub fn from_residue<W: Word>(value: &Residue, words: u32) -> Vec<W> {
    let mut limbs = value.value().limbs();
    let (mut pending, mut pending_bits, mut carry) = (0u128, 0, 0);
    let mut result: Vec<W> = sizes(value.exponent(), words, 0)
        .map(|bits| {
            if pending_bits < bits {
                pending |= u128::from(limbs.next().unwrap_or(0)) << pending_bits;
                pending_bits += 64;
            }
            let digit = (pending as i64 & ((1 << bits) - 1)) + carry;
            (pending, pending_bits) = (pending >> bits, pending_bits - bits);
            carry = i64::from(digit >= 1 << (bits - 1));
            W::wrapping_from(digit - (carry << bits))
        })
        .collect();
    result[0] = W::wrapping_from(result[0].into() + carry);
    result
}

/// The words may have any size and sign.
pub fn to_residue(exponent: u32, words: &[impl Word]) -> Residue {
    let mut limbs = Vec::with_capacity(exponent.div_ceil(64) as usize + 1);
    let (mut pending, mut pending_bits) = (0i128, 0);
    for (&word, bits) in words.iter().zip(sizes(exponent, words.len() as u32, 0)) {
        pending += i128::from(word.into()) << pending_bits;
        pending_bits += bits;
        if pending_bits >= 64 {
            limbs.push(pending as u64);
            (pending, pending_bits) = (pending >> 64, pending_bits - 64);
        }
    }
    // What is left above the top bit wraps round to the bottom, since 2^E is 1.
    let beyond = pending >> pending_bits;
    limbs.push((pending - (beyond << pending_bits)) as u64);
    let (value, wrapped) = (Natural::from_owned_limbs_asc(limbs), Natural::from(beyond.unsigned_abs()));
    let reduced = match beyond < 0 {
        false => value + wrapped,
        true if value >= wrapped => value - wrapped,
        true => Residue::modulus(exponent) - (wrapped - value),
    };
    Residue::new(exponent, reduced)
}

/// The low 64 bits from the words at both ends, unless the top ones leave it open how often the value wraps round M.
pub fn res64<W: Word>(exponent: u32, words: u32, top: &[W], bottom: &[W]) -> Option<u64> {
    // The value of some words, modulo 2^128, and how many bits they span.
    let join = |first: u32, part: &[W]| {
        part.iter().zip(sizes(exponent, words, first)).fold((0i128, 0), |(sum, shift), (&word, bits)| {
            (sum.wrapping_add(i128::from(word.into()).checked_shl(shift).unwrap_or(0)), shift + bits)
        })
    };
    let count = 1 + 60 / (exponent / words + 1);
    let (high, bits) = join(words - count, &top[top.len() - count as usize..]);
    // The words below move `high` by less than this either way.
    let doubt = 1 << (8 * size_of::<W>() as u32 - exponent / words);
    let (fewest, most) = ((high - doubt) >> bits, (high + doubt) >> bits);
    (fewest == most).then(|| join(0, bottom).0.wrapping_add(most) as u64)
}

/// What the `transfer` kernel computes of the words that cross the bus.
pub fn checksum(words: &[impl Word]) -> u32 {
    let term = |word: i64| word.wrapping_add(3 * (word >> 32) + 1) as u32;
    let terms = words.iter().zip(0u32..).map(|(&word, i)| term(word.into()).wrapping_mul(2 * i + 1));
    terms.fold(0, u32::wrapping_add)
}

#[cfg(test)]
mod tests {
    use num_bigint::{BigInt, BigUint};

    use super::*;

    fn by_definition(exponent: u32, words: &[impl Word]) -> BigUint {
        let modulus: BigInt = (BigInt::from(1) << exponent) - 1;
        let start = |j: usize| (j * exponent as usize).div_ceil(words.len());
        let sum: BigInt = words.iter().enumerate().map(|(j, &word)| BigInt::from(word.into()) << start(j)).sum();
        ((sum % &modulus + &modulus) % &modulus).to_biguint().unwrap()
    }

    fn as_big(value: &Residue) -> BigUint {
        BigUint::from_bytes_le(&value.to_le_bytes(value.exponent().div_ceil(8) as usize))
    }

    #[test]
    fn words_are_balanced_and_have_the_value_of_the_residue() {
        check_balanced::<i32>(23);
        check_balanced::<i64>(44);
    }

    fn check_balanced<W: Word>(most_bits: u32) {
        let mut random = fastrand::Rng::with_seed(3);
        for seed in 0..300 {
            let count = 32 * random.u32(1..5);
            let exponent = random.u32(8 * count..most_bits * count) | 1;
            let small = |value: u32| Residue::new(exponent, value);
            for value in [Residue::random(exponent, seed), small(0), small(3), small(0).sub(&small(1))] {
                let words = from_residue::<W>(&value, count);
                assert!(
                    words
                        .iter()
                        .zip(sizes(exponent, count, 0))
                        .all(|(&word, bits)| word.into().abs() <= 1 << (bits - 1))
                );
                assert_eq!(by_definition(exponent, &words), as_big(&value));
                assert_eq!(to_residue(exponent, &words), value);
            }
        }
    }

    #[test]
    fn words_of_any_size_give_their_residue_and_its_low_bits() {
        check_any_size::<i32>(23);
        check_any_size::<i64>(44);
    }

    fn check_any_size<W: Word>(most_bits: u32) {
        let mut random = fastrand::Rng::with_seed(4);
        let mut answered = 0;
        for _ in 0..2000 {
            let exponent = random.u32(8 * 64..most_bits * 64) | 1;
            let (shift, share) = (random.usize(64 - 8 * size_of::<W>()..64), random.f64());
            let mut word = |_| W::wrapping_from(if random.f64() < share { random.i64(..) >> shift } else { 0 });
            let words: Vec<W> = (0..64).map(&mut word).collect();
            let value = to_residue(exponent, &words);
            assert_eq!(as_big(&value), by_definition(exponent, &words));
            let ends = END_WORDS as usize;
            if let Some(low) = res64(exponent, 64, &words[64 - ends..], &words[..ends]) {
                assert_eq!(low, value.res64());
                answered += 1;
            }
        }
        assert!(answered > 1000);
    }
}
