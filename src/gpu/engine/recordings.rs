//! Stretches of squares that the driver replays for the cost of one launch.

use super::kernels::{Extra, Kernels, Launches, RECORDED_STEPS};
use crate::engine::Step;
use crate::gpu::compile::{KernelKind, Operation};
use crate::gpu::driver::queue::Queue;
use crate::gpu::driver::{Kernel, Recording, Result, Stream};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    PlainSquares,
    /// Squares that read their [`Extra`] from a table, as LL, stage 1 of P-1 and all checked squares need.
    Tabled,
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
    pub fn new(queue: &Queue, kernels: &mut Kernels, checked: bool) -> Result<Self> {
        let kinds = [(Kind::PlainSquares, !checked), (Kind::Tabled, kernels.has(KernelKind::TabledRows))];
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

    /// The kind of recording that can do these steps, if there is one.
    pub fn kind_for(&self, steps: &[Step; RECORDED_STEPS]) -> Option<Kind> {
        let can_do = |kind: &Kind| match kind {
            Kind::PlainSquares => steps.iter().all(|step| matches!(step, Step::Square)),
            Kind::Tabled => steps.iter().all(Step::is_square),
        };
        self.0.iter().map(|&(kind, ..)| kind).find(can_do)
    }

    /// Does the squares that have these `extras` at one go, within a chain.
    pub fn replay(&self, queue: &mut Queue, kernels: &Kernels, wanted: Kind, extras: &[Extra]) -> Result<()> {
        let (_, recording, launches) = self.0.iter().find(|&&(kind, ..)| kind == wanted).expect("it was recorded");
        if wanted == Kind::Tabled {
            queue.stream.write_small(bytemuck::cast_slice(extras), &kernels.extras)?;
        }
        queue.replay(recording.as_ref(), *launches)
    }
}

fn step(kernels: &mut Kernels, to: &mut dyn Launches, kind: Kind, slot: u32) -> Result<()> {
    kernels.columns(to, Operation::Square, &[])?;
    match kind {
        Kind::PlainSquares => kernels.rows(to, Extra::NONE, None),
        Kind::Tabled => kernels.tabled_rows(to, slot),
    }
}
