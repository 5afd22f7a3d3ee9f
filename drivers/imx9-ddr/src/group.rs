//! Gives each of a set of requests a counter.

use crate::event::COUNTERS;
use crate::registers::FilterSettings;
use crate::{AxiFilter, Conflict, Counter, Event, FilterStyle, Request, Soc};

/// Requests that the monitor can count at the same time. A value of this type always fits.
///
/// Requests are known by their index, in the order added. That order never decides whether a set
/// fits: reference events move aside for a request that needs their counter.
///
/// ```
/// use hwtally_imx9_ddr::{Conflict, Event, Group, Request, Soc};
///
/// let request = |name| Request::new(Event::named(Soc::Imx93, name).unwrap());
/// let mut group = Group::solve(Soc::Imx93, &[request("ddrc_pm_0"), request("ddrc_ld_riq_0")])?;
/// assert_eq!(group.counter(0).unwrap().number(), 2);
/// assert_eq!(group.counter(1).unwrap().number(), 1);
///
/// let refusal = group.add(request("ddrc_ld_riq_1")).unwrap_err();
/// assert_eq!(refusal.to_string(), "events 1 and 2 both need counter 1");
/// # Ok::<(), Conflict>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    soc: Soc,
    requests: [Option<Request>; COUNTERS],
}

impl Group {
    /// A group with no requests.
    pub const fn new(soc: Soc) -> Self {
        Self { soc, requests: [None; COUNTERS] }
    }

    /// A group of all of `requests`, or the first conflict among them.
    pub fn solve(soc: Soc, requests: &[Request]) -> Result<Self, Conflict> {
        let mut group = Self::new(soc);
        for &request in requests {
            group.add(request)?;
        }
        Ok(group)
    }

    /// Adds a request and returns its index. A refusal leaves the group as it was.
    pub fn add(&mut self, request: Request) -> Result<usize, Conflict> {
        let index = self.len();
        request.validate(self.soc).map_err(|error| Conflict::Invalid { index, error })?;
        if let Some(counter) = request.counter()
            && let Some(first) = self.requests().position(|held| held.counter() == Some(counter))
        {
            return Err(Conflict::Counter { first, second: index, counter });
        }
        if request.event().is_filterable(self.soc)
            && let Some((first, filter)) = self.shared_filter()
            && filter != request.filter()
        {
            return Err(Conflict::Filter { first, second: index });
        }
        let general = self.requests().chain([request]).filter(|held| held.event() != Event::CYCLES);
        let fits = general.count() < COUNTERS;
        let slot = self.requests.get_mut(index).filter(|_| fits).ok_or(Conflict::Full { index })?;
        *slot = Some(request);
        Ok(index)
    }

    /// The SoC that the group is for.
    pub const fn soc(&self) -> Soc {
        self.soc
    }

    /// The number of requests.
    pub fn len(&self) -> usize {
        self.requests().count()
    }

    /// Whether there are no requests.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The counter of request `index`. A reference event's may change when another is added.
    pub fn counter(&self, index: usize) -> Option<Counter> {
        self.assignments().nth(index).map(|(_, counter)| counter)
    }

    /// Each request with its counter, in the order added.
    pub fn assignments(&self) -> impl Iterator<Item = (Request, Counter)> + Clone {
        let claimed = |counter| self.requests().any(|held| held.counter() == Some(counter));
        let mut free = Counter::all().skip(1).filter(move |counter| !claimed(*counter));
        self.requests().map_while(move |held| Some((held, held.counter().or_else(|| free.next())?)))
    }

    /// The names and values of the PMCFG registers that set up the group's filters.
    pub fn filter_registers(&self) -> impl Iterator<Item = (&'static str, u32)> {
        self.filter_settings().writes().map(|(name, _, value)| (name, value))
    }

    pub(crate) fn filter_settings(&self) -> FilterSettings {
        let mut settings = FilterSettings::new(self.soc.filter_style());
        for (request, counter) in self.assignments() {
            if request.event().is_filterable(self.soc) {
                settings.set_enabled(counter, true);
                settings.set_filter(counter, request.filter());
            }
        }
        settings
    }

    /// The first request that uses the shared filter, and its setting.
    pub(crate) fn shared_filter(&self) -> Option<(usize, AxiFilter)> {
        if self.soc.filter_style() != FilterStyle::Shared {
            return None;
        }
        let mut requests = self.requests().enumerate();
        let (index, request) = requests.find(|(_, held)| held.event().is_filterable(self.soc))?;
        Some((index, request.filter()))
    }

    fn requests(&self) -> impl Iterator<Item = Request> + Clone {
        self.requests.iter().flatten().copied()
    }
}
