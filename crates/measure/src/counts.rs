//! What a region counted.

use std::fmt;

use hwtally_linux::counting::Raw;
use hwtally_linux::user_read::Glance;

use crate::Error;

/// An event as the user named it.
#[derive(Debug)]
pub(crate) struct Named {
    pub(crate) name: String,
    pub(crate) scale: f64,
    pub(crate) unit: String,
    /// Its counter on each core type, as indices of readings.
    pub(crate) counters: Result<Vec<usize>, Error>,
    /// It counts on some core types only, and is pinned there: time elsewhere is not missing time.
    pub(crate) is_local: bool,
    pub(crate) is_user_only: bool,
    pub(crate) caveat: Option<String>,
}

/// Every event's count over one region, in the order of the list. It displays as a table.
#[derive(Clone, Copy)]
pub struct Counts<'a> {
    pub(crate) events: &'a [Named],
    /// Each counter's reading, unless that failed.
    pub(crate) before: &'a [Option<Glance>],
    pub(crate) after: &'a [Option<Glance>],
}

impl<'a> Counts<'a> {
    /// The count of the event that was given as `name`, modifiers included, or named so by `name=`.
    pub fn get(&self, name: &str) -> Option<Count<'a>> {
        let event = self.events.iter().find(|event| event.name.eq_ignore_ascii_case(name))?;
        Some(self.count(event))
    }

    /// The [value](Count::value) of the event called `name`.
    pub fn value(&self, name: &str) -> Option<u64> {
        self.get(name)?.value()
    }

    /// Every count.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Count<'a>> + use<'a> {
        let counts = *self;
        self.events.iter().map(move |event| counts.count(event))
    }

    fn count(&self, event: &'a Named) -> Count<'a> {
        Count { event, raw: event.counters.as_ref().ok().and_then(|own| self.sum(event, own)) }
    }

    /// A thread is on one core type at a time, so their running times add up to the enabled time.
    fn sum(&self, event: &Named, counters: &[usize]) -> Option<Raw> {
        let (mut sum, mut longest, mut has_old_times) = (Raw::default(), 0, false);
        for &counter in counters {
            let (before, after) = (self.before[counter]?, self.after[counter]?);
            let change = after.raw.since(&before.raw);
            sum.value = sum.value.wrapping_add(change.value);
            sum.running_ns += change.running_ns;
            if change.running_ns >= longest {
                (longest, sum.enabled_ns) = (change.running_ns, change.enabled_ns);
            }
            has_old_times |= before.has_old_times || after.has_old_times;
        }
        if event.is_local {
            sum.enabled_ns = sum.running_ns;
        }
        (!has_old_times || sum.running_ns >= sum.enabled_ns).then_some(sum)
    }
}

impl fmt::Debug for Counts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl fmt::Display for Counts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, count) in self.iter().enumerate() {
            write!(f, "{}{count}", if index == 0 { "" } else { "\n" })?;
        }
        Ok(())
    }
}

/// How a count came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// The event was on a counter for the whole region.
    Counted,
    /// It took turns with others, and the value is an estimate.
    Scaled,
    /// It is open, but has no value for this region.
    NotCounted,
    /// It could not be opened; [`Count::error`] says why.
    Unavailable,
}

/// One event's count over a region.
#[derive(Clone, Copy)]
pub struct Count<'a> {
    event: &'a Named,
    raw: Option<Raw>,
}

impl<'a> Count<'a> {
    /// The event's name.
    pub fn name(&self) -> &'a str {
        &self.event.name
    }

    /// The count, scaled to the whole region if the event took turns. Clocks count nanoseconds.
    /// What is not known is `None`, never 0.
    pub fn value(&self) -> Option<u64> {
        self.raw?.estimate()
    }

    /// The count as it was read, with no scaling.
    pub fn raw(&self) -> Option<u64> {
        self.value().and(self.raw).map(|raw| raw.value)
    }

    /// The value in the event's [unit](Self::unit).
    pub fn quantity(&self) -> Option<f64> {
        Some(self.value()? as f64 * self.event.scale)
    }

    /// The unit of [`Self::quantity`], such as `msec`; empty for a plain count.
    pub fn unit(&self) -> &'a str {
        &self.event.unit
    }

    /// How the value came about.
    pub fn status(&self) -> Status {
        match self.value() {
            None if self.event.counters.is_err() => Status::Unavailable,
            None => Status::NotCounted,
            Some(_) if self.share() < 1.0 => Status::Scaled,
            Some(_) => Status::Counted,
        }
    }

    /// The share of the region for which the event had a counter, from 0 to 1.
    pub fn share(&self) -> f64 {
        self.raw.as_ref().map_or(0.0, Raw::share)
    }

    /// Whether the kernel's share is left out because this user may not count it.
    pub fn is_user_only(&self) -> bool {
        self.event.is_user_only
    }

    /// Why there is no value, or what to know about the one that there is.
    pub fn reason(&self) -> Option<&'a str> {
        match self.status() {
            Status::Unavailable => self.error().map(Error::reason),
            Status::NotCounted => Some("other events held the counters"),
            Status::Scaled => Some("it took turns on the counters, so its value is an estimate"),
            Status::Counted => self.event.caveat.as_deref(),
        }
    }

    /// Why the event could not be opened.
    pub fn error(&self) -> Option<&'a Error> {
        self.event.counters.as_ref().err()
    }
}

impl fmt::Debug for Count<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = f.debug_struct("Count");
        fields.field("name", &self.name()).field("value", &self.value());
        fields.field("status", &self.status()).finish_non_exhaustive()
    }
}

impl fmt::Display for Count<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.value().zip(self.quantity()) {
            Some((value, _)) if self.event.scale == 1.0 => write!(f, "{value:>15}")?,
            Some((_, quantity)) => write!(f, "{quantity:>15.3}")?,
            None if self.error().is_some() => write!(f, "{:>15}", "<unavailable>")?,
            None => write!(f, "{:>15}", "<not counted>")?,
        }
        write!(f, " {:4} {}", self.unit(), self.name())?;
        self.reason().iter().try_for_each(|reason| write!(f, "  ({reason})"))
    }
}
