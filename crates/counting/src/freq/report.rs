//! What `freq` found, as plain values.

#![expect(missing_docs, reason = "docs/boards.md describes each key")]

use serde::Serialize;

use crate::watch::Span;

#[derive(Serialize)]
pub struct Report {
    pub source: SourceKind,
    pub intervals: Vec<Interval>,
    pub total: Interval<CpuSummary>,
}

#[derive(Serialize)]
pub struct Interval<Cpu = CpuFrequency> {
    #[serde(flatten)]
    pub span: Span,
    pub cpus: Vec<Cpu>,
}

#[derive(Clone, Copy, Serialize)]
pub struct CpuFrequency {
    pub cpu: u32,
    /// The mean while awake.
    pub hertz: Option<f64>,
    /// The share of the time spent awake, if the source can tell.
    pub awake: Option<f64>,
    /// Why there is no frequency.
    pub reason: Option<Gap>,
}

/// A CPU over the whole measurement.
#[derive(Serialize)]
pub struct CpuSummary {
    #[serde(flatten)]
    pub mean: CpuFrequency,
    /// Of the intervals' means.
    pub lowest_hertz: Option<f64>,
    pub highest_hertz: Option<f64>,
}

/// Why a CPU has no frequency for a stretch of time, from the least troubling cause to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Gap {
    /// It never woke.
    Idle,
    /// It was awake too little for the source to give a sound figure.
    TooBrief,
    /// Its counters could not be read, as when it is offline.
    Unreadable,
    /// Its counters went backwards.
    Reset,
    /// The counters give a frequency that the CPU does not have.
    OutOfRange,
}

impl Gap {
    /// Whether the CPU may have done work that went unseen.
    pub(super) fn is_fault(self) -> bool {
        self >= Self::Unreadable
    }
}

/// The sources, best first.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum SourceKind {
    Aperf,
    Cppc,
    TickAverage,
    Cycles,
}

impl SourceKind {
    pub const ALL: [Self; 4] = [Self::Aperf, Self::Cppc, Self::TickAverage, Self::Cycles];

    /// Completes "measured from …".
    pub fn description(self) -> &'static str {
        match self {
            Self::Aperf => "APERF and MPERF",
            Self::Cppc => "ACPI CPPC's feedback counters",
            Self::TickAverage => "samples of cpuinfo_avg_freq",
            Self::Cycles => "cycles and idle time",
        }
    }

    /// How far to trust it, unless fully.
    pub(super) fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Aperf | Self::Cppc => None,
            Self::TickAverage => Some(
                "these are estimates: each sample covers one scheduler tick, and an idle CPU may \
                 show the frequency of a busy one that shares its clock",
            ),
            Self::Cycles => Some(
                "these are estimates: idle time is known only to 10 ms, so a CPU gets a frequency \
                 only for intervals in which it was mostly busy",
            ),
        }
    }
}
