//! The expected time of a squaring at each size, which puts the sizes in order.

use super::size::Size;

/// Two radices with a factor of 5, or one of 9 and one of 15, leave enough threads idle that the next length is faster.
pub fn of_doubles(size: Size) -> f64 {
    f64::from(size.words) * if matches!(size.odd_factor(), 25 | 135) { 1.07 } else { 1.0 }
}

/// The microseconds of a squaring on an H200. They are fitted to `tools/sweep.py --engine ntt` from 256K to 8M words.
pub fn of_integers(size: Size) -> f64 {
    const LATENCY: f64 = 3.0;
    const LATENCY_OF_A_LANE: f64 = 2.2;
    const MEBIWORD_OF_A_LANE: f64 = 12.6;
    // A butterfly of an odd radix needs many products, which are slow with integers.
    let odd_share = match size.odd_factor() {
        1 => 0.0,
        3 => 0.14,
        5 => 0.22,
        9 => 0.27,
        _ => 0.45,
    };
    // A short transform does not fill the card, and so waits for each of those products.
    let for_odd_factor = 1.0 + odd_share * if size.words < 768 << 10 { 2.0 } else { 1.0 };
    // Extra lanes leave room for fewer threads in the rows kernel, which costs more the longer the rows are.
    let (mebiwords, extra_lanes) = (f64::from(size.words) / f64::from(1 << 20), f64::from(size.lanes - 3));
    let for_registers = 1.0 + (0.02 + 0.004 * extra_lanes) * extra_lanes * mebiwords.log2().max(0.0);
    LATENCY
        + f64::from(size.lanes) * (LATENCY_OF_A_LANE + MEBIWORD_OF_A_LANE * mebiwords * for_odd_factor * for_registers)
}

#[test]
fn todays_work_gets_the_sizes_that_were_measured_to_be_fastest() {
    let usual =
        |millions: u32| Size::suiting(super::Arithmetic::Ntt, millions * 1_000_000, true).next().unwrap().to_string();
    assert_eq!([11, 20, 30, 45].map(usual), ["ntt4:256K", "ntt6:256K", "ntt5:512K", "ntt4:1.00M"]);
    assert_eq!([83, 88, 100, 125].map(usual), ["ntt6:1.00M", "ntt7:1.00M", "ntt4:2.00M", "ntt5:2.00M"]);
    assert_eq!([147, 165, 195, 332].map(usual), ["ntt:4.00M", "ntt6:2.00M", "ntt7:2.00M", "ntt4:8.00M"]);
}
