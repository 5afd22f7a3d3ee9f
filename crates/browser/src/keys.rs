//! What each key means. Where perf's browser has a key for something, it is the same here.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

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
    Group,
    /// An entry of a menu was picked.
    Chosen(usize),
    Source,
    Object,
    Thread,
    Relative,
    Table,
    Hottest,
    Header,
    Warnings,
    Help,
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

pub(crate) const HELP: &[(&str, &str)] = &[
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
    ("s", "Choose what tells rows apart: function, object, thread..."),
    ("t", "Zoom to the row's thread, process or command, or back out"),
    ("d", "Zoom to the row's object, or back out; in c2c, open the line"),
    ("F", "Take shares of all samples, or of those that are zoomed to"),
    ("a", "Show the function's samples by source line"),
    ("H", "In source, go to the hottest line"),
    ("Tab Shift-Tab", "Next or previous event, memory list, or hot source line"),
    ("0-9", "Go to that event or memory list, counting from 0"),
    ("T", "From the memory summary, open the table of all accesses"),
    ("i", "Show where and how the recording was made"),
    ("w", "Show the warnings"),
    ("? h F1", "Show these keys"),
    ("q", "Close this screen; from a table, quit"),
    ("Ctrl-C Ctrl-Z", "Quit, or suspend, from anywhere"),
];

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
            _ => return Self::of_character(typed(key)?),
        })
    }

    fn of_character(character: char) -> Option<Self> {
        Some(match character {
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
            's' => Self::Group,
            't' => Self::Thread,
            'd' => Self::Object,
            'F' => Self::Relative,
            'a' => Self::Source,
            'H' => Self::Hottest,
            'T' => Self::Table,
            'i' => Self::Header,
            'w' => Self::Warnings,
            '?' | 'h' => Self::Help,
            'q' => Self::Quit,
            digit => Self::Nth(digit.to_digit(10)? as usize),
        })
    }
}
