//! What Linux's perf driver does to the monitor, faults and all.

use super::{Model, Signal};
use crate::event::{COUNTERS, FILTERED_CODE};
use crate::registers::{FilterSettings, Pmgc0, Pmlca};
use crate::{AxiFilter, Config, Counter, Encoding, FilterStyle, Register, Registers, Soc};

/// Why the kernel's driver did not put an event on a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The counter is taken, so the event is not scheduled.
    #[error("the counter is taken")]
    Busy,
    /// The real driver does not check this, and would index past the end of its table.
    #[error("counter {0} would corrupt the kernel's memory")]
    OutOfBounds(u8),
}

/// Linux's `imx9_ddr` driver over a [`Model`], for testing code that opens perf events.
///
/// It has the traps that [`Group::openings`](crate::Group::openings) avoids. Its overflow handler
/// takes no time, so it loses no events.
#[derive(Clone, Debug)]
pub struct KernelDriver {
    model: Model,
    encoding: Encoding,
    filters: FilterSettings,
    style: FilterStyle,
    taken: [bool; COUNTERS],
    /// What the overflow handler has moved out of each counter.
    carried: [u64; COUNTERS],
}

impl KernelDriver {
    /// The driver that uses `encoding`, with no events.
    pub fn new(soc: Soc, encoding: Encoding) -> Self {
        let mut model = Model::new(soc);
        for counter in Counter::all() {
            model.write(Register::Pmlca(counter), Pmlca::new().with_fc(true).into());
        }
        let style = soc.filter_style();
        let (taken, carried) = ([false; COUNTERS], [0; COUNTERS]);
        let filters = FilterSettings::new(style);
        let mut driver = Self { model, encoding, filters, style, taken, carried };
        driver.run();
        driver
    }

    /// Schedules an event and starts its counter from zero.
    pub fn add(&mut self, config: Config) -> Result<Counter, Refusal> {
        let code = config.config as u8;
        let counter = self.choose(code, (config.config >> self.encoding.counter_shift()) as u8)?;
        self.taken[counter.index()] = true;

        let kept = (1 << self.style.bits()) - 1;
        let filter = AxiFilter::new(config.config1 as u32, config.config2 as u32 & kept);
        self.filters.set_enabled(counter, code == FILTERED_CODE);
        self.filters.set_filter(counter, filter);
        self.filters.write_to(&mut self.model);

        self.take(counter);
        let control = Pmlca::new().with_event(code & 0x7f).with_ce(true);
        self.model.write(Register::Pmlca(counter), control.into());
        Ok(counter)
    }

    /// Stops a counter and frees it. Its count can still be taken.
    pub fn remove(&mut self, counter: Counter) {
        self.model.write(Register::Pmlca(counter), Pmlca::new().with_fc(true).into());
        self.taken[counter.index()] = false;
    }

    /// Returns what a counter has counted since it was last taken, and zeroes it.
    pub fn take(&mut self, counter: Counter) -> u64 {
        let mut count = u64::from(self.model.read(Register::Pmc(counter)));
        if counter == Counter::CYCLES {
            count |= u64::from(self.model.read(Register::Pmc0Upper)) << 32;
            self.model.write(Register::Pmc0Upper, 0);
        }
        self.model.write(Register::Pmc(counter), 0);
        count.wrapping_add(core::mem::take(&mut self.carried[counter.index()]))
    }

    /// Makes `signal` occur `times`, handling any overflows on the way.
    pub fn signal(&mut self, signal: Signal, mut times: u64) {
        loop {
            times = self.model.signal(signal, times);
            if !self.model.interrupt_pending() {
                return;
            }
            for counter in Counter::all() {
                self.carried[counter.index()] = self.take(counter);
            }
            self.run();
        }
    }

    fn choose(&self, code: u8, number: u8) -> Result<Counter, Refusal> {
        let named = Counter::new(number).map_err(|_| Refusal::OutOfBounds(number));
        let free = |counter: &Counter| !self.taken[counter.index()];
        let chosen = match (self.encoding, code, number) {
            (Encoding::Early, ..) => return named,
            (Encoding::Extended, 0, _) => Some(Counter::CYCLES),
            (Encoding::Extended, _, 0) => Counter::all().skip(1).find(free),
            (Encoding::Extended, ..) => Some(named?),
        };
        chosen.filter(free).ok_or(Refusal::Busy)
    }

    fn run(&mut self) {
        self.model.write(Register::Pmgc0, Pmgc0::new().with_pmie(true).with_fcece(true).into());
    }
}
