//! The plan of a pairing stage 2, as plain data.
//!
//! x^(c²) − x^(j²) is divisible by x^(c−j) − 1 and x^(c+j) − 1, so one product covers two primes that lie at the same
//! distance j from a centre c. The centres are the multiples of a stride D, and a table holds x^(j²). Each number
//! coprime to D has one j below D/2. Each further row of the table shifts those j by a multiple of D, which gives
//! every prime another centre, and so another possible partner.

use malachite::base::num::arithmetic::traits::CoprimeWith;

use crate::algo::pm1::stage2::method::PRODUCT_COST;
use crate::math::primes;

/// Each stride with its largest prime factor, which stage 1 must have covered, and the length of a table row.
const STRIDES: [(u64, u64, usize); 12] = [
    (4, 2, 1),
    (12, 3, 2),
    (30, 5, 4),
    (60, 5, 8),
    (90, 5, 12),
    (210, 7, 24),
    (420, 7, 48),
    (630, 7, 72),
    (840, 7, 96),
    (1260, 7, 144),
    (2310, 11, 240),
    (4620, 11, 480),
];
/// The most rows of a table. By then nearly every prime finds a partner.
const MAX_ROWS: usize = 20;
/// Primes are paired a segment at a time and only within it, so a segment must be far wider than the largest j.
const CENTRES_PER_SEGMENT: u64 = 8192;
/// The most pairs that are broken up to pair one more prime.
const SEARCH_DEPTH: u32 = 4;

// Costs in squarings, estimated for the FP64 engine.
/// One step from x^(n²) to the next: a preparation, a copy and two chains of one product.
const WALK_COST: f64 = 5.6;
/// The start of a chain.
const CHAIN_COST: f64 = 1.0;
/// The powerings that start a row of the table.
const ROW_COST: f64 = 80.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PairingPlan {
    /// The distance D between centres.
    pub stride: u64,
    row_length: usize,
    /// The number of entries in the table, whose last row may be incomplete.
    pub table_length: usize,
    /// The number of centres held at once, whose products then make one chain.
    pub batch: usize,
}

/// The products to take at one centre.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Centre {
    /// The table entries to take a product with, by their index.
    pub entries: Vec<u16>,
    /// The bound up to which every prime is covered once these products are taken.
    pub covered_to: u64,
}

impl PairingPlan {
    /// The cheapest way to cover (`after`, `last`] with at most `room` prepared operands.
    pub fn choose(after: u64, last: u64, room: usize) -> Option<Self> {
        let batch = (room / 64).clamp(1, 8);
        let plans = STRIDES.into_iter().filter(|&(_, prime, _)| prime <= after).flat_map(|(stride, _, row_length)| {
            let lengths = (1..=MAX_ROWS).map(move |rows| (rows * row_length).min(room.saturating_sub(batch)));
            let fitting = lengths.filter(move |&length| length >= row_length);
            fitting.map(move |table_length| Self { stride, row_length, table_length, batch })
        });
        plans.map(|plan| (plan.cost(after, last), plan)).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, plan)| plan)
    }

    /// The estimated cost of covering (`after`, `last`], in squarings.
    pub fn cost(&self, after: u64, last: u64) -> f64 {
        let centres = (last - after) as f64 / self.stride as f64;
        let rows = self.table_length.div_ceil(self.row_length) as f64;
        self.pair_products(after, last) * PRODUCT_COST
            + centres * (WALK_COST + CHAIN_COST / self.batch as f64)
            + rows * (self.stride as f64 / 4.0 * WALK_COST + ROW_COST)
    }

    /// An estimate of the products at all centres.
    pub fn pair_products(&self, after: u64, last: u64) -> f64 {
        let density = 1.0 / (after.midpoint(last) as f64).ln();
        let rows = self.table_length as f64 / self.row_length as f64;
        let partner_is_prime = (density * self.stride as f64 / (2 * self.row_length) as f64).min(1.0);
        // Primes compete for partners, so each row after the first counts as 0.75 of a row. That is fitted to real plans.
        let paired = 1.0 - (1.0 - partner_is_prime).powf(0.25 + 0.75 * rows);
        (last - after) as f64 * density * (1.0 - paired / 2.0)
    }

    /// The j of each table entry, ascending within a row.
    pub fn table(&self) -> Vec<Vec<u64>> {
        let row = || (1..self.stride / 2).filter(|&j| j.coprime_with(self.stride));
        let shifted = |index: usize| row().map(move |j| j + Self::row_shift(index) * self.stride);
        let all: Vec<u64> = (0..).flat_map(shifted).take(self.table_length).collect();
        all.chunks(self.row_length).map(Vec::from).collect()
    }

    /// Uneven shifts keep neighbouring primes from competing for the same few partners.
    fn row_shift(row: usize) -> u64 {
        (row * row) as u64
    }

    pub fn nearest_centre(&self, number: u64) -> u64 {
        (number + self.stride / 2) / self.stride * self.stride
    }

    /// Consecutive centres, from the one nearest to `after` + 1, that together cover all primes from there to `last`.
    /// They are planned a segment at a time.
    pub fn segments(self, after: u64, last: u64) -> impl Iterator<Item = Vec<Centre>> {
        let segment_end = move |after| {
            last.min(self.nearest_centre(after + 1) + CENTRES_PER_SEGMENT * self.stride + self.stride / 2 - 1)
        };
        let starts = std::iter::successors(Some(after), move |&after| Some(segment_end(after)));
        starts
            .take_while(move |&after| after < last)
            .map(move |after| Segment::new(self, after, segment_end(after)).into_centres())
    }
}

/// The primes in (`after`, `last`] while they are being paired. They are known by their index.
struct Segment {
    plan: PairingPlan,
    after: u64,
    last: u64,
    primes: Vec<u64>,
    /// The ways to pair each prime.
    offers: Vec<Vec<Offer>>,
    /// The offer that each prime has taken.
    taken: Vec<Option<Offer>>,
    /// The first-row entry for each distance from the nearest centre.
    entry_at: Vec<u16>,
}

#[derive(Clone, Copy)]
struct Offer {
    partner: u32,
    entry: u16,
}

impl Segment {
    fn new(plan: PairingPlan, after: u64, last: u64) -> Self {
        let table = plan.table().concat();
        let mut entry_at = vec![0; plan.stride as usize / 2];
        for (entry, &j) in table[..plan.row_length].iter().enumerate() {
            entry_at[j as usize] = entry as u16;
        }
        let primes: Vec<u64> = primes(after, last).collect();
        // Two odd numbers in the segment never share a slot.
        let slot = |number: u64| ((number - after - 1) / 2) as usize;
        let mut index_at = vec![None; slot(last) + 1];
        for (index, &prime) in primes.iter().enumerate() {
            index_at[slot(prime)] = Some(index as u32);
        }
        let offers_for = |&prime: &u64| {
            let centre = plan.nearest_centre(prime);
            let entries =
                (usize::from(entry_at[prime.abs_diff(centre) as usize])..table.len()).step_by(plan.row_length);
            let offer = |entry: usize| {
                let partner =
                    if prime > centre { prime.checked_sub(2 * table[entry])? } else { prime + 2 * table[entry] };
                let partner = (after < partner && partner <= last).then(|| index_at[slot(partner)])??;
                Some(Offer { partner, entry: entry as u16 })
            };
            entries.filter_map(offer).collect()
        };
        let offers = primes.iter().map(offers_for).collect();
        Self { plan, after, last, taken: vec![None; primes.len()], primes, offers, entry_at }
    }

    /// Finds a new partner for a prime, breaking up at most `depth` pairs whose other halves find new ones in turn.
    fn pair(&mut self, prime: usize, depth: u32, path: &mut Vec<u32>) -> bool {
        for choice in 0..self.offers[prime].len() {
            let offer = self.offers[prime][choice];
            let is_free = match self.taken[offer.partner as usize] {
                None => true,
                Some(_) if depth == 0 || path.contains(&offer.partner) => false,
                Some(rival) => {
                    path.push(offer.partner);
                    let moved = self.pair(rival.partner as usize, depth - 1, path);
                    path.pop();
                    moved
                }
            };
            if is_free {
                self.taken[prime] = Some(offer);
                self.taken[offer.partner as usize] = Some(Offer { partner: prime as u32, ..offer });
                return true;
            }
        }
        false
    }

    fn into_centres(mut self) -> Vec<Centre> {
        for depth in 0..=SEARCH_DEPTH {
            for prime in 0..self.primes.len() {
                if self.taken[prime].is_none() {
                    self.pair(prime, depth, &mut Vec::new());
                }
            }
        }
        let first = self.plan.nearest_centre(self.after + 1);
        let index_of = |centre: u64| ((centre - first) / self.plan.stride) as usize;
        let count = index_of(self.plan.nearest_centre(self.last)) + 1;
        let mut centres = vec![Centre { entries: Vec::new(), covered_to: self.last }; count];
        for (&prime, taken) in self.primes.iter().zip(&self.taken) {
            let nearest = self.plan.nearest_centre(prime);
            let (centre, entry) = match taken {
                Some(offer) if self.primes[offer.partner as usize] < prime => continue,
                Some(offer) => (prime.midpoint(self.primes[offer.partner as usize]), offer.entry),
                None => (nearest, self.entry_at[prime.abs_diff(nearest) as usize]),
            };
            centres[index_of(centre)].entries.push(entry);
            if let Some(before) = index_of(centre).checked_sub(1) {
                centres[before].covered_to = centres[before].covered_to.min(prime - 1);
            }
        }
        for index in (1..count).rev() {
            centres[index - 1].covered_to = centres[index - 1].covered_to.min(centres[index].covered_to);
        }
        centres
    }
}

#[cfg(test)]
mod tests;
