//! Writes a comparison as text or CSV.

use std::io::{self, Write};

use hwtally_counting::compare::{Change, Estimate, Outcome, Row, Summary, Verdict};
use hwtally_view::number::{counted, grouped, si};
use hwtally_view::table::{Cell, Column, Table};
use hwtally_view::{style, text};

use crate::output::{Output, csv};

const CSV_HEADER: &[&str] = &[
    "event",
    "unit",
    "status",
    "runs",
    "a_mean",
    "a_stddev",
    "b_mean",
    "b_stddev",
    "difference",
    "difference_low",
    "difference_high",
    "percent",
    "percent_low",
    "percent_high",
    "verdict",
    "reason",
];

pub(super) fn csv(out: &mut Output, outcome: &Outcome) -> io::Result<()> {
    use csv::Cell::{Integer, Real, Text, Unknown};
    let mut writer = csv::Writer::new(out, CSV_HEADER)?;
    for row in &outcome.events {
        let change = row.change.as_ref();
        let summary = |one: Option<&Summary>| [one.map(|s| s.mean), one.map(|s| s.stddev)];
        let estimate =
            |one: Option<Estimate>| one.map_or([None; 3], |e| [Some(e.value), e.low, e.high]);
        let numbers =
            [summary(change.map(|c| &c.a)), summary(change.map(|c| &c.b))].into_iter().flatten();
        let numbers = numbers
            .chain(estimate(change.map(|c| c.difference)))
            .chain(estimate(change.and_then(|c| c.percent)));
        let key =
            [Text(&row.name), Text(&row.unit), Text(row.status), Integer(outcome.runs as u64)];
        let words = [change.map(|c| c.verdict.into()), row.reason.as_deref()];
        let cells = key.into_iter().chain(numbers.map(|number| number.map_or(Unknown, Real)));
        writer.row(cells.chain(words.map(|word| word.map_or(Unknown, Text))))?;
    }
    writer.flush()
}

pub(super) fn text(out: &mut Output, outcome: &Outcome) -> io::Result<()> {
    let (bold, dim) = (out.style(style::HEADING), out.style(style::DIM));
    writeln!(out, "{bold}{}{bold:#}", text::printable(&finding(outcome)))?;
    for (label, command) in ["A", "B"].iter().zip(&outcome.commands) {
        writeln!(out, "  {dim}{label}{dim:#}  {}", text::printable(command))?;
    }
    writeln!(out)?;
    let numbers = ["A", "± sd", "B", "± sd", "change", "interval"].map(Column::Number);
    let columns = [Column::Text("event")].into_iter().chain(numbers).chain([Column::Text("")]);
    let mut table = Table::new(columns).indent(2);
    outcome.events.iter().for_each(|row| table.row(cells(row)));
    table.write(out)?;

    let (runs, confidence) = (counted(outcome.runs as u64, "run"), 100.0 * outcome.confidence);
    writeln!(
        out,
        "\n{dim}Means of {runs} each. The intervals hold together with {confidence:.0}% confidence.{dim:#}"
    )?;
    let outliers = |row: &Row| {
        let count = row.change.as_ref().map(|c| c.a.outliers + c.b.outliers).filter(|n| *n > 0)?;
        Some(format!("{count} in {}", text::printable(&row.name)))
    };
    let outliers: Vec<_> = outcome.events.iter().filter_map(outliers).collect();
    if !outliers.is_empty() {
        writeln!(out, "{dim}Outliers, which widen the intervals: {}.{dim:#}", outliers.join(", "))?;
    }
    out.flush()
}

fn finding(outcome: &Outcome) -> String {
    const NAMED: usize = 3;
    let phrase = |row: &Row| {
        let change = row.change.as_ref().filter(|change| change.verdict.differs())?;
        Some(format!("{} {}", row.name, amounts(change, &row.unit).0))
    };
    let phrases: Vec<_> = outcome.events.iter().filter_map(phrase).collect();
    match phrases.split_at_checked(NAMED) {
        _ if phrases.is_empty() => "No difference beyond the noise".to_owned(),
        Some((first, rest @ [_, ..])) => {
            format!("B differs: {} and {} more", first.join(", "), rest.len())
        }
        _ => format!("B differs: {}", phrases.join(", ")),
    }
}

fn cells(row: &Row) -> Vec<Cell> {
    let mark = if row.status == "scaled" { "~" } else { "" };
    let Some(change) = &row.change else {
        return vec![
            row.name.as_str().into(),
            Cell::styled(row.status.replace('-', " "), style::DIM),
        ];
    };
    let (tone, word) = match change.verdict {
        Verdict::Higher => (style::BAD, "higher"),
        Verdict::Lower => (style::GOOD, "lower"),
        Verdict::Identical => (style::DIM, "same"),
        Verdict::WithinNoise => (style::DIM, "noise"),
    };
    let mut cells = vec![Cell::from(&row.name)];
    for side in [&change.a, &change.b] {
        let spread =
            if side.mean > 0.0 { percent(100.0 * side.stddev / side.mean) } else { String::new() };
        cells.push(format!("{mark}{}", amount(side.mean, &row.unit)).into());
        cells.push(Cell::styled(spread, style::DIM));
    }
    let (value, interval) = match change.verdict {
        Verdict::Identical => Default::default(),
        _ => amounts(change, &row.unit),
    };
    cells.extend([value, interval, word.to_owned()].map(|text| Cell::styled(text, tone)));
    cells
}

/// The change and its interval: in percent, unless A is too near 0 for that to have bounds.
pub(super) fn amounts(change: &Change, unit: &str) -> (String, String) {
    let relative = change.percent.filter(|it| it.low.is_some() || change.difference.low.is_none());
    let show = |value: f64| {
        let size =
            if relative.is_some() { percent(value.abs()) } else { amount(value.abs(), unit) };
        format!("{}{size}", if value < 0.0 { "-" } else { "+" })
    };
    let estimate = relative.unwrap_or(change.difference);
    let interval = match estimate.low.zip(estimate.high) {
        Some((low, high)) if low == high => "exact".to_owned(),
        Some((low, high)) => format!("{} … {}", show(low), show(high)),
        None => "too few runs".to_owned(),
    };
    (show(estimate.value), interval)
}

/// With enough decimals that a small share does not read as none.
fn percent(value: f64) -> String {
    let decimals = match value {
        0.0 | 100.0.. => 0,
        _ => (-value.log10()).ceil().clamp(1.0, 6.0) as usize,
    };
    format!("{value:.decimals$}%")
}

fn amount(value: f64, unit: &str) -> String {
    match unit {
        "ns" => si(value / 1e9, "s"),
        "msec" => si(value / 1e3, "s"),
        "" if value < 100.0 && value.fract() != 0.0 => format!("{value:.2}"),
        "" if value < 1e6 => grouped(value.round() as u64),
        "" => si(value, ""),
        _ => format!("{value:.2} {unit}"),
    }
}
