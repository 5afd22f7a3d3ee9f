//! Keeps names from recordings and machines as text on a terminal, and fits them to a width.

use std::borrow::Cow;

pub(crate) use hwtally_format::text::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// As [`printable`], for a message whose line breaks are our own.
pub(crate) fn printable_lines(message: &str) -> String {
    message.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// The number of terminal columns that `text` takes.
#[inline]
pub(crate) fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// `text`, cut short with an ellipsis if it takes more than `columns`.
pub(crate) fn shorten(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return Cow::Borrowed(text);
    }
    let mut used = 1;
    let kept = text.chars().take_while(|character| {
        used += character.width().unwrap_or(0);
        used <= columns
    });
    Cow::Owned(kept.chain(['…']).collect())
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
}
