//! The views' styled text as ratatui's.

use anstyle::{AnsiColor, Effects};
use hwtally_view::style;
use hwtally_view::text::{printable, shorten, width};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

/// A key, or the current one of several choices.
pub(crate) const CURRENT: style::Style = style::NAME.bold();
pub(crate) const SELECTED: Style = Style::new().fg(Color::Reset).not_dim().reversed();

/// The terminal keeps its own background, and these hues show on both light and dark ones.
pub(crate) fn convert(style: style::Style) -> Style {
    let fg = style.get_fg_color().map(|colour| match colour {
        anstyle::Color::Ansi(AnsiColor::Red) => Color::Red,
        anstyle::Color::Ansi(AnsiColor::Yellow) => Color::Magenta,
        anstyle::Color::Ansi(AnsiColor::Green) => Color::Green,
        _ => Color::Cyan,
    });
    let effects = [
        (Effects::BOLD, Modifier::BOLD),
        (Effects::DIMMED, Modifier::DIM),
        (Effects::INVERT, Modifier::REVERSED),
    ];
    let effects = effects.into_iter().filter(|(effect, _)| style.get_effects().contains(*effect));
    Style { fg, ..Style::new() }.add_modifier(effects.map(|(_, modifier)| modifier).collect())
}

pub(crate) fn span(text: &str, style: style::Style) -> Span<'static> {
    Span::styled(printable(text).into_owned(), convert(style))
}

/// The same, cut short if it does not fit.
pub(crate) fn fitted(text: &str, style: style::Style, columns: usize) -> Span<'static> {
    span(&shorten(&printable(text), columns), style)
}

/// A row of choices. Those before the current one give way if there is no room.
pub(crate) fn tabs(names: &[&str], current: usize, columns: usize) -> Line<'static> {
    let mut used = 2;
    let fitting = names[..=current].iter().rev().take_while(|name| {
        used += width(&printable(name)) + 2;
        used <= columns
    });
    let first = current + 1 - fitting.count().max(1);
    let tabs = names.iter().enumerate().skip(first).map(|(nth, name)| match nth == current {
        true => span(&format!("[{name}]"), CURRENT),
        false => span(&format!(" {name} "), style::DIM),
    });
    (first > 0).then(|| span("… ", style::DIM)).into_iter().chain(tabs).collect()
}
