//! The expected time of a squaring at each size, which puts the sizes in order.

use super::size::Size;

/// Two radices with a factor of 5, or one of 9 and one of 15, leave so many threads idle that the next length is faster.
pub fn of_doubles(size: Size) -> f64 {
    f64::from(size.words) * if matches!(size.odd_factor(), 25 | 135) { 1.07 } else { 1.0 }
}

/// A butterfly of an odd radix needs many products, which are slow with integers.
pub fn of_integers(size: Size) -> f64 {
    let for_odd_factor = match size.odd_factor() {
        1 => 1.0,
        3 | 5 => 1.14,
        9 => 1.2,
        _ => 1.4,
    };
    f64::from(size.lanes * size.words) * for_odd_factor
}
