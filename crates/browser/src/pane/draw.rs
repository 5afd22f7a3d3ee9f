//! Draws a pane. Only the rows on the screen are ever put into words.

use hwtally_view::lines::Canvas;
use hwtally_view::style::{DIM, HEADING, PLAIN};
use hwtally_view::table::{self, Cell, Column, Width};
use hwtally_view::text::{self, shorten};
use hwtally_view::tree::Node;
use hwtally_view::{Block, Medium};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{Item, Pane};
use crate::style::{self, CURRENT, SELECTED, fitted, span};

/// Left of each row, for the mark that says whether it is expanded.
const MARGIN: usize = 2;
/// The rest of the screen gives way until the list has this many lines.
const LEAST_LIST: usize = 6;
/// As wide as `100.00%`.
const SHARE: usize = 7;
/// Text that would have less room than this is left off the screen instead.
const NARROWEST_TEXT: usize = 14;
/// On a narrower screen, names need the room more than bars do.
const ROOM_FOR_BARS: usize = 70;
/// The subject of a table gets up to this many times the room of other text.
const SUBJECT_WEIGHT: usize = 3;

fn mark(is_open: Option<bool>) -> &'static str {
    match is_open {
        Some(true) => "▾ ",
        Some(false) => "▸ ",
        None => "  ",
    }
}

/// Keeps at most `room` lines, and shows it if some are lost.
fn cut(lines: &mut Vec<Line>, room: usize) {
    if lines.len() > room {
        lines.truncate(room);
        lines.iter_mut().skip(1).last().into_iter().for_each(|last| *last = span("…", DIM).into());
    }
}

fn highlight(row: Rect, buffer: &mut Buffer) {
    for position in row.positions() {
        let cell = &mut buffer[position];
        // In reverse video, a bar keeps its colour by having it as its background.
        if cell.symbol().starts_with(|glyph| ('█'..='▏').contains(&glyph)) {
            cell.bg = cell.fg;
        }
        cell.set_style(SELECTED);
    }
}

impl Pane<'_> {
    pub(crate) fn draw(&mut self, area: Rect, buffer: &mut Buffer) {
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let (mut above, mut below) = self.around(width.saturating_sub(2));
        let most_above = height.saturating_sub(LEAST_LIST);
        cut(&mut above, most_above);
        above.extend((1..most_above).contains(&above.len()).then(Line::default));
        let room = height - above.len();
        self.below = self.below.max(below.len() + usize::from(!below.is_empty()));
        let kept_for_list = LEAST_LIST.max(room / 3).min(self.items.len() + 1);
        let below_height = self.below.min(room.saturating_sub(kept_for_list));

        let indent = |mut line: Line<'static>| {
            line.spans.insert(0, Span::raw(" "));
            line
        };
        let mut lines: Vec<Line> = above.into_iter().map(indent).collect();
        let (list, selected) = self.list_lines(width, room - below_height);
        let selected = selected.map(|line| lines.len() + line);
        lines.extend(list);
        if below_height > 1 {
            cut(&mut below, below_height - 1);
            lines.push(span(&"─".repeat(width), DIM).into());
            lines.extend(below.into_iter().map(indent));
        }
        for (nth, (line, row)) in lines.iter().zip(area.rows()).enumerate() {
            line.render(row, buffer);
            if selected == Some(nth) {
                highlight(row, buffer);
            }
        }
    }

    /// The lines above the list, and those below it that tell more of the selected row.
    fn around(&self, width: usize) -> (Vec<Line<'static>>, Vec<Line<'static>>) {
        let (view, section, selected) = (&self.view, &self.section, self.selection());
        let highlight = selected.zip(section.highlight.as_ref()).map(|(at, bytes)| bytes(at.row));
        let canvas = Canvas { medium: Medium::Screen, width, highlight };
        let draw = |parts: &[&[Block]]| -> Vec<Line<'static>> {
            let lines = parts.iter().flat_map(|blocks| canvas.draw(blocks));
            lines
                .map(|line| line.iter().map(|(text, style)| span(text, *style)).collect())
                .collect()
        };
        let names = Vec::from_iter(view.tabs.iter().map(|tab| &*tab.name));
        let mut above =
            Vec::from_iter((names.len() > 1).then(|| style::tabs(&names, self.tab, width)));
        let gap: &[Block] =
            if view.lead.is_empty() || section.above.is_empty() { &[] } else { &[Block::Gap] };
        above.extend(draw(&[&view.lead, &view.notes, gap, &section.above]));
        let below = match (selected, &section.preview, &section.detail) {
            (Some(at), Some(preview), _) => draw(&[&preview(at)]),
            (Some(at), _, Some((_, detail))) => {
                let detail = detail(at.row);
                let first = detail.tabs.first().map(|tab| (tab.build)().above);
                draw(&[&detail.lead, &first.unwrap_or_default()])
            }
            _ => Vec::new(),
        };
        (above, below)
    }

    /// The columns that fit in `room`, by index, with their widths. A number is shown whole or not
    /// at all, and the subject is the last to go.
    fn fitting_columns(&self, room: usize) -> Vec<(usize, usize)> {
        let mut shown = Vec::from_iter(self.skipped_columns..self.columns.len());
        shown.retain(|at| self.columns[*at] != Column::Bar || room >= ROOM_FOR_BARS);
        let width = |at: &usize| {
            let wanted = self.widths[*at];
            let (least, weight) = match self.columns[*at] {
                Column::Text(_) => (NARROWEST_TEXT.min(room), 1),
                Column::Subject(_) => (NARROWEST_TEXT.max(room / 3).min(room), SUBJECT_WEIGHT),
                Column::Number(_) | Column::Bar => (wanted, 1),
            };
            Width { wanted, least: least.min(wanted), weight }
        };
        while table::total_width(shown.iter().map(|at| width(at).least)) > room {
            let spare =
                shown.iter().rposition(|at| !matches!(self.columns[*at], Column::Subject(_)));
            shown.remove(spare.unwrap_or(shown.len() - 1));
        }
        let widths = table::squeeze(&Vec::from_iter(shown.iter().map(width)), room);
        shown.into_iter().zip(widths).collect()
    }

    /// The headings and the items, and which of those lines has the cursor.
    fn list_lines(&mut self, width: usize, height: usize) -> (Vec<Line<'static>>, Option<usize>) {
        if self.items.is_empty() {
            let why =
                if self.search.is_empty() { "There are no rows." } else { "Nothing matches." };
            return (vec![span(&format!(" {why}"), DIM).into()], None);
        }
        let has_headings =
            height > 1 && self.columns.iter().any(|column| !column.title().is_empty());
        let top = self.scroll(height - usize::from(has_headings));
        let items = &self.items[top..self.items.len().min(top + self.page)];
        let cells = |item: &Item| -> Vec<Cell> {
            if item.node.is_some() { Vec::new() } else { self.section.cells(item.row).collect() }
        };
        let (headings, rows) = (self.headings(), items.iter().map(cells).collect::<Vec<_>>());
        for cells in rows.iter().chain([&headings]) {
            for (widest, cell) in self.widths.iter_mut().zip(cells) {
                *widest = text::width(&cell.words_on_screen().0).max(*widest);
            }
        }
        let laid = self.fitting_columns(width.saturating_sub(MARGIN + 1));
        let row_line = |margin: &str, cells: &[Cell]| -> Line<'static> {
            let spans = laid.iter().map(|&(at, width)| padded(&cells[at], self.columns[at], width));
            std::iter::once(span(margin, DIM)).chain(spans).collect()
        };
        let is_cut = (0..self.columns.len())
            .any(|at| self.columns[at] != Column::Bar && laid.iter().all(|(laid, _)| *laid != at));
        let headings = row_line(if is_cut { "↔ " } else { "  " }, &headings);
        let lines = items.iter().zip(&rows).map(|(item, cells)| match item.node {
            Some(node) => node_line(&self.trees[&item.row][node], self.is_open(*item), width),
            None => row_line(mark(self.is_open(*item)), cells),
        });
        let lines = has_headings.then_some(headings).into_iter().chain(lines).collect();
        (lines, Some(self.cursor - top + usize::from(has_headings)))
    }

    /// Brings the cursor on to a page of `height` lines, and returns that page's first item.
    fn scroll(&mut self, height: usize) -> usize {
        self.page = height.max(1);
        let top = self.top.unwrap_or(self.cursor.saturating_sub(self.page / 2));
        let top = top.clamp((self.cursor + 1).saturating_sub(self.page), self.cursor);
        *self.top.insert(top.min(self.items.len().saturating_sub(self.page)))
    }

    fn headings(&self) -> Vec<Cell> {
        let headings = self.columns.iter().enumerate().map(|(index, column)| {
            let arrow = if column.is_text() == self.reversed { '↓' } else { '↑' };
            match self.sort == Some(index) {
                true => Cell::Text(format!("{}{arrow}", column.title()), CURRENT),
                false => Cell::styled(column.title(), HEADING),
            }
        });
        headings.collect()
    }
}

/// Exactly `width` columns, and the gap after them.
fn padded(cell: &Cell, column: Column, width: usize) -> Span<'static> {
    let (words, style) = cell.words_on_screen();
    let words = shorten(&words, width);
    let (before, after) = column.padding(&words, width);
    span(&format!("{:before$}{words}{:after$}", "", ""), style)
}

fn node_line(node: &Node, is_open: Option<bool>, width: usize) -> Line<'static> {
    let digits = SHARE.max(node.amount.words_on_screen().0.len());
    let amount = padded(&node.amount, Column::Number(""), digits);
    let indent = " ".repeat((2 * node.depth).min(width / 2));
    let mut line = Line::from(vec!["    ".into(), amount, indent.into(), span(mark(is_open), DIM)]);
    let style = if node.depth == 0 { HEADING } else { PLAIN };
    line.push_span(fitted(&node.text(), style, width.saturating_sub(line.width() + 1)));
    line
}
