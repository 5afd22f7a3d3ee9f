//! perf's `-x` and `-j` layouts, for the scripts that read them.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use hwtally_counting::stat::{
    AggregationId, Location, MetricRow, PER_SECOND, Ratio, Report, Role, Row,
};
use hwtally_view::text::printable;

use super::flags::Args;
use crate::counts::marker;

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

    pub(super) fn write(
        &self,
        out: &mut impl Write,
        time: Time,
        report: &Report,
    ) -> io::Result<()> {
        // A script that adds up the core types would count their total twice.
        let rows = report.rows.iter().filter(|row| row.role != Role::Total);
        // Times have no place of their own; perf shows them at the first.
        let first = rows.clone().find(|row| row.id.location.is_some());
        let mut metrics: Vec<_> = report.metrics.iter().collect();
        for row in rows {
            let placed = if row.id.location.is_some() { row } else { first.unwrap_or(row) };
            let is_own = |metric: &mut &MetricRow| {
                metric.id == row.id && metric.beside.as_ref() == Some(&row.name)
            };
            let mut own = metrics.extract_if(.., is_own).map(metric_fields);
            let ratio = || ratio_fields(row.ratio.filter(|_| !row.for_metric));
            let lead = || leading_fields(time, &placed.id, placed.cpus);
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
            let lead = leading_fields(time, &metric.id, 0);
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
        let stats = &row.stats;
        let value = |text: &str| Field::text("counter-value", text);
        let value = match (stats.exact, stats.value) {
            (Some(count), _) => value(&format!("{count}.000000")).in_columns_as(count.to_string()),
            (None, Some(real)) => {
                let decimals = if row.is_fractional { 2 } else { 0 };
                value(&format!("{real:.6}")).in_columns_as(format!("{real:.decimals$}"))
            }
            (None, None) => value(marker(stats.status)),
        };
        let mut fields =
            vec![value, Field::text("unit", &row.unit), Field::text("event", &name(row))];
        if self.has_cgroups {
            fields.push(Field::text("cgroup", row.id.cgroup.as_deref().unwrap_or_default()));
        }
        if self.has_variance {
            let percent = format!("{:.2}", stats.spread.map_or(0.0, |spread| spread.percent));
            fields.push(Field::number("variance", percent.clone()).in_columns_as(percent + "%"));
        }
        fields.push(Field::number("event-runtime", stats.running_ns.to_string()));
        fields.push(Field::number("pcnt-running", format!("{:.2}", stats.percent_running())));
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
    let mark = match row.stats.is_user_only() {
        true if row.name.ends_with('/') => "u",
        true => ":u",
        false => "",
    };
    format!("{}{mark}", row.name)
}

fn leading_fields(
    time: Time,
    id: &AggregationId,
    cpus: usize,
) -> impl Iterator<Item = Field> + use<> {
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
    if let Some(location) = &id.location {
        let label = |key| Field::text(key, &location.to_string());
        let count = Field::number("aggregate-number", cpus.to_string());
        match location {
            Location::Cpu { cpu } => fields
                .push(Field::text("cpu", &cpu.to_string()).in_columns_as(location.to_string())),
            Location::Thread { .. } => fields.push(label("thread")),
            Location::Core { .. } => fields.extend([label("core"), count]),
            Location::Die { .. } => fields.extend([label("die"), count]),
            Location::Socket { .. } => fields.extend([label("socket"), count]),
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
    use hwtally_counting::stat::{AggregationMode, Attached, Options};
    use hwtally_events::{CpuPlace, Machine};
    use hwtally_linux::AttachPoints;
    use hwtally_linux::simulation::{CorePmu, Simulated};

    use super::*;

    /// For one core of two threads.
    fn first_lines(aggregation: AggregationMode) -> [String; 2] {
        let mut machine = Machine::from_model("zen3").unwrap();
        machine
            .set_topology([0, 1].map(|cpu| CpuPlace { cpu, package: 0, die: 0, core: 0 }).into());
        let kernel = Simulated::new(2).with_pmu(CorePmu::new(6));
        let options =
            Options { aggregation, events: vec![("cycles".into(), None)], ..Options::default() };
        let counters =
            Attached::open(kernel.clone(), &machine, &options, &AttachPoints::of_cpus(vec![0, 1]));
        kernel.run(Duration::from_millis(3), &[]);
        let report = counters.unwrap().finish(None);
        [Some(",".to_owned()), None].map(|separator| {
            let layout = Layout { separator, has_variance: false, has_cgroups: false };
            let mut text = Vec::new();
            layout.write(&mut text, Time::None, &report).unwrap();
            String::from_utf8(text).unwrap().lines().next().unwrap().to_owned()
        })
    }

    #[test]
    fn places_lead_the_line_as_in_perf() {
        let [columns, json] = first_lines(AggregationMode::Cpu);
        assert_eq!(columns, "CPU0,3000,,cycles,3000000,100.00,,");
        assert!(json.starts_with(r#"{"cpu" : "0", "counter-value" : "3000.000000", "#));
        let [columns, json] = first_lines(AggregationMode::Core);
        assert_eq!(columns, "S0-D0-C0,2,6000,,cycles,6000000,100.00,,");
        assert!(json.starts_with(r#"{"core" : "S0-D0-C0", "aggregate-number" : 2, "#));
    }
}
