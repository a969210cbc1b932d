//! The roots of unity that the kernels read, and the order of the frequencies that decides which they need.

use super::shape::{Line, Shape};

/// The extra entries at the end of each input's twiddles in the rows' last stage. One is used, and the rest keep the
/// table aligned.
pub const LAST_TWIDDLES_SPARE: u32 = 8;

/// exp(−2πi `power` / `order`), or what takes its place in a finite field.
#[derive(Clone, Copy)]
pub struct Root {
    pub power: u32,
    pub order: u32,
    pub form: Form,
}

#[derive(Clone, Copy)]
pub enum Form {
    Plain,
    /// The root times the factor that undoes the growth of the whole transform.
    Scaled,
    /// A root for the kernels' `turnRoot`, which with doubles is stored less 1.
    NearOne,
    /// The factor that the kernels' `beginMinusT` takes. It has the place of a root that is never needed.
    ForMinusT,
}

fn root(k: u32, times: u32, order: u32) -> Root {
    Root { power: (u64::from(k) * u64::from(times) % u64::from(order)) as u32, order, form: Form::Plain }
}

/// The twiddles of a stage: for each input of its butterflies, one for the polynomial at each frequency.
fn stage_twiddles(line: &Line, stage: usize, frequencies: &[u32]) -> Vec<Root> {
    let order = line.parts_before(stage + 1);
    (0..line.radices()[stage]).flat_map(|i| frequencies.iter().map(move |&k| root(k, i, order))).collect()
}

fn twiddles_of_stages(line: &Line, stages: std::ops::Range<usize>) -> Vec<Root> {
    let frequencies = |stage| (0..line.parts_before(stage)).map(|part| line.frequency(stage, part)).collect::<Vec<_>>();
    stages.flat_map(|stage| stage_twiddles(line, stage, &frequencies(stage))).collect()
}

/// The polynomials of the rows' last stage in the order in which threads take them: each beside its opposite, after
/// the two that are their own. Keeping near to their order in local memory avoids bank conflicts.
pub fn last_stage_order(rows: &Line) -> Vec<u32> {
    let (stage, parts) = (rows.last_stage(), rows.parts_before(rows.last_stage()));
    let mut part_at = vec![0; parts as usize];
    for part in 0..parts {
        part_at[rows.frequency(stage, part) as usize] = part;
    }
    let opposite = |part| part_at[((parts - rows.frequency(stage, part)) % parts) as usize];
    let pairs = (0..parts).filter(|&part| part < opposite(part)).flat_map(|part| [part, opposite(part)]);
    [0, part_at[parts as usize / 2]].into_iter().chain(pairs).collect()
}

/// The frequency at each position of a transformed row. Even positions hold U at that frequency, and odd ones V.
fn row_frequencies(rows: &Line) -> Vec<u32> {
    let order = last_stage_order(rows);
    let parts = order.len() as u32;
    let low = |turn: usize| rows.frequency(rows.last_stage(), order[if turn == 1 { 1 } else { turn & !1 }]);
    (0..rows.points()).map(|position| low((position % parts) as usize) + position / parts * parts).collect()
}

pub fn of_rows(rows: &Line) -> Vec<Root> {
    let (last, frequencies) = (rows.last_stage(), row_frequencies(rows));
    let of_pairs = frequencies[..rows.parts_before(last) as usize].iter().step_by(2).copied();
    let of_turns: Vec<u32> = of_pairs.chain([frequencies[1]; LAST_TWIDDLES_SPARE as usize]).collect();
    [twiddles_of_stages(rows, 1..last), stage_twiddles(rows, last, &of_turns)].concat()
}

pub fn of_middle(shape: &Shape) -> Vec<Root> {
    let (frequencies, order) = (row_frequencies(&shape.rows), shape.width() * shape.middle);
    (0..shape.middle).flat_map(|i| frequencies.iter().map(move |&k| root(k, i, order))).collect()
}

pub fn of_columns(columns: &Line) -> Vec<Root> {
    twiddles_of_stages(columns, 1..columns.last_stage() + 1)
}

/// The tables that the columns kernel has for each pair of columns.
pub struct ColumnPairs {
    /// The places of each pair's U and V, as 4 × position + 2 × (it lies there conjugated) + (it is written back).
    pub sides: Vec<u32>,
    pub frequencies: Vec<u32>,
    pub own_roots: Vec<Root>,
}

impl ColumnPairs {
    pub fn new(shape: &Shape) -> Self {
        let (width, all) = (shape.width(), shape.width() * shape.middle);
        let in_row = row_frequencies(&shape.rows);
        let frequency = |position: u32| in_row[(position % width) as usize] + position / width * width;

        // V at a frequency is U at the opposite one, conjugated.
        let mut source_of_u = vec![0; all as usize];
        for position in 0..all {
            let of_u = if position % 2 == 0 { frequency(position) } else { all - frequency(position) };
            source_of_u[of_u as usize] = position;
        }

        // Most pairs of neighbouring positions hold U and V of one frequency. The irregular pairs, and one extra pair
        // at the end, take the frequencies that are left.
        let irregular_every = shape.rows.parts_before(shape.rows.last_stage());
        let mut irregular = (0..=all / 2).step_by(irregular_every as usize / 2);
        let mut pairs = Self { sides: Vec::new(), frequencies: Vec::new(), own_roots: Vec::new() };
        for first in (0..=all).step_by(2) {
            let k = if first % irregular_every == 0 { irregular.next().unwrap_or_default() } else { frequency(first) };
            let (u, v) = (source_of_u[k as usize], source_of_u[((all - k) % all) as usize]);
            pairs.sides.extend([4 * u + 2 * (u % 2) + 1, 4 * v + 2 * (1 - v % 2) + u32::from(u != v)]);
            pairs.frequencies.push(k);
            pairs.push_own_roots(shape, k);
        }
        pairs
    }

    pub fn own_roots_each(columns: &Line) -> u32 {
        columns.radices()[0] + columns.radices().iter().sum::<u32>()
    }

    fn push_own_roots(&mut self, shape: &Shape, frequency: u32) {
        let (columns, first) = (&shape.columns, self.own_roots.len());
        let later = (1..=columns.last_stage()).map(|stage| (stage, Form::NearOne));
        for (stage, form) in [(0, Form::Scaled), (0, Form::Plain)].into_iter().chain(later) {
            let of_input = |i| Root { form, ..root(frequency, i * columns.stride(stage), shape.points()) };
            self.own_roots.extend((0..columns.radices()[stage]).map(of_input));
        }
        self.own_roots[first + columns.radices()[0] as usize].form = Form::ForMinusT;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_position_is_written_by_exactly_one_pair() {
        for text in ["4.2x2.2", "12.8x3x4.2", "15.4.8x2x7.4", "16.16.8x2.2", "5.4.2.2x15x2.2"] {
            let shape: Shape = text.parse().unwrap();
            let sides = ColumnPairs::new(&shape).sides;
            assert_eq!(sides.len() as u32, 2 * shape.column_pairs());
            let mut written: Vec<u32> = sides.iter().filter(|&side| side % 2 == 1).map(|side| side / 4).collect();
            written.sort_unstable();
            assert!(written.into_iter().eq(0..shape.width() * shape.middle), "{text}");
        }
    }
}
