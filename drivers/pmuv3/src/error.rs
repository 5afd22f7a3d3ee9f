//! Why a request was refused.

use crate::Event;

/// Why a request was refused. The hardware is left as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The core has no PMU, an older one, or one of its maker's own design.
    #[error("this core has no PMUv3")]
    NoPmu,
    /// Every event counter is in use.
    #[error("no event counter is free")]
    NoFreeCounter,
    /// A 64-bit count on 32-bit counters takes an even counter and the odd one above it.
    #[error("no even and odd pair of event counters is free to chain")]
    NoFreePair,
    /// PMCEID says that the core lacks the event. For a 64-bit count this may be [`Event::CHAIN`].
    #[error("this core does not implement the event {0}")]
    EventNotImplemented(Event),
    /// Before PMUv3p1 an event number has 10 bits. Cutting it short would count another event.
    #[error("the event {0} needs the 16-bit event numbers of PMUv3p1")]
    EventTooWide(Event),
    /// [`Event::CHAIN`] means something only on the upper counter of a pair.
    #[error("CHAIN cannot be counted alone; ask for a 64-bit count instead")]
    ChainAlone,
    /// The filter would never let the counter count.
    #[error("this core has none of the chosen exception levels")]
    NoSuchLevel,
    /// The core cannot compare with this threshold.
    #[error("the threshold {value} does not fit this core's {bits} threshold bits")]
    ThresholdTooWide {
        /// What was asked for.
        value: u16,
        /// PMMIR's THWIDTH; 0 on a core without thresholds.
        bits: u8,
    },
    /// The counter cannot hold the value, or a period is zero.
    #[error("{value} is out of range for a {bits}-bit counter")]
    OutOfRange {
        /// What was asked for.
        value: u64,
        /// The counter's width.
        bits: u32,
    },
    /// Only a counter of [`Event::SW_INCR`] can be incremented by software.
    #[error("the counter does not count SW_INCR")]
    NotSoftwareIncrement,
    /// The setting affects every counter, and some belong to another owner.
    #[error("this would affect another owner's counters; save the PMU first, or take it over")]
    NotOwner,
    /// The PMU's owner has set PMCR so that this counter would not count correctly.
    #[error("the PMU's owner has {0}; save the PMU first, or take it over")]
    OwnerSetting(&'static str),
    /// The feature came with a later PMU, or is out of reach from AArch32.
    #[error("this needs {0}")]
    Needs(&'static str),
}
