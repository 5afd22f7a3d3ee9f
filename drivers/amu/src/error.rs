//! What the driver refuses, rather than let the core trap or miscount.

use crate::Counter;

/// Why an operation was not done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The ID register shows no AMU.
    #[error("this core has no activity monitors, or a higher exception level hides them")]
    Absent,
    /// The core lacks the counter, or the platform's mask leaves it out.
    #[error("{0} does not exist")]
    NoSuchCounter(Counter),
    /// The operation belongs to a higher exception level.
    #[error("this needs {0}")]
    NotPrivileged(&'static str),
    /// The core lacks the feature.
    #[error("this needs {0}")]
    NotSupported(&'static str),
    /// The counter has no virtual offset.
    #[error("{0} has no virtual offset")]
    NoOffset(Counter),
    /// The counter's event cannot be changed.
    #[error("the event of {0} is fixed")]
    FixedEvent(Counter),
    /// The counter reads as zero at this level, whatever it has counted.
    #[error("{0} is hidden from this exception level")]
    Hidden(Counter),
    /// A count went backwards between two snapshots.
    #[error("{0} went backwards, so the counters were reset during the interval")]
    Reset(Counter),
}
