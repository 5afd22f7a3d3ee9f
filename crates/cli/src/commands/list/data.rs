//! The list for programs: our JSON and CSV, and perf's two forms.

use std::io::{self, Write};

use hwtally_events::{Category, Encoding, Listed, Machine, Metric};
use hwtally_format::bytes::set_bits;
use hwtally_view::text;
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::search::{Found, Row};
use crate::output::Output;
use crate::output::csv::{self, Cell};
use crate::output::json::{self, Hex};

pub(super) fn write_json(out: &mut Output, machine: &Machine, found: &Found) -> io::Result<()> {
    let event = |Row { item, problem }: &Row<Listed>| {
        json!({
            "name": item.name,
            "aliases": item.aliases,
            "kind": <&str>::from(item.category),
            "pmu": item.pmu,
            "description": known(&item.description),
            "terms": item.terms,
            "encoding": item.encoding.as_ref().map(|own| encoding(machine, own)),
            "scale": item.scale,
            "unit": item.unit,
            "deprecated": item.deprecated,
            "available": problem.is_none(),
            "reason": problem,
        })
    };
    let metric = |Row { item, problem }: &Row<Metric>| {
        json!({
            "name": item.name,
            "groups": item.groups,
            "pmu": item.pmu,
            "description": known(&item.description),
            "formula": known(&item.formula),
            "events": item.events,
            "scale": item.scale,
            "unit": item.unit,
            "available": problem.is_none(),
            "reason": problem,
        })
    };
    let group = |(name, metrics)| json!({ "name": name, "metrics": metrics });
    let document = json!({
        "events": found.events.iter().map(event).collect::<Value>(),
        "metrics": found.metrics.iter().map(metric).collect::<Value>(),
        "groups": found.groups.iter().map(group).collect::<Value>(),
    });
    json::write(out, &document, &found.notes)
}

fn known(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn encoding(machine: &Machine, encoding: &Encoding) -> Value {
    let native = machine.placement(encoding).map(|placement| {
        json!({
            "config": Hex(placement.config),
            "config1": Hex(placement.config1),
            "counters": placement.counters_known.then(|| set_bits(placement.general).collect_vec()),
            "fixed_counters": placement.counters_known.then(|| set_bits(placement.fixed).collect_vec()),
        })
    });
    let mut fields = json::encoding(encoding);
    fields["native"] = native.into();
    fields
}

pub(super) fn write_csv(out: &mut Output, found: &Found) -> io::Result<()> {
    let header =
        ["name", "kind", "pmu", "description", "definition", "unit", "available", "reason"];
    let mut writer = csv::Writer::new(out, &header)?;
    let mut row = |cells: [&str; 6], problem: &Option<String>| {
        let verdict = problem.as_deref().map_or(["true", ""], |reason| ["false", reason]);
        writer.row(cells.into_iter().chain(verdict).map(Cell::Text))
    };
    for Row { item, problem } in &found.events {
        let [pmu, terms] = [&item.pmu, &item.terms].map(|text| text.as_deref().unwrap_or_default());
        row(
            [&item.name, item.category.into(), pmu, &item.description, terms, &item.unit],
            problem,
        )?;
    }
    for Row { item, problem } in &found.metrics {
        let pmu = item.pmu.as_deref().unwrap_or_default();
        row([&item.name, "metric", pmu, &item.description, &item.formula, &item.unit], problem)?;
    }
    for (name, metrics) in &found.groups {
        row([name, "metricgroup", "", "", &metrics.join(" "), ""], &None)?;
    }
    writer.flush()
}

/// `perf list -j`: one list, whose objects leave out what they lack.
pub(super) fn write_perf_json(out: &mut Output, found: &Found) -> io::Result<()> {
    let object = |pairs: &[(&str, &str)]| {
        let present = pairs.iter().filter(|(_, text)| !text.is_empty());
        present.map(|(key, text)| ((*key).to_owned(), json!(text))).collect::<Map<_, _>>()
    };
    let events = found.events.iter().map(|Row { item, .. }| {
        let kind = match item.category {
            Category::Hardware => "Hardware event",
            Category::Cache => "Hardware cache event",
            Category::Software => "Software event",
            Category::Tool => "Tool event",
            Category::Pmu => "Kernel PMU event",
            Category::Tracepoint => "Tracepoint event",
        };
        object(&[
            ("Unit", item.pmu.as_deref().unwrap_or_default()),
            ("EventName", &item.name),
            ("EventAlias", item.aliases.first().map_or("", String::as_str)),
            ("ScaleUnit", &scale_unit(item.scale, &item.unit)),
            ("EventType", kind),
            ("Deprecated", if item.deprecated { "1" } else { "" }),
            ("BriefDescription", &item.description),
            ("Encoding", item.terms.as_deref().unwrap_or_default()),
        ])
    });
    let metrics = found.metrics.iter().map(|Row { item, .. }| {
        object(&[
            ("MetricGroup", &item.groups.join(";")),
            ("MetricName", &item.name),
            ("MetricExpr", &item.formula),
            ("ScaleUnit", &scale_unit(item.scale, &item.unit)),
            ("Unit", item.pmu.as_deref().unwrap_or_default()),
            ("BriefDescription", &item.description),
        ])
    });
    let groups = found.groups.keys().map(|name| object(&[("MetricGroup", name)]));
    serde_json::to_writer_pretty(
        &mut *out,
        &events.chain(metrics).chain(groups).collect::<Vec<_>>(),
    )?;
    writeln!(out)
}

fn scale_unit(scale: f64, unit: &str) -> String {
    if scale == 1.0 && unit.is_empty() { String::new() } else { format!("{scale}{unit}") }
}

/// `--raw-dump`, for shell completion.
pub(super) fn write_names(out: &mut Output, found: &Found) -> io::Result<()> {
    let events =
        found.events.iter().flat_map(|row| [&row.item.name].into_iter().chain(&row.item.aliases));
    let metrics = found.metrics.iter().map(|row| &row.item.name);
    let names = events.chain(metrics).chain(found.groups.keys()).map(|name| text::printable(name));
    writeln!(out, "{}", names.sorted().dedup().join(" "))
}
