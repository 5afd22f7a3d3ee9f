//! Event numbers, and the names that the architecture gives them.

use core::fmt;

/// A 16-bit event number. Any number may be used: those without a name here are the core maker's.
///
/// ```
/// use hwtally_pmuv3::Event;
///
/// assert_eq!(Event::from_name("stall_backend_mem"), Some(Event(0x4005)));
/// assert_eq!(Event(0x11).to_string(), "CPU_CYCLES");
/// assert_eq!(Event(0xe1).to_string(), "0x00e1");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Event(pub u16);

/// Who defines the meaning of an event number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventSpace {
    /// The architecture.
    Common,
    /// The architecture from PMUv3p8; before that it was only a recommendation.
    Recommended,
    /// Nobody yet.
    Reserved,
    /// The core's maker.
    ImplementationDefined,
}

/// Declares each event once, as a constant and as a row of `NAMED`.
macro_rules! events {
    ($($number:literal $name:ident,)*) => {
        impl Event {
            $(
                #[doc = concat!("Event `", stringify!($number), "`.")]
                pub const $name: Self = Self($number);
            )*
        }

        /// Sorted by number.
        pub(super) static NAMED: &[(Event, &str)] = &[$((Event::$name, stringify!($name))),*];
    };
}

mod names;

impl Event {
    /// The earlier name of [`Self::BUS_ACCESS_RD`].
    pub const BUS_ACCESS_LD: Self = Self::BUS_ACCESS_RD;
    /// The earlier name of [`Self::BUS_ACCESS_WR`].
    pub const BUS_ACCESS_ST: Self = Self::BUS_ACCESS_WR;

    /// Every event that has a name, in the order of their numbers.
    pub fn named() -> impl Iterator<Item = (Self, &'static str)> {
        names::NAMED.iter().copied()
    }

    /// The event with this mnemonic, in either case.
    pub fn from_name(name: &str) -> Option<Self> {
        let earlier =
            [(Self::BUS_ACCESS_LD, "BUS_ACCESS_LD"), (Self::BUS_ACCESS_ST, "BUS_ACCESS_ST")];
        Self::named()
            .chain(earlier)
            .find(|(_, known)| known.eq_ignore_ascii_case(name))
            .map(|(event, _)| event)
    }

    /// The manual's mnemonic.
    pub fn name(self) -> Option<&'static str> {
        let row = names::NAMED.binary_search_by_key(&self, |(event, _)| *event).ok()?;
        Some(names::NAMED.get(row)?.1)
    }

    /// Who defines what this number means.
    pub const fn space(self) -> EventSpace {
        match self.0 {
            0x0000..=0x003f | 0x4000..=0x403f | 0x8000..=0x8fff => EventSpace::Common,
            0x0040..=0x00bf | 0x4040..=0x40bf => EventSpace::Recommended,
            0x9000..=0xc0bf => EventSpace::Reserved,
            _ => EventSpace::ImplementationDefined,
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "{:#06x}", self.0),
        }
    }
}

/// The events that PMCEID0 and PMCEID1 say a core implements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImplementedEvents {
    /// Bit n stands for event n.
    from_0x0000: u64,
    /// Bit n stands for event 0x4000 + n.
    from_0x4000: u64,
}

impl ImplementedEvents {
    /// From the two 64-bit registers.
    pub const fn from_pmceid(pmceid0: u64, pmceid1: u64) -> Self {
        const LOWER: u64 = u32::MAX as u64;
        Self {
            from_0x0000: (pmceid0 & LOWER) | (pmceid1 << 32),
            from_0x4000: (pmceid0 >> 32) | (pmceid1 & !LOWER),
        }
    }

    /// `None` for an event that the registers do not cover: the core's manual has the answer.
    pub const fn has(self, event: Event) -> Option<bool> {
        let bits = match event.0 {
            0x0000..=0x003f => self.from_0x0000,
            0x4000..=0x403f => self.from_0x4000,
            _ => return None,
        };
        Some(bits >> (event.0 & 0x3f) & 1 == 1)
    }

    /// The implemented events, in the order of their numbers.
    pub fn iter(self) -> impl Iterator<Item = Event> {
        let covered = (0x0000..=0x003f).chain(0x4000..=0x403f).map(Event);
        covered.filter(move |event| self.has(*event) == Some(true))
    }
}
