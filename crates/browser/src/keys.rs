//! What each key means. Where perf's browser has a key for something, it is the same here.

use hwtally_view::table::{Cell, Column};
use hwtally_view::{Key, Rows, View};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::style::CURRENT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    Move(Motion),
    Fold(Fold),
    Open,
    Close,
    Back,
    Quit,
    Search,
    SortLeft,
    SortRight,
    Reverse,
    ScrollLeft,
    ScrollRight,
    Next,
    Previous,
    Nth(usize),
    Hottest,
    Header,
    Warnings,
    Help,
    /// A key that only the view can give a meaning.
    Other(char),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fold {
    Toggle,
    ExpandRow,
    CollapseRow,
    ExpandAll,
    CollapseAll,
}

const HELP: &[(&str, &str)] = &[
    ("↑ ↓ j k", "Move; also PgUp, PgDn, Space, Home and End"),
    ("Enter →", "Open the row: its callers and callees, its source or its line"),
    ("←", "Collapse, or else go back"),
    ("Esc", "End the search, zoom out or go back"),
    ("+", "Expand or collapse one level"),
    ("e c", "Expand or collapse all of this row"),
    ("E C", "Expand the rows on the screen, or collapse all"),
    ("/", "Search: keep the rows that hold some text, in any case"),
    ("< >", "Sort by the column to the left or to the right"),
    ("R", "Reverse the order"),
    ("[ ]", "Scroll the columns"),
    ("Tab Shift-Tab", "Next or previous tab; where there are none, hot row"),
    ("0-9", "Go to that tab, counting from 0"),
    ("H", "Go to the hottest row"),
    ("i", "Show where and how the recording was made"),
    ("w", "Show the warnings"),
    ("? h F1", "Show these keys"),
    ("q", "Close this screen; from a table, quit"),
    ("Ctrl-C Ctrl-Z", "Quit, or suspend, from anywhere"),
];

/// What to press for a view's key.
pub(crate) fn name(key: &Key) -> &'static str {
    match &key.keys[..key.keys.ceil_char_boundary(1)] {
        "\n" => "Enter",
        first => first,
    }
}

/// The list of keys: those of the view, then those of every view.
pub(crate) fn help<'a>(own: impl Iterator<Item = Key>) -> View<'a> {
    let own = own.filter(|key| !key.help.is_empty()).map(|key| (name(&key), key.help));
    let keys: Vec<_> = own.chain(HELP.iter().copied()).collect();
    View::new("Keys").tab("Keys", move || {
        let keys = keys.clone();
        Rows::new(keys.len(), move |at| keys[at])
            .column(Column::Text(""), |(key, _)| Cell::styled(key, CURRENT))
            .column(Column::Subject(""), |(_, help)| help.into())
            .finish()
    })
}

pub(crate) fn is_control(key: KeyEvent, letter: char) -> bool {
    key.code == KeyCode::Char(letter) && key.modifiers.contains(KeyModifiers::CONTROL)
}

/// The character that `key` types, if it is no shortcut.
pub(crate) fn typed(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty())
}

impl Command {
    pub(crate) fn of(key: KeyEvent) -> Option<Self> {
        Some(match key.code {
            KeyCode::Up => Self::Move(Motion::Up),
            KeyCode::Down => Self::Move(Motion::Down),
            KeyCode::PageUp => Self::Move(Motion::PageUp),
            KeyCode::PageDown => Self::Move(Motion::PageDown),
            KeyCode::Home => Self::Move(Motion::First),
            KeyCode::End => Self::Move(Motion::Last),
            KeyCode::Enter | KeyCode::Right => Self::Open,
            KeyCode::Left => Self::Close,
            KeyCode::Esc => Self::Back,
            KeyCode::Tab => Self::Next,
            KeyCode::BackTab => Self::Previous,
            KeyCode::F(1) => Self::Help,
            _ => Self::of_character(typed(key)?),
        })
    }

    fn of_character(character: char) -> Self {
        match character {
            'k' => Self::Move(Motion::Up),
            'j' => Self::Move(Motion::Down),
            ' ' => Self::Move(Motion::PageDown),
            '+' => Self::Fold(Fold::Toggle),
            'e' => Self::Fold(Fold::ExpandRow),
            'c' => Self::Fold(Fold::CollapseRow),
            'E' => Self::Fold(Fold::ExpandAll),
            'C' => Self::Fold(Fold::CollapseAll),
            '/' => Self::Search,
            '<' => Self::SortLeft,
            '>' => Self::SortRight,
            'R' => Self::Reverse,
            '[' => Self::ScrollLeft,
            ']' => Self::ScrollRight,
            'H' => Self::Hottest,
            'i' => Self::Header,
            'w' => Self::Warnings,
            '?' | 'h' => Self::Help,
            'q' => Self::Quit,
            other => other.to_digit(10).map_or(Self::Other(other), |nth| Self::Nth(nth as usize)),
        }
    }
}
