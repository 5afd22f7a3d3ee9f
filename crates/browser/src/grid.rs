//! Cells and columns, and how a width is shared among them.

use hwtally_analysis::profile::Totals;
use hwtally_analysis::wording::{bar, grouped};
use hwtally_format::text::printable;
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use crate::text::{self, DIM, HOT, PLAIN};

pub(crate) const GAP: usize = 2;
/// Text that would have less room than this is left off the screen instead.
const NARROWEST_TEXT: usize = 14;
/// On a narrower screen, names need the room more than bars do.
const ROOM_FOR_BARS: usize = 70;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Number,
    Bar,
    Text,
    /// The text that the screen is about. It keeps more room than the rest.
    Subject,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Column {
    pub(crate) title: &'static str,
    pub(crate) kind: Kind,
}

impl Column {
    pub(crate) const BAR: Self = Self { title: "", kind: Kind::Bar };

    pub(crate) const fn number(title: &'static str) -> Self {
        Self { title, kind: Kind::Number }
    }

    pub(crate) const fn text(title: &'static str) -> Self {
        Self { title, kind: Kind::Text }
    }

    pub(crate) const fn subject(title: &'static str) -> Self {
        Self { title, kind: Kind::Subject }
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self.kind, Kind::Text | Kind::Subject)
    }
}

#[derive(Clone)]
pub(crate) enum Cell {
    Blank,
    /// A percentage; `None` if there is nothing to take one of.
    Share(Option<f64>),
    Bar(f64),
    Count(Option<u64>),
    Text(String, Style),
    /// Text that sorts by a number, such as an address.
    Numbered(u64, String, Style),
}

impl Cell {
    pub(crate) fn share(part: Totals, whole: Totals) -> Self {
        Self::Share((part.samples > 0).then(|| part.percent_of(whole)))
    }

    pub(crate) fn nonzero(count: u64) -> Self {
        Self::Count((count > 0).then_some(count))
    }

    pub(crate) fn plain(text: impl Into<String>) -> Self {
        Self::Text(text.into(), PLAIN)
    }

    pub(crate) fn number(&self) -> Option<u64> {
        match *self {
            // The bits of positive floats are in the order of their values.
            Self::Share(percent) => percent.map(f64::to_bits),
            Self::Count(count) => count,
            Self::Numbered(number, ..) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn into_words(self) -> (String, Style) {
        match self {
            Self::Blank => (String::new(), PLAIN),
            Self::Share(None) | Self::Count(None) => ("-".to_owned(), DIM),
            Self::Share(Some(percent)) if percent > 0.0 && percent < 0.005 => {
                ("<0.01%".to_owned(), PLAIN)
            }
            Self::Share(Some(percent)) => (format!("{percent:.2}%"), PLAIN),
            Self::Bar(percent) => (bar(percent), HOT),
            Self::Count(Some(count)) => (grouped(count), PLAIN),
            Self::Text(text, style) | Self::Numbered(_, text, style) => (text, style),
        }
    }

    pub(crate) fn width(&self) -> usize {
        printable(&self.clone().into_words().0).width()
    }

    /// Exactly `width` columns, and the gap after them.
    pub(crate) fn into_span(self, kind: Kind, width: usize) -> Span<'static> {
        let (words, style) = self.into_words();
        let words = text::fit(&words, width);
        let padding = width.saturating_sub(words.width());
        let before = if kind == Kind::Number { padding } else { 0 };
        let after = padding - before + GAP;
        Span::styled(format!("{:before$}{words}{:after$}", "", ""), style)
    }
}

/// The columns that fit in `room`, by index, with their widths. The first `skipped` are passed
/// over. A number is shown whole or not at all.
pub(crate) fn lay_out(
    columns: &[Column],
    wanted: &[usize],
    skipped: usize,
    room: usize,
) -> Vec<(usize, usize)> {
    let least = |index: usize| match columns[index].kind {
        Kind::Text => wanted[index].min(NARROWEST_TEXT),
        Kind::Subject => wanted[index].min(NARROWEST_TEXT.max(room / 3)),
        Kind::Number | Kind::Bar => wanted[index],
    };
    let mut laid: Vec<(usize, usize)> = (skipped..columns.len())
        .filter(|index| columns[*index].kind != Kind::Bar || room >= ROOM_FOR_BARS)
        .map(|index| (index, least(index)))
        .collect();
    let used = |laid: &[(usize, usize)]| {
        laid.iter().map(|(_, width)| width + GAP).sum::<usize>().saturating_sub(GAP)
    };
    while used(&laid) > room {
        let spare = laid.iter().rposition(|(index, _)| columns[*index].kind != Kind::Subject);
        match (spare, &mut laid[..]) {
            (_, [(index, width)]) if columns[*index].is_text() => *width = room,
            (spare, _) => drop(laid.remove(spare.unwrap_or(laid.len() - 1))),
        }
    }
    // Each spare cell goes to the narrowest that wants more; the subject counts as a third as wide.
    for _ in used(&laid)..room {
        let short = laid.iter_mut().filter(|(index, width)| *width < wanted[*index]);
        let neediest = short.min_by_key(|(index, width)| match columns[*index].kind {
            Kind::Subject => *width / 3,
            _ => *width,
        });
        neediest.into_iter().for_each(|(_, width)| *width += 1);
    }
    laid
}
