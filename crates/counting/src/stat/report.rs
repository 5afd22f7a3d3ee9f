//! The result of counting as plain values, from which every output is made.

#![expect(missing_docs, reason = "fields are named as in the JSON of docs/counting.md")]

use hwtally_events::TopdownNode;
use hwtally_linux::counting::Status;

use super::location::{AggregationId, AggregationMode};
use super::stats::{Spread, Stats};

#[derive(Default)]
pub struct Report {
    pub runs: usize,
    /// In seconds, as are `user` and `system`; the mean if there were several runs.
    pub elapsed: f64,
    pub elapsed_spread: Option<Spread>,
    /// That of each run.
    pub elapsed_by_run: Vec<f64>,
    pub user: Option<f64>,
    pub system: Option<f64>,
    /// The command used clearly more CPU time than its counters saw.
    pub has_uncounted_time: bool,
    pub rows: Vec<Row>,
    /// Those that were asked for.
    pub metrics: Vec<MetricRow>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Whole,
    /// One core type's part of a [`Role::Total`].
    CoreType,
    Total,
}

pub struct Row {
    pub name: String,
    /// The name without its PMU, by which rows are matched up for ratios.
    pub plain_name: String,
    pub pmu: Option<String>,
    pub role: Role,
    pub id: AggregationId,
    /// How many CPUs the row sums.
    pub cpus: usize,
    pub unit: String,
    /// A count is not a whole number of the unit.
    pub is_fractional: bool,
    /// The value is a level, such as a cache's occupancy, which does not grow with time.
    pub is_level: bool,
    pub stats: Stats,
    pub ratio: Option<Ratio>,
    pub for_metric: bool,
}

impl Report {
    /// The value of a ratio over the whole target, such as `ipc`.
    pub fn ratio(&self, name: &str) -> Option<f64> {
        let overall =
            self.rows.iter().filter(|row| row.id == AggregationId::default() && row.pmu.is_none());
        overall.filter_map(|row| row.ratio).find(|ratio| ratio.kind.name == name)?.value
    }
}

/// As in perf, CPUs and threads are listed event by event, and the rest place by place.
pub(super) fn sort_by_place(rows: &mut [Row], mode: AggregationMode) {
    if !matches!(mode, AggregationMode::Cpu | AggregationMode::Thread) {
        rows.sort_by(|a, b| a.id.location.cmp(&b.id.location));
    }
}

/// `name` with perf's mark for an event that was narrowed to user space.
pub(super) fn marked_user_only(name: &str) -> String {
    format!("{name}{}", if name.ends_with('/') { "u" } else { ":u" })
}

impl Row {
    /// Its name in perf's layouts, which says if it was narrowed to user space.
    pub fn marked_name(&self) -> String {
        if self.stats.is_user_only() { marked_user_only(&self.name) } else { self.name.clone() }
    }

    pub fn is_of_whole_cpus(&self) -> bool {
        self.cpus > 0 && self.id.cgroup.is_none()
    }
}

pub struct MetricRow {
    pub name: String,
    pub pmu: Option<String>,
    pub id: AggregationId,
    pub unit: String,
    pub value: Option<f64>,
    /// That of its worst event.
    pub status: Status,
    pub reason: Option<String>,
    pub remedy: Option<String>,
    /// The first of its events' rows, beside which perf prints it.
    pub beside: Option<String>,
    /// Its place in the top-down tree.
    pub node: Option<TopdownNode>,
    /// It is the largest category of its tree, or the larger part of that.
    pub is_dominant: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    pub kind: &'static RatioKind,
    pub value: Option<f64>,
    /// That of the worse of its two counts.
    pub status: Status,
}

/// One event divided by another.
#[derive(Debug, PartialEq)]
pub struct RatioKind {
    /// Its name among the metrics of a document.
    pub name: &'static str,
    pub unit: &'static str,
    /// What follows the value, in perf's words, which scripts look for.
    pub label: &'static str,
    pub(super) event: &'static str,
    pub(super) per: &'static str,
    pub(super) factor: f64,
}

pub(super) const CLOCK: &str = "task-clock";

pub const CPUS_UTILIZED: RatioKind = RatioKind {
    name: "cpus_utilized",
    unit: "CPUs",
    label: "CPUs utilized",
    event: CLOCK,
    per: "",
    factor: 1.0,
};
/// A whole CPU's clock runs while it idles too, so it says nothing of how busy that was.
pub static CPUS_MEASURED: RatioKind = RatioKind { name: "cpus_measured", ..CPUS_UTILIZED };
pub static PER_SECOND: RatioKind =
    RatioKind { name: "", unit: "/s", label: "/sec", event: "", per: CLOCK, factor: 1.0 };
