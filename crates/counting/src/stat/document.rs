//! A report in the shape of `stat`'s JSON and CSV.

#![expect(missing_docs, reason = "docs/counting.md describes each key")]

use hwtally_events::TopdownNode;
use hwtally_linux::counting::Reason;
use serde::{Serialize, Serializer};
use serde_json::Number;

use super::location::AggregationId;
use super::report::{MetricRow, PER_SECOND, Report, Row};

/// An event or a metric.
#[derive(Serialize)]
pub struct Line<'a> {
    pub name: &'a str,
    pub value: Option<Number>,
    pub unit: &'a str,
    #[serde(flatten)]
    pub counter: Option<Counter>,
    pub status: &'static str,
    pub reason: Option<String>,
    remedy: Option<String>,
    /// Set for a part of a total: one core type, or one instance of an uncore PMU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pmu: Option<&'a str>,
    #[serde(flatten)]
    pub id: &'a AggregationId,
    #[serde(flatten)]
    node: Option<Node>,
}

/// A metric's place in the top-down tree.
#[derive(Serialize)]
struct Node {
    level: u8,
    parent: Option<&'static str>,
    dominant: bool,
    meaning: &'static str,
}

#[derive(Serialize)]
pub struct Counter {
    pub enabled_ns: u64,
    pub running_ns: u64,
    raw: Option<u64>,
    pub stddev: Option<f64>,
    user_only: bool,
}

impl<'a> Line<'a> {
    fn of_event(row: &'a Row) -> Self {
        let stats = &row.stats;
        Self {
            name: &row.name,
            value: stats.exact.map(Number::from).or(stats.value.and_then(Number::from_f64)),
            unit: &row.unit,
            counter: Some(Counter {
                enabled_ns: stats.enabled_ns,
                running_ns: stats.running_ns,
                raw: stats.value.map(|_| stats.raw),
                stddev: stats.spread.map(|spread| spread.deviation),
                user_only: stats.is_user_only(),
            }),
            status: stats.status.name(),
            reason: stats.reason.as_ref().map(Reason::to_string),
            remedy: stats.reason.as_ref().and_then(Reason::remedy),
            pmu: row.pmu.as_deref(),
            id: &row.id,
            node: None,
        }
    }

    fn of_ratio(row: &'a Row) -> Option<Self> {
        let ratio = row.ratio.filter(|ratio| *ratio.kind != PER_SECOND && !row.for_metric)?;
        let line = Self::of_event(row);
        let unexplained = ratio
            .value
            .is_none()
            .then(|| "the count that it is divided by is 0 or unknown".to_owned());
        Some(Self {
            name: ratio.kind.name,
            value: ratio.value.and_then(Number::from_f64),
            unit: ratio.kind.unit,
            counter: None,
            status: ratio.status.name(),
            reason: line.reason.or(unexplained),
            ..line
        })
    }

    fn of_metric(metric: &'a MetricRow) -> Self {
        Self {
            name: &metric.name,
            value: metric.value.and_then(Number::from_f64),
            unit: &metric.unit,
            counter: None,
            status: metric.status.name(),
            reason: metric.reason.clone(),
            remedy: metric.remedy.clone(),
            pmu: metric.pmu.as_deref(),
            id: &metric.id,
            node: metric.node.map(|TopdownNode { level, parent, meaning }| Node {
                level,
                parent,
                dominant: metric.is_dominant,
                meaning,
            }),
        }
    }
}

#[derive(Serialize)]
pub struct Document<'a> {
    elapsed_ns: u64,
    user_ns: Option<u64>,
    system_ns: Option<u64>,
    pub events: Vec<Line<'a>>,
    pub metrics: Vec<Line<'a>>,
}

impl<'a> Document<'a> {
    pub fn of(report: &'a Report) -> Self {
        let nanoseconds = |seconds: f64| (seconds * 1e9).round() as u64;
        let is_unasked = |line: &Line| report.metrics.iter().all(|metric| metric.name != line.name);
        let ratios = report.rows.iter().filter_map(Line::of_ratio).filter(is_unasked);
        Self {
            elapsed_ns: nanoseconds(report.elapsed),
            user_ns: report.user.map(nanoseconds),
            system_ns: report.system.map(nanoseconds),
            events: report.rows.iter().map(Line::of_event).collect(),
            metrics: report.metrics.iter().map(Line::of_metric).chain(ratios).collect(),
        }
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Document::of(self).serialize(serializer)
    }
}
