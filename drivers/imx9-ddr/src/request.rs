//! One event as a caller asks for it.

use crate::{AxiFilter, Counter, Error, Event, Soc};

/// An event, with the filter and the counter that it should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    event: Event,
    filter: AxiFilter,
    counter: Option<Counter>,
}

impl Request {
    /// Counts every occurrence of `event`, on any counter that can.
    pub const fn new(event: Event) -> Self {
        Self { event, filter: AxiFilter::ALL, counter: event.counter() }
    }

    /// Counts only the transfers that `filter` passes. The event must be
    /// [filterable](Event::is_filterable).
    #[must_use]
    pub const fn with_filter(self, filter: AxiFilter) -> Self {
        Self { filter, ..self }
    }

    /// Insists on `counter`.
    #[must_use]
    pub const fn on(self, counter: Counter) -> Self {
        Self { counter: Some(counter), ..self }
    }

    /// The event to count.
    pub const fn event(self) -> Event {
        self.event
    }

    /// The filter, which is [`AxiFilter::ALL`] unless one was given.
    pub const fn filter(self) -> AxiFilter {
        self.filter
    }

    /// The counter that the request must have, if it is not free to take any of 1 to 10.
    pub const fn counter(self) -> Option<Counter> {
        self.counter
    }

    /// Checks that `soc` could count this request if it were the only one.
    pub fn validate(self, soc: Soc) -> Result<(), Error> {
        if let Some(counter) = self.counter
            && !self.event.counter().map_or(counter != Counter::CYCLES, |own| own == counter)
        {
            return Err(Error::WrongCounter(counter));
        }
        if self.filter != AxiFilter::ALL && !self.event.is_filterable(soc) {
            return Err(Error::NotFilterable);
        }
        let bits = soc.filter_style().bits();
        if self.filter.mask() >> bits != 0 {
            return Err(Error::FilterTooWide { bits });
        }
        Ok(())
    }
}

impl From<Event> for Request {
    fn from(event: Event) -> Self {
        Self::new(event)
    }
}
