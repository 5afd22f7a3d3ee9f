//! A hypervisor's means of giving each guest its own counts.

use crate::{Amu, Counter, Error, Register, Registers};

/// The virtual offsets of AMUv1p1. Made by [`Amu::offsets`].
///
/// EL0 and EL1 read a count less its offset, once [`Controls::offsets_apply`] holds.
///
/// [`Controls::offsets_apply`]: crate::traps::Controls::offsets_apply
#[derive(Debug)]
pub struct Offsets<'a, R>(pub(crate) &'a mut Amu<R>);

impl<R: Registers> Offsets<'_, R> {
    /// A counter's offset.
    pub fn get(&mut self, counter: Counter) -> Result<u64, Error> {
        self.register(counter).map(|register| self.0.registers.read(register))
    }

    /// Sets a counter's offset.
    pub fn set(&mut self, counter: Counter, offset: u64) -> Result<(), Error> {
        let register = self.register(counter)?;
        self.0.registers.write(register, offset);
        self.0.registers.synchronise();
        Ok(())
    }

    /// What a guest would read now. Keep it when switching the guest out.
    pub fn guest_count(&mut self, counter: Counter) -> Result<u64, Error> {
        let offset = self.get(counter)?;
        Ok(self.0.read(counter)?.wrapping_sub(offset))
    }

    /// Sets the offset so that a guest would read `count` now. Use it when switching a guest in.
    pub fn set_guest_count(&mut self, counter: Counter, count: u64) -> Result<(), Error> {
        let real = self.0.read(counter)?;
        self.set(counter, real.wrapping_sub(count))
    }

    fn register(&self, counter: Counter) -> Result<Register, Error> {
        self.0.check(counter.into())?;
        let exists = self.0.counters_with_offsets().contains(counter);
        exists.then_some(Register::Amevcntvoff(counter)).ok_or(Error::NoOffset(counter))
    }
}
