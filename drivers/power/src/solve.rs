//! Fits a group of events onto the counters.

use crate::claim::{Claim, PROGRAMMABLE};
use crate::{BranchFilter, Candidates, Code, Controls, Core, Event, Generation, Pmc, Refusal};

const COUNTERS: usize = Pmc::ALL.len();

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
        let codes = &self.choose_codes(events)?[..events.len()];
        let mut placements = [Placement { code: Code(0), counter: Pmc::Pmc1 }; COUNTERS];
        let named = codes.iter().filter_map(|code| code.counter());
        let taken = named.fold(0u8, |taken, counter| taken | 1 << counter.index());
        let programmable = Pmc::ALL.into_iter().take(PROGRAMMABLE.into());
        let mut free = programmable.filter(|counter| taken >> counter.index() & 1 == 0);
        for (event, &code) in codes.iter().enumerate() {
            let counter = code.counter().or_else(|| free.next());
            let counter = counter.ok_or(Refusal::NoFreeCounter { event })?;
            placements[event] = Placement { code, counter };
        }
        Ok(Solution {
            placements,
            len: events.len(),
            controls: Controls::encode(self, events, &placements[..events.len()]),
            generation: self.generation,
            branches: events.iter().rev().find_map(|event| event.branches),
        })
    }

    fn choose_codes(self, events: &[Event]) -> Result<[Code; COUNTERS], Refusal> {
        for (index, event) in events.iter().enumerate() {
            let verdict = self.validate_member(event, &events[0]);
            verdict.map_err(|fault| Refusal::Invalid { event: index, fault })?;
        }
        if events.len() > COUNTERS {
            return Err(Refusal::TooMany);
        }
        let mut codes = [Code(0); COUNTERS];
        codes.iter_mut().zip(events).for_each(|(code, event)| *code = event.code);
        let mut claims = events.iter().map(|event| self.claim(event, event.code));
        let as_given = claims.try_fold(Claim::default(), Claim::and).is_some();
        if !as_given {
            codes = Search::run(self, events)?;
        }
        if self.generation == Generation::Power9 {
            check_l2_l3(&codes[..events.len()], as_given)?;
        }
        Ok(codes)
    }

    #[inline]
    fn claim(self, event: &Event, code: Code) -> Claim {
        Claim::new(self.generation, code, event.threshold)
    }

    /// Why the last of `codes` cannot join the others.
    fn clash(self, events: &[Event], codes: &[Code]) -> Refusal {
        let last = codes.len() - 1;
        let (claim, counter) = (self.claim(&events[last], codes[last]), codes[last].counter());
        let clash = (0..last).find_map(|earlier| {
            let pair = [earlier, last];
            if let Some(counter) = counter.filter(|_| counter == codes[earlier].counter()) {
                return Some(Refusal::SameCounter { events: pair, counter });
            }
            let theirs = self.claim(&events[earlier], codes[earlier]);
            let field = claim.disagreement(theirs, self.generation)?;
            Some(Refusal::SharedField { events: pair, field })
        });
        clash.unwrap_or(Refusal::NoFreeCounter { event: last })
    }
}

/// POWER9's rule for L2/L3 events, which Linux changes once it has turned to alternatives.
fn check_l2_l3(codes: &[Code], as_given: bool) -> Result<(), Refusal> {
    let first = |on_pmc4| {
        codes
            .iter()
            .position(|code| code.is_l2_l3() && (code.counter() == Some(Pmc::Pmc4)) == on_pmc4)
    };
    match (first(true), first(false)) {
        (None, Some(event)) if as_given => Err(Refusal::NeedsPmc4 { event }),
        (Some(on), Some(off)) if !as_given => {
            Err(Refusal::NoAlternatives { events: [on.min(off), on.max(off)] })
        }
        _ => Ok(()),
    }
}

/// A depth-first search through the events' candidates.
#[derive(Default)]
struct Search {
    candidates: [Candidates; COUNTERS],
    claims: [[Claim; Candidates::MOST]; COUNTERS],
    len: usize,
    codes: [Code; COUNTERS],
    /// The attempt that got furthest, and its length. A clash that an alternative resolves is not
    /// the one to report.
    furthest: ([Code; COUNTERS], usize),
}

impl Search {
    fn run(core: Core, events: &[Event]) -> Result<[Code; COUNTERS], Refusal> {
        let mut search = Self { len: events.len(), ..Self::default() };
        for (index, event) in events.iter().enumerate() {
            search.candidates[index] = core.candidates(event.code);
            for (claim, &code) in search.claims[index].iter_mut().zip(&*search.candidates[index]) {
                *claim = core.claim(event, code);
            }
        }
        if search.extend(0, Claim::default()) {
            return Ok(search.codes);
        }
        let (codes, len) = search.furthest;
        Err(core.clash(events, &codes[..len]))
    }

    /// Places the events from `index` on, beside earlier ones that claim `held`.
    fn extend(&mut self, index: usize, held: Claim) -> bool {
        if index == self.len {
            return true;
        }
        for choice in 0..self.candidates[index].len() {
            self.codes[index] = self.candidates[index][choice];
            match held.and(self.claims[index][choice]) {
                Some(both) if self.extend(index + 1, both) => return true,
                None if index >= self.furthest.1 => self.furthest = (self.codes, index + 1),
                _ => {}
            }
        }
        false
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
        let code = self.core.choose_codes(&events[..=self.len])?[self.len];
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
