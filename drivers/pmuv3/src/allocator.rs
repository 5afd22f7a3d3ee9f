//! Gives counters to requests, making the same choices as Linux.

use crate::{CounterMask, Error, Event, Index, Pair, Request, Slot};

/// Keeps track of which counters are free. It touches no hardware.
///
/// ```
/// use hwtally_pmuv3::{Allocator, Error, Event, Request, Slot};
///
/// let mut counters = Allocator::new(2);
/// assert_eq!(counters.allocate(&Event::CPU_CYCLES.into()), Ok(Slot::Cycles));
/// let pair = counters.allocate(&Request::new(Event::INST_RETIRED).long())?;
/// assert_eq!(pair.mask().0, 0b11);
/// assert_eq!(counters.allocate(&Event::BR_MIS_PRED.into()), Err(Error::NoFreeCounter));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocator {
    free: CounterMask,
    long_counters: bool,
}

impl Allocator {
    /// A PMU with the cycle counter and this many 32-bit event counters (PMCR.N).
    pub const fn new(event_counters: u8) -> Self {
        let free = CounterMask(CounterMask::events(event_counters).0 | Slot::Cycles.mask().0);
        Self { free, long_counters: false }
    }

    /// Says whether the event counters have 64 bits (PMUv3p5), so that none is ever chained.
    pub const fn with_long_counters(self, long_counters: bool) -> Self {
        Self { long_counters, ..self }
    }

    /// Says whether there is an instruction counter.
    pub fn with_instruction_counter(self, present: bool) -> Self {
        let counter = Slot::Instructions.mask();
        Self { free: if present { self.free | counter } else { self.free - counter }, ..self }
    }

    /// Keeps only those of the free counters that are in `counters`.
    pub(crate) fn among(self, counters: CounterMask) -> Self {
        Self { free: self.free & counters, ..self }
    }

    /// Takes the dedicated counter for the event if it is free, else the lowest counter or pair.
    pub fn allocate(&mut self, request: &Request) -> Result<Slot, Error> {
        let slot = self.choose(request)?;
        self.reserve(slot);
        Ok(slot)
    }

    /// What [`Self::allocate`] would take.
    pub fn choose(&self, request: &Request) -> Result<Slot, Error> {
        let is_free = |slot: &Slot| self.free.contains(slot.mask());
        let dedicated = match request.event {
            Event::CHAIN => return Err(Error::ChainAlone),
            Event::CPU_CYCLES => Some(Slot::Cycles),
            Event::INST_RETIRED if !request.divided => Some(Slot::Instructions),
            _ => None,
        };
        if let Some(slot) = dedicated.filter(|slot| request.is_plain() && is_free(slot)) {
            return Ok(slot);
        }
        if request.divided {
            return Err(Error::Needs("CPU_CYCLES alone, on a free cycle counter"));
        }
        let counters = Index::first(Index::LIMIT);
        if request.long && !self.long_counters {
            counters.filter_map(Pair::new).map(Slot::Chained).find(is_free).ok_or(Error::NoFreePair)
        } else {
            counters.map(Slot::Event).find(is_free).ok_or(Error::NoFreeCounter)
        }
    }

    /// Marks `slot` as taken, for a counter that another owner holds.
    pub fn reserve(&mut self, slot: Slot) {
        self.free = self.free - slot.mask();
    }

    /// Frees a slot that was allocated or reserved.
    pub fn release(&mut self, slot: Slot) {
        self.free = self.free | slot.mask();
    }

    /// The counters that are free.
    pub const fn free(&self) -> CounterMask {
        self.free
    }
}
