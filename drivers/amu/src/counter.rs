//! Counters, and sets of them.

use core::fmt;
use core::ops::{BitAnd, BitOr, Sub};

const GROUP0_COUNTERS: u8 = 4;
const GROUP1_COUNTERS: u8 = 16;
/// The most counters that a core can have.
pub(crate) const COUNTERS: usize = (GROUP0_COUNTERS + GROUP1_COUNTERS) as usize;

/// The two groups of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    /// Group 0: four counters whose events the architecture fixes.
    Architected,
    /// Group 1: up to sixteen counters whose events the core's maker chooses.
    Auxiliary,
}

/// A counter that the architecture allows. A given core may lack those of group 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Counter(u8);

impl Counter {
    /// CPU_CYCLES: the core's clock cycles. It stops during WFI and WFE.
    pub const CYCLES: Self = Self(0);
    /// CNT_CYCLES: cycles at the system counter's rate. It too stops during WFI and WFE, so it
    /// measures time awake.
    pub const CONSTANT_CYCLES: Self = Self(1);
    /// INST_RETIRED: instructions retired.
    pub const INSTRUCTIONS: Self = Self(2);
    /// STALL_BACKEND_MEM: cycles stalled on a miss in the last cache of the core's clock domain.
    pub const MEMORY_STALLS: Self = Self(3);

    /// Counter `number` of `group`: 0 to 3 in group 0, and 0 to 15 in group 1.
    pub const fn new(group: Group, number: u8) -> Option<Self> {
        match (group, number) {
            (Group::Architected, ..GROUP0_COUNTERS) => Some(Self(number)),
            (Group::Auxiliary, ..GROUP1_COUNTERS) => Some(Self(GROUP0_COUNTERS + number)),
            _ => None,
        }
    }

    /// The counter's group.
    pub const fn group(self) -> Group {
        if self.0 < GROUP0_COUNTERS { Group::Architected } else { Group::Auxiliary }
    }

    /// The counter's number within its group.
    pub const fn number(self) -> u8 {
        if self.0 < GROUP0_COUNTERS { self.0 } else { self.0 - GROUP0_COUNTERS }
    }

    /// The PMU event number that a counter of group 0 always counts.
    pub const fn architected_event(self) -> Option<u16> {
        match self {
            Self::CYCLES => Some(0x0011),
            Self::CONSTANT_CYCLES => Some(0x4004),
            Self::INSTRUCTIONS => Some(0x0008),
            Self::MEMORY_STALLS => Some(0x4005),
            _ => None,
        }
    }

    /// The counter's place in an array of [`COUNTERS`].
    pub(crate) const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "group {} counter {}", self.group() as u8, self.number())
    }
}

/// A set of counters from both groups. Combine sets with `|`, `&` and `-`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct CounterSet(u32);

impl CounterSet {
    /// No counters.
    pub const EMPTY: Self = Self(0);
    /// The four architected counters.
    pub const GROUP0: Self = Self::from_mask(Group::Architected, u16::MAX);
    /// All sixteen auxiliary counters.
    pub const GROUP1: Self = Self::from_mask(Group::Auxiliary, u16::MAX);

    /// The counters of `group` whose bits are set in `mask`. Group 0 has only bits 3:0.
    pub const fn from_mask(group: Group, mask: u16) -> Self {
        match group {
            Group::Architected => Self(mask as u32 & ((1 << GROUP0_COUNTERS) - 1)),
            Group::Auxiliary => Self((mask as u32) << GROUP0_COUNTERS),
        }
    }

    /// The members that belong to `group`, as in its enable registers.
    pub const fn mask(self, group: Group) -> u16 {
        match group {
            Group::Architected => (self.0 & Self::GROUP0.0) as u16,
            Group::Auxiliary => (self.0 >> GROUP0_COUNTERS) as u16,
        }
    }

    /// Whether `counter` is a member.
    pub const fn contains(self, counter: Counter) -> bool {
        self.0 >> counter.0 & 1 == 1
    }

    /// The number of members.
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether there are no members.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The highest number among the members of `group`, plus one. With gaps this exceeds the
    /// number of members. It is what Trusted Firmware-A calls the number of counters.
    pub const fn extent(self, group: Group) -> u8 {
        (u16::BITS - self.mask(group).leading_zeros()) as u8
    }

    /// The members, group 0 first.
    pub fn iter(self) -> impl Iterator<Item = Counter> + Clone {
        (0..COUNTERS as u8).map(Counter).filter(move |counter| self.contains(*counter))
    }
}

impl fmt::Debug for CounterSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (group0, group1) = (self.mask(Group::Architected), self.mask(Group::Auxiliary));
        write!(f, "CounterSet {{ group0: {group0:#x}, group1: {group1:#x} }}")
    }
}

impl From<Counter> for CounterSet {
    fn from(counter: Counter) -> Self {
        Self(1 << counter.0)
    }
}

impl FromIterator<Counter> for CounterSet {
    fn from_iter<I: IntoIterator<Item = Counter>>(counters: I) -> Self {
        counters.into_iter().fold(Self::EMPTY, |set, counter| set | counter)
    }
}

impl<T: Into<Self>> BitOr<T> for CounterSet {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Self>> BitAnd<T> for CounterSet {
    type Output = Self;

    fn bitand(self, other: T) -> Self {
        Self(self.0 & other.into().0)
    }
}

impl<T: Into<Self>> Sub<T> for CounterSet {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        Self(self.0 & !other.into().0)
    }
}
