//! Why an event or a group cannot be counted.

use crate::{Code, CodeField, Pmc};

/// Why a group cannot be counted. Events are named by their position in it, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// One event is invalid in itself.
    #[error("event {event} is invalid: {fault}")]
    Invalid {
        /// The event.
        event: usize,
        /// What is wrong with it.
        fault: Fault,
    },
    /// There are more events than counters.
    #[error("a group holds at most six events")]
    TooMany,
    /// Four earlier events have taken the programmable counters.
    #[error("event {event} is the fifth to need one of PMC1 to PMC4")]
    NoFreeCounter {
        /// The first event that finds none.
        event: usize,
    },
    /// Two events name one counter.
    #[error("events {} and {} both need {counter}", events[0], events[1])]
    SameCounter {
        /// The two events.
        events: [usize; 2],
        /// The counter.
        counter: Pmc,
    },
    /// Two events want different values of a setting that all counters share.
    #[error("events {} and {} need different values of {field}", events[0], events[1])]
    SharedField {
        /// The two events.
        events: [usize; 2],
        /// The setting. [`CodeField::ThreshCmp`] also stands for POWER10's separate threshold.
        field: CodeField,
    },
    /// On POWER9, the event on PMC4 selects the L2/L3 event bus for all four counters.
    #[error("event {event} is an L2/L3 event, which needs one of its kind on PMC4")]
    NeedsPmc4 {
        /// The first L2/L3 event.
        event: usize,
    },
    /// On POWER9, Linux tries no alternative code beside L2/L3 events both on and off PMC4.
    #[error("L2/L3 events {} and {} rule out the alternative code that another event needs", events[0], events[1])]
    NoAlternatives {
        /// The two L2/L3 events.
        events: [usize; 2],
    },
}

/// What is wrong with one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// These bits belong to no field.
    #[error("bits {0:#x} of the code are reserved")]
    ReservedBits(u64),
    /// The `pmc` field is above 6.
    #[error("there is no PMC{0}")]
    NoSuchCounter(u8),
    /// PMC5 and PMC6 each count one event.
    #[error("{counter} counts nothing but {only}")]
    FixedCounter {
        /// The counter named.
        counter: Pmc,
        /// The code that it counts.
        only: Code,
    },
    /// A field holds a value that the hardware reserves.
    #[error("{field} {value:#x} is reserved")]
    ReservedValue {
        /// The field.
        field: CodeField,
        /// Its value.
        value: u64,
    },
    /// `thresh_cmp` has an exponent but a mantissa below 32.
    #[error("thresh_cmp has an exponent, so its mantissa must be at least 32")]
    MalformedThreshold,
    /// On POWER8, only the hypervisor can select another bank of L2/L3 events.
    #[error("an L2/L3 event must leave the low three bits of cache_sel clear")]
    CacheBank,
    /// This revision of POWER9 miscounts the event.
    #[error("POWER9 DD{major}.{minor} is known to miscount it")]
    Erratum {
        /// The major revision.
        major: u8,
        /// The minor revision.
        minor: u8,
    },
    /// The generation lacks the branch filter.
    #[error("before POWER10 the branch history keeps either all branches or all calls")]
    BranchFilter,
    /// The `bhrb` bit is set without `ebb`.
    #[error("the bhrb bit needs the ebb bit")]
    BhrbWithoutEbb,
    /// An event-based branch names no counter.
    #[error("an event-based branch must name its counter")]
    EbbWithoutCounter,
    /// An event-based branch is also sampled.
    #[error("an event-based branch cannot also be sampled")]
    EbbSampled,
    /// An event-based branch is not tied to a task that owns the PMU.
    #[error("an event-based branch must follow one task, in a pinned and exclusive group")]
    EbbShared,
}
