//! What one core's PMU can do.

use crate::fields::{Pmcr, Pmmir};
use crate::{
    Allocator, CounterMask, Error, Event, Features, Identity, ImplementedEvents, Register,
    Registers, Request, Slot, Version,
};

/// What one core's PMU can do.
///
/// The fields may be changed before [`Pmu::with_capabilities`](crate::Pmu::with_capabilities): to
/// leave the upper counters to another owner, to say that the core has SMT, or to correct an erratum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// The revision and the exception levels.
    pub identity: Identity,
    /// How many event counters there are. Below EL2 this leaves out those that EL2 keeps.
    pub event_counters: u8,
    /// The common events that it implements.
    pub events: ImplementedEvents,
    /// All zero, which means unstated, before PMUv3p4.
    pub machine: Pmmir,
}

impl Capabilities {
    /// Reads the hardware, and changes nothing.
    pub fn discover(registers: &mut impl Registers) -> Result<Self, Error> {
        let identity = registers.identify().ok_or(Error::NoPmu)?;
        let has_pmmir = identity.version >= Version::V3p4;
        Ok(Self {
            identity,
            event_counters: Pmcr::from_bits(registers.read(Register::Pmcr)).n(),
            events: ImplementedEvents::from_pmceid(
                registers.read(Register::Pmceid0),
                registers.read(Register::Pmceid1),
            ),
            machine: Pmmir::from_bits(if has_pmmir { registers.read(Register::Pmmir) } else { 0 }),
        })
    }

    /// Every counter: the event counters, cycles, and instructions if there is such a counter.
    pub fn counters(&self) -> CounterMask {
        self.allocator().free()
    }

    pub(crate) fn allocator(&self) -> Allocator {
        Allocator::new(self.event_counters)
            .with_long_counters(self.identity.has_long_counters())
            .with_instruction_counter(self.identity.instruction_counter)
    }

    /// Refuses what the hardware would accept and then count wrongly, or not at all.
    pub(crate) fn check(&self, request: &Request, slot: Slot) -> Result<(), Error> {
        match slot {
            // These count their event even on a core whose event counters cannot.
            Slot::Cycles | Slot::Instructions => return Ok(()),
            Slot::Chained(_) => self.check_event(Event::CHAIN)?,
            Slot::Event(_) => {}
        }
        self.check_event(request.event)?;
        let Some(threshold) = request.threshold else { return Ok(()) };
        let aarch32 = self.identity.features.contains(Features::AARCH32);
        let bits = if aarch32 { 0 } else { self.machine.thwidth() };
        if bits == 0 || threshold.value >> bits != 0 {
            return Err(Error::ThresholdTooWide { value: threshold.value, bits });
        }
        Ok(())
    }

    fn check_event(&self, event: Event) -> Result<(), Error> {
        if self.identity.version == Version::V3 && event.0 >> 10 != 0 {
            Err(Error::EventTooWide(event))
        } else if self.events.has(event) == Some(false) {
            Err(Error::EventNotImplemented(event))
        } else {
            Ok(())
        }
    }
}
