//! Builds f(X), the product of X − x^s over the offsets s of a span. Its coefficients go from the highest power down.

use anyhow::{Result, ensure};

use super::span::{Progression, Span};
use crate::algo::Host;
use crate::algo::ops::{multiply, pow, small};
use crate::engine::{Engine, Multiplier, Prepared, Reg, Ring, Step};
use crate::math::Residue;
use crate::stop::Stopped;

pub struct Builder<'a> {
    engine: &'a mut dyn Engine,
    host: &'a mut dyn Host,
    one: Reg,
}

impl<'a> Builder<'a> {
    pub fn new(engine: &'a mut dyn Engine, host: &'a mut dyn Host) -> Result<Self> {
        Ok(Self { one: small(engine, 1)?, engine, host })
    }

    /// The coefficients of f, with number i of them multiplied by ρ^(i·(2n − i)) for a degree of n.
    pub fn filter(&mut self, span: &Span, x: &Reg, rho: &Reg) -> Result<Ring> {
        let whole = |value: u32| Residue::new(self.engine.exponent(), value);
        let mut minus_root = self.engine.load(&whole(0).sub(&whole(1)))?;
        let root = pow(self.engine, x, span.least_offset.into())?;
        multiply(self.engine, &mut minus_root, &root)?;
        let mut f = vec![self.engine.prepare(&self.one)?, self.engine.prepare(&minus_root)?];
        for &progression in span.progressions.iter().filter(|progression| progression.count > 1) {
            f = self.product_of_copies(f, x, progression)?;
        }

        let degree = u128::from(span.degree());
        let mut filter = self.engine.ring(span.degree() + 1)?;
        for (i, coefficient) in (0..).zip(&f) {
            let scale = pow(self.engine, rho, i * (2 * degree - i))?;
            self.put(coefficient, &scale, &mut filter, i as u64)?;
        }
        Ok(filter)
    }

    /// The polynomial whose roots are those of f, times x to each term of the progression.
    fn product_of_copies(&mut self, f: Vec<Prepared>, x: &Reg, progression: Progression) -> Result<Vec<Prepared>> {
        let shift = pow(self.engine, x, progression.step.into())?;
        let (shift, one) = (self.engine.prepare(&shift)?, self.engine.prepare(&self.one)?);
        let (degree, filter) = (f.len() as u64 - 1, self.ring_of(&f, &one, 0)?);
        let mut product = f;
        for _ in 1..progression.count {
            let mut ring = self.ring_of(&product, &shift, degree)?;
            let coefficients = product.len() as u64 + degree;
            product.clear();
            self.engine.convolve(&mut ring, &filter, 0..coefficients + degree)?;
            for entry in 0..coefficients {
                product.push(self.engine.take(&ring, entry)?);
            }
        }
        Ok(product)
    }

    /// The polynomial with its roots multiplied by `shift`, padded with `zeros` entries on either side.
    fn ring_of(&mut self, polynomial: &[Prepared], shift: &Prepared, zeros: u64) -> Result<Ring> {
        let mut ring = self.engine.ring(polynomial.len() as u32 + 2 * zeros as u32)?;
        let mut scale = self.engine.copy(&self.one)?;
        for (entry, coefficient) in (zeros..).zip(polynomial) {
            self.put(coefficient, &scale, &mut ring, entry)?;
            self.engine.run(&mut scale, &[Step::Mul(shift)])?;
        }
        Ok(ring)
    }

    fn put(&mut self, coefficient: &Prepared, scale: &Reg, ring: &mut Ring, entry: u64) -> Result<()> {
        ensure!(!self.host.stop_requested(), Stopped);
        let mut scaled = self.engine.copy(scale)?;
        self.engine.run(&mut scaled, &[Step::Mul(coefficient)])?;
        // What is left in `scaled` is not needed, so any multiplier will do.
        self.engine.spread(&mut scaled, Multiplier::Fixed(coefficient), ring, entry..entry + 1)
    }
}
