//! What a screen supplies. Moving, sorting, searching and drawing are the same for all of them.

use hwtally_analysis::frames::FrameId;
use ratatui::text::Line;

use crate::grid::{Cell, Column};
use crate::keys::Command;
use crate::tree::Twig;

/// What the cursor is on.
#[derive(Clone, Copy)]
pub(crate) struct Selection {
    pub(crate) row: usize,
    /// The function, if it is on one of the row's callers or callees.
    pub(crate) frame: Option<FrameId>,
}

/// What comes of a command.
pub(crate) enum Outcome<'r> {
    Nothing,
    /// The rows are different now.
    Changed,
    Select(usize),
    Push(Box<dyn Screen<'r> + 'r>),
    Pop,
    /// Close this screen, and give the one beneath it a command.
    Answer(Command),
    /// Why nothing happened.
    Say(String),
}

impl Outcome<'_> {
    pub(crate) fn say(message: &str) -> Self {
        Self::Say(message.to_owned())
    }
}

/// A list of rows, with some lines above it and some below.
pub(crate) trait Screen<'r> {
    /// Its part of the trail at the top.
    fn title(&self) -> String;

    fn columns(&self) -> Vec<Column>;

    fn rows(&self) -> usize;

    /// It is asked only for the rows on the screen, and for the columns being sorted or searched.
    fn cell(&self, row: usize, column: usize) -> Cell;

    /// The keys that are most use here.
    fn hints(&self) -> Vec<(&'static str, &'static str)>;

    /// The column to sort by at first; `None` keeps the rows' own order.
    fn sorted_by(&self) -> Option<usize> {
        None
    }

    /// The row to start on, if not the first.
    fn start(&self) -> Option<usize> {
        None
    }

    /// Whether `q` ends the browser from here, rather than going back.
    fn is_main(&self) -> bool {
        false
    }

    fn above(&self, _selected: Option<Selection>, _width: usize) -> Vec<Line<'static>> {
        Vec::new()
    }

    fn below(&self, _selected: Selection, _width: usize) -> Vec<Line<'static>> {
        Vec::new()
    }

    /// Whether rows can be expanded.
    fn has_trees(&self) -> bool {
        false
    }

    /// What a row expands to.
    fn tree(&self, _row: usize) -> Vec<Twig> {
        Vec::new()
    }

    fn act(&mut self, _command: Command, _selected: Option<Selection>) -> Outcome<'r> {
        Outcome::Nothing
    }
}

/// Where Tab, Shift-Tab or a digit leads among `count` choices.
pub(crate) fn switched(command: Command, current: usize, count: usize) -> Option<usize> {
    match command {
        Command::Next => (current + 1).checked_rem(count),
        Command::Previous => (current + count).checked_sub(1)?.checked_rem(count),
        Command::Nth(nth) => (nth < count).then_some(nth),
        _ => None,
    }
}
