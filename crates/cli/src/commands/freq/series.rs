//! What `freq` found, as plain values.

use serde::Serialize;

use super::source::Kind;
use crate::watch::Span;

#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) source: Kind,
    pub(crate) intervals: Vec<Interval>,
    pub(crate) total: Interval<CpuSummary>,
}

#[derive(Serialize)]
pub(crate) struct Interval<Cpu = CpuFrequency> {
    #[serde(flatten)]
    pub(crate) span: Span,
    pub(crate) cpus: Vec<Cpu>,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct CpuFrequency {
    pub(crate) cpu: u32,
    /// The mean while awake.
    pub(crate) hertz: Option<f64>,
    /// The share of the time spent awake, if the source can tell.
    pub(crate) awake: Option<f64>,
    /// Why there is no frequency.
    pub(crate) reason: Option<Gap>,
}

/// A CPU over the whole measurement.
#[derive(Serialize)]
pub(crate) struct CpuSummary {
    #[serde(flatten)]
    pub(crate) mean: CpuFrequency,
    /// Of the intervals' means.
    pub(crate) lowest_hertz: Option<f64>,
    pub(crate) highest_hertz: Option<f64>,
}

/// Why a CPU has no frequency for a stretch of time, from the least troubling cause to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Gap {
    /// It never woke.
    Idle,
    /// It was awake too little for the source to give a sound figure.
    TooBrief,
    /// Its counters could not be read, as when it is offline.
    Unreadable,
    /// Its counters went backwards.
    Reset,
}

impl Gap {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::TooBrief => "too-brief",
            Self::Unreadable => "unreadable",
            Self::Reset => "reset",
        }
    }

    /// Whether the CPU may have done work that went unseen.
    pub(super) fn is_fault(self) -> bool {
        self >= Self::Unreadable
    }
}
