//! Keeps names from recordings and machines as text on a terminal, and fits them to a width.

use std::borrow::Cow;
use std::io::Write;

pub use hwtally_format::text::printable;
use itertools::Itertools;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::style::Style;

/// Where text is printed: a terminal, a file or a pipe.
pub trait Console: Write {
    /// The terminal's width in columns; `None` for a file or a pipe.
    fn width(&self) -> Option<usize>;

    /// `style` on a terminal that wants colour, else no style. Write it as `{s}text{s:#}`.
    fn style(&self, style: Style) -> Style;
}

/// As [`printable`], for a message whose line breaks are our own.
pub fn printable_lines(message: &str) -> String {
    message.split('\n').map(printable).join("\n")
}

/// The number of terminal columns that `text` takes.
#[inline]
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// The longest start of `text` that fits.
fn start(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let beyond = text.char_indices().find(|(_, character)| {
        used += character.width().unwrap_or(0);
        used > columns
    });
    beyond.map_or(text, |(at, _)| &text[..at])
}

/// `text`, cut short with an ellipsis if it takes more than `columns`.
pub fn shorten(text: &str, columns: usize) -> Cow<'_, str> {
    match columns {
        _ if width(text) <= columns => text.into(),
        0 => "".into(),
        _ => format!("{}…", start(text, columns - 1)).into(),
    }
}

/// Breaks at spaces. A word that is longer than a line is split only if `splits_words`.
pub fn wrap(mut text: &str, columns: usize, splits_words: bool) -> Vec<&str> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        // A line must have room for the widest character.
        let most = start(text, columns.max(2)).len().max(text.ceil_char_boundary(1));
        let word_end = text[most..].find(' ').map_or(text.len(), |at| most + at);
        let end = match text[..most].rfind(' ') {
            Some(space @ 1..) if word_end > most => space,
            _ if splits_words => most,
            _ => word_end,
        };
        lines.push(&text[..end]);
        text = text[end..].trim_start();
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_counts_columns_not_bytes() {
        assert_eq!(shorten("main", 4), "main");
        assert_eq!(shorten("compute", 5), "comp…");
        assert_eq!(shorten("計算処理", 6), "計算…");
    }

    #[test]
    fn wrapping_loses_nothing_at_any_width() {
        assert_eq!(wrap("one two three", 7, true), ["one two", "three"]);
        assert_eq!(wrap("a a_long_name x", 4, false), ["a", "a_long_name", "x"]);
        for columns in 0..12 {
            let lines = wrap("計算 a_long_name  x", columns, true);
            assert_eq!(lines.concat().replace(' ', ""), "計算a_long_namex");
            assert!(lines.iter().all(|line| width(line) <= columns.max(2)));
        }
    }
}
