//! Names, numbers and small pieces that several sections show.

use hwtally_view::Text;
use hwtally_view::number::grouped;
use hwtally_view::style::{self, Style};
use hwtally_view::text::printable;
use maud::{Markup, html};

/// Templates make names of any length. These keep the page's size in bounds.
const LONGEST_NAME: usize = 400;
const LONGEST_SENTENCE: usize = 2000;

pub(super) fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A name from a recording, with nothing in it that would reorder or break the text around it.
pub(super) fn name(text: &str) -> String {
    shortened(&printable(text), LONGEST_NAME)
}

/// A sentence that may hold names, with what is between backticks set as code.
pub(super) fn sentence(text: &str) -> Markup {
    html! {
        @for (index, part) in shortened(&printable(text), LONGEST_SENTENCE).split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// The class in `page.css` for an entry of the palette.
pub(super) fn class(style: Style) -> Option<&'static str> {
    Some(match style {
        style::HEADING => "strong",
        style::DIM => "dim",
        style::GOOD => "label good",
        style::WARNING => "label notable",
        style::BAD | style::ERROR => "label bad",
        _ => return None,
    })
}

pub(super) fn paragraph(text: &Text) -> Markup {
    html! { p class=[class(text.style)] {
        @if let Some((label, style)) = &text.label { b class=[class(*style)] { (name(label)) } " " }
        (sentence(&text.body))
    } }
}

/// Says that only `kept` of `all` are shown, if that is so.
pub(super) fn pruned(kept: usize, all: usize, things: &str) -> Markup {
    let [kept_text, all_text] = [kept, all].map(|count| grouped(count as u64));
    html! {
        @if kept < all {
            p.note.pruned { "Pruned to " (kept_text) " of " (all_text) " " (things) "." }
        }
    }
}
