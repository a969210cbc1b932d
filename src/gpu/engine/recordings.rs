//! Stretches of squares that the driver replays for the cost of one launch.

use super::kernels::{Data, Extra, Kernels, Launches, RECORDED_STEPS};
use crate::gpu::compile::{KernelKind, Operation};
use crate::gpu::driver::queue::Queue;
use crate::gpu::driver::{Kernel, Recording, Result, Stream};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    PlainSquares,
    /// Squares that read their factor and their subtracted bit from a table, as LL and stage 1 of P-1 need.
    Tabled,
    TabledWithProduct,
}

/// The recordings, each with its kind and its number of launches. There are none if the driver cannot record.
pub struct Recordings(Vec<(Kind, Box<dyn Recording>, u32)>);

struct Recorder<'a> {
    stream: &'a dyn Stream,
    launches: u32,
}

impl Launches for Recorder<'_> {
    fn launch(&mut self, kernel: &mut Kernel) -> Result<()> {
        self.launches += 1;
        self.stream.launch(kernel).map(drop)
    }
}

impl Recordings {
    pub fn new(queue: &Queue, kernels: &mut Kernels) -> Result<Self> {
        let tabled = kernels.has(KernelKind::TabledRows);
        let with_product = tabled && kernels.has(KernelKind::Columns(Operation::SquareWithProduct));
        let kinds = [(Kind::PlainSquares, true), (Kind::Tabled, tabled), (Kind::TabledWithProduct, with_product)];
        let mut recordings = Vec::new();
        for (kind, _) in kinds.into_iter().filter(|&(_, has_kernels)| has_kernels) {
            let mut recorder = Recorder { stream: queue.stream.as_ref(), launches: 0 };
            let mut steps = || (0..RECORDED_STEPS as u32).try_for_each(|slot| step(kernels, &mut recorder, kind, slot));
            let recording = queue.stream.record(&mut steps)?;
            recordings.extend(recording.map(|recording| (kind, recording, recorder.launches)));
        }
        Ok(Self(recordings))
    }

    pub fn kinds(&self) -> Vec<Kind> {
        self.0.iter().map(|&(kind, ..)| kind).collect()
    }

    /// Does these squares within a chain at one go, or returns false if there is no recording for them.
    pub fn replay(
        &self,
        queue: &mut Queue,
        kernels: &Kernels,
        squares: &[Extra; RECORDED_STEPS],
        with_product: bool,
    ) -> Result<bool> {
        let wanted = match squares.iter().all(|&extra| extra == Extra::NONE) {
            _ if with_product => Kind::TabledWithProduct,
            true => Kind::PlainSquares,
            false => Kind::Tabled,
        };
        let Some((_, recording, launches)) = self.0.iter().find(|&&(kind, ..)| kind == wanted) else {
            return Ok(false);
        };
        if wanted != Kind::PlainSquares {
            queue.stream.write_small(bytemuck::cast_slice(squares), &kernels.extras)?;
        }
        queue.replay(recording.as_ref(), *launches).map(|()| true)
    }
}

fn step(kernels: &mut Kernels, to: &mut dyn Launches, kind: Kind, slot: u32) -> Result<()> {
    if kind == Kind::TabledWithProduct {
        kernels.columns(to, Operation::SquareWithProduct, &[])?;
        kernels.rows(to, Data::Product, Extra::DOUBLING, None)?;
    } else {
        kernels.columns(to, Operation::Square, &[])?;
    }
    if kind == Kind::PlainSquares {
        kernels.rows(to, Data::Main, Extra::NONE, None)
    } else {
        kernels.tabled_rows(to, slot)
    }
}
