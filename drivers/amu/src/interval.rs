//! What a core did between two readings. Nothing here needs floating point.

use core::time::Duration;

use crate::counter::COUNTERS;
use crate::{Counter, CounterSet, Error};

/// One core's counters at a moment. Made by [`Amu::snapshot`](crate::Amu::snapshot).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub(crate) counts: [u64; COUNTERS],
    /// The counters whose values are real.
    pub(crate) readable: CounterSet,
    /// Those of them that were enabled.
    pub(crate) running: CounterSet,
    pub(crate) cntpct: u64,
    pub(crate) cntfrq: u32,
}

impl Snapshot {
    /// A snapshot of running counters that were read some other way, such as through the
    /// memory-mapped view, when the system counter of `cntfrq` Hz stood at `cntpct`.
    pub fn new(counts: impl IntoIterator<Item = (Counter, u64)>, cntpct: u64, cntfrq: u32) -> Self {
        let (mut values, mut readable) = ([0; COUNTERS], CounterSet::EMPTY);
        for (counter, count) in counts {
            values[counter.index()] = count;
            readable = readable | counter;
        }
        Self { counts: values, readable, running: readable, cntpct, cntfrq }
    }

    /// A counter's value; `None` if it is absent, hidden from this level, or faulty.
    pub fn get(&self, counter: Counter) -> Option<u64> {
        self.readable.contains(counter).then(|| self.counts[counter.index()])
    }

    /// The counters that were running and can be trusted, with their values.
    pub fn running(&self) -> impl Iterator<Item = (Counter, u64)> + Clone {
        self.running.iter().map(|counter| (counter, self.counts[counter.index()]))
    }

    /// The system counter's value when it was taken.
    pub const fn cntpct(&self) -> u64 {
        self.cntpct
    }

    /// What happened on the same core after `earlier`.
    ///
    /// Differences are taken modulo 2⁶⁴, so a wrap does no harm. One of 2⁶³ or more would take
    /// decades, so it means that the count went backwards, which is [`Error::Reset`]. A reset goes
    /// unseen if every count has since passed its earlier value.
    pub fn since(&self, earlier: &Self) -> Result<Interval, Error> {
        let mut changes = [0; COUNTERS];
        for counter in (self.readable & earlier.readable).iter() {
            let index = counter.index();
            let change = forward(earlier.counts[index], self.counts[index]);
            changes[index] = change.ok_or(Error::Reset(counter))?;
        }
        Ok(Interval {
            changes,
            known: self.running & earlier.running,
            ticks: forward(earlier.cntpct, self.cntpct),
            cntfrq: self.cntfrq,
        })
    }
}

fn forward(from: u64, to: u64) -> Option<u64> {
    Some(to.wrapping_sub(from)).filter(|change| change.cast_signed() >= 0)
}

/// The difference of two [`Snapshot`]s.
///
/// A quantity is `None` if a counter that it needs was not running and trustworthy at both ends,
/// or if it would divide by zero, as for the frequency of a core that never woke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    changes: [u64; COUNTERS],
    known: CounterSet,
    ticks: Option<u64>,
    cntfrq: u32,
}

impl Interval {
    /// How far a counter advanced.
    pub fn get(&self, counter: Counter) -> Option<u64> {
        self.known.contains(counter).then(|| self.changes[counter.index()])
    }

    /// The mean clock frequency while awake. Firmware must have set CNTFRQ.
    pub fn frequency_hz(&self) -> Option<u64> {
        let per_tick = self.ratio(Counter::CYCLES, Counter::CONSTANT_CYCLES)?;
        per_tick.times(self.cntfrq.into()).filter(|_| self.cntfrq != 0)
    }

    /// The length of the interval.
    pub fn elapsed(&self) -> Option<Duration> {
        self.duration(self.ticks?)
    }

    /// The time spent outside WFI and WFE.
    pub fn time_awake(&self) -> Option<Duration> {
        self.duration(self.get(Counter::CONSTANT_CYCLES)?)
    }

    /// The share of the interval spent awake. The two clocks are read a moment apart, which could
    /// put it just above 1, so it is capped there.
    pub fn awake(&self) -> Option<Ratio> {
        let ticks = self.ticks?;
        Ratio::new(self.get(Counter::CONSTANT_CYCLES)?.min(ticks), ticks)
    }

    /// Instructions retired per cycle.
    pub fn instructions_per_cycle(&self) -> Option<Ratio> {
        self.ratio(Counter::INSTRUCTIONS, Counter::CYCLES)
    }

    /// The share of cycles stalled on memory.
    pub fn memory_stalls(&self) -> Option<Ratio> {
        self.ratio(Counter::MEMORY_STALLS, Counter::CYCLES)
    }

    /// One counter's advance per step of another's.
    pub fn ratio(&self, numerator: Counter, denominator: Counter) -> Option<Ratio> {
        Ratio::new(self.get(numerator)?, self.get(denominator)?)
    }

    fn duration(&self, ticks: u64) -> Option<Duration> {
        let rate = u64::from(self.cntfrq);
        let seconds = ticks.checked_div(rate)?;
        Some(Duration::new(seconds, (ticks % rate * 1_000_000_000 / rate) as u32))
    }
}

/// An exact quotient of two counts, for code that cannot use floating point. Code that can
/// converts it with `f64::from`.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    numerator: u64,
    denominator: u64,
}

impl Ratio {
    fn new(numerator: u64, denominator: u64) -> Option<Self> {
        (denominator != 0).then_some(Self { numerator, denominator })
    }

    /// The ratio times `scale`, rounded down: `times(100)` is a percentage. `None` if that does not
    /// fit in 64 bits.
    pub fn times(self, scale: u64) -> Option<u64> {
        let product = u128::from(self.numerator) * u128::from(scale);
        product.checked_div(self.denominator.into())?.try_into().ok()
    }
}

impl From<Ratio> for f64 {
    fn from(ratio: Ratio) -> Self {
        ratio.numerator as Self / ratio.denominator as Self
    }
}
