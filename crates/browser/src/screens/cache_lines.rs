//! The contended cache lines: the screen that `c2c report` opens on.

use hwtally_analysis::sharing::{self, Basis, Sharing, Source, percent};
use hwtally_analysis::wording::{counted, grouped};
use ratatui::text::Line;

use super::cache_line::CacheLine;
use super::picture;
use crate::grid::{Cell, Column};
use crate::keys::Command;
use crate::screen::{Outcome, Screen, Selection};
use crate::text::{self, BOLD, DIM, NAME, PLAIN};

pub(crate) struct CacheLines<'r> {
    sharing: &'r Sharing,
    provenance: String,
}

/// Hardware sees a line move; a timer only sees threads wait for it.
pub(super) fn waits(sharing: &Sharing) -> Column {
    Column::number(if sharing.source == Source::Hardware { "Transfers" } else { "Waits" })
}

/// The data on the line, if it has names, and the code that waits most.
fn users(line: &sharing::Line) -> String {
    let busiest = line.accesses.iter().max_by_key(|access| access.counts.waits.samples);
    let place = busiest.map(|access| access.place()).unwrap_or_default();
    match picture::names(&line.accesses) {
        names if names.is_empty() => place,
        names => format!("{names}; {place}"),
    }
}

impl<'r> CacheLines<'r> {
    pub(crate) fn new(sharing: &'r Sharing, provenance: String) -> Self {
        Self { sharing, provenance }
    }

    fn finding(&self) -> String {
        let (sharing, avoidable) = (self.sharing, self.sharing.avoidable());
        let whole = match sharing.basis {
            Basis::Samples => "all samples",
            Basis::Latency => "all sampled latency",
        };
        let mut words = counted(sharing.contended_lines(), "contended line");
        words += &match avoidable.lines {
            0 => format!(", with no false sharing found. Costs are shares of {whole}."),
            lines => {
                let (lines, cost) = (grouped(lines), percent(avoidable.share));
                format!("; false sharing on {lines} costs {cost} of {whole}.")
            }
        };
        if sharing.contended_lines() > sharing.lines.len() as u64 {
            let listed = grouped(sharing.lines.len() as u64);
            words += &format!(" These are the worst {listed}; --show-all lists the rest.");
        }
        words
    }
}

impl<'r> Screen<'r> for CacheLines<'r> {
    fn title(&self) -> String {
        "cache lines".to_owned()
    }

    fn columns(&self) -> Vec<Column> {
        vec![
            Column::number("Cost"),
            Column::text("Verdict"),
            waits(self.sharing),
            Column::number("Threads"),
            Column::subject("Data and code"),
            Column::text("Line"),
            Column::text("In"),
        ]
    }

    fn rows(&self) -> usize {
        self.sharing.lines.len()
    }

    fn cell(&self, row: usize, column: usize) -> Cell {
        let line = &self.sharing.lines[row];
        match column {
            0 => Cell::Share(Some(100.0 * line.share)),
            1 => Cell::Text(line.verdict.key().to_owned(), picture::style(line.verdict)),
            2 => Cell::nonzero(line.counts.waits.samples),
            3 => Cell::nonzero(picture::threads(line).len() as u64),
            4 => Cell::Text(users(line), NAME),
            5 => Cell::Numbered(line.address, format!("{:#x}", line.address), PLAIN),
            _ => Cell::plain(line.region.as_deref().unwrap_or("unknown")),
        }
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("Enter", "who touches it"), ("/", "search"), ("<>", "sort")]
    }

    fn is_main(&self) -> bool {
        true
    }

    fn above(&self, _: Option<Selection>, width: usize) -> Vec<Line<'static>> {
        let finding = text::paragraph(&self.finding(), BOLD, width);
        [finding, text::paragraph(&self.provenance, DIM, width)].concat()
    }

    fn below(&self, selected: Selection, width: usize) -> Vec<Line<'static>> {
        let line = &self.sharing.lines[selected.row];
        let bytes = picture::bytes(self.sharing, line, None, width);
        [picture::verdict(self.sharing, line, width), bytes].concat()
    }

    fn act(&mut self, command: Command, selected: Option<Selection>) -> Outcome<'r> {
        match (command, selected) {
            (Command::Open | Command::Object, Some(selected)) => {
                let line = &self.sharing.lines[selected.row];
                Outcome::Push(Box::new(CacheLine::new(self.sharing, line)))
            }
            _ => Outcome::Nothing,
        }
    }
}
