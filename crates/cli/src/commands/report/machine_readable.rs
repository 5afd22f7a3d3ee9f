//! `--format json` and `--format csv`. Both stream, as a table can have millions of rows.

use std::io::{self, Write};

use hwtally_analysis::frames::Function;
use hwtally_analysis::profile::{Branch, Direction, ProfileRow, ProfileTable, SortKey, Value};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Layout;
use super::graph_style::Shape;
use crate::output::csv::{self, Cell};
use crate::output::json::{Hex, Sequence};

/// The document's `events`.
pub(crate) fn events<'a>(tables: &'a [ProfileTable], layout: &'a Layout) -> impl Serialize {
    #[derive(serde::Serialize)]
    struct Event<'a, Rows> {
        name: &'a str,
        samples: u64,
        period: u64,
        /// Before the filters; what `percent` is of.
        total_samples: u64,
        total_period: u64,
        rows: Rows,
    }
    Sequence(tables.iter().map(move |table| Event {
        name: table.event_name(),
        samples: table.shown.samples,
        period: table.shown.period,
        total_samples: table.total.samples,
        total_period: table.total.period,
        rows: Sequence(table.rows_above(layout.percent_limit).iter().map(move |row| JsonRow {
            table,
            row,
            layout,
        })),
    }))
}

struct JsonRow<'a> {
    table: &'a ProfileTable<'a>,
    row: &'a ProfileRow,
    layout: &'a Layout,
}

impl Serialize for JsonRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { table, row, layout } = *self;
        let frame = table.profile.frame(table.frame(row));
        let mut map = serializer.serialize_map(None)?;
        for (column, key) in table.options.keys.iter().enumerate() {
            map.serialize_key(key.name())?;
            match table.value(row, column) {
                Value::Text(text) => map.serialize_value(&text),
                Value::Number(number) => map.serialize_value(&number),
                Value::Address(address) => map.serialize_value(&Hex(address)),
                Value::Unknown => map.serialize_value(&()),
            }?;
            match (key, &frame.function) {
                (SortKey::Symbol, Function::Unnamed(_)) => {
                    map.serialize_entry("address", &frame.address().map(Hex))?
                }
                (SortKey::Symbol, Function::Inlined(_)) => map.serialize_entry("inlined", &true)?,
                (SortKey::DataSymbol, _) => map.serialize_entry("data", &table.data_name(row))?,
                _ => {}
            }
        }
        map.serialize_entry("samples", &row.own.samples)?;
        map.serialize_entry("period", &row.own.period)?;
        map.serialize_entry("percent", &row.own.percent_of(table.total))?;
        if layout.by_latency {
            map.serialize_entry("cost", &row.own.cost)?;
        }
        if table.options.children {
            map.serialize_entry("children_samples", &row.with_children.samples)?;
            map.serialize_entry("children_period", &row.with_children.period)?;
        }
        if let Some(style) =
            layout.graph.filter(|style| style.shape != Shape::None && table.has_stacks())
        {
            for (name, direction) in
                [("callers", Direction::Callers), ("callees", Direction::Callees)]
            {
                let graph = table.graph(row, direction, style.threshold.unwrap_or(0.5));
                map.serialize_entry(
                    name,
                    &Sequence(graph.iter().map(|branch| json_branch(table, branch))),
                )?;
            }
        }
        map.end()
    }
}

fn json_branch(table: &ProfileTable, branch: &Branch) -> serde_json::Value {
    serde_json::json!({
        "depth": branch.depth,
        "symbol": table.profile.name(branch.frame),
        "samples": branch.totals.samples,
        "period": branch.totals.period,
    })
}

pub(super) fn write_csv(
    out: &mut impl Write,
    tables: &[ProfileTable],
    keys: &[SortKey],
    layout: &Layout,
) -> io::Result<()> {
    let numbers = ["samples", "period", "percent", "children_samples", "children_period"];
    let header: Vec<_> =
        ["event"].into_iter().chain(keys.iter().map(|key| key.name())).chain(numbers).collect();
    let mut csv = csv::Writer::new(out, &header)?;
    for table in tables {
        for row in table.rows_above(layout.percent_limit) {
            let values: Vec<Value> = (0..keys.len())
                .map(|column| match table.value(row, column) {
                    Value::Address(address) => Value::Text(format!("{address:#x}").into()),
                    _ if keys[column] == SortKey::Symbol => {
                        Value::Text(table.profile.label(table.frame(row)).into())
                    }
                    value => value,
                })
                .collect();
            let cells = values.iter().map(|value| match value {
                Value::Text(text) => Cell::Text(text),
                Value::Number(number) => Cell::Integer(*number),
                Value::Address(_) | Value::Unknown => Cell::Unknown,
            });
            let with_children =
                |number| if table.options.children { Cell::Integer(number) } else { Cell::Unknown };
            csv.row([Cell::Text(table.event_name())].into_iter().chain(cells).chain([
                Cell::Integer(row.own.samples),
                Cell::Integer(row.own.period),
                Cell::Real(row.own.percent_of(table.total)),
                with_children(row.with_children.samples),
                with_children(row.with_children.period),
            ]))?;
        }
    }
    csv.flush()
}
