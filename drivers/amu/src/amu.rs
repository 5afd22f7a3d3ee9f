//! Finds out what a core has, and reads it.

use crate::counter::COUNTERS;
use crate::register::{AMCR_CG1RZ, AMUSERENR_EN};
use crate::{
    Control, Counter, CounterSet, Erratum, Error, ExecutionState, Group, Offsets, Register,
    Registers, Snapshot,
};

/// The version of the architecture that a core implements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Version {
    /// FEAT_AMUv1.
    V1,
    /// FEAT_AMUv1p1, which adds virtual offsets and gaps in group 1.
    V1p1,
}

impl Version {
    /// The version in ID_AA64PFR0_EL1, or in ID_PFR0 for AArch32. A later version than this crate
    /// knows includes the earlier ones, so it is given as the latest known.
    pub const fn from_pfr0(state: ExecutionState, pfr0: u64) -> Option<Self> {
        let shift = match state {
            ExecutionState::Aarch64 => 44,
            ExecutionState::Aarch32 => 20,
        };
        match pfr0 >> shift & 0xf {
            0 => None,
            1 => Some(Self::V1),
            _ => Some(Self::V1p1),
        }
    }
}

/// One core's AMU. It never touches a counter that does not exist.
#[derive(Debug)]
pub struct Amu<R> {
    pub(crate) registers: R,
    version: Version,
    counters: CounterSet,
    with_offsets: CounterSet,
    faulty: CounterSet,
    cntfrq: u32,
}

impl<R: Registers> Amu<R> {
    /// Finds the AMU and its counters, or returns [`Error::Absent`] without having touched it.
    ///
    /// AMUv1p1 may have gaps in group 1, and AArch32 cannot see where. There, group 1 is left out
    /// unless [`Amu::with_group1`] names its counters.
    pub fn detect(registers: R) -> Result<Self, Error> {
        Self::discover(registers, None)
    }

    /// As [`Amu::detect`], but uses only the counters of group 1 that are in the platform's `mask`.
    /// A counter that the core is known to lack is refused.
    pub fn with_group1(registers: R, mask: u16) -> Result<Self, Error> {
        Self::discover(registers, Some(CounterSet::from_mask(Group::Auxiliary, mask)))
    }

    fn discover(mut registers: R, platform: Option<CounterSet>) -> Result<Self, Error> {
        let pfr0 = registers.pfr0();
        let version = Version::from_pfr0(registers.state(), pfr0).ok_or(Error::Absent)?;
        let found = Inventory::take(&mut registers, version);
        let group1 = platform.unwrap_or(found.certain);
        if let Some(missing) = (group1 - found.possible).iter().next() {
            return Err(Error::NoSuchCounter(missing));
        }
        let counters = CounterSet::GROUP0 | group1;
        let faulty = Erratum::affecting(registers.midr()).map(|erratum| erratum.counter).collect();
        let cntfrq = registers.cntfrq();
        let with_offsets = found.with_offsets & counters;
        Ok(Self { registers, version, counters, with_offsets, faulty, cntfrq })
    }

    /// The version of the architecture.
    pub const fn version(&self) -> Version {
        self.version
    }

    /// The counters that exist.
    pub const fn counters(&self) -> CounterSet {
        self.counters
    }

    /// The counters that have a virtual offset. [`Counter::CONSTANT_CYCLES`] never does.
    pub const fn counters_with_offsets(&self) -> CounterSet {
        self.with_offsets
    }

    /// The counters that an [`Erratum`] spoils on this core. Snapshots leave them out;
    /// [`Amu::read`] still gives them.
    pub const fn faulty(&self) -> CounterSet {
        self.faulty
    }

    /// The counters that are running.
    pub fn enabled(&mut self) -> CounterSet {
        let mut enabled = CounterSet::EMPTY;
        for group in groups_of(self.counters) {
            let mask = self.registers.read(Register::Amcntenset(group));
            enabled = enabled | CounterSet::from_mask(group, mask as u16);
        }
        enabled & self.counters
    }

    /// A counter's value. Below EL2 that may be less a virtual offset.
    pub fn read(&mut self, counter: Counter) -> Result<u64, Error> {
        self.check(counter.into())?;
        if counter.group() == Group::Auxiliary && self.hidden().contains(counter) {
            return Err(Error::Hidden(counter));
        }
        self.registers.synchronise();
        Ok(self.registers.read(Register::Amevcntr(counter)))
    }

    /// The PMU event number that a counter counts.
    pub fn event(&mut self, counter: Counter) -> Result<u16, Error> {
        self.check(counter.into())?;
        Ok(self.registers.read(Register::Amevtyper(counter)) as u16)
    }

    /// Reads every counter, and the time.
    pub fn snapshot(&mut self) -> Snapshot {
        let readable = self.counters - self.faulty - self.hidden();
        let running = self.enabled() & readable;
        let mut counts = [0; COUNTERS];
        self.registers.synchronise();
        let cntpct = self.registers.cntpct();
        for counter in readable.iter() {
            counts[counter.index()] = self.registers.read(Register::Amevcntr(counter));
        }
        Snapshot { counts, readable, running, cntpct, cntfrq: self.cntfrq }
    }

    /// Lets EL0 read the AMU, or makes it trap. Needs EL1 or above.
    pub fn set_user_access(&mut self, allowed: bool) -> Result<(), Error> {
        if self.registers.privilege().level() == 0 {
            return Err(Error::NotPrivileged("EL1 or above"));
        }
        self.set_bit(Register::Amuserenr, AMUSERENR_EN, allowed);
        Ok(())
    }

    /// The operations that belong to the highest implemented exception level.
    pub fn control(&mut self) -> Result<Control<'_, R>, Error> {
        if !self.registers.privilege().is_highest() {
            return Err(Error::NotPrivileged("the highest implemented exception level"));
        }
        Ok(Control(self))
    }

    /// The virtual offsets, which need AMUv1p1, AArch64, and EL2 or above.
    pub fn offsets(&mut self) -> Result<Offsets<'_, R>, Error> {
        if self.with_offsets.is_empty() {
            return Err(Error::NotSupported("AMUv1p1 in AArch64"));
        }
        if self.registers.privilege().level() < 2 {
            return Err(Error::NotPrivileged("EL2 or above"));
        }
        Ok(Offsets(self))
    }

    /// The registers, for driving a model.
    pub fn registers_mut(&mut self) -> &mut R {
        &mut self.registers
    }

    /// Gives the registers back. The counters are left as they are.
    pub fn release(self) -> R {
        self.registers
    }

    pub(crate) fn check(&self, counters: CounterSet) -> Result<(), Error> {
        (counters - self.counters).iter().next().map_or(Ok(()), |n| Err(Error::NoSuchCounter(n)))
    }

    pub(crate) fn set_bit(&mut self, register: Register, bit: u64, set: bool) {
        let others = self.registers.read(register) & !bit;
        self.registers.write(register, if set { others | bit } else { others });
        self.registers.synchronise();
    }

    /// The counters that read as zero here because of AMCR.CG1RZ.
    fn hidden(&mut self) -> CounterSet {
        let hidden = self.version >= Version::V1p1
            && !self.registers.privilege().is_highest()
            && self.registers.read(Register::Amcr) & AMCR_CG1RZ != 0;
        if hidden { CounterSet::GROUP1 } else { CounterSet::EMPTY }
    }
}

/// The groups that have a member in `counters`. A core without group 1 lacks its enable registers.
pub(crate) fn groups_of(counters: CounterSet) -> impl Iterator<Item = Group> {
    let groups = [Group::Architected, Group::Auxiliary].into_iter();
    groups.filter(move |group| counters.mask(*group) != 0)
}

/// What the identification registers say.
struct Inventory {
    /// The counters of group 1 that surely exist.
    certain: CounterSet,
    /// The counters of group 1 that may exist.
    possible: CounterSet,
    with_offsets: CounterSet,
}

impl Inventory {
    fn take(registers: &mut impl Registers, version: Version) -> Self {
        let group1 = |mask: u64| CounterSet::from_mask(Group::Auxiliary, mask as u16);
        let none = CounterSet::EMPTY;
        let size = (registers.read(Register::Amcgcr) >> 8 & 0xff).min(16);
        match (version, registers.state()) {
            (Version::V1, _) => {
                let all = group1((1 << size) - 1);
                Self { certain: all, possible: all, with_offsets: none }
            }
            (Version::V1p1, ExecutionState::Aarch32) => {
                let possible = if size == 0 { none } else { CounterSet::GROUP1 };
                Self { certain: none, possible, with_offsets: none }
            }
            (Version::V1p1, ExecutionState::Aarch64) => {
                let id = registers.read(Register::Amcg1idr);
                let with_offsets =
                    (CounterSet::GROUP0 - Counter::CONSTANT_CYCLES) | group1(id >> 16);
                Self { certain: group1(id), possible: group1(id), with_offsets }
            }
        }
    }
}
