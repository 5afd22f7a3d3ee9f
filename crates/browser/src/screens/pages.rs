//! The screens that are only words: the keys, notes and menus.

use ratatui::text::Line;

use crate::grid::{Cell, Column};
use crate::keys::{Command, HELP};
use crate::screen::{Outcome, Screen, Selection};
use crate::text::{self, NAME, PLAIN};

pub(crate) struct Keys;

impl Screen<'_> for Keys {
    fn title(&self) -> String {
        "Keys".to_owned()
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::text(""), Column::subject("")]
    }

    fn rows(&self) -> usize {
        HELP.len()
    }

    fn cell(&self, row: usize, column: usize) -> Cell {
        match column {
            0 => Cell::Text(HELP[row].0.to_owned(), NAME.bold()),
            _ => Cell::plain(HELP[row].1),
        }
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("↑↓", "scroll")]
    }
}

/// Lines of text. The one under the cursor is shown whole.
pub(crate) struct Notes {
    title: &'static str,
    lines: Vec<String>,
}

impl Notes {
    pub(crate) fn new(title: &'static str, lines: &[String]) -> Self {
        Self { title, lines: lines.to_vec() }
    }
}

impl Screen<'_> for Notes {
    fn title(&self) -> String {
        self.title.to_owned()
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::subject("")]
    }

    fn rows(&self) -> usize {
        self.lines.len()
    }

    fn cell(&self, row: usize, _: usize) -> Cell {
        Cell::plain(&self.lines[row])
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("↑↓", "scroll"), ("/", "search")]
    }

    fn below(&self, selected: Selection, width: usize) -> Vec<Line<'static>> {
        text::paragraph(&self.lines[selected.row], PLAIN, width)
    }
}

/// Answers the screen beneath it with the number of the choice.
pub(super) struct Menu {
    pub(super) title: &'static str,
    pub(super) choices: Vec<String>,
}

impl<'r> Screen<'r> for Menu {
    fn title(&self) -> String {
        self.title.to_owned()
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::subject(self.title)]
    }

    fn rows(&self) -> usize {
        self.choices.len()
    }

    fn cell(&self, row: usize, _: usize) -> Cell {
        Cell::plain(&self.choices[row])
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("Enter", "choose")]
    }

    fn act(&mut self, command: Command, selected: Option<Selection>) -> Outcome<'r> {
        match (command, selected) {
            (Command::Open, Some(selected)) => Outcome::Answer(Command::Chosen(selected.row)),
            _ => Outcome::Nothing,
        }
    }
}
