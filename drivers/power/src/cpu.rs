//! Which processor this is, and its counters.

use core::fmt;

/// A generation of the POWER processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Generation {
    /// POWER8, POWER8E and POWER8NVL.
    Power8,
    /// POWER9.
    Power9,
    /// POWER10.
    Power10,
    /// Power11, whose PMU follows POWER10's rules.
    Power11,
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Power8 => "POWER8",
            Self::Power9 => "POWER9",
            Self::Power10 => "POWER10",
            Self::Power11 => "Power11",
        })
    }
}

/// The Processor Version Register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pvr(pub u32);

impl Pvr {
    /// The generation, if it is one that this driver knows.
    pub const fn generation(self) -> Option<Generation> {
        match self.0 >> 16 {
            0x4b..=0x4d => Some(Generation::Power8),
            0x4e => Some(Generation::Power9),
            0x80 => Some(Generation::Power10),
            0x82 => Some(Generation::Power11),
            _ => None,
        }
    }

    /// The major and minor revision: `(2, 1)` is DD2.1.
    pub const fn revision(self) -> (u8, u8) {
        ((self.0 >> 8) as u8 & 0xf, self.0 as u8 & 0xf)
    }

    /// Tells POWER9's scale-out parts from its scale-up ones.
    pub(crate) const fn is_scale_out(self) -> bool {
        self.0 & (1 << 13) == 0
    }
}

/// A processor and the way it is used: all that the rules depend on besides the events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Core {
    pub(crate) generation: Generation,
    pub(crate) pvr: Option<Pvr>,
    pub(crate) hypervisor: bool,
    pub(crate) per_task: bool,
}

impl Core {
    /// A core of no particular revision, in a guest, counting whatever runs on it.
    pub const fn new(generation: Generation) -> Self {
        Self { generation, pvr: None, hypervisor: false, per_task: false }
    }

    /// Like [`Core::new`], but also refuses the events that this revision is known to miscount.
    pub const fn from_pvr(pvr: Pvr) -> Option<Self> {
        match pvr.generation() {
            Some(generation) => Some(Self { pvr: Some(pvr), ..Self::new(generation) }),
            None => None,
        }
    }

    /// Says whether the kernel runs in hypervisor state, as it does on bare metal.
    #[must_use]
    pub const fn hypervisor(self, hypervisor: bool) -> Self {
        Self { hypervisor, ..self }
    }

    /// Says whether counting follows one task. A task is never idle while it runs, so cycles and
    /// instructions may then stand in for their run-latch forms, and the other way round.
    #[must_use]
    pub const fn per_task(self, per_task: bool) -> Self {
        Self { per_task, ..self }
    }

    /// The processor's generation.
    pub const fn generation(self) -> Generation {
        self.generation
    }
}

/// One of the six 32-bit Performance Monitor Counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pmc {
    /// Programmable.
    Pmc1,
    /// Programmable.
    Pmc2,
    /// Programmable.
    Pmc3,
    /// Programmable.
    Pmc4,
    /// Counts only [`Code::RUN_INSTRUCTIONS`](crate::Code::RUN_INSTRUCTIONS).
    Pmc5,
    /// Counts only [`Code::RUN_CYCLES`](crate::Code::RUN_CYCLES).
    Pmc6,
}

impl Pmc {
    /// Every counter, in order.
    pub const ALL: [Self; 6] =
        [Self::Pmc1, Self::Pmc2, Self::Pmc3, Self::Pmc4, Self::Pmc5, Self::Pmc6];

    /// The counter with this number, from 1 to 6.
    pub const fn new(number: u8) -> Option<Self> {
        match number {
            1..=6 => Some(Self::ALL[number as usize - 1]),
            _ => None,
        }
    }

    /// The counter's number, from 1 to 6.
    pub const fn number(self) -> u8 {
        self as u8 + 1
    }

    /// True of PMC1 to PMC4.
    pub const fn is_programmable(self) -> bool {
        self.number() <= 4
    }

    pub(crate) const fn index(self) -> usize {
        self as usize
    }
}

impl fmt::Display for Pmc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PMC{}", self.number())
    }
}
