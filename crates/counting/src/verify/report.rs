//! Expected against measured, as plain values.

#![expect(missing_docs, reason = "docs/verifying.md describes each key")]

use std::fmt::Display;

use serde::Serialize;

use super::workloads::Kind;

#[derive(Debug, Serialize)]
pub struct Report {
    /// Something was checked, and nothing differed.
    pub passed: bool,
    pub finding: String,
    pub hwtally: &'static str,
    pub linux: String,
    pub results: Vec<Comparison>,
}

/// The way by which a count reaches us.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Stat,
    Group,
    Multiplexing,
    UserRead,
    Sampling,
    MemorySource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Mismatch,
    Skipped,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub method: Method,
    pub event: &'static str,
    pub workload: Kind,
    /// Whether it needs a PMU.
    pub hardware: bool,
    /// The core type, on a hybrid CPU.
    pub pmu: Option<String>,
    pub status: Status,
    /// The last attempt's.
    pub count: Option<Count>,
    pub attempts: u32,
    /// Why it was skipped.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Count {
    pub expected: u64,
    /// The range that passes.
    pub low: u64,
    pub high: u64,
    pub measured: u64,
}

/// Why a count could not be taken.
pub(super) struct Skip(pub(super) String);

impl<Cause: Display> From<Cause> for Skip {
    fn from(cause: Cause) -> Self {
        Self(cause.to_string().replace('\n', "; "))
    }
}

impl Method {
    pub fn label(self) -> &'static str {
        match self {
            Self::Stat => "stat",
            Self::Group => "group",
            Self::Multiplexing => "multiplexing",
            Self::UserRead => "user-space read",
            Self::Sampling => "sampling",
            Self::MemorySource => "memory source",
        }
    }
}

impl Count {
    /// The bounds are factors of `expected`.
    pub(super) fn new(expected: u64, [low, high]: [f64; 2], measured: u64) -> Self {
        let times = |factor: f64| expected as f64 * factor;
        Self { expected, low: times(low).ceil() as u64, high: times(high) as u64, measured }
    }

    pub(super) fn agrees(&self) -> bool {
        (self.low..=self.high).contains(&self.measured)
    }
}

impl Report {
    pub(super) fn of(results: Vec<Comparison>) -> Self {
        let with = |status| results.iter().filter(move |result| result.status == status);
        let [ok, wrong, skipped] =
            [Status::Ok, Status::Mismatch, Status::Skipped].map(|s| with(s).count());
        let finding = match (ok, wrong) {
            (0, 0) => "Nothing could be checked.".to_owned(),
            (_, 0) if !with(Status::Ok).any(|result| result.hardware) => {
                format!(
                    "{ok} counts of software events are right. No hardware counter could be checked."
                )
            }
            (_, 0) => format!("{ok} counts are right, and {skipped} could not be checked."),
            _ => format!("Counts are wrong in {wrong} of {} checks.", ok + wrong),
        };
        let linux = rustix::system::uname().release().to_string_lossy().into_owned();
        Self {
            passed: ok > 0 && wrong == 0,
            finding,
            hwtally: env!("CARGO_PKG_VERSION"),
            linux,
            results,
        }
    }
}
