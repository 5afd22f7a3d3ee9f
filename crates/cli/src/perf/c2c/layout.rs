//! The flags that shape perf's tables of cache lines.

use hwtally_analysis::sharing::Rank;

/// perf's tables leave out a line with less than this part of the transfers.
pub(crate) const PERF_THRESHOLD: f64 = 0.0005;

pub(crate) struct Layout<'a> {
    pub(crate) display: Option<Transfer>,
    pub(crate) coalesce: &'a [Key],
    pub(crate) show_all: bool,
    pub(crate) no_source: bool,
    pub(crate) full_symbols: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transfer {
    /// Loads of a line that another core had modified (HITM)
    Tot,
    /// Those from the same node
    Lcl,
    /// Those from another node
    Rmt,
    /// Arm's loads from a peer's cache
    Peer,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Key {
    Pid,
    Tid,
    Iaddr,
    Dso,
}

impl Transfer {
    pub(crate) fn rank(self) -> Rank {
        match self {
            Self::Tot => Rank::Hitm,
            Self::Lcl => Rank::LocalHitm,
            Self::Rmt => Rank::RemoteHitm,
            Self::Peer => Rank::Peer,
        }
    }
}
