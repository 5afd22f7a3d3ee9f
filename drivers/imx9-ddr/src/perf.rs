//! Reaching the monitor through Linux's `imx9_ddr` perf driver, and avoiding its known faults.

use core::ops::RangeInclusive;

use crate::{AxiFilter, Counter, Error, Event, FilterStyle, Group, Request, Soc};

pub(crate) const EARLY_COUNTER_SHIFT: u32 = 8;
pub(crate) const EXTENDED_COUNTER_SHIFT: u32 = 16;
const CONFIG_FIELDS: u64 = 0xff_ffff;
/// With per-counter filters, these counters share the one bit that enables read filtering.
const READ_FILTER_COUNTERS: RangeInclusive<u8> = 3..=5;

/// Where the kernel's driver looks for the counter number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// In `config` bits 15:8. The driver obeys it even if the counter is taken.
    Early,
    /// In `config` bits 23:16, as in Linux 6.12. Bits 15:8 are still listed in sysfs, but ignored.
    Extended,
}

impl Encoding {
    /// The encoding that the text of the PMU's `format/event` file implies. `format/counter` reads
    /// the same under both.
    pub fn from_event_format(format: &str) -> Option<Self> {
        match format.trim() {
            "config:0-7" => Some(Self::Early),
            "config:0-7,16-23" => Some(Self::Extended),
            _ => None,
        }
    }

    pub(crate) const fn counter_shift(self) -> u32 {
        match self {
            Self::Early => EARLY_COUNTER_SHIFT,
            Self::Extended => EXTENDED_COUNTER_SHIFT,
        }
    }
}

/// The fields of `perf_event_attr` that describe an event to the driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Config {
    /// The event's code and counter.
    pub config: u64,
    /// The AXI ID.
    pub config1: u64,
    /// The AXI mask.
    pub config2: u64,
}

/// One `perf_event_open` call of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Opening {
    /// The request's index in its [`Group`].
    pub index: usize,
    /// The counter that the kernel will use.
    pub counter: Counter,
    /// What to pass.
    pub config: Config,
}

impl Request {
    /// What the author of `config` meant, whichever encoding they had in mind.
    ///
    /// Where the filter is shared, an ID and mask on an event that cannot be filtered are dropped,
    /// because careful users of perf repeat them on every event. Elsewhere they are refused.
    pub fn from_config(soc: Soc, config: Config) -> Result<Self, Error> {
        Self::decode(soc, config, None)
    }

    /// As [`Request::from_config`], for an event that was given by `name`. The early driver's names
    /// in sysfs leave the counter out, so it is taken from the name.
    pub fn from_named_config(soc: Soc, name: &str, config: Config) -> Result<Self, Error> {
        let named = Event::named(soc, name).filter(|event| event.code() == config.config as u8);
        Self::decode(soc, config, named)
    }

    fn decode(soc: Soc, config: Config, named: Option<Event>) -> Result<Self, Error> {
        if config.config & !CONFIG_FIELDS != 0 {
            return Err(Error::UnknownBits(config.config & !CONFIG_FIELDS));
        }
        let counter = counter_of(config.config)?;
        let event = named.map_or_else(|| Event::from_code(config.config as u8, counter), Ok)?;
        let mut request = Self::new(event);
        if let Some(counter) = counter {
            request = request.on(counter);
        }
        let style = soc.filter_style();
        if (config.config1 | config.config2) >> style.bits() != 0 {
            return Err(Error::FilterTooWide { bits: style.bits() });
        }
        if event.is_filterable(soc) || style == FilterStyle::PerCounter {
            let filter = AxiFilter::new(config.config1 as u32, config.config2 as u32);
            request = request.with_filter(filter);
        }
        request.validate(soc).map(|()| request)
    }
}

/// The counter that either field names. Zero in both leaves the choice open.
fn counter_of(config: u64) -> Result<Option<Counter>, Error> {
    let early = (config >> EARLY_COUNTER_SHIFT) as u8;
    let extended = (config >> EXTENDED_COUNTER_SHIFT) as u8;
    match (early, extended) {
        (0, 0) => Ok(None),
        (number, 0) | (0, number) => Counter::new(number).map(Some),
        _ if early == extended => Counter::new(early).map(Some),
        _ => Err(Error::TwoCounters(early, extended)),
    }
}

impl Group {
    /// The group's events as perf must be given them, in the order in which to open them.
    ///
    /// | The driver would | So |
    /// |---|---|
    /// | put a reference event on a counter that a later event needs | every config names its counter |
    /// | rewrite the shared filter for every event, `cycles` included | every config carries that filter |
    /// | switch off all read filters for another event on counter 3, 4 or 5 | filtered reads come last |
    ///
    /// `cycles`, if present, leads; see [`Group::can_share_with`].
    pub fn openings(&self, encoding: Encoding) -> impl Iterator<Item = Opening> {
        let stages = [Stage::Cycles, Stage::Specific, Stage::Reference, Stage::FilteredRead];
        let in_stage = move |stage| {
            let assignments = self.assignments().enumerate();
            assignments.filter(move |(_, (request, _))| self.stage(*request) == stage)
        };
        stages.into_iter().flat_map(in_stage).map(move |(index, (request, counter))| {
            let filter = self.shared_filter().map_or(request.filter(), |(_, filter)| filter);
            let config = Config {
                config: u64::from(request.event().code())
                    | u64::from(counter.number()) << encoding.counter_shift(),
                config1: filter.id().into(),
                config2: filter.mask().into(),
            };
            Opening { index, counter, config }
        })
    }

    /// Whether both groups' [openings](Group::openings) may be enabled at once, with every count
    /// still right. If not, the caller must enable one at a time: the kernel will not notice.
    ///
    /// Under [`Encoding::Extended`] the kernel rotates groups that want the same counter. That
    /// keeps two groups that both count `cycles` from ever overlapping, because the leader is refused
    /// before any filter is touched.
    pub fn can_share_with(&self, other: &Self, encoding: Encoding) -> bool {
        let collides = |counter| self.uses(counter) && other.uses(counter);
        match encoding {
            Encoding::Early if Counter::all().any(collides) => false,
            Encoding::Extended if collides(Counter::CYCLES) => true,
            _ => !self.disturbs(other) && !other.disturbs(self),
        }
    }

    /// Whether the driver, in adding this group's events, could change a filter that `other` uses.
    fn disturbs(&self, other: &Self) -> bool {
        if let Some((_, theirs)) = other.shared_filter() {
            let ours = self.shared_filter().map_or(AxiFilter::ALL, |(_, filter)| filter);
            return !self.is_empty() && ours != theirs;
        }
        let clears_read_filters = |(request, counter): (Request, Counter)| {
            READ_FILTER_COUNTERS.contains(&counter.number())
                && self.stage(request) != Stage::FilteredRead
        };
        other.assignments().any(|(request, _)| other.stage(request) == Stage::FilteredRead)
            && self.assignments().any(clears_read_filters)
    }

    fn uses(&self, counter: Counter) -> bool {
        self.assignments().any(|(_, used)| used == counter)
    }

    fn stage(&self, request: Request) -> Stage {
        let filtered = self.soc().filter_style() == FilterStyle::PerCounter
            && request.event().is_filterable(self.soc());
        match request.event().counter() {
            None => Stage::Reference,
            Some(Counter::CYCLES) => Stage::Cycles,
            Some(own) if filtered && READ_FILTER_COUNTERS.contains(&own.number()) => {
                Stage::FilteredRead
            }
            Some(_) => Stage::Specific,
        }
    }
}

/// When an event is opened, relative to the rest of its group.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Cycles,
    Specific,
    Reference,
    FilteredRead,
}
