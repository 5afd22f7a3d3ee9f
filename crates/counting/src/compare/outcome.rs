//! What a trial showed, as plain values, and the limits that `--fail-on-regression` sets on it.

#![expect(missing_docs, reason = "docs/comparing.md describes each key")]

use std::str::FromStr;

use hwtally_linux::counting::{Reading, Reason, Status};
use serde::Serialize;

use super::statistics::{Change, Verdict};
use super::trial::Run;
use crate::stat::Note;

/// The chance of any false claim in a trial, over all its events together.
const RISK: f64 = 0.05;

/// An event as the user asked for it.
#[derive(Clone)]
pub(super) struct Quantity {
    pub name: String,
    pub unit: String,
    /// A count times this is in `unit`.
    pub scale: f64,
    /// The greatest rise that is no regression, in percent.
    pub limit: Option<f64>,
    /// Its events in the schedule: one for each core type or uncore box.
    pub events: Vec<usize>,
}

/// `EVENT=PERCENT`.
#[derive(Clone)]
pub struct Limit {
    pub event: String,
    pub percent: f64,
}

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // An event's own terms may hold `=` too.
        let parse = |(event, percent): (&str, &str)| {
            let percent: f64 = percent.trim().trim_end_matches('%').parse().ok()?;
            let is_sound = !event.trim().is_empty() && percent.is_finite() && percent >= 0.0;
            is_sound.then(|| Self { event: event.trim().to_owned(), percent })
        };
        let limit = text.rsplit_once('=').and_then(parse);
        limit.ok_or("expected an event and a percentage of 0 or more, as in instructions=2.5")
    }
}

#[derive(Serialize)]
pub struct Outcome {
    pub commands: [String; 2],
    /// Of each command, not counting the warm-up.
    pub runs: usize,
    pub warmup: u32,
    /// That all the intervals hold at once.
    pub confidence: f64,
    /// Whether any event differs.
    pub different: bool,
    pub events: Vec<Row>,
    /// What a reader of the figures must know.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub unit: String,
    /// Of the run that fared worst.
    pub status: &'static str,
    pub reason: Option<String>,
    #[serde(flatten, serialize_with = "with_nulls")]
    pub change: Option<Change>,
    pub limit_percent: Option<f64>,
    /// `None` without a limit, or without a count to hold to it.
    pub regression: Option<bool>,
    #[serde(skip)]
    remedy: Option<String>,
}

/// An event that was not counted has the same keys as the others.
fn with_nulls<S: serde::Serializer>(change: &Option<Change>, to: S) -> Result<S::Ok, S::Error> {
    match change {
        Some(change) => change.serialize(to),
        None => to.collect_map(["a", "b", "difference", "percent", "verdict"].map(|key| (key, ()))),
    }
}

impl Outcome {
    /// Needs two pairs or more. The risk is divided among the events (Bonferroni), since each
    /// is one more chance to be fooled.
    pub(super) fn of(
        commands: [String; 2],
        warmup: u32,
        quantities: &[Quantity],
        pairs: &[[Run; 2]],
    ) -> Self {
        let readings = |event: usize| pairs.iter().flatten().map(move |run| &run.readings[event]);
        let is_whole = |event: &usize| readings(*event).all(|reading| reading.value.is_some());
        let risk = RISK / (0..quantities.len()).filter(is_whole).count().max(1) as f64;
        let row = |(event, quantity): (usize, &Quantity)| {
            let values = |side: usize| -> Option<Vec<f64>> {
                let value = |pair: &[Run; 2]| {
                    Some(pair[side].readings[event].value? as f64 * quantity.scale)
                };
                pairs.iter().map(value).collect()
            };
            let change =
                values(0).zip(values(1)).map(|(a, b)| Change::between(a, b, quantity.scale, risk));
            Row::new(quantity, readings(event).max_by_key(|reading| reading.status), change)
        };
        let events: Vec<Row> = quantities.iter().enumerate().map(row).collect();
        let different =
            events.iter().filter_map(|row| row.change.as_ref()).any(|c| c.verdict.differs());
        let (runs, warnings) = (pairs.len(), Self::warnings(&events));
        Self { commands, runs, warmup, confidence: 1.0 - RISK, different, events, warnings }
    }

    /// Events with the same reason share a warning.
    fn warnings(events: &[Row]) -> Vec<String> {
        let mut notes = Vec::new();
        for Row { name, reason, remedy, .. } in events {
            reason
                .iter()
                .for_each(|reason| Note::add(&mut notes, name, reason.clone(), remedy.clone()));
        }
        notes
            .iter()
            .map(Note::to_string)
            .chain(events.iter().filter_map(Row::inconclusive))
            .collect()
    }
}

impl Row {
    fn new(quantity: &Quantity, worst: Option<&Reading>, change: Option<Change>) -> Self {
        // Any rise from nothing is past every limit.
        let exceeds = |(limit, change): (f64, &Change)| {
            change.verdict == Verdict::Higher
                && change.percent.is_none_or(|rise| rise.value > limit)
        };
        let reason = worst.and_then(|reading| reading.reason.as_ref());
        // The usual remedy for sharing the counters names a flag of `stat`.
        let remedy = match reason {
            Some(Reason::Multiplexed | Reason::NeverScheduled | Reason::NeedsOwnRun) => {
                Some("compare fewer events at once".to_owned())
            }
            other => other.and_then(Reason::remedy),
        };
        Self {
            name: quantity.name.clone(),
            unit: quantity.unit.clone(),
            status: worst.map_or(Status::NotCounted, |reading| reading.status).name(),
            reason: reason.map(Reason::to_string),
            remedy,
            limit_percent: quantity.limit,
            regression: quantity.limit.zip(change.as_ref()).map(exceeds),
            change,
        }
    }

    /// Says so if the limit was passed only for want of evidence.
    fn inconclusive(&self) -> Option<String> {
        let (limit, change) = (self.limit_percent?, self.change.as_ref()?);
        let is_cleared = change.verdict == Verdict::Identical
            || change.percent.and_then(|percent| percent.high).is_some_and(|high| high <= limit);
        (self.regression == Some(false) && !is_cleared).then(|| {
            format!(
                "{}: these runs cannot rule out a rise of more than {limit}%; more --runs may",
                self.name
            )
        })
    }
}
