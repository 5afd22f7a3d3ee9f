//! A behavioural model of the monitor.
//!
//! It decodes register values with its own bit numbers, so that a slip in the driver's layouts
//! shows as a wrong count.

use crate::event::{COUNTERS, FILTERED_CODE};
use crate::{AxiFilter, Counter, Event, FilterStyle, Register, Registers, Soc};

const FAC: u32 = 1 << 31;
const PMIE: u32 = 1 << 30;
const FCECE: u32 = 1 << 29;
const FC: u32 = 1 << 31;
const CE: u32 = 1 << 26;

/// Something that happens in the DDR controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// An event that no filter applies to, such as [`Event::CYCLES`].
    Event(Event),
    /// A beat of read data.
    ReadBeat {
        /// The transfer's AXI ID.
        id: u32,
    },
    /// A beat of write data.
    WriteBeat {
        /// The transfer's AXI ID.
        id: u32,
    },
    /// A read transaction.
    ReadTransaction {
        /// The transfer's AXI ID.
        id: u32,
    },
    /// A write transaction.
    WriteTransaction {
        /// The transfer's AXI ID.
        id: u32,
    },
}

/// The monitor's registers and counters: they wrap, carry, filter, freeze and interrupt.
///
/// Signals are independent: a read beat does not imply `ddrc_pm_0`, nor a cycle. What a filtered
/// event counts while its filter is disabled is not known; here it counts nothing.
#[derive(Clone, Debug)]
pub struct Model {
    soc: Soc,
    pmcfg: [u32; 6],
    pmgc0: u32,
    pmlca: [u32; COUNTERS],
    counts: [u64; COUNTERS],
    interrupt: bool,
    background: Option<(Signal, u64)>,
}

impl Model {
    /// A monitor with every register zero.
    pub const fn new(soc: Soc) -> Self {
        Self {
            soc,
            pmcfg: [0; 6],
            pmgc0: 0,
            pmlca: [0; COUNTERS],
            counts: [0; COUNTERS],
            interrupt: false,
            background: None,
        }
    }

    /// Makes `signal` occur `times`, and returns how many of those found all the counters frozen.
    ///
    /// To model an interrupt handler that takes no time, run it and then signal those again.
    pub fn signal(&mut self, signal: Signal, times: u64) -> u64 {
        if self.pmgc0 & FAC != 0 {
            return times;
        }
        let mut listening = [false; COUNTERS];
        for counter in Counter::all() {
            listening[counter.index()] = self.listens(counter, signal);
        }
        let listeners = Counter::all().filter(|counter| listening[counter.index()]);
        let freeze = listeners.clone().filter_map(|counter| self.until_freeze(counter)).min();
        let freeze = freeze.filter(|after| *after <= times);
        let counted = freeze.unwrap_or(times);
        for counter in listeners {
            let count = &mut self.counts[counter.index()];
            *count = count.wrapping_add(counted) & all_ones(counter);
        }
        if freeze.is_some() {
            self.pmgc0 |= FAC;
            self.interrupt = self.pmgc0 & PMIE != 0;
        }
        times - counted
    }

    /// Makes `signal` occur `times` after every register access, as the controller does not wait
    /// for software. Zero times turns that off.
    pub fn set_background(&mut self, signal: Signal, times: u64) {
        self.background = Some((signal, times));
    }

    /// Whether the overflow interrupt is raised.
    pub const fn interrupt_pending(&self) -> bool {
        self.interrupt
    }

    fn listens(&self, counter: Counter, signal: Signal) -> bool {
        let control = self.pmlca[counter.index()];
        let code = (control >> 16) as u8 & 0x7f;
        if control & FC != 0 {
            return false;
        }
        match signal {
            Signal::Event(Event::CYCLES) => counter == Counter::CYCLES,
            _ if counter == Counter::CYCLES => false,
            Signal::Event(event) => {
                !event.is_filterable(self.soc) && Event::from_code(code, Some(counter)) == Ok(event)
            }
            _ => code == FILTERED_CODE && self.filter_passes(counter, signal),
        }
    }

    fn filter_passes(&self, counter: Counter, signal: Signal) -> bool {
        use FilterStyle::{PerCounter, Shared};
        let style = self.soc.filter_style();
        let (enable_bit, id) = match (style, counter.number(), signal) {
            (Shared, 2, Signal::ReadTransaction { id }) => (31, id),
            (Shared, 3, Signal::WriteTransaction { id }) => (30, id),
            (Shared, 4, Signal::ReadBeat { id }) => (29, id),
            (PerCounter, 2, Signal::WriteBeat { id }) => (31, id),
            (PerCounter, 3..=5, Signal::ReadBeat { id }) => (30, id),
            _ => return false,
        };
        let own = self.pmcfg[counter.index()];
        let filter = match style {
            Shared => AxiFilter::new(self.pmcfg[1], self.pmcfg[0] & 0x3_ffff),
            PerCounter => AxiFilter::new(own >> 16, own & 0x3ff),
        };
        self.pmcfg[0] >> enable_bit & 1 == 1 && filter.passes(id)
    }

    /// How many more events it takes for the counter's top bit to rise, if that would freeze.
    fn until_freeze(&self, counter: Counter) -> Option<u64> {
        let armed = self.pmgc0 & FCECE != 0 && self.pmlca[counter.index()] & CE != 0;
        let last_below = all_ones(counter) >> 1;
        let distance = last_below.wrapping_sub(self.counts[counter.index()]) & all_ones(counter);
        distance.checked_add(1).filter(|_| armed)
    }

    fn pass_time(&mut self) {
        if let Some((signal, times)) = self.background {
            self.signal(signal, times);
        }
    }
}

fn all_ones(counter: Counter) -> u64 {
    if counter == Counter::CYCLES { u64::MAX } else { u32::MAX.into() }
}

impl Registers for Model {
    fn read(&mut self, register: Register) -> u32 {
        let value = match register {
            Register::Pmgc0 => self.pmgc0,
            Register::Pmlca(counter) => self.pmlca[counter.index()],
            Register::Pmc(counter) => self.counts[counter.index()] as u32,
            Register::Pmc0Upper => (self.counts[0] >> 32) as u32,
            pmcfg => self.pmcfg[pmcfg.offset() / 4],
        };
        self.pass_time();
        value
    }

    fn write(&mut self, register: Register, value: u32) {
        let lower = u64::from(u32::MAX);
        match register {
            Register::Pmgc0 => {
                self.pmgc0 = value;
                self.interrupt &= value & (FAC | PMIE) == FAC | PMIE;
            }
            Register::Pmlca(counter) => self.pmlca[counter.index()] = value,
            Register::Pmc(counter) => {
                let count = &mut self.counts[counter.index()];
                *count = *count & !lower | u64::from(value);
            }
            Register::Pmc0Upper => self.counts[0] = self.counts[0] & lower | u64::from(value) << 32,
            pmcfg => self.pmcfg[pmcfg.offset() / 4] = value,
        }
        self.pass_time();
    }
}
