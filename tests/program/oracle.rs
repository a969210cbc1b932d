//! The expected answers, from arithmetic that shares nothing with the program's.

use num_bigint::BigUint;
use serde_json::Value;
use sha3::{Digest, Sha3_256};

/// The type-1 res64 of M10007 and the MD5 of its proof of power 4, as PRPLL's own code gives them.
pub const M10007_RES64: &str = "81fda3e5f3d030ef";
pub const M10007_PROOF_MD5: &str = "a262b6cffa03662880aca28206f635ff";

fn modulus(exponent: u32) -> BigUint {
    (BigUint::from(1u32) << exponent) - 1u32
}

/// The value after `times` steps of x² − `minus`.
fn iterate(exponent: u32, start: u32, minus: u32, times: u32) -> BigUint {
    let modulus = modulus(exponent);
    let step = |x: BigUint, _| {
        let square = &x * &x + &modulus - minus;
        ((&square & &modulus) + (square >> exponent)) % &modulus
    };
    (0..times).fold(start.into(), step)
}

fn res64(value: &BigUint) -> String {
    format!("{:016x}", value.iter_u64_digits().next().unwrap_or(0))
}

pub fn prp_after(exponent: u32, iterations: u32) -> String {
    res64(&iterate(exponent, 3, 0, iterations))
}

pub fn ll_after(exponent: u32, iterations: u32) -> String {
    res64(&iterate(exponent, 4, 2, iterations))
}

/// 3^(M−1), which is 3^(2^E) / 9.
pub fn prp(exponent: u32) -> String {
    let mut value = iterate(exponent, 3, 0, exponent);
    while &value % 9u32 != BigUint::ZERO {
        value += modulus(exponent);
    }
    res64(&(value / 9u32))
}

pub fn ll(exponent: u32) -> String {
    ll_after(exponent, exponent - 2)
}

/// A Cert start file that holds 3.
pub fn cert_start(exponent: u32) -> Vec<u8> {
    packed(exponent, &3u32.into())
}

pub fn cert_hash(exponent: u32, squarings: u32) -> String {
    let mut hash = Sha3_256::digest(packed(exponent, &iterate(exponent, 3, 0, squarings)));
    hash.reverse();
    hex::encode(hash)
}

fn packed(exponent: u32, value: &BigUint) -> Vec<u8> {
    let mut bytes = value.to_bytes_le();
    bytes.resize(exponent.div_ceil(8) as usize, 0);
    bytes
}

pub fn primes_from(start: u32) -> impl Iterator<Item = u32> {
    (start..).filter(|&n| (2..=n.isqrt()).all(|divisor| n % divisor != 0))
}

/// Checks that the results are the right ones for exactly these exponents, each once.
#[track_caller]
pub fn assert_right(results: &[Value], exponents: &[u32]) {
    let exponent = |result: &Value| result["exponent"].as_u64().unwrap() as u32;
    let mut found: Vec<_> = results.iter().map(exponent).collect();
    found.sort();
    assert_eq!(found, exponents);
    for result in results {
        let expected = if result["worktype"] == "LL" { ll(exponent(result)) } else { prp(exponent(result)) };
        assert_eq!(result["res64"], expected, "{result}");
    }
}

/// Work lines for these exponents, with every third one an LL test.
pub fn mixed_lines(exponents: &[u32]) -> String {
    let line = |(index, e)| if index % 3 == 2 { format!("Test={e}\n") } else { format!("PRP=1,2,{e},-1\n") };
    exponents.iter().enumerate().map(line).collect()
}
