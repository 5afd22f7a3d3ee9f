//! The palette, and the ways of fitting untrusted text to a width.

use hwtally_format::text::printable;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

// The terminal keeps its own background, and these hues show on both light and dark ones.
pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dim();
pub(crate) const NAME: Style = Style::new().fg(Color::Cyan);
pub(crate) const HOT: Style = Style::new().fg(Color::Red);
pub(crate) const NOTABLE: Style = Style::new().fg(Color::Magenta);
pub(crate) const SELECTED: Style = Style::new().fg(Color::Reset).not_dim().reversed();

pub(crate) fn span(text: &str, style: Style) -> Span<'static> {
    Span::styled(printable(text).into_owned(), style)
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

/// `text` made printable, and cut short with an ellipsis if it does not fit.
pub(crate) fn fit(text: &str, columns: usize) -> String {
    match printable(text) {
        text if text.width() <= columns => text.into_owned(),
        _ if columns == 0 => String::new(),
        text => format!("{}…", start(&text, columns - 1)),
    }
}

/// Breaks at spaces, and inside any word that is longer than a line.
pub(crate) fn wrap(text: &str, columns: usize) -> Vec<String> {
    let (text, mut lines) = (printable(text), Vec::new());
    let mut rest = &*text;
    while !rest.is_empty() {
        // A line must have room for the widest character.
        let most = start(rest, columns.max(2));
        let ends_word = most.len() == rest.len() || rest[most.len()..].starts_with(' ');
        let end = most.rfind(' ').filter(|at| !ends_word && *at > 0).unwrap_or(most.len());
        let end = end.max(rest.ceil_char_boundary(1));
        lines.push(rest[..end].to_owned());
        rest = rest[end..].trim_start();
    }
    lines
}

pub(crate) fn paragraph(text: &str, style: Style, columns: usize) -> Vec<Line<'static>> {
    wrap(text, columns).into_iter().map(|line| Line::styled(line, style)).collect()
}

/// A row of choices. Those before the current one give way if there is no room.
pub(crate) fn tabs(names: &[&str], current: usize, columns: usize) -> Line<'static> {
    let mut used = 2;
    let fitting = names[..=current].iter().rev().take_while(|name| {
        used += printable(name).width() + 2;
        used <= columns
    });
    let first = current + 1 - fitting.count().max(1);
    let tabs = names.iter().enumerate().skip(first).map(|(nth, name)| match nth == current {
        true => span(&format!("[{name}]"), NAME.bold()),
        false => span(&format!(" {name} "), DIM),
    });
    (first > 0).then(|| span("… ", DIM)).into_iter().chain(tabs).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fitting_counts_columns_after_escaping() {
        assert_eq!(fit("計算処理", 6), "計算…");
        assert_eq!(fit("a\nb", 4), r"a\nb");
        assert_eq!(fit("a\nb", 3), r"a\…");
    }

    #[test]
    fn wrapping_loses_nothing_at_any_width() {
        assert_eq!(wrap("one two three", 7), ["one two", "three"]);
        for columns in 0..12 {
            let lines = wrap("計算 a_long_name  x", columns);
            assert_eq!(lines.concat().replace(' ', ""), "計算a_long_namex");
            assert!(lines.iter().all(|line| line.width() <= columns.max(2)));
        }
    }
}
