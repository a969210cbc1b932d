use num_bigint::BigUint;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Residue;
use crate::math::{biguint, natural};

fn modulus(exponent: u32) -> BigUint {
    (BigUint::from(1u32) << exponent) - 1u32
}

/// Odd exponents, with those next to limb boundaries favoured, and two numbers of which many lie next to 0 or M.
fn operands() -> impl Strategy<Value = (u32, BigUint, BigUint)> {
    let exponents = prop_oneof![(1u32..300).prop_map(|n| 2 * n + 1), prop::sample::select(&[31, 33, 63, 65, 127, 129])];
    exponents.prop_flat_map(|exponent| {
        let number = || {
            prop_oneof![
                prop::collection::vec(any::<u8>(), 0..200).prop_map(|bytes| BigUint::from_bytes_le(&bytes)),
                (0u32..3, 0u32..5).prop_map(move |(times, offset)| modulus(exponent) * times + offset),
                (0u32..3).prop_map(move |offset| modulus(exponent) - offset),
            ]
        };
        (Just(exponent), number(), number())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn arithmetic_agrees_with_num_bigint((exponent, a, b) in operands(), bits in 0u32..2000) {
        let m = modulus(exponent);
        let (x, y) = (Residue::new(exponent, natural(&a)), Residue::new(exponent, natural(&b)));
        prop_assert_eq!(biguint(x.value()), &a % &m);
        prop_assert_eq!(biguint(x.square().value()), &a * &a % &m);
        prop_assert_eq!(biguint(x.mul(&y).value()), &a * &b % &m);
        prop_assert_eq!(biguint(x.sub(&y).value()), (&a + &m - &b % &m) % &m);
        prop_assert_eq!(biguint(x.rotate_left(bits).value()), (&a << bits) % &m);
        prop_assert_eq!(x.is_zero(), (&a % &m).bits() == 0);
        prop_assert_eq!(x.res64(), (&a % &m).iter_u64_digits().next().unwrap_or(0));
        for divisor in [3, 9] {
            prop_assert_eq!(biguint(x.divide(divisor).value()) * divisor % &m, &a % &m);
        }
    }

    #[test]
    fn bytes_round_trip((exponent, a, _) in operands(), padding in 0usize..9) {
        let x = Residue::new(exponent, natural(&a));
        let bytes = x.to_le_bytes(exponent.div_ceil(8) as usize + padding);
        prop_assert_eq!(BigUint::from_bytes_le(&bytes), &a % modulus(exponent));
        prop_assert_eq!(&x.to_le_bytes(1), &bytes[..1]);
        prop_assert_eq!(Residue::from_le_bytes(exponent, &bytes).unwrap(), x);
    }

    #[test]
    fn only_numbers_up_to_m_are_read((exponent, a, _) in operands()) {
        let read = Residue::from_le_bytes(exponent, &a.to_bytes_le()).ok();
        prop_assert_eq!(read, (a <= modulus(exponent)).then(|| Residue::new(exponent, natural(&a))));
    }
}
