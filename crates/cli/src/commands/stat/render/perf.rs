//! perf's `-x` and `-j` layouts, for the scripts that read them.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use hwtally_linux::counting::Status;

use super::super::flags::Args;
use super::super::ratios::{PER_SECOND, Ratio};
use super::super::spots::{Spot, Unit};
use super::super::tally::{MetricRow, Role, Row, Tally};
use crate::output::text::printable;

pub(super) struct Layout {
    /// `None` for JSON.
    separator: Option<String>,
    has_variance: bool,
    has_cgroups: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Time {
    None,
    Interval(Duration),
    Summary,
}

/// One column, with its key in JSON.
struct Field {
    key: &'static str,
    column: String,
    /// `None` where JSON leaves the key out.
    json: Option<String>,
}

impl Field {
    fn text(key: &'static str, text: &str) -> Self {
        let json = serde_json::Value::from(text).to_string();
        Self { key, column: printable(text).into_owned(), json: Some(json) }
    }

    fn number(key: &'static str, number: String) -> Self {
        Self { key, column: number.clone(), json: Some(number) }
    }

    fn in_columns_as(self, column: String) -> Self {
        Self { column, ..self }
    }

    fn blank(self) -> Self {
        Self { column: String::new(), json: None, ..self }
    }
}

pub(super) fn marker(status: Status) -> &'static str {
    if status == Status::NotSupported { "<not supported>" } else { "<not counted>" }
}

impl Layout {
    pub(super) fn json(args: &Args) -> Self {
        Self {
            separator: None,
            has_variance: args.when.repeat.is_some_and(|runs| runs != 1),
            has_cgroups: !args.target.cgroup.is_empty() || !args.what.for_each_cgroup.is_empty(),
        }
    }

    pub(super) fn columns(separator: &str, args: &Args) -> Self {
        let separator = if separator == "\\t" { "\t" } else { separator };
        Self { separator: Some(separator.to_owned()), ..Self::json(args) }
    }

    /// perf starts a file of columns with a comment and an empty line, which scripts skip by number.
    pub(super) fn begin_file(&self, out: &mut impl Write) -> io::Result<()> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self.separator.iter().try_for_each(|_| writeln!(out, "# started on @{now}\n"))
    }

    /// Readers of the columns pass over `#` lines, which perf writes too. JSON has no such line.
    pub(super) fn comment(&self, out: &mut impl Write, text: &str) -> io::Result<()> {
        let mut lines = text.lines().filter(|_| self.separator.is_some());
        lines.try_for_each(|line| writeln!(out, "# {}", printable(line)))
    }

    pub(super) fn write(&self, out: &mut impl Write, time: Time, tally: &Tally) -> io::Result<()> {
        // A script that adds up the core types would count their total twice.
        let rows = tally.rows.iter().filter(|row| row.role != Role::Total);
        // Times have no place of their own; perf shows them at the first.
        let first = rows.clone().find(|row| row.spot.unit.is_some());
        let mut metrics: Vec<_> = tally.metrics.iter().collect();
        for row in rows {
            let placed = if row.spot.unit.is_some() { row } else { first.unwrap_or(row) };
            let is_own = |metric: &mut &MetricRow| {
                metric.spot == row.spot && metric.beside.as_ref() == Some(&row.name)
            };
            let mut own = metrics.extract_if(.., is_own).map(metric_fields);
            let ratio = || ratio_fields(row.ratio.filter(|_| !row.for_metric));
            let lead = || leading_fields(time, &placed.spot, placed.cpus);
            let beside = own.next().unwrap_or_else(ratio);
            self.line(out, lead().chain(self.count_fields(Some(row))).chain(beside))?;
            for further in own {
                self.line(out, lead().chain(self.count_fields(None)).chain(further))?;
            }
        }
        for metric in metrics {
            if let (None, Some(reason), Time::None) = (metric.value, &metric.reason, time) {
                self.comment(out, &format!("{}: {reason}", metric.name))?;
            }
            let lead = leading_fields(time, &metric.spot, 0);
            self.line(out, lead.chain(self.count_fields(None)).chain(metric_fields(metric)))?;
        }
        Ok(())
    }

    /// Without a row, the same columns left empty.
    fn count_fields(&self, row: Option<&Row>) -> Vec<Field> {
        let Some(row) = row else {
            let count = 5 + usize::from(self.has_cgroups) + usize::from(self.has_variance);
            return (0..count).map(|_| Field::text("", "").blank()).collect();
        };
        let figure = &row.figure;
        let value = |text: &str| Field::text("counter-value", text);
        let value = match (figure.exact, figure.value) {
            (Some(count), _) => value(&format!("{count}.000000")).in_columns_as(count.to_string()),
            (None, Some(real)) => {
                let decimals = if row.is_fractional { 2 } else { 0 };
                value(&format!("{real:.6}")).in_columns_as(format!("{real:.decimals$}"))
            }
            (None, None) => value(marker(figure.status)),
        };
        let mut fields =
            vec![value, Field::text("unit", &row.unit), Field::text("event", &name(row))];
        if self.has_cgroups {
            fields.push(Field::text("cgroup", row.spot.cgroup.as_deref().unwrap_or_default()));
        }
        if self.has_variance {
            let percent = format!("{:.2}", figure.spread.map_or(0.0, |spread| spread.percent));
            fields.push(Field::number("variance", percent.clone()).in_columns_as(percent + "%"));
        }
        fields.push(Field::number("event-runtime", figure.running_ns.to_string()));
        fields.push(Field::number("pcnt-running", format!("{:.2}", figure.percent_running())));
        fields
    }

    fn line(&self, out: &mut impl Write, fields: impl Iterator<Item = Field>) -> io::Result<()> {
        let Some(separator) = &self.separator else {
            let pairs =
                fields.filter_map(|field| Some(format!("\"{}\" : {}", field.key, field.json?)));
            return writeln!(out, "{{{}}}", pairs.collect::<Vec<_>>().join(", "));
        };
        // perf would let a name such as `cpu/event=1,umask=2/` add columns.
        let column = |Field { key, column, .. }| {
            let is_name = ["event", "thread", "cgroup"].contains(&key);
            if is_name && !separator.is_empty() && column.contains(separator) {
                format!("\"{}\"", column.replace('"', "\"\""))
            } else {
                column
            }
        };
        writeln!(out, "{}", fields.map(column).collect::<Vec<_>>().join(separator))
    }
}

/// With perf's mark for an event that was narrowed to user space.
fn name(row: &Row) -> String {
    let mark = match row.figure.is_user_only() {
        true if row.name.ends_with('/') => "u",
        true => ":u",
        false => "",
    };
    format!("{}{mark}", row.name)
}

fn leading_fields(time: Time, spot: &Spot, cpus: usize) -> impl Iterator<Item = Field> + use<> {
    let mut fields = match time {
        Time::None => Vec::new(),
        Time::Interval(time) => {
            vec![Field::number(
                "interval",
                format!("{}.{:09}", time.as_secs(), time.subsec_nanos()),
            )]
        }
        Time::Summary => vec![Field::text("", "").blank().in_columns_as("summary".to_owned())],
    };
    if let Some(unit) = &spot.unit {
        let label = |key| Field::text(key, &unit.to_string());
        let count = Field::number("aggregate-number", cpus.to_string());
        match unit {
            Unit::Cpu { cpu } => {
                fields.push(Field::text("cpu", &cpu.to_string()).in_columns_as(unit.to_string()))
            }
            Unit::Thread { .. } => fields.push(label("thread")),
            Unit::Core { .. } => fields.extend([label("core"), count]),
            Unit::Die { .. } => fields.extend([label("die"), count]),
            Unit::Socket { .. } => fields.extend([label("socket"), count]),
        }
    }
    fields.into_iter()
}

fn ratio_fields(ratio: Option<Ratio>) -> [Field; 2] {
    match ratio {
        Some(Ratio { kind, value: Some(rate), .. }) if *kind == PER_SECOND => {
            let steps = [(1e9, "G"), (1e6, "M"), (1e3, "K")];
            let (step, prefix) =
                steps.into_iter().find(|(step, _)| rate >= *step).unwrap_or((1.0, ""));
            measure_fields(Some(rate / step), 3, &format!("{prefix}/sec"))
        }
        Some(Ratio { kind, value: Some(value), .. }) => {
            let decimals = if kind.unit == "%" || kind.name == "ipc" { 2 } else { 3 };
            measure_fields(Some(value), decimals, kind.label)
        }
        _ => measure_fields(None, 0, ""),
    }
}

fn metric_fields(metric: &MetricRow) -> [Field; 2] {
    measure_fields(metric.value, 2, format!("{}  {}", metric.unit, metric.name).trim_start())
}

/// Where there is no value, perf's JSON has a 0 with no unit, and readers convert it to a number.
fn measure_fields(value: Option<f64>, decimals: usize, unit: &str) -> [Field; 2] {
    let absent = if unit.is_empty() { "0.000000" } else { "nan" };
    let json = value.map_or(absent.to_owned(), |value| format!("{value:.6}"));
    let column = value.map(|value| format!("{value:.decimals$}")).unwrap_or_default();
    [Field::text("metric-value", &json).in_columns_as(column), Field::text("metric-unit", unit)]
}

#[cfg(test)]
mod tests {
    use super::super::super::simulated::{tally, two_sockets};
    use super::*;

    fn first_lines(flags: &str) -> [String; 2] {
        let (machine, places) = two_sockets();
        let (args, tally) = tally(&machine, flags, &places, &[(3, 0)]);
        [Layout::columns(",", &args), Layout::json(&args)].map(|layout| {
            let mut text = Vec::new();
            layout.write(&mut text, Time::None, &tally).unwrap();
            String::from_utf8(text).unwrap().lines().next().unwrap().to_owned()
        })
    }

    #[test]
    fn places_lead_the_line_as_in_perf() {
        let [columns, json] = first_lines("-A -e cycles");
        assert_eq!(columns, "CPU0,3000,,cycles,3000000,100.00,,");
        assert!(json.starts_with(r#"{"cpu" : "0", "counter-value" : "3000.000000", "#));
        let [columns, json] = first_lines("--per-core -e cycles");
        assert_eq!(columns, "S0-D0-C0,2,6000,,cycles,6000000,100.00,,");
        assert!(json.starts_with(r#"{"core" : "S0-D0-C0", "aggregate-number" : 2, "#));
    }
}
