//! A performance monitor in software, for testing code that drives one.
//!
//! Its counters select events through MMCR1, obey the freeze bits of MMCR0 and MMCR2 and the run
//! latch, wrap at 32 bits, and raise alerts. Marking, thresholds and the qualifiers that all
//! counters share are not modelled.

pub use crate::alert::State;
use crate::encode::selector;
use crate::register::{mmcr0, mmcr2};
use crate::{Code, Generation, Pmc, Registers, Spr};

const NEGATIVE: u64 = 1 << 31;

/// One hardware thread's performance monitor.
#[derive(Clone, Debug)]
pub struct Model {
    generation: Generation,
    controls: [u64; 11],
    counters: [u32; 6],
    cycles_per_access: u64,
}

impl Model {
    /// A monitor with its counters frozen and the run latch set.
    pub fn new(generation: Generation) -> Self {
        let mut model =
            Self { generation, controls: [0; 11], counters: [0; 6], cycles_per_access: 0 };
        model.write(Spr::Mmcr0, mmcr0::FC.mask());
        model.write(Spr::Ctrl, 1);
        model
    }

    /// Lets this many of [`Code::RUN_CYCLES`] pass in the kernel before each register access, so
    /// that a counter can move, or wrap, between two of them.
    pub fn set_cycles_per_access(&mut self, cycles: u64) {
        self.cycles_per_access = cycles;
    }

    /// Makes the event `code` occur `times` times. Returns how many came before any freeze of all
    /// counters, whether or not one was counting this event.
    pub fn occur(&mut self, state: State, code: Code, times: u64) -> u64 {
        let control = self.peek(Spr::Mmcr0);
        if mmcr0::FC.is_set(control) {
            return 0;
        }
        let counting = Pmc::ALL.map(|pmc| self.selects(pmc, code) && !self.is_frozen(pmc, state));
        let counters = || Pmc::ALL.into_iter().filter(|pmc| counting[pmc.index()]);
        let until_condition = counters().filter_map(|pmc| self.until_condition(pmc)).min();
        let condition = until_condition.filter(|&needed| needed <= times);
        let counted = condition.filter(|_| mmcr0::FCECE.is_set(control)).unwrap_or(times);
        for pmc in counters() {
            self.counters[pmc.index()] = self.counters[pmc.index()].wrapping_add(counted as u32);
        }
        if condition.is_some() {
            self.raise_condition();
        }
        counted
    }

    /// A register's value, without the time that an access takes.
    pub fn peek(&self, register: Spr) -> u64 {
        match place(register) {
            Place::Control(index) => self.controls[index],
            Place::Counter(index) => self.counters[index].into(),
        }
    }

    fn poke(&mut self, register: Spr, value: u64) {
        match place(register) {
            Place::Control(index) => self.controls[index] = value,
            Place::Counter(index) => self.counters[index] = value as u32,
        }
    }

    fn selects(&self, counter: Pmc, code: Code) -> bool {
        if !counter.is_programmable() {
            return code.counter() == Some(counter);
        }
        let selected = self.peek(Spr::Mmcr1) & selector(self.generation, Code(u64::MAX), counter);
        code.counter().is_none_or(|named| named == counter)
            && selected != 0
            && selected == selector(self.generation, code, counter)
    }

    fn is_frozen(&self, counter: Pmc, state: State) -> bool {
        let (all, each, k) = (self.peek(Spr::Mmcr0), self.peek(Spr::Mmcr2), counter.index());
        let (for_all, for_each) = match state {
            State::User => (mmcr0::FCP, mmcr2::FCP[k]),
            State::Kernel => (mmcr0::FCS, mmcr2::FCS[k]),
            State::Hypervisor => (mmcr0::FCH, mmcr2::FCH[k]),
        };
        let bank = if counter.is_programmable() { mmcr0::FC14 } else { mmcr0::FC56 };
        let needs_latch = mmcr2::FCWAIT[k].is_set(each)
            || !(counter.is_programmable() || mmcr0::C56RUN.is_set(all));
        let idle = self.peek(Spr::Ctrl) & 1 == 0;
        for_all.is_set(all) || for_each.is_set(each) || bank.is_set(all) || (needs_latch && idle)
    }

    /// The events left until this counter is negative, if that is an enabled condition.
    fn until_condition(&self, counter: Pmc) -> Option<u64> {
        let enable = if counter == Pmc::Pmc1 { mmcr0::PMC1CE } else { mmcr0::PMCJCE };
        let left = NEGATIVE.saturating_sub(self.peek(Spr::Pmc(counter)));
        enable.is_set(self.peek(Spr::Mmcr0)).then_some(left)
    }

    fn raise_condition(&mut self) {
        let mut control = self.peek(Spr::Mmcr0);
        if mmcr0::FCECE.is_set(control) {
            control |= mmcr0::FC.mask();
        }
        if mmcr0::PMAE.is_set(control) {
            control = control & !mmcr0::PMAE.mask() | mmcr0::PMAO.mask();
        }
        self.poke(Spr::Mmcr0, control);
    }
}

impl Registers for Model {
    fn read(&mut self, register: Spr) -> u64 {
        self.occur(State::Kernel, Code::RUN_CYCLES, self.cycles_per_access);
        self.peek(register)
    }

    fn write(&mut self, register: Spr, value: u64) {
        self.occur(State::Kernel, Code::RUN_CYCLES, self.cycles_per_access);
        self.poke(register, value);
        // The condition is a level, not an edge: a counter that is already negative meets it.
        if Pmc::ALL.into_iter().any(|pmc| self.until_condition(pmc) == Some(0)) {
            self.raise_condition();
        }
    }
}

enum Place {
    Control(usize),
    Counter(usize),
}

fn place(register: Spr) -> Place {
    Place::Control(match register {
        Spr::Mmcr0 => 0,
        Spr::Mmcr1 => 1,
        Spr::Mmcr2 => 2,
        Spr::Mmcr3 => 3,
        Spr::Mmcra => 4,
        Spr::Sier => 5,
        Spr::Sier2 => 6,
        Spr::Siar => 7,
        Spr::Sdar => 8,
        Spr::Ctrl => 9,
        Spr::Sier3 => 10,
        Spr::Pmc(counter) => return Place::Counter(counter.index()),
    })
}
