//! A setting that may differ between the workers, as in `-throttle 50,100`.

use anyhow::{Result, ensure};

/// A worker's place in the process. Workers are numbered card by card.
#[derive(Clone, Copy, Debug)]
pub struct Seat {
    pub worker: usize,
    /// The number of workers in the process.
    pub workers: usize,
    /// The number of workers on each card.
    pub on_card: usize,
}

/// No value, one for all the workers, one for each card, or one for each worker.
#[derive(Clone, Debug, PartialEq)]
pub struct PerWorker<T>(pub Vec<T>);

impl<T> Default for PerWorker<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> PerWorker<T> {
    /// Reads a list with commas between its values.
    pub fn parse<E: ToString>(text: &str, value: impl Fn(&str) -> Result<T, E>) -> Result<Self, String> {
        let values = text.split(',').map(|part| value(part.trim()).map_err(|why| why.to_string()));
        values.collect::<Result<_, _>>().map(Self)
    }

    pub fn get(&self, seat: Seat) -> Option<T> {
        let index = if self.0.len() == seat.workers { seat.worker } else { seat.worker / seat.on_card };
        self.0.get(if self.0.len() == 1 { 0 } else { index }).copied()
    }

    /// The number of workers that divide one value between them, where the value is a share of a card.
    pub fn sharers(&self, seat: Seat) -> usize {
        if self.0.len() == seat.workers { 1 } else { seat.on_card }
    }

    /// Refuses a list whose length fits neither the cards nor the workers.
    pub fn check(&self, flag: &str, Seat { workers, on_card, .. }: Seat) -> Result<()> {
        let (values, cards) = (self.0.len(), workers / on_card);
        ensure!(
            [0, 1, cards, workers].contains(&values),
            "{flag} has {values} values; give one for all, one for each card ({cards}) or one for each worker ({workers})"
        );
        Ok(())
    }
}

#[test]
fn a_list_goes_by_cards_or_by_workers() {
    let seat = |worker| Seat { worker, workers: 4, on_card: 2 };
    let of_all = |text| {
        let list = PerWorker::parse(text, str::parse::<u32>).unwrap();
        list.check("-x", seat(0))
            .map(|()| ([0, 1, 2, 3].map(|worker| list.get(seat(worker)).unwrap()), list.sharers(seat(0))))
    };
    assert_eq!(of_all("7").unwrap(), ([7; 4], 2));
    assert_eq!(of_all("7, 8").unwrap(), ([7, 7, 8, 8], 2));
    assert_eq!(of_all("5,6,7,8").unwrap(), ([5, 6, 7, 8], 1));
    assert!(of_all("1,2,3").is_err() && PerWorker::parse("1,", str::parse::<u32>).is_err());
}
