//! A profile as JSON and CSV. Both stream, as a table can have millions of rows.

use std::io::{self, Write};

use hwtally_analysis::frames::Function;
use hwtally_analysis::profile::{
    Branch, Direction, ProfileRow, ProfileTable, SortKey, Value, Weight,
};
use hwtally_view::profile::{Graphs, Settings};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::output::csv::{self, Cell};
use crate::output::json::{Hex, Sequence};

#[derive(serde::Serialize)]
pub(crate) struct Document<Events> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) header: Option<serde_json::Value>,
    /// `time` and `findings`.
    #[serde(flatten)]
    pub(crate) opening: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) summary: Option<serde_json::Value>,
    pub(crate) events: Events,
}

/// The document's `events`.
pub(crate) fn events<'a>(tables: &'a [ProfileTable], settings: &'a Settings) -> impl Serialize {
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
        rows: Sequence(table.rows_above(settings.least_row()).iter().map(move |row| JsonRow {
            table,
            row,
            settings,
        })),
    }))
}

struct JsonRow<'a> {
    table: &'a ProfileTable<'a>,
    row: &'a ProfileRow,
    settings: &'a Settings,
}

impl Serialize for JsonRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { table, row, settings } = *self;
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
                (SortKey::SymbolFrom | SortKey::SymbolTo, _) => {
                    let end = table.profile.frame(table.code(row, column)).address();
                    let name = key.name().replace("symbol", "address");
                    end.iter().try_for_each(|at| map.serialize_entry(&name, &Hex(*at)))?
                }
                (SortKey::DataSymbol, _) => map.serialize_entry("data", &table.data_name(row))?,
                _ => {}
            }
        }
        map.serialize_entry("samples", &row.own.samples)?;
        map.serialize_entry("period", &row.own.period)?;
        map.serialize_entry("percent", &row.own.percent_of(table.total))?;
        if settings.query.weight == Weight::Latency {
            map.serialize_entry("cost", &row.own.cost)?;
        }
        if table.options.children {
            map.serialize_entry("children_samples", &row.with_children.samples)?;
            map.serialize_entry("children_period", &row.with_children.period)?;
        }
        if settings.graphs == Graphs::ByRow && table.has_stacks() {
            for (name, direction) in
                [("callers", Direction::Callers), ("callees", Direction::Callees)]
            {
                let graph = table.graph(row, direction, settings.graph_limit.unwrap_or(0.5));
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

pub(crate) fn write_csv(
    out: &mut impl Write,
    tables: &[ProfileTable],
    settings: &Settings,
) -> io::Result<()> {
    let keys = &settings.options.keys;
    let numbers = ["samples", "period", "percent", "children_samples", "children_period"];
    let header: Vec<_> =
        ["event"].into_iter().chain(keys.iter().map(|key| key.name())).chain(numbers).collect();
    let mut csv = csv::Writer::new(out, &header)?;
    for table in tables {
        for row in table.rows_above(settings.least_row()) {
            let values: Vec<Value> = (0..keys.len())
                .map(|column| match table.value(row, column) {
                    Value::Address(address) => Value::Text(format!("{address:#x}").into()),
                    _ if keys[column].base() == SortKey::Symbol => {
                        Value::Text(table.profile.label(table.code(row, column)).into())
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
