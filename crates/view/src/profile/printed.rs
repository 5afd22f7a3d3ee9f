//! A profile in print: for each event the finding, the main call paths, and the table.

use std::cmp::Reverse;
use std::rc::Rc;

use hwtally_analysis::frames::FrameId;
use hwtally_analysis::own_code::{OwnCode, Owner};
use hwtally_analysis::profile::{Direction, ProfileRow, ProfileTable, SortKey, Weight};

use super::settings::{Graphs, Settings};
use super::table::{self, has_latencies, key_order, share, words};
use crate::block::{Block, Text};
use crate::number::{counted, grouped, si};
use crate::style;
use crate::table::Cell;
use crate::view::{Medium, Section, View};

/// The overview of call paths leaves out branches below this percentage.
const MAIN_PATH_PERCENT: f64 = 5.0;

/// The view of `tables`, which come from [`Settings::tables`].
pub fn printed<'a>(tables: Vec<ProfileTable<'a>>, settings: &Settings) -> View<'a> {
    tables.into_iter().fold(View::default(), |view, table| {
        let (name, table, settings) =
            (table.event_name().to_owned(), Rc::new(table), settings.clone());
        view.tab(&name, move || section(&table, &settings))
    })
}

fn section<'a>(table: &Rc<ProfileTable<'a>>, settings: &Settings) -> Section<'a> {
    let mut order = Vec::from_iter(0..table.rows_above(settings.least_row()).len());
    if !settings.by_children {
        order.sort_by_key(|at| Reverse(table.rows[*at].own.cost));
    }
    let mut above = vec![
        Text::styled(finding(table, settings), style::HEADING).cut().into(),
        Text::styled(amount(table), style::DIM).into(),
    ];
    above.extend(table::blame_note(table));
    let mut below = Vec::new();
    match settings.graphs {
        Graphs::Overview if table.has_stacks() => above.extend(main_paths(table)),
        Graphs::ByRow if table.has_stacks() => {
            let rows = order.iter().map(|at| &table.rows[*at]);
            below.extend(rows.flat_map(|row| calls(table, row, settings)).flatten());
        }
        _ => {}
    }
    let rows = (order.len(), move |table: &ProfileTable, at| table.rows[order[at]]);
    Section { above, below, ..table::rows(table, settings, Medium::Print, rows).finish() }
}

fn finding(table: &ProfileTable, settings: &Settings) -> String {
    let event = table.event_name();
    let Some(top) = table.rows.iter().min_by_key(|row| Reverse(row.own.cost)) else {
        return format!("No sample of {event} passes the filters");
    };
    let (whole, verb) = match settings.query.weight {
        _ if has_latencies(table, settings) => ("the latency of ", "is"),
        Weight::Latency => ("the samples of ", "are"),
        Weight::Period => ("", "is"),
    };
    let share = share(top.own, table.total);
    let relation = if table.is_blamed() { "blamed on" } else { "in" };
    format!("{} of {whole}{event} {verb} {relation} {}", share.words().0, subject(table, top))
}

fn amount(table: &ProfileTable) -> String {
    let recording = table.profile.symbols().recording();
    let amount = match recording.events()[table.event].attr.is_clock() {
        true if recording.is_reweighed() => {
            format!("{} in all", si(table.total.period as f64 / 1e9, "s"))
        }
        true => format!("{} of CPU time", si(table.total.period as f64 / 1e9, "s")),
        false => format!("about {} events", si(table.total.period as f64, "")),
    };
    let shown = (table.shown != table.total)
        .then(|| format!("; the filters keep {}", grouped(table.shown.samples)));
    format!("{}, {amount}{}", counted(table.total.samples, "sample"), shown.unwrap_or_default())
}

/// The row in a few words: its finest key, and the next.
fn subject(table: &ProfileTable, row: &ProfileRow) -> String {
    let cell = |column: usize| match (table.options.keys[column], words(table, row, column)) {
        (key @ (SortKey::Pid | SortKey::Tid | SortKey::Cpu), id) => format!("{} {id}", key.name()),
        (_, words) => words,
    };
    match key_order(table).into_iter().take(2).map(cell).collect::<Vec<_>>().as_slice() {
        [finest, next] => format!("{finest} ({next})"),
        only => only.concat(),
    }
}

pub(super) fn main_paths(table: &ProfileTable) -> Vec<Block> {
    let graph = table.flame(MAIN_PATH_PERCENT);
    // Stacks of one frame say nothing that the table does not.
    if graph.iter().all(|branch| branch.depth == 0) {
        return Vec::new();
    }
    let title = Text::styled(format!("Call paths above {MAIN_PATH_PERCENT}%"), style::DIM);
    let mut tree = table::tree(table, &graph, Direction::Callees, 0);
    // A standard library's inlined adapters would be most of each line.
    let mut own_code = OwnCode::new(table.profile.symbols());
    tree.retain(|node| {
        let frame = node.id.map(|id| table.profile.frame(FrameId(id)));
        let passed = frame.filter(|frame| frame.is_inlined() && matches!(node.amount, Cell::Blank));
        passed.is_none_or(|frame| own_code.owner(frame) != Owner::Platform)
    });
    vec![Block::Gap, title.indented().into(), Block::Tree(tree)]
}

fn calls(table: &ProfileTable, row: &ProfileRow, settings: &Settings) -> Option<[Block; 3]> {
    let (direction, least) = (settings.direction_in(table), settings.least_branch());
    (table.rank(row).percent_of(table.total) >= least).then_some(())?;
    let (callees, graph) = match table.options.children {
        true => ("Called by", table.graph(row, direction, least)),
        false => ("Paths to", table.own_stacks(row, direction, least)),
    };
    let title = if direction == Direction::Callers { "Callers of" } else { callees };
    let title = Text::styled(format!("{title} {}", subject(table, row)), style::HEADING);
    let tree = table::tree(table, &graph, direction, 0);
    (graph.len() > 1).then(|| [Block::Gap, title.indented().into(), Block::Tree(tree)])
}
