//! What a caller wants counted.

use crate::fields::Pmevtyper;
use crate::{Error, Event, Features, Filter, Levels};

/// An event, where to count it, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// What to count.
    pub event: Event,
    /// Where to count it.
    pub levels: Levels,
    /// Whether the count must have 64 bits, even if that takes two counters.
    pub long: bool,
    /// A condition on the number of events in each cycle.
    pub threshold: Option<Threshold>,
    /// Whether to count for every thread of a multithreaded core.
    pub all_threads: bool,
    /// Whether to count only every 64th cycle.
    pub divided: bool,
}

impl Request {
    /// Counts `event` at every level, on one counter.
    pub const fn new(event: Event) -> Self {
        Self {
            event,
            levels: Levels::all(),
            long: false,
            threshold: None,
            all_threads: false,
            divided: false,
        }
    }

    /// Counts only at `levels`.
    pub const fn at(self, levels: Levels) -> Self {
        Self { levels, ..self }
    }

    /// Asks for 64 bits. Where event counters have 32, two are chained.
    pub const fn long(self) -> Self {
        Self { long: true, ..self }
    }

    /// Counts only in the cycles that meet `threshold`.
    pub const fn when(self, threshold: Threshold) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// Counts for every thread of the core. A core without FEAT_MTPMU may ignore this.
    pub const fn on_all_threads(self) -> Self {
        Self { all_threads: true, ..self }
    }

    /// Counts every 64th cycle (PMCR.D). It takes [`Event::CPU_CYCLES`] and the cycle counter,
    /// which then overflows at 32 bits.
    pub const fn divided(self) -> Self {
        Self { divided: true, ..self }
    }

    /// Whether the cycle or instruction counter could serve: they have a filter and nothing else.
    pub(crate) const fn is_plain(&self) -> bool {
        self.threshold.is_none() && !self.all_threads
    }

    /// The value of PMEVTYPER that counts this on a core with `features`.
    pub fn event_type(&self, features: Features) -> Result<Pmevtyper, Error> {
        let event_type = Pmevtyper::new()
            .with_evt_count(self.event.0)
            .with_filter(Filter::counting(self.levels, features)?)
            .with_mt(self.all_threads);
        let Some(threshold) = self.threshold else { return Ok(event_type) };
        if threshold.value >> Threshold::BITS != 0 {
            return Err(Error::ThresholdTooWide { value: threshold.value, bits: Threshold::BITS });
        }
        let control = (threshold.comparison as u8) << 1 | u8::from(threshold.count_cycles);
        Ok(event_type.with_th(threshold.value).with_tc(control))
    }
}

impl From<Event> for Request {
    fn from(event: Event) -> Self {
        Self::new(event)
    }
}

/// A test of how many events happened in one cycle (FEAT_PMUv3_TH, AArch64 only).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threshold {
    /// How the cycle's events compare with `value`.
    pub comparison: Comparison,
    /// At most 12 bits; a core may have fewer.
    pub value: u16,
    /// Adds one for a cycle that passes, rather than its events.
    pub count_cycles: bool,
}

impl Threshold {
    const BITS: u8 = 12;
}

/// The comparisons of a [`Threshold`], numbered as in PMEVTYPER.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// Any other number of events.
    NotEqual = 0,
    /// Exactly that many.
    Equal = 1,
    /// That many or more.
    AtLeast = 2,
    /// Fewer.
    Below = 3,
}

impl Comparison {
    pub(crate) const fn from_bits(bits: u8) -> Self {
        match bits & 0b11 {
            0 => Self::NotEqual,
            1 => Self::Equal,
            2 => Self::AtLeast,
            _ => Self::Below,
        }
    }
}
