//! Stretches of squares that the driver replays for the cost of one launch.

use super::kernels::{Extra, Kernels, Launches, RECORDED_STEPS};
use crate::engine::Step;
use crate::gpu::compile::{KernelKind, Operation};
use crate::gpu::driver::queue::Queue;
use crate::gpu::driver::{Kernel, Recording, Result, Stream};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    PlainSquares,
    /// Squares that read their [`Extra`] from a table, as LL, stage 1 of P-1 and all checked squares need. Only the wide
    /// carry can triple, and it is slower.
    Tabled {
        wide_carry: bool,
    },
}

impl Kind {
    /// The kinds, from the fastest.
    const ALL: [Self; 3] = [Self::PlainSquares, Self::Tabled { wide_carry: false }, Self::Tabled { wide_carry: true }];

    pub fn can_do(self, step: &Step) -> bool {
        match step {
            Step::Square => true,
            Step::SquareMinus { .. } => self != Self::PlainSquares,
            Step::SquareTimes3 => self == Self::Tabled { wide_carry: true },
            Step::Mul(_) | Step::MulDiff(..) => false,
        }
    }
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
        let has_kernels = |kind: &Kind| match *kind {
            Kind::PlainSquares => !checked,
            Kind::Tabled { wide_carry } => kernels.has(KernelKind::TabledRows { wide_carry }),
        };
        let (kinds, mut recordings) = (Vec::from_iter(Kind::ALL.into_iter().filter(has_kernels)), Vec::new());
        for kind in kinds {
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

    /// The fastest kind of recording that can do these steps, if there is one.
    pub fn kind_for(&self, steps: &[Step; RECORDED_STEPS]) -> Option<Kind> {
        self.0.iter().map(|&(kind, ..)| kind).find(|kind| steps.iter().all(|step| kind.can_do(step)))
    }

    /// Does the squares that have these `extras` at one go, within a chain.
    pub fn replay(&self, queue: &mut Queue, kernels: &Kernels, wanted: Kind, extras: &[Extra]) -> Result<()> {
        let (_, recording, launches) = self.0.iter().find(|&&(kind, ..)| kind == wanted).expect("it was recorded");
        if wanted != Kind::PlainSquares {
            queue.stream.write_small(bytemuck::cast_slice(extras), &kernels.extras)?;
        }
        queue.replay(recording.as_ref(), *launches)
    }
}

fn step(kernels: &mut Kernels, to: &mut dyn Launches, kind: Kind, slot: u32) -> Result<()> {
    kernels.columns(to, Operation::Square, &[])?;
    match kind {
        Kind::PlainSquares => kernels.rows(to, Extra::NONE, None),
        Kind::Tabled { wide_carry } => kernels.tabled_rows(to, wide_carry, slot),
    }
}
