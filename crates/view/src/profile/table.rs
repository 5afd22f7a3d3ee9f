//! The columns and call trees of a profile's table, which are the same in every medium.

use std::rc::Rc;

use hwtally_analysis::profile::{
    Branch, Direction, ProfileRow, ProfileTable, SortKey, Totals, Value, Weight,
};
use hwtally_format::attr::SampleType;

use super::settings::Settings;
use crate::annotate::BLAME;
use crate::block::{Block, Text};
use crate::number::page_size;
pub(super) use crate::number::percent_with_tenths as percent;
use crate::style;
use crate::table::{Cell, Column};
use crate::tree::Node;
use crate::view::{Medium, Rows};

/// A row, with the table that gives it meaning.
pub(super) type Entry<'a> = (Rc<ProfileTable<'a>>, ProfileRow);

pub(super) fn share(part: Totals, whole: Totals) -> Cell {
    if part.samples == 0 { Cell::Count(None) } else { Cell::Share(part.percent_of(whole), percent) }
}

/// A sample with no latency costs 1, so without any latencies the shares are of samples.
pub(super) fn has_latencies(table: &ProfileTable, settings: &Settings) -> bool {
    settings.query.weight == Weight::Latency && table.total.cost != table.total.samples
}

pub(crate) fn title(key: SortKey) -> &'static str {
    match key {
        SortKey::Symbol => "Function",
        SortKey::Dso => "Object",
        SortKey::Pid => "Process",
        SortKey::Tid => "Thread",
        SortKey::Srcline => "Line",
        SortKey::Latency => "Latency",
        SortKey::DataSymbol => "Data",
        _ => key.heading(),
    }
}

/// perf's default keys read better from the function outwards; any others keep their order.
pub(super) fn key_order(table: &ProfileTable) -> Vec<usize> {
    let mut columns = Vec::from_iter(0..table.options.keys.len());
    if table.options.keys == [SortKey::Comm, SortKey::Dso, SortKey::Symbol] {
        columns.reverse();
    }
    columns
}

/// A row's value under one key, in words.
pub(super) fn words(table: &ProfileTable, row: &ProfileRow, column: usize) -> String {
    let timeline = table.profile.symbols().recording().timeline();
    match (table.options.keys[column].base(), table.value(row, column)) {
        (SortKey::Symbol, _) | (SortKey::Srcline, Value::Unknown) => {
            table.profile.label(table.code(row, column))
        }
        (SortKey::DataSymbol, Value::Text(_)) => table.data_name(row).unwrap_or_default(),
        (SortKey::Pid | SortKey::Tid, Value::Number(id)) => {
            format!("{id} {}", timeline.comm(timeline.last_seen(table.task(row).pid, id as u32)))
        }
        (SortKey::DataPageSize | SortKey::CodePageSize, Value::Number(size)) => page_size(size),
        (_, Value::Text(text)) => text.into_owned(),
        (_, Value::Number(number)) => number.to_string(),
        (_, Value::Address(address)) => format!("{address:#x}"),
        (_, Value::Unknown) => "unknown".to_owned(),
    }
}

/// What to say of a table whose rows are ranked by blame.
pub(super) fn blame_note(table: &ProfileTable) -> Option<Block> {
    table.is_blamed().then(|| Text { style: style::DIM, ..Text::new(BLAME) }.into())
}

/// `len` of the table's rows, which `row` picks.
pub(super) fn rows<'a>(
    table: &Rc<ProfileTable<'a>>,
    settings: &Settings,
    medium: Medium,
    (len, row): (usize, impl Fn(&ProfileTable, usize) -> ProfileRow + 'a),
) -> Rows<'a, Entry<'a>> {
    let (children, total, shared) = (table.options.children, table.total, Rc::clone(table));
    let on_screen = medium == Medium::Screen;
    let count =
        move |count| if on_screen { Cell::nonzero(count) } else { Cell::Count(Some(count)) };
    let landed = table.landed();
    let samples = Column::Number(if landed.is_some() { "Blamed" } else { "Samples" });
    let own = Column::Number(if children { "Self" } else { "Share" });
    let mut rows = Rows::new(len, move |at| (Rc::clone(&shared), row(&shared, at)))
        .column(own, move |(_, row)| share(row.own, total))
        .column(Column::Bar, move |(_, row)| Cell::Bar(row.own.percent_of(total)))
        .column_if(children, Column::Number("Total"), move |(_, row)| {
            share(row.with_children, total)
        })
        .column(samples, move |(_, row)| count(row.own.samples))
        .column_if(landed.is_some(), Column::Number("Landed"), move |(_, row)| {
            count(landed.as_ref().and_then(|all| all.get(&row.id())).copied().unwrap_or(0))
        })
        .column_if(settings.show_period, Column::Number("Period"), move |(_, row)| {
            count(row.own.period)
        });
    for (nth, column) in key_order(table).into_iter().enumerate() {
        let key = table.options.keys[column];
        let is_latency = matches!(key.field(), SampleType::WEIGHT | SampleType::WEIGHT_STRUCT);
        let is_amount = on_screen && is_latency;
        let kind = match key == SortKey::Symbol || table.options.keys.len() == 1 {
            _ if is_amount => Column::Number,
            true => Column::Subject,
            false => Column::Text,
        };
        let is_name = if on_screen { key == SortKey::Symbol } else { nth == 0 };
        let style = if is_name { style::NAME } else { style::PLAIN };
        rows = rows.column(kind(title(key)), move |(table, row)| {
            match on_screen.then(|| table.value(&row, column)) {
                Some(Value::Number(amount)) if is_amount => Cell::Count(Some(amount)),
                _ if is_amount => Cell::Count(None),
                Some(Value::Number(number) | Value::Address(number)) => {
                    Cell::Numbered(number, words(&table, &row, column), style)
                }
                _ => Cell::Text(words(&table, &row, column), style),
            }
        });
    }
    rows
}

/// A call graph as a tree whose roots are at `depth`.
pub(super) fn tree(
    table: &ProfileTable,
    graph: &[Branch],
    direction: Direction,
    depth: usize,
) -> Vec<Node> {
    // For each branch on the way here: its depth, its samples, and the depth of its children's nodes.
    let mut path: Vec<(u32, u64, usize)> = Vec::new();
    let nodes = graph.iter().map(|branch| {
        path.truncate(path.partition_point(|(depth, ..)| *depth < branch.depth));
        let samples = branch.totals.samples;
        let continues = path.last().is_some_and(|(_, above, _)| *above == samples);
        let depth = path.last().map_or(depth, |(.., depth)| *depth);
        path.push((branch.depth, samples, depth + usize::from(!continues)));
        Node {
            depth,
            arrow: Some(if direction == Direction::Callees { '→' } else { '←' }),
            label: table.profile.label(branch.frame),
            amount: if continues { Cell::Blank } else { share(branch.totals, table.total) },
            id: Some(branch.frame.0),
            is_open: false,
        }
    });
    nodes.collect()
}
