//! Why a recording may not show the contention that there was.

use crate::inference::NoAddress;

/// A reason why contention may not have shown in a recording. Shares are fractions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlindSpot {
    /// Threads that can share memory hardly ran at the same time.
    LittleOverlap {
        /// The samples taken while they did.
        samples: u64,
    },
    /// Some threads use a line in common, but those threads seldom ran at the same time.
    LinesWithLittleOverlap {
        /// How many such lines there are.
        lines: u64,
    },
    /// The samples lack the times or CPUs that would show whether threads ran at once.
    NoTimes,
    /// Many timer samples gave no address, though they may have been waiting for memory.
    NoAddress {
        /// Why.
        cause: NoAddress,
        /// Of all samples.
        share: f64,
    },
    /// Lines that move between threads have too few samples each for a verdict.
    Unjudged {
        /// Of the [`Sharing::basis`](super::Sharing::basis).
        share: f64,
    },
    /// Threads that store to a falsely shared line stall at other stores, perhaps behind that one.
    BufferedStores {
        /// Of all samples.
        share: f64,
    },
    /// The samples are from IBS on a CPU that does not report HITM.
    IbsWithoutHitm,
    /// Loads that missed the L1 cache do not say whether another core served them.
    UnknownDataSources,
    /// Most transfers have no data address.
    TransfersWithoutAddress {
        /// How many.
        transfers: u64,
    },
    /// Only stores were sampled.
    NoLoads,
    /// Every sampled load is slower than a transfer may be.
    LatencyFilter {
        /// The lowest latency.
        cycles: u64,
    },
    /// Many samples were lost.
    LostSamples {
        /// Of those taken.
        share: f64,
    },
    /// The recording is truncated or damaged.
    Incomplete,
}

impl BlindSpot {
    /// Its spelling in machine formats.
    pub fn key(self) -> &'static str {
        match self {
            Self::LittleOverlap { .. } => "little-overlap",
            Self::LinesWithLittleOverlap { .. } => "lines-with-little-overlap",
            Self::NoTimes => "no-times",
            Self::NoAddress { cause, .. } => cause.key(),
            Self::Unjudged { .. } => "unjudged-lines",
            Self::BufferedStores { .. } => "buffered-stores",
            Self::IbsWithoutHitm => "ibs-without-hitm",
            Self::UnknownDataSources => "unknown-data-sources",
            Self::TransfersWithoutAddress { .. } => "transfers-without-address",
            Self::NoLoads => "no-loads",
            Self::LatencyFilter { .. } => "latency-filter",
            Self::LostSamples { .. } => "lost-samples",
            Self::Incomplete => "incomplete-recording",
        }
    }

    /// The share of the cost that it hides, if it hides only a part.
    pub fn share(self) -> Option<f64> {
        match self {
            Self::NoAddress { share, .. }
            | Self::Unjudged { share }
            | Self::BufferedStores { share }
            | Self::LostSamples { share } => Some(share),
            _ => None,
        }
    }
}
