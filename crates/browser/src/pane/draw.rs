//! Draws a pane. Only the rows on the screen are ever put into words.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{Item, Pane};
use crate::grid::{self, Cell, Kind};
use crate::text::{self, BOLD, DIM, NAME, PLAIN, SELECTED};
use crate::tree::Twig;

/// Left of each row, for the mark that says whether it is expanded.
const MARGIN: usize = 2;
/// The rest of the screen gives way until the list has this many lines.
const LEAST_LIST: usize = 6;
/// As wide as `100.00%`.
const SHARE: usize = 7;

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
        lines.iter_mut().skip(1).last().into_iter().for_each(|last| *last = Line::styled("…", DIM));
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
        let (selection, inner) = (self.selection(), width.saturating_sub(2));
        let mut above = self.screen.above(selection, inner);
        let most_above = height.saturating_sub(LEAST_LIST);
        cut(&mut above, most_above);
        above.extend((1..most_above).contains(&above.len()).then(Line::default));
        let room = height - above.len();
        let mut below = selection.map(|at| self.screen.below(at, inner)).unwrap_or_default();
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
            lines.push(Line::styled("─".repeat(width), DIM));
            lines.extend(below.into_iter().map(indent));
        }
        for (nth, (line, row)) in lines.iter().zip(area.rows()).enumerate() {
            line.render(row, buffer);
            if selected == Some(nth) {
                highlight(row, buffer);
            }
        }
    }

    /// The headings and the items, and which of those lines has the cursor.
    fn list_lines(&mut self, width: usize, height: usize) -> (Vec<Line<'static>>, Option<usize>) {
        if self.items.is_empty() {
            let why =
                if self.search.is_empty() { "There are no rows." } else { "Nothing matches." };
            return (vec![Line::styled(format!(" {why}"), DIM)], None);
        }
        let has_headings = height > 1 && self.columns.iter().any(|column| !column.title.is_empty());
        let top = self.scroll(height - usize::from(has_headings));
        let items = &self.items[top..self.items.len().min(top + self.page)];
        let cells = |item: &Item| -> Vec<Cell> {
            let count = if item.twig.is_some() { 0 } else { self.columns.len() };
            (0..count).map(|column| self.screen.cell(item.row, column)).collect()
        };
        let (headings, rows) = (self.headings(), items.iter().map(cells).collect::<Vec<_>>());
        for cells in rows.iter().chain([&headings]) {
            for (widest, cell) in self.widths.iter_mut().zip(cells) {
                *widest = cell.width().max(*widest);
            }
        }
        let room = width.saturating_sub(MARGIN + 1);
        let laid = grid::lay_out(&self.columns, &self.widths, self.skipped_columns, room);
        let row_line = |margin: &'static str, cells: &[Cell]| -> Line<'static> {
            let spans = laid.iter().map(|&(column, width)| {
                cells[column].clone().into_span(self.columns[column].kind, width)
            });
            std::iter::once(Span::styled(margin, DIM)).chain(spans).collect()
        };
        let is_cut = (0..self.columns.len()).any(|index| {
            self.columns[index].kind != Kind::Bar && laid.iter().all(|(laid, _)| *laid != index)
        });
        let headings = row_line(if is_cut { "↔ " } else { "  " }, &headings);
        let lines = items.iter().zip(&rows).map(|(item, cells)| match item.twig {
            Some(twig) => twig_line(&self.trees[&item.row][twig], self.is_open(*item), width),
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
                true => Cell::Text(format!("{}{arrow}", column.title), NAME.bold()),
                false => Cell::Text(column.title.to_owned(), BOLD),
            }
        });
        headings.collect()
    }
}

fn twig_line(twig: &Twig, is_open: Option<bool>, width: usize) -> Line<'static> {
    let amount = twig.amount.clone().into_span(Kind::Number, SHARE.max(twig.amount.width()));
    let indent = " ".repeat((2 * twig.depth).min(width / 2));
    let mut line = Line::from(vec![Span::raw("    "), amount, indent.into()]);
    line.push_span(Span::styled(mark(is_open), DIM));
    let label = text::fit(&twig.label, width.saturating_sub(line.width() + 1));
    line.push_span(Span::styled(label, if twig.depth == 0 { BOLD } else { PLAIN }));
    line
}
