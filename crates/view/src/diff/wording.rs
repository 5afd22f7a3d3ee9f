//! Costs, changes and rows of several recordings, in words.

use hwtally_analysis::diff::{Change, EventDiff, KeyPart, Measure, RowKey};
use hwtally_analysis::profile::SortKey;

use crate::number::{grouped, rounded_percent, si};
use crate::style;
use crate::table::{Cell, Column};
use crate::view::Rows;

/// A cost in its unit, which a count of events leaves unsaid.
pub fn amount(measure: Measure, cost: f64) -> String {
    match measure.unit() {
        "ns" => si(cost / 1e9, "s"),
        _ if cost < 1e6 => grouped(cost.round() as u64),
        _ => si(cost, ""),
    }
}

pub(super) fn signed(measure: Measure, difference: f64) -> String {
    format!("{}{}", if difference < 0.0 { "-" } else { "+" }, amount(measure, difference.abs()))
}

/// `+26%`, or a word for a cost that only one side has.
pub fn signed_percent(change: &Change) -> String {
    match change.percent() {
        None if change.after > 0.0 => "new".to_owned(),
        _ if change.after == 0.0 && change.before > 0.0 => "gone".to_owned(),
        Some(fall) if fall <= -0.005 => format!("-{}", rounded_percent(-fall)),
        Some(rise) if rise >= 0.005 => format!("+{}", rounded_percent(rise)),
        _ => "0%".to_owned(),
    }
}

/// What an event's costs are of.
pub(super) fn noun(event: &EventDiff) -> String {
    let name = &event.name;
    match event.measure {
        Measure::CpuTime if event.is_user_only => "user CPU time".to_owned(),
        Measure::CpuTime => "CPU time".to_owned(),
        Measure::BlockedTime => "blocked time".to_owned(),
        Measure::Events => name.to_owned(),
        Measure::Latency => format!("latency of {name}"),
    }
}

/// The keys' columns from the finest to the coarsest.
pub(super) fn key_order(keys: &[SortKey]) -> Vec<usize> {
    let mut columns = Vec::from_iter(0..keys.len());
    columns.sort_by_key(|column| match keys[*column] {
        SortKey::Srcline | SortKey::Instruction => 0,
        SortKey::Symbol => 1,
        SortKey::Dso => 3,
        SortKey::Comm => 4,
        _ => 2,
    });
    columns
}

/// A row in a few words: its finest key.
pub fn subject(keys: &[SortKey], row: &RowKey) -> String {
    let words = |column: usize| match (keys[column], &row.0[column]) {
        (key, KeyPart::Number(number)) => format!("{} {number}", key.name()),
        (_, part) => part.to_string(),
    };
    key_order(keys).first().map(|column| words(*column)).unwrap_or_default()
}

/// Adds a column for each key. `remark` follows a row's line.
pub(super) fn key_columns<'a, Row: Copy + 'a>(
    rows: Rows<'a, Row>,
    keys: &[SortKey],
    key: fn(Row) -> &'a RowKey,
    remark: fn(Row) -> Option<String>,
) -> Rows<'a, Row> {
    key_order(keys).into_iter().enumerate().fold(rows, |rows, (nth, column)| {
        let title = crate::profile::title(keys[column]);
        let (kind, style) = match nth {
            0 => (Column::Subject(title), style::NAME),
            _ => (Column::Text(title), style::PLAIN),
        };
        rows.column(kind, move |row| match &key(row).0[column] {
            line @ KeyPart::Line { is_gone: true, .. } => {
                Cell::Text(format!("{line} (of the earlier build)"), style)
            }
            line @ KeyPart::Line { .. } => {
                Cell::Text(format!("{line}{}", remark(row).unwrap_or_default()), style)
            }
            part @ (KeyPart::Number(number) | KeyPart::Address(number)) => {
                Cell::Numbered(*number, part.to_string(), style)
            }
            part => Cell::Text(part.to_string(), style),
        })
    })
}
