//! What changed between recordings, as JSON and CSV.

use std::io::{self, Write};

use hwtally_analysis::diff::{Change, Diff, DiffRow, EventDiff, RISK};
use serde_json::{Map, Value, json};

use super::row_key;
use crate::output::csv::{self, Cell};

const CSV_FIGURES: [&str; 8] =
    ["before", "after", "change", "percent", "noise", "samples_before", "samples_after", "verdict"];

fn rows(diff: &Diff, least_percent: Option<f64>) -> impl Iterator<Item = (&EventDiff, &DiffRow)> {
    let rows = diff.rows().into_iter();
    rows.filter(move |(event, row)| event.has_share(row, least_percent.unwrap_or(0.0)))
}

/// A mean of one recording is a whole number, and is written as one.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 2f64.powi(63) {
        json!(value as i64)
    } else {
        json!(value)
    }
}

fn with_change(mut entries: Map<String, Value>, event: &EventDiff, change: &Change) -> Value {
    let figures = [
        ("unit", json!(event.measure.unit())),
        ("before", number(change.before)),
        ("after", number(change.after)),
        ("change", number(change.difference())),
        ("percent", json!(change.percent())),
        ("noise", number(change.noise.round())),
        ("samples_before", json!(change.samples[0])),
        ("samples_after", json!(change.samples[1])),
        ("verdict", json!(change.verdict().key())),
    ];
    entries.extend(figures.map(|(name, value)| (name.to_owned(), value)));
    entries.into()
}

pub(crate) fn document(diff: &Diff, least_percent: Option<f64>) -> Value {
    let events = diff.events.iter().map(|event| {
        let entries = [
            ("name", json!(event.name)),
            ("user_only", json!(event.is_user_only)),
            ("drift_percent", json!(100.0 * event.drift)),
        ];
        with_change(
            entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            event,
            &event.total,
        )
    });
    let rows = rows(diff, least_percent).map(|(event, row)| {
        let mut entries = row_key::entries(&diff.keys, &row.key);
        entries.extend(row.moved_from.map(|line| ("line_before".to_owned(), json!(line))));
        entries.extend(row.key.reason().map(|reason| ("reason".to_owned(), json!(reason.key()))));
        entries.insert("event".to_owned(), json!(event.name));
        with_change(entries, event, &row.change)
    });
    json!({
        "recordings": { "before": diff.recordings[0], "after": diff.recordings[1] },
        "confidence": 1.0 - RISK,
        "run_to_run_noise_measured": diff.has_repeats(),
        "different": diff.is_different(),
        "renamed": diff.renamed,
        "events": Vec::from_iter(events),
        "rows": Vec::from_iter(rows),
    })
}

pub(crate) fn write_csv(
    out: &mut impl Write,
    diff: &Diff,
    least_percent: Option<f64>,
) -> io::Result<()> {
    let keys = diff.keys.iter().map(|key| key.name());
    let header = Vec::from_iter(
        ["event", "unit"].into_iter().chain(keys).chain(CSV_FIGURES).chain(["reason"]),
    );
    let mut csv = csv::Writer::new(out, &header)?;
    for (event, DiffRow { key, change, .. }) in rows(diff, least_percent) {
        let (first, words) =
            ([Cell::Text(&event.name), Cell::Text(event.measure.unit())], row_key::words(key));
        csv.row(first.into_iter().chain(row_key::cells(key, &words)).chain([
            Cell::Real(change.before),
            Cell::Real(change.after),
            Cell::Real(change.difference()),
            change.percent().map_or(Cell::Unknown, Cell::Real),
            Cell::Real(change.noise.round()),
            Cell::Integer(change.samples[0]),
            Cell::Integer(change.samples[1]),
            Cell::Text(change.verdict().key()),
            key.reason().map_or(Cell::Unknown, |reason| Cell::Text(reason.key())),
        ]))?;
    }
    csv.flush()
}
