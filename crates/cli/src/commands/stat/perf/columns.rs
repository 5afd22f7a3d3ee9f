//! perf's `-x` and `-j` layouts.

use std::io::{self, Write};

use hwtally_counting::stat::{Location, Row};
use hwtally_view::text::printable;

use super::lines::{Line, Measure, Time, count_text, seconds};
use super::style::{Form, Style};
use crate::counts::marker;

/// One column, with its key in JSON.
pub(super) struct Field {
    pub(super) key: String,
    column: String,
    /// `None` where JSON leaves the key out.
    json: Option<String>,
}

impl Field {
    pub(super) fn text(key: &str, text: &str) -> Self {
        let json = serde_json::Value::from(text).to_string();
        Self { key: key.to_owned(), column: printable(text).into_owned(), json: Some(json) }
    }

    fn number(key: &str, number: String) -> Self {
        Self { key: key.to_owned(), column: number.clone(), json: Some(number) }
    }

    pub(super) fn blank() -> Self {
        Self { key: String::new(), column: String::new(), json: None }
    }

    pub(super) fn in_columns_as(self, column: String) -> Self {
        Self { column, ..self }
    }
}

pub(super) fn write(
    out: &mut impl Write,
    style: &Style,
    time: Time,
    line: &Line,
) -> io::Result<()> {
    let mut fields = leading_fields(style, time, line);
    fields.extend(count_fields(style, line.row));
    fields.extend(measure_fields(line.shown_measure()));
    write_fields(out, style, fields)
}

pub(super) fn write_fields(
    out: &mut impl Write,
    style: &Style,
    fields: Vec<Field>,
) -> io::Result<()> {
    let Form::Columns(separator) = &style.form else {
        let pair = |field: Field| {
            Some(format!("{} : {}", serde_json::Value::from(field.key), field.json?))
        };
        return writeln!(
            out,
            "{{{}}}",
            Vec::from_iter(fields.into_iter().filter_map(pair)).join(", ")
        );
    };
    // perf would let a name such as `cpu/event=1,umask=2/` add columns.
    let column = |Field { key, column, .. }| {
        let is_name = ["event", "thread", "cgroup"].contains(&key.as_str());
        if is_name && !separator.is_empty() && column.contains(separator) {
            format!("\"{}\"", column.replace('"', "\"\""))
        } else {
            column
        }
    };
    writeln!(out, "{}", Vec::from_iter(fields.into_iter().map(column)).join(separator))
}

/// Without a row, the same columns left empty.
fn count_fields(style: &Style, row: Option<&Row>) -> Vec<Field> {
    let Some(row) = row else {
        let count = 5 + usize::from(style.has_cgroups) + usize::from(style.has_variance);
        return (0..count).map(|_| Field::blank()).collect();
    };
    let stats = &row.stats;
    let json = match (stats.exact, stats.value) {
        (Some(count), _) => format!("{count}.000000"),
        (None, Some(real)) => format!("{real:.6}"),
        (None, None) => marker(stats.status).to_owned(),
    };
    let value = Field::text("counter-value", &json).in_columns_as(count_text(row).unwrap_or(json));
    let mut fields =
        vec![value, Field::text("unit", &row.unit), Field::text("event", &row.marked_name())];
    if style.has_cgroups {
        fields.push(Field::text("cgroup", row.id.cgroup.as_deref().unwrap_or_default()));
    }
    if style.has_variance {
        let percent = format!("{:.2}", stats.spread.map_or(0.0, |spread| spread.percent));
        fields.push(Field::number("variance", percent.clone()).in_columns_as(percent + "%"));
    }
    fields.push(Field::number("event-runtime", stats.running_ns.to_string()));
    fields.push(Field::number("pcnt-running", format!("{:.2}", stats.percent_running())));
    fields
}

pub(super) fn leading_fields(style: &Style, time: Time, line: &Line) -> Vec<Field> {
    let mut fields = match time {
        Time::None => Vec::new(),
        Time::Interval(time) => vec![Field::number("interval", seconds(time))],
        Time::Summary => vec![Field::blank().in_columns_as("summary".to_owned())],
    };
    let Some((location, name)) = line.id.location.as_ref().zip(style.place_name()) else {
        return fields;
    };
    let label = location.to_string();
    fields.push(match location {
        Location::Cpu { cpu } => Field::text(name, &cpu.to_string()).in_columns_as(label),
        // A `percore` event has a row for each core among those for each CPU.
        Location::Core { .. } => Field::text("core", &label),
        _ => Field::text(name, &label),
    });
    fields.extend(
        style.counts_cpus().then(|| Field::number("aggregate-number", line.cpus.to_string())),
    );
    fields
}

/// Where there is no measure, perf's JSON has a 0 with no unit, and readers convert it to a number.
fn measure_fields(measure: Option<&Measure>) -> [Field; 2] {
    let json = match measure.map(|measure| measure.value) {
        None => "0.000000".to_owned(),
        Some(None) => "nan".to_owned(),
        Some(Some(value)) => format!("{value:.6}"),
    };
    let column = measure.and_then(Measure::text).unwrap_or_default();
    let unit = measure.map_or("", |measure| &measure.unit);
    [Field::text("metric-value", &json).in_columns_as(column), Field::text("metric-unit", unit)]
}
