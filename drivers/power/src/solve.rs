//! Fits a group of events onto the counters.

use crate::claim::Claim;
use crate::{BranchFilter, Code, Controls, Core, Event, Generation, Pmc, Refusal};

const COUNTERS: usize = Pmc::ALL.len();
const PROGRAMMABLE: usize = 4;

/// Where one event ended up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// Its own code, or the alternative that made room.
    pub code: Code,
    /// The counter that counts it.
    pub counter: Pmc,
}

/// A group that fits. Only the solver makes one, so [`Pmu`](crate::Pmu) has nothing to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Solution {
    placements: [Placement; COUNTERS],
    len: usize,
    controls: Controls,
    pub(crate) generation: Generation,
    pub(crate) branches: Option<BranchFilter>,
}

impl Solution {
    /// The code and counter of each event, in the order of the events.
    pub fn placements(&self) -> &[Placement] {
        &self.placements[..self.len]
    }

    /// The control registers, without the bits that are added when counting starts.
    pub fn controls(&self) -> Controls {
        self.controls
    }
}

impl Core {
    /// Solves a whole group at once.
    ///
    /// Codes that fit as they are stay. Otherwise the first combination of
    /// [`candidates`](Self::candidates) that fits is used, the last event's changing fastest.
    /// Events that name no counter then take the lowest free ones, in order.
    ///
    /// As in Linux, some settings are ORed into the registers with no check that the events agree:
    /// `sdar_mode`, an L2/L3 event's `cache_sel`, and the threshold of an event whose `thresh_sel`
    /// is 0. On POWER9, a group that needs an alternative is held to
    /// [`Refusal::NoAlternatives`] in place of [`Refusal::NeedsPmc4`].
    pub fn solve(self, events: &[Event]) -> Result<Solution, Refusal> {
        let claims = self.choose_codes(events)?;
        let mut placements = [Placement { code: Code(0), counter: Pmc::Pmc1 }; COUNTERS];
        let named = claims[..events.len()].iter().filter_map(|claim| claim.counter);
        let taken = named.fold(0u8, |taken, counter| taken | 1 << counter.index());
        let mut free = Pmc::ALL[..PROGRAMMABLE].iter().filter(|pmc| taken >> pmc.index() & 1 == 0);
        for (event, claim) in claims[..events.len()].iter().enumerate() {
            let counter = claim.counter.or_else(|| free.next().copied());
            let counter = counter.ok_or(Refusal::NoFreeCounter { event })?;
            placements[event] = Placement { code: claim.code, counter };
        }
        Ok(Solution {
            placements,
            len: events.len(),
            controls: Controls::encode(self, events, &placements[..events.len()]),
            generation: self.generation,
            branches: events.iter().rev().find_map(|event| event.branches),
        })
    }

    fn choose_codes(self, events: &[Event]) -> Result<[Claim; COUNTERS], Refusal> {
        for (index, event) in events.iter().enumerate() {
            let verdict = self.validate_member(event, &events[0]);
            verdict.map_err(|fault| Refusal::Invalid { event: index, fault })?;
        }
        if events.len() > COUNTERS {
            return Err(Refusal::TooMany);
        }
        let mut search = Search { core: self, events, claims: [Claim::default(); COUNTERS] };
        if (0..events.len()).all(|index| search.take(index, events[index].code).is_ok()) {
            search.check_pmc4()?;
        } else {
            search.extend(0).map_err(|(_, refusal)| refusal)?;
            search.check_alternatives_allowed()?;
        }
        Ok(search.claims)
    }
}

struct Search<'a> {
    core: Core,
    events: &'a [Event],
    claims: [Claim; COUNTERS],
}

impl Search<'_> {
    /// Gives `code` to the event at `index`, if that agrees with the events before it.
    fn take(&mut self, index: usize, code: Code) -> Result<(), Refusal> {
        let generation = self.core.generation;
        let claim = Claim::new(generation, code, self.events[index].threshold);
        let mut programmable = usize::from(claim.is_programmable());
        for (position, earlier) in self.claims[..index].iter().enumerate() {
            let events = [position, index];
            if let Some(counter) = claim.counter.filter(|_| claim.counter == earlier.counter) {
                return Err(Refusal::SameCounter { events, counter });
            }
            if let Some(field) = claim.disagreement(earlier, generation) {
                return Err(Refusal::SharedField { events, field });
            }
            programmable += usize::from(earlier.is_programmable());
        }
        if programmable > PROGRAMMABLE {
            return Err(Refusal::NoFreeCounter { event: index });
        }
        self.claims[index] = claim;
        Ok(())
    }

    /// Places the events from `index` on. A failure is the one that got furthest, with how far:
    /// a clash that an alternative resolves is not the one to report.
    fn extend(&mut self, index: usize) -> Result<(), (usize, Refusal)> {
        let Some(event) = self.events.get(index) else { return Ok(()) };
        let candidates = self.core.candidates(event.code);
        let mut attempt = |code| {
            self.take(index, code).map_err(|refusal| (index, refusal))?;
            self.extend(index + 1)
        };
        let Err(mut furthest) = attempt(event.code) else { return Ok(()) };
        for &code in &candidates[1..] {
            match attempt(code) {
                Ok(()) => return Ok(()),
                Err(failure) if failure.0 > furthest.0 => furthest = failure,
                Err(_) => {}
            }
        }
        Err(furthest)
    }

    /// POWER9's first L2/L3 event on PMC4, and its first elsewhere.
    fn l2_l3_events(&self) -> (Option<usize>, Option<usize>) {
        if self.core.generation != Generation::Power9 {
            return (None, None);
        }
        let first = |on_pmc4| {
            self.claims[..self.events.len()].iter().position(|claim| {
                claim.code.is_l2_l3() && (claim.counter == Some(Pmc::Pmc4)) == on_pmc4
            })
        };
        (first(true), first(false))
    }

    fn check_pmc4(&self) -> Result<(), Refusal> {
        match self.l2_l3_events() {
            (None, Some(event)) => Err(Refusal::NeedsPmc4 { event }),
            _ => Ok(()),
        }
    }

    fn check_alternatives_allowed(&self) -> Result<(), Refusal> {
        match self.l2_l3_events() {
            (Some(on), Some(off)) => {
                Err(Refusal::NoAlternatives { events: [on.min(off), on.max(off)] })
            }
            _ => Ok(()),
        }
    }
}

/// A group built one event at a time, as `perf_event_open` builds it.
///
/// Each event keeps the code that it was given on joining, so the order can matter:
///
/// ```
/// use hwtally_power::{Code, Core, Event, Generation, Group, Refusal};
///
/// let (on_pmc2, on_pmc4) = (Event::new(Code(0x26080)), Event::new(Code(0x46080)));
/// let mut group = Group::new(Core::new(Generation::Power9));
/// assert_eq!(group.add(on_pmc2), Err(Refusal::NeedsPmc4 { event: 0 }));
/// group.add(on_pmc4)?;
/// group.add(on_pmc2)?;
/// assert_eq!(group.solve()?.controls().mmcr1, 0x0606_0000_0080_0080);
/// # Ok::<(), Refusal>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    core: Core,
    /// One more than can fit, so that the event too many is validated like any other.
    events: [Event; COUNTERS + 1],
    len: usize,
}

impl Group {
    /// An empty group.
    pub fn new(core: Core) -> Self {
        Self { core, events: [Event::default(); COUNTERS + 1], len: 0 }
    }

    /// Adds `event` and returns the code that it keeps. A refusal leaves the group as it was.
    pub fn add(&mut self, event: Event) -> Result<Code, Refusal> {
        let mut events = self.events;
        events[self.len] = event;
        let code = self.core.choose_codes(&events[..=self.len])?[self.len].code;
        self.events[self.len] = Event { code, ..event };
        self.len += 1;
        Ok(code)
    }

    /// The events so far, with the codes that they keep.
    pub fn events(&self) -> &[Event] {
        &self.events[..self.len]
    }

    /// Solves the events so far, as the kernel does each time it schedules the group.
    pub fn solve(&self) -> Result<Solution, Refusal> {
        self.core.solve(self.events())
    }
}
