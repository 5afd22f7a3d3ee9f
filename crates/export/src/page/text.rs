//! Names, numbers and small pieces that several sections show.

use hwtally_analysis::wording::grouped;
use hwtally_format::text::printable;
use maud::{Markup, html};

/// Templates make names of any length. These keep the page's size in bounds.
const LONGEST_NAME: usize = 400;
const LONGEST_SENTENCE: usize = 2000;

fn shortened(text: &str, most: usize) -> String {
    let text = printable(text);
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}

/// A name from a recording, with nothing in it that would reorder or break the text around it.
pub(super) fn name(text: &str) -> String {
    shortened(text, LONGEST_NAME)
}

/// A sentence that may hold names, with what is between backticks set as code.
pub(super) fn sentence(text: &str) -> Markup {
    html! {
        @for (index, part) in shortened(text, LONGEST_SENTENCE).split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// A table's cell for a number that may be unknown.
pub(super) fn number_cell(number: Option<u64>) -> Markup {
    html! { td.number { (number.map_or_else(|| "–".to_owned(), grouped)) } }
}

/// A percentage over a bar of that length.
pub(super) fn share(percent: f64) -> Markup {
    html! { span.share style={ "--share:" (format!("{percent:.1}%")) } { (format!("{percent:.1}%")) } }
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
