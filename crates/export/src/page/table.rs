//! A section's rows: a table, or a list whose rows open to their details.

use hwtally_view::table::{Cell, Column};
use hwtally_view::text::{printable, width};
use hwtally_view::tree::Node;
use hwtally_view::{Block, Section, Selection};
use maud::{Markup, html};

use super::histogram::Axis;
use super::text::{class, name, pruned, shortened};

const MOST_ROWS: usize = 200;
/// Of a table with details, and of each table in those.
const MOST_DETAILED_ROWS: usize = 40;
/// In characters.
const LONGEST_TREE: usize = 800;
const WIDEST_COLUMN: usize = 32;

/// Shares are drawn over their bars, which need no column.
fn columns(section: &Section) -> impl Iterator<Item = Column<'static>> {
    section.columns.iter().map(|(column, _)| *column).filter(|column| *column != Column::Bar)
}

fn cells(section: &Section, row: usize) -> impl Iterator<Item = (Column<'static>, Cell)> {
    columns(section).zip(section.cells(row).filter(|cell| !matches!(cell, Cell::Bar(_))))
}

fn alignment(column: Column) -> &'static str {
    match column {
        Column::Subject(_) => "name wide",
        Column::Number(_) => "number",
        Column::Text(_) | Column::Bar => "whole",
    }
}

fn content(cell: &Cell) -> Markup {
    let (words, style) = cell.words_on_screen();
    html! { @match cell {
        Cell::Share(percent, _) => span.share style=(format!("--share:{percent:.1}%")) { (words) },
        _ => span class=[class(style)] { (name(&words)) },
    } }
}

/// What `tables.js` sorts a cell by, if not by its words.
fn order(cell: &Cell) -> Option<u64> {
    cell.sort_key().or(matches!(cell, Cell::Count(None)).then_some(0))
}

pub(super) fn tree(nodes: &[Node]) -> Markup {
    let lines = nodes.iter().map(|node| {
        let (amount, indent) = (node.amount.words_on_screen().0, 2 * node.depth);
        format!("{amount:>7}  {:indent$}{}\n", "", printable(&node.text()))
    });
    html! { pre { (shortened(&lines.collect::<String>(), LONGEST_TREE)) } }
}

/// A row's histogram, where its preview has one, is its last cell.
pub(super) fn table(section: &Section, is_nested: bool) -> Markup {
    let rows = section.chief_rows(if is_nested { MOST_DETAILED_ROWS } else { MOST_ROWS });
    let histograms = Vec::from_iter(rows.iter().map(|&row| {
        let blocks = section.preview.as_ref()?(Selection { row, node: None });
        blocks.into_iter().find_map(|block| match block {
            Block::Histogram(values, unit) => Some((values, unit)),
            _ => None,
        })
    }));
    let axis = Axis::over(histograms.iter().flatten().map(|(values, _)| &values[..]));
    let unit = histograms.iter().flatten().map(|(_, unit)| *unit).next().unwrap_or_default();
    html! {
        div.scroll.tall[axis.is_none()] tabindex="0" { table.sortable.plotted[axis.is_some()] {
            thead { tr {
                @for column in columns(section) { th class=(alignment(column)) { (column.title()) } }
                @if let Some(axis) = axis { th.axis { (axis.labels()) } }
            } }
            tbody { @for (row, histogram) in rows.iter().zip(&histograms) { tr {
                @for (column, cell) in cells(section, *row) { td class=(alignment(column)) data-order=[order(&cell)] {
                    @match (column, &section.tree) {
                        (Column::Subject(_), Some((_, nodes))) => details.tree {
                            summary { (content(&cell)) } (tree(&nodes(*row)))
                        },
                        _ => (content(&cell)),
                    }
                } }
                @if let Some((axis, (values, _))) = axis.zip(histogram.as_ref()) {
                    td.plot-cell { (axis.histogram(values, unit)) }
                }
            } } }
        } }
        @if axis.is_some() {
            p.note { "Histograms are in " (unit) ", on one logarithmic axis. Each has its own height." }
        }
        (pruned(rows.len(), section.len, "rows"))
    }
}

/// The first row starts open.
pub(super) fn openable(section: &Section, mut detail: impl FnMut(usize) -> Markup) -> Markup {
    let rows = section.chief_rows(MOST_DETAILED_ROWS);
    let mut widths = Vec::from_iter(columns(section).map(|column| column.title().len()));
    for row in &rows {
        for (widest, (_, cell)) in widths.iter_mut().zip(cells(section, *row)) {
            *widest = width(&cell.words_on_screen().0).clamp(*widest, WIDEST_COLUMN.max(*widest));
        }
    }
    let tracks = columns(section).zip(widths).map(|(column, width)| match column {
        Column::Subject(_) => "minmax(16ch,1fr) ".to_owned(),
        Column::Text(_) => format!("minmax(4ch,{}ch) ", width + 2),
        _ => format!("{}ch ", width + 2),
    });
    html! {
        div.rows style={ "--tracks:" @for track in tracks { (track) } } {
            div.headings { @for column in columns(section) {
                div class=(alignment(column)) { (column.title()) }
            } }
            @for (nth, row) in rows.iter().enumerate() {
                details open[nth == 0] {
                    summary { @for (column, cell) in cells(section, *row) {
                        div class=(alignment(column)) title=(column.title()) data-order=[order(&cell)] { (content(&cell)) }
                    } }
                    (detail(*row))
                }
            }
        }
        (pruned(rows.len(), section.len, "rows"))
    }
}
