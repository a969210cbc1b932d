//! The save files of gpuowl 6 and 7, early PRPLL and CUDALucas 2.06, which we read and never write.

use anyhow::{Context, Result, bail, ensure};
use blake2::digest::consts::U8;
use blake2::{Blake2b, Digest};
use malachite::base::num::arithmetic::traits::{ModMul, ModPow};

use super::format::{residue_length, sound_chain, take_residue, unchecked_ll};
use super::header::{Header, hex, number};
use crate::checkpoint::{Checkpoint, PrpState};

/// The CRC of POSIX `cksum`, without its final inversion.
const CUDALUCAS_CRC: crc::Algorithm<u32> = crc::Algorithm { xorout: 0, check: 0x89a1_897f, ..crc::CRC_32_CKSUM };

/// Whether the file has one of the headers that came before version 13.
pub fn is_old_owl(header: &Header) -> bool {
    matches!(header.words[..], ["OWL", "PRP", "9" | "10" | "11" | "12", ..] | ["OWL", "LL", "1", ..])
}

/// The iteration in any `OWL` header, old or new.
pub fn owl_iteration(header: &Header) -> Option<u32> {
    header.get("k").ok().or_else(|| header.words.get(4)?.parse().ok())
}

pub fn decode_old_owl(exponent: u32, header: &Header, mut body: &[u8]) -> Result<Checkpoint> {
    let check_exponent = |text: &str| {
        ensure!(number::<u32>(text)? == exponent, "it is for another number");
        Ok(())
    };
    match header.words[..] {
        ["OWL", "PRP", version, e, k, block, res64, ref more @ ..] => {
            check_exponent(e)?;
            let (errors, crc) = match (version, more) {
                ("9", []) => (0, None),
                ("10", [errors]) | ("11", [errors, ..]) => (number(errors)?, None),
                ("12", [errors, crc]) => (number(errors)?, Some(number(crc)?)),
                _ => bail!("its header has the wrong number of fields"),
            };
            let product = take_residue(exponent, &mut body, crc)?;
            let chain = PrpState { iteration: number(k)?, block: number(block)?, product, res64: hex(res64)?, errors };
            sound_chain(chain).map(Checkpoint::Prp)
        }
        ["OWL", "LL", "1", e, k, "0", hash] => {
            check_exponent(e)?;
            let (iteration, words) = (number::<u32>(k)?, body.get(..residue_length(exponent)).unwrap_or(body));
            let digest = Blake2b::<U8>::digest([&exponent.to_le_bytes(), &iteration.to_le_bytes(), words].concat());
            ensure!(digest[..] == hex(hash)?.to_le_bytes(), "its hash is wrong");
            unchecked_ll(iteration, take_residue(exponent, &mut body, None)?, 0).map(Checkpoint::Ll)
        }
        ["OWL", "LL", "1", _, _, _] => {
            check_exponent(header.text("E")?)?;
            let value = take_residue(exponent, &mut body, Some(header.get("CRC")?))?;
            unchecked_ll(header.get("k")?, value, 0).map(Checkpoint::Ll)
        }
        _ => bail!("its header has the wrong number of fields"),
    }
}

/// The ten words that follow a CUDALucas residue.
fn cudalucas_footer(exponent: u32, bytes: &[u8]) -> Result<[u32; 10]> {
    let footer = bytes.get(residue_length(exponent)..).and_then(|footer| <&[u8; 40]>::try_from(footer).ok());
    let (words, _) = footer.context("its size is not that of a CUDALucas 2.06 checkpoint")?.as_chunks();
    Ok(std::array::from_fn(|index| u32::from_le_bytes(words[index])))
}

pub fn cudalucas_iteration(exponent: u32, bytes: &[u8]) -> Option<u32> {
    cudalucas_footer(exponent, bytes).ok()?[2].checked_sub(1)
}

/// Returns the state in a CUDALucas file, and the seconds spent on it.
pub fn decode_cudalucas(exponent: u32, mut bytes: &[u8]) -> Result<(Checkpoint, f64)> {
    let [e, _, next_iteration, shift, time, .., checksum] = cudalucas_footer(exponent, bytes)?;
    // CUDALucas writes a CRC, but expects a plain sum in its older file.
    let covered = &bytes[..bytes.len() - 4];
    let sum = covered.as_chunks().0.iter().fold(0u32, |sum, word| sum.wrapping_add(u32::from_le_bytes(*word)));
    ensure!(
        checksum == sum || checksum == crc::Crc::<u32>::new(&CUDALUCAS_CRC).checksum(covered),
        "its checksum is wrong"
    );
    ensure!(e == exponent && exponent > 2, "it is for another number");
    ensure!(shift < exponent && next_iteration > 0, "its shift or iteration is impossible");

    let iteration = next_iteration - 1;
    let value = take_residue(exponent, &mut bytes, None)?.rotate_left(exponent - shift);
    // The shift has doubled modulo E at each iteration, and (E + 1)/2 is the inverse of 2.
    let first_shift = shift.mod_mul(exponent.div_ceil(2).mod_pow(iteration.into(), exponent), exponent);
    let seconds = f64::from(time) * f64::from(1 << 15) / 1e6;
    Ok((Checkpoint::Ll(unchecked_ll(iteration, value, first_shift)?), seconds))
}
