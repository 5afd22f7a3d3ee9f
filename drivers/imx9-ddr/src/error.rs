//! Why a request, or a set of them, cannot be counted.

use crate::Counter;

/// What is wrong with one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The counter number is above 10.
    #[error("there is no counter {0}; they are numbered 0 to 10")]
    NoSuchCounter(u8),
    /// The event code does not fit the register's 7 bits.
    #[error("event code {0} is too large; the highest is 127")]
    CodeTooLarge(u8),
    /// A code from 64 up means nothing without its counter.
    #[error("event code {0} means something different on each counter, so it needs one of 1 to 10")]
    NeedsCounter(u8),
    /// The event cannot run on the counter that was asked for.
    #[error("this event cannot run on {0}")]
    WrongCounter(Counter),
    /// The two counter fields of a perf `config` disagree.
    #[error("the config names both counter {0} and counter {1}")]
    TwoCounters(u8, u8),
    /// A perf `config` has bits set that belong to no field.
    #[error("config bits {0:#x} belong to no field")]
    UnknownBits(u64),
    /// A filter was given for an event that would ignore it.
    #[error("the AXI filter does not apply to this event, only to the `_filt` events")]
    NotFilterable,
    /// The filter's ID or mask has more bits than the hardware keeps.
    #[error("the AXI ID and mask have only {bits} bits on this SoC")]
    FilterTooWide {
        /// The width of the ID and of the mask.
        bits: u32,
    },
}

/// Why a request cannot join a [`Group`](crate::Group). Requests are numbered from 0, in the order
/// in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Conflict {
    /// The request cannot be counted even alone.
    #[error("event {index}: {error}")]
    Invalid {
        /// The request at fault.
        index: usize,
        /// What is wrong with it.
        error: Error,
    },
    /// Two requests need the same counter.
    #[error("events {first} and {second} both need {counter}")]
    Counter {
        /// The request that has the counter.
        first: usize,
        /// The request that wants it.
        second: usize,
        /// The counter.
        counter: Counter,
    },
    /// Two requests need different settings of the one shared filter.
    #[error("events {first} and {second} need different AXI filters, and this SoC has only one")]
    Filter {
        /// The request that set the filter.
        first: usize,
        /// The request that wants another.
        second: usize,
    },
    /// Counters 1 to 10 are all taken.
    #[error("event {index} does not fit: counters 1 to 10 are all taken")]
    Full {
        /// The request that did not fit.
        index: usize,
    },
}
