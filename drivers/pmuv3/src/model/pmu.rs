//! A core's PMU: it filters, wraps, chains, freezes and raises its interrupt.

use core::cell::RefCell;

use crate::fields::{Pmcr, Pmevtyper};
use crate::{
    CounterMask, Event, Features, Identity, Index, Levels, Register, Registers, Slot, Version,
};

const CYCLES: usize = Slot::Cycles.number() as usize;
const INSTRUCTIONS: usize = Slot::Instructions.number() as usize;
const COUNTERS: usize = INSTRUCTIONS + 1;
const LOWER_HALF: u64 = u32::MAX as u64;
/// What a register holds where the architecture says that it resets to an unknown value.
const UNKNOWN: u64 = 0xa5a5_a5a5_a5a5_a5a5;

/// A core's PMU. A shared reference to it implements [`Registers`], so that a test can make events
/// happen while the driver holds it.
///
/// It does not model thresholds, EL0's permissions or what MDCR prohibits.
#[derive(Debug)]
pub struct CoreModel(RefCell<State>);

#[derive(Debug)]
struct State {
    identity: Identity,
    event_counters: u8,
    pmceid: [u64; 2],
    pmmir: u64,
    level: Levels,
    background: Option<(Event, u64)>,
    undefined_access: Option<Register>,
    held: Held,
}

/// What is lost when the power goes.
#[derive(Debug)]
struct Held {
    control: Pmcr,
    enabled: u64,
    overflowed: u64,
    interrupts: u64,
    prescaler: u64,
    selector: u64,
    user_access: u64,
    user_counters: u64,
    types: [u64; COUNTERS],
    counts: [u64; COUNTERS],
}

impl Held {
    const RESET: Self = Self {
        control: Pmcr::new().with_d(true).with_lp(true),
        enabled: UNKNOWN,
        overflowed: UNKNOWN,
        interrupts: UNKNOWN,
        prescaler: 0,
        selector: 0x15,
        user_access: 0x5,
        user_counters: UNKNOWN,
        types: [UNKNOWN; COUNTERS],
        counts: [UNKNOWN & LOWER_HALF; COUNTERS],
    };
}

impl CoreModel {
    /// A core just out of reset, at Non-secure EL1, that implements every common event.
    pub const fn new(identity: Identity, event_counters: u8) -> Self {
        Self(RefCell::new(State {
            identity,
            event_counters: if event_counters < Index::LIMIT {
                event_counters
            } else {
                Index::LIMIT
            },
            pmceid: [u64::MAX; 2],
            pmmir: 0,
            level: Levels::NON_SECURE_EL1,
            background: None,
            undefined_access: None,
            held: Held::RESET,
        }))
    }

    /// Sets what PMCEID0 and PMCEID1 say.
    pub fn with_pmceid(mut self, pmceid0: u64, pmceid1: u64) -> Self {
        self.0.get_mut().pmceid = [pmceid0, pmceid1];
        self
    }

    /// Sets what PMMIR says.
    pub fn with_pmmir(mut self, pmmir: crate::fields::Pmmir) -> Self {
        self.0.get_mut().pmmir = pmmir.into();
        self
    }

    /// Moves to `level`, which should be a single one.
    pub fn enter(&self, level: Levels) {
        self.0.borrow_mut().level = level;
    }

    /// Makes `event` happen `times` times.
    pub fn happen(&self, event: Event, times: u64) {
        self.0.borrow_mut().happen(event, times, u64::MAX);
    }

    /// Makes `event` happen `times` times after every register access, as on a core that does not
    /// stand still while it is read.
    pub fn happen_between_accesses(&self, event: Event, times: u64) {
        self.0.borrow_mut().background = Some((event, times));
    }

    /// Cuts the power and brings it back.
    pub fn reset(&self) {
        self.0.borrow_mut().held = Held::RESET;
    }

    /// Whether the overflow interrupt is asserted.
    pub fn interrupt(&self) -> bool {
        let state = self.0.borrow();
        let held = &state.held;
        held.control.e() && held.overflowed & held.interrupts & state.present() != 0
    }

    /// The first register touched that this core lacks. Hardware would have taken an exception.
    pub fn undefined_access(&self) -> Option<Register> {
        self.0.borrow().undefined_access
    }
}

impl Registers for &CoreModel {
    fn identify(&mut self) -> Option<Identity> {
        Some(self.0.borrow().identity)
    }

    fn read(&mut self, register: Register) -> u64 {
        let mut state = self.0.borrow_mut();
        let value = state.read(register) & state.visible_bits(register);
        state.after_access(register);
        value
    }

    fn write(&mut self, register: Register, value: u64) {
        let mut state = self.0.borrow_mut();
        let value = value & state.visible_bits(register);
        state.write(register, value);
        state.after_access(register);
    }

    fn synchronize(&mut self) {}
}

impl State {
    fn present(&self) -> u64 {
        let instructions = u64::from(self.identity.instruction_counter) << INSTRUCTIONS;
        CounterMask::events(self.event_counters).0 | 1 << CYCLES | instructions
    }

    fn visible_bits(&self, register: Register) -> u64 {
        match register {
            Register::Pmceid0 | Register::Pmceid1 if self.identity.version == Version::V3 => {
                LOWER_HALF
            }
            Register::Pmccntr | Register::Pmceid0 | Register::Pmceid1 => u64::MAX,
            Register::Pmevcntr(_) if self.identity.version < Version::V3p5 => LOWER_HALF,
            Register::Pmevtyper(_) if self.identity.version == Version::V3 => LOWER_HALF & !0xfc00,
            _ if self.identity.features.contains(Features::AARCH32) => LOWER_HALF,
            _ => u64::MAX,
        }
    }

    fn after_access(&mut self, register: Register) {
        let exists = match register {
            Register::Pmevcntr(index) | Register::Pmevtyper(index) => {
                index.get() < self.event_counters
            }
            Register::Pmicntr | Register::Pmicfiltr => self.identity.instruction_counter,
            Register::Pmmir => self.identity.version >= Version::V3p4,
            Register::Pmuacr => self.identity.has_in_aarch64(Version::V3p9),
            _ => true,
        };
        if !exists {
            self.undefined_access.get_or_insert(register);
        }
        if let Some((event, times)) = self.background {
            self.happen(event, times, u64::MAX);
        }
    }

    /// The storage behind a register that holds what is written to it.
    fn plain(&mut self, register: Register) -> Option<&mut u64> {
        let held = &mut self.held;
        Some(match register {
            Register::Pmselr => &mut held.selector,
            Register::Pmuserenr => &mut held.user_access,
            Register::Pmuacr => &mut held.user_counters,
            Register::Pmccntr => &mut held.counts[CYCLES],
            Register::Pmccfiltr => &mut held.types[CYCLES],
            Register::Pmicntr => &mut held.counts[INSTRUCTIONS],
            Register::Pmicfiltr => &mut held.types[INSTRUCTIONS],
            Register::Pmevcntr(index) => &mut held.counts[usize::from(index.get())],
            Register::Pmevtyper(index) => &mut held.types[usize::from(index.get())],
            _ => return None,
        })
    }

    fn read(&mut self, register: Register) -> u64 {
        match register {
            Register::Pmcr => self.held.control.with_n(self.event_counters).into(),
            Register::Pmcntenset | Register::Pmcntenclr => self.held.enabled & self.present(),
            Register::Pmovsset | Register::Pmovsclr => self.held.overflowed & self.present(),
            Register::Pmintenset | Register::Pmintenclr => self.held.interrupts & self.present(),
            Register::Pmceid0 => self.pmceid[0],
            Register::Pmceid1 => self.pmceid[1],
            Register::Pmmir => self.pmmir,
            _ => self.plain(register).map_or(0, |value| *value),
        }
    }

    fn write(&mut self, register: Register, value: u64) {
        match register {
            Register::Pmcr => self.write_control(Pmcr::from_bits(value)),
            Register::Pmcntenset => self.held.enabled |= value,
            Register::Pmcntenclr => self.held.enabled &= !value,
            Register::Pmovsset => self.held.overflowed |= value,
            Register::Pmovsclr => self.held.overflowed &= !value,
            Register::Pmintenset => self.held.interrupts |= value,
            Register::Pmintenclr => self.held.interrupts &= !value,
            Register::Pmswinc => self.happen(Event::SW_INCR, 1, value),
            _ => {
                if let Some(held) = self.plain(register) {
                    *held = value;
                }
            }
        }
    }

    fn write_control(&mut self, control: Pmcr) {
        if control.p() {
            self.held.counts[..CYCLES].fill(0);
        }
        if control.c() {
            self.held.counts[CYCLES] = 0;
        }
        self.held.control = control.with_p(false).with_c(false);
    }

    fn counts_now(&self, counter: usize, event: Event) -> bool {
        let event_type = Pmevtyper::from_bits(self.held.types[counter]);
        let counted = match counter {
            CYCLES => Event::CPU_CYCLES,
            INSTRUCTIONS => Event::INST_RETIRED,
            _ => event_type.event(),
        };
        self.held.control.e()
            && (self.held.enabled & self.present()) >> counter & 1 == 1
            && counted == event
            && event_type.filter().levels(self.identity.features).intersects(self.level)
    }

    /// The count at which a counter sets its overflow flag.
    fn overflow_point(&self, counter: usize) -> u128 {
        let long = match counter {
            CYCLES => self.held.control.lc(),
            INSTRUCTIONS => true,
            _ => self.held.control.lp() && self.identity.version >= Version::V3p5,
        };
        1 << if long { 64 } else { 32 }
    }

    fn happen(&mut self, event: Event, times: u64, among: u64) {
        let counts =
            |counter: &usize| among >> counter & 1 == 1 && self.counts_now(*counter, event);
        let counting = (0..COUNTERS).filter(counts).fold(0u64, |mask, counter| mask | 1 << counter);
        let counting = (0..COUNTERS).filter(move |counter| counting >> counter & 1 == 1);
        let until_frozen = self.events_until_frozen(counting.clone());
        for counter in counting {
            let times =
                if counter == CYCLES { self.divide(times) } else { times.min(until_frozen) };
            self.add(counter, times);
        }
    }

    /// What the cycle counter gains in so many cycles.
    fn divide(&mut self, cycles: u64) -> u64 {
        if !self.held.control.d() || self.held.control.lc() {
            return cycles;
        }
        let carried = self.held.prescaler + cycles % 64;
        self.held.prescaler = carried % 64;
        cycles / 64 + carried / 64
    }

    fn events_until_frozen(&self, counting: impl Iterator<Item = usize>) -> u64 {
        if !self.held.control.fzo() || self.identity.version < Version::V3p7 {
            return u64::MAX;
        }
        if self.held.overflowed & self.present() & !(1 << CYCLES) != 0 {
            return 0;
        }
        let room = |counter| {
            let point = self.overflow_point(counter);
            point - u128::from(self.held.counts[counter]) % point
        };
        let least = counting.filter(|counter| *counter != CYCLES).map(room).min();
        least.and_then(|room| room.try_into().ok()).unwrap_or(u64::MAX)
    }

    fn add(&mut self, counter: usize, times: u64) {
        let point = self.overflow_point(counter);
        let before = self.held.counts[counter];
        let overflows = ((u128::from(before) % point + u128::from(times)) / point) as u64;
        let is_narrow = counter < CYCLES && self.identity.version < Version::V3p5;
        let width = if is_narrow { LOWER_HALF } else { u64::MAX };
        self.held.counts[counter] = before.wrapping_add(times) & width;
        if overflows == 0 {
            return;
        }
        self.held.overflowed |= 1 << counter;
        let can_carry = counter.is_multiple_of(2) && counter + 1 < CYCLES && point == 1 << 32;
        if can_carry && self.counts_now(counter + 1, Event::CHAIN) {
            self.add(counter + 1, overflows);
        }
    }
}
