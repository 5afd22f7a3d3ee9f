//! A counter that interrupts after every so many events.

use super::{Counter, Pmu};
use crate::{Error, Register, Registers, Request};

/// A counter with a sampling period. Made by [`Pmu::add_sampler`].
///
/// It never changes and touches only its own counter, so an interrupt handler needs no lock and
/// no access to the [`Pmu`].
///
/// ```
/// # use hwtally_pmuv3::{model::CoreModel, Event, Features, Identity, Pmu, Version};
/// # let core = CoreModel::new(Identity::new(Version::V3p1, Features::EL3), 6);
/// let mut pmu = Pmu::new(&core)?;
/// let sampler = pmu.add_sampler(Event::CPU_CYCLES, 10_000)?;
/// pmu.start(&[sampler.counter()]);
/// core.happen(Event::CPU_CYCLES, 10_020);
///
/// // In the handler of the PMU's interrupt:
/// assert!(sampler.on_overflow(&mut &core, |events| assert_eq!(events, 10_020)));
/// # Ok::<(), hwtally_pmuv3::Error>(())
/// ```
#[derive(Debug, PartialEq, Eq)]
#[must_use = "the hardware stays taken until the counter is removed"]
pub struct Sampler {
    counter: Counter,
    period: u64,
    preload: u64,
    /// How many events one count stands for.
    scale: u64,
}

impl<R: Registers> Pmu<R> {
    /// Sets up a stopped counter that asserts the PMU's interrupt after every `period` counts.
    ///
    /// The return from the handler is counted, so a period of a few hundred cycles or instructions
    /// leaves the interrupted code no time to run.
    pub fn add_sampler(
        &mut self,
        request: impl Into<Request>,
        period: u64,
    ) -> Result<Sampler, Error> {
        let request = request.into();
        let counter = self.add(request)?;
        match counter.preload(period) {
            Ok(preload) => {
                counter.store(&mut self.registers, preload);
                self.set_interrupt(&counter, true);
                Ok(Sampler {
                    counter,
                    period,
                    preload,
                    scale: if request.divided { 64 } else { 1 },
                })
            }
            Err(error) => {
                self.remove(counter);
                Err(error)
            }
        }
    }
}

impl Sampler {
    /// The counter, for [`Pmu::start`] and [`Pmu::stop`].
    pub const fn counter(&self) -> &Counter {
        &self.counter
    }

    /// The counter, for [`Pmu::remove`].
    pub const fn into_counter(self) -> Counter {
        self.counter
    }

    /// If this counter has overflowed: calls `sample`, begins the next period, withdraws the
    /// interrupt and returns `true`. The counter is stopped while `sample` runs.
    ///
    /// `sample` is given the events since the last sample. They exceed the period by those that
    /// came before the handler ran, as while interrupts were masked.
    pub fn on_overflow(&self, registers: &mut impl Registers, sample: impl FnOnce(u64)) -> bool {
        let slot = self.counter.slot;
        if registers.read(Register::Pmovsclr) & slot.overflow_mask().0 == 0 {
            return false;
        }
        let running = registers.read(Register::Pmcntenset) & slot.mask().0;
        registers.write(Register::Pmcntenclr, running);
        let overshoot = self.counter.load(registers);
        sample(self.period.saturating_add(overshoot).saturating_mul(self.scale));
        self.counter.store(registers, self.preload);
        registers.synchronize();
        registers.write(Register::Pmcntenset, running);
        registers.synchronize();
        true
    }
}
