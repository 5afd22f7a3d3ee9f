//! A section that is code: its lines keep their order, their spaces and their arrows.

use hwtally_view::table::{Cell, Column};
use hwtally_view::text::{shorten, width};
use hwtally_view::{Section, style};
use maud::{Markup, html};

use super::text::pruned;

/// A page has at most twenty listings, and so stays within its size whatever the source holds.
const MOST_BYTES: usize = 120 << 10;
const WIDEST_CELL: usize = 200;
/// The tint of a line that has all of the cost.
const DEEPEST_TINT: f64 = 0.45;

/// Where not all fits, the lines nearest to the hottest are kept.
pub(super) fn listing(section: &Section) -> Markup {
    let rows = Vec::from_iter((0..section.len).map(|row| Vec::from_iter(section.cells(row))));
    let titles =
        Vec::from_iter(section.columns.iter().map(|(it, _)| Cell::styled(it.title(), style::DIM)));
    let widest = |at: usize| {
        rows.iter().chain([&titles]).map(|row| width(&row[at].words_on_screen().0)).max()
    };
    let columns = section.columns.iter().enumerate();
    let columns =
        Vec::from_iter(columns.map(|(at, (column, _))| (*column, widest(at).unwrap_or(0))));
    let mut lines = Vec::from_iter(rows.iter().map(|row| line(&columns, row)).enumerate());
    let hottest = section.hottest.first().copied().unwrap_or(0);
    lines.sort_by_key(|(row, _)| row.abs_diff(hottest));
    let mut bytes = 0;
    lines.retain(|(_, line)| {
        bytes += line.0.len();
        bytes <= MOST_BYTES
    });
    lines.sort_by_key(|(row, _)| *row);
    html! {
        pre.listing tabindex="0" aria-label="Source and instructions" {
            (line(&columns, &titles))
            @for (_, line) in &lines { (line) }
        }
        (pruned(lines.len(), section.len, "lines"))
    }
}

fn line(columns: &[(Column, usize)], cells: &[Cell]) -> Markup {
    let tint = cells.iter().find_map(|cell| match cell {
        Cell::Share(percent, _) => Some(DEEPEST_TINT * (percent / 100.0).sqrt()),
        _ => None,
    });
    html! { div style=[tint.map(|alpha| format!("background:rgba(230,80,40,{alpha:.2})"))] {
        @for (cell, &(column, widest)) in cells.iter().zip(columns) {
            @let (words, style) = cell.words_on_screen();
            @let words = shorten(&words, WIDEST_CELL);
            @let (before, after) = column.padding(&words, if column.is_text() { 0 } else { widest });
            (" ".repeat(before))
            @match style {
                style::NAME => i { (words) },
                style::HEADING => b { (words) },
                style::DIM => span.dim { (words) },
                _ => (words),
            }
            (" ".repeat(after))
        }
    } }
}
