//! A behavioural model of one core's AMU, for tests.
//!
//! It follows the same description of the architecture as the driver does, so it can show that code
//! obeys that description, not that the description is right.

use crate::counter::COUNTERS;
use crate::traps::Controls;
use crate::{Counter, CounterSet, ExecutionState, Group, Privilege, Register, Registers, Version};

/// What the modelled core has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Core {
    /// The AMU's version, if it has one.
    pub version: Option<Version>,
    /// The execution state.
    pub state: ExecutionState,
    /// MIDR.
    pub midr: u32,
    /// The system counter's rate in Hz.
    pub cntfrq: u32,
    /// The counters of group 1 that exist. Before AMUv1p1 there may be no gaps.
    pub group1: u16,
    /// Those of them that have an offset.
    pub group1_offsets: u16,
    /// Those of them whose event can be written. After a reset, counter n counts event 0x300 + n.
    pub group1_programmable: u16,
}

impl Core {
    /// An AArch64 core with AMUv1, no group 1, no errata and a 1 GHz system counter.
    pub const V1: Self = Self {
        version: Some(Version::V1),
        state: ExecutionState::Aarch64,
        midr: 0,
        cntfrq: 1_000_000_000,
        group1: 0,
        group1_offsets: 0,
        group1_programmable: 0,
    };
    /// The same with AMUv1p1.
    pub const V1P1: Self = Self { version: Some(Version::V1p1), ..Self::V1 };
}

/// A stretch of time awake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Its length by the system counter.
    pub ticks: u64,
    /// The core's clock cycles.
    pub cycles: u64,
    /// Instructions retired.
    pub instructions: u64,
    /// Cycles stalled on memory.
    pub stalls: u64,
}

/// An access that a real core would not have carried out as asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The register does not exist, or this level may not access it so.
    Undefined(Register),
    /// The value or event of a counter was written before it was known to be disabled.
    Unpredictable(Register),
    /// The access trapped to this exception level.
    Trap(Register, u8),
}

/// The AMU's registers and counters. A faulting access does nothing, and is remembered.
#[derive(Clone, Debug)]
pub struct Model {
    core: Core,
    privilege: Privilege,
    controls: Controls,
    cntpct: u64,
    fault: Option<Fault>,
    state: State,
}

/// What a reset clears.
#[derive(Clone, Debug, Default)]
struct State {
    amcr: u64,
    amuserenr: u64,
    enabled: CounterSet,
    /// The counters that have been enabled at any time since the last synchronisation.
    maybe_enabled: CounterSet,
    counts: [u64; COUNTERS],
    events: [Option<u16>; COUNTERS],
    offsets: [u64; COUNTERS],
}

impl Model {
    /// A core just out of reset, running with `privilege`, where no higher level traps anything.
    pub fn new(core: Core, privilege: Privilege) -> Self {
        let (controls, state) = Default::default();
        Self { core, privilege, controls, cntpct: 0, fault: None, state }
    }

    /// Moves to another exception level.
    pub fn enter(&mut self, privilege: Privilege) {
        self.privilege = privilege;
        self.synchronise();
    }

    /// Sets the higher levels' traps and offset enables.
    pub fn set_controls(&mut self, controls: Controls) {
        self.controls = controls;
    }

    /// Lets time pass with the core awake.
    pub fn run(&mut self, work: Work) {
        self.cntpct = self.cntpct.wrapping_add(work.ticks);
        self.signal(0x0011, work.cycles);
        self.signal(0x4004, work.ticks);
        self.signal(0x0008, work.instructions);
        self.signal(0x4005, work.stalls);
    }

    /// Lets time pass in WFI, where nothing counts.
    pub fn sleep(&mut self, ticks: u64) {
        self.cntpct = self.cntpct.wrapping_add(ticks);
    }

    /// Makes the PMU event `event` occur `times`.
    pub fn signal(&mut self, event: u16, times: u64) {
        for counter in self.state.enabled.iter() {
            if self.event(counter) == event {
                let count = &mut self.state.counts[counter.index()];
                *count = count.wrapping_add(times);
            }
        }
    }

    /// Resets the AMU, as a loss of power does. The system counter runs on.
    pub fn reset(&mut self) {
        self.state = State::default();
    }

    /// The first access that faulted.
    pub const fn fault(&self) -> Option<Fault> {
        self.fault
    }

    fn counters(&self) -> CounterSet {
        CounterSet::GROUP0 | CounterSet::from_mask(Group::Auxiliary, self.core.group1)
    }

    fn event(&self, counter: Counter) -> u16 {
        let chosen = counter.architected_event().or(self.state.events[counter.index()]);
        chosen.unwrap_or(0x300 + u16::from(counter.number()))
    }

    fn is_v1p1(&self) -> bool {
        self.core.version >= Some(Version::V1p1)
    }

    fn exists(&self, register: Register) -> bool {
        let encoded = match self.core.state {
            ExecutionState::Aarch64 => register.a64().is_some(),
            ExecutionState::Aarch32 => register.a32().is_some(),
        };
        let implemented = match register {
            Register::Amcg1idr => self.is_v1p1(),
            Register::Amcntenclr(group) | Register::Amcntenset(group) => {
                self.counters().mask(group) != 0
            }
            Register::Amevcntr(n) | Register::Amevtyper(n) => self.counters().contains(n),
            Register::Amevcntvoff(n) => {
                let group1 = CounterSet::from_mask(Group::Auxiliary, self.core.group1_offsets);
                let with_offsets = (CounterSet::GROUP0 | group1) & self.counters();
                self.is_v1p1() && self.privilege.level() >= 2 && with_offsets.contains(n)
            }
            _ => true,
        };
        self.core.version.is_some() && encoded && implemented
    }

    fn check_read(&self, register: Register) -> Result<(), Fault> {
        if !self.exists(register) {
            return Err(Fault::Undefined(register));
        }
        let trap = self.controls.read_trap(self.privilege, register, self.state.amuserenr & 1 == 1);
        trap.map_or(Ok(()), |level| Err(Fault::Trap(register, level)))
    }

    fn check_write(&self, register: Register) -> Result<(), Fault> {
        let writable = match register {
            Register::Amcfgr | Register::Amcgcr | Register::Amcg1idr => false,
            Register::Amevtyper(counter) if counter.group() == Group::Architected => false,
            Register::Amuserenr => self.privilege.level() >= 1,
            Register::Amevcntvoff(_) => true,
            _ => self.privilege.is_highest(),
        };
        if !writable {
            return Err(Fault::Undefined(register));
        }
        self.check_read(register)?;
        match register {
            Register::Amevcntr(n) | Register::Amevtyper(n)
                if self.state.maybe_enabled.contains(n) =>
            {
                Err(Fault::Unpredictable(register))
            }
            _ => Ok(()),
        }
    }

    fn faults(&mut self, outcome: Result<(), Fault>) -> bool {
        self.fault = self.fault.or(outcome.err());
        outcome.is_err()
    }

    fn visible_count(&self, counter: Counter) -> u64 {
        let hidden = self.state.amcr >> 17 & 1 == 1 && !self.privilege.is_highest();
        let count = self.state.counts[counter.index()];
        if hidden && counter.group() == Group::Auxiliary {
            0
        } else if self.controls.offsets_apply(self.privilege) {
            count.wrapping_sub(self.state.offsets[counter.index()])
        } else {
            count
        }
    }
}

impl Registers for Model {
    fn state(&self) -> ExecutionState {
        self.core.state
    }

    fn privilege(&self) -> Privilege {
        self.privilege
    }

    /// The other fields are all ones, so that reading the wrong field shows.
    fn pfr0(&mut self) -> u64 {
        let field = self.core.version.map_or(0, |version| version as u64 + 1);
        match self.core.state {
            ExecutionState::Aarch64 => 0xffff_0fff_ffff_ffff | field << 44,
            ExecutionState::Aarch32 => 0xff0f_ffff | field << 20,
        }
    }

    fn midr(&mut self) -> u32 {
        self.core.midr
    }

    fn cntfrq(&mut self) -> u32 {
        self.core.cntfrq
    }

    fn cntpct(&mut self) -> u64 {
        self.cntpct
    }

    fn read(&mut self, register: Register) -> u64 {
        if self.faults(self.check_read(register)) {
            return 0;
        }
        let group1 = u64::from(self.counters().extent(Group::Auxiliary));
        match register {
            Register::Amcr => self.state.amcr,
            Register::Amcfgr => u64::from(group1 > 0) << 28 | 1 << 24 | 63 << 8 | (3 + group1),
            Register::Amcgcr => group1 << 8 | 4,
            Register::Amuserenr => self.state.amuserenr,
            Register::Amcg1idr => {
                u64::from(self.core.group1_offsets & self.core.group1) << 16
                    | u64::from(self.core.group1)
            }
            Register::Amcntenclr(group) | Register::Amcntenset(group) => {
                self.state.enabled.mask(group).into()
            }
            Register::Amevcntr(counter) => self.visible_count(counter),
            Register::Amevtyper(counter) => self.event(counter).into(),
            Register::Amevcntvoff(counter) => self.state.offsets[counter.index()],
        }
    }

    fn write(&mut self, register: Register, value: u64) {
        if self.faults(self.check_write(register)) {
            return;
        }
        let (counters, amcr_bits) = (self.counters(), 1 << 10 | u64::from(self.is_v1p1()) << 17);
        let named = |group| CounterSet::from_mask(group, value as u16) & counters;
        let state = &mut self.state;
        match register {
            Register::Amcr => state.amcr = value & amcr_bits,
            Register::Amuserenr => state.amuserenr = value & 1,
            Register::Amcntenclr(group) => state.enabled = state.enabled - named(group),
            Register::Amcntenset(group) => state.enabled = state.enabled | named(group),
            Register::Amevcntr(counter) => state.counts[counter.index()] = value,
            Register::Amevtyper(counter) => {
                let programmable = self.core.group1_programmable >> counter.number() & 1 == 1;
                state.events[counter.index()] = programmable.then_some(value as u16);
            }
            Register::Amevcntvoff(counter) => state.offsets[counter.index()] = value,
            Register::Amcfgr | Register::Amcgcr | Register::Amcg1idr => {}
        }
        state.maybe_enabled = state.maybe_enabled | state.enabled;
    }

    fn synchronise(&mut self) {
        self.state.maybe_enabled = self.state.enabled;
    }
}
