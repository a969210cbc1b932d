//! An exact engine that tells what was asked of it.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::engine::{
    Convolution, Convolver, Engine, EngineError, Exact, Memory, Multiplier, Prepared, Reg, Ring, Step, Transform,
    Verdict,
};
use crate::math::Residue;

/// Counts its steps, and has room for fewer prepared operands than it reports.
pub struct Metered {
    exact: Exact,
    pub steps: usize,
    room: usize,
    pub most_held: usize,
    /// The limit on a ring that it reports, and beyond which it panics.
    pub most_entries: u32,
    /// The time that the first preparation takes.
    pub delay: Duration,
    /// The time that each step of a chain takes.
    pub step_time: Duration,
    /// The pairs whose differences each product is made of, if they are to be recorded. Values go by their low 64 bits.
    pub differences: Option<HashMap<u64, Vec<(u64, u64)>>>,
    /// Each prepared operand and each entry of a ring holds a clone.
    ticket: Rc<()>,
}

struct Operand {
    prepared: Prepared,
    res64: u64,
    _ticket: Rc<()>,
}

struct Entries {
    ring: Ring,
    _tickets: Vec<Rc<()>>,
}

impl Metered {
    pub fn new(exponent: u32, room: usize) -> Self {
        Self {
            exact: Exact::checked(exponent),
            steps: 0,
            room,
            most_held: 0,
            most_entries: u32::MAX,
            delay: Duration::ZERO,
            step_time: Duration::ZERO,
            differences: None,
            ticket: Rc::new(()),
        }
    }

    fn ticket(&mut self) -> Result<Rc<()>> {
        ensure!(Rc::strong_count(&self.ticket) <= self.room, EngineError::OutOfMemory);
        self.most_held = self.most_held.max(Rc::strong_count(&self.ticket));
        Ok(Rc::clone(&self.ticket))
    }
}

impl Convolver for Metered {
    fn convolutions(&self) -> Vec<Convolution> {
        vec![Convolution { most_entries: self.most_entries, ..self.exact.convolutions()[0] }]
    }

    fn ring(&mut self, count: u32) -> Result<Ring> {
        assert!(count <= self.most_entries, "a ring of {count}");
        let tickets = (0..count).map(|_| self.ticket()).collect::<Result<_>>()?;
        Ok(Ring::new(Entries { ring: self.exact.ring(count)?, _tickets: tickets }))
    }

    fn spread(&mut self, x: &mut Reg, by: Multiplier, ring: &mut Ring, entries: Range<u64>) -> Result<()> {
        self.steps += entries.clone().count();
        let by = if let Multiplier::Fixed(a) = by { Multiplier::Fixed(&a.get::<Operand>().prepared) } else { by };
        self.exact.spread(x, by, &mut ring.get_mut::<Entries>().ring, entries)
    }

    fn convolve(&mut self, ring: &mut Ring, filter: &Ring, window: Range<u64>) -> Result<()> {
        self.steps += self.convolutions()[0].cost as usize;
        self.exact.convolve(&mut ring.get_mut::<Entries>().ring, &filter.get::<Entries>().ring, window)
    }

    fn take(&mut self, ring: &Ring, entry: u64) -> Result<Prepared> {
        self.steps += 1;
        let sum = self.exact.take(&ring.get::<Entries>().ring, entry)?;
        let mut x = self.exact.load(&Residue::new(self.exponent(), 1u32))?;
        self.exact.run(&mut x, &[Step::Mul(&sum)])?;
        self.prepare(&x)
    }
}

impl Engine for Metered {
    fn prepare(&mut self, x: &Reg) -> Result<Prepared> {
        std::thread::sleep(std::mem::take(&mut self.delay));
        let (prepared, res64) = (self.exact.prepare(x)?, self.exact.res64(x)?);
        Ok(Prepared::new(Operand { prepared, res64, _ticket: self.ticket()? }))
    }

    fn run(&mut self, x: &mut Reg, steps: &[Step]) -> Result<()> {
        self.steps += steps.len();
        std::thread::sleep(self.step_time * steps.len() as u32);
        let unwrapped = steps.iter().map(|&step| match step {
            Step::Mul(a) => Step::Mul(&a.get::<Operand>().prepared),
            Step::MulDiff(a, b) => Step::MulDiff(&a.get::<Operand>().prepared, &b.get::<Operand>().prepared),
            other => other,
        });
        let before = self.exact.res64(x)?;
        self.exact.run(x, &unwrapped.collect::<Vec<_>>())?;
        if let Some(differences) = &mut self.differences {
            let of = |value: u64| differences.get(&value).cloned().unwrap_or_default();
            let added = steps.iter().flat_map(|step| match step {
                Step::Mul(a) => of(a.get::<Operand>().res64),
                Step::MulDiff(a, b) => vec![(a.get::<Operand>().res64, b.get::<Operand>().res64)],
                _ => Vec::new(),
            });
            let all = of(before).into_iter().chain(added).collect();
            differences.insert(self.exact.res64(x)?, all);
        }
        Ok(())
    }

    fn exponent(&self) -> u32 {
        self.exact.exponent()
    }

    fn transform(&self) -> Option<Transform> {
        None
    }

    fn load(&mut self, value: &Residue) -> Result<Reg> {
        self.exact.load(value)
    }

    fn read(&mut self, x: &Reg) -> Result<Residue> {
        self.exact.read(x)
    }

    fn res64(&mut self, x: &Reg) -> Result<u64> {
        self.exact.res64(x)
    }

    fn copy(&mut self, x: &Reg) -> Result<Reg> {
        self.exact.copy(x)
    }

    fn checks_every_step(&self) -> bool {
        true
    }

    fn verdict(&mut self) -> Result<Verdict> {
        self.exact.verdict()
    }

    fn overwrite(&mut self, x: &mut Reg, value: &Residue) -> Result<()> {
        self.exact.overwrite(x, value)
    }

    fn finish(&mut self) -> Result<()> {
        self.exact.finish()
    }

    fn memory(&self) -> Memory {
        self.exact.memory()
    }
}
