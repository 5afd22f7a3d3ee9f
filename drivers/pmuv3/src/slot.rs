//! Names for the hardware's counters, and for sets of them.

use core::ops::{BitAnd, BitOr, Sub};

/// The number of an event counter: 0 to 30.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Index(u8);

impl Index {
    /// The most event counters that a core can have.
    pub const LIMIT: u8 = 31;

    /// `None` from [`Self::LIMIT`] up, where the cycle counter's bit lies.
    pub const fn new(number: u8) -> Option<Self> {
        if number < Self::LIMIT { Some(Self(number)) } else { None }
    }

    /// The number.
    pub const fn get(self) -> u8 {
        self.0
    }

    /// The first `count` counters.
    pub fn first(count: u8) -> impl Iterator<Item = Self> {
        (0..count.min(Self::LIMIT)).map(Self)
    }
}

/// An even event counter and the odd one above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pair(Index);

impl Pair {
    /// `None` unless `lower` is even and a counter can lie above it.
    pub const fn new(lower: Index) -> Option<Self> {
        if lower.0.is_multiple_of(2) && lower.0 + 1 < Index::LIMIT {
            Some(Self(lower))
        } else {
            None
        }
    }

    /// The counter that counts the event.
    pub const fn lower(self) -> Index {
        self.0
    }

    /// The counter that counts the lower one's overflows.
    pub const fn upper(self) -> Index {
        Index(self.0.0 + 1)
    }
}

/// The hardware that holds one count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Slot {
    /// The cycle counter.
    Cycles,
    /// The instruction counter (FEAT_PMUv3_ICNTR).
    Instructions,
    /// One event counter.
    Event(Index),
    /// Two 32-bit event counters that make 64 bits.
    Chained(Pair),
}

impl Slot {
    /// The number of its (lower) counter, as in a [`CounterMask`]: 31 for cycles and 32 for
    /// instructions.
    pub const fn number(self) -> u8 {
        match self {
            Self::Cycles => 31,
            Self::Instructions => 32,
            Self::Event(index) | Self::Chained(Pair(index)) => index.0,
        }
    }

    /// The counters that it takes.
    pub const fn mask(self) -> CounterMask {
        let counters = if matches!(self, Self::Chained(_)) { 0b11 } else { 0b1 };
        CounterMask(counters << self.number())
    }

    /// The counter whose overflow is the whole count's.
    pub const fn overflow_mask(self) -> CounterMask {
        match self {
            Self::Chained(pair) => Self::Event(pair.upper()).mask(),
            _ => self.mask(),
        }
    }
}

/// A set of counters, as the enable, overflow and interrupt registers hold it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CounterMask(pub u64);

impl CounterMask {
    /// No counter.
    pub const NONE: Self = Self(0);

    /// The first `count` event counters.
    pub const fn events(count: u8) -> Self {
        Self((1 << if count < Index::LIMIT { count } else { Index::LIMIT }) - 1)
    }

    /// Whether it holds every counter of `other`.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether it holds no counter.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl BitOr for CounterMask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for CounterMask {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for CounterMask {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
