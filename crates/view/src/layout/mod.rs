//! Types with the use of their fields, and the declarations that are proposed for them.

mod declaration;
mod wording;

use std::collections::BTreeSet;
use std::rc::Rc;

use hwtally_analysis::inference::Addresses;
use hwtally_analysis::layout::{Layouts, Proposal, TypeLayout};

pub use self::declaration::declaration;
pub use self::wording::{rounded_lines, verdict};
use crate::block::{Block, Text};
use crate::number::{counted, rounded_percent};
use crate::style;
use crate::table::Cell;
use crate::table::Column::{self, Number, Subject};
use crate::view::{Medium, Rows, Section, View};

/// The types that are shown in full, in print and on a screen.
const MOST_PRINTED: usize = 3;
const MOST_TABS: usize = 8;
/// More threads than this are counted rather than listed.
const MOST_THREADS: usize = 2;

/// The view of `layouts`.
pub fn view(layouts: &Layouts, medium: Medium) -> View<'_> {
    let mut view = View::new("layout");
    view.lead.push(Text::styled(finding(layouts), style::HEADING).into());
    let most = if medium == Medium::Print { MOST_PRINTED } else { MOST_TABS };
    let (shown, others) = layouts.types.split_at(layouts.types.len().min(most));
    for (nth, layout) in shown.iter().enumerate() {
        let name = &layout.record.name;
        view = view.tab(name, move || fields(layout, layouts.caches.line, nth > 0));
        if let Ok(proposal) = &layout.proposal {
            view = view.tab(&format!("New {name}"), move || proposed(layout, proposal, medium));
        }
    }
    let others =
        others.iter().map(|it| format!("{} ({})", it.record.name, rounded_percent(it.percent)));
    let others = Some(others.collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty());
    view.notes.extend(
        others.map(|it| {
            Text::new(format!("`hwtally mem layout TYPE` shows the others: {it}.")).into()
        }),
    );
    if layouts.addresses == Addresses::Inferred && !shown.is_empty() {
        let basis =
            "Inferred from timer samples, which fall on the first field that a visit waits for.";
        view.notes.push(Text::styled(basis, style::DIM).into());
    }
    view
}

fn finding(layouts: &Layouts) -> String {
    match layouts.types.first() {
        Some(first) => verdict(first),
        None if layouts.undescribed >= 10.0 => format!(
            "No sample was tied to a structure: {} are in code with no debug information; build with -g",
            rounded_percent(layouts.undescribed)
        ),
        None => {
            "No structure has a notable share of the samples; `hwtally mem report` shows what has"
                .to_owned()
        }
    }
}

/// A field by its index, or a hole.
#[derive(Clone, Copy)]
struct Row {
    offset: u64,
    size: Option<u64>,
    field: Option<usize>,
}

fn fields(layout: &TypeLayout, line: u64, with_verdict: bool) -> Section<'_> {
    let TypeLayout { record, uses, .. } = layout;
    let holes = layout.holes();
    let all = record.fields.iter().enumerate();
    let mut rows = Vec::from_iter(all.map(|(at, it)| Row {
        offset: it.offset,
        size: it.size,
        field: Some(at),
    }));
    rows.extend(holes.iter().map(|&(offset, size)| Row { offset, size: Some(size), field: None }));
    rows.sort_by_key(|row| row.offset);
    let used = move |row: Row| row.field.map(|at| &uses[at]).filter(|it| it.samples > 0);
    let table = Rows::new(rows.len(), move |at| rows[at])
        .column(Number("Offset"), |row| Cell::Count(Some(row.offset)))
        .column(Number("Size"), |row| match row.field.and_then(|at| record.fields[at].bits) {
            Some((_, width)) => Cell::Numbered(width / 8, counted(width, "bit"), style::PLAIN),
            None => Cell::Count(row.size),
        })
        .column(Number("Line"), move |row| lines(row, line))
        .column(Subject("Field"), |row| match row.field {
            Some(at) => Cell::styled(&record.fields[at].name, style::NAME),
            None => Cell::styled("(hole)", style::DIM),
        })
        .column(Number("Share"), move |row| {
            used(row).map_or(Cell::Blank, |it| {
                Cell::Share(it.percent, |percent| format!("{percent:.1}%"))
            })
        })
        .column(Column::Bar, move |row| used(row).map_or(Cell::Blank, |it| Cell::Bar(it.percent)))
        .column(Column::Text("Readers"), |row| {
            row.field.map_or(Cell::Blank, |at| threads(&uses[at].readers))
        })
        .column(Column::Text("Writers"), |row| {
            row.field.map_or(Cell::Blank, |at| threads(&uses[at].writers))
        })
        .column(Column::Text("Type"), |row| {
            row.field
                .and_then(|at| record.fields[at].type_name.as_ref())
                .map_or(Cell::Blank, Cell::from)
        })
        .without_empty_columns();
    let facts = format!(
        "{} in {}, {} in holes; {} of the samples; in {}",
        counted(record.size, "byte"),
        counted(record.size.div_ceil(line), "cache line"),
        counted(holes.iter().map(|(_, size)| size).sum::<u64>(), "byte"),
        rounded_percent(layout.percent),
        layout.object,
    );
    let mut above: Vec<Block> =
        vec![Text::labelled(format!("{}:", record.full_name), style::HEADING, facts).into()];
    above.extend(with_verdict.then(|| Text::new(verdict(layout) + ".").into()));
    Section { above, ..table.finish() }
}

/// The lines that a row is in, if the object starts one.
fn lines(row: Row, line: u64) -> Cell {
    let end = row.offset.saturating_add(row.size.unwrap_or(1).max(1) - 1);
    let (first, last) = (row.offset / line, end / line);
    let words = if first == last { first.to_string() } else { format!("{first}-{last}") };
    Cell::Numbered(first, words, style::PLAIN)
}

fn threads(tids: &BTreeSet<u32>) -> Cell {
    match tids.len() {
        0 => Cell::Blank,
        1..=MOST_THREADS => tids.iter().map(u32::to_string).collect::<Vec<_>>().join(",").into(),
        many => counted(many as u64, "thread").into(),
    }
}

/// In print the lines are never shortened, so that they can be copied. On a screen they scroll.
fn proposed<'r>(layout: &'r TypeLayout, proposal: &'r Proposal, medium: Medium) -> Section<'r> {
    let code: Rc<[String]> = declaration(&layout.record, proposal).into();
    let mut above: Vec<Block> = vec![Text::new(wording::cautions(layout, proposal)).into()];
    if medium == Medium::Print {
        above.push(Block::Gap);
        above.extend(code.iter().map(|line| Text::styled(line, style::PLAIN).into()));
        return Section { above, ..Section::default() };
    }
    let rows = Rows::new(code.len(), move |at| code[at].clone()).column(Subject(""), Cell::from);
    Section { above, ..rows.preview(|line, _| vec![Text::new(line).into()]).finish() }
}
